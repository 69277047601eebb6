import errno
import fcntl
import hashlib
import json
import os
import shutil
import sys
import tarfile
import threading
from functools import partial
from itertools import count
from pathlib import Path

import pytest
from support import BARE, cli, factor

import coevo
from coevo.config.locating import shipped
from coevo.records import Score
from coevo.runs.verdict import verdict
from coevo.tasks import versions

MEMORISED = "```\n=== FILE: main.py ===\ndef scale(x):\n    return {1: 3, 2: 6, 3: 9, 4: 12}.get(x, x)\n```"


def tree(path):
    return {
        str(p.relative_to(path)): (p.read_bytes(), p.stat().st_mode) for p in (path, *path.rglob("*")) if p.is_file()
    }


@pytest.mark.slow
def test_offline_search_improves_the_shipped_skill_on_held_out_cases_under_nsga2_too(tmp_path):
    coevo.new(tmp_path / "mine", from_="skill")
    settings = BARE | {"search.strategy": "nsga2", "search.generations": 10, "task.retests": 0}
    settings |= {"task.objectives": ["accuracy", "size"]}  # with a time among them, no two runs are alike
    result = coevo.promote(coevo.run(tmp_path / "mine", tmp_path / "run", set=settings, quiet=True), quiet=True)
    assert (result["status"], result["held_out"]["accuracy"]["difference"]["low"] > 0.1) == ("promoted", True)


@pytest.mark.parametrize("strategy", ["elitist", "nsga2"])
def test_champion_that_only_overfits_is_refused(strategy, run, live):
    before = tree(live.parent / "skill")
    result = run(MEMORISED, set={"search.strategy": strategy}, objectives={"accuracy": "max"})
    assert result.champion["objectives"] == {"accuracy": 1}
    refusal = cli("promote", result.path)
    assert (refusal.returncode, "Refused" in refusal.stdout, tree(live)) == (1, True, before)


def scores(*rows):
    return [Score({"accuracy": accuracy, "time": time}) for accuracy, time in rows]


@pytest.mark.parametrize(
    ("champion", "better"),
    [
        (scores((0.6, 1), (0.8, 1), (0.7, 1)), True),
        (scores((0.9, 1), (0.3, 1), (0.7, 1)), False),  # better on average, by luck
        (scores((0.5, 0.95), (0.7, 0.95), (0.6, 0.95)), False),  # within the noise of timing
        (scores((0.5, 0.5), (0.7, 0.5), (0.6, 0.5)), True),
        (scores((0.45, 0.01), (0.65, 0.01), (0.55, 0.01)), False),  # fitter, by being quick to be wrong
        ([*scores((1, 1), (1, 1)), Score(reason="crash")], False),
    ],
)
@pytest.mark.parametrize("weights", [{}, {"accuracy": 0.4, "time": 0.3}])
def test_verdict(champion, better, weights):
    live = scores((0.5, 1), (0.7, 1), (0.6, 1))
    assert verdict(live, champion, {"accuracy": "max", "time": "min"}, weights, ["time"]).better is better


def test_promotion_keeps_all_else_and_is_undone_step_by_step(run, live):
    (live / "lib/factor.py").chmod(0o751)
    result = run(
        factor("type('F', (), {'__mul__': lambda _, x: 3 * x * (x < 20)})()"), factor(3) + "=== DELETE: SKILL.md ==="
    )
    (live / "prompts/ask.md").write_text("edited since")
    (live.parent / "shared.md").write_text("elsewhere")
    (live / "link.md").symlink_to("../shared.md")
    states = [tree(live)]
    assert (coevo.promote(result, dry_run=True, quiet=True)["status"], tree(live)) == ("qualified", states[0])
    first = coevo.promote(result, quiet=True)
    assert first["changes"] == {"lib/factor.py": "changed"}
    assert tree(live.parent / first["kept"]) | {"link.md": states[0]["link.md"]} == states[0]
    states.append(tree(live))
    shown = json.loads(cli("promote", result.path, "--program", "program-1-1", "--json").stdout)
    expected = {name: file for name, file in states[0].items() if name != "SKILL.md"}
    assert (shown["status"], tree(live)) == ("promoted", expected | {"lib/factor.py": (b"FACTOR = 3\n", 0o100751)})
    assert coevo.promote(result, quiet=True)["status"] == "refused"  # the live skill is the better one now
    (live / ".git/HEAD").write_text("committed since")
    (live / "lib/factor.py").write_text("edited since")
    states = [state | {".git/HEAD": tree(live)[".git/HEAD"]} for state in states]
    undone = coevo.promote(live, undo=True)
    assert (tree(live), (live.parent / undone["kept"] / "lib/factor.py").read_text()) == (states[1], "edited since")
    assert (cli("promote", result.path, "--undo").returncode, tree(live)) == (0, states[0])
    with pytest.raises(coevo.BadInput, match="no promotion to undo"):
        coevo.promote(result, undo=True)


@pytest.mark.slow
def test_skill_as_users_keep_it_is_copied_whole_and_promoted_in_its_own_line_ends(run, live, tmp_path, monkeypatch):
    (live / "lib/factor.py").write_bytes(b"FACTOR = 1\r\n")
    for name, text in {"call.sh": 'API_KEY="$1"\n', "results_parser.py": "x = 1\n", "c.yaml": "# none\n"}.items():
        (live / name).write_text(text)
    monkeypatch.setattr(coevo.config.copies, "MAX_FILES", 8)  # hidden files do not count
    result = run(factor(3))
    assert coevo.promote(result, quiet=True)["status"] == "promoted"
    assert (live / "lib/factor.py").read_bytes() == b"FACTOR = 3\r\n"
    assert "results_parser.py" in coevo.replay(result, tmp_path / "again", quiet=True).champion["files"]
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-for-this-test")
    (live / "call.sh").write_text("KEY=made-up-for-this-test\n")
    with pytest.raises(coevo.BadInput, match="holds your API key"):
        run(factor(3))


def test_live_program_that_sometimes_fails_loses_to_its_equal():
    live = [*scores((0.5, 1), (0.7, 1)), Score(reason="crash")]
    for accuracy, better in ((0.7, True), (0.1, False)):
        champion = scores((accuracy - 0.2, 1), (accuracy, 1), (accuracy, 1))
        assert verdict(live, champion, {"accuracy": "max"}, {}, ()).better is better


def killed_at(step, action):
    """In a forked copy, which ends with no clean-up before its nth call into C. Returns whether it got that far."""
    if not (pid := os.fork()):
        calls = count()

        def hook(_, event, function):
            if event == "c_call" and function.__module__ in ("posix", "io", "_io") and next(calls) == step:
                os._exit(9)

        sys.setprofile(hook)
        try:
            action()
        finally:
            os._exit(0 if sys.exc_info()[0] is None else 1)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code in (0, 9)
    return code == 9


def skill_in(parent, folder):
    """The Versions of a new live skill, and the name of its one file, whose text is "old"."""
    name = "a.py" if folder else ""
    file = parent / "skill" / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("old")
    return versions.Versions(parent / "skill"), name


def install(history, name, text):
    return history.install({name: text}, versions.fingerprint(history.live), {})


def install_and_undo(history, name):
    install(history, name, "new")
    history.undo()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("folder", [True, False])
def test_promotion_or_undo_killed_at_any_step_loses_nothing(folder, tmp_path):
    seen = set()
    for step in count():
        history, name = skill_in(tmp_path / str(step), folder)
        file = history.live / name
        killed = killed_at(step, partial(install_and_undo, history, name))
        seen.add(file.read_text() if history.live.exists() else None)
        history.recover()
        assert not list(history.home.glob("*/.aside"))
        if file.read_text() == "new":
            history.undo()
        assert file.read_text() == "old"
        with pytest.raises(coevo.BadInput, match="no promotion to undo"):
            history.undo()
        assert (install(history, name, "new") / name).read_text() == "old"
        shutil.rmtree(history.live.parent)
        if not killed:
            break
    assert seen == ({"old", "new", None} if folder else {"old", "new"})


def interrupted(parent, folder, steps):
    """A promotion from "old" to "new" after one or two of its steps, laid out as every release has done it."""
    history, name = skill_in(parent, folder)
    new = history.home / "1/skill"
    (new / name).parent.mkdir(parents=True)
    (new / name).write_text("new")
    note = {key: {name: hashlib.sha256(text).hexdigest()} for key, text in {"before": b"old", "after": b"new"}.items()}
    new.with_name(".promotion.json").write_text(json.dumps(note))
    set_aside = shutil.move if folder else shutil.copy
    set_aside(history.live, new.with_name(".aside"))
    if steps == 2:
        new.replace(history.live)
    return history, name


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("folder", [True, False])
@pytest.mark.parametrize(("steps", "text"), [(1, "old"), (2, "new")])
def test_interrupted_promotion_is_taken_back_or_finished_even_if_that_is_killed_too(folder, steps, text, tmp_path):
    for step in count():
        history, name = interrupted(tmp_path / str(step), folder, steps)
        killed = killed_at(step, history.recover)
        history.recover()
        assert (history.live / name).read_text() == text
        assert (history.home / "1/skill" / name).read_text() == {"old": "new", "new": "old"}[text]
        if not killed:
            break
    if text == "new":
        assert coevo.promote(history.live, undo=True)["status"] == "undone"
    with pytest.raises(coevo.BadInput, match="no promotion to undo"):
        coevo.promote(history.live, undo=True)
    assert (history.live / name).read_text() == "old"


def test_folder_that_took_the_place_of_one_set_aside_is_not_overwritten(tmp_path):
    history, name = interrupted(tmp_path, folder=True, steps=1)
    history.live.mkdir()
    (history.live / name).write_text("made since")
    with pytest.raises(coevo.BadInput, match=r"moved .* to .*\.aside, and something has taken its place"):
        history.recover()
    assert (history.live / name).read_text() == "made since"
    shutil.rmtree(history.live)
    history.recover()
    assert (history.live / name).read_text() == "old"


@pytest.mark.parametrize("folder", [True, False])
def test_rename_that_fails_leaves_the_old_version_live(folder, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    history, name = skill_in(tmp_path, folder)
    monkeypatch.setattr(Path, "replace", fail)
    with pytest.raises(coevo.RunFailed, match=os.strerror(errno.EIO)):
        install(history, name, "new")
    assert (history.live / name).read_text() == "old"


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_file_system_without_locks_is_named_and_nothing_is_replaced(code, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(code, os.strerror(code))

    history, name = skill_in(tmp_path, folder=True)
    monkeypatch.setattr(fcntl, "flock", fail)
    with pytest.raises(coevo.RunFailed, match=f"cannot lock .*: {os.strerror(code)}"):
        install(history, name, "new")
    assert (history.live / name).read_text() == "old"


def test_promotion_waits_for_one_that_is_under_way(tmp_path):
    history, name = skill_in(tmp_path, folder=True)
    second = threading.Thread(target=install, args=(versions.Versions(history.live), name, "new"))
    with history._locked():
        second.start()
        second.join(0.3)
        assert (history.live / name).read_text() == "old"
    second.join()
    assert (history.live / name).read_text() == "new"


def test_what_cannot_be_promoted_is_named(run, live, tmp_path):
    result = run(factor(3), evaluator="def evaluate(candidate):\n    return {'accuracy': candidate.scale(1)}\n")
    for options, message in [
        ({}, "no parameter `split`"),
        ({"to": live / "main.py"}, "the champion is a folder"),
        ({"to": tmp_path / "nowhere"}, "does not exist"),
        ({"to": shipped()["skill"].parent / "did-you-mean"}, "ships with coevo"),
    ]:
        with pytest.raises(coevo.BadInput, match=message):
            coevo.promote(result, quiet=True, **options)


def test_capsule_is_named_by_its_hash_and_is_the_same_from_anywhere(run, live, tmp_path):
    result = run(factor(2), factor(3))
    result.settings["model"]["prices"] = {"input": 1, "output": 2}
    assert b'"output": 2' in coevo.export(result, capsule=True, out=tmp_path / "priced")[0].read_bytes()
    [path] = coevo.export(result := coevo.open(result.path), capsule=True)
    assert path.name == f"{hashlib.sha256(path.read_bytes()).hexdigest()}.tar"
    assert str(tmp_path).encode() not in path.read_bytes()
    with tarfile.open(path) as archive:
        files = {entry.name: archive.extractfile(entry).read() for entry in archive}
    about = json.loads(files.pop("capsule.json"))
    assert about["files"] == {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    assert (files["program/skill/lib/factor.py"], len(files)) == (b"FACTOR = 3\n", 5)
    assert [(row["id"], row["model"]) for row in about["lineage"]] == [
        ("program-seed", None),
        ("program-1-1", "scripted-1"),
    ]
    assert [row["objectives"]["accuracy"]["value"] for row in about["scores"]["held_out"]] == [1, 0]
    shutil.rmtree(live.parent)
    again = coevo.replay(result, tmp_path / "again", quiet=True)
    assert cli("export", again.path, "--capsule", "--out", tmp_path / "out").stdout.endswith(f"{path.name}\n")
