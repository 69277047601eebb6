"""What lookup and gating add to a proposal, with 1,000 and with 100,000 ideas in the memory.

It times each method's `plan` and `learn` inside real runs against the loopback mock, so the times include recording
what was retrieved and wording it for the prompt. Every stored idea counts as related, and shares words with parents.
"""

import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from mock_server import serving

import coevo
from coevo.methods.memory.file import opened
from coevo.methods.memory.recalling import Recollection
from coevo.methods.memory.words import packed, words
from coevo.methods.remembering import Remembering

PROPOSALS, TASKS = 400, 100
NAMES = ["".join(letters) for letters in np.random.default_rng(0).choice(list("bcdfghklmnpqrtvwxz"), (20_000, 7))]
FREQUENCIES = np.cumsum(1 / np.arange(1, len(NAMES) + 1))  # Zipf's law
spent: Counter[str] = Counter()


def text(rng: np.random.Generator, count: int) -> str:
    return " ".join(NAMES[at] for at in FREQUENCIES.searchsorted(rng.random(count) * FREQUENCIES[-1]))


def fill(path: Path, kind: str, count: int) -> None:
    rng = np.random.default_rng(1)
    with opened(path, write=True) as db:
        tasks = [(str(n), str(n), "program", packed(words(text(rng, 60)))) for n in range(TASKS)]
        db.executemany("INSERT INTO tasks VALUES (?, ?, ?, ?)", tasks)
        for id in range(1, count + 1):
            own, task = text(rng, 40), str(id % TASKS)
            row = (id, kind, own, task, "run", packed(words(own)), packed(words(own + text(rng, 40), 48)))
            db.execute("INSERT INTO ideas VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            db.execute(
                "INSERT INTO sources VALUES (?, 'run', ?, 'p', 'p', ?, '', '', '', '')", (id, task, rng.random())
            )
            db.execute("INSERT INTO uses VALUES (?, 'run', ?, 3, ?)", (id, task, rng.random() - 0.5))


def timed(name: str, function: Callable[..., Any]) -> Any:
    def wrapper(*arguments: Any) -> Any:
        began = time.perf_counter()
        try:
            return function(*arguments)
        finally:
            spent[name] += time.perf_counter() - began

    return wrapper


def main(folder: Path, url: str) -> None:
    Remembering.plan, Remembering.review = timed("all", Remembering.plan), timed("all", Remembering.review)  # type: ignore[method-assign]
    Recollection.__init__ = timed("reading", Recollection.__init__)  # type: ignore[method-assign]
    rng = np.random.default_rng(2)
    block = "# EVOLVE-BLOCK-START\ndef point():\n    return 0.1, 0.1\n# EVOLVE-BLOCK-END\n"
    (folder / "seed.py").write_text(block + "".join(f"# {text(rng, 6)}\n" for _ in range(80)))
    (folder / "evaluate.py").write_text("def evaluate(candidate):\n    return dict(zip('xy', candidate.point()))\n")
    (folder / "experiment.toml").write_text(
        f'[task]\ndescription = "{text(rng, 80)}"\nseed = "seed.py"\nevaluator = "evaluate.py"\n'
        f"objectives = ['x', 'y']\nretests = 0\n[search]\nproposals = {PROPOSALS}\n"
        "[memory]\nwrite = false\nrelated = 0\n[output]\nfigures = false\nreport = false\n"
    )
    print("method   ideas    ms a proposal  cards a proposal  s to read the file, once")
    for method in ("ideas", "tactics"):
        for count in (1000, 100_000):
            fill(file := folder / f"{method}-{count}.sqlite", method[:-1], count)
            spent.clear()
            settings = {"search.methods": [method], "memory.file": file}
            run = coevo.run(folder, file.with_suffix(""), model="mock", base_url=url, set=settings, quiet=True)
            cards = sum(len(p["notes"].get(method, {}).get("cards", ())) for p in run.programs) / PROPOSALS
            each = 1000 * (spent["all"] - spent["reading"]) / PROPOSALS
            print(f"{method:9}{count:<9,}{each:<15.2f}{cards:<18.1f}{spent['reading']:.2f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, serving() as url:
        main(Path(scratch), url)
