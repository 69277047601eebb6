"""The policy is a skill, a level is one case, and an episode is the benchmark's check of the one on the other."""

import pickle
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from coevo.config import Side, read_text
from coevo.errors import BadInput, Cause, Invalid
from coevo.game import DomainSpec
from coevo.records import Brief, Outcome, unpack
from coevo.sandbox import Candidate, Raised, Trial, are_memoryless, wall_limit
from coevo.tasks import Seed, classes_of, names_used

from ..levels.batch import Picture
from ..levels.building import build, on_seed, refuse_part, storable
from ..levels.domain import Levels
from ..levels.episodes import Admission, Episode, Play
from ..levels.scale import SUCCESS, declared_scale
from ..levels.simulated import PRELOAD, text_of
from ._benchmark import Benchmark, Case, CheckFailed

_OPTIONS = {"benchmark": str, "description": str, "case": str, "main": str, "fixed": list}
_DEFAULTS = {"description": "Improve the program.", "case": "", "fixed": ()}
_HELD_OUT = "held-out"


class Cases(Levels):
    """Your benchmark's cases against a skill: generated, and checked by your reference or validator."""

    def __init__(self, spec: DomainSpec) -> None:
        options = _options_of(spec)
        skill_seed = spec.sides.get("policy", Side()).seed
        designer_seed = spec.sides.get("environment", Side()).seed
        if not (skill_seed and designer_seed and options.get("benchmark", "").endswith(".py")):
            raise BadInput(
                "cases needs game.options.benchmark (a .py file), game.policy.seed and game.environment.seed"
            )
        sandboxes = spec.sandboxes([*PRELOAD, "coevo.sandbox.guest"])
        self.sandbox = sandboxes["policy"]
        self._builder = sandboxes["environment"]
        declared = declared_scale(options)
        self.scale = declared or SUCCESS
        self._benchmark = Benchmark(options["benchmark"], self._builder.seconds, declared)
        self.held_out = [_HELD_OUT] if self._benchmark.has_held_out else []

        skill_path = Path(skill_seed)
        benchmark_path = Path(options["benchmark"])
        fixed = [str(pattern) for pattern in options["fixed"]]
        skill = Seed.read(skill_path, "the seed policy", fixed)
        self._files = {**self.sandbox.files, **skill.fixed}
        self.briefs = {
            "policy": Brief(
                options["description"],
                skill.source,
                file=skill.file,
                interface=frozenset(names_used(benchmark_path, {skill_path})),
                main=skill.check(options.get("main"), fixed, "game.options", benchmark_path, skill_path),
                reserved=frozenset(self._files),
            ),
            "environment": Brief(
                text_of(__package__, "environment.md").rstrip().format(**options),
                read_text(Path(designer_seed), "the seed"),
                "build",
            ),
        }
        self._classes = classes_of(self.briefs["policy"], f"the seed policy {skill_path}")

    def admit(self, source: str, seeds: Sequence[int], policies: Sequence[str] = ()) -> Admission:
        cases = []
        features = []
        for index, plain in enumerate(build(self._builder, source, seeds, ())):
            with on_seed(seeds, index):
                case = self._benchmark.admit(plain)
                cases.append(case)
                features.append(self._benchmark.features(case))
        return Admission(cases, tuple(np.mean(features, axis=0).tolist()))

    def load(self, name: str, seeds: Sequence[int], source: str | None = None) -> Sequence[Case]:
        if source is not None:
            refuse_part(name)
            return self.admit(source, seeds).levels
        if name not in self.held_out:
            raise BadInput(f"{name} is not a generator's file, nor the benchmark's `held_out`, named {_HELD_OUT}")
        return [self._benchmark.held_out(seed) for seed in seeds]

    def score(self, policy: str, episodes: Sequence[Episode], play: Play) -> list[Outcome]:
        """No answer depends on another case: each has a process of its own, unless the skill can keep no state."""
        brief = self.briefs["policy"]
        may_share = are_memoryless(unpack(policy) if brief.folder else {brief.file: policy})
        outcomes: list[Outcome] = []
        while len(outcomes) < len(episodes):
            pending = episodes[len(outcomes) :]
            batch = pending if may_share else pending[:1]
            seed, _ = batch[0]
            with Trial(self.sandbox, brief.file, policy, self._files, seed, brief.main) as trial:
                candidate = Candidate(trial, self._classes)
                for _, case in batch:
                    outcomes.append(self._outcome(trial, candidate, case))
                    if trial.failure:  # the cases that are left get a new process
                        break
                if trial.failure and play.strict:
                    raise Invalid(trial.failure.reason, trial.failure.violation, trial.failure.cause)
        return outcomes

    def describe(self, level: Case, outcome: Outcome | None) -> str:
        lines = [f"Case: {level.text[:3000]}"]
        expected = pickle.loads(level.expected)
        if expected is not None:
            lines.append(f"Right answer: {expected!r:.1000}")
        if outcome:
            lines.append(f"{self.scale.verdict(outcome.payoff)}: {outcome.reason or 'the right answer'}")
        return "\n".join(lines)

    def draw(self, level: Case) -> Picture:
        from PIL import Image, ImageDraw, ImageFont

        picture = Image.new("RGB", (350, 170), "#F0F0F0")
        text = textwrap.fill(level.text[:500], 30, max_lines=7, placeholder=" ...")
        ImageDraw.Draw(picture).text((8, 6), text, "black", ImageFont.load_default(18))
        return np.asarray(picture)

    def _outcome(self, trial: Trial, candidate: Candidate, case: Case) -> Outcome:
        trial.seconds = self.sandbox.seconds  # each case has the whole time limit
        try:
            score = self._benchmark.check(candidate, case, wall_limit(trial.seconds))
            if trial.failure:  # it stands even though `check` has caught it
                return _lost(trial, trial.failure, self.scale.lowest)
            payoff = self._benchmark.payoff(score, case)
        except Invalid as rejection:
            return _lost(trial, trial.failure or rejection, self.scale.lowest)
        if payoff == self.scale.highest:
            return Outcome(payoff)
        return Outcome(payoff, reason="a wrong answer" if self.scale.is_success else "an answer below the top score")


def _options_of(spec: DomainSpec) -> Mapping[str, Any]:
    spec.accept([*_OPTIONS, "payoff_range"])
    for key, value in spec.options.items():
        if key in _OPTIONS and not isinstance(value, _OPTIONS[key]):
            raise BadInput(f"game.options.{key} must be {'a list' if _OPTIONS[key] is list else 'text'}")
    return {**_DEFAULTS, **spec.options}


def _lost(trial: Trial, failure: Invalid, lowest: float) -> Outcome:
    """A lost case is a fault, unless the benchmark has rejected the answer by raising Invalid itself."""
    if isinstance(failure, CheckFailed) and failure.cause is Cause.TIMEOUT:
        trial.fail(failure)  # the answer may still be on the way, and would be taken for the next case's
    is_fault = trial.failure is not None or isinstance(failure, Raised | CheckFailed)
    reason = storable(trial.tidy(str(failure.reason)))
    return Outcome(lowest, reason=reason, fault=is_fault, cause=failure.cause)
