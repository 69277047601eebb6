"""The metrics by which games' runs are compared.

A game's own value is against its own environments, so it says nothing of another run's. Games are therefore compared
on a held-out suite and on each other's environments.
"""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from coevo import BadInput, Run
from coevo.records import Evaluation, Summary

from .arrays import Array, area
from .cross_play import CrossPlay, PlayOptions, play_common_pool
from .exploitability import is_exact
from .metrics import Metrics
from .roles import wording
from .rounds import forgotten, support
from .spend import spent_by_move


def game_metrics(runs: Sequence[Run], unit: str, end: float, options: PlayOptions) -> Metrics:
    """Measure each game's meta-policy as it stood after its last whole move within a common spend.

    Args:
        runs: Games of one domain.
        unit: What spend is measured in.
        end: The spend at which the runs are cut.
        options: How to play them.
    """
    spent = {run: spent_by_move(run, unit) for run in runs}
    moves = {run: int(np.searchsorted(spent[run], end, "right")) - 1 for run in runs}
    played = play_common_pool(moves, ["meta"], options)

    metrics = Metrics()
    if all(map(is_exact, runs)):
        figures = [run.history[move]["exploitability"]["meta"] for run, move in moves.items()]
        metrics.add("exploitability", f"exploitability of the {wording(runs[0]).meta}", figures, "min")
    _add_held_out(metrics, moves, options)
    metrics.notes.append(played.note)
    least = min(float(spent[run][move]) for run, move in moves.items())
    if least < end:
        metrics.notes.append(f"At their last whole moves the runs had spent {least:,.10g} to {end:,.10g} {unit}.")
    _add_cross_play(metrics, moves, played, spent, end)
    _add_forgetting(metrics, moves)
    metrics.cross_play = [_by_owner(played, run, move, len(runs)) for run, move in moves.items()]
    return metrics


def _add_held_out(metrics: Metrics, moves: Mapping[Run, int], options: PlayOptions) -> None:
    words = wording(next(iter(moves)))
    evaluations = [_held_out(run, move, options) for run, move in moves.items()]
    suites = [{row["environment"] for row in rows} for rows, _ in evaluations]
    if not all(suite and suite == suites[0] for suite in suites):
        metrics.notes.append(f"Held-out {words.payoff} is left out: the runs have no held-out suite in common.")
        return
    summaries = [{row["policy"]: row for row in summary} for _, summary in evaluations]
    metrics.add("held_out", f"mean held-out {words.payoff}", [summary["meta"]["mean"] for summary in summaries])
    for name, policy in (("aggregate", "meta"), ("balanced_aggregate", "balanced")):
        if all("aggregate" in summary.get(policy, ()) for summary in summaries):
            scores = [summary[policy]["aggregate"] for summary in summaries]
            metrics.add(name, f"held-out aggregate score of {policy}", scores)


def _held_out(run: Run, move: int, options: PlayOptions) -> tuple[Sequence[Evaluation], Sequence[Summary]]:
    """The rows and their summary.

    They are as the run reported them, unless the cut changed a policy that is compared or the run has not got that far.
    """
    must_play = _compared(run, move) != _compared(run, -1) if run.held_out else run.status != "finished"
    episodes = run.settings["game"]["held_out_episodes"]
    if episodes and must_play:
        try:
            rows = run.evaluate(
                move=move, episodes=episodes, workers=options.workers, sandbox=options.sandbox, quiet=options.quiet
            )
            return rows, rows.summary
        except BadInput:
            if run.held_out:  # without any, the error only says that the game has no suite
                raise
    return run.held_out, run.summary


def _compared(run: Run, move: int) -> list[dict[str, float]]:
    return [support(weights) for name, weights in run.mixtures(move).items() if name in ("meta", "balanced")]


def _add_cross_play(
    metrics: Metrics, moves: Mapping[Run, int], played: CrossPlay, spent: Mapping[Run, Array], end: float
) -> None:
    means = []
    worst_cases = []
    areas = []
    for index, (run, last) in enumerate(moves.items()):
        foreign = played.owners != index
        if not foreign.any():  # then it is held to its own environments
            foreign[:] = True
        # A row for each move, and a column for each environment of the pool.
        payoffs = np.array([played.mixture_payoffs(run, run.mixtures(move)["meta"]) for move in range(last + 1)])
        lowest, _ = run.payoff_range
        means.append(payoffs[-1, foreign].mean())
        worst_cases.append(min(payoffs[-1, foreign & played.winnable], default=lowest))
        areas.append(area(spent[run][: last + 1], payoffs[:, foreign].mean(axis=1), end))
    words = wording(next(iter(moves)))
    whose = "the other runs'" if len(moves) > 1 else "its own"
    where = f"{words.on} {whose} {words.columns}"
    metrics.add("cross_play", f"mean {words.payoff} {where}", means)
    metrics.add("worst_case", f"worst {words.payoff} {where}", worst_cases)
    metrics.add("auc", f"area under cross-play {words.payoff}, over the spend", areas)


def _add_forgetting(metrics: Metrics, moves: Mapping[Run, int]) -> None:
    words = wording(next(iter(moves)))
    newest = f"newest {words.row}"
    for name, mixture, who in (("forgetting", "meta", words.meta), ("newest_forgetting", "newest", newest)):
        meaning = f"how far the {who} ends below its best, {words.on} the run's own {words.columns}"
        metrics.add(name, meaning, [forgotten(run, mixture, move) for run, move in moves.items()], "min")


def _by_owner(played: CrossPlay, run: Run, move: int, owners: int) -> list[float | None]:
    """The meta-policy's mean payoff on each run's part of the pool; None where all of that failed its gates."""
    payoffs = played.mixture_payoffs(run, run.mixtures(move)["meta"])
    parts = [payoffs[played.owners == owner].tolist() for owner in range(owners)]
    return [fmean(part) if part else None for part in parts]
