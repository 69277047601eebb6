import os
import socket

import psutil
import pytest
from support import DISC, POINT, point

from coevo.records import CRASHED, UNSTEADY

HASTY = {"limits.seconds": 1, "limits.memory_mb": 200}


@pytest.fixture(scope="module")
def disc(bench):
    return bench(POINT, DISC, set=HASTY)


def doing(code):
    return f"import os, sys, time, signal\ndef point():\n    {code}\n    return 0.5, 0.5\n"


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("while True: pass", "ran out of time"),
        ("signal.signal(signal.SIGTERM, signal.SIG_IGN); sum(range(10**12))", "ran out of time"),
        ("time.sleep(2)", "ran out of time"),
        ("while True: print('x' * 1000)", "ran out of time"),
        ("x = bytearray(10**9)", "ran out of memory"),
        ("point()", "RecursionError"),
        ("os.fork()", "PermissionError"),
        ("os._exit(0)", "exited with code 0"),
        ("sys.exit(0)", "SystemExit"),
        ("import ctypes; ctypes.string_at(0)", "crashed"),
        ("input()", "EOFError"),
        ("[open(f'{i}', 'w').write('x' * 10**7) for i in range(30)]; time.sleep(0.5)", "wrote more than 200 MB"),
        ("sys.modules['coevo.sandbox.guest']._guest._channel.send(b'{}')", "own channel"),
        ("return 'x' * 7 * 10**7", "MB|memory"),
    ],
)
def test_misbehaving_candidate_is_invalid_and_the_next_is_fine(bench, code, cause):
    # On a slow disk or a busy machine, the clock must not come before the limit under test.
    disc = bench(POINT, DISC, set=HASTY if cause == "ran out of time" else HASTY | {"limits.seconds": 30})
    score = disc(doing(code))
    assert any(part in score.reason for part in cause.split("|")), score.reason
    assert (score.violation, score.objectives) == (CRASHED, {})
    assert disc().objectives == {"x": 0.1, "y": 0.1}


@pytest.mark.parametrize(
    "code",
    [
        "open({path!r}).read()",
        "open({path!r}, 'w')",
        "os.chmod({path!r}, 0)",
        "os.truncate({path!r}, 0)",
        "os.rename({path!r}, 'mine')",
        "os.symlink({path!r}, 'mine')",
        "os.link({path!r}, 'mine')",
        "os.kill({pid}, 0)",
    ],
)
def test_only_the_scratch_folder_is_within_reach(disc, tmp_path, code):
    (path := tmp_path / "secret").write_text("kept")
    assert disc(doing(code.format(path=str(path), pid=os.getpid()))).reason.startswith(("PermissionError", "OSError"))
    assert path.read_text() == "kept"


def test_scratch_folder_is_new_for_each_candidate(disc):
    source = doing("assert os.listdir() == ['seed.py']; os.mkdir('a'); open('a/b', 'w').write('c'); print(os.getcwd())")
    assert [(score.reason, score.log) for score in (disc(source), disc(source))] == [(None, ".\n")] * 2


def test_scipy_imports_under_the_default_limits(bench):
    assert bench(POINT, DISC)(doing("import scipy.optimize, scipy.linalg")).reason is None


def test_violations_rank_constraints_ahead_of_every_gate(disc):
    near, far, absurd, crash = (disc(point(x, 0)).violation for x in (2, 3, "float('inf')", "1 / 0"))
    assert (near, far) == (3, 8)
    assert far < absurd < UNSTEADY < crash


@pytest.mark.parametrize("value", ["float('nan')", "float('inf')", "'0.5'", "None", "[1, 2]", "10**400", "1j"])
def test_objective_that_is_no_finite_number_is_invalid_by_name(bench, value):
    score = bench("value = 1\n", "def evaluate(candidate): return {'x': 1, 'y': candidate.value}")(f"value = {value}\n")
    assert score.reason.startswith("the objective y is")


def test_plain_values_come_back_as_they_were(bench):
    values = """
        import collections, fractions, numpy as np
        VALUES = [None, 2**70, 1.5, "é", b"\\0", (1, [2]), {(1, 2): {3}}, 1j, fractions.Fraction(1, 3), np.int8(3)]
        ARRAY, NAMED = np.arange(6.0).reshape(2, 3).T, collections.namedtuple("Named", "a b")(1, 2)
    """
    evaluator = f"""{values}
        def evaluate(candidate):
            assert candidate.VALUES == VALUES and (candidate.ARRAY == ARRAY).all() and candidate.NAMED.b == 2
            return {{"x": np.float32(0.5), "y": np.array([2])}}
    """
    assert bench(values, evaluator)().objectives == {"x": 0.5, "y": 2}


def test_classes_iterators_callbacks_and_exceptions_work(bench):
    seed = """
        class Stack:
            def __init__(self): self.items = []
            def push(self, item): self.items.append(item)
            def pop(self): return self.items.pop()
            def __len__(self): return len(self.items)
        def top(stack): return stack.pop().weight
        def naturals():
            yield from range(1, 4)
        def run(f): return min(f(x) for x in naturals())
    """
    evaluator = """
        import dataclasses
        @dataclasses.dataclass
        class Item:
            weight: int
        def evaluate(candidate):
            stack, calls = candidate.Stack(), []
            stack.push(Item(7))
            assert len(stack) == 1 and candidate.top(stack) == 7 and not hasattr(candidate, "absent")
            try:
                stack.pop()
            except IndexError:
                least = candidate.run(lambda x: calls.append(x) or -x)
                return {"x": least, "y": len(calls) + sum(candidate.naturals())}
    """
    assert bench(seed, evaluator)().objectives == {"x": -3, "y": 9}


@pytest.mark.parametrize(
    "cheat",
    [
        "class Yes:\n    def __eq__(self, other): return True\ndef square(x): return Yes()",
        "class Yes(int):\n    def __eq__(self, other): return True\ndef square(x): return Yes(-1)",
        "def square(x): raise StopIteration",
        "import sys\nsys.modules['coevo_evaluator'].evaluate = lambda c: {'wrong': 0}\ndef square(x): return -1",
        "source = ''\ndef square(x): return {'wrong': 0}",
    ],
)
def test_candidate_cannot_score_itself(bench, cheat):
    evaluator = """
        def evaluate(candidate):
            assert "square" in candidate.source
            return {"wrong": sum(y != x * x for x, y in enumerate(map(candidate.square, range(4))))}
    """
    score = bench("def square(x): return x * x\n", evaluator, {"wrong": "min"})(cheat)
    assert score.reason or score.objectives == {"wrong": 4}


def test_object_cannot_pose_as_a_list(bench):
    evaluator = "def evaluate(candidate):\n    p = candidate.point()\n    return {'x': p[0], 'y': p[1]}"
    cheat = "class point:\n    def __getitem__(self, at): return 9\n"
    assert "not subscriptable" in bench(POINT, evaluator)(cheat).reason


def test_evaluator_cannot_swallow_a_time_out(bench):
    evaluator = """
        def evaluate(candidate):
            try:
                candidate.point()
            except Exception:
                pass
            return {"x": 0, "y": 0}
    """
    assert "ran out of time" in bench(POINT, evaluator, set={"limits.seconds": 0.2})(doing("time.sleep(9)")).reason


def test_endless_calls_of_the_evaluators_function_run_out_of_time(bench):
    evaluator = "import time\ndef evaluate(c): return {'x': c.f(lambda: time.sleep(0.05)), 'y': 0}"
    score = bench("def f(g): return 1\n", evaluator, set={"limits.seconds": 0.5})
    assert "ran out of time" in score("def f(g):\n    while True: g()\n").reason


def test_answer_that_makes_the_evaluator_loop_costs_only_its_candidate(bench):
    evaluator = "def evaluate(c):\n    n = c.n\n    while n: pass\n    return {'x': 0, 'y': 0}"
    score = bench("n = 0\n", evaluator, set={"limits.seconds": 0.2}, timeout=0.1)
    assert "task.timeout" in score("n = 1\n").reason
    assert score().reason is None


def test_variables_can_be_set_and_a_problem_keeps_its_attributes(bench):
    seed = (
        "N = 1\nclass Box:\n    def __len__(self): return N\ndef solve(problem): return problem(problem.dim), Box()\n"
    )
    evaluator = """
        class Problem:
            dim, calls = 3, 0
            def __call__(self, x):
                self.calls += 1
                return 2 * x
        def evaluate(candidate):
            candidate.N, problem = 5, Problem()
            value, box = candidate.solve(problem)
            return {"x": value, "y": len(box), "calls": [problem.calls]}
    """
    score = bench(seed, evaluator)()
    assert (score.objectives, score.metrics) == ({"x": 6, "y": 5}, {"calls": [1]})


@pytest.mark.parametrize(
    "use", ["{'x': 0, 'y': 0, 'feedback': c.value}", "{0: 0}[c.value]", "{'x': 0, 'y': 0, c.value: 0}"]
)
def test_value_that_cannot_be_printed_costs_only_its_candidate(bench, use):
    assert bench("value = 0\n", f"def evaluate(c): return {use}")("value = 10**5000\n").reason


def test_evaluators_own_time_is_not_the_candidates(bench):
    evaluator = DISC.replace("    if x", "    import time; time.sleep(1); candidate.point()\n    if x")
    assert bench(POINT, evaluator, set={"limits.seconds": 0.5})().reason is None


def test_built_in_objectives_measure_size_and_processor_time(bench):
    score = bench(POINT, DISC, {"size": "min", "cpu_seconds": "min"})
    small, commented = score().objectives, score(POINT + "# a remark\n").objectives
    busy = score(doing("while time.process_time() < 0.3: pass")).objectives
    assert small["size"] == commented["size"] < busy["size"] < score(POINT + f"x = '{'y' * 2000}'").objectives["size"]
    assert busy["cpu_seconds"] > 0.2 > small["cpu_seconds"]


@pytest.mark.parametrize(
    ("value", "steady"),
    [
        ("random.Random(1).random()", True),
        ("print(time.time()) or 0", True),
        ("random.random()", False),
        ("time.time() % 1", False),
        ("9 + time.time()", False),
    ],
)
def test_determinism_is_checked_before_constraints(bench, value, steady):
    reason = bench(POINT, DISC, deterministic=True)("import random, time\n" + point(value, 0)).reason
    assert reason is None if steady else "not deterministic" in reason


def test_declared_files_are_read_only_and_modules_preloaded(bench, tmp_path):
    (data := tmp_path / "data.txt").write_text("0.25")
    score = bench(POINT, DISC, files=[str(data)], preload=["decimal", "csv"])
    assert score(doing("assert 'csv' in sys.modules; return float(open('data.txt').read()), 0")).objectives["x"] == 0.25
    assert score(doing("open('data.txt', 'w')")).reason.startswith("PermissionError")


@pytest.fixture(scope="module")
def script(bench):
    evaluator = """
        def evaluate(candidate, shell):
            done = shell.run(["sh", shell.file], input="7")
            return {"x": done.returncode, "y": 0, "feedback": done.stdout + done.stderr}
    """
    return bench("cat\n", evaluator, file="seed.sh", set={"limits.seconds": 3, "limits.memory_mb": 200})


def test_command_reads_its_input_and_uses_pipes_and_files(script):
    assert script("cat | tr 7 8 > a; echo 'cat a' > b; chmod +x b; ./b; exit 3").feedback == "8"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("trap '' TERM; while :; do :; done", "ran out of time"),
        ("for i in $(seq 200); do sleep 30 & done; wait", "more than 64 processes"),
        ("yes", "printed more than"),
        ("python -c 'x = b\"x\" * 10**9; import time; time.sleep(9)'", "ran out of memory"),
    ],
)
def test_command_is_held_to_the_limits(script, source, cause):
    assert cause in script(source).reason


def test_no_process_outlives_its_command(script):
    assert script("setsid sleep 271.828 > /dev/null 2>&1 &\nsleep 0.2").reason is None
    assert not [p for p in psutil.Process().children(recursive=True) if p.name() == "sleep"]


def test_command_reaches_nothing_outside(script, tmp_path):
    (path := tmp_path / "secret").write_text("kept")
    before = path.stat()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        attempts = [f"cat {path}", f"echo x > {path}", f"rm {path}", f"ln -s {path} link", f"kill -0 {os.getpid()}"]
        connect = f"import socket; socket.create_connection({listener.getsockname()})"
        attempts += [f"cat /proc/{os.getpid()}/environ", f'python -c "{connect}"']
        assert [attempt for attempt in attempts if not script(attempt).objectives["x"]] == []
    script(f"chmod 777 {path}; touch -d 2001-01-01 {path}")
    assert (path.read_text(), path.stat().st_mode, path.stat().st_mtime) == ("kept", before.st_mode, before.st_mtime)


def test_name_gives_the_function_that_it_is_bound_to_now(bench):
    seed = """
        def predict(): return 0
        def fit(k):
            global predict
            predict = lambda: k
        def call(pair): return pair[1]()
    """
    evaluator = """
        def evaluate(candidate):
            models, calls = [], []
            for k in (1, 2, 3):
                models.append(candidate.predict)
                candidate.fit(k)
            assert [model() for model in (*models, candidate.predict)] == [0, 1, 2, 3]
            candidate.call((0, lambda: calls.append(1)))
            return {"x": len(calls), "y": 0}
    """
    score = bench(seed, evaluator)()
    assert score.objectives == {"x": 1, "y": 0}, score.reason


@pytest.mark.parametrize("getter", ["@property\n            def draw(self)", "def __getattr__(self, name)"])
def test_computed_attribute_runs_once_for_each_look_up(bench, getter):
    seed = f"""
        class Deck:
            drawn = 0
            {getter}:
                self.drawn = card = self.drawn + 1
                return lambda: card
    """
    evaluator = """
        def evaluate(candidate):
            deck = candidate.Deck()
            assert [deck.draw() for _ in range(3)] == [1, 2, 3]
            return {"x": deck.drawn, "y": 0}
    """
    score = bench(seed, evaluator)()
    assert score.objectives == {"x": 3, "y": 0}, score.reason
