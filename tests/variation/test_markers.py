from functools import partial

import pytest
from support import fenced

from coevo import Invalid
from coevo.records import Brief
from coevo.tasks.gate import Gate
from coevo.variation.brief import fences_of, shape_of
from coevo.variation.llm.replies import program_in
from coevo.variation.markers import restore, split

PYTHON = (
    "import math\nLIMIT = 10\n\n",
    "def solve(x):\n    best = x\n    return best\n",
    "def solve(x):\n    if x:\n        return 1\n    best = 2\n    return best\n",
    "\n\ndef run():\n    best = solve(LIMIT)\n    return best\n",
    "#",
    "seed.py",
)
INSIDE = (
    "def run(items):\n    total = 0\n",
    "    total += 1\n",
    "    for item in items:\n        total += item\n",
    "    return total\n",
    "    #",
    "seed.py",
)
C = (
    "#include <stdio.h>\nenum { LIMIT = 10 };\n",
    "int solve(int x) {\n    return x;\n}\n",
    "int solve(int x) {\n    if (x) {\n        return 0;\n    }\n    return 2;\n}\n",
    '\nint main(void) {\n    printf("%d", solve(LIMIT));\n    return 0;\n}\n',
    "//",
    "seed.c",
)
C_INSIDE = (
    "int solve(int x) {\n",
    "    return x;\n",
    "    if (x) {\n        x++;\n    }\n    return x;\n",
    "}\n",
    "    //",
    "seed.c",
)


def tampered(text):
    return text.replace("10", "99").replace("solve(LIMIT)", "999").replace("total = 0", "total = 9")


WAYS = {
    "whole": lambda a, start, new, end, z: a + start + new + end + z,
    "edits outside": lambda a, start, new, end, z: tampered(a) + start + new + end + tampered(z),
    "no start": lambda a, start, new, end, z: a + new + end + z,
    "no end": lambda a, start, new, end, z: a + start + new + z,
    "no markers": lambda a, start, new, end, z: a + new + z,
    "no markers, edits outside": lambda a, start, new, end, z: tampered(a) + new + tampered(z),
    "block alone": lambda a, start, new, end, z: new,
    "block with markers": lambda a, start, new, end, z: start + new + end,
    "block with start": lambda a, start, new, end, z: start + new,
    "markers around all": lambda a, start, new, end, z: start.lstrip() + a + new + z + end.lstrip(),
    "other signature": lambda a, start, new, end, z: (
        a.replace("items):", "items) -> int:").replace("x) {", "x)\n{") + new + z
    ),
    "start twice": lambda a, start, new, end, z: a + start + start + new + end + z,
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("before", "old", "new", "after", "comment", "file"),
    [PYTHON, INSIDE, C, C_INSIDE],
    ids=["py", "py inside", "c", "c inside"],
)
def test_fixed_text_and_markers_survive_and_nothing_is_doubled(before, old, new, after, comment, file, way):
    start, end = f"{comment} EVOLVE-BLOCK-START\n", f"{comment} EVOLVE-BLOCK-END\n"
    parent = before + start + old + end + after
    reply = fenced(WAYS[way](before, start, new, end, after)).replace("```python", f"```{file[5:]}")
    assert (
        restore(parent, program_in(reply, Brief("", parent, file=file), parent)) == before + start + new + end + after
    )


def test_several_blocks_are_found_without_markers_or_refused():
    parent = (
        "# EVOLVE-BLOCK-START\na = 1\n# EVOLVE-BLOCK-END\nfixed = a\n# EVOLVE-BLOCK-START\nb = 1\n# EVOLVE-BLOCK-END\n"
    )
    assert restore(parent, "a = 2\nfixed = a\nb = 2\n") == parent.replace("1", "2")
    with pytest.raises(Invalid, match="all its 2 pairs"):
        restore(parent, "a = 2\nb = 2\n")


@pytest.mark.parametrize(
    ("file", "tag", "parent", "child", "usage"),
    [
        (
            "a.py",
            "python",
            "def f(x):\n    return x\n",
            "def f(x):\n    return 2\n",
            "def main():\n    print(f(1), f(2), f(3))\n",
        ),
        ("a.py", "python", "RATE = 0.1\n", "RATE = 0.2\n", "import settings\nprint(settings.RATE)\n"),
        ("a.c", "c", C[1], C[2], 'int main(void) {\n    printf("%d", solve(1));\n}\n'),
        ("a.js", "js", "function f(x) { return x; }\n", "function f(x) { return 2; }\n", "console.log(f(1));\n"),
        ("a.txt", "text", "Answer the question.\n", "Answer the question briefly.\n", "Q: two and two?\n"),
    ],
)
def test_child_is_taken_from_between_a_quote_and_a_usage_example(file, tag, parent, child, usage):
    blocks = [f"```{tag}\n{text}```\n" for text in (parent, child, usage)]
    reply = f"<think>```{tag}\n{parent}draft\n```</think>" + "Next:\n".join(blocks) + "```sh\nmake run\n```"
    assert program_in(reply, Brief("", parent, file=file), parent) == child


@pytest.mark.parametrize(
    ("other", "same"),
    [
        ("int f(int y) { /* twice */\n  int n = y;\n  return sin(n) + 2; }", True),
        ("int f(int x) { int t = x; return cos(t) + 2; }", False),
        ("int g(int x) { int t = x; return sin(t) + 2; }", False),
        ("int f(int x) { int t = x; return sin(x) + 2; }", False),
    ],
)
def test_comments_layout_and_own_names_make_no_new_c_program(other, same):
    shape = partial(shape_of, Brief("", "", file="a.c"))
    assert (shape("int f(int x) { int t = x; return sin(t) + 2; }") == shape(other)) == same


def test_names_that_the_evaluator_uses_are_not_the_programs_own():
    source, shape = (
        "def helper(a): return a\ndef solve(n): return helper(n)\n",
        partial(shape_of, Brief("", "", interface=frozenset({"solve", "n="}))),
    )
    assert [shape(source.replace(old, "other")) == shape(source) for old in ("helper", "solve")] == [True, False]
    assert shape(source.replace("(n)", "(m)")) != shape(source)


def marked(text):
    return f"# EVOLVE-BLOCK-START\n{text}# EVOLVE-BLOCK-END\n"


def child_of(parent, *blocks, file="a.py"):
    brief = Brief("", parent, file=file, interface=frozenset({"f"}))
    reply = "".join(f"```{fences_of(brief)[0]}\n{block}```\nAnd:\n" for block in blocks)
    return Gate(brief, [], by_model=True).mend(program_in(reply, brief, parent), parent)


F, G, SEVEN = "def f(x):\n    return x + 1\n", "def g(x):\n    return x\n", "def seven():\n    return 7\n"
HEAD, TAIL, USES = "import numpy as np\n", "def run():\n    return f(0)\n", "def f(x):\n    return seven()\n"


@pytest.mark.parametrize(
    ("parent", "blocks"),
    [
        (HEAD + marked(F), [marked(SEVEN + "def f(x):\n    import numpy as np\n    return seven()\n")]),
        (HEAD + marked(F), ["import math\n" + HEAD + marked("def f(x):\n    return math.floor(7.5)\n")]),
        (HEAD + marked(F), ["import math\n" + HEAD + "def f(x):\n    return math.floor(7.5)\n"]),
        (marked(F) + TAIL, [marked(USES) + TAIL + SEVEN]),
        (marked(F) + TAIL, [SEVEN, USES, "print(f(0) + 1)\n"]),
        (marked(SEVEN + F), [USES]),
        ("def f(x: int) -> int:\n" + marked("    return x\n"), [SEVEN + USES]),
        (F, ["import math\n", "def f(x):\n    return math.floor(7.5)\n"]),
        (G + "def f(x):\n    return g(x)\n", ["def g(x):\n    return 7\n"]),
        (F, ["# EVOLVE-BLOCK-START\n" + SEVEN + USES]),
        (marked("def f(x):\n    return 7 + 1\n"), ["def f(x):\n    return 7\n", "print(f(x) + 1)\n"]),
        (marked(G) + "K = 3\n" + marked("def f(x):\n    return g(x)\n"), [marked("def f(x):\n    return g(7)\n")]),
        (marked(G) + "K = 3\n" + marked(F), ["def g(x):\n    return 4\n", "def f(x):\n    return g(x) + K\n"]),
        (F, ["def f(x):\n    ticks = 1  # ```\n    return 7\n"]),
    ],
)
def test_child_has_all_that_the_reply_meant(parent, blocks):
    child = child_of(parent, *blocks)
    exec(child, names := {})
    assert names["f"](0) == 7
    assert split(child).fixed == split(parent).fixed if "EVOLVE" in parent else "EVOLVE" not in child


def test_unrelated_reply_is_not_made_into_a_copy_of_the_parent():
    assert child_of(F, SEVEN) == SEVEN


@pytest.mark.parametrize("child", ["Be brief.\n", "Be brief.\n```json\n{}\n```\nThink in <think> and </think>.\n"])
def test_text_keeps_its_own_fences_and_tags(child):
    assert child_of("Be brief.\nThink in <think> tags.\n", child, "Paris\n", file="a.txt") == child


@pytest.mark.parametrize(
    ("file", "first", "second"),
    [
        ("a.sh", "x=1", "x = 1"),
        ("a.jl", "[1 -2]", "[1 - 2]"),
        ("a.js", "function f() { let x = 1; return {x} }", "function f() { let y = 1; return {y} }"),
        ("a.c", "int width = 1; int height = 2;", "int height = 1; int width = 2;"),
        (
            "a.c",
            "#define D (a-b)\nint f(int a, int b) { return D; }",
            "#define D (a-b)\nint f(int b, int a) { return D; }",
        ),
        ("a.f90", "!$omp parallel do\nx = 1", "!$omp simd\nx = 1"),
        ("a.py", "'a'\nx = __doc__", "'b'\nx = __doc__"),
        ("a.py", "def f(a, b): return a\nf(**{'a': 1, 'b': 2})", "def f(b, a): return b\nf(**{'a': 1, 'b': 2})"),
    ],
)
def test_programs_that_differ_in_meaning_are_no_duplicates(file, first, second):
    shape = partial(shape_of, Brief("", "", file=file))
    assert shape(first).fingerprint != shape(second).fingerprint
