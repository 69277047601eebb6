"""Programs and tools that the tests share. Scripted replies test plumbing, and say nothing of search quality."""

import importlib
import json
import multiprocessing
import os
import random
import re
import subprocess
import sys
import tempfile
import textwrap
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import coevo
from coevo.commands.cli import main
from coevo.config.experiment import load
from coevo.records import Program, Score, Slot
from coevo.tasks.measuring import measure
from coevo.tasks.spec import TaskSpec

BARE = {"output.figures": False, "output.report": False}
SMALL = BARE | {
    "game.rounds": 1,
    "game.last_answer": 1,
    "game.episodes": 6,
    "game.selection_episodes": 4,
    "game.held_out_episodes": 0,
    "search.population": 4,
    "search.offspring": 2,
    "search.generations": 1,
}
SMALL_FLAGS = [f"--set={key}={json.dumps(value)}" for key, value in SMALL.items()]

WALKER = "def act(obs):\n    return go_to(obs, 'goal')\n"
OPENER = """\
def act(obs):
    for thing, then in [("goal", FORWARD), ("target", PICKUP), ("closed door", TOGGLE)]:
        if reachable(obs, thing, True):
            return go_to(obs, thing, then, True)
    return go_to(obs, "locked door", TOGGLE) if carrying(obs, "key") else go_to(obs, "key", PICKUP)
"""


def generator(*lines, size="7, 7"):
    body = "\n".join([f"level = Level({size})", *lines, "return level"])
    return "def build(rng):\n" + textwrap.indent(body, "    ") + "\n"


ROOM = generator("place_agent(level, rng)", "place_goal(level, rng)")
DOORS = generator(
    "for y in range(1, 6): level.put(3, y, 'wall')",
    "level.put(3, rng.integers(1, 6), 'door', 'red')",
    "level.set_agent(1, rng.integers(1, 6))",
    "level.put(5, rng.integers(1, 6), 'goal')",
)


def drawn(*rows):
    """A generator of one level: > agent, G goal, ~ lava, # wall, o ball, r b keys, R B their locked doors."""
    puts = {
        "G": "'goal'",
        "~": "'lava'",
        "#": "'wall'",
        "o": "'ball'",
        "r": "'key', 'red'",
        "b": "'key', 'blue'",
        "R": "'door', 'red', 'locked'",
        "B": "'door', 'blue', 'locked'",
    }
    lines = [
        f"level.set_agent({x}, {y})" if sign == ">" else f"level.put({x}, {y}, {puts[sign]})"
        for y, row in enumerate(rows, 1)
        for x, sign in enumerate(row, 1)
        if sign != "."
    ]
    return generator(*lines, size=f"{len(rows[0]) + 2}, {len(rows) + 2}")


def program(index, source="", role="policy", reason=None, violation=0.0, standing=None, **objectives):
    score = Score(objectives, standing or {}, reason=reason, violation=violation)
    return Program(Slot(1, role, 1, index), {"main.py": source}, (), "test", score)


def write_task(folder, seed, evaluator, objectives=None, file="seed.py", **task):
    """A task's folder. Its evaluator has `Invalid` imported."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / file).write_text(textwrap.dedent(seed))
    (folder / "evaluate.py").write_text("from coevo import Invalid\n" + textwrap.dedent(evaluator))
    lines = [
        f"{key} = {json.dumps(value)}" for key, value in {"seed": file, "evaluator": "evaluate.py", **task}.items()
    ]
    lines += [f'objectives."{name}" = "{way}"' for name, way in (objectives or {"x": "max", "y": "max"}).items()]
    (folder / "experiment.toml").write_text(
        "\n".join(["[task]", *lines, "[search]", "offspring = 4", "generations = 1"])
        + "\n[output]\nfigures = false\nreport = false\n"
    )
    return folder


def run_task(folder, seed, evaluator, objectives=None, set=None, server=None, **task):
    model = {"model": "scripted", "base_url": server.url} if server else {}
    write_task(folder / "task", seed, evaluator, objectives, **task)
    return coevo.run(folder / "task", folder / "run", set=set, workers=1, quiet=True, **model)


def scorer(workers, spec):
    """A function from a source, by default the seed, to its Score."""
    return lambda source=None: workers.submit(measure, spec, textwrap.dedent(source or spec.brief.seed), [1]).result()


def spec_of(experiment, set=None):
    return TaskSpec.of(load(experiment, set or {}).settings, confine=True)


POINT = "def point():\n    return 0.1, 0.1\n"
DISC = """
def evaluate(candidate):
    x, y = candidate.point()
    if x * x + y * y > 1:
        raise Invalid("outside the unit disc", violation=x * x + y * y - 1)
    return {"x": x, "y": y}
"""


def point(x, y):
    return f"def point():\n    return {x}, {y}\n"


def command(*arguments):
    return [sys.executable, "-P", "-m", "coevo", *map(str, arguments)]


def fresh_cli(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, timeout=600, **options)


def cli(*arguments, cwd="."):
    """The command in a forked copy of this process, which saves the seconds that a new one spends on imports."""
    for module in (
        "coevo.commands.cli.run_summary",
        "coevo.commands.run",
        "coevo.search.strategies.nsga2",
        "scipy.optimize",
        "openai",
    ):
        importlib.import_module(module)
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        process = multiprocessing.get_context("fork").Process(target=_main, args=(arguments, cwd, out, errors))
        process.start()
        process.join(600)
        process.kill()
        texts = [file.seek(0) or file.read() for file in (out, errors)]
    return subprocess.CompletedProcess(arguments, process.exitcode, *texts)


def _main(arguments, cwd, out, errors):
    os.chdir(cwd)
    os.dup2(out.fileno(), 1)
    os.dup2(errors.fileno(), 2)
    sys.argv, sys.stdout, sys.stderr = ["coevo", *map(str, arguments)], sys.__stdout__, sys.__stderr__
    main()


def fenced(source):
    return f"Here it is.\n```python\n{source}```\n"


def completion(text, finish="stop", **changes):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish}
    return {
        "model": "scripted-1",
        "choices": [choice],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10},
    } | changes


def error(message, **fields):
    return {"error": {"message": message, **fields}}


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))
    return folder


def holding(secret, *places):
    """The files in these places that hold the text."""
    files = [path for place in places for path in (place, *place.rglob("*")) if path.is_file()]
    return [path for path in files if secret.encode() in path.read_bytes()]


def by_role(prompt):
    return fenced(DOORS if "def build(rng)" in prompt else OPENER)


class ScriptedServer(ThreadingHTTPServer):
    """`script(request)` returns a reply's text, or (status, body, headers...), or None to drop the connection."""

    request_queue_size = 128

    def handle_error(self, *_):
        """A killed run leaves broken pipes."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.script = lambda request: by_role(request["prompt"])

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request |= {"prompt": request["messages"][-1]["content"], "authorization": self.headers["Authorization"]}
        request |= {"path": self.path, "headers": {name.lower(): value for name, value in self.headers.items()}}
        self.server.requests.append(request)
        answer = self.server.script(request)
        if answer is None:
            self.close_connection = True
            return
        status, body, *headers = (200, completion(answer)) if isinstance(answer, str) else answer
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        for name, value in headers or [("Retry-After-Ms", "1")]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


TASK = {"search.generations": 12, "search.offspring": 6, "output.figures": False, "output.report": False}
GAME = SMALL | {"game.rounds": 4, "search.generations": 3, "search.offspring": 3}


def varied(request):
    """A reply that depends on the call alone: valid, invalid, a copy, or no program."""
    rng, prompt = random.Random(request["seed"]), request["prompt"]
    if rng.random() < 0.15:
        return "Just prose."
    if "def build(rng)" in prompt:
        return fenced(
            DOORS.replace("rng.integers(1, 6))", f"rng.integers(1, {rng.randint(2, 7)}))").replace(
                "red", rng.choice(["red", "blue", "grey"])
            )
        )
    if "def act(obs)" in prompt:
        return fenced(OPENER.replace("TOGGLE)]", f"{rng.choice(['TOGGLE', 'LEFT', '1 / 0'])})] * {rng.randint(1, 9)}"))
    return fenced(point(rng.randint(0, 9) / 10, rng.randint(0, 9) / 10))


JUDGE = "def judge(rollout):\n    return 1 / ({} + rollout['length']), {{'length': rollout['length']}}\n"


def versatile(request):
    """As `varied`, with answers to the methods' own prompts."""
    rng, turn = random.Random(request["seed"]), request["prompt"].rpartition("# Your turn")[2]
    answers = {
        "Best: N": f"Best: {rng.randint(1, 2)}",
        "judge. Answer": fenced(JUDGE.format(rng.randint(1, 99))),
        "Invent one": fenced(f"def block_{rng.randint(0, 99)}():\n    return 1\n"),
        " alone.": " ".join(rng.sample(["raise", "lower", "swap", "first", "second", "corner", "edge", "door"], 3)),
    }
    if answer := next((answer for sign, answer in answers.items() if sign in turn), None):
        return answer
    names = re.findall(r"`(\w+)`", turn.partition("It must call")[2].partition("Primitives are")[0])
    calls = "".join(f"{name}()\n" for name in names)
    return varied(request).removesuffix("```\n") + f"{calls}```\n" if names else varied(request)


def outcome(folder):
    shown = coevo.show(folder)
    return {
        key: shown[key] for key in ("status", "programs", "front", "game", "usage", "generations", "fresh", "held_out")
    }


def factor(text):
    """A reply that rewrites one file of the skill in tests/skills."""
    return f"```\n=== FILE: lib/factor.py ===\nFACTOR = {text}\n```\n"
