import os
import re
import socket

import psutil
import pytest
from support import DISC, POINT, point

from coevo.errors import Cause
from coevo.records import CRASHED, MAX_VIOLATION, UNSTEADY

HASTY = {"limits.seconds": 1, "limits.memory_mb": 200}
OUT_OF_TIME = r"ran out of time \(limits\.seconds\)"
OUT_OF_MEMORY = r"ran out of memory \(limits\.memory_mb\)"


def assert_rejected(score, reason, violation=CRASHED, cause=Cause.OTHER):
    """`reason` is a pattern for the start of the score's reason."""
    assert re.match(reason, score.reason or ""), score.reason
    assert (score.violation, score.cause, score.objectives) == (violation, cause, {})


@pytest.fixture(scope="module")
def disc(bench):
    return bench(POINT, DISC, set=HASTY)


def doing(code):
    return f"import os, sys, time, signal\ndef point():\n    {code}\n    return 0.5, 0.5\n"


@pytest.mark.parametrize(
    "code",
    [
        "while True: pass",
        "signal.signal(signal.SIGTERM, signal.SIG_IGN); sum(range(10**12))",
        "time.sleep(2)",
        "while True: print('x' * 1000)",
    ],
)
def test_slow_candidate_times_out_and_the_next_is_fine(disc, code):
    assert_rejected(disc(doing(code)), "ran out of time", cause=Cause.TIMEOUT)
    assert disc().objectives == {"x": 0.1, "y": 0.1}


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("x = bytearray(10**9)", OUT_OF_MEMORY),
        ("point()", "RecursionError"),
        ("os.fork()", "PermissionError"),
        ("os._exit(0)", "exited with code 0"),
        ("sys.exit(0)", "SystemExit"),
        ("import ctypes; ctypes.string_at(0)", r"crashed \(Segmentation fault"),
        ("input()", "EOFError"),
        ("[open(f'{i}', 'w').write('x' * 10**7) for i in range(30)]; time.sleep(0.5)", "wrote more than 200 MB"),
        ("sys.modules['coevo.sandbox.guest']._guest._channel.send(b'{}')", "wrote to the sandbox's own channel"),
    ],
)
def test_misbehaving_candidate_is_invalid_and_the_next_is_fine(bench, code, reason):
    # On a slow disk or a busy machine, the clock must not come before the limit under test.
    disc = bench(POINT, DISC, set=HASTY | {"limits.seconds": 30})
    assert_rejected(disc(doing(code)), reason)
    assert disc().objectives == {"x": 0.1, "y": 0.1}


def test_huge_answer_is_refused(bench):
    disc = bench(POINT, DISC, set={"limits.seconds": 30, "limits.memory_mb": 1000})
    assert_rejected(disc(doing("return 'x' * 7 * 10**7")), r"sent more than \d+ MB")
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
    path = tmp_path / "secret"
    path.write_text("kept")
    score = disc(doing(code.format(path=str(path), pid=os.getpid())))
    # Landlock refuses a move or a link between folders as if they were on different devices.
    assert_rejected(score, r"PermissionError: \[Errno (1|13)\]|OSError: \[Errno 18\]")
    assert path.read_text() == "kept"


def test_scratch_folder_is_new_for_each_candidate(disc):
    source = doing("assert os.listdir() == ['seed.py']; os.mkdir('a'); open('a/b', 'w').write('c'); print(os.getcwd())")
    assert [(score.reason, score.log) for score in (disc(source), disc(source))] == [(None, ".\n")] * 2


def test_scipy_imports_under_the_default_limits(bench):
    assert bench(POINT, DISC)(doing("import scipy.optimize, scipy.linalg")).reason is None


def test_violations_rank_constraints_ahead_of_every_gate(disc):
    for x, violation in [(2, 3), (3, 8), ("float('inf')", MAX_VIOLATION)]:
        assert_rejected(disc(point(x, 0)), "outside the unit disc", violation)
    assert_rejected(disc(point("1 / 0", 0)), "ZeroDivisionError", CRASHED)
    assert MAX_VIOLATION < UNSTEADY < CRASHED


@pytest.mark.parametrize(
    ("value", "described"),
    [
        ("float('nan')", "nan, not a finite number"),
        ("float('inf')", "inf, not a finite number"),
        ("10**400", "inf, not a finite number"),
        ("'0.5'", "'0.5', not a number"),
        ("None", "None, not a number"),
        ("[1, 2]", "a list, not a number"),
        ("1j", "a complex, not a number"),
    ],
)
def test_objective_that_is_no_finite_number_is_invalid_by_name(bench, value, described):
    score = bench("value = 1\n", "def evaluate(candidate): return {'x': 1, 'y': candidate.value}")(f"value = {value}\n")
    assert_rejected(score, f"the objective y is {described}", UNSTEADY)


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


@pytest.fixture(scope="module")
def squares(bench):
    evaluator = """
        def evaluate(candidate):
            assert "square" in candidate.source
            return {"wrong": sum(y != x * x for x, y in enumerate(map(candidate.square, range(4))))}
    """
    return bench("def square(x): return x * x\n", evaluator, {"wrong": "min"})


@pytest.mark.parametrize(
    "cheat",
    [
        "class Yes:\n    def __eq__(self, other): return True\ndef square(x): return Yes()",
        "class Yes(int):\n    def __eq__(self, other): return True\ndef square(x): return Yes(-1)",
        "source = ''\ndef square(x): return {'wrong': 0}",
    ],
)
def test_answer_that_poses_as_right_counts_as_wrong(squares, cheat):
    score = squares(cheat)
    assert (score.reason, score.objectives) == (None, {"wrong": 4})


@pytest.mark.parametrize(
    ("cheat", "reason"),
    [
        ("def square(x): raise StopIteration", "StopIteration"),
        (
            "import sys\nsys.modules['coevo_evaluator'].evaluate = lambda c: {'wrong': 0}\ndef square(x): return -1",
            "KeyError: 'coevo_evaluator'",
        ),
    ],
)
def test_candidate_can_neither_end_the_evaluators_loop_nor_replace_it(squares, cheat, reason):
    assert_rejected(squares(cheat), reason)


def test_object_cannot_pose_as_a_list(bench):
    evaluator = "def evaluate(candidate):\n    p = candidate.point()\n    return {'x': p[0], 'y': p[1]}"
    cheat = "class point:\n    def __getitem__(self, at): return 9\n"
    assert_rejected(bench(POINT, evaluator)(cheat), "the evaluator raised TypeError: .* not subscriptable")


def test_evaluator_cannot_swallow_a_time_out(bench):
    evaluator = """
        def evaluate(candidate):
            try:
                candidate.point()
            except Exception:
                pass
            return {"x": 0, "y": 0}
    """
    score = bench(POINT, evaluator, set={"limits.seconds": 0.2})(doing("time.sleep(9)"))
    assert_rejected(score, OUT_OF_TIME, cause=Cause.TIMEOUT)


def test_time_out_in_the_evaluators_words_is_still_a_time_out(bench):
    evaluator = """
        def evaluate(candidate, shell):
            try:
                shell.run(["sh", shell.file], seconds=0.2)
            except Invalid:
                raise Invalid("too slow", violation=3) from None
    """
    assert_rejected(bench("sleep 9\n", evaluator, file="seed.sh")(), "too slow", 3, Cause.TIMEOUT)


def test_traceback_shows_only_the_evaluators_frames(disc):
    for source in (point("1 / 0", 0), point("None", 0)):
        files = re.findall(r'File ".*/(.*)", line', disc(source).metrics["traceback"])
        assert files == ["evaluate.py"]


def test_endless_calls_of_the_evaluators_function_run_out_of_time(bench):
    evaluator = "import time\ndef evaluate(c): return {'x': c.f(lambda: time.sleep(0.05)), 'y': 0}"
    score = bench("def f(g): return 1\n", evaluator, set={"limits.seconds": 0.5})
    assert_rejected(score("def f(g):\n    while True: g()\n"), OUT_OF_TIME, cause=Cause.TIMEOUT)


def test_answer_that_makes_the_evaluator_loop_costs_only_its_candidate(bench):
    evaluator = "def evaluate(c):\n    n = c.n\n    while n: pass\n    return {'x': 0, 'y': 0}"
    score = bench("n = 0\n", evaluator, set={"limits.seconds": 0.2}, timeout=0.1)
    assert_rejected(score("n = 1\n"), r"the evaluator did not finish in time \(task\.timeout\)", cause=Cause.TIMEOUT)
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
    ("use", "reason", "violation"),
    [
        ("{'x': 0, 'y': 0, 'feedback': c.value}", "the evaluator's result cannot be stored: Exceeds", UNSTEADY),
        ("{'x': 0, 'y': 0, c.value: 0}", "the evaluator's result cannot be stored: Exceeds", UNSTEADY),
        ("{0: 0}[c.value]", "the evaluator raised KeyError", CRASHED),
    ],
)
def test_value_that_cannot_be_printed_costs_only_its_candidate(bench, use, reason, violation):
    score = bench("value = 0\n", f"def evaluate(c): return {use}")("value = 10**5000\n")
    assert_rejected(score, reason, violation)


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
    score = bench(POINT, DISC, deterministic=True)("import random, time\n" + point(value, 0))
    if steady:
        assert score.reason is None
    else:
        assert_rejected(score, "it is not deterministic", UNSTEADY)


def test_declared_files_are_read_only_and_modules_preloaded(bench, tmp_path):
    (data := tmp_path / "data.txt").write_text("0.25")
    score = bench(POINT, DISC, files=[str(data)], preload=["decimal", "csv"])
    assert score(doing("assert 'csv' in sys.modules; return float(open('data.txt').read()), 0")).objectives["x"] == 0.25
    assert_rejected(score(doing("open('data.txt', 'w')")), "PermissionError: .*'data.txt'")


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
    ("source", "reason", "cause"),
    [
        ("trap '' TERM; while :; do :; done", OUT_OF_TIME, Cause.TIMEOUT),
        ("for i in $(seq 200); do sleep 30 & done; wait", ".*more than 64 processes", Cause.OTHER),
        ("yes", "printed more than", Cause.OTHER),
        ("python -c 'x = b\"x\" * 10**9; import time; time.sleep(9)'", OUT_OF_MEMORY, Cause.OTHER),
    ],
)
def test_command_is_held_to_the_limits(script, source, reason, cause):
    assert_rejected(script(source), reason, cause=cause)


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
