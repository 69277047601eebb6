import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import program

from coevo import Invalid
from coevo.config import Search
from coevo.search.front import pareto_front
from coevo.search.strategies.nsga2 import NSGA2
from coevo.search.strategies.registry import STRATEGIES, new_strategy

BOTH = {"x": "max", "y": "max"}


def survivors(programs, size, objectives=BOTH, seed=0):
    strategy = NSGA2(objectives, size)
    strategy.tell(programs, np.random.default_rng(seed))
    return sorted(survivor.slot.index for survivor in strategy.population)


def crash(index, violation=2.0):
    return program(index, reason="crashed", violation=violation)


@pytest.mark.parametrize(("direction", "sign"), [("max", 1), ("min", -1)])
def test_survivors_are_the_front_in_either_direction(direction, sign):
    points = [program(i, x=x, y=sign * y) for i, (x, y) in enumerate([(10, 0), (1, 1), (2, 2), (3, 3)])]
    assert survivors(points, 2, {"x": "max", "y": direction}) == [0, 3]


@pytest.mark.parametrize(("direction", "sign"), [("max", -1), ("min", 1)])
def test_crash_ranks_below_any_score(direction, sign):
    assert survivors([crash(0), program(1, x=5 * sign), program(2, x=3 * sign)], 2, {"x": direction}) == [1, 2]


def test_invalid_programs_rank_by_violation_then_slot():
    assert survivors([*map(crash, range(40)), crash(40, 0.1)], 3) == [0, 1, 40]


@pytest.mark.parametrize("violation", [0, -1, float("nan"), float("inf")])
def test_violation_is_always_positive_and_finite(violation):
    assert 0 < Invalid("no", violation).violation < float("inf")


def test_selection_goes_by_standing_and_the_front_by_objectives():
    ahead, behind = program(0, x=0, standing={"x": 9e-8}), program(1, x=0, standing={"x": 1e-8})
    assert survivors([behind, ahead], 1, {"x": "max"}) == [0]
    assert pareto_front([behind, ahead], {"x": "max"}) == [behind, ahead]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", STRATEGIES)
@pytest.mark.parametrize(
    "pool",
    [
        [crash(i) for i in range(6)],
        [program(0, x=1, y=1)],
        [program(i, x=1, y=1) for i in range(9)],
        [program(i, x=i, y=1) for i in range(9)] + [crash(9)],
    ],
    ids=["nothing valid", "one point", "all equal", "a constant objective"],
)
def test_strategy_copes_with_degenerate_pools_and_repeats_itself(name, pool):
    def parents():
        strategy, rng = new_strategy(Search(strategy=name, population=4), BOTH), np.random.default_rng(3)
        strategy.tell(pool, rng)
        strategy.tell([], rng)
        return [parent.id for parent in strategy.ask(7, rng)]

    assert parents() == parents()
    assert len(parents()) == 7


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), max_size=30))
def test_front_equals_a_brute_force_filter(points):
    programs = [program(i, x=x, y=y) for i, (x, y) in enumerate(points)]
    expected = [
        p
        for p, (x, y) in zip(programs, points, strict=True)
        if not any(a >= x and b <= y and (a, b) != (x, y) for a, b in points)
    ]
    assert pareto_front([crash(99), *programs], {"x": "max", "y": "min"}) == expected
