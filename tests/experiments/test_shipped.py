from itertools import product

import pytest
from coevo.analysis.sweeps.definition import define
from support import scorer, spec_of

import coevo
from coevo.config.experiment import load


@pytest.mark.slow
def test_sorting_network_needs_selection_to_get_near_its_front(tmp_path):
    volumes = [
        coevo.run(
            "sorting-network", tmp_path / name, set={"search.generations": 20, "search.strategy": name}, quiet=True
        ).generations[-1]["hypervolume"]
        for name in ("nsga2", "seed-only")
    ]
    assert volumes[0] > 1.2 * volumes[1]


def circles(change):
    grid = "[[(i % 8 + 0.5) / 8, (i // 8 + 0.5) / 8, 1 / 16] for i in range(26)]"
    return f"def pack():\n    c = {grid}\n    {change}\n    return c\n"


def test_circle_check_has_no_tolerance(workers):
    score = scorer(workers, spec_of("circle-packing"))
    assert score(circles("pass")).objectives["sum_of_radii"] == 26 / 16
    for change, cause in [
        ("c[9][2] += 2e-17", "overlap"),
        ("c[0][0] -= 1e-17", "edge"),
        ("c[0][2] = -1", "positive"),
        ("c.pop()", "26 rows"),
        ("c[0][0] = float('nan')", "finite"),
    ]:
        assert cause in score(circles(change)).reason


@pytest.mark.slow
def test_best_fit_wastes_less_than_the_seed_on_held_out_instances(tmp_path):
    run = coevo.run("bin-packing", tmp_path / "run", set={"search.proposals": 2, "task.retests": 2}, quiet=True)
    waste = {row["program"]: row["objectives"]["waste"]["value"] for row in run.held_out}
    assert 3 < waste["best_fit.py"] < waste["program-seed"] < 6


@pytest.mark.slow
@pytest.mark.parametrize("name", [row["name"] for row in coevo.list() if row["kind"] == "experiment"])
def test_shipped_experiment_passes_its_doctor(name):
    assert not [check for check in coevo.doctor(name) if check["status"] == "problem"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("game-methods", [4524] * 3),
        ("covolve-population", [4524]),
        ("leduc-responses", [7200] * 2),
        ("leduc-payoff-alone", [3000]),
    ],
)
def test_games_methods_are_swept_at_an_equal_number_of_proposals(name, expected):
    _, experiment, seeds, vary, common, _ = define(name, None, {}, {})
    settings = [common | dict(zip(vary, values, strict=True)) for values in product(*vary.values())]
    proposals = [sum(search.planned for _, search in load(experiment, own).settings.searches()) for own in settings]
    assert (seeds, proposals) == (10, expected)
