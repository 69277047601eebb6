"""What a domain gets for having a `Batch`; and for having a generator, a solver and a suite besides."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from copy import deepcopy
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from coevo._errors import BadInput, Invalid, RunFailed
from coevo._files import read_text, suggestion
from coevo._game.domain import Admission, Episode, Play
from coevo._game.spec import DomainSpec
from coevo._records import Outcome, Role, stream
from coevo._sandbox.client import Sandbox
from coevo._sandbox.host import Controls
from coevo._sandbox.rollouts import roll_out
from coevo._variation.brief import Brief

from .batch import Batch, Picture, replay
from .building import build, on_seed, refuse_part
from .codec import Codec, Description

PRELOAD = (f"{__package__}.codec", f"{__package__}.generator")
_TAIL = 6  # steps at the end of a lost episode that a prompt shows
_PORTABLE = """\
import json
from coevo.environments._shared.codec import Codec
{helpers}

NAMES = {{helper.__name__: helper for helper in HELPERS}}
CODEC = Codec(json.loads({actions!r}), actions=True)


def given(obs):
    return {given}


def taken(action):
    return CODEC.unpack(CODEC.pack([action]))[0]
"""


def text_of(package: str | None, name: str) -> str:
    return files(str(package)).joinpath(name).read_text(encoding="utf-8")


class Simulated(ABC):
    sandbox: Sandbox
    controls: Controls
    briefs: Mapping[Role, Brief]
    _actions: Description
    _given = "obs"  # what `observation` does, as source

    @abstractmethod
    def load(self, name: str, seeds: Sequence[int], source: str | None = None) -> Sequence[Any]: ...

    @abstractmethod
    def _simulate(self, levels: Sequence[Any], play: Play) -> Batch: ...

    @abstractmethod
    def _spaces(self, level: Any) -> tuple[Any, Any]:
        """For observations and actions."""

    @abstractmethod
    def _in_words(self, level: Any) -> str: ...

    def _act_in(self, actions: Description, legal: str, names: Callable[[], Any] = dict) -> None:
        codec, self._actions = Codec(actions, actions=True), actions
        self.controls = Controls(names, codec.pack, codec.unpack, codec.idle(), legal)

    def _moment(self, observation: Any) -> str:
        return "observation " + brief(observation)

    def score(self, policy: str, episodes: Sequence[Episode], play: Play) -> list[Outcome]:
        with ExitStack() as stack:

            def simulate(levels: list[Any]) -> Batch:
                return stack.enter_context(closing(self._simulate(levels, play)))

            return roll_out(self.sandbox, self.controls, policy, episodes, simulate, play.strict)

    def observation(self, given: Any) -> Any:
        return given

    def describe(self, level: Any, outcome: Outcome | None) -> str:
        if outcome is None:
            return self._in_words(level)
        lines = [self._in_words(level), "The end of the episode:"]
        with closing(self._simulate([level], Play())) as batch:
            observe = batch.observer()

            def moment() -> str:
                return f"step {batch.steps}: {self._moment(observe(batch.message())[1][0])}"

            for action in self.controls.unpack(outcome.actions):
                if batch.outcomes:
                    break
                if batch.steps >= outcome.steps - _TAIL:
                    lines.append(f"{moment()} -> {brief(action)}")
                batch.step(self.controls.unpack(self.controls.pack([action])), {})
            verdict = f"Score {outcome.success:.3g} of 1" if outcome.success else "Lost"
            return "\n".join([*lines, f"{'' if outcome.broken else moment() + '. '}{verdict}: {outcome.reason}"])

    def draw(self, level: Any) -> Picture:
        with closing(self._simulate([level], Play())) as batch:
            picture = batch.picture()
        return np.full((64, 64, 3), 235, np.uint8) if picture is None else picture

    def episode(self, level: Any, reference: bool, render_mode: str | None = None) -> Any:
        return self._single(lambda _: level, level, render_mode)

    def portable(self) -> str:
        helpers = self.briefs["policy"].helpers
        return _PORTABLE.format(
            helpers=f"from {helpers[0].__module__} import HELPERS" if helpers else "HELPERS = ()",
            actions=json.dumps(self._actions),
            given=self._given,
        )

    def environment(self, source: str | None, seeds: Sequence[int], render_mode: str | None, name: str = "") -> Any:
        first = self.load(name, seeds, source)[0]
        return self._single(lambda seed: self.load(name, [seed], source)[0], first, render_mode)

    def _single(self, levels: Callable[[int], Any], like: Any, render_mode: str | None) -> Any:
        from .single import Single

        spaces = deepcopy(self._spaces(like))  # they hold generators of their own
        return Single(lambda seed: self._simulate([levels(seed)], Play()), spaces, self.controls, render_mode)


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
                if not outcome.success:
                    raise Invalid(f"the solver gave up: its plan failed when replayed ({outcome.reason})")
        return proofs


def features_of(given: Any, keys: Iterable[str], domain: str) -> dict[str, Any]:
    """A dict of features as policies take it, with plain numbers in place of arrays of no dimension."""
    if not (isinstance(given, Mapping) and given.keys() >= set(keys)):
        raise BadInput(f"a {domain} observation is a dict of {', '.join(keys)}")
    return {key: value.item() if getattr(value, "shape", None) == () else value for key, value in given.items()}


def brief(value: Any) -> str:
    """A value in a few characters, for a prompt."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {brief(item)}" for key, item in value.items())[:1000] + "}"
    if isinstance(value, tuple | list):
        return "(" + ", ".join(map(brief, value[:32])) + ")"
    if np.asarray(value).dtype.kind not in "biuf":
        return repr(value)[:200]
    if np.ndim(value) == 0:
        return f"{float(value):.4g}"
    return brief(np.ravel(value).tolist()) if np.size(value) <= 32 else f"an array of shape {np.shape(value)}"


def register(domain: str, ids: Mapping[str, str]) -> None:
    """Give gymnasium ids for environments that the domain knows by name. One with no name takes a `generator`."""
    import gymnasium

    from .single import Single

    for key, name in ids.items():
        entry = partial(_make, domain, name)
        entry.metadata = Single.metadata  # type: ignore[attr-defined]
        gymnasium.register(key, entry)


def _make(kind: str, name: str, generator: str | os.PathLike[str] | None = None, render_mode: str | None = None) -> Any:
    domain: Any = DomainSpec(kind).load()
    if name and generator is not None:
        raise BadInput(f"{name} takes no generator")
    source = domain.briefs["environment"].seed if generator is None else read_text(Path(generator), "the generator")
    return domain.environment(None if name else source, [0], render_mode, name)
