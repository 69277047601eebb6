import pytest
from support import fenced

from coevo import Invalid
from coevo.records import Brief
from coevo.variation.llm.replies import program_in

PARENT = "def act(obs):\n    if obs:\n        turn = 1\n        return turn\n    turn = 2\n    return turn\n"
CHILD = "def act(obs):\n    return 3\n"
ACT = Brief("", PARENT, "act")


def edit(search, replace):
    return f"<<<<<<< SEARCH\n{search}\n=======\n{replace}\n>>>>>>> REPLACE\n"


@pytest.mark.parametrize(
    "reply",
    [
        fenced(CHILD),
        CHILD,
        f"Here: ```python\n{CHILD.rstrip()}```\nDone.",
        "Inline ```code``` is no block.\n" + fenced(CHILD),
        fenced(CHILD) + "Before it was:\n" + fenced("def act(obs):\n    ...\n"),
        f"```\n{CHILD}",
        fenced(CHILD).replace("\n", "\r\n"),
        fenced(PARENT) + fenced(CHILD) + fenced("print(act(None))\n"),
        fenced(CHILD) + "The old one was:\n" + fenced(PARENT),
        f"<think>{fenced('def act(obs): draft')}{edit('no', 'no')}</think>{fenced(CHILD)}",
        f"{fenced('def act(obs): draft')}</think>{fenced(CHILD)}",
        "1. Use this:\n   ```py\n   def act(obs):\n       return 3\n   ```",
    ],
)
def test_child_is_taken_from_among_quotes_drafts_and_examples(reply):
    assert program_in(reply, ACT, PARENT) == CHILD


@pytest.mark.parametrize(
    "reply",
    [
        edit("        turn = 1", "        turn = 5\n        pass"),
        edit("        turn = 1  ", "        turn = 5\n        pass").replace("\n", "\r\n"),
        edit("turn = 1", "turn = 5\npass"),
        edit("            turn = 1", "            turn = 5\n            pass"),
        edit("if obs:\n    turn = 1", "if obs:\n    turn = 5\n    pass"),
        fenced(edit("= 1", "= 4") + edit("        turn = 4", "        turn = 5\n        pass")),
    ],
)
def test_edit_is_applied_at_the_right_indent(reply):
    assert program_in(reply, ACT, PARENT) == PARENT.replace("turn = 1", "turn = 5\n        pass")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (edit("turn = 9", "x"), "not in the program"),
        (edit("return turn", "x"), "ambiguous"),
        (edit("urn = 1", "x"), "not in the program"),
        (edit("", "x"), "empty"),
        (edit("turn = 1", "x") + edit("absent", "x"), "'absent' is not in the program"),
        ("<<<<<<< SEARCH\nturn = 1\n=======\nturn = 5\n", "lacks its >>>>>>> REPLACE"),
        ("I would turn left more often.", "neither a code block"),
        (f"<think>{fenced(CHILD)}", "neither a code block"),
    ],
)
def test_unusable_reply_is_rejected_with_the_cause(reply, cause):
    with pytest.raises(Invalid, match=cause):
        program_in(reply, ACT, PARENT)


def test_function_in_a_block_of_its_own_comes_along():
    helper, main = "def three():\n    return 3\n", "def act(obs):\n    return three()\n"
    assert (
        program_in(fenced(helper) + fenced(main) + fenced("def demo(): pass\n"), ACT, PARENT) == f"{helper}\n\n{main}"
    )


def test_indented_search_text_must_be_a_whole_line_but_for_a_comment():
    parent = "def act(obs):\n    y = 1 + obs  # was: return obs\n    return y  # why\n"
    for search in ("    y = 1", "    return obs"):
        with pytest.raises(Invalid, match="not in the program"):
            program_in(edit(search, "    pass"), ACT, parent)
    for indent in ("    ", "  ", "        "):
        child = program_in(edit(f"{indent}return y", f"{indent}y += 1\n{indent}return y"), ACT, parent)
        assert child == parent.replace("    return y", "    y += 1\n    return y")


def test_two_slashes_begin_a_comment_except_in_python():
    parent = "def act(obs):\n    n = obs // 2\n    return n\n"
    with pytest.raises(Invalid, match="not in the program"):
        program_in(edit("    n = obs", "    n = 1"), ACT, parent)
    parent = "int f() {\n    return 1; // one\n}\n"
    child = program_in(edit("  return 1;", "  return 2;"), Brief("", parent, file="f.c"), parent)
    assert child == parent.replace("1;", "2;")
