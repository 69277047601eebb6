"""The validation suite, and then the benchmark."""

from functools import cache
from typing import Any

import numpy as np
from benchmark import HELD_OUT, TRAINING, Case, drawn, reference

from coevo import Invalid


@cache
def cases(seed: int, split: str) -> list[tuple[Case, list[str]]]:
    """A hundred cases, each with its right answers."""
    rng = np.random.default_rng(seed)
    words = TRAINING if split == "train" else HELD_OUT
    sample = [drawn(rng, words) for _ in range(100)]
    return [(case, reference(case)) for case in sample]


def evaluate(candidate: Any, seed: int, split: str) -> dict[str, Any]:
    if not candidate.files.get("SKILL.md", "").startswith("---\nname: did-you-mean\ndescription: "):
        raise Invalid("SKILL.md must begin with its name and description")
    if not all(word in candidate.reply("pusj", ["push", "show"]) for word in ("pusj", "push")):
        raise Invalid("`reply` must name what was typed and the suggestion")
    suggest = candidate.suggest
    sample = cases(seed, split)
    wrong = []
    for case, right in sample:
        answer = suggest(case["typed"], case["commands"])
        if answer not in right:
            wrong.append(f"{case['typed']!r} got {answer!r:.40}, not {right[0]!r}")
    return {"accuracy": 1 - len(wrong) / len(sample), "feedback": "\n".join(wrong[:6])}
