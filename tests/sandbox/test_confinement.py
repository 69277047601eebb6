import os
import socket
import sys

import pytest
from coevo.environments.levels.episodes import Play
from coevo.environments.maze._domain import Maze
from support import ROOM

from coevo import BadInput
from coevo.game.spec import DomainSpec


def fresh_maze(confine=True):
    return Maze(DomainSpec("maze", confine=confine))


def attempt(maze, code):
    """Why a policy that runs `code` lost; "allowed" if the code ran through."""
    source = f"import os\ndef act(obs):\n    {code}\n    raise RuntimeError('allowed')"
    return maze.score(source, [(0, maze.admit(ROOM, [0]).levels[0])], Play())[0].reason.partition(" (line")[0]


@pytest.mark.parametrize(
    "code",
    [
        "open({path!r}).read()",
        "open({path!r}, 'w')",
        "open({path!r} + '.new', 'w')",
        "os.listdir(os.path.dirname({path!r}))",
        "os.remove({path!r})",
        "os.truncate({path!r}, 0)",
        "os.chmod({path!r}, 0)",
        "os.rename({path!r}, {path!r} + '.new')",
        "open('/proc/{pid}/environ').read()",
        "os.kill(os.getpid(), 0)",
        "os.fork()",
        "os.setsid()",
        "import resource; resource.prlimit(0, resource.RLIMIT_AS, (-1, -1))",
    ],
)
def test_files_and_processes_are_out_of_reach(maze, tmp_path, code):
    (path := tmp_path / "secret").write_text("kept")
    mode = path.stat().st_mode
    assert attempt(maze, code.format(path=str(path), pid=os.getpid())).startswith("PermissionError")
    assert (list(tmp_path.iterdir()), path.read_text(), path.stat().st_mode) == ([path], "kept", mode)


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
def test_own_listener_on_loopback_is_out_of_reach(maze, kind):
    with socket.socket(socket.AF_INET, kind) as listener:
        listener.bind(("127.0.0.1", 0))
        code = f"import socket; socket.socket(socket.AF_INET, {int(kind)}).connect({listener.getsockname()})"
        assert attempt(maze, code).startswith("PermissionError")


def test_child_does_not_inherit_the_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-for-this-test")
    assert attempt(fresh_maze(), "os.environ['OPENAI_API_KEY']").startswith("KeyError")


def test_sandbox_off_confines_nothing_and_says_so(tmp_path):
    maze = fresh_maze(confine=False)
    assert attempt(maze, f"open({str(tmp_path / 'made')!r}, 'w')") == "RuntimeError: allowed"
    assert not maze.sandbox.protections()["files"]


def hide(monkeypatch, folder, *modules):
    for module in modules:
        (folder / f"{module}.py").write_text("raise ImportError")
    monkeypatch.setattr(sys, "path", [str(folder), *sys.path])


def test_without_landlock_seccomp_forbids_opening_any_file(monkeypatch, tmp_path):
    hide(monkeypatch, tmp_path, "nono_py")
    maze = fresh_maze()
    assert attempt(maze, f"open({str(tmp_path / 'nono_py.py')!r})").startswith("PermissionError")
    assert attempt(maze, "import heapq, collections, numpy") == "RuntimeError: allowed"
    assert [name for name, holds in maze.sandbox.protections().items() if not holds] == ["imports"]


@pytest.mark.parametrize("missing", [["pyseccomp"], ["pyseccomp", "nono_py"]])
def test_nothing_runs_unconfined_unless_asked(monkeypatch, tmp_path, missing):
    hide(monkeypatch, tmp_path, *missing)
    with pytest.raises(BadInput, match="--sandbox off"):
        fresh_maze().admit(ROOM, [0])
