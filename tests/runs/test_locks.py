import errno
import fcntl
import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest

import coevo
from coevo.runs.store import Store


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).parent / "stored/v1/task", tmp_path / "run")


def mark_as_running(store):
    store.reopen()
    store.set(status="running")


def take_locks_away(monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", flock)


def test_run_has_one_writer_and_is_running_only_while_that_lasts(folder):
    files = sorted(folder.rglob("*"))
    with closing(Store(folder)) as store:
        mark_as_running(store)
        with pytest.raises(coevo.BadInput, match="another process is writing"):
            Store(folder)
        assert coevo.open(folder).status == "running"
    assert coevo.open(folder).status == "stopped"
    assert sorted(folder.rglob("*")) == files


def test_reader_is_not_taken_for_a_writer(folder):
    with closing(Store(folder)) as store:
        mark_as_running(store)
    reader = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(reader, fcntl.LOCK_SH)
        assert coevo.open(folder).status == "stopped"
    finally:
        os.close(reader)


def test_without_locks_nothing_is_written_and_reading_says_what_it_cannot_tell(folder, monkeypatch):
    at_rest = coevo.show(folder)
    going_on = shutil.copytree(folder, folder.with_name("going-on"))
    with closing(Store(going_on)) as store:
        mark_as_running(store)
    take_locks_away(monkeypatch)
    with pytest.raises(coevo.RunFailed, match=r"cannot lock .*: No locks available"):
        coevo.resume(folder)
    assert coevo.show(folder) == at_rest
    assert "No locks available" in coevo.open(going_on).reason


def test_without_locks_no_sweep_starts(tmp_path, monkeypatch):
    take_locks_away(monkeypatch)
    with pytest.raises(coevo.RunFailed, match=r"cannot lock .*: No locks available"):
        coevo.sweep("starter", seeds=1, out=tmp_path / "sweep", quiet=True)
