"""MEMENTO's rollout evaluator: written by the model, chosen by its votes, and then frozen.

It is untrusted code. It runs in the sandbox, and reaches only selection and prompts: never an objective, a payoff or
the choice of what joins an archive.
"""

import re
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, TypedDict

from numpy.random import Generator

from coevo.errors import Invalid
from coevo.methods.journaling import once_each
from coevo.methods.verdicts import Verdict, checked_verdicts, mean_verdict, sketch
from coevo.protocols import BaseMethod, Brief, Context, MethodSetup, Order, Program, Result
from coevo.records import Row, Slot, stream
from coevo.tasks import evenly
from coevo.variation import answer_in, program_in

_BRIEF = Brief(rules="", seed="", entry="judge")
_BALLOT = re.compile(r"(?i)\bbest\b\W{0,8}(?:judge\W{0,4})?(\d{1,4})\b")


class _Candidate(TypedDict):
    """A judge that stands for election."""

    source: str
    verdicts: list[Verdict]  # on the rollouts that the voters see


class Judge(BaseMethod):
    """It evolves a function `judge(rollout)` once, and then adds that function's verdict to each program's guide."""

    name = "judge"
    operators = ("judge",)

    def __init__(self, setup: MethodSetup) -> None:
        super().__init__(setup)
        self._sizes = setup.search.judge
        self._source: str | None = None  # once it has been evolved; empty if no valid one was written
        self._elections: list[Row] = []
        self._reviewed = 0  # proposals
        self._rollouts: list[Row] = []  # that candidates are tried on

    def most_calls(self, proposals: int, generations: int) -> int:
        return self._sizes.generations * (self._sizes.offspring + self._sizes.votes)

    def begin(self, context: Context) -> None:
        self._waiting: list[Program] = []  # measured before there was a judge
        self._verdicts: dict[str, Verdict] = {}

    def assess(self, programs: list[Program]) -> None:
        if self._source is None:
            self._waiting += programs
        elif self._source:
            self._judge(self._source, programs)

    def plan(self, orders: list[Order], rng: Generator) -> list[Order]:
        """The judge is evolved after the first generation, whose rollouts differ more than the seed's do."""
        search = self.setup.search
        enough = min(search.offspring, search.planned // 2) if search.schedule == "steady" else 1
        if self._source is None and self._reviewed >= max(1, enough) and self._waiting:
            self._source = self._evolve(orders[0].slot)
            self.assess([self.context.programs[program.id] for program in self._waiting])
        return orders

    def advise(self, parents: list[Program], rng: Generator) -> str:
        return self.context.render("verdict", verdicts=[self._verdicts.get(parent.id) for parent in parents])

    def review(self, results: list[Result]) -> None:
        self._reviewed += len(results)

    def state(self) -> Row:
        return {"source": self._source, "elections": self._elections}

    def _judge(self, source: str, programs: Sequence[Program]) -> None:
        context = self.context
        by_key = {f"{program.id} verdict in {context.round}": program for program in programs}
        playing = {key: context.probe("rollouts", by_key[key]) for key in by_key if key not in context.journal}

        def judged(key: str) -> Future[Any]:
            return context.call(source, "judge", playing[key].result())

        answers = once_each(context.journal, {key: partial(judged, key) for key in by_key}, checked_verdicts)
        guided = []
        for key, program in by_key.items():
            self._verdicts[program.id] = verdict = mean_verdict(answers[key])
            context.note(program.id, self.name, verdict)
            guided.append(program.rescored(guide=self._sizes.weight * verdict["fitness"]))
        context.rescore(guided)

    def _evolve(self, slot: Slot) -> str:
        """The source of the judge that wins the last election, or nothing. The cost is booked to `slot`."""
        self._rollouts = self._sample_rollouts()
        holder: list[_Candidate] = []  # the winner so far, if there is one
        failure = None
        for generation in range(self._sizes.generations):
            self.context.stage(f"evolving the judge, generation {generation + 1}")
            challengers, failure = self._write(f"{slot.id}+{generation}", holder, failure)
            field = list(holder)
            for challenger in challengers:
                if challenger not in field:
                    field.append(challenger)
            votes = self._vote(f"{slot.id}+vote-{generation}", field)
            self._elections.append({"candidates": len(field), "votes": votes})
            holder = [field[votes.index(max(votes))]] if field else []
        if not holder:
            self.context.say(f"Note: the model wrote no valid judge, so search goes on without one. {failure or ''}")
            return ""
        return holder[0]["source"]

    def _sample_rollouts(self) -> list[Row]:
        """From the worst to the best."""
        jobs = [self.context.probe("rollouts", program) for program in evenly(self._waiting, self._sizes.rollouts)]
        played = [rollout for job in jobs for rollout in job.result()]
        return evenly(sorted(played, key=lambda rollout: rollout.get("success", 0)), self._sizes.rollouts)

    def _write(self, key: str, holder: list[_Candidate], failure: str | None) -> tuple[list[_Candidate], str | None]:
        """A generation of judges: those that work, and why the first of the others does not."""
        context = self.context
        prompt = self._render("write_judge", holder=holder, failure=failure)
        prompts = {f"{key}-{number}": prompt for number in range(self._sizes.offspring)}
        sources = {}
        for call, reply in context.consult(self.name, prompts).items():
            with suppress(Invalid):
                sources[f"{call} judge"] = program_in(reply, _BRIEF, holder[0]["source"] if holder else "")
        jobs = {call: partial(context.call, source, "judge", self._rollouts) for call, source in sources.items()}
        answers = once_each(context.journal, jobs, checked_verdicts)
        working = [_Candidate(source=sources[call], verdicts=a) for call, a in answers.items() if isinstance(a, list)]
        return working, next((answer for answer in answers.values() if isinstance(answer, str)), None)

    def _vote(self, key: str, field: Sequence[_Candidate]) -> list[int]:
        """Each candidate's votes. Every ballot lists them in another order, since models favour some places."""
        if len(field) < 2:
            return [0] * len(field)
        ballots = {
            f"{key}-{number}": stream(self.setup.settings.seed, key, number).permutation(len(field)).tolist()
            for number in range(self._sizes.votes)
        }
        prompts = {call: self._render("vote", field=[field[at] for at in listed]) for call, listed in ballots.items()}
        votes = Counter[int]()
        for call, reply in self.context.consult(self.name, prompts).items():
            named = _BALLOT.findall(answer_in(reply))
            if named and 1 <= int(named[-1]) <= len(field):
                votes[ballots[call][int(named[-1]) - 1]] += 1
        return [votes[at] for at in range(len(field))]

    def _render(self, template: str, **variables: object) -> str:
        sketches = [sketch(rollout) for rollout in self._rollouts]
        return self.context.render(
            template, role=self.setup.role, rollouts=sketches, room=self.context.room, **variables
        )
