"""`coevo plot`: which figures runs get, and where they go."""

import os
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from coevo import BadInput, Run

from . import _arms, _progress
from ._chart import FORMATS, Chart, save
from ._curriculum import curriculum
from ._fronts import Fronts
from ._held_out import held_out
from ._lineage import lineage
from ._output import say
from ._payoff import payoff
from ._pool import EPISODES, POOL
from ._rounds import forgetting, game_value
from ._runs import Named, gather, is_game, is_learner, names_of, require_alike, side
from ._spend import total
from ._text import file_name

_MOST = 6  # objectives that get figures of their own


def plot(
    *runs: Named,
    out: str | os.PathLike[str] | None = None,
    formats: Sequence[str] = FORMATS,
    pool: int = POOL,
    episodes: int = EPISODES,
    workers: int | None = None,
    sandbox: bool = True,
    quiet: bool = False,
) -> list[Path]:
    """Save figures, each with its data as CSV, and return their paths.

    Each run that is named gets its own, by default in its folder `figures`. Several runs, or a folder of them, are also
    overlaid. Games are then played on a common `pool` of their environments, for `episodes` each.
    """
    formats = [formats] if isinstance(formats, str) else list(dict.fromkeys(formats))
    if strays := [format for format in formats if format not in FORMATS]:
        raise BadInput(f"the formats are {', '.join(FORMATS)}, not {strays[0]!r}")
    found, paths = gather(runs), []
    named = {path.resolve(): path for path in (name.path if isinstance(name, Run) else Path(name) for name in runs)}
    overlaid = len(found) > 1
    try:
        require_alike(found * overlaid)
    except BadInput as error:
        say(f"Note: {error}. Each gets its own figures only.", quiet)
        overlaid = False
    for run, name in names_of(found).items():
        if run.path.resolve() in named or not overlaid:
            folder = run.path / "figures" if out is None else Path(out, name if len(found) > 1 else "")
            paths += [path for stem, chart in charts_of(run).items() for path in save(chart, folder / stem, formats)]
    if overlaid:
        folder = Path(out) if out is not None else Path(min(named.values()) if len(named) == 1 else "", "figures")
        if any(folder.resolve().parent == run.path.resolve() for run in found):  # it has that run's own figures
            folder /= "overlaid"
        paths += [path for stem, chart in _worth(_shared(found)) for path in save(chart, folder / stem, formats)]
        if is_game(found[0]):
            chart = forgetting(found, pool, episodes, workers=workers, sandbox=sandbox, quiet=quiet)
            paths += save(chart, folder / "forgetting", formats)
    return paths


@lru_cache(maxsize=1)  # as a run ends, its report shows what has just been drawn
def charts_of(run: Run) -> dict[str, Chart]:
    return dict(_worth(_arms.charts(run) if is_learner(run) else _own(run)))


def _worth(charts: Iterator[tuple[str, Chart]]) -> Iterator[tuple[str, Chart]]:
    """An empty figure is left out, unless it is a front."""
    return ((stem, chart) for stem, chart in charts if chart.rows or stem.endswith("front"))


def _own(run: Run) -> Iterator[tuple[str, Chart]]:
    yield from _shared([run])
    for role in run.objectives:
        yield f"{role}-lineage".removeprefix("program-"), lineage(run, role)
    if run.history:
        yield from {"payoff": payoff(run), "game-value": game_value(run), "forgetting": forgetting([run])}.items()
        yield "curriculum", curriculum(run)


def _shared(runs: Sequence[Run]) -> Iterator[tuple[str, Chart]]:
    """The figures that one run or several can have."""
    game = is_game(runs[0])
    for role in runs[0].objectives:
        objectives = side(runs, role)[1]
        if all(run.objectives[role] == objectives for run in runs):  # methods may give a side different ones
            fronts, stem = Fronts(runs, role), f"{role}-front".removeprefix("program-")
            yield stem, fronts.scatter()
            if len(objectives) > 2:
                yield from {f"{stem}-matrix": fronts.matrix(), f"{stem}-parallel": fronts.parallel()}.items()
    names = list(side(runs, None)[1])[: 1 if game else _MOST]
    for unit in ["evaluations"] + ["tokens"] * all(total(run, "tokens") for run in runs) if names else ():
        if len(side(runs, None)[1]) > 1:
            yield f"hypervolume-by-{unit}", _progress.hypervolume(runs, unit)
        for name in names:
            yield f"fitness-{file_name(name)}-by-{unit}", _progress.fitness(runs, unit, objective=name)
    if game:
        yield "held-out", held_out(runs)
    elif len(runs) == 1:
        for name in names:
            if _depends_on_the_split(runs[0], name):
                yield f"held-out-{file_name(name)}", held_out(runs, name)


def _depends_on_the_split(run: Run, name: str) -> bool:
    """As a program's size does not."""
    own = {program["id"]: program["objectives"].get(name) for program in run.programs}
    return any(
        row["objectives"][name]["value"] != own[row["program"]]
        for row in run.held_out
        if name in row["objectives"] and row["program"] in own
    )
