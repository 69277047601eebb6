import importlib.util
import json
import math

import numpy as np
import pytest
from coevo.environments.levels.episodes import Play
from coevo.environments.packing._instance import Instance
from coevo.environments.packing._or_library import read_instances
from coevo.environments.packing._simulator import Simulator, bins_of, bins_used
from domains import game_domain
from hypothesis import given, settings
from hypothesis import strategies as st
from support import cli

import coevo
from coevo import BadInput, Invalid

BEST_FIT = "def priority(item, bins):\n    return item - bins\n"
# It depends on the bins' order and on all the empty ones, as published heuristics do.
BY_NEIGHBOURS = """\
import numpy as np

def priority(item, bins):
    return np.roll(bins, 1) % 7 - (bins - item) / len(bins) + (bins == bins.mean())
"""
EVERY_HELPER = """\
history = History()

def priority(item, bins):
    rating = history.rate(item, bins)
    weigh_room(rating, -3)
    weigh_band(rating, -2, 4, 10)
    weigh_empty(rating, -1)
    weigh_fillers(rating, 2, 5)
    weigh_misfits(rating, -4)
    weigh_alike_before(rating, 1)
    weigh_alike_after(rating, -1)
    return rating.scores()
"""
SMALL = {
    "game.rounds": 2,
    "game.options.items": 40,
    "game.held_out": ["or-120"],
    "game.held_out_episodes": 3,
    "search.generations": 2,
    "game.environment.search.generations": 1,
}


@pytest.fixture(scope="module")
def packing():
    return game_domain("packing", {"game.options.items": 60})


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return coevo.run("packing", set=SMALL, out=tmp_path_factory.mktemp("packing") / "run", quiet=True)


def plain_loop(priority, instance):
    """The bins that are used, with nothing of ours but the instance."""
    rooms = np.full(len(instance.items), instance.capacity)
    for item in instance.items:
        fitting = np.flatnonzero(rooms >= item)
        rooms[fitting[np.argmax(priority(item, rooms[fitting]))]] -= item
    return int((rooms < instance.capacity).sum())


def function_in(source):
    names = {}
    exec(source, names)
    return names["priority"]


def generator(*lines):
    return "def build(rng):\n" + "".join(f"    {line}\n" for line in (*lines, "return level"))


def or_file(*instances, capacity="100"):
    parts = [
        f" u_{at}\n {capacity} {len(sizes)} 1\n" + "\n".join(map(str, sizes)) for at, sizes in enumerate(instances)
    ]
    return f" {len(instances)}\n" + "\n".join(parts) + "\n"


instances = st.builds(Instance.of, st.just(30), st.lists(st.integers(1, 30), min_size=1, max_size=40))


@settings(max_examples=20)
@given(batch=st.lists(instances, min_size=1, max_size=4), source=st.sampled_from([BEST_FIT, BY_NEIGHBOURS]))
def test_confined_batch_packs_as_a_plain_loop_does(packing, batch, source):
    outcomes = packing.score(source, list(enumerate(batch)), Play())
    for instance, outcome in zip(batch, outcomes, strict=True):
        used = plain_loop(function_in(source), instance)
        assert (bins_used(instance, outcome), outcome.fault) == (used, False)
        assert outcome.payoff == pytest.approx(max(-100, 100 * (1 - used / instance.offline)))
        assert all(sum(items) <= instance.capacity for items in bins_of(instance, outcome))


@given(instance=instances)
def test_offline_packing_is_best_fit_on_falling_sizes(instance):
    falling = instance._replace(items=sorted(instance.items, reverse=True))
    assert instance.offline == plain_loop(function_in(BEST_FIT), falling)
    assert instance.offline >= instance.lower_bound == math.ceil(sum(instance.items) / instance.capacity)


def test_designer_gains_nothing_from_items_that_nobody_packs_well(packing):
    levels = packing.prepare("environment", generator("level = Level(100)", "level.add([51])"), range(2))
    outcomes = packing.play(BEST_FIT, levels, range(2))
    assert [outcome.payoff for outcome in outcomes] == [0, 0]
    assert packing.measures(levels, range(2), outcomes)["excess"] == pytest.approx(60 / 31 - 1)


def test_designer_sets_neither_the_order_nor_the_length(packing):
    rising = generator("level = Level(100)", "level.add(range(21, 81))")
    first, second = packing.admit(rising, range(2)).levels
    assert sorted(first.items) == sorted(second.items) == list(range(21, 81))
    assert list(range(21, 81)) != list(first.items) != list(second.items)
    [repeated] = packing.admit(generator("level = Level(100)", "level.add([30, 40, 50])"), [0]).levels
    assert sorted(repeated.items) == [30] * 20 + [40] * 20 + [50] * 20


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["level = Level(100)"], "the pool has 0 sizes"),
        (["level = Level(5000)", "level.add([3000])"], "capacity of 5000 is out of range"),
        (["level = Level(100)", "level.add([2, 3])"], "a tenth of the capacity"),
        (["level = Level(100)", "level.add([float('nan')])"], "finite"),
        (["level = Level(100)", "level._sizes = [101]"], "changed other than through"),
        (["level = Level(100)", "level.add([50] * 10001)"], "10,001 sizes"),
    ],
)
def test_faulty_generator_is_rejected_with_the_cause(packing, lines, cause):
    with pytest.raises(Invalid, match=cause):
        packing.admit(generator(*lines), [0])


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return bins[1:]", "one number for each of"),
        ("return None", "must return numbers"),
        ("return 1 // 0", "ZeroDivisionError"),
    ],
)
def test_fault_scores_the_bottom_and_counts_a_bin_for_each_item_that_is_left(packing, body, cause):
    instance = Instance.of(100, [10] * 30)
    source = f"def priority(item, bins):\n    if bins.min() > 50:\n        return -bins\n    {body}\n"
    [outcome] = packing.score(source, [(0, instance)], Play())
    assert (outcome.payoff, outcome.fault, outcome.steps) == (-100, True, 5)
    assert cause in outcome.reason
    assert bins_used(instance, outcome) == 1 + 25


def test_changing_its_bins_gains_a_heuristic_nothing(packing):
    greedy = "def priority(item, bins):\n    scores = item - bins\n    bins[:] = 100\n    return scores\n"
    episodes = list(enumerate(packing.load("or-120", [0])))
    assert packing.score(greedy, episodes, Play()) == packing.score(BEST_FIT, episodes, Play())


def test_trusted_side_refuses_a_bin_without_room_and_tells_of_one_item_at_a_time():
    simulator = Simulator([Instance.of(100, [61, 62, 63])] * 2)
    assert simulator.observer()(simulator.message()) == ([0, 1], [(61, 100, 3)] * 2)
    assert vars(simulator.observer()) == {"_shapes": [(100, 3)] * 2}
    simulator.step([0, 0], {})
    simulator.step([0, 3], {})
    assert [(outcome.payoff, outcome.fault) for outcome in simulator.outcomes.values()] == [(-100, True)] * 2


def test_helpers_that_weigh_only_the_room_are_best_fit_and_none_are_first_fit(packing):
    episodes = list(enumerate(packing.load("or-250", range(2))))
    seed = packing.briefs["policy"].seed
    by_room = seed.replace("    return", "    weigh_room(rating, -1)\n    return")
    for ours, baseline in ((seed, "first-fit"), (by_room, "best-fit")):
        assert packing.score(ours, episodes, Play()) == packing.score(packing.baselines[baseline], episodes, Play())


def test_helpers_features_are_what_their_docstrings_say():
    from coevo.environments.packing import _helpers as helpers

    def feature(weigh, *arguments):
        history = helpers.History()
        for _ in range(16):  # each opens a bin, and leaves 40
            history.rate(60, np.array([100])).scores()
        rating = history.rate(30, np.array([100, 40, 90, 30]))
        weigh(rating, 2, *arguments)
        return (rating.scores() / 2).tolist()

    assert feature(helpers.weigh_room) == pytest.approx([0.7, 0.1, 0.6, 0])
    assert feature(helpers.weigh_band, 0, 10) == [0, 0.25, 0, 0]
    assert feature(helpers.weigh_empty) == [0.1, 0, 0, 0]
    assert feature(helpers.weigh_fillers, 5) == pytest.approx([0, 0, 16 / 17, 0])
    assert feature(helpers.weigh_misfits) == pytest.approx([0, 0.1, 0, 0])
    assert feature(helpers.weigh_alike_before) == [0, 1, 0, 0]
    assert feature(helpers.weigh_alike_after) == [0, 0, 0, 0]


def test_episodes_that_share_a_process_score_as_they_do_alone(packing):
    episodes = list(enumerate([*packing.load("or-120", range(2)), *packing.load("triplets", [0])]))
    together = packing.score(EVERY_HELPER, episodes, Play())
    assert together == [packing.score(EVERY_HELPER, [episode], Play())[0] for episode in episodes]
    assert not any(outcome.fault for outcome in together)


def test_suite_follows_the_published_recipes(packing):
    [uniform] = packing.load("or-1000", [0])
    assert (uniform.capacity, min(uniform.items), max(uniform.items), len(uniform.items)) == (150, 20, 100, 1000)
    [triplets] = packing.load("triplets", [0])
    assert sum(triplets.items) == 167 * 1000
    assert 250 <= min(triplets.items) <= max(triplets.items) < 500
    seeds = range(5)
    weibull = packing.outside("weibull-5000", seeds, None)
    excess = packing.measures(weibull, seeds, packing.play(BEST_FIT, weibull, seeds))["excess"]
    assert excess == pytest.approx(0.0398, abs=0.002)  # FunSearch's table


@pytest.mark.parametrize("save", [str.encode, lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n\r\n").encode()])
def test_or_library_file_has_each_instance_played_once_beside_the_baselines(tmp_path, save):
    (tmp_path / "binpack.txt").write_bytes(save(or_file([50, 70, 30, 50], [60, 60, 60], [10])))
    (tmp_path / "mine.py").write_text("def priority(item, bins):\n    return bins\n")
    rows = coevo.evaluate(tmp_path / "mine.py", domain="packing", on=tmp_path / "binpack.txt", episodes=2, quiet=True)
    assert [(row["policy"], row["episodes"]) for row in rows] == [("mine.py", 3), ("first-fit", 3), ("best-fit", 3)]
    assert [row["excess"] for row in rows] == pytest.approx([8 / 5 - 1, 7 / 5 - 1, 6 / 5 - 1])
    assert [row["excess"] for row in rows.summary] == [row["excess"] for row in rows]


def test_decimal_sizes_that_fill_a_bin_exactly_do_fit():
    [instance] = read_instances(or_file(["36.6", "26.8", "36.6"], capacity="100.0"))
    assert instance == Instance(1000, (366, 268, 366), 1)
    assert read_instances(or_file(["40.0"], capacity="100.0")) == [Instance(100, (40,), 1)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "ends before the number of instances"),
        ("two\n", "line 1 should have the number of instances"),
        (or_file([50, 60]).replace(" 1\n u", " 2\n u"), "ends before the capacity .* of instance 2"),
        (or_file([50, 60]) + "70\n", "line 6 comes after"),
        (or_file([50, 60])[:-3], "ends before size 2 of the 2"),
        (or_file([50, 160]), "an item of 160"),
        (or_file([50, 0]), "an item of 0"),
        (or_file([50, "36,6"]), "line 5 should have size 2"),
        ("1\nu\n100 99999999 1\n", "1 to 100,000"),
        (or_file(["0.00001"]), "above the limit"),
    ],
)
def test_faulty_or_library_file_is_refused_with_the_cause(text, cause):
    with pytest.raises(Invalid, match=cause):
        read_instances(text)


@pytest.mark.parametrize("items", [0, 1.5, "many", True, 10**6])
def test_number_of_items_is_checked(items):
    with pytest.raises(BadInput, match=r"game\.options\.items"):
        game_domain("packing", {"game.options.items": items})


def test_run_reports_excess_beside_both_baselines(run):
    assert run.payoff_range == (-100, 100)
    assert [row["policy"] for row in run.summary][-2:] == ["first-fit", "best-fit"]
    assert all(0 <= row["excess"] < 0.5 and "success" not in row for row in run.held_out)
    assert "Excess" in cli("show", run.path).stdout
    shown = json.loads(cli("evaluate", run.path, "--episodes", 3, "--json").stdout)
    assert shown["results"] == run.held_out
    assert all(row["gif"] for row in run.animate([(run.game["policies"][-1], run.game["environments"][-1])]))


def test_exported_mixture_packs_in_a_plain_loop_as_it_was_evaluated(run, packing, tmp_path):
    coevo.export(run, out=tmp_path / "meta_policy.py")
    module_spec = importlib.util.spec_from_file_location("meta_policy", tmp_path / "meta_policy.py")
    exported = importlib.util.module_from_spec(module_spec)
    module_spec.loader.exec_module(exported)
    used = 0
    held_out = packing.load("or-120", range(3))
    for seed, instance in enumerate(held_out):
        exported.reset(seed)
        used += plain_loop(exported.priority, instance)
    assert used / sum(instance.lower_bound for instance in held_out) - 1 == run.held_out[0]["excess"]


def test_designers_prompts_show_the_heuristic_at_work():
    prompts = coevo.run("packing", model="manual", dry_run=True, set={"game.options.items": 40})["prompts"]
    designers = [prompt for prompt in prompts if prompt["slot"].startswith("environment")]
    assert designers
    for prompt in designers:
        assert "history.rate(item, bins)" in prompt["prompt"]
        assert "-> a bin with room" in prompt["prompt"]
