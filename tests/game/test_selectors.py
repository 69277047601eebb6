import numpy as np
import pytest
from support import program

from coevo.config.experiment import load
from coevo.game.selectors import select
from coevo.game.spec import DomainSpec
from coevo.protocols import Payoffs


def chosen(*programs, archived=(), limit=1, payoff_range=(0, 1), **settings):
    """What joins on the programs' side of the maze, with that side's settings changed."""
    side = programs[0].role
    game = load("maze", {f"game.{side}.{key}": value for key, value in settings.items()}).settings.game
    matrix = np.zeros((len(archived), 0))
    payoffs = Payoffs(side, archived, [], matrix, [], game.directions(side), game.side(side), payoff_range)
    return select(DomainSpec("maze").load(), programs, payoffs, limit)


def environment(index, failure, novelty, size):
    return program(index, role="environment", failure=failure, novelty=novelty, size=size)


def policy(index, payoff, mean_payoff, size, progress=0.0):
    standing = {"payoff": payoff + 1e-7 * progress}
    return program(index, payoff=payoff, mean_payoff=mean_payoff, size=size, standing=standing)


def test_designer_prefers_the_simplest_novel_environment_that_is_sometimes_solved():
    easy, stale, hopeless = environment(0, 0.3, 1, 5), environment(1, 0.9, 0.01, 5), environment(2, 1, 1, 18)
    simple, intricate = environment(3, 0.4, 0.5, 20), environment(4, 0.9, 2, 30)
    assert chosen(easy, stale, hopeless, simple, intricate) == [simple]
    assert chosen(easy, stale, hopeless) == [hopeless]
    assert chosen(easy, stale) == [stale]
    assert chosen(easy, hopeless, simple, archive="best") == [hopeless]
    assert chosen(easy, hopeless, simple, archive="first") == [easy]
    assert chosen(easy, simple, min_failure=0.2) == [easy]
    assert chosen(stale, simple, min_novelty=0) == [stale]


def test_progress_outranks_size_but_never_success():
    general, eager, closer = policy(0, 0, 0.8, 50, 0.1), policy(1, 0, 0.1, 5, 0.9), policy(2, 0, 0.8, 90, 0.2)
    assert chosen(eager, general) == [general]
    assert chosen(eager, general, closer) == [closer]


def test_margin_is_a_share_of_the_payoffs_range():
    general, lucky, better = policy(0, -120, -20, 50), policy(1, -100, -160, 5), policy(2, -70, -160, 5)
    assert chosen(general, lucky, payoff_range=(-200, 0)) == [general]
    assert chosen(general, lucky, better, payoff_range=(-200, 0)) == [better]


def test_specialist_must_lead_by_more_than_the_margin():
    general, lucky, better = policy(0, 0.4, 0.9, 50), policy(1, 0.5, 0.2, 5), policy(2, 0.9, 0.2, 5)
    assert chosen(general, lucky) == [general]
    assert chosen(general, lucky, margin=0) == [lucky]
    assert chosen(general, lucky, better) == [better]


def test_nothing_joins_if_an_archived_program_is_still_best_or_nothing_is_valid():
    old, worse, broken = program(0, payoff=1), program(1, payoff=0.5), program(2, reason="crashed", violation=2)
    assert chosen(worse, old, archived=[old], objectives=["payoff"]) == []
    assert chosen(worse, old, archived=[old], objectives=["payoff"], archive="best-new") == [worse]
    assert chosen(broken, objectives=["payoff"]) == []


def test_objectives_keep_their_order_when_size_comes_second():
    small, large = policy(0, 1, 0.50, 10), policy(1, 1, 0.51, 900)
    assert chosen(large, small, objectives=["payoff", "size", "mean_payoff"]) == [small]


@pytest.mark.parametrize(("archive", "places"), [("best", [3, 1]), ("best-new", [3, 1, 2]), ("first", [1, 2, 3])])
def test_several_responses_are_the_choice_repeated(archive, places):
    found = [program(at, payoff=payoff) for at, payoff in enumerate([0.5, 0.7, 0.3, 0.9, 0.1])]
    joining = chosen(*found, archived=found[:1], limit=3, objectives=["payoff"], archive=archive)
    assert joining == [found[at] for at in places]
