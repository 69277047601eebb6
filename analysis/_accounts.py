"""A run's books: why proposals were rejected, and what each operator and model gave for what it cost."""

from collections import Counter
from collections.abc import Callable

from coevo import Run

from ._lineage import ancestors
from ._pareto import growth
from ._runs import is_game, once
from ._text import Row


@once
def results(run: Run) -> list[str]:
    """A task's front, or a game's archives."""
    if is_game(run):
        return [*run.game["policies"], *run.game["environments"]] if run.history else []
    return [program["id"] for program in run.front]


def proposals(run: Run) -> list[Row]:
    return [program for program in run.programs if program["generation"]]


def rejections(run: Run) -> list[Row]:
    """By kind, the commonest first."""
    rejected = [program for program in proposals(run) if not program["valid"]]
    first = {(program["role"], program["reason_kind"]): program["id"] for program in reversed(rejected)}
    counts = Counter((program["role"], program["reason_kind"]) for program in rejected)
    return [
        {"role": role, "reason": kind, "count": count, "example": first[role, kind]}
        for (role, kind), count in counts.most_common()
    ]


def by_operator(run: Run) -> list[Row]:
    return _returns(
        run, lambda p: f"{p['role']}: {p['operator']}".removeprefix("program: "), lambda call: call["method"]
    )


def by_model(run: Run) -> list[Row]:
    """A program counts for the model that was called last for it. Each call's cost counts for its own model."""
    models = {call["program"]: call["model"] for call in run.calls if not call["method"]}
    return _returns(run, lambda program: models.get(program["id"]), lambda call: call["model"])


def _returns(run: Run, maker: Callable[[Row], str | None], payer: Callable[[Row], str | None]) -> list[Row]:
    kept = {"result": set(results(run)), "lineage": set(ancestors(run, results(run)))}
    if not is_game(run):
        kept["advanced"] = {program["id"] for program in growth(run, run.objectives["program"], "evaluations").programs}
    makers = {program["id"]: maker(program) for program in proposals(run)}
    books: dict[str | None, Counter[str]] = {}
    for program in proposals(run):
        counts = {key: program["id"] in ids for key, ids in kept.items()}
        books.setdefault(makers[program["id"]], Counter()).update(proposals=1, valid=program["valid"], **counts)
    for call in run.calls:
        own = books.setdefault(payer(call) or makers.get(call["program"]), Counter())
        own.update(calls=1, tokens=call["prompt_tokens"] + call["completion_tokens"], usd=call["usd"])
    keys = ("proposals", "valid", "advanced", "lineage", "result", "calls", "tokens", "usd")
    return [{"name": name, **{key: +books[name][key] for key in keys}} for name in sorted(filter(None, books))]
