import numpy as np


def build(rng: np.random.Generator) -> dict[str, object]:
    letters = list("abcdefghijklmnop")
    shared = "".join(rng.choice(letters, 0))
    commands = [shared + "".join(rng.choice(letters, 7)) for _ in range(4)]
    typed = list(commands[int(rng.integers(len(commands)))])
    for _ in range(1):
        typed[int(rng.integers(3, len(typed)))] = str(rng.choice(letters))
    return {"typed": "".join(typed), "commands": commands}
