"""The user's gymnasium environment, as the game sees it."""

import json
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

from coevo.config.files import read_text
from coevo.config.plugins import file_of, label
from coevo.errors import BadInput, Invalid
from coevo.game.spec import DomainSpec
from coevo.records import Outcome
from coevo.sandbox.sharing import shares_nothing
from coevo.variation.syntax import global_names

from ..levels.batch import Picture, replay
from ..levels.building import build, on_seed
from ..levels.codec import space_of
from ..levels.domain import WITNESSES, Admission, Episode, Play
from ..levels.simulated import PRELOAD, Simulated
from . import _gates
from ._briefs import briefs
from ._drawing import traces
from ._options import Options
from ._programs import class_in, witness_in
from ._simulator import Broken, Level, Simulator
from ._stage import Stage, in_batches

_UNSEEN = ("FileNotFoundError", "ModuleNotFoundError", "PermissionError", "does not exist")


class Gymnasium(Simulated):
    """Your own gymnasium environment: a model rewrites its code or its parameters, and your function scores it."""

    held_out: Sequence[str] = ()

    def __init__(self, spec: DomainSpec) -> None:
        self._options = options = Options.of(spec)
        file = file_of(options.environment)
        if not (file or options.parameters):
            raise BadInput("game.options.environment is an id, whose code cannot change; set game.options.parameters")
        sandboxes = spec.sandboxes([*PRELOAD, f"{__package__}._host"], Path(file).parent if file else None)
        self.sandbox, builder = sandboxes["policy"], sandboxes["environment"]
        builder.check()
        source = read_text(Path(file), "game.options.environment: the file") if file else ""
        self._stage = Stage(builder, options, {Path(file).name: source} if file else {})
        try:
            name = options.environment
            if file:
                name = name.removeprefix(f"{file}:") if name != file else class_in(source)
                if name not in source:
                    raise Invalid(
                        f"the file has no {name}; set game.options.environment to {Path(file).name}:{class_in(source)}"
                    )
            self._own = Level(source, name, json.dumps(options.arguments), file=Path(file or "environment.py").name)
            with closing(self._stage.open([self._completed(self._own)])) as remote:
                self._hello = remote.hello
        except Invalid as error:
            hint = ". List what it reads in game.environment.files" * any(sign in error.reason for sign in _UNSEEN)
            reason = error.reason.removeprefix("seed 0: ")
            raise BadInput(f"the environment {label(options.environment)} is invalid: {reason}{hint}") from None
        self._own = replace(self._own, limit=options.max_steps or self._hello.limit or 1000)
        self._act_in(self._hello.actions, f"a member of {space_of(self._hello.actions)}")
        self._stage.controls = self.controls
        self.briefs = briefs(options, self._own, self._hello, self._stage.functions["score"][1], self.controls.idle)
        seed = spec.sides["policy"].seed if spec.sides else None
        self._seed_policy = read_text(Path(seed), "the seed policy") if seed else self.briefs["policy"].seed
        self._scoring = spec.scoring
        self._at_home: dict[tuple[int, ...], tuple[list[Episode], float]] = {}  # with the seed policy's score

    def admit(self, source: str, seeds: Sequence[int], policies: Sequence[str] = ()) -> Admission:
        needed = self._options.min_score
        levels, probes = self._probed(self._generated(source, seeds), exact=True)
        is_doubted = self._scoring > 1 and not levels[0].trusted
        admission = Admission(levels, _gates.features(probes, self._usual), bar=needed if is_doubted else None)
        scores, complaint = [], ""
        if witness := witness_in(source):
            score, worst = _gates.vouch(self._stage, self.sandbox, witness, levels, needed)
            if score < needed:
                complaint = f"Its witness has a mean score of {score:.2f}; at worst, on {worst}"
            elif not (is_doubted and (complaint := self._harm(witness, tuple(seeds)))):
                return replace(admission, witness=witness)
            scores.append((score if score < needed else 0.0, worst))
        for policy in policies[:WITNESSES]:
            scores.append(_gates.vouch(self._stage, self.sandbox, policy, levels, needed))
            if scores[-1][0] >= needed:
                return admission
        if not policies:  # it is the user's own, or has been admitted before
            return admission
        best, worst = max(scores)
        otherwise = f"It defines no `witness`, and the best archived policy has a mean score of {best:.2f}"
        raise Invalid(
            f"no witness: no policy reaches game.options.min_score = {needed:g}\n"
            + (complaint or f"{otherwise}; at worst, on {worst}"),
            (needed - best) / needed,
        )

    def _harm(self, witness: str, seeds: tuple[int, ...]) -> str:
        """A witness joins the archive, so one that wins only under rewritten rules would spoil the mixture."""
        if seeds not in self._at_home:
            levels = self._probed(self._generated(self.briefs["environment"].seed, seeds), exact=True)[0]
            episodes = list(zip(seeds, levels, strict=True))
            self._at_home[seeds] = episodes, self._mean_score(self._seed_policy, episodes)
        episodes, bar = self._at_home[seeds]
        if (score := self._mean_score(witness, episodes)) >= bar - 1e-9:
            return ""
        return (
            f"Its witness does not count: in the original environment it scores {score:.2f}, and must do as well "
            f"there as the seed policy, which scores {bar:.2f}"
        )

    def _mean_score(self, policy: str, episodes: Sequence[Episode]) -> float:
        return fmean(outcome.payoff for outcome in self.score(policy, episodes, Play()))

    def load(self, name: str, seeds: Sequence[int], source: str | None = None) -> Sequence[Level]:
        if source is None:
            level = Level("", name, "{}")
        elif not (file := file_of(name)) or (self._options.parameters and "build" in global_names(source)[0]):
            return self._probed(self._generated(source, seeds), exact=True)[0]
        else:
            kind = class_in(source) if name == file else name.removeprefix(f"{file}:")
            arguments = self._own.arguments if kind == self._own.name else "{}"
            level = Level(source, kind, arguments, file=Path(file).name)
        return self._probed([replace(level, seed=seed, trusted=True) for seed in seeds], exact=False)[0]

    def score(self, policy: str, episodes: Sequence[Episode], play: Play) -> list[Outcome]:
        outcomes: dict[int, Outcome] = {}
        for batch in in_batches([level for _, level in episodes]):
            try:
                outcomes |= zip(batch, super().score(policy, [episodes[at] for at in batch], play), strict=True)
            except Broken as error:
                lost = Outcome(0.0, 0, f"the environment failed: {error.reason}", fault=True, broken=True)
                outcomes |= {
                    at: self.score(policy, [episodes[at]], play)[0] if len(batch) > 1 else lost for at in batch
                }
        return [outcomes[at] for at in range(len(episodes))]

    def describe(self, level: Level, outcome: Outcome | None) -> str:
        if not (outcome and outcome.broken):
            with suppress(Broken):
                return super().describe(level, outcome)
        return f"{self._in_words(level)}\n{outcome.reason if outcome else ''}"

    def draw(self, level: Level) -> Picture:
        """The environment's own picture of the start; failing that, its observations under random actions."""
        with suppress(Broken), closing(self._simulate([level], Play())) as simulator:
            if (picture := simulator.rendered()) is not None:
                return picture
        with closing(self._simulate([level], Play())) as simulator:
            replay(simulator, _gates.at_random([level], self._hello), self.controls)
            return traces(simulator.flat(0), simulator.steps)

    def environment(self, source: str | None, seeds: Sequence[int], render_mode: str | None, name: str = "") -> Any:
        """It passed the gates on other seeds. A failure at a later step raises Invalid."""
        [first] = self.load(name, seeds[:1], source)

        def level(seed: int) -> Level:
            arguments = self._generated(source, [seed])[0].arguments if source and self._options.parameters else None
            return replace(first, seed=seed, arguments=arguments or first.arguments)

        return self._single(level, first, render_mode)

    @cached_property
    def _usual(self) -> list[_gates.Probe]:
        return self._probed(self._generated(self.briefs["environment"].seed, range(16)), exact=True)[1]

    def _completed(self, level: Level) -> Level:
        """With a value for each parameter that the constructor cannot do without."""
        if not (level.source and self._options.parameters and all(self._options.parameters.values())):
            return level
        with suppress(Broken), closing(self._stage.open([level])):
            return level
        return replace(level, arguments=json.dumps(self._options.arguments | self._options.first_values({})))

    def _generated(self, source: str, seeds: Sequence[int]) -> list[Level]:
        own = replace(self._own, trusted=source == self.briefs["environment"].seed)
        if not self._options.parameters:
            apart = not (own.trusted or shares_nothing(source))
            return [replace(own, source=source, seed=seed, apart=apart) for seed in seeds]
        levels, first = [], self._options.first_values(self._hello.defaults)
        for index, values in enumerate(build(self._stage.sandbox, source, seeds, ())):
            with on_seed(seeds, index):
                arguments = self._options.arguments | dict(self._options.checked(values, first))
            levels.append(replace(own, arguments=json.dumps(arguments), seed=seeds[index]))
        return levels

    def _probed(self, levels: Sequence[Level], exact: bool) -> tuple[list[Level], list[_gates.Probe]]:
        """Gymnasium's checker, the spaces, and whole episodes of random actions. Of an id, determinism is not asked."""
        levels = _gates.with_spaces(self._stage, levels, self._hello, self._own.limit, exact)
        probes = _gates.probe(self._stage, levels, plans := _gates.at_random(levels, self._hello))
        if exact or levels[0].source:
            _gates.check_repeats(self._stage, levels, plans, [probe.digest for probe in probes])
        return [replace(level, behaviour=probe.digest) for level, probe in zip(levels, probes, strict=True)], probes

    def _simulate(self, levels: Sequence[Level], play: Play) -> Simulator:
        return self._stage.simulate(levels, play)

    def _spaces(self, level: Level) -> tuple[Any, Any]:
        return space_of(level.observations), space_of(self._hello.actions)

    def _in_words(self, level: Level) -> str:
        if self._options.parameters:
            return f"{level.name} with the arguments {level.arguments[:2000]}"
        before = set(self._own.source.split("\n"))
        changed = "\n".join(line for line in level.source.split("\n") if line not in before)
        return (
            f"{level.name}, with these lines new or changed:\n{changed[:4000]}" if changed else f"{level.name}, as is"
        )
