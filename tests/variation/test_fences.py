"""A reply gives the whole program or a rejection, never a part."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import run_task

from coevo import Invalid
from coevo.records import Brief, pack, unpack
from coevo.variation.llm.folder_replies import folder_in
from coevo.variation.llm.replies import program_in

SEED = "# Solver\nSolve the problem.\nCheck your work.\n"
NESTED = "# Solver\nAnswer in this form:\n```\nANSWER: 42\n```\nCheck your work.\n"
DOCUMENTS = {
    "untagged": NESTED,
    "at the end": "# Solver\nAnswer like this.\n```\nANSWER: 42\n```\n",
    "set off": "# Solver\n\nAn example.\n\n```\n2 + 2\n```\n\nAnother.\n\n```\n3 + 3\n```\n\nBe brief.\n",
    "odd tags": "# Solver\n```c++\nf();\n```\nOr\n``` python\nf()\n```\nOr\n```js title=a\nf()\n```\nBe brief.\n",
    "indented": "# Solver\n1. Run it.\n   ```\n   solve\n   ```\n2. Be brief.\n",
    "longer": "# Solver\nQuote it.\n````\nsolve\n````\nBe brief.\n",
    "spoken of": "# Solver\nPut code between ``` and ```\nBe brief.\n",
    "think tags": "# Solver\nReason between <think> and </think>.\nBe brief.\n",
}
PROGRAMS = {
    "prompt.yaml": "prompt: |\n  Answer so.\n  ```\n  42\n  ```\n  Be brief.\nshots: 2\n",
    "prompt.toml": 'prompt = """\nAnswer so.\n```\n42\n```\n"""\nshots = 2\n',
    "run.sh": "cat <<END\nAnswer so.\n```\n42\n```\nEND\necho done\n",
    "main.c": "int one(void) { return 1; }\n/* Use it so.\n```\none()\n```\n*/\nint two(void) { return 2; }\n",
    "page.html": "<p>Answer in this form:\n```\n42\n```\n</p>\n",
}


def child(reply, seed=SEED, file="prompt.md"):
    return program_in(reply, Brief("", seed, file=file), seed)


def in_folder(reply, seed=SEED, file="prompt.md"):
    source = pack({file: seed, "util.py": "X = 1\n"})
    return unpack(folder_in(reply, Brief("", source, file="skill/"), source))[file]


def edit(search, replace):
    return f"<<<<<<< SEARCH\n{search}\n=======\n{replace}\n>>>>>>> REPLACE\n"


@pytest.mark.parametrize("name", DOCUMENTS)
@pytest.mark.parametrize("opening", ["```markdown", "```", "<think>\n```\nA draft\n```\n</think>\n```md"])
@pytest.mark.parametrize("comment", ["", "\nIt is shorter.", "\nTry it with:\n\n```\ncoevo run\n```\n"])
def test_document_with_fences_of_its_own_comes_whole(name, opening, comment):
    text = DOCUMENTS[name]
    assert child(f"{opening}\n{text}```\n{comment}") == text
    assert in_folder(f"{opening}\n=== FILE: prompt.md ===\n{text}```\n{comment}") == text


@pytest.mark.parametrize("file", PROGRAMS)
def test_fence_in_a_string_or_a_comment_is_part_of_the_program(file):
    text = PROGRAMS[file]
    seed = text.replace("42", "41").replace("2;", "3;")
    block = f"```{file.partition('.')[2]}\n{text}```\nDone."
    assert child(block, seed, file) == text
    assert in_folder(f"=== FILE: {file} ===\n{block}", seed, file) == text


def test_fence_between_markers_is_part_of_the_program():
    seed = 'PROMPT = """\n# EVOLVE-BLOCK-START\nSolve it.\n# EVOLVE-BLOCK-END\n"""\n'
    text = seed.replace("Solve it.", "Answer so.\n```\n42\n```\nBe brief.")
    assert child(f"```python\n{text}```", seed, "seed.py") == text


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("prompt.md", "# Solver\nSolve the problem, and then che"),
        ("prompt.md", NESTED),
        ("prompt.md", "# Solver\nAnswer in this form:\n```\nANSWER"),
        ("prompt.md", "# Solver\n```python\nf()\n```\n"),
        ("prompt.txt", "Solve the problem, and then che"),
        ("prompt.yaml", "prompt: Solve the problem, and then che"),
        ("run.sh", "echo one\necho tw"),
        ("seed.py", "# EVOLVE-BLOCK-START\nRATE = 1"),
    ],
)
def test_block_that_is_never_closed_is_rejected(file, text):
    with pytest.raises(Invalid, match="never closed"):
        child(f"```\n{text}", file=file)
    with pytest.raises(Invalid, match="never closed"):
        in_folder(f"```\n=== FILE: {file} ===\n{text}", file=file)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("```\nAnswer so.\n```\nAnswer:\n```\nBe brief.\n```", "unclear which fence"),
        (NESTED, "outside its code block"),
        ("Solve each problem, and check the work:\n```python\nassert f(2) == 4\n```\n", "outside its code block"),
        (edit("# Solver", "# Prover").replace(">>>>>>> REPLACE\n", "") + edit("work", "sums"), "lacks its >>>>>>>"),
        (edit("# Solver", "# Prover") + "<<<<<<< SEA", "cut short"),
    ],
)
def test_doubtful_reply_is_rejected_with_the_cause(reply, cause):
    with pytest.raises(Invalid, match=cause):
        child(reply)


def test_underline_of_a_heading_is_no_divider():
    seed = "Solving\n=======\nSolve it.\n"
    assert child(edit(seed.strip(), "Proving\n=======\nProve it."), seed) == "Proving\n=======\nProve it.\n"
    assert child(edit("Solve it.", "Steps\n=====\nProve it."), seed) == "Solving\n=======\nSteps\n=====\nProve it.\n"


def test_example_of_an_edit_in_a_document_is_no_edit():
    seed = f"Answer with edits.\n{edit('old', 'new')}"
    assert child(f"```markdown\n{seed}Be brief.\n```", seed) == f"{seed}Be brief.\n"


LINES = st.sampled_from(["Be brief.", "For example:", "Answer:", "x = 1", "Check your work."])
INNER = st.tuples(st.sampled_from(["", "python"]), LINES).map(lambda pair: "```{}\n{}\n```".format(*pair))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(LINES | INNER, max_size=5), st.sampled_from(["\n", "\n\n"]), st.sampled_from(["", "\nDone."]))
def test_any_document_comes_whole_or_is_rejected(parts, gap, comment):
    text = gap.join(["# Solver", *parts]) + "\n"
    for read, heading in ((child, ""), (in_folder, "=== FILE: prompt.md ===\n")):
        try:
            result = read(f"{heading}```markdown\n{text}```\n{comment}")
        except Invalid:
            result = None
        assert result in (text, None)


def test_run_on_a_markdown_seed_keeps_whole_texts_only(tmp_path, server):
    replies = iter([f"```markdown\n{NESTED}```", "```markdown\n# Solver\nSolve the problem, and then che"])
    server.script = lambda request: next(replies)
    evaluator = "def evaluate(candidate):\n    return {'x': len(candidate.source), 'y': 1}\n"
    small = {"search.offspring": 2, "search.repairs": 0, "model.concurrency": 1}
    _, whole, cut = run_task(tmp_path, SEED, evaluator, set=small, server=server, file="seed.md").programs
    assert whole["source"] == NESTED
    assert "never closed" in cut["reason"]
