"""What a case is, and its right answer. Both the task and the game use this."""

from contextlib import suppress
from typing import Any

import numpy as np

from coevo import Invalid

LETTERS = "abcdefghijklmnopqrstuvwxyz"
# Verbs and nouns. Search never sees the held-out ones.
TRAINING = "get set add list show push pull move", "user file node tag key job port disk"
HELD_OUT = "read load save drop sync find stop test", "host repo task zone rule page item role"
Case = dict[str, Any]


def distance(first: str, second: str) -> int:
    """The fewest letters to add, drop, change or swap with a neighbour."""
    rows = [list(range(len(second) + 1))]
    for i, ours in enumerate(first, 1):
        row = [i]
        rows.append(row)
        for j, theirs in enumerate(second, 1):
            row.append(min(row[-1] + 1, rows[i - 1][j] + 1, rows[i - 1][j - 1] + (ours != theirs)))
            if i > 1 and j > 1 and (ours, first[i - 2]) == (second[j - 2], theirs):
                row[j] = min(row[j], rows[i - 2][j - 2] + 1)
    return rows[-1][-1]


def validate(case: Case) -> None:
    words = [case["typed"], *case["commands"]]
    if not (3 <= len(words) <= 31 and all(isinstance(word, str) and 0 < len(word) <= 30 for word in words)):
        raise Invalid("a case has 2 to 30 commands, and every word 1 to 30 characters")


def reference(case: Case) -> list[str]:
    """The nearest commands."""
    distances = {command: distance(case["typed"], command) for command in case["commands"]}
    least = min(distances.values())
    if least > 3:
        raise Invalid("no command is within three slips of what was typed")
    return [command for command in distances if distances[command] == least]


def check(candidate: Any, case: Case, expected: list[str]) -> bool:
    return candidate.suggest(case["typed"], case["commands"]) in expected


def features(case: Case) -> list[float]:
    distances = sorted(distance(case["typed"], command) for command in case["commands"])
    return [len(case["typed"]) / 10, len(distances) / 10, distances[0] / 2, (distances[1] - distances[0]) / 2]


def drawn(rng: np.random.Generator, words: tuple[str, str]) -> Case:
    """Sixteen commands, and one of them as typed with up to three slips."""
    known = [f"{verb}-{noun}" for verb in words[0].split() for noun in words[1].split()]
    commands = rng.choice(known, 16, replace=False).tolist()
    typed = list(rng.choice(commands))
    for _ in range(rng.integers(1, 4)):
        at = rng.integers(len(typed))
        letter = rng.choice(list(LETTERS))
        following = typed[at + 1 : at + 2]  # the next letter, if there is one
        slips = [
            following,  # a letter is dropped,
            [letter, *following],  # changed,
            [letter, typed[at], *following],  # added,
            [*following, typed[at]],  # or swapped with the next
        ]
        typed[at : at + 2] = slips[rng.integers(len(slips))]
    case = {"typed": "".join(typed), "commands": commands}
    with suppress(Invalid):
        reference(case)
        return case
    return drawn(rng, words)


def held_out(rng: np.random.Generator) -> Case:
    return drawn(rng, HELD_OUT)
