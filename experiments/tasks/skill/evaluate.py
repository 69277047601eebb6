"""The validation suite, and then the benchmark."""

from functools import cache
from typing import Any

import numpy as np
from benchmark import HELD_OUT, TRAINING, Case, drawn, reference

from coevo import Invalid


@cache
def cases(seed: int, split: str) -> list[tuple[Case, list[str]]]:
    rng = np.random.default_rng(seed)
    return [(case := drawn(rng, TRAINING if split == "train" else HELD_OUT), reference(case)) for _ in range(100)]


def evaluate(candidate: Any, seed: int, split: str) -> dict[str, Any]:
    if not candidate.files.get("SKILL.md", "").startswith("---\nname: did-you-mean\ndescription: "):
        raise Invalid("SKILL.md must begin with its name and description")
    if not all(word in candidate.reply("pusj", ["push", "show"]) for word in ("pusj", "push")):
        raise Invalid("`reply` must name what was typed and the suggestion")
    own, suggest = cases(seed, split), candidate.suggest
    answers = [(case, right, suggest(case["typed"], case["commands"])) for case, right in own]
    wrong = [
        f"{case['typed']!r} got {answer!r:.40}, not {right[0]!r}"
        for case, right, answer in answers
        if answer not in right
    ]
    return {"accuracy": 1 - len(wrong) / len(own), "feedback": "\n".join(wrong[:6])}
