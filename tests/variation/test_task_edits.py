import ast

import numpy as np
import pytest
from support import program

from coevo.records import Brief
from coevo.search.operators import without_model
from coevo.search.similarity import distinct
from coevo.search.strategies.nsga2 import NSGA2
from coevo.variation.brief import shape_of
from coevo.variation.markers import split
from coevo.variation.offline.scope import SEQUENCE, TEXT, Scope

AWKWARD = '''"""Ünïcode first."""
import numpy as np
TABLE = [
    # EVOLVE-BLOCK-START
    (1, "é"), (2, "b"),
    # EVOLVE-BLOCK-END
]
# EVOLVE-BLOCK-START
class Cache:
    size: int = 3
    def get(self, key, *rest, default=None):
        if key in self.items: return self.items[key][1:]
        elif not rest:
            return f"{key!r}"  # a remark
        else:
            total = sum(x * 2.5 for x in rest if x > -1); total += 1
        return lambda y: np.sqrt(total + y)
# EVOLVE-BLOCK-END
def fixed():
    return 42
'''
C = "n;\n// EVOLVE-BLOCK-START\nint f(int x, int y) {\n x = x * 3 + y;\n return x - 1.5;\n}\n// EVOLVE-BLOCK-END\n"


@pytest.mark.parametrize(("seed", "file"), [(AWKWARD, "a.py"), (C, "a.c")])
def test_offline_children_are_varied_readable_and_keep_the_fixed_text(seed, file):
    brief, rng, sources = Brief("", seed, file=file), np.random.default_rng(0), [seed]
    edits = without_model(brief)
    for step in range(150):
        parents = [program(0, sources[index]) for index in rng.integers(len(sources), size=2)]
        sources.append((edits.initialise, edits.crossover, edits.explore, edits.mutate)[step % 4](parents, rng, None))
        assert split(sources[-1]).fixed == split(seed).fixed
    assert len({shape_of(brief, source).fingerprint for source in sources}) > 120


def test_dominated_near_copy_is_kept_out_but_a_better_one_is_not():
    long = "".join(f"v{i} = {i}\n" for i in range(100))
    parent, objectives = program(0, long + "x = 1", a=1), {"a": "max"}
    worse, better, other = program(1, long + "x = 0", a=0), program(2, long + "x = 2", a=2), program(3, "y = 0", a=0)
    assert distinct([worse, better, other], [parent], objectives, 0.95) == [better, other]
    assert distinct([worse], [parent], objectives, 1) == [worse]


@pytest.mark.parametrize(("thin", "kept"), [(True, {0, 1}), (False, {1})])
def test_equal_scores_do_not_push_out_every_other_idea(thin, kept):
    strategy = NSGA2({"a": "max"}, 2, thin)
    strategy.tell([program(0, a=0), *(program(index, a=1) for index in (1, 2, 3))], np.random.default_rng(0))
    assert {member.objectives["a"] for member in strategy.population} == kept


@pytest.mark.parametrize(("expression", "kind"), [("'%s %s' % (1, 2)", TEXT), ("[1] + 'a'", SEQUENCE)])
def test_text_and_sequence_together_have_the_kind_of_the_left_one(expression, kind):
    tree = ast.parse(expression)
    assert Scope(tree, None, 1).kind(tree.body[0].value) == kind
