"""Online bin packing, as the game sees it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from coevo.config import suggestion
from coevo.errors import BadInput
from coevo.game import DomainSpec, Frame, MixtureReferee, Move, Referee, mixture_situation
from coevo.protocols import Selector
from coevo.records import Brief, FixedInstances, Instances, Outcome, Role, Row, Score, stream
from coevo.sandbox import Controls, roll_out
from coevo.variation import parse

from ..levels.batch import Picture
from ..levels.building import build, is_generator, on_seed, refuse_part
from ..levels.domain import Levels
from ..levels.episodes import ENVIRONMENT, POLICY, Admission, Episode, Play
from ..levels.referees import rivals_episode
from ..levels.simulated import PRELOAD, text_of
from . import _drawing
from ._admission import features_of, instance_from
from ._held_out import SUITE
from ._helpers import HELPERS, policy_names
from ._instance import MAX_ITEMS, Instance
from ._level import BUILDERS, Level
from ._or_library import read_instances
from ._packer import Packer, pack_numbers, unpack_numbers
from ._simulator import REGRET, Simulator, bins_used

_ITEMS = 500
_FEWEST_ITEMS = 10


class Packing(Levels):
    """Online bin-packing heuristics against generators of instances, which are paid by the heuristics' regret."""

    scale = REGRET
    held_out = tuple(SUITE)
    defaults: ClassVar[Row] = {POLICY: {"parents": "mixture"}, ENVIRONMENT: {"objectives": ["payoff", "size"]}}
    selectors: ClassVar[Mapping[Role, Mapping[str, Selector]]] = {}

    def __init__(self, spec: DomainSpec) -> None:
        spec.accept(["items"])
        self._items = spec.options.get("items", _ITEMS)
        if type(self._items) is not int or not _FEWEST_ITEMS <= self._items <= MAX_ITEMS:
            raise BadInput(f"game.options.items must be a whole number from {_FEWEST_ITEMS} to {MAX_ITEMS:,}")
        sandboxes = spec.sandboxes([*PRELOAD, *(f"{__package__}.{name}" for name in ("_helpers", "_level", "_packer"))])
        self.sandbox = sandboxes[POLICY]
        self._builder = sandboxes[ENVIRONMENT]
        self._has_helpers = spec.helpers
        names = partial(policy_names, spec.helpers)
        self._controls = Controls(names, pack_numbers, unpack_numbers, 0, "numbers", "priority", Packer)
        self.baselines = {name: _text(f"seeds/{name.replace('-', '_')}.py") for name in ("first-fit", "best-fit")}

        rules = _text("rules.md").format(items=self._items)
        policy_seed = _text("seeds/policy.py" if spec.helpers else "seeds/first_fit.py")
        environment_seed = _text("seeds/environment.py" if spec.helpers else "seeds/plain_environment.py")
        helpers = HELPERS if spec.helpers else ()
        builders = (Level, *BUILDERS) if spec.helpers else (Level,)
        self.briefs = {
            POLICY: Brief(f"{_text('policy.md')}\n{rules}", policy_seed, "priority", np.ndarray, helpers),
            ENVIRONMENT: Brief(f"{_text('environment.md')}\n{rules}", environment_seed, "build", Level, builders),
        }

    def admit(self, source: str, seeds: Sequence[int], policies: Sequence[str] = ()) -> Admission:
        instances = []
        for index, plain in enumerate(build(self._builder, source, seeds, self.briefs[ENVIRONMENT].helpers)):
            with on_seed(seeds, index):
                instances.append(instance_from(plain, self._items, seeds[index]))
        return Admission(instances, tuple(np.mean(list(map(features_of, instances)), axis=0).tolist()))

    def load(self, name: str, seeds: Sequence[int], source: str | None = None) -> Sequence[Instance]:
        if source is not None:
            return self.admit(source, seeds).levels
        if name not in SUITE:
            known = f"{', '.join(SUITE)}{suggestion(name, SUITE)}"
            raise BadInput(f"{name} is not a file or an environment of this domain: {known}")
        return [SUITE[name](stream(name, seed)) for seed in seeds]

    def brought(self, name: str, text: str, seeds: Sequence[int]) -> Instances:
        """A generator, or an OR-Library file."""
        if not is_generator(name, text):
            return FixedInstances(enumerate(read_instances(text)))
        refuse_part(name)
        parse(text)
        return self.outside(name, seeds, text)

    def score(self, policy: str, episodes: Sequence[Episode], play: Play) -> list[Outcome]:
        return roll_out(self.sandbox, self._controls, policy, episodes, Simulator, play.strict)

    def measures(self, column: Any, seeds: Sequence[int], outcomes: Sequence[Outcome]) -> dict[str, float]:
        """`excess` is the published measure, as a fraction."""
        instances = [column[seed] for seed in seeds]
        used = sum(map(bins_used, instances, outcomes))
        return {"excess": used / sum(instance.lower_bound for instance in instances) - 1}

    def referee(self, move: Move) -> Referee:
        return super().referee(move) if move.payoffs.side == POLICY else _RegretReferee.of(move)

    def situation(self, move: Move) -> tuple[str, Row]:
        if move.payoffs.side == POLICY:
            return super().situation(move)
        return mixture_situation(move, rivals_episode(self, move))

    def describe(self, level: Instance, outcome: Outcome | None) -> str:
        if outcome is None:
            return _drawing.instance_text(level)
        return f"{_drawing.instance_text(level)}\nThe end of the episode:\n{_drawing.packing_text(level, outcome)}"

    def draw(self, level: Instance) -> Picture:
        return _drawing.instance_picture(level)

    def frames(self, column: Any, seed: int, outcome: Outcome, steps: Collection[int]) -> Iterator[Frame]:
        for step in sorted(steps):
            yield Frame(step, _drawing.packing_picture(column[seed], outcome, step), last=step == outcome.steps)

    def portable(self) -> str:
        return _text("portable.txt").replace("$helpers", str(self._has_helpers))

    def global_names(self) -> Collection[str]:
        return list(self._controls.names())


@dataclass(frozen=True)
class _RegretReferee(MixtureReferee):
    """For generators. Their feedback shows the likeliest heuristic at work on the instance where it does worst."""

    def measure(self, domain: Any, source: str, new: bool) -> Score:
        score = super().measure(domain, source, new)
        if not self.wants_feedback:
            return score
        policy, seeds = max(self.opponents, key=lambda opponent: opponent.weight).match
        instances = domain.prepare(self.side, source, seeds)
        outcomes = zip(seeds, domain.play(policy, instances, seeds), strict=True)
        seed, worst = min(outcomes, key=lambda pair: pair[1].payoff)
        shown = f"The instance on which the likeliest heuristic does worst:\n{domain.describe(instances[seed], worst)}"
        return replace(score, feedback=f"{score.feedback}\n{shown}")


def _text(name: str) -> str:
    return text_of(__package__, name)
