"""What `[game.options]` says for this domain. docs/gymnasium.md explains each key."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, JsonValue, ValidationError, field_validator

from coevo.config.settings import Name, Table
from coevo.errors import BadInput, Invalid
from coevo.game.spec import DomainSpec


class Options(Table):
    environment: Name
    score: Name
    description: str = ""
    progress: Name | None = None
    range: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None
    max_steps: Annotated[int, Field(ge=2, le=100_000)] | None = None
    min_score: Annotated[float, Field(ge=0, le=1)] = 0.5
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    parameters: Annotated[dict[str, list[JsonValue]], Field(min_length=1)] | None = None

    @field_validator("parameters", mode="before")
    @classmethod
    def _leave_a_list_free(cls, value: Any) -> Any:
        names = [name.strip() for name in value.split(",")] if isinstance(value, str) else value
        return {name: [] for name in names} if isinstance(names, list) and set(map(type, names)) <= {str} else value

    @field_validator("range", "parameters")
    @classmethod
    def _rise(cls, value: Any) -> Any:
        for bounds in value.values() if isinstance(value, dict) else [value or []]:
            if are_bounds(bounds) and bounds[0] >= bounds[1]:
                raise ValueError(f"{bounds} must be [low, high], with low below high")
        return value

    @classmethod
    def of(cls, spec: DomainSpec) -> "Options":
        spec.accept(list(cls.model_fields))
        try:
            return cls.model_validate(dict(spec.options))
        except ValidationError as errors:
            error = errors.errors()[0]
        key = f"game.options.{error['loc'][0]}"
        if error["type"] == "missing":
            raise BadInput(
                f"{key} is missing: the domain gymnasium is set up by an experiment, which --domain also takes. "
                "For one to edit, run coevo new DIR --from cartpole"
            )
        raise BadInput(f"{key}: {error['msg'].removeprefix('Value error, ')}")

    def checked(self, values: Any, first: Mapping[str, Any]) -> Mapping[str, Any]:
        """What a generator of parameters has returned. One whose bounds and `first` value are integers stays one."""
        allowed = self.parameters or {}
        if not isinstance(values, dict):
            raise Invalid(f"build must return a dict of {', '.join(allowed)}, not {type(values).__name__}")
        for name, value in values.items():
            if name not in allowed:
                raise Invalid(f"{name[:80]!r} is not among the parameters that may change: {', '.join(allowed)}")
            rule: Any = allowed[name]
            if rule and not (_is_number(value) and rule[0] <= value <= rule[1] if are_bounds(rule) else value in rule):
                raise Invalid(f"{name} = {str(value)[:80]} is out of range: it is {in_words(rule)}")
            if are_bounds(rule) and {*map(type, (*rule, first[name]))} == {int} and type(value) is not int:
                raise Invalid(f"{name} = {value} must be an integer")
        return values

    def first_values(self, defaults: Mapping[str, Any]) -> dict[str, Any]:
        """The user's arguments, or the constructor's defaults, brought within the rules."""
        values, known = {}, {**defaults, **self.arguments}
        for name, own in (self.parameters or {}).items():
            rule: Any = own
            value: Any = known.get(name)
            if are_bounds(rule) and _is_number(value):
                values[name] = min(max(value, rule[0]), rule[1]) + 0 * value  # a float stays one
            elif are_bounds(rule):
                values[name] = sum(rule) // 2 if isinstance(sum(rule), int) else sum(rule) / 2
            elif rule or name in known:
                values[name] = value if not rule or value in rule else rule[0]
            else:
                raise BadInput(f"game.options.parameters: {name} needs bounds, or a value in game.options.arguments")
        return values


def are_bounds(rule: list[Any]) -> bool:
    return len(rule) == 2 and all(map(_is_number, rule))


def in_words(rule: list[Any]) -> str:
    return "from {} to {}".format(*rule) if are_bounds(rule) else f"one of {rule}" if rule else "free"


def _is_number(value: object) -> bool:
    return type(value) in (int, float)
