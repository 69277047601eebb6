import json
import re

import pytest
from support import cli

import coevo
from coevo.config.locating import shipped_records


@pytest.mark.parametrize("name", shipped_records())
def test_record_says_who_wrote_it_and_names_no_place_but_its_own(name):
    record = json.loads(shipped_records()[name].read_bytes())
    assert f"its {len(record['replies'])} replies are model-written" in record["about"]
    assert set(re.findall(r'"/(\w+)/', json.dumps([record["settings"], record["files"]]))) == {"experiment"}
    assert {"kind": "record", "name": name, "description": record["about"]} in coevo.list()


@pytest.mark.slow
def test_shipped_record_is_replayed_by_name(tmp_path):
    run = coevo.replay("navigation-llm", tmp_path / "run", quiet=True)
    assert [row["success"] for row in run.held_out if row["policy"] == "meta"] == [1] * 6


def test_misspelt_record_gets_a_suggestion():
    assert "did you mean 'navigation-llm'" in cli("replay", "navigation-lm").stderr
