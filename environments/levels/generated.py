"""The base of domains whose environments are programs `build(rng)`, and whose levels a solver proves."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from coevo.config import suggestion
from coevo.errors import BadInput, Invalid, RunFailed
from coevo.game import DomainSpec
from coevo.records import Brief, Instances, Outcome, stream
from coevo.variation import parse

from .batch import replay
from .building import build, on_seed, refuse_part
from .episodes import Admission, Play
from .simulated import PRELOAD, Simulated, has_text, text_of

_MAX_DRAWS = 20  # for a held-out level that the solver can prove


class Proof(NamedTuple):
    """A solver's claim that a level can be won."""

    level: Any  # with whatever the solver has added to it
    actions: Sequence[Any]  # that win it
    features: Sequence[float]  # what the level asks for, each from 0 to 1


class Toolkit(NamedTuple):
    """What a built-in domain's programs are written with."""

    level: type  # the class of which a generator returns an instance
    builders: Sequence[Callable[..., Any]]  # helpers for generators
    helpers: Sequence[Callable[..., Any]]  # helpers for policies
    action: Any  # the type of an action, as the helpers annotate it


class Generated(Simulated):
    """Adds admission and a held-out suite to `Simulated`. A subclass defines `check_level` and `solve_levels`.

    Attributes:
        suite: Trusted generators by name. Each returns a level as plain data.
        held_out: The names of the environments that a run is evaluated on.
        checks_all_before_solving: Whether a malformed level is reported even if an earlier seed's is unsolvable.
    """

    suite: Mapping[str, Callable[[np.random.Generator], Any]]
    held_out: Sequence[str]
    checks_all_before_solving = True

    @abstractmethod
    def check_level(self, plain: Any) -> Any:
        """Make a level from the plain data that a generator sent, which cannot be trusted. Raises Invalid."""

    @abstractmethod
    def solve_levels(self, levels: Iterable[Any]) -> Iterable[Proof | Invalid]:
        """A proof or a rejection for each level. Admission reads them only as far as the first rejection."""

    def check_brought(self, plain: Any) -> Any:
        """As `check_level`, for a generator that the user brings. Its levels may have a step limit of their own."""
        return self.check_level(plain)

    def set_up(self, spec: DomainSpec, toolkit: Toolkit, options: Sequence[str] = ()) -> None:
        """Set the sandboxes and briefs of a built-in domain, from the files beside its class `Level`.

        These are `rules.md`, `policy.md`, `environment.md`, `seeds/`, and the modules that confined programs use.
        """
        spec.accept(options)
        package = toolkit.level.__module__.rpartition(".")[0]
        confined_modules = [f"{package}._builders", f"{package}._observer", toolkit.helpers[0].__module__]
        self.set_sandboxes(spec, [*PRELOAD, *confined_modules])
        helpers = toolkit.helpers if spec.helpers else ()
        builders = toolkit.builders if spec.helpers else ()

        def brief(role: str, entry: str, returns: Any, names: Sequence[Callable[..., Any]]) -> Brief:
            rules = text_of(package, f"{role}.md") + "\n" + text_of(package, "rules.md")
            return Brief(rules, _seed_program(package, role, spec.helpers), entry, returns, names)

        self.briefs = {
            "policy": brief("policy", "act", toolkit.action, helpers),
            "environment": brief("environment", "build", toolkit.level, (toolkit.level, *builders)),
        }

    def admit(self, source: str, seeds: Sequence[int], policies: Sequence[str] = ()) -> Admission:
        """Build, check and prove a generator's level for each seed. Raises Invalid, naming the seed that fails."""
        built = build(self.environment_sandbox, source, seeds, self.briefs["environment"].helpers)
        proofs = self._solve_all(built, seeds)
        self._confirm(proofs, seeds)
        if len({len(proof.features) for proof in proofs}) > 1:
            raise BadInput("game.domain: `features` must give as many numbers for every level")
        features = np.mean([proof.features for proof in proofs], axis=0)
        return Admission([proof.level for proof in proofs], tuple(features.tolist()))

    def load(self, name: str, seeds: Sequence[int], source: str | None = None) -> Sequence[Any]:
        if source is not None:
            return self.admit(source, seeds).levels
        if name not in self.suite:
            known = f"{', '.join(self.suite)}{suggestion(name, self.suite)}"
            raise BadInput(f"{name} is not a generator file or an environment of this domain: {known}")
        return self._draw_from_suite(name, seeds)

    def brought(self, name: str, text: str, seeds: Sequence[int]) -> Instances:
        """The proof keeps a designer from winning with the impossible. A user's level needs none, and may beat it."""
        refuse_part(name)
        parse(text)
        levels = Instances()
        for index, plain in enumerate(build(self.environment_sandbox, text, seeds, self.briefs["environment"].helpers)):
            with on_seed(seeds, index):
                levels[seeds[index]] = self.check_brought(plain)
        return levels

    def _draw_from_suite(self, name: str, seeds: Sequence[int]) -> list[Any]:
        """A level that cannot be proved is drawn again, so that every held-out episode can be won."""
        proved: dict[int, Any] = {}
        for attempt in range(_MAX_DRAWS):
            missing = [seed for seed in seeds if seed not in proved]
            levels = [self.check_level(self.suite[name](stream(name, seed, attempt))) for seed in missing]
            rejections = []
            for seed, result in zip(missing, self.solve_levels(levels), strict=True):
                if isinstance(result, Proof):
                    proved[seed] = result.level
                else:
                    rejections.append(result)
            if proved.keys() >= set(seeds):
                return [proved[seed] for seed in seeds]
        raise RunFailed(f"{name} gave no solvable level in {_MAX_DRAWS} draws: {rejections[0].reason}")

    def _check_each(self, built: Sequence[Any], seeds: Sequence[int]) -> Iterator[Any]:
        for index, plain in enumerate(built):
            with on_seed(seeds, index):
                level = self.check_level(plain)
            yield level

    def _solve_all(self, built: Sequence[Any], seeds: Sequence[int]) -> list[Proof]:
        levels: Iterable[Any] = self._check_each(built, seeds)
        if self.checks_all_before_solving:
            levels = list(levels)
        proofs = []
        for index, result in enumerate(self.solve_levels(levels)):
            if isinstance(result, Invalid):
                with on_seed(seeds, index):
                    raise result
            proofs.append(result)
        return proofs

    def _confirm(self, proofs: Sequence[Proof], seeds: Sequence[int]) -> None:
        """The solver only proposes. The proof is that the simulator, which scores policies, accepts its actions."""
        with closing(self.simulate([proof.level for proof in proofs], Play())) as batch:
            outcomes = replay(batch, [proof.actions for proof in proofs])
        for index, outcome in enumerate(outcomes):
            with on_seed(seeds, index):
                require_win(outcome)


def require_win(outcome: Outcome) -> None:
    """Raise Invalid unless the replay of a solver's plan was won."""
    if not outcome.payoff:
        raise Invalid(f"the solver gave up: its plan failed when replayed ({outcome.reason})")


def _seed_program(package: str, role: str, with_helpers: bool) -> str:
    """A seed that uses helpers has a plain twin, for games without them."""
    plain = f"seeds/plain_{role}.py"
    if not with_helpers and has_text(package, plain):
        return text_of(package, plain)
    return text_of(package, f"seeds/{role}.py")


def with_plain_numbers(given: Any, keys: Sequence[str], domain: str) -> dict[str, Any]:
    """An observation as policies take it, with plain numbers in place of gymnasium's arrays of no dimension.

    Args:
        given: What the user passed to a meta-policy.
        keys: The keys that it must have.
        domain: The domain's name, for the message.

    Raises:
        BadInput: It is not a mapping with these keys.
    """
    if not (isinstance(given, Mapping) and given.keys() >= set(keys)):
        raise BadInput(f"a {domain} observation is a dict of {', '.join(keys)}")
    return {key: value.item() if getattr(value, "shape", None) == () else value for key, value in given.items()}


# The same conversion, for `Simulated.observation_source`.
WITH_PLAIN_NUMBERS = (
    '{key: value.item() if getattr(value, "shape", None) == () else value for key, value in obs.items()}'
)
