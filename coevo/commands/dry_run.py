"""`coevo run --dry-run`: the first prompts, and what the run would cost. No model is called, and nothing is kept."""

import tempfile
import threading
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from statistics import fmean

from coevo.config import copies as _copies
from coevo.config import secrets as _secrets
from coevo.config.experiment import Experiment
from coevo.config.layers import merge
from coevo.config.settings import AnySettings, GameSettings, StudySettings, TaskSettings
from coevo.models.ensemble import Seat
from coevo.records import Program, Reply, Request, Row, estimate_tokens
from coevo.runs import snapshot as reading
from coevo.runs.announcement import announcement, extra_calls
from coevo.runs.execution import execute, start_engine
from coevo.runs.journal import StoreJournal
from coevo.runs.preparation import Where, prepared
from coevo.runs.progress import Display
from coevo.runs.store import Store
from coevo.search.answering import EVALUATE

_REPLY_TOKENS = 1000  # a guess, for a model that does not reason at length


class _Silent:
    def complete(self, request: Request, stop: threading.Event) -> Reply:
        return Reply("", "none", estimate_tokens(request.prompt), 0)


def preview(experiment: Experiment, inherited: Sequence[Program], where: Where) -> Row:
    settings = experiment.settings
    brief = _first_generation(settings)
    facts = {
        "experiment": experiment.name,
        "settings": _secrets.public(settings.model_dump()),
        "files": _copies.hashes(_copies.files_of(settings.model_dump())),
        "notes": experiment.notes,
    }
    with prepared(brief, where) as (work, display, _), tempfile.TemporaryDirectory(prefix="coevo-") as scratch:
        work.proposals = proposals = sum(search.planned for _, search in settings.searches())
        display.say("\n".join([*experiment.notes, announcement(experiment.name, settings, None, work)]))
        if settings.model.offline:
            return {**facts, "proposals": proposals, "prompts": [], "estimate": None}
        with closing(Store(Path(scratch))) as store:
            with store.creating():
                store.set(status="running")
            seats = [Seat(model, member, _Silent()) for model, member in settings.model.members()]
            execute(
                work, inherited, start_engine(brief, StoreJournal(store), seats, Display(True), proposals, dry_run=True)
            )
        prompts, state = reading.read_prompts(Path(scratch)), reading.read(Path(scratch))
    rows = [
        {"slot": p.id, "role": p.role, "operator": p.operator, "prompt": prompts[p.id]}
        for p in state.programs
        if p.id in prompts
    ]
    asked = sum(call["method"] == EVALUATE and call["program"] == "program-seed" for call in state.calls)
    first = {(row["role"], row["operator"]): row for row in reversed(rows)}
    return {
        **facts,
        "proposals": proposals,
        "prompts": [row for row in rows if row in first.values()],
        "estimate": _estimate(settings, rows, extra_calls(settings, work), asked),
    }


def _first_generation(settings: AnySettings) -> AnySettings:
    if isinstance(settings, StudySettings):
        return settings
    once = {"search": {"generations": 1, "proposals": None}}
    if isinstance(settings, GameSettings):
        sides = dict.fromkeys(settings.game.sides, once)
        shortened: Row = {"game": {"rounds": 1, "last_answer": 1, "held_out_episodes": 0, **sides}}
    else:
        shortened = {**once, "task": {"retests": 0}}
    plain = merge(settings.model_dump(), shortened)
    return type(settings).model_validate(plain | {"budget": {}})


def _estimate(settings: AnySettings, rows: list[Row], extra: int, asked: int) -> Row:
    """From no repairs and the first prompts, to every repair, prompts three times as long, and the longest replies.

    The evaluator has `asked` that often for the seed. Retests are of two programs at least, and a population at most.
    """
    models, budget = [model for model, _ in settings.model.members()], settings.budget
    plans = [search for _, search in settings.searches()]
    calls = [
        sum(s.planned * (1 + ("prose" in s.methods)) for s in plans),
        sum(s.proposals or s.planned * (1 + s.repairs) for s in plans) + extra,
    ]
    if isinstance(settings, TaskSettings):
        task, retested = settings.task, (2, 1 + settings.search.population)
        measured = (1 + settings.search.planned, 1 + calls[1] - extra)
        calls = [
            count + asked * (programs + 2 * task.retests * again // task.repeats)
            for count, programs, again in zip(calls, measured, retested, strict=True)
        ]
    calls = [count if budget.calls is None else min(count, budget.calls) for count in calls]
    prompt = round(fmean([estimate_tokens(row["prompt"]) for row in rows] or [0]))
    longest = max(model.max_tokens or 4 * _REPLY_TOKENS for model in models)
    sizes = [(prompt, min(_REPLY_TOKENS, longest)), (3 * prompt, longest)]
    tokens = [count * sum(size) for count, size in zip(calls, sizes, strict=True)]
    usd = [
        count * pick(m.cost(*size) for m in models) for count, size, pick in zip(calls, sizes, (min, max), strict=True)
    ]
    return {
        "calls": calls,
        "tokens": [min(count, count if budget.tokens is None else budget.tokens) for count in tokens],
        "usd": [min(cost, cost if budget.usd is None else budget.usd) for cost in usd]
        if all(m.prices for m in models)
        else None,
        "tokens_a_call": sizes,
    }
