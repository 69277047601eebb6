from typing import Literal

import numpy as np
import pytest
from coevo.environments.levels.episodes import Play
from support import OPENER, ROOM, program

from coevo.records import Brief
from coevo.variation.offline.typed import TypedEdits
from coevo.variation.syntax import shape


def lineage(brief, start, length, seed=0):
    offline, rng, sources = TypedEdits(brief), np.random.default_rng(seed), [start]
    for step in range(length):
        parents = [program(0, sources[-1]), program(1, sources[step // 2])]
        operator = (offline.initialise, offline.crossover, *[offline.mutate] * 8)[step % 10]
        sources.append(operator(parents if step else [], rng, None) if step else offline.mutate(parents, rng, None))
    return sources


@pytest.mark.parametrize("start", ["def act(obs):\n    return FORWARD\n", OPENER])
def test_offline_policies_are_varied_and_well_typed(maze, start):
    sources = lineage(maze.briefs["policy"], start, 80)
    episodes = list(enumerate(maze.admit(ROOM, range(2)).levels))
    assert len({shape(source, "act").fingerprint for source in sources}) > 65
    assert not [o.reason for source in sources for o in maze.score(source, episodes, Play(cut_stalls=True)) if o.fault]


def test_same_seed_gives_the_same_children(maze):
    brief = maze.briefs["environment"]
    assert lineage(brief, brief.seed, 30) == lineage(brief, brief.seed, 30) != lineage(brief, brief.seed, 30, seed=1)


def test_grammar_comes_from_the_helpers_alone():
    def is_warm(day: dict, unit: Literal["C", "F"]) -> bool: ...

    brief = Brief("", "def dress(day):\n    return 'coat'\n", "dress", Literal["coat", "shirt"], [is_warm])
    assert any("if is_warm(day, 'F'):\n        return 'shirt'" in source for source in lineage(brief, brief.seed, 60))
