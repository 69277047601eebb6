"""What `[game.options]` says for this domain. docs/gymnasium.md explains each key."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, JsonValue, ValidationError, field_validator

from coevo.config import Name, Table
from coevo.errors import BadInput, Invalid
from coevo.game import DomainSpec

from ..levels.scale import OPTION, Scale, declared_scale


class Options(Table):
    """`parameters` gives each argument that may change a rule: bounds [low, high], a list of choices, or [] if free."""

    environment: Name
    score: Name | None = None
    payoff_range: Scale | None = None
    description: str = ""
    progress: Name | None = None
    range: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None
    max_steps: Annotated[int, Field(ge=2, le=100_000)] | None = None
    min_score: Annotated[float, Field(ge=0, le=1)] = 0.5  # a share of the range
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    parameters: Annotated[dict[str, list[JsonValue]], Field(min_length=1)] | None = None

    @field_validator("parameters", mode="before")
    @classmethod
    def _accept_bare_names(cls, value: Any) -> Any:
        """A list of names, or a text of them with commas, leaves each of them free."""
        if isinstance(value, str):
            value = [name.strip() for name in value.split(",")]
        if isinstance(value, list) and all(type(name) is str for name in value):
            return {name: [] for name in value}
        return value

    @field_validator("range")
    @classmethod
    def _check_range(cls, bounds: Any) -> Any:
        if bounds:
            _check_order(bounds)
        return bounds

    @field_validator("parameters")
    @classmethod
    def _check_parameters(cls, parameters: Any) -> Any:
        for rule in (parameters or {}).values():
            _check_order(rule)
        return parameters

    @classmethod
    def of(cls, spec: DomainSpec) -> "Options":
        """The spec's options. Raises BadInput, naming the first key that is wrong."""
        spec.accept(list(cls.model_fields))
        scale = declared_scale(spec.options)
        try:
            options = cls.model_validate({**spec.options, "payoff_range": scale})
        except ValidationError as errors:
            raise BadInput(_complaint(errors.errors()[0], scale)) from None
        if not (options.score or scale):
            raise BadInput(
                "game.options.score is missing: name a function that scores a trajectory, or set "
                f"{OPTION} = [lowest, highest] to score the sum of rewards"
            )
        if options.range and scale:
            raise BadInput(
                f"set only one of {OPTION}, which keeps a score's units, and game.options.range, which scales it to "
                "between 0 and 1"
            )
        return options

    @property
    def bounds_every_variant(self) -> bool:
        """Whether a variant is the user's own code, with arguments whose every value the user has allowed."""
        return self.parameters is not None and all(self.parameters.values())

    def check_values(self, values: Any, first_values: Mapping[str, Any]) -> None:
        """Raise Invalid unless what a generator returned is a dict of parameters that keep to their rules.

        A parameter whose bounds and first value are integers must stay an integer.
        """
        rules = self.parameters or {}
        if not isinstance(values, dict):
            raise Invalid(f"build must return a dict of {', '.join(rules)}, not {type(values).__name__}")
        for name, value in values.items():
            if name not in rules:
                raise Invalid(f"{name[:80]!r} is not among the parameters that may change: {', '.join(rules)}")
            rule = rules[name]
            if not _allows(rule, value):
                raise Invalid(f"{name} = {str(value)[:80]} is out of range: it is {rule_text(rule)}")
            is_integer = _is_bounds(rule) and all(type(number) is int for number in (*rule, first_values[name]))
            if is_integer and type(value) is not int:
                raise Invalid(f"{name} = {value} must be an integer")

    def first_values(self, defaults: Mapping[str, Any]) -> dict[str, Any]:
        """Each parameter's value in the seed: the user's argument or the constructor's default, within its rule."""
        known = {**defaults, **self.arguments}
        values = {}
        for name, rule in (self.parameters or {}).items():
            if not rule and name not in known:
                raise BadInput(f"game.options.parameters: {name} needs bounds, or a value in game.options.arguments")
            values[name] = _nearest_allowed(rule, known.get(name))
        return values


def _complaint(error: Mapping[str, Any], scale: Scale | None) -> str:
    """One of pydantic's errors, in the user's words."""
    name = error["loc"][0]
    key = f"game.options.{name}"
    if error["type"] == "missing":
        return (
            f"{key} is missing: the domain gymnasium is set up by an experiment, which --domain also takes. "
            "For one to edit, run coevo new DIR --from cartpole"
        )
    given = error["input"]
    if name == "min_score" and scale and _is_number(given):
        is_a_score = scale.lowest <= given <= scale.highest
        advice = f"; for a score of {given:g}, write {scale.share(given):.6g}" if is_a_score else ""
        return f"{key} is a share of {OPTION}, from 0 to 1{advice}"
    return f"{key}: {error['msg'].removeprefix('Value error, ')}"


def rule_text(rule: list[Any]) -> str:
    """A parameter's rule in words."""
    if _is_bounds(rule):
        low, high = rule
        return f"from {low} to {high}"
    return f"one of {rule}" if rule else "free"


def _allows(rule: list[Any], value: Any) -> bool:
    if _is_bounds(rule):
        low, high = rule
        return _is_number(value) and bool(low <= value <= high)
    return not rule or value in rule


def _nearest_allowed(rule: list[Any], value: Any) -> Any:
    if not _is_bounds(rule):
        return value if _allows(rule, value) else rule[0]
    low, high = rule
    if _is_number(value):
        clipped = min(max(value, low), high)
        return float(clipped) if isinstance(value, float) else clipped
    return (low + high) // 2 if isinstance(low + high, int) else (low + high) / 2


def _check_order(rule: list[Any]) -> None:
    if _is_bounds(rule) and rule[0] >= rule[1]:
        raise ValueError(f"{rule} must be [low, high], with low below high")


def _is_bounds(rule: list[Any]) -> bool:
    return len(rule) == 2 and all(map(_is_number, rule))


def _is_number(value: object) -> bool:
    return type(value) in (int, float)
