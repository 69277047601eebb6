"""What a domain gets for having a generator, a solver and a suite, besides a `Batch`."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from coevo.config.files import suggestion
from coevo.errors import BadInput, Invalid, RunFailed
from coevo.game.spec import DomainSpec
from coevo.records import Brief, Role, stream
from coevo.sandbox.client import Sandbox

from .batch import replay
from .building import build, on_seed, refuse_part
from .codec import Description
from .domain import Admission, Play
from .simulated import PRELOAD, Simulated, text_of


class Proof(NamedTuple):
    level: Any  # with whatever the solver has added to it
    actions: Sequence[Any]
    features: Sequence[float]  # what the level asks for, each from 0 to 1


class Parts(NamedTuple):
    """What programs are written with."""

    level: type
    builders: Sequence[Callable[..., Any]]
    helpers: Sequence[Callable[..., Any]]
    returns: Any  # the type of an action, as the helpers annotate it
    actions: Description
    legal: str


class Generated(Simulated):
    """Environments are programs `build(rng)`, and a solver proves their levels."""

    _suite: Mapping[str, Callable[[np.random.Generator], Any]]  # trusted generators of what `_checked` takes
    _builder: Sandbox

    def _ship(self, spec: DomainSpec, parts: Parts) -> None:
        """Set up a domain of ours, whose folder has the usual files."""
        spec.accept()
        package, plain = type(self).__module__.rpartition(".")[0], "" if spec.helpers else "plain_"
        sandboxes = spec.sandboxes([*PRELOAD, *(f"{package}._{name}" for name in ("builders", "helpers", "observer"))])
        self.sandbox, self._builder = sandboxes["policy"], sandboxes["environment"]
        helpers, builders = (parts.helpers, parts.builders) if spec.helpers else ((), ())
        names: Any = partial(dict, {helper.__name__: helper for helper in helpers})
        self._act_in(parts.actions, parts.legal, names)
        self._given = (
            '{key: value.item() if getattr(value, "shape", None) == () else value for key, value in obs.items()}'
        )

        def told(role: Role, *rest: Any) -> Brief:
            rules = text_of(package, f"{role}.md") + "\n" + text_of(package, "rules.md")
            return Brief(rules, text_of(package, f"seeds/{plain}{role}.py"), *rest)

        self.briefs = {
            "policy": told("policy", "act", parts.returns, helpers),
            "environment": told("environment", "build", parts.level, (parts.level, *builders)),
        }

    @property
    def held_out(self) -> Sequence[str]:
        return list(self._suite)

    @abstractmethod
    def _checked(self, plain: Any) -> Any:
        """The level, from data that cannot be trusted. Raises Invalid."""

    @abstractmethod
    def _solve(self, levels: Sequence[Any]) -> Iterable[Proof | Invalid]: ...

    def admit(self, source: str, seeds: Sequence[int], policies: Sequence[str] = ()) -> Admission:
        proofs = self._proofs(build(self._builder, source, seeds, self.briefs["environment"].helpers), seeds)
        if len({len(proof.features) for proof in proofs}) > 1:
            raise BadInput("game.domain: `features` must give as many numbers for every level")
        features = np.mean([proof.features for proof in proofs], axis=0)
        return Admission([proof.level for proof in proofs], tuple(features.tolist()))

    def load(self, name: str, seeds: Sequence[int], source: str | None = None) -> Sequence[Any]:
        if source is not None:
            refuse_part(name)
            return self.admit(source, seeds).levels
        if name not in self._suite:
            known = f"{', '.join(self._suite)}{suggestion(name, self._suite)}"
            raise BadInput(f"{name} is not a generator file or an environment of this domain: {known}")
        # A level that cannot be proved is drawn again, so that every held-out episode can be won.
        found: dict[int, Any] = {}
        for attempt in range(20):
            missing = [seed for seed in seeds if seed not in found]
            levels = [self._checked(self._suite[name](stream(name, seed, attempt))) for seed in missing]
            proofs = list(zip(missing, self._solve(levels), strict=True))
            found |= {seed: proof.level for seed, proof in proofs if isinstance(proof, Proof)}
            if len(found) == len(set(seeds)):
                return [found[seed] for seed in seeds]
        reason = next(proof.reason for _, proof in proofs if isinstance(proof, Invalid))
        raise RunFailed(f"{name} gave no solvable level in 20 draws: {reason}")

    def _proofs(self, built: Sequence[Any], seeds: Sequence[int]) -> list[Proof]:
        levels, proofs = [], []
        for index, plain in enumerate(built):
            with on_seed(seeds, index):
                levels.append(self._checked(plain))
        for index, proof in enumerate(self._solve(levels)):
            with on_seed(seeds, index):
                if isinstance(proof, Invalid):
                    raise proof
            proofs.append(proof)
        # The solver only proposes. The proof is that the simulator, which scores policies, accepts its actions.
        with closing(self._simulate([proof.level for proof in proofs], Play())) as batch:
            outcomes = replay(batch, [proof.actions for proof in proofs], self.controls)
        for index, outcome in enumerate(outcomes):
            with on_seed(seeds, index):
                if not outcome.payoff:
                    raise Invalid(f"the solver gave up: its plan failed when replayed ({outcome.reason})")
        return proofs


def features_of(given: Any, keys: Iterable[str], domain: str) -> dict[str, Any]:
    """A dict of features as policies take it, with plain numbers in place of arrays of no dimension."""
    if not (isinstance(given, Mapping) and given.keys() >= set(keys)):
        raise BadInput(f"a {domain} observation is a dict of {', '.join(keys)}")
    return {key: value.item() if getattr(value, "shape", None) == () else value for key, value in given.items()}
