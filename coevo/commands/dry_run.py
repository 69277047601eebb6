"""`coevo run --dry-run`: the first prompts, and what the run would cost. No model is called, and nothing is kept."""

import tempfile
import threading
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from statistics import fmean
from typing import TypeVar

from coevo.config import copies, secrets
from coevo.config.experiment import Experiment
from coevo.config.layers import merge
from coevo.config.settings import AnySettings, GameSettings, StudySettings, TaskSettings
from coevo.models.ensemble import Seat
from coevo.records import DryRun, Estimate, Program, Prompt, Reply, Request, Role, Row, estimate_tokens
from coevo.runs import snapshot
from coevo.runs.announcement import announcement, methods_calls
from coevo.runs.execution import execute, start_engine
from coevo.runs.journal import StoreJournal
from coevo.runs.plans import Plan
from coevo.runs.preparation import WorkOptions, prepared
from coevo.runs.progress import Display
from coevo.runs.store import Store
from coevo.search.answering import EVALUATE

# Guesses, for a model that does not reason at length.
_USUAL_REPLY_TOKENS = 1000
_LONGEST_REPLY_TOKENS = 4000  # without model.max_tokens
_PROMPT_GROWTH = 3  # how many times as long as the first prompts the later ones may get
_Number = TypeVar("_Number", int, float)


class _SilentModel:
    def complete(self, request: Request, stop: threading.Event) -> Reply:
        return Reply("", "none", estimate_tokens(request.prompt), 0)


def preview(experiment: Experiment, inherited: Sequence[Program], options: WorkOptions) -> DryRun:
    """Run the first generation of each search against a model that says nothing, and collect the prompts.

    Args:
        experiment: As it was loaded.
        inherited: The programs that `--from` brings in.
        options: Where the work is done.
    """
    settings = experiment.settings
    shortened = _first_generation_only(settings)
    result: DryRun = {
        "experiment": experiment.name,
        "settings": secrets.public(settings.model_dump()),
        "files": copies.hashes(copies.files_of(settings.model_dump())),
        "notes": list(experiment.notes),
        "proposals": sum(search.planned for _, search in settings.searches()),
        "prompts": [],
        "estimate": None,
    }
    with prepared(shortened, options) as (plan, display, _):
        plan.proposals = result["proposals"]  # it is the whole run that is announced
        display.say("\n".join([*experiment.notes, announcement(experiment.name, settings, None, plan)]))
        if settings.model.offline:
            return result
        prompts, evaluator_calls = _rehearse(plan, shortened, inherited)
    result["prompts"] = _first_of_each_operator(prompts)
    result["estimate"] = _estimate(settings, prompts, methods_calls(settings, plan), evaluator_calls)
    return result


def _first_generation_only(settings: AnySettings) -> AnySettings:
    if isinstance(settings, StudySettings):
        return settings
    once = {"search": {"generations": 1, "proposals": None, "schedule": "generations"}}
    changes: Row
    if isinstance(settings, GameSettings):
        sides = dict.fromkeys(settings.game.sides, once)
        changes = {"game": {"rounds": 1, "last_answer": 1, "held_out_episodes": 0, **sides}}
    else:
        changes = {**once, "task": {"retests": 0}}
    shortened = merge(settings.model_dump(), changes)
    return type(settings).model_validate(shortened | {"budget": {}})


def _rehearse(plan: Plan, settings: AnySettings, inherited: Sequence[Program]) -> tuple[list[Prompt], int]:
    """Execute the plan in a scratch folder. Returns its prompts, and how often the evaluator asked about the seed."""
    seats = [Seat(model, member, _SilentModel()) for model, member in settings.model.members()]
    with tempfile.TemporaryDirectory(prefix="coevo-") as scratch:
        folder = Path(scratch)
        with closing(Store(folder)) as store:
            with store.creating():
                store.set(status="running")
            display = Display(quiet=True)
            engine = start_engine(settings, StoreJournal(store), seats, display, plan.proposals, dry_run=True)
            execute(plan, inherited, engine)
        texts = snapshot.read_prompts(folder)
        state = snapshot.read(folder)
    prompts = [
        Prompt(slot=program.id, role=program.role, operator=program.operator, prompt=texts[program.id])
        for program in state.programs
        if program.id in texts
    ]
    evaluator_calls = sum(call["method"] == EVALUATE and call["program"] == "program-seed" for call in state.calls)
    return prompts, evaluator_calls


def _first_of_each_operator(prompts: Sequence[Prompt]) -> list[Prompt]:
    first: dict[tuple[Role, str], Prompt] = {}
    for prompt in prompts:
        first.setdefault((prompt["role"], prompt["operator"]), prompt)
    return list(first.values())


def _estimate(settings: AnySettings, prompts: Sequence[Prompt], by_methods: int, per_evaluation: int) -> Estimate:
    """The low end has no repairs and prompts like the first. The high end has every repair, and long texts."""
    budget = settings.budget
    models = [model for model, _ in settings.model.members()]
    fewest_calls, most_calls = (_capped(n, budget.calls) for n in _calls(settings, by_methods, per_evaluation))

    prompt_tokens = round(fmean(estimate_tokens(row["prompt"]) for row in prompts)) if prompts else 0
    longest_reply = max(model.max_tokens or _LONGEST_REPLY_TOKENS for model in models)
    small_call = (prompt_tokens, min(_USUAL_REPLY_TOKENS, longest_reply))
    large_call = (_PROMPT_GROWTH * prompt_tokens, longest_reply)
    tokens = [fewest_calls * sum(small_call), most_calls * sum(large_call)]

    usd = None
    if all(model.prices for model in models):
        cheapest = fewest_calls * min(model.cost(*small_call) for model in models)
        dearest = most_calls * max(model.cost(*large_call) for model in models)
        usd = [_capped(cheapest, budget.usd), _capped(dearest, budget.usd)]
    return {
        "calls": [fewest_calls, most_calls],
        "tokens": [_capped(count, budget.tokens) for count in tokens],
        "usd": usd,
        "tokens_a_call": [small_call, large_call],
    }


def _calls(settings: AnySettings, by_methods: int, per_evaluation: int) -> tuple[int, int]:
    """The fewest and the most model calls, given the most that methods add and those that one evaluation makes."""
    fewest = 0
    most = 0
    for _, search in settings.searches():
        calls_a_proposal = 2 if "prose" in search.methods else 1
        fewest += search.planned * calls_a_proposal
        most += search.proposals or search.planned * (1 + search.repairs)
    if isinstance(settings, TaskSettings):
        # The seed is retested together with one program at least, and a whole population at most.
        fewest += per_evaluation * _evaluations(settings, proposals=settings.search.planned, retested=2)
        most += per_evaluation * _evaluations(settings, proposals=most, retested=1 + settings.search.population)
    return fewest, most + by_methods


def _evaluations(settings: TaskSettings, proposals: int, retested: int) -> int:
    """Of the seed, the proposals, and the retests on both splits. A retest uses one seed, and search `task.repeats`."""
    return 1 + proposals + 2 * settings.task.retests * retested // settings.task.repeats


def _capped(amount: _Number, limit: _Number | None) -> _Number:
    return amount if limit is None else min(amount, limit)
