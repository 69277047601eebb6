import itertools
import textwrap

import pytest
from support import write_task

import coevo

FILES = {
    "SKILL.md": "# Scale\n\n```python\nscale(2)\n```\n",
    "main.py": "from lib.factor import FACTOR\n\n\ndef scale(x):\n    return FACTOR * x\n",
    "lib/factor.py": "FACTOR = 1\n",
    "prompts/ask.md": "Scale {x}",
}
TRIPLE = """
def evaluate(candidate, seed, split):
    inputs = range(1, 5) if split == "train" else range(5 + seed, 25 + seed)
    return {"accuracy": sum(candidate.scale(x) == 3 * x for x in inputs) / len(inputs)}
"""


@pytest.fixture
def live(tmp_path):
    """A skill with files that search must leave alone."""
    for name, text in (FILES | {".git/HEAD": "main", ".env": "SECRET=hunter2"}).items():
        (path := tmp_path / "task/skill" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    (tmp_path / "task/skill/logo.png").write_bytes(b"\x89PNG\0\xff")
    return tmp_path / "task/skill"


@pytest.fixture
def run(live, tmp_path, server):
    """Runs the skill's task; with `replies`, one proposal for each."""
    numbers = itertools.count()

    def start(*replies, set=(), evaluator=TRIPLE, objectives=None, **task):
        write_task(live.parent, "", evaluator, objectives or {"accuracy": "max"}, "unused.py", **{"retests": 2} | task)
        settings, model = {"task.seed": live}, {}
        if replies:
            queue = [textwrap.dedent(reply) for reply in replies]
            server.script, model = lambda _: queue.pop(0), {"model": "scripted", "base_url": server.url}
            settings |= {"search.offspring": len(replies), "search.initialise": 0, "search.repairs": 0}
            settings |= {"model.concurrency": 1, "search.operators": ["mutate"]}
        out = tmp_path / f"run-{next(numbers)}"
        return coevo.run(live.parent, out, set=settings | dict(set), workers=1, quiet=True, **model)

    return start
