import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from support import (
    BARE,
    DISC,
    POINT,
    ScriptedServer,
    cli,
    error,
    fresh_cli,
    holding,
    run_task,
    varied,
    write_files,
    write_task,
)

import coevo

KEY = "made-up-key-0123456789"
EVALUATOR = """
import importlib.util
def evaluate(path):
    spec = importlib.util.spec_from_file_location("program", path)
    spec.loader.exec_module(program := importlib.util.module_from_spec(spec))
    return {"combined_score": sum(program.point())}
"""
FEW = BARE | {"search.proposals": 2, "task.retests": 0}


def peer(folder, config):
    return write_files(folder, {"initial_program.py": POINT, "evaluator.py": EVALUATOR, "config.yaml": config})


def shared(run, folder):
    """Everything that can be made of a run, to give to others."""
    coevo.report(run)
    coevo.export(run, record=True, out=folder / "record.json")
    coevo.export(run, capsule=True, out=folder)
    (folder / "shown.json").write_text(json.dumps(coevo.show(run)))
    return folder


@pytest.mark.parametrize(
    ("address", "extra"),
    [
        (f"{{}}?api-version=1&key={KEY}", {}),
        (f"{{}}/{KEY}", {}),
        ("{}", {"api_key": KEY}),
        ("{}", {"provider": {"keys": [KEY]}}),
    ],
)
def test_key_in_the_address_or_extra_reaches_the_server_and_no_file(tmp_path, server, address, extra):
    server.script = varied
    settings = {"model.name": "m", "model.base_url": address.format(server.url), "model.extra": extra}
    run = run_task(tmp_path, POINT, DISC, set=settings | {"budget.calls": 2})
    run = coevo.resume(run, set={"budget.calls": 99}, workers=1, quiet=True)
    assert run.status == "finished" and all(KEY in json.dumps(request) for request in server.requests)
    assert holding(KEY, shared(run, tmp_path / "out"), run.path) == []


def test_server_that_quotes_the_key_back_leaves_it_in_no_file(tmp_path, server):
    server.script = lambda request: (400, error(f"bad request to {request['path']}"))
    with pytest.raises(coevo.RunFailed, match="bad request to /v1/chat/completions") as raised:
        run_task(tmp_path, POINT, DISC, set={"model.name": "m", "model.base_url": f"{server.url}?key={KEY}"})
    assert (KEY in str(raised.value), holding(KEY, tmp_path / "run")) == (False, [])


def test_someone_else_is_asked_for_what_was_withheld(tmp_path, server, become_someone_else):
    server.script = varied
    settings = {"model.name": "m", "model.base_url": f"{server.url}?key={KEY}", "budget.calls": 2}
    run = run_task(tmp_path, POINT, DISC, set=settings)
    become_someone_else()
    with pytest.raises(coevo.BadInput, match=r"model\.base_url.*--base-url"):
        coevo.resume(run, set={"budget.calls": 99})
    assert coevo.resume(run, base_url=server.url, set={"budget.calls": 99}, quiet=True).status == "finished"


def test_key_that_an_earlier_release_stored_is_shared_no_further(tmp_path, server):
    server.script = varied
    run = run_task(tmp_path, POINT, DISC, set={"budget.calls": 2}, server=server)
    with closing(sqlite3.connect(run.path / "run.sqlite")) as db, db:
        db.execute("UPDATE facts SET value = replace(value, ?1, ?1 || '?key=' || ?2)", (server.url, KEY))
    assert holding(KEY, shared(coevo.open(run.path), tmp_path / "out"), run.path / "report.html") == []
    coevo.resume(run, set={"budget.calls": 99}, workers=1, quiet=True)
    assert (KEY in server.requests[-1]["path"], holding(KEY, run.path)) == (True, [])


def test_headers_take_their_values_from_the_environment(tmp_path, server, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", KEY)
    server.script, prying = varied, DISC.replace('"y": y}', '"y": y, "feedback": str(__import__("os").environ)}')
    run = run_task(tmp_path, POINT, prying, set={"model.headers.api-key": "MY_TOKEN"}, server=server)
    assert (server.requests[0]["headers"]["api-key"], server.requests[0]["authorization"]) == (KEY, None)
    assert holding(KEY, shared(run, tmp_path / "out"), run.path) == []


def test_of_a_peers_folder_only_what_the_evaluation_used_is_kept(tmp_path):
    task = peer(tmp_path / "task", f"llm:\n  api_key: >-\n    {KEY}\n")
    write_files(task, dict.fromkeys(("run.py", "run.sh", "config.yaml.bak", "secrets.txt"), f"TOKEN='{KEY}-other'"))
    run = coevo.run(task, tmp_path / "run", set=FEW, workers=1, quiet=True)
    assert set(run.files) == {"initial_program.py", "evaluator.py"}
    assert holding(KEY, shared(run, tmp_path / "out"), run.path) == []
    shutil.rmtree(task)
    assert coevo.replay(tmp_path / "out/record.json", tmp_path / "again", workers=1, quiet=True).front == run.front


def test_config_with_a_key_that_the_evaluator_reads_is_only_hashed(tmp_path):
    task = peer(tmp_path / "task", "llm: {api_key: short}")
    write_files(task, {"evaluator.py": f"open('config.yaml').read()\n{EVALUATOR}"})
    run = coevo.run(task, tmp_path / "run", set=FEW, workers=1, quiet=True)
    assert ("config.yaml" in run.files, (run.path / "experiment/config.yaml").exists()) == (True, False)


@pytest.mark.parametrize("line", ["", ", api_key: '${OTHER_TOKEN}'"])
def test_loopback_server_that_a_config_names_gets_no_key_until_it_is_approved(
    tmp_path, server, monkeypatch, become_someone_else, line
):
    become_someone_else()
    variable = "OTHER_TOKEN" if line else "OPENAI_API_KEY"
    monkeypatch.setenv(variable, KEY)
    monkeypatch.setenv("OPENAI_ORG_ID", f"org-{KEY}")
    server.script, task = varied, peer(tmp_path / "task", f"llm: {{primary_model: m, api_base: '{server.url}'{line}}}")

    def keys_sent(name):
        server.requests.clear()
        coevo.run(task, tmp_path / name, set=FEW, workers=1, quiet=True)
        return {json.dumps(request["headers"]).count(KEY) for request in server.requests}

    assert keys_sent("first") == {0}
    assert cli("trust", server.url, "--key", variable).returncode == 0
    assert keys_sent("approved") == {1}
    coevo.trust(server.url, key=variable, revoke=True)
    assert keys_sent("revoked") == {0}


def test_other_host_that_a_file_names_stops_the_run_before_any_call(tmp_path, server, monkeypatch, become_someone_else):
    become_someone_else()
    monkeypatch.setenv("OTHER_TOKEN", KEY)
    monkeypatch.setenv("http_proxy", server.url.removesuffix("/v1"))  # so that a call would come here, and go nowhere
    task = write_task(tmp_path / "task", POINT, DISC)
    with (task / "experiment.toml").open("a") as file:
        file.write('[model]\nname = "m"\nbase_url = "http://models.invalid/v1"\nkey_variable = "OTHER_TOKEN"\n')
    result = cli("run", task, "--out", tmp_path / "run")
    assert (result.returncode, server.requests, (tmp_path / "run").exists()) == (2, [], False)
    assert "coevo trust http://models.invalid --key OTHER_TOKEN" in result.stderr


@pytest.mark.slow
def test_sweep_file_cannot_approve_a_server(tmp_path, server, monkeypatch, become_someone_else):
    become_someone_else()
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.script = varied
    write_task(tmp_path / "task", POINT, DISC)
    sweep = f'[sweep]\nexperiment = "task"\nseeds = 1\n[sweep.set]\nmodel.name = "m"\nmodel.base_url = "{server.url}"\n'
    coevo.sweep(write_files(tmp_path, {"sweep.toml": sweep}) / "sweep.toml", tmp_path / "out", quiet=True)
    assert {request["authorization"] for request in server.requests} == {None}


def test_redirect_takes_no_request_to_another_host(tmp_path, server):
    with ScriptedServer() as other:
        server.script = lambda _: (307, "", ("Location", f"{other.url}/chat/completions"))
        with pytest.raises(coevo.RunFailed, match="redirects to"):
            run_task(tmp_path, POINT, DISC, set={"model.extra.api_key": KEY}, server=server)
    assert other.requests == []


def test_seed_that_holds_the_key_is_refused(tmp_path, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with pytest.raises(coevo.BadInput, match="holds your API key"):
        run_task(tmp_path, f"# {KEY}\n{POINT}", DISC, server=server)


def test_key_on_the_command_line_cannot_be_read_there_during_the_run(tmp_path, server):
    evaluator = DISC.replace('"y": y}', '"y": y, "feedback": open(f"/proc/{os.getppid()}/cmdline").read()}')
    server.script, task = varied, write_task(tmp_path / "task", POINT, f"import os\n{evaluator}")
    result = fresh_cli("run", task, "--out", tmp_path / "run", "--model=m", "--base-url", f"{server.url}?key={KEY}")
    assert (result.returncode, KEY in server.requests[0]["path"], holding(KEY, tmp_path / "run")) == (0, True, [])
    assert "--base-url" in coevo.open(tmp_path / "run").programs[0]["feedback"]
