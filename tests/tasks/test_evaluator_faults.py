"""A passing fault of the evaluator is held against no candidate, and no candidate can pose as one."""

import pytest
from support import BARE, DISC, POINT, TASK, fenced, outcome, point, run_task, varied, write_files

import coevo

SHORT = TASK | {"search.generations": 2}


def breaking(server, flag):
    def script(request):
        flag.touch()
        return varied(request)

    server.script = script


@pytest.mark.parametrize(
    "fault",
    [
        "OSError(28, 'No space left on device')",
        "OSError('No space left on device')",
        "ConnectionRefusedError('the database is down')",
        "RuntimeError('CUDA out of memory')",
        "Invalid('gcc: No space left on device')",
    ],
)
def test_fault_stops_the_run_and_resume_scores_what_was_paid_for(tmp_path, server, fault):
    server.script, flag = varied, tmp_path / "broken"
    whole = run_task(tmp_path / "a", POINT, DISC, set=SHORT, server=server)
    server.requests.clear()
    breaking(server, flag)
    evaluator = DISC.replace("    x, y", f"    if __import__('os').path.exists({str(flag)!r}): raise {fault}\n    x, y")
    with pytest.raises(coevo.RunFailed, match="through no fault of the candidate"):
        run_task(tmp_path / "b", POINT, evaluator, set=SHORT, server=server)
    flag.unlink()
    server.script = varied
    assert outcome(coevo.resume(tmp_path / "b/run", workers=1, quiet=True).path) == outcome(whole.path)
    assert len(server.requests) == whole.usage["calls"]


@pytest.mark.parametrize("fault", ["raise OSError(28, 'No space left on device')", "return {'error': TEXT}"])
def test_fault_of_a_peers_evaluator_stops_the_run(tmp_path, server, fault):
    evaluator = f"""
        import os, runpy
        TEXT = "[Errno 28] No space left on device"
        def evaluate(path):
            if os.path.exists("data/broken"):
                {fault}
            return {{"combined_score": runpy.run_path(path)["point"]()[0]}}
    """
    task = write_files(tmp_path / "task", {"initial_program.py": POINT, "evaluator.py": evaluator, "data/x": ""})
    breaking(server, task / "data/broken")
    with pytest.raises(coevo.RunFailed, match="No space left"):
        coevo.run(task, tmp_path / "run", model="m", base_url=server.url, set=BARE | {"search.proposals": 4})
    (task / "data/broken").unlink()
    server.script = varied
    assert "No space" not in str(coevo.resume(tmp_path / "run", quiet=True).programs)


@pytest.mark.parametrize(
    "source",
    [
        "def point():\n    raise OSError(28, 'No space left on device')\n",
        point("'No space left on device'", 0),
        point("-" * 20_000 + "1", 0),
        point("(" * 5000 + "1" + ")" * 5000, 0),
        point("+".join(["0"] * 20_000), 0),
    ],
    ids=["raises", "returns", "minuses", "brackets", "sum"],
)
def test_poisonous_program_is_rejected_and_the_run_goes_on(tmp_path, server, source):
    server.script = lambda request: fenced(source if len(server.requests) == 1 else point(0.5, 0.5))
    evaluator = DISC.replace("= candidate.point()", "= map(float, candidate.point())")
    run = run_task(tmp_path, POINT, evaluator, set={"model.concurrency": 1}, server=server)
    assert (run.status, run.programs[1]["valid"], run.front[0]["objectives"]["x"]) == ("finished", False, 0.5)
