from itertools import pairwise


def same_start(typed: str, command: str) -> int:
    return next((at for at, letter in enumerate(typed) if command[at : at + 1] != letter), len(typed))


def same_end(typed: str, command: str) -> int:
    return same_start(typed[::-1], command[::-1])


def odd_letters(typed: str, command: str) -> int:
    return len(set(typed) ^ set(command))


def odd_pairs(typed: str, command: str) -> int:
    return len(set(pairwise(typed)) ^ set(pairwise(command)))


def length_gap(typed: str, command: str) -> int:
    return abs(len(typed) - len(command))


# EVOLVE-BLOCK-START
def likeness(typed: str, command: str) -> float:
    return same_start(typed, command) - 0.1 * length_gap(typed, command)


# EVOLVE-BLOCK-END
