"""What each `game.method` stands for, under [game]. A key given anywhere else wins over these."""

from typing import Any

# The baselines go without the refinements of our search.
_PLAIN = {"adapt": False, "plateau": 0, "similarity": 1, "examples": 0, "failures": 0, "initialise": 0}

PRESETS: dict[str, dict[str, Any]] = {
    "coevo": {},
    "covolve": {
        "solver": "maximin",
        "dense_progress": False,
        "environment": {
            "parents": "newest",
            "objectives": ["failure"],
            "archive": "best-new",
            "search": {"operators": ["mutate"], **_PLAIN},
        },
        "policy": {
            "opponent": "newest",
            "parents": "best",
            "objectives": ["payoff"],
            "archive": "best-new",
            "search": {"operators": ["mutate"], **_PLAIN},
        },
    },
    "random-levels": {
        "environment": {
            "parents": "seed",
            "archive": "first",
            "search": {"operators": ["initialise"], "generations": 1, **_PLAIN},
        },
        "policy": {"opponent": "uniform"},
    },
}
