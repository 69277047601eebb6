"""Filling the report's templates with a run."""

import base64
import hashlib
import json
from collections.abc import Mapping
from functools import partial
from importlib.resources import files

import jinja2
from matplotlib import colormaps
from matplotlib.colors import to_hex

from coevo import Run
from coevo.records import Row

from ..figures import charts_of
from ..figures.palette import DARK_BELOW, PAYOFF_COLOUR_MAP
from ..statistics.ancestry import ancestors
from ..statistics.arrays import evenly
from ..statistics.names import caption, side_letters
from ..statistics.roles import is_symmetric, usual_range, wording
from ..statistics.runs import is_game, is_learner
from ..statistics.settings import flatten
from ..statistics.text import visible
from . import accounts
from .episodes import animated_episodes
from .summaries import MOST_LISTED, front_summary, game_summary, program_index
from .texts import Texts

MOST_BYTES = 22_000_000  # that the data may fill, so that the page can be mailed
_OVERHEAD = 60  # bytes that each program and each cell of the matrix take outside the data
_MOST_RESULTS_FIRST = 200  # of the front or the archives, whose texts and prompts come before all others'
_SCRIPTS = ("data.js", "diff.js", "detail.js", "fronts.js", "list.js")
_WIDE = 6.5  # inches, beyond which a figure gets a row to itself


def render_page(run: Run, animate: float, workers: int | None, sandbox: bool) -> str:
    """A run's report as HTML. The arguments are those of `report`."""
    if is_learner(run):
        return _learner_page(run)
    return _search_page(run, animated_episodes(run, animate, workers, sandbox) if run.history else {})


def _learner_page(run: Run) -> str:
    figures = {chart.title: _base64(chart.png) for chart in charts_of(run).values()}
    return _render("learner.html", run, figures=figures)


def _search_page(run: Run, episodes: Row) -> str:
    fronts: dict[str, Row] = {role: front_summary(run, role) for role in run.objectives}
    game = game_summary(run) if run.history else None
    figures = _figures(run)
    proposals = accounts.proposals(run)
    rejections = accounts.rejections(run)
    listed_rejections = rejections[:MOST_LISTED]

    data = {"sides": fronts, "programs": program_index(run), "game": game, **episodes}  # what the scripts read
    shown_payoffs = [payoff for row in game["payoff"] for payoff in row] if game else []
    used = len(json.dumps([data, figures], separators=(",", ":"))) + _OVERHEAD * (
        len(run.programs) + len(shown_payoffs)
    )
    texts = _texts(run, fronts, [row["example"] for row in listed_rejections], room=MOST_BYTES - used)
    script = "\n".join(map(_asset, _SCRIPTS))
    return _render(
        "page.html",
        run,
        is_game=is_game(run),
        sides=fronts,
        game=game,
        words=wording(run) if game else None,
        letters=side_letters(run),
        symmetric=is_symmetric(run),
        cell_colours=partial(_cell_colours, usual_range(run) if game else run.payoff_range),
        figures=figures,
        proposals=len(proposals),
        valid=sum(program["valid"] for program in proposals),
        rejections=listed_rejections,
        other_rejections=sum(row["count"] for row in rejections[MOST_LISTED:]),
        returns={"operator": accounts.by_operator(run), "model": accounts.by_model(run)},
        note=episodes.get("note"),
        left_out=texts.left_out(),
        data=data | {"chunks": texts.chunks, "places": texts.places},
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),  # no other script may run
    )


def _figures(run: Run) -> list[Row]:
    return [
        {"part": _part(stem), "title": chart.title, "png": _base64(chart.png), "wide": chart.size[0] > _WIDE}
        for stem, chart in charts_of(run).items()
        if not stem.endswith("front") and stem != "payoff"  # the page has those to click on
    ]


def _part(stem: str) -> str:
    """The part of the page that a figure goes into."""
    if stem.startswith("held-out"):
        return "held-out"
    if stem.endswith(("front-matrix", "front-parallel")):
        return "front"
    if stem in ("exploitability", "support", "trade-off"):
        return "mixture"
    return "curriculum" if stem == "curriculum" else "progress"


def _texts(run: Run, fronts: Mapping[str, Row], examples: list[str], room: int) -> Texts:
    """What the page points to comes first, with its nearest ancestors. Then come all programs, and then all prompts."""
    listed = [program["id"] for front in fronts.values() for program in front["listed"]]
    results = evenly(accounts.results(run), _MOST_RESULTS_FIRST)
    pointed_to = list(dict.fromkeys([*listed, *results, *examples]))
    first = ancestors(run, pointed_to)[: 3 * len(pointed_to)]  # enough for two parents each
    rest = [program["id"] for program in (*run.front, *run.programs)]
    texts = Texts(run, room)
    for ids in (first, rest):
        texts.add_programs(ids)
        texts.add_calls(ids)
    return texts


def _cell_colours(scale: tuple[float, float], payoff: float) -> str:
    """The CSS for a cell of the payoff matrix."""
    lowest, highest = scale
    share = (payoff - lowest) / (highest - lowest)
    ink = "#fff" if share < DARK_BELOW else "#000"
    return f"background:{to_hex(colormaps[PAYOFF_COLOUR_MAP](share))};color:{ink}"


def _render(template: str, run: Run, **values: object) -> str:
    engine = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    engine.filters |= {"visible": visible, "number": _number}
    engine.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return engine.from_string(_asset(template)).render(
        run=run, caption=caption([run]), settings=flatten(run.settings), style=_asset("page.css"), **values
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text(encoding="utf-8")


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,}" if isinstance(value, int) else f"{value:.6g}"
