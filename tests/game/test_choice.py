from support import program

from coevo.config.settings import EnvironmentSide, Game, PolicySide
from coevo.game.choice import choose

MAZE = Game(domain="maze")


def environment(index, failure, novelty, size):
    return program(index, role="environment", failure=failure, novelty=novelty, size=size)


def test_designer_prefers_the_simplest_novel_environment_that_is_sometimes_solved():
    easy, stale, hopeless = environment(0, 0.3, 1, 5), environment(1, 0.9, 0.01, 5), environment(2, 1, 1, 18)
    simple, intricate = environment(3, 0.4, 0.5, 20), environment(4, 0.9, 2, 30)

    def chosen(*programs, **side):
        return choose(programs, set(), EnvironmentSide(**side), MAZE.directions("environment"))

    assert chosen(easy, stale, hopeless, simple, intricate) is simple
    assert chosen(easy, stale, hopeless) is hopeless
    assert chosen(easy, stale) is stale
    assert chosen(easy, hopeless, simple, archive="best") is hopeless
    assert chosen(easy, hopeless, simple, archive="first") is easy
    assert chosen(easy, simple, min_failure=0.2) is easy
    assert chosen(stale, simple, min_novelty=0) is stale


def policy(index, payoff, mean_payoff, size, progress=0.0):
    return program(
        index, payoff=payoff, mean_payoff=mean_payoff, size=size, standing={"payoff": payoff + 1e-7 * progress}
    )


def test_progress_outranks_size_but_never_success():
    general, eager, closer = policy(0, 0, 0.8, 50, 0.1), policy(1, 0, 0.1, 5, 0.9), policy(2, 0, 0.8, 90, 0.2)
    assert choose([eager, general], set(), PolicySide(), MAZE.directions("policy")) is general
    assert choose([eager, general, closer], set(), PolicySide(), MAZE.directions("policy")) is closer


def test_specialist_must_lead_by_more_than_the_margin():
    general, lucky, better = policy(0, 0.4, 0.9, 50), policy(1, 0.5, 0.2, 5), policy(2, 0.9, 0.2, 5)
    assert choose([general, lucky], set(), PolicySide(), MAZE.directions("policy")) is general
    assert choose([general, lucky], set(), PolicySide(margin=0), MAZE.directions("policy")) is lucky
    assert choose([general, lucky, better], set(), PolicySide(), MAZE.directions("policy")) is better


def test_nothing_joins_if_an_archived_program_is_still_best_or_nothing_is_valid():
    old, worse, broken = program(0, payoff=1), program(1, payoff=0.5), program(2, reason="crashed", violation=2)
    objectives = {"payoff": "max"}
    assert choose([worse, old], {old.id}, PolicySide(), objectives) is None
    assert choose([worse, old], {old.id}, PolicySide(archive="best-new"), objectives) is worse
    assert choose([broken], set(), PolicySide(), objectives) is None


def test_objectives_keep_their_order_when_size_comes_second():
    small, large = policy(0, 1, 0.50, 10), policy(1, 1, 0.51, 900)
    assert choose([large, small], set(), PolicySide(), {"payoff": "max", "size": "min", "mean_payoff": "max"}) is small
