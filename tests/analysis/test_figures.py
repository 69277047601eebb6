import csv
import shutil
from xml.etree import ElementTree

import matplotlib.image
import numpy as np
import pytest
from matplotlib.figure import Figure
from support import SMALL

import coevo
from coevo import analysis

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
FRONT = [(1, 1), (0, 10), "crashed", (9, 9), (2, 2), (10, 0)]


def table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def axes():
    return Figure().subplots()


def line(ax, label):
    return next(line for line in ax.lines if line.get_label().startswith(label)).get_xydata().tolist()


def test_run_saves_its_figures_with_their_data(played):
    pictures = list((played.path / "figures").glob("*.png"))
    sides = {
        f"{role}-{kind}"
        for role in ("policy", "environment")
        for kind in ("front", "front-matrix", "front-parallel", "lineage")
    }
    others = "payoff game-value forgetting curriculum held-out hypervolume-by-evaluations fitness-payoff-by-evaluations"
    others += " support hypervolume-by-tokens fitness-payoff-by-tokens"
    assert {path.stem for path in pictures} == sides | set(others.split())
    assert all(matplotlib.image.imread(path).std() > 0.05 and table(path.with_suffix(".csv")) for path in pictures)


def test_game_figures_hold_the_runs_numbers(played):
    game, ax = played.game, axes()
    assert analysis.payoff(played, ax=ax) is ax
    assert np.array_equal(ax.images[0].get_array(), played.payoff)
    assert [bar.get_width() for bar in ax.child_axes[0].patches] == game["policy_weights"]
    assert [bar.get_height() for bar in ax.child_axes[1].patches] == game["environment_weights"]
    best = sorted([p["objectives"]["size"], p["objectives"]["payoff"]] for p in played.front if p["role"] == "policy")
    assert sorted(line(analysis.front(played, ax=axes(), x="size", y="payoff"), "front")) == best
    bars = analysis.held_out(played, ax=axes()).patches
    assert sorted(bar.get_width() for bar in bars) == sorted(row["success"] for row in played.held_out)

    last = table(played.path / "figures/forgetting.csv")[-1]
    worst = [
        game["value"],
        played.payoff[-1].min(),
        played.payoff.mean(axis=0).min(),
        played.payoff.min(axis=1).max(),
    ]
    assert [float(last[name]) for name in ("meta", "newest", "uniform", "best-single")] == pytest.approx(worst)
    before, after = played.history[2:4]
    best = played.payoff[:, len(after["environments"]) - 1].max()
    regret = best - np.dot(before["policy_weights"], np.array(after["payoff"])[:, -1])
    assert float(table(played.path / "figures/game-value.csv")[2]["regret"]) == pytest.approx(regret)
    assert analysis.game_value(played, ax=axes()).patches[1].get_height() == pytest.approx(regret)


@pytest.mark.slow
def test_task_figures_hold_the_runs_numbers(stored, tmp_path):
    run = stored(FRONT, tokens=10, task={"reference": {"x": -1, "y": -1}})
    assert line(analysis.front(run, ax=axes(), x="x"), "front") == [[0, 10], [9, 9], [10, 0]]
    [curve] = analysis.hypervolume(run, ax=axes(), spend="tokens").lines
    assert curve.get_xydata().tolist() == [[0, 4], [10, 13], [30, 101], [50, 102]]
    assert analysis.fitness(run, ax=axes(), objective="y").lines[0].get_xydata().tolist() == [[0, 1], [1, 10], [5, 10]]
    paths = coevo.plot(run)
    rows = table(run.path / "figures/front.csv")
    assert [(row["front"], row["knee"]) for row in rows] == [
        ("False",) * 2,
        ("True", "False"),
        ("True",) * 2,
        ("False",) * 2,
        ("True", "False"),
    ]
    lineage = {row["id"]: row["parents"] for row in table(run.path / "figures/lineage.csv")}
    assert lineage == {p["id"]: "".join(p["parents"]) for p in run.programs if p["id"] != "program-4-0"}
    assert len(paths) == 4 * len({path.stem for path in paths}) == 4 * 8
    pdf = (run.path / "figures/front.pdf").read_bytes()
    assert (pdf[:4], b"/Type3" in pdf) == (b"%PDF", False)
    again = coevo.plot(run.path, out=tmp_path / "again")
    assert [path.read_bytes() for path in again] == [path.read_bytes() for path in paths]


def test_runs_are_overlaid_by_setting(stored, tmp_path):
    for seed in range(4):
        for size in (2, 3):
            stored([(0, 0), (size * seed**3, 1)], f"all/{size}-{seed}", seed=seed, search={"population": size})
    ax = analysis.fitness(tmp_path / "all", ax=axes())
    assert [text.get_text() for text in ax.get_legend().texts] == ["search.population=2", "search.population=3"]
    assert line(ax, "search.population=3") == [[0, 0], [1, 3 * (1 + 8) / 2]]
    assert {path.parent for path in coevo.plot(tmp_path / "all", formats="png")} == {tmp_path / "all/figures"}
    assert len({row["run"] for row in table(tmp_path / "all/figures/front.csv")}) == 8


@pytest.mark.slow
def test_games_are_held_to_one_pool_of_environments(played, server, tmp_path):
    settings = SMALL | {"game.rounds": 0, "game.policy.seed": played.settings["game"]["policy"]["seed"]}
    empty = coevo.run("maze", tmp_path / "empty", model="$\\x$", base_url=server.url, set=settings, quiet=True)
    paths = coevo.plot(
        empty, shutil.copytree(played.path, tmp_path / "full"), out=tmp_path / "both", formats=["png"], quiet=True
    )
    assert {path.parent.name for path in paths} == {"both", "empty", "full"}
    rows = table(tmp_path / "both/forgetting.csv")
    pool = [(empty, "environment-seed"), (played, played.game["environments"][-1])]
    success = coevo.cross_play([(played, played.game["policies"][-1])], pool, episodes=16, quiet=True)
    assert float(rows[-1]["newest mean"]) == success.mean()
    assert [row["meta mean"] for row in rows if row["round"] == "0"] == [rows[0]["meta mean"]] * 2


@pytest.mark.parametrize(
    "points",
    [
        [],
        [(1, 1, 1)],
        [(0, 0, 0), "bad", "worse"],
        [(1, 5, 0), (2, 5, 0), (2, 5, 0)],
        [(1, -1.7e308, 1e-300), (1.7e308, 2, 3), (0, 3, 1e300), (-1.7e308, 9, 9)],
    ],
    ids=["empty", "one point", "all invalid", "constant", "huge"],
)
def test_odd_runs_and_names_are_drawn_as_text(stored, points):
    objectives = {"=$\\bad{$": "max", "_a/../\x1b<b>": "min", "世界": "max"}
    run = stored(points, "=1+1", objectives, model={"name": "$\\x$"})
    paths = coevo.plot(run, formats=["svg"])
    assert {path.parent for path in paths} == {run.path / "figures"}
    assert all(ElementTree.parse(path).getroot().tag.endswith("svg") for path in paths if path.suffix == ".svg")
    cells = [cell for path in paths if path.suffix == ".csv" for row in table(path) for cell in (*row, *row.values())]
    assert not [cell for cell in cells if cell.startswith("=") or cell == "nan"]


@pytest.mark.parametrize(
    ("draw", "options", "message"),
    [
        (analysis.front, {"x": "z"}, "not one of the objectives"),
        (analysis.front, {"role": "policy"}, "role must be program"),
        (analysis.hypervolume, {"spend": "time"}, "evaluations, calls"),
        (analysis.payoff, {}, "is a task"),
        (analysis.forgetting, {}, "is a task"),
    ],
)
def test_figure_that_cannot_be_drawn_says_why(stored, draw, options, message):
    with pytest.raises(coevo.BadInput, match=message):
        draw(stored(FRONT), ax=axes(), **options)


@pytest.mark.parametrize("first", [(0, 0, 0), (0.1, 0.5, 0.9)], ids=["flat", "in step with the second"])
def test_front_of_three_objectives_is_drawn_on_the_two_that_trade_off(stored, first):
    points = [(-1, 0, 50), *zip(first, (0.1, 0.5, 0.9), (10, 20, 30), strict=True), (first[0] - 1, 0.2, 15)]
    ax = analysis.front(stored(points, objectives={"a": "max", "b": "max", "size": "min"}), ax=axes())
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("size (min)", "b (max)")
