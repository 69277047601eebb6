"""OpenSpiel's games as domains, for the tests."""

from functools import cache

from coevo.config.settings import Limits
from coevo.game import DomainSpec


def throws(count):
    return f"repeated_game(stage_game=matrix_rps(),num_repetitions={count})"


@cache
def domain_of(game, seconds=10, **options):
    return DomainSpec("openspiel", limits=Limits(seconds=seconds), options={"game": game, **options}).load()


def acting(expression, top=""):
    return f"{top}\ndef act(obs):\n    return {expression}\n"


def player(domain, source):
    return domain.prepare("policy", source, ())


def play(domain, row, column, seeds=(0,)):
    return domain.play(player(domain, row), player(domain, column), seeds)


AT_RANDOM = acting("dict.fromkeys(obs['legal_actions'], 1)")
