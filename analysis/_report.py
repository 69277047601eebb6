"""`coevo report`: a run as one page that needs nothing else."""

import base64
import hashlib
import json
import os
import re
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
from matplotlib import colormaps
from matplotlib.colors import to_hex

from coevo import BadInput, Run

from . import _accounts
from ._episodes import episodes
from ._fronts import measured
from ._lineage import ancestors
from ._output import writing
from ._pareto import distinct, evenly, knee
from ._plot import charts_of
from ._report_texts import Texts
from ._runs import Named, caption, gather, is_game, is_learner, names_of, short_names
from ._settings import flat
from ._text import Row, file_name, visible

_SIZE = 22_000_000  # bytes that the data may fill, so that the page can be mailed
_LISTED, _FIRST = 25, 200  # rows of a table; programs whose texts and prompts come before all others'


def report(
    *runs: Named,
    out: str | os.PathLike[str] | None = None,
    animate: float = 12,
    workers: int | None = None,
    sandbox: bool = True,
) -> list[Path]:
    """Write each run's `report.html`, and return the paths. `out` is a file NAME.html for one run, or a folder.

    A game's episodes are played again to animate them, for at most `animate` seconds. With 0, none of its code runs.
    """
    if not 0 <= animate < 1e6:
        raise BadInput(f"animate must be a number of seconds from 0 up, not {animate}")
    found, paths = gather(runs), []
    single = out is not None and Path(out).suffix.lower() in (".html", ".htm")
    if single and len(found) > 1:
        raise BadInput(f"each of the {len(found)} runs gets a page of its own, so --out must be a folder")
    for run, name in names_of(found).items():
        path = run.path / "report.html" if out is None else Path(out, "" if single else f"{file_name(name)}.html")
        shown = episodes(run, animate, workers=workers, sandbox=sandbox) if run.history else {}
        page, draft = (
            _learners_page(run) if is_learner(run) else _page(run, shown),
            path.with_name(f".{path.name}.{os.getpid()}"),
        )
        with writing():
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_text(page, encoding="utf-8", errors="backslashreplace")
                paths.append(draft.replace(path))
            finally:
                draft.unlink(missing_ok=True)
    return paths


def _page(run: Run, shown: Row) -> str:
    sides = {role: _side(run, role) for role in run.objectives}
    figures = [
        {"part": _part(stem), "title": c.title, "png": base64.b64encode(c.png).decode(), "wide": c.size[0] > 6.5}
        for stem, c in charts_of(run).items()
        if not stem.endswith("front") and stem != "payoff"  # the page has those to click on
    ]
    rejections = _accounts.rejections(run)
    data = {"sides": sides, "programs": _index(run), "game": _game(run), **shown}
    fixed = len(json.dumps([data, figures], separators=(",", ":"))) + 60 * len(run.programs) + 60 * len(run.cells)
    texts = _texts(run, sides, [row["example"] for row in rejections[:_LISTED]], _SIZE - fixed)
    script, style = (_asset(f"page.{suffix}") for suffix in ("js", "css"))
    proposals = _accounts.proposals(run)
    return _template("page.html").render(
        run=run,
        caption=caption([run]),
        is_game=is_game(run),
        sides=sides,
        game=data["game"],
        figures=figures,
        proposals=len(proposals),
        valid=sum(program["valid"] for program in proposals),
        rejections=rejections[:_LISTED],
        other_rejections=sum(row["count"] for row in rejections[_LISTED:]),
        returns={"operator": _accounts.by_operator(run), "model": _accounts.by_model(run)},
        settings=flat(run.settings),
        note=shown.get("note"),
        left_out=[len(run.programs) - len(texts.places["programs"]), len(texts.called) - len(texts.places["calls"])],
        data=data | {"chunks": texts.chunks, "places": texts.places},
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=style,
    )


def _learners_page(run: Run) -> str:
    figures = {chart.title: base64.b64encode(chart.png).decode() for chart in charts_of(run).values()}
    return _template("learner.html").render(
        run=run, caption=caption([run]), figures=figures, settings=flat(run.settings), style=_asset("page.css")
    )


def _part(stem: str) -> str:
    found = re.match(r"(?:policy-|environment-)?(front|held-out|curriculum)", stem)
    return found[1] if found else "progress"


def _side(run: Run, role: Any) -> Row:
    objectives, front = run.objectives[role], [program for program in run.front if program["role"] == role]
    points, bend = distinct(front, objectives), knee(front, objectives)
    listed = {program["id"] for program in evenly(points, _LISTED)} | {bend}
    return {
        "objectives": list(objectives.items()),
        "knee": bend,
        "points": len(points),
        "retested": sorted(
            {name for p in points for name, e in (p["retest"] or {}).items() if e["low"] != p["objectives"][name]}
        ),
        "listed": [{key: p[key] for key in ("id", "objectives", "retest")} for p in points if p["id"] in listed],
    }


def _index(run: Run) -> list[list[Any]]:
    """A short row for every program. page.js names its columns."""
    standing = {program["id"]: 1 for role in run.objectives for program in measured(run, role)}
    standing |= {program["id"]: 2 for program in run.front}
    tokens: dict[str, int] = {}
    for call in run.calls:
        tokens[call["program"]] = tokens.get(call["program"], 0) + call["prompt_tokens"] + call["completion_tokens"]
    return [
        [
            *(
                p[key]
                for key in ("id", "role", "round", "generation", "scored_in", "operator", "parents", "reason_kind")
            ),
            [p["objectives"].get(name) for name in run.objectives[p["role"]]] if p["objectives"] else [],
            standing.get(p["id"], 0),
            tokens.get(p["id"]),
        ]
        for p in run.programs
    ]


def _game(run: Run) -> Row | None:
    if not run.history:
        return None
    losses = {
        f"{cell['policy']} {cell['environment']}": sorted(cell["losses"].items(), key=lambda loss: -loss[1])[:5]
        for cell in run.cells
    }
    return run.game | {"names": short_names(run), "losses": losses, "episodes": run.settings["game"]["episodes"]}


def _texts(run: Run, sides: dict[Any, Row], examples: list[str], room: int) -> Texts:
    """What the page points to comes first, with its parents. Then come all programs, and then all prompts."""
    texts, results = Texts(run, room), _accounts.results(run)
    listed = [program["id"] for side in sides.values() for program in side["listed"]]
    first = list(dict.fromkeys([*listed, *evenly(results, _FIRST), *examples]))
    first = ancestors(run, first)[: 3 * len(first)]
    rest = [program["id"] for program in (*run.front, *run.programs)]
    for ids in (first, rest):
        texts.add_programs(ids)
        texts.add_calls(ids)
    return texts


def _template(name: str) -> jinja2.Template:
    engine = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    engine.filters |= {
        "visible": visible,
        "number": _number,
        "shade": lambda rate: to_hex(colormaps["cividis"](float(rate))),
    }
    engine.policies["json.dumps_kwargs"] = {"separators": ",:", "allow_nan": False}
    return engine.from_string(_asset(name))


def _asset(name: str) -> str:
    return files(__package__).joinpath("report", name).read_text(encoding="utf-8")


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.6g}"
