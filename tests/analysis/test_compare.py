import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from coevo.analysis import tabulate
from coevo.analysis.statistics.rounds import forgotten
from matplotlib.figure import Figure
from support import GAME, POINT, WALKER, cli, drawn, fenced, generator, point, run_task, varied

import coevo
from coevo import analysis

ORIGIN = {"x": 0, "y": 0}


def metrics(comparison, name):
    return [run["metrics"][name] for run in comparison["runs"]]


def test_runs_are_cut_to_their_common_spend_and_share_a_reference_point(stored):
    short = stored([(1, 1), "bad", (2, 3), (3, 2), (0, 0)], "short")
    long = stored([(1, 1), (1, 2), (1, 1), (4, 2), (1, 1), (100, 100)], "long", search={"population": 3})
    result = coevo.compare(short, long, reference=ORIGIN)
    assert result["spend"] == {"unit": "evaluations", "amount": 4}
    assert metrics(result, "hypervolume") == [8, 8]
    assert metrics(result, "auc") == [(1 + 1 + 6 + 8) / 4, (1 + 2 + 2 + 8) / 4]
    assert [row["setting"] for row in result["settings"]] == ["search.population=8", "search.population=3"]
    assert any("Cut to the 4 evaluations of short" in note for note in result["notes"])
    assert coevo.compare(short, long)["reference"] == pytest.approx({"x": 1 - 0.3, "y": 1 - 0.2})


def test_hypervolume_of_one_run_is_the_one_that_it_tracks(stored):
    run = stored(np.random.default_rng(0).random((60, 3)).tolist(), objectives={"a": "max", "b": "min", "c": "max"})
    result = coevo.compare(run)
    assert result["reference"] == pytest.approx(run.generations[-1]["reference"])
    assert metrics(result, "hypervolume") == pytest.approx([run.generations[-1]["hypervolume"]])
    assert metrics(result, "auc") == pytest.approx([np.mean([row["hypervolume"] for row in run.generations[:-1]])])


def test_tokens_are_the_spend_of_runs_with_a_model(stored):
    points = [(9,), (5,), (3,), (1,)]
    cheap, dear = (stored(points, str(n), {"error": "min"}, tokens=n, model={"name": f"m{n}"}) for n in (10, 25))
    result = coevo.compare(cheap, dear)
    assert (result["spend"], metrics(result, "best")) == ({"unit": "tokens", "amount": 30}, [1, 5])
    assert [pair["probability_of_improvement"] for pair in result["pairs"]] == [1, 1]
    assert metrics(coevo.compare(cheap, dear, spend="calls"), "best") == [1, 1]
    with pytest.raises(coevo.BadInput, match="has spent no usd"):
        coevo.compare(cheap, dear, spend="usd")


@pytest.mark.parametrize(
    ("seeds", "gap", "verdict"),
    [
        (4, 100, "too few seeds to tell"),
        (5, 1, "too few seeds to tell"),
        (5, 100, "second is better"),
        (10, 0.5, "no difference shown"),
        (10, -100, "first is better"),
    ],
)
def test_verdict_needs_enough_seeds(stored, tmp_path, seeds, gap, verdict):
    for seed in range(seeds):
        for size, gain in ((2, 0), (10, gap)):
            stored([(-999,), (seed + gain,)], f"{size}/{seed}", {"x": "max"}, seed=seed, search={"offspring": size})
    result = coevo.compare(tmp_path)
    assert result["pairs"][0]["verdict"] == verdict
    assert result["settings"][0]["metrics"]["best"]["iqm"] == (seeds - 1) / 2
    assert (
        ("too few seeds to tell" in " ".join(result["notes"])) == (seeds < 10) == result["settings"][0]["too_few_seeds"]
    )


def test_copies_and_empty_runs_are_no_seeds_but_folders_can_be_settings(stored, tmp_path):
    for seed in range(2):
        stored([(0, 0), (1, seed + 1)], f"a/{seed}", seed=seed)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert [row["seeds"] for row in coevo.compare(tmp_path / "a", tmp_path / "b")["settings"]] == [2, 2]
    shutil.copytree(tmp_path / "a/0", tmp_path / "a/copy")
    stored([(0, 0)], "a/dead", seed=5, status="failed")
    result = coevo.compare(tmp_path / "a", tmp_path / "a/1")
    assert (len(result["runs"]), result["spend"]["amount"]) == (2, 1)
    assert "copy is left out: it repeats 0" in (notes := " ".join(result["notes"]))
    assert "dead is left out: it has proposed nothing (failed)" in notes


def test_noisy_fronts_are_also_compared_on_their_held_out_scores(stored):
    def held_out(value):
        estimate = {"x": {"value": value, "low": None, "high": None}}
        return {"held_out": [{"program": "program-1-0", "evaluations": 9, "failures": 0, "objectives": estimate}]}

    lucky = stored([(0,), (9,)], "lucky", {"x": "max"}, facts=held_out(2))
    sound = stored([(0,), (5,)], "sound", {"x": "max"}, facts=held_out(5), seed=1)
    assert metrics(coevo.compare(lucky, sound), "held_out") == [2, 5]
    longer = stored([(0,), (1,), (5,)], "longer", {"x": "max"}, seed=2)
    assert "held_out" not in coevo.compare(lucky, longer)["metrics"]


@pytest.mark.slow
def test_unlike_runs_are_refused(stored, played):
    run = stored([(1, 1)])
    for other in (played, stored([(1, 1)], "other", {"x": "max", "y": "min"})):
        with pytest.raises(coevo.BadInput, match="cannot be compared"):
            coevo.compare(run, other)
    with pytest.raises(coevo.BadInput, match="'z', which is not one of x, y"):
        coevo.compare(run, reference={"z": 1})


def test_names_stay_text_in_every_format_and_close_values_stay_apart(stored, tmp_path):
    for at, name in enumerate(("=a|b_\\x\x1b[2J", "50% <b>$x$&")):
        stored([(1,), (2.635983 + at * 1e-6,)], f"runs/{at}", {"sum": "max"}, model={"name": name})
    result = cli("compare", tmp_path / "runs", "--json", "--out", tmp_path / "out")
    comparison = json.loads(result.stdout, parse_constant=pytest.fail)
    assert comparison == json.loads((tmp_path / "out/comparison.json").read_text())
    text, markdown, latex = (tabulate(comparison, format) for format in ("text", "markdown", "latex"))
    assert ("\x1b" in text, "2.635983" in text, "2.635984" in text) == (False, True, True)
    assert r"a\|b\_\\x" in markdown
    assert r"50% \<b\>\$x\$\&" in markdown
    assert r"50\% \textless{}b\textgreater{}\$x\$\&" in latex
    assert all(line[:1] in ("", "%", "\\") or line.endswith("\\\\") for line in latex.splitlines())  # no loose text
    assert analysis.seeds(tmp_path / "runs", ax=Figure().subplots()).get_xlabel().startswith("best")
    assert (tmp_path / "out/comparison.tex").read_text() == latex + "\n"
    assert cli("compare", tmp_path / "runs", "--format", "markdown").stdout == markdown + "\n"
    assert (tmp_path / "out/seeds-best.pdf").exists()


def test_long_latex_table_goes_on_in_another_with_every_row(stored):
    comparison = coevo.compare(stored([(1,), (2.5,)], "runs/0", {"sum": "max"}))
    [run] = comparison["runs"]
    comparison["runs"] = [run | {"seed": seed} for seed in range(1000, 1050)]
    latex = tabulate(comparison, "latex")
    assert all(latex.count(f" & {seed} & ") == 1 for seed in range(1000, 1050))
    assert (latex.count("{Each seed"), latex.count("{Continued. Each seed"), latex.count("{tab:each}")) == (1, 1, 1)


@pytest.mark.slow
def test_games_cross_play_at_their_common_spend(tmp_path, server):
    server.script = varied
    held_out = {"game.held_out": ["MiniGrid-DoorKey-5x5-v0"], "game.held_out_episodes": 4, "search.repairs": 0}
    runs = [
        coevo.run(
            "maze",
            tmp_path / str(seed),
            seed=seed,
            model="m",
            base_url=server.url,
            quiet=True,
            set=GAME | held_out | own,
        )
        for seed, own in enumerate(({"game.rounds": 2}, {"game.rounds": 2, "budget.calls": 9}))
    ]
    result = coevo.compare(*runs, episodes=4, quiet=True)
    assert result["spend"] == {"unit": "tokens", "amount": 9 * 110}
    # By then both had made one environment, and neither a policy.
    assert metrics(result, "held_out")[0] == next(row["success"] for row in runs[0].held_out if row["policy"] == "seed")
    assert runs[0].held_out[0]["success"] > metrics(result, "held_out")[0]
    for own, other in ((0, 1), (1, 0)):
        (path := tmp_path / "theirs.py").write_text(
            runs[other].program(runs[other].history[1]["environments"][-1])["source"]
        )
        expected = runs[own].evaluate(on=path, episodes=4, move=1, quiet=True)[0]["success"]
        assert result["cross_play"][own][other] == metrics(result, "cross_play")[own] == expected
    assert "Cross-play" in tabulate(result)


@pytest.mark.slow
def test_cross_play_is_evaluation_and_skips_seeds_that_fail_the_gates(played, monkeypatch):
    game = played.game
    policies, environments = ([(played, id) for id in game[key]] for key in ("policies", "environments"))
    success = coevo.cross_play(policies, environments, episodes=10, quiet=True)
    rows = played.evaluate(on=game["environments"], episodes=10, quiet=True)
    assert success[-1].tolist() == [row["success"] for row in rows if row["policy"] == "newest"]
    assert success[0].tolist() == [row["success"] for row in rows if row["policy"] == "seed"]
    assert (success[-1] > success[0]).any()
    run = coevo.open(played.path)
    sources = {
        "sometimes": generator("level.set_agent(1, 1)", "level.put(rng.choice([2, 99]), 1, 'goal')"),
        "never": drawn(">#G"),
    }
    monkeypatch.setattr(run.stored, "valid_source", lambda name, role: sources.get(name, WALKER))
    success = coevo.cross_play([(run, "walker")], [(run, id) for id in sources], episodes=8, quiet=True)
    assert np.array_equal(success, [[1, np.nan]], equal_nan=True)


def test_program_that_fails_on_held_out_data_counts_for_nothing_there(tmp_path, server):
    evaluator = """
    def evaluate(candidate, seed, split):
        if (x := candidate.point()[0]) > 0.5 and split == "held-out" and seed:
            raise Invalid("overfitted")
        return {"x": x}
    """
    server.script = lambda _: fenced(point(0.9, 0))
    result = coevo.compare(run_task(tmp_path, POINT, evaluator, {"x": "max"}, server=server, retests=2), quiet=True)
    assert [result["runs"][0]["metrics"][name] for name in ("best", "held_out")] == [0.9, 0.1]
    assert any("ever invalid on the held-out split" in note for note in result["notes"])


def test_forgetting_is_the_fall_from_the_best_that_was_ever_reached():
    history = [{"policies": ["a"], "payoff": [[0.8]]}, {"policies": ["a", "b"], "payoff": [[0.8, 0], [0.2, 1]]}]
    run = SimpleNamespace(history=history, mixtures=lambda move: {"newest": {"ab"[move]: 1}})
    assert [forgotten(run, "newest", last) for last in (0, 1)] == [0, (0.6 + 0) / 2]
