"""Runs against a real model run when COEVO_TEST_MODEL names a GGUF file. They test plumbing, not search quality."""

import json
import os
import subprocess
import sys

import pytest
from support import BARE, SMALL_FLAGS, cli

import coevo
from coevo import BadInput
from coevo.methods import METHODS
from coevo.models.local import locate

MODEL = os.environ.get("COEVO_TEST_MODEL")
needs_model = pytest.mark.skipif(not MODEL, reason="COEVO_TEST_MODEL is not set")


def assert_game_runs(folder, *flags):
    brief = ["--set=model.max_tokens=60", "--set=search.offspring=1"]
    result = cli("run", "maze", "--out", folder, *SMALL_FLAGS, *brief, *flags)
    assert result.returncode == 0, result.stderr
    shown = json.loads(cli("show", folder, "--json").stdout)
    assert shown["status"] == "finished"
    assert shown["usage"]["calls"] == len(shown["programs"]) - 2 >= 2
    assert shown["usage"]["tokens"] > 1000
    assert not shown["usage"]["estimated"]


@pytest.mark.slow
@needs_model
def test_game_runs_with_a_model_inside_the_run(tmp_path):
    assert_game_runs(tmp_path, "--model", f"local:{MODEL}")


@pytest.mark.slow
@needs_model
def test_game_runs_against_a_real_server_over_http(tmp_path, monkeypatch):
    for name in ("COEVO_LLAMA_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, "made-up-for-this-test")
    serve = [sys.executable, "-P", "-m", "coevo.models.llama", MODEL, "4096"]
    with subprocess.Popen(
        serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        address = next(line.strip() for line in server.stdout if line.startswith("http://127.0.0.1:"))
        assert_game_runs(tmp_path, "--model", "small", "--base-url", f"{address}/v1")


@pytest.mark.slow
@needs_model
def test_every_method_gets_through_a_real_models_replies(tmp_path):
    settings = BARE | {"search.methods": list(METHODS), "search.strategy": "memetic", "search.proposals": 4}
    settings |= {"search.judge": {"generations": 1, "offspring": 1}, "memory.file": tmp_path / "memory.sqlite"}
    settings |= {"task.objectives": ["error", "cpu_seconds"], "model.max_tokens": 60, "search.repairs": 0}
    settings |= {"search.schedule": "generations"}  # or all four would start before there is anything to judge
    run = coevo.run("starter", tmp_path / "run", model=f"local:{MODEL}", set=settings, quiet=True)
    assert (run.status, len(run.programs)) == ("finished", 5)
    assert {"primitives", "prose", "judge"} <= {call["method"] for call in run.calls}


def test_damaged_model_file_is_bad_input(tmp_path):
    (path := tmp_path / "broken.gguf").write_text("not a model")
    result = cli("run", "maze", "--out", tmp_path / "run", "--model", f"local:{path}")
    assert (result.returncode, result.stderr.count("\n"), (tmp_path / "run").exists()) == (2, 1, False)
    assert "broken.gguf" in result.stderr


@pytest.mark.parametrize(
    ("files", "fetched"),
    [
        (["README.md", "m-q2_k.gguf", "m-Q4_K_M.gguf", "m-q8_0.gguf"], ["m-Q4_K_M.gguf"]),
        (["m-q4_k_m-00001-of-00002.gguf", "m-q4_k_m-00002-of-00002.gguf", "m-q4_k_m.gguf"], ["m-q4_k_m.gguf"]),
        (["m-00002-of-00002.gguf", "m-00001-of-00002.gguf"], ["m-00001-of-00002.gguf", "m-00002-of-00002.gguf"]),
    ],
)
def test_hub_repository_yields_one_whole_model(monkeypatch, files, fetched):
    asked = []
    monkeypatch.setattr("huggingface_hub.list_repo_files", lambda _: files)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda _, file: asked.append(file) or file)
    assert (str(locate("owner/model", print)), asked) == (fetched[0], fetched)


def test_hub_repository_without_a_gguf_file_is_bad_input(monkeypatch):
    monkeypatch.setattr("huggingface_hub.list_repo_files", lambda _: ["model.safetensors"])
    with pytest.raises(BadInput, match="holds no GGUF"):
        locate("owner/model", print)
