import errno
import json

import pytest

import coevo
from coevo._copies import scrubbed
from coevo._files import writing


def test_json_loses_its_keys_and_stays_the_same_data_otherwise():
    data = [{"api_key": None}, {"text": "https://bob@example.org/x"}]
    config = {"api_key": 'se"cret', "api_base": "https://me:secret@example.org"}
    kept = json.loads(scrubbed("cases.json", json.dumps([*data, config]).encode()))
    assert kept == [*data, {"api_key": "", "api_base": "https://example.org"}]


def test_new_copies_neither_keys_nor_results(tmp_path):
    files = [path.name for path in coevo.new(tmp_path / "first")]
    (tmp_path / "first/prod.env").write_text("KEY=secret")
    (tmp_path / "first/results").mkdir()
    (tmp_path / "first/results/old.csv").touch()
    assert [path.name for path in coevo.new(tmp_path / "second", from_=tmp_path / "first")] == files


@pytest.mark.parametrize(("number", "kind"), [(errno.ENOSPC, coevo.RunFailed), (errno.EACCES, coevo.BadInput)])
def test_full_disk_is_no_fault_of_the_input(number, kind):
    with pytest.raises(kind, match="cannot write the front: why"), writing("the front"):
        raise OSError(number, "why")
