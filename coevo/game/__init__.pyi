from .capabilities import (
    Admits,
    Agent,
    Batches,
    Benchmark,
    Draws,
    Exploitable,
    Exports,
    Frame,
    HasBaselines,
    HasSuite,
    Match,
    Measures,
    Probes,
    ReadsFiles,
    Referee,
    Referees,
    SharesSpaces,
    Steps,
)
from .matches import from_both_seats, payoff_interval
from .meta_policy import MetaPolicy
from .move import Entry, Move, Seeds
from .referee import MixtureReferee, Opponent, rounded
from .responses import mixture_situation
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
    "HasBaselines",
    "HasSuite",
    "Match",
    "Measures",
    "MetaPolicy",
    "MixtureReferee",
    "Move",
    "Opponent",
    "Probes",
    "ReadsFiles",
    "Referee",
    "Referees",
    "Seeds",
    "SharesSpaces",
    "Steps",
    "best_of",
    "from_both_seats",
    "mixture_situation",
    "one_at_a_time",
    "payoff_interval",
    "rounded",
    "unarchived",
]
