import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import factor, outcome

import coevo
from coevo.errors import Invalid
from coevo.records import Brief, pack, unpack
from coevo.tasks.gate import Gate
from coevo.variation.llm.folder_replies import folder_in

FILES = {
    "SKILL.md": "Rate is 1.\n",
    "main.py": "import util\n# EVOLVE-BLOCK-START\ndef f():\n    return 1\n# EVOLVE-BLOCK-END\n",
    "util.py": "def g():\n    return 1\n",
}
BRIEF = Brief("", pack(FILES), file="skill/", main="main.py", reserved=frozenset({"data/x.bin"}), imports=["math"])
G2 = "def g():\n    return 2\n"
DOC = "Use:\n```\nf\n```\nOr:\n```sh\ng\n```\nThe end.\n"


def edit(old, new):
    return f"<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n"


def changes(reply):
    gate = Gate(BRIEF, [], by_model=True)
    child = gate.mend(proposal := folder_in(reply, BRIEF, BRIEF.seed), BRIEF.seed)
    gate.check("child", child, proposal)
    files = unpack(child)
    return {name: files.get(name) for name in FILES | files if files.get(name) != FILES.get(name)}


@given(
    st.dictionaries(
        st.sampled_from("abc"), st.lists(st.sampled_from(["\n", "\\", "x", "=== FILE: a ==="])).map("".join)
    )
)
def test_bundle_gives_back_any_files(files):
    assert unpack(pack(files)) == files


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (f"```text\n=== FILE: util.py ===\n{G2}```", {"util.py": G2}),
        (f"=== FILE: util.py ===\n{G2}", {"util.py": G2}),
        (f"**=== FILE: util.py ===**\n```python\n{G2}```\nThat is all.", {"util.py": G2}),
        (f"````\n=== FILE: util.py ===\n```python\n{G2}```\n=== FILE: main.py ===\n(unchanged)\n````", {"util.py": G2}),
        (f"### `util.py`\n```python\n{G2}```\nRun util.py so:\n```sh\npython util.py\n```", {"util.py": G2}),
        (f"util.py\n```python\n{G2}```\nIt was:\nutil.py\n```python\n{FILES['util.py']}```", {"util.py": G2}),
        (f"Better:\n```python\n{G2}```", {"util.py": G2}),
        (f"In util.py:\n{edit('    return 1', '    return 2')}", {"util.py": G2}),
        (
            edit("Rate is 1.", "Rate is 2.") + f"New file: lib/h.py\n```python\n{G2}```",
            {"SKILL.md": "Rate is 2.\n", "lib/h.py": G2},
        ),
        ("```\n=== FILE: SKILL.md ===\nUse:\n```python\nf()\n```\n```", {"SKILL.md": "Use:\n```python\nf()\n```\n"}),
        ("=== DELETE: SKILL.md ===", {"SKILL.md": None}),
        (f"=== FILE: SKILL.md ===\n{edit('Rate is 1.', 'Rate is 2.')}That is all.", {"SKILL.md": "Rate is 2.\n"}),
        (f"```text\n=== FILE: SKILL.md ===\n{DOC}```\nTry:\n```sh\nf\n```", {"SKILL.md": DOC}),
        (f"SKILL.md\n```markdown\n{DOC}```\nDone.", {"SKILL.md": DOC}),
        (f"=== FILE: SKILL.md ===\n{DOC}```\n=== FILE: util.py ===\n{G2}```", {"SKILL.md": DOC, "util.py": G2}),
        (
            f"```\n=== FILE: SKILL.md ===\n{DOC}```\n\n```\n=== FILE: util.py ===\n{G2}```",
            {"SKILL.md": DOC, "util.py": G2},
        ),
        (f"=== FILE: util.py ===\n```python\n{G2}```\n=== FILE: SKILL.md ===\n{DOC}", {"SKILL.md": DOC, "util.py": G2}),
        (f"=== FILE: SKILL.md ===\n(unchanged, omitted for brevity)\n=== FILE: util.py ===\n{G2}", {"util.py": G2}),
        (f"util.py\n```python\n{G2}```\nInput/Output:\n```\n1 -> 2\n```", {"util.py": G2}),
        ("main.py:\n```python\ndef f():\n    return 2\n```", {"main.py": FILES["main.py"].replace("1", "2")}),
    ],
)
def test_reply_changes_the_files_that_it_means(reply, expected):
    assert changes(reply) == expected


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("Just prose.", "neither"),
        (edit("    return 1", "    return 2"), "ambiguous"),
        ("=== FILE: util.py ===\ndef g(:\n", "util.py: syntax error"),
        ("=== FILE: util.py ===\nimport os\n", "util.py: importing os"),
        ("=== FILE: os.py ===\nimport os\n", "os.py: importing os"),
        ("=== DELETE: main.py ===", "must keep main.py"),
        *((f"=== FILE: {name} ===\nx", "no name for a file") for name in ("../x", "/x", "a/../../x", ".git/config")),
        *((f"=== FILE: {name} ===\nx", "in the way") for name in ("data/x.bin", "data", "util.py/x", "skill.md")),
    ],
)
def test_bad_reply_is_rejected_with_its_cause(reply, reason):
    with pytest.raises(Invalid, match=reason):
        changes(reply)


def test_folder_is_shown_run_stored_replayed_and_exported(run, live, server, tmp_path):
    across = factor(3) + "<<<<<<< SEARCH\n# Scale\n=======\n# Triple\n>>>>>>> REPLACE\n"
    result = run(across, factor("1  # the same"), factor("1 / 0"), fixed=["prompts"])
    prompt = server.requests[0]["prompt"]
    assert "=== FILE: lib/factor.py ===" in prompt
    assert not any(text in prompt for text in ("hunter2", "Scale {x}", "PNG"))
    _, good, same, broken = result.programs
    assert (good["objectives"], same["reason"]) == ({"accuracy": 1}, "duplicate of program-seed")
    assert "lib/factor.py, line 1" in broken["log"]
    (live / "main.py").unlink()
    assert outcome(coevo.replay(result, tmp_path / "again", quiet=True).path) == outcome(result.path)
    coevo.export(result, program=good["id"], out=tmp_path / "out")
    found = {str(p.relative_to(tmp_path / "out")): p.read_bytes() for p in (tmp_path / "out").rglob("*.*")}
    assert found.keys() == {"SKILL.md", "main.py", "lib/factor.py", "prompts/ask.md", "logo.png"}
    assert (found["SKILL.md"][:8], found["logo.png"]) == (b"# Triple", b"\x89PNG\0\xff")
    assert (tmp_path / "run-0/export/program-1-0/logo.png") in coevo.export(result)
    assert coevo.report(result)


@pytest.mark.slow
def test_offline_search_edits_code_and_resumes_without_files_added_since(run, live):
    longer = {"search.generations": 6, "search.offspring": 8}
    unbroken, cut = run(set=longer), run(set=longer | {"search.generations": 2})
    assert unbroken.champion["objectives"]["accuracy"] > 0
    assert len({(p["files"]["SKILL.md"], p["files"]["prompts/ask.md"]) for p in unbroken.programs}) == 1
    (live / "new.py").write_text("x = 1\n")
    assert coevo.resume(cut, set={"search.generations": 6}, quiet=True).programs == unbroken.programs
    assert run(set={"search.proposals": 1}, baselines=["skill"]).held_out[-1]["program"] == "skill"


def test_evaluator_has_the_files_and_a_shell(run):
    evaluator = """
    def evaluate(candidate, shell):
        done = shell.run(["python", "-c", "import main; print(main.scale(len(open('logo.png', 'rb').read())))"])
        return {"accuracy": int(done.stdout), "feedback": candidate.files["prompts/ask.md"]}
    """
    seed = run(factor(2), evaluator=evaluator).programs[0]
    assert (seed["objectives"], seed["feedback"]) == ({"accuracy": 6}, "Scale {x}")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"task.main": "man.py"}, "did you mean 'main.py'"),
        ({"task.fixed": ["nothing"]}, "matches no file"),
        ({"task.fixed": ["*"]}, "no text file"),
        ({"task.evaluator": "task/skill/main.py"}, "inside the seed"),
        ({"task.seed": "task/skill/main.py", "task.main": "main.py"}, "only to a seed that is a folder"),
    ],
)
def test_bad_setting_is_named(settings, message, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(coevo.BadInput, match=message):
        run(set=settings)
