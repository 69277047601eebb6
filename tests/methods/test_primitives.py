import subprocess
import sys

import numpy as np
import pytest
from support import SMALL, fenced, point, versatile

import coevo
from coevo.methods.primitive_library import Library
from coevo.variation.primitives import called_primitives, check_use, primitives_in, with_primitives, without_primitives

ON = {"search.methods": ["primitives"], "search.primitives.share": 1}
HALF = "import math\nROOT = math.sqrt(0.5)\ndef half():\n    return ROOT * 0.99\n"
ONE, TWO = primitives_in("def one():\n    return 1\ndef two():\n    return 2\n")


@pytest.mark.parametrize("on", [True, False])
def test_primitive_outlives_the_program_that_it_came_from(on, run, server):
    def script(request):
        prompt = request["prompt"]
        if "Scores: x 0.1," in prompt.rpartition("# The current program")[2]:
            return fenced(HALF + point("half() / 3", 0.1))
        if "putting `half` to use" in prompt and "def half" not in prompt.partition("# A primitive")[0]:
            return fenced(point("half()", "half()"))
        return "Nothing." if "Invent one" in prompt else fenced(point(0.3, 0.3))

    server.script = script
    settings = {"search.population": 1, "search.offspring": 1, "search.initialise": 0, "search.examples": 0}
    result = run(settings | {"search.generations": 12, "search.failures": 0, "search.methods": ["primitives"] * on})
    [best] = result.front
    assert (best["objectives"]["x"] > 0.7) == on
    if on:
        assert "half" not in result.program(best["parents"][0])["source"]
        [entry] = result.learned["program"]["primitives"]["library"]
        assert (entry["origin"], entry["wins"] > 0) == ("extracted from program-1-0", True)
        [path] = coevo.export(result, program=best["id"])
        subprocess.run([sys.executable, "-I", "-c", path.read_text() + "\nassert point()[0] > 0.7"], check=True)


@pytest.mark.parametrize(
    ("child", "wanted", "gone", "reworked", "reason"),
    [
        ("return 1", [ONE], None, False, "must call the primitive `one`"),
        ("return 'one()'  # one()", [ONE], None, False, "must call the primitive `one`"),
        ("return one()\ndef one():\n    return 9", [ONE], None, False, "`one` is frozen"),
        ("return one() + two()", [TWO], ONE, False, "no longer call the primitive `one`"),
        ("return two()", [ONE, TWO], None, False, "must call the primitive `one`"),
        ("return one()\nother = 1", [ONE], None, True, "calls the primitive `one` must change"),
        ("return one() * 2", [ONE], None, True, None),
        ("return one()\ndef one():\n    'Documented.'\n    return (1)", [ONE], None, False, None),
        ("return two()", [TWO], ONE, False, None),
    ],
)
def test_child_is_held_to_its_operator(child, wanted, gone, reworked, reason):
    parent = with_primitives("def f():\n    return one()\n", [ONE])
    arguments = (with_primitives(f"def f():\n    {child}\n", wanted), wanted, gone, (ONE, parent) if reworked else None)
    if reason:
        with pytest.raises(coevo.Invalid, match=reason):
            check_use(*arguments)
    else:
        check_use(*arguments)
        assert called_primitives(arguments[0], {p.id: p for p in (ONE, TWO)}) == wanted


@pytest.mark.parametrize(
    "source",
    [
        '"""Doc."""\nfrom __future__ import annotations\n\ndef f():\n    return half()\n',
        "def f():\n    # EVOLVE-BLOCK-START\n    x = half()\n    # EVOLVE-BLOCK-END\n    return x\n",
        "import functools\n# EVOLVE-BLOCK-START\n@functools.cache\ndef f():\n    return half()\n# EVOLVE-BLOCK-END\n",
    ],
)
def test_definition_goes_where_it_works_with_all_that_it_needs(source):
    [half] = primitives_in(HALF)
    exec(whole := with_primitives(source, [half]), space := {})
    assert space["f"]() == pytest.approx(0.7, abs=1e-3)
    assert whole.partition("EVOLVE-BLOCK-START")[0].count("half") == 0 or "EVOLVE" not in source
    assert "def half" not in without_primitives(whole, [half])


def test_repair_is_held_to_the_check_too(run, server, tmp_path):
    (seeds := tmp_path / "seeds.py").write_text(HALF)
    server.script = lambda request: fenced(point(request["seed"] / 2**32, 0))
    result = run(ON | {"search.primitives.seeds": seeds, "search.generations": 1, "search.initialise": 0})
    assert {(p["operator"], p["reason"]) for p in result.programs[1:]} == {
        (name, "the program must call the primitive `half`") for name in ("insert-primitive", "repair")
    }
    assert "seeds.py" in " ".join(result.files)


def test_all_four_operators_work_with_a_model_and_the_library_grows_by_one_at_most(run, server):
    server.script = versatile
    state = run(ON | {"search.generations": 9, "search.offspring": 10}).learned["program"]["primitives"]
    assert all(record["wins"] + record["losses"] for record in state["operators"].values())
    assert 3 <= len(state["library"]) <= 9
    assert state["library"][0]["origin"] == "invented"


def test_thompson_sampling_favours_what_wins_and_the_worst_loses_its_place():
    library, rng = Library(2), np.random.default_rng(0)
    for primitive in (ONE, TWO):
        library.add(primitive, "seeded")
    assert not library.has_room
    picks = []
    for _ in range(300):
        picks.append(pick := library.pick(library.members, rng))
        library.credit(pick.id, rng.random() < (0.4 if pick == TWO else 0.1))
    assert 0 < picks.count(ONE) < 60
    library.add(half := primitives_in(HALF)[0], "invented")
    assert library.members == [TWO, half]


@pytest.mark.slow
def test_offline_primitives_stay_frozen_and_carry_across_rounds(tmp_path):
    settings = SMALL | {"search.methods": ["primitives"], "game.rounds": 3, "search.generations": 3}
    game = coevo.run("maze", tmp_path / "run", set=settings | {"search.offspring": 10}, quiet=True)
    for role in ("policy", "environment"):
        library = {entry["id"]: entry for entry in game.learned[role]["primitives"]["library"]}
        uses = [(p, library[id]) for p in game.programs if p["role"] == role for id in p["notes"].get("primitives", ())]
        assert all(entry["source"] in program["source"] for program, entry in uses)
        first = next(iter(library.values()))
        assert any(p["round"] > 1 and p["operator"] == "insert-primitive" for p, entry in uses if entry is first)


def test_primitive_brings_all_that_it_needs_and_is_not_given_other_meanings():
    source = (
        "LOW, HIGH = 0, 3\nTABLE = {}\nfor n in range(HIGH):\n    TABLE[n] = n * n\ndef top():\n    return TABLE[2]\n"
    )
    [top] = primitives_in(source)
    exec(whole := with_primitives("def f():\n    return top()\n", [top]), space := {})
    check_use(whole, [top], None, None)
    assert space["f"]() == 4
    with pytest.raises(coevo.Invalid, match="so is `HIGH`"):
        check_use(with_primitives("HIGH = 1\ndef f():\n    return top()\n", [top]), [top], None, None)
