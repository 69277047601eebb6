from .capabilities import (
    Admits,
    Agent,
    Batches,
    Benchmark,
    Draws,
    Exploitable,
    Exports,
    Frame,
    HasSuite,
    Match,
    Probes,
    Referee,
    Referees,
    Steps,
)
from .matches import from_both_seats, payoff_interval
from .meta_policy import MetaPolicy
from .move import Entry, Move, Seeds
from .referee import MixtureReferee, Opponent, rounded
from .selectors import best_of, one_at_a_time, unarchived
from .spec import DomainSpec

__all__ = [
    "Admits",
    "Agent",
    "Batches",
    "Benchmark",
    "DomainSpec",
    "Draws",
    "Entry",
    "Exploitable",
    "Exports",
    "Frame",
    "HasSuite",
    "Match",
    "MetaPolicy",
    "MixtureReferee",
    "Move",
    "Opponent",
    "Probes",
    "Referee",
    "Referees",
    "Seeds",
    "Steps",
    "best_of",
    "from_both_seats",
    "one_at_a_time",
    "payoff_interval",
    "rounded",
    "unarchived",
]
