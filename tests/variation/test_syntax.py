import pytest

from coevo import Invalid
from coevo.variation.syntax import shape

ORIGINAL = "def act(obs):\n    a, b = obs['position']\n    return min(a - b, 2)\n"


def test_renaming_and_commenting_change_neither_fingerprint_nor_size():
    dressed = 'def act(o):\n    """Why."""\n    (x, y) = o["position"]  # where\n\n    return min(x - y, 2)\n'
    assert shape(dressed, "act") == shape(ORIGINAL, "act")


@pytest.mark.parametrize(
    ("old", "new"), [("a - b", "b - a"), ("min", "max"), ("2", "2.0"), ("position", "a"), ("-", "+")]
)
def test_change_of_meaning_changes_the_fingerprint(old, new):
    assert shape(ORIGINAL.replace(old, new), "act").fingerprint != shape(ORIGINAL, "act").fingerprint


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def act(obs:\n", "syntax error.*line 1"),
        ("def act(obs): pass\nreturn 1", "'return' outside function"),
        ("def play(obs): pass", "no function `act`"),
        ("def act(obs): pass\0", "syntax error"),
        ("x = " + "-" * 90_000 + "1", "syntax error"),
        ("#" * 200_000, "limit"),
    ],
    ids=range(6),
)
def test_unreadable_program_is_rejected_with_the_cause(source, cause):
    with pytest.raises(Invalid, match=cause):
        shape(source, "act")


def test_entry_may_be_assigned():
    assert shape("class Agent:\n    def step(self, obs): return 2\nact = Agent().step\n", "act").size > 10


def test_local_name_does_not_hide_a_change_of_helper():
    source = "def other(HELPER): pass\ndef act(obs): return HELPER(obs, 'key')"
    assert len({shape(source.replace("HELPER", name), "act").fingerprint for name in ("facing", "carrying")}) == 2
