"""The policy is a skill, a level is one case, and an episode is the benchmark's check of the one on the other."""

import pickle
import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from coevo.config import Side, read_text
from coevo.errors import BadInput, Invalid
from coevo.game import DomainSpec
from coevo.records import Brief, Outcome, unpack
from coevo.sandbox import Candidate, Raised, Trial, are_memoryless, wall_limit
from coevo.tasks import Seed, classes_of, names_used

from ..levels.batch import Picture
from ..levels.building import build, on_seed, refuse_part, storable
from ..levels.domain import Levels
from ..levels.episodes import Admission, Episode, Play
from ..levels.simulated import PRELOAD, text_of
from ._benchmark import Benchmark, Case

_OPTIONS = {"benchmark": str, "description": str, "case": str, "main": str, "fixed": list}
_HELD_OUT = "held-out"


class Cases(Levels):
    """Your benchmark's cases against a skill: generated, and checked by your reference or validator."""

    def __init__(self, spec: DomainSpec) -> None:
        spec.accept(_OPTIONS)
        options, (skill, designer) = spec.options, (spec.sides.get(role, Side()) for role in ("policy", "environment"))
        for key in (key for key in options if not isinstance(options[key], _OPTIONS[key])):
            raise BadInput(f"game.options.{key} must be {'a list' if key == 'fixed' else 'text'}")
        if not (skill.seed and designer.seed and options.get("benchmark", "").endswith(".py")):
            raise BadInput(
                "cases needs game.options.benchmark (a .py file), game.policy.seed and game.environment.seed"
            )
        sandboxes = spec.sandboxes([*PRELOAD, "coevo.sandbox.guest"])
        self.sandbox, self._builder = sandboxes["policy"], sandboxes["environment"]
        self._benchmark = Benchmark(options["benchmark"], self._builder.seconds)
        self.held_out = [_HELD_OUT] if self._benchmark.has_held_out else []
        path, trusted, fixed = Path(skill.seed), Path(options["benchmark"]), list(map(str, options.get("fixed", ())))
        seed, texts = Seed.read(path, "the seed policy", fixed), {"description": "Improve the program.", "case": ""}
        self._files, texts = {**self.sandbox.files, **seed.fixed}, texts | dict(options)
        self.briefs = {
            "policy": Brief(
                texts["description"],
                seed.source,
                file=seed.file,
                interface=frozenset(names_used(trusted, {path})),
                main=seed.check(options.get("main"), fixed, "game.options", trusted, path),
                reserved=frozenset(self._files),
            ),
            "environment": Brief(
                text_of(__package__, "environment.md").rstrip().format(**texts),
                read_text(Path(designer.seed), "the seed"),
                "build",
            ),
        }
        self._classes = classes_of(self.briefs["policy"], f"the seed policy {path}")

    def admit(self, source: str, seeds: Sequence[int], policies: Sequence[str] = ()) -> Admission:
        cases, features = [], []
        for index, plain in enumerate(build(self._builder, source, seeds, ())):
            with on_seed(seeds, index):
                cases.append(self._benchmark.admit(plain))
                features.append(self._benchmark.features(cases[-1]))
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
        brief, outcomes = self.briefs["policy"], list[Outcome]()
        together = are_memoryless(unpack(policy) if brief.folder else {brief.file: policy})
        while len(outcomes) < len(episodes):
            rest = episodes[len(outcomes) :]
            with Trial(self.sandbox, brief.file, policy, self._files, rest[0][0], brief.main) as trial:
                candidate = Candidate(trial, self._classes)
                for _, case in rest if together else rest[:1]:
                    outcomes.append(self._outcome(trial, candidate, case))
                    if trial.failure:
                        break
                if trial.failure and play.strict:
                    raise Invalid(trial.failure.reason, trial.failure.violation)
        return outcomes

    def describe(self, level: Case, outcome: Outcome | None) -> str:
        lines = [f"Case: {level.text[:3000]}"]
        if (expected := pickle.loads(level.expected)) is not None:
            lines.append(f"Right answer: {expected!r:.1000}")
        return "\n".join([*lines, f"Score {outcome.payoff:.3g} of 1: {outcome.reason}"] if outcome else lines)

    def draw(self, level: Case) -> Picture:
        from PIL import Image, ImageDraw, ImageFont

        picture = Image.new("RGB", (350, 170), "#F0F0F0")
        text = textwrap.fill(level.text[:500], 30, max_lines=7, placeholder=" ...")
        ImageDraw.Draw(picture).text((8, 6), text, "black", ImageFont.load_default(18))
        return np.asarray(picture)

    def _outcome(self, trial: Trial, candidate: Candidate, case: Case) -> Outcome:
        trial.seconds, rejection, score = self.sandbox.seconds, None, 0.0
        try:
            score = self._benchmark.check(candidate, case, wall_limit(trial.seconds))
        except Invalid as error:
            rejection = error
        if failure := trial.failure or rejection:
            fault = bool(trial.failure) or isinstance(failure, Raised) or failure.reason.startswith("`check`")
            if failure.reason.endswith("did not finish in time"):  # its answer may still be on the way
                trial.fail(failure)
            return Outcome(0.0, 0, storable(trial.tidy(str(failure.reason))), fault)
        return Outcome(score, 0, "" if score == 1 else "a wrong answer")
