import numpy as np
import pytest
from coevo.environments.levels.adapter import _contains
from coevo.environments.levels.simulated import abridged
from domains import HOPS
from gymnasium import spaces

import coevo
from coevo.game.spec import DomainSpec


def hops(folder, source):
    (folder / "hops.py").write_text(source)
    return DomainSpec(f"{folder}/hops.py:Hops").load()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("actions.append(safe[0])", "actions.append(7)", "outside 0 to 2"),
        ("append(safe[0])", "append(0)", "replayed"),
        ("at, actions = 0, []", "at, actions = zero, []", r"NameError.*\(line \d+\)"),
        ("len(actions) / 25", "float('nan')", "must be finite"),
        ("np.int8)", "np.int8) + (self.at > 9) * 2", r"at step \d+ is outside MultiBinary"),
    ],
)
def test_faulty_domain_admits_nothing_and_says_why(tmp_path, old, new, cause):
    domain = hops(tmp_path, HOPS.replace(old, new))
    with pytest.raises(coevo.Invalid, match=cause):
        domain.admit(domain.briefs["environment"].seed, [0])
    with pytest.raises(coevo.RunFailed, match=cause):
        domain.load("pairs", [0])


def test_subclass_may_use_any_name_for_its_own_helpers(tmp_path):
    clashing = "".join(
        f"\n    def {name}(self): raise AssertionError\n" for name in ("score", "draw", "load", "simulate")
    )
    domain = hops(tmp_path, HOPS + clashing)
    [level] = domain.load("pairs", [0])
    assert domain.draw(level).ndim == 3


def test_box_takes_numbers_of_any_type_wherever_it_is_nested():
    space = spaces.Dict(pair=spaces.Tuple([spaces.Box(0, 1, (1,)), spaces.Discrete(2)]))
    pairs = [(np.float64([0.5]), 1), (np.float64([1.5]), 1), (np.float64([0.5]),)]
    assert [_contains(space, {"pair": pair}) for pair in pairs] == [True, False, False]


def test_any_observation_can_be_shown_in_a_prompt():
    assert abridged({"word": "pit", "none": None, "n": np.float32([0.5])}) == "{word: 'pit', none: None, n: (0.5)}"
