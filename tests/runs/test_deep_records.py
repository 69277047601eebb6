import pytest
from support import cli


@pytest.mark.parametrize("depth", [600, 100_000])
def test_deep_record_is_refused(tmp_path, depth):
    record = tmp_path / "record.json"
    record.write_text('{"format": "coevo record", "version": 1, "settings": ' + "[" * depth + "]" * depth + "}")
    done = cli("replay", record, cwd=tmp_path)
    assert done.returncode == 2
    assert "nested too deeply" in " ".join(done.stderr.split())
