"""A run's policies as OpenSpiel's own objects."""

import os
from typing import Any

import numpy as np

import coevo
from coevo import BadInput, Run
from coevo.config import suggestion

from ._base import POLICY, SpielGame
from ._exact import ExactGame
from ._loading import pyspiel
from ._tree import MOST_HISTORIES

RunSource = Run | str | os.PathLike[str]


def as_policy(run: RunSource, policy: str = "meta", *, sandbox: bool = True) -> Any:
    """A policy of a small game as an `open_spiel.python.policy.TabularPolicy`, for both seats.

    At each information state, a mixture's members count by their weight times their chance of getting there. It then
    plays as the mixture does, which draws one member for a whole episode.

    Args:
        run: A run of the domain `openspiel`, or its folder.
        policy: A key of `run.mixtures()`, or a program's id.
        sandbox: False runs generated code unconfined.

    Raises:
        BadInput: The game is not exact, or the run has no such policy.
    """
    domain, sources, weights = _mixture(run, policy, sandbox)
    if not isinstance(domain, ExactGame):
        raise BadInput(
            f"{domain.game} was played by sampling, as is any game that has over {MOST_HISTORIES:,} histories or lacks "
            "perfect recall, so its programs have no table; use as_bot"
        )
    from open_spiel.python.policy import TabularPolicy

    plan = domain.mixed([domain.prepare(POLICY, source, ()) for source in sources], np.array(weights))
    table = TabularPolicy(domain.game)
    for seat, information in domain.tree.decisions:
        row = table.policy_for_key(information)
        for action, probability in domain.tree.probabilities(plan, seat, information).items():
            row[action] = probability
    return table


def as_bot(run: RunSource, player: int, policy: str = "meta", *, seed: int | None = None, sandbox: bool = True) -> Any:
    """A policy as a `pyspiel.Bot`. `restart()` begins a match, for which it draws one member of a mixture.

    The member runs confined, and `step` raises `coevo.Invalid` if it fails. `close()` ends its process.

    Args:
        run: A run of the domain `openspiel`, or its folder.
        player: Its seat, 0 or 1.
        policy: A key of `run.mixtures()`, or a program's id.
        seed: Of all its draws. By default they differ each time.
        sandbox: False runs generated code unconfined.

    Raises:
        BadInput: The run has no such policy or seat.
    """
    if player not in (0, 1):
        raise BadInput(f"player must be 0 or 1, not {player!r}")
    domain, sources, weights = _mixture(run, policy, sandbox)
    from ._mixture_bot import MixtureBot

    return MixtureBot(domain, sources, weights, player, np.random.default_rng(seed))


def _mixture(source: RunSource, policy: str, sandbox: bool) -> tuple[SpielGame, list[str], list[float]]:
    """The domain, and the sources and weights of the policy's members."""
    pyspiel()
    run = coevo.open(source)
    domain = run.stored.domain_spec(sandbox).load()
    if not isinstance(domain, SpielGame):
        raise BadInput(f"the run in {run.path} is not of the domain openspiel")
    mixtures = run.mixtures()
    if policy not in mixtures and policy not in run.stored.programs:
        hint = suggestion(policy, mixtures)
        raise BadInput(f"policy must be a program's id or one of {', '.join(mixtures)}, not {policy!r}{hint}")
    weights = {id: weight for id, weight in mixtures.get(policy, {policy: 1.0}).items() if weight}
    return domain, [run.stored.valid_source(id, POLICY) for id in weights], list(weights.values())
