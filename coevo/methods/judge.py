"""MEMENTO's rollout evaluator: written by the model, chosen by its votes, and then frozen.

It is untrusted code. It runs in the sandbox, and reaches only selection and prompts: never an objective, a payoff or
the choice of what joins an archive.
"""

import re
import sys
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from coevo.config.settings import Search, Settings
from coevo.errors import Invalid
from coevo.records import GUIDE, Brief, Program, Role, Row, Slot, stream
from coevo.search.method import Method, Order, Scene
from coevo.tasks.probes import evenly
from coevo.variation.llm.replies import program_in, spoken

_BRIEF = Brief("", "", "judge")
_METRICS = 8


class Judge(Method):
    name, operators = "judge", ("judge",)

    def __init__(self, settings: Settings, search: Search, role: Role) -> None:
        super().__init__(settings, search, role)
        self._source: str | None = None  # empty if no valid one was written
        self._elections: list[Row] = []
        self._planned = False

    def most_calls(self, proposals: int, generations: int) -> int:
        sizes = self.search.judge
        return sizes.generations * (sizes.offspring + sizes.votes)

    def begin(self, scene: Scene) -> None:
        super().begin(scene)
        self._waiting: list[Program] = []
        self._verdicts: dict[str, Row] = {}

    def assess(self, programs: Sequence[Program]) -> None:
        if self._source is None:
            self._waiting += programs
        if not self._source:
            return
        engine, task = self.scene.engine, self.scene.task
        keys = {f"{program.id} verdict in {task.round}": program for program in programs}
        played = {key: task.probe("rollouts", p) for key, p in keys.items() if key not in engine.inputs}
        found = engine.recorded_all({key: partial(self._judged, played.get(key)) for key in keys}, _verdicts)
        for key, program in keys.items():
            self._verdicts[program.id] = self.scene.notes[program.id][self.name] = verdict = _mean(found[key])
            program.score.standing[GUIDE] = self.search.judge.weight * verdict["fitness"]

    def plan(self, orders: list[Order], rng: Generator) -> list[Order]:
        """It is evolved after the first generation, whose rollouts differ more than the seed's do."""
        if self._source is None and self._planned and self._waiting:
            self._source = self._evolve(orders[0].slot)
            self.assess(self._waiting)
        self._planned = True
        text = partial(self.scene.prompted.text, "verdict")
        return [order.advised(text(verdicts=[self._verdicts.get(p.id) for p in order.parents])) for order in orders]

    def state(self) -> Row:
        return {"source": self._source, "elections": self._elections}

    def _judged(self, played: "Future[list[Row]] | None") -> "Future[Any]":
        return self.scene.task.apply(self._source or "", "judge", played.result() if played else [])

    def _evolve(self, at: Slot) -> str:
        engine, task, sizes = self.scene.engine, self.scene.task, self.search.judge
        jobs = [task.probe("rollouts", program) for program in evenly(self._waiting, sizes.rollouts)]
        played = sorted((one for job in jobs for one in job.result()), key=lambda one: one.get("success", 0))
        rollouts = evenly(played, sizes.rollouts)
        text = partial(
            self.scene.prompted.text, role=self.role, rollouts=list(map(_sketch, rollouts)), room=engine.room
        )
        holder: list[Row] = []
        failure = None
        for generation in range(sizes.generations):
            engine.reporter.stage(f"evolving the judge, generation {generation + 1}")
            prompt = text("write_judge", holder=holder, failure=failure)
            prompts = {f"{at.id}+{generation}-{n}": prompt for n in range(sizes.offspring)}
            sources = {}
            for id, reply in engine.consult(self.name, prompts).items():
                with suppress(Invalid):
                    sources[f"{id} judge"] = program_in(reply, _BRIEF, holder[0]["source"] if holder else "")
            found = engine.recorded_all(
                {key: partial(task.apply, source, "judge", rollouts) for key, source in sources.items()}, _verdicts
            )
            failure = next((own for own in found.values() if isinstance(own, str)), None)
            valid = [{"source": sources[key], "verdicts": own} for key, own in found.items() if isinstance(own, list)]
            field = [one for n, one in enumerate(holder + valid) if one not in (holder + valid)[:n]]
            votes = self._vote(f"{at.id}+vote-{generation}", field, text) if len(field) > 1 else Counter()
            holder = [field[max(range(len(field)), key=votes.__getitem__)]] if field else []
            self._elections.append({"candidates": len(field), "votes": [votes[n] for n in range(len(field))]})
        if not holder:
            engine.reporter.say(f"Note: the model wrote no valid judge, so search goes on without one. {failure or ''}")
        return holder[0]["source"] if holder else ""

    def _vote(self, id: str, field: Sequence[Row], text: Any) -> Counter[int]:
        """Each ballot lists them in another order, since models favour some places."""
        engine = self.scene.engine
        orders = {
            f"{id}-{n}": stream(engine.seed, id, n).permutation(len(field)).tolist()
            for n in range(self.search.judge.votes)
        }
        prompts = {key: text("vote", field=[field[n] for n in order]) for key, order in orders.items()}
        votes = Counter[int]()
        for key, reply in engine.consult(self.name, prompts).items():
            named = re.findall(r"(?i)\bbest\b\W{0,8}(?:judge\W{0,4})?(\d{1,4})\b", spoken(reply))
            if named and 1 <= int(named[-1]) <= len(field):
                votes[orders[key][int(named[-1]) - 1]] += 1
        return votes


def _verdicts(answers: list[Any] | str) -> list[Row] | str:
    """A judge's answers, checked; or what is wrong with them."""
    if isinstance(answers, str):
        return answers
    verdicts = []
    for answer in answers:
        fitness, metrics = answer if isinstance(answer, tuple | list) and len(answer) == 2 else (None, None)
        if not (isinstance(metrics, dict) and all(map(_is_number, [fitness, *metrics.values()]))):
            return "judge must return a fitness and a dict of finite numbers"
        if not 0 <= (fitness := float(fitness or 0)) <= 1:
            return f"judge must return a fitness from 0 to 1, not {fitness:.4g}"
        named = [name for name in metrics if isinstance(name, str)][:_METRICS]
        verdicts.append({"fitness": fitness, "metrics": {ascii(n[:40])[1:-1]: float(metrics[n]) for n in named}})
    return verdicts


def _is_number(value: Any) -> bool:
    value = value.item() if isinstance(value, np.generic) else value
    return isinstance(value, int | float) and abs(value) < sys.float_info.max**0.5


def _mean(verdicts: list[Row] | str) -> Row:
    """A program that the judge fails on gains nothing, and stays valid."""
    if isinstance(verdicts, str) or not verdicts:
        return {"fitness": 0.0, "metrics": {}, "failure": verdicts or "there was no rollout"}
    names = list(dict.fromkeys(name for verdict in verdicts for name in verdict["metrics"]))[:_METRICS]
    metrics = {name: float(np.mean([v["metrics"][name] for v in verdicts if name in v["metrics"]])) for name in names}
    return {"fitness": float(np.mean([verdict["fitness"] for verdict in verdicts])), "metrics": metrics}


def _sketch(value: Any) -> str:
    """A rollout in a few lines, for a prompt."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_sketch(item)}" for key, item in list(value.items())[:40]) + "}"
    if isinstance(value, np.ndarray | np.generic):
        return _sketch(value.tolist()) if value.size <= 8 else f"<array of shape {value.shape}>"
    if isinstance(value, list | tuple):
        short = len(value) <= (2 if value and isinstance(value[0], dict) else 8)
        parts = map(_sketch, value) if short else [_sketch(value[0]), f"... {len(value) - 2} more", _sketch(value[-1])]
        return f"[{', '.join(parts)}]"
    huge = isinstance(value, int) and value.bit_length() > 256
    return f"{value:.4g}" if isinstance(value, float) else "<a huge integer>" if huge else repr(value)[:200]
