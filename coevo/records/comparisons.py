"""What sweeps and comparisons give out: dicts, the same as their JSON."""

from typing import TypedDict

from coevo.records.programs import Role, Row


class SweptRun(TypedDict):
    """One run of a sweep: a row of `coevo.sweep`."""

    setting: str
    seed: int
    path: str
    status: str
    reason: str | None
    calls: int
    tokens: int
    usd: float


class SettingSummary(TypedDict):
    """One setting of a comparison. Each of its `metrics` has `iqm`, `low` and `high`."""

    setting: str
    seeds: int
    too_few_seeds: bool
    metrics: dict[str, Row]


class PairTest(TypedDict):
    """Two settings of a comparison, on one metric."""

    metric: str
    first: str
    second: str
    probability_of_improvement: float
    low: float | None
    high: float | None
    p: float
    verdict: str


class ComparedRun(TypedDict):
    """One run of a comparison."""

    setting: str
    seed: int
    run: str
    spent: float
    metrics: dict[str, float]


class Spend(TypedDict):
    """What all the runs of a comparison are cut to."""

    unit: str
    amount: float


class Comparison(TypedDict):
    """What `coevo.compare` gives. docs/comparing.md explains the keys."""

    caption: str
    spend: Spend
    reference: dict[str, float] | None
    metrics: dict[str, Row]
    settings: list[SettingSummary]
    pairs: list[PairTest]
    runs: list[ComparedRun]
    sides: list[Role]
    payoff_range: list[float] | None
    cross_play: list[list[float | None]] | None
    notes: list[str]
