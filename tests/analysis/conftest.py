from contextlib import closing

import pytest
from support import BARE, GAME, ScriptedServer, varied
from toy_games import SMALL_TOY, experiment

import coevo
from coevo.config.settings import TaskSettings
from coevo.records import Program, Reply, Request, Score, Slot
from coevo.runs.store import Store

MOODY = """\
import random
willing = random.random() < 0.5
def act(obs):
    return go_to(obs, "goal") if willing else LEFT
"""


@pytest.fixture(scope="session")
def played(tmp_path_factory):
    """A game with scripted replies, whose payoffs differ."""
    held_out = {"game.held_out": ["MiniGrid-DoorKey-5x5-v0", "MiniGrid-Empty-5x5-v0"], "game.held_out_episodes": 6}
    settings = GAME | held_out | {"game.rounds": 3, "game.policy.archive": "first"} | dict.fromkeys(BARE, True)
    seed = tmp_path_factory.mktemp("seed") / "policy.py"
    seed.write_text(MOODY)
    settings["game.policy.seed"] = str(seed)
    with ScriptedServer() as server:
        server.script, folder = varied, tmp_path_factory.mktemp("runs") / "ein Lauf é #1?"
        run = coevo.run("maze", folder, model="m", base_url=server.url, set=settings, quiet=True)
    assert len(set(run.payoff.ravel())) > 2
    return run


@pytest.fixture(scope="session", params=["Hiding", "Outbidding"])
def toy_game(request, tmp_path_factory):
    """A game with real payoffs and no levels, with figures and a report: one of two sides, and a symmetric one."""
    folder = tmp_path_factory.mktemp("toy")
    settings = SMALL_TOY | dict.fromkeys(BARE, True)
    return coevo.run(experiment(folder, request.param), folder / "run", set=settings, quiet=True)


@pytest.fixture
def stored(tmp_path):
    """Writes a task's run from its programs' points: the seed's first, and a reason in place of an invalid one's."""

    def write(points, name="run", objectives=None, tokens=0, status="finished", source=None, facts=None, **settings):
        objectives = objectives or {"x": "max", "y": "max"}
        task = {"seed": "seed.py", "evaluator": "evaluate.py", "objectives": objectives} | settings.pop("task", {})
        programs = []
        for at, point in enumerate(points):
            score = (
                Score(reason=point, violation=1)
                if isinstance(point, str)
                else Score(dict(zip(objectives, point, strict=True)))
            )
            text = source(at) if source else f"# {name}\nvalue = {point!r}\n"
            parents = (programs[at // 2].id,) if at else ()
            programs.append(
                Program(Slot(min(at, 1), "program", at), {"seed.py": text}, parents, "mutate" if at else "seed", score)
            )
        with closing(Store(tmp_path / name)) as store, store.creating():
            store.set(settings=TaskSettings.model_validate({"task": task, **settings}).model_dump(), status=status)
            store.set(experiment="made", version="0", packages={}, sandbox={}, origins={}, files=[], inherited=[])
            store.set(**{"held_out": []} | (facts or {}))
            store.add_programs(programs, 1)
            for program in programs[1:] if tokens else ():
                request = Request(f"Improve {program.parents[0]}", (program.id, "propose", 0), 0)
                store.add_call(request, Reply(f"Here: {program.source}", "scripted", tokens - 1, 1))
        return coevo.open(tmp_path / name)

    return write
