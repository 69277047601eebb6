"""`coevo sweep`: seeds times settings, each an ordinary run."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import coevo
from coevo import BadInput, RunFailed
from coevo.records import SweptRun

from ..statistics.output import say
from ..statistics.text import counted
from .definition import define
from .folder import claim
from .plan import Job, Variant, plan_jobs, plan_variants
from .processes import Launcher, run_jobs
from .resuming import is_done

_MOST_WORKERS = 8  # that a run gets by default


def sweep(
    experiment: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    seeds: int | None = None,
    vary: Mapping[str, Sequence[Any]] | None = None,
    seed: int | None = None,
    model: str | None = None,
    base_url: str | None = None,
    parallel: int | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    sandbox: bool = True,
    set: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> list[SweptRun]:
    """Run several seeds of every combination of some settings. The same call again goes on where it stopped.

    The experiment's budget is the whole sweep's, and is split equally.

    Args:
        experiment: An experiment, or a sweep file, which the other arguments then add to.
        out: The sweep's folder, by default runs/NAME-sweep.
        seeds: How many runs each combination gets.
        vary: The values to try, by dotted key, as in {"search.population": [8, 32]}.
        seed: The first seed.
        model: The model's name.
        base_url: The address of its server.
        parallel: How many runs go at once, by default as many as the cores allow.
        workers: How many processes each run scores programs in.
        cluster: The address of a Dask scheduler to score them on instead.
        sandbox: Whether the programs are confined.
        set: Settings for all the runs, by dotted key.
        quiet: Whether to show no progress.

    Returns:
        A row for each run: `setting`, `seed`, `path`, `status`, `reason`, `calls`, `tokens` and `usd`.

    Raises:
        BadInput: A combination cannot be run, or the folder holds something other than this sweep.
        RunFailed: Some runs failed. The others have ended by then.
    """
    if not isinstance(set or {}, Mapping) or not isinstance(vary or {}, Mapping):
        raise BadInput('set and vary must be dicts, as in vary={"search.population": [8, 32]}')
    if parallel is not None and parallel < 1:
        raise BadInput(f"parallel must be 1 or more, not {parallel}")
    shorthands = {"seed": seed, "model.name": model, "model.base_url": base_url}
    common = dict(set or {}) | {key: value for key, value in shorthands.items() if value is not None}
    definition = define(experiment, seeds, vary or {}, common)
    variants = plan_variants(definition, workers=workers, cluster=cluster, sandbox=sandbox)
    if base_url and _is_offline(variants):
        raise BadInput("--base-url needs --model NAME; without one the sweep would be offline")

    name = definition.name or variants[0].preview["experiment"]
    folder = Path(f"runs/{name}-sweep" if out is None else out)
    jobs = plan_jobs(variants, definition.seeds, folder)
    with claim(folder, jobs) as lock:
        waiting = [job for job in jobs if not is_done(job, len(jobs))]
        if parallel is None:
            parallel = _default_parallel(variants, workers)
        parallel = max(1, min(parallel, len(waiting)))
        to_do = f"{counted(len(waiting), 'run')} to do, {parallel} at a time, in {folder}"
        say(f"{name}: {_size(variants, definition.seeds)}. {to_do}", quiet)
        for note in _notes(variants):
            say(note, quiet)
        launcher = Launcher(definition, _flags(parallel, workers, cluster, sandbox), lock)
        failures = run_jobs(waiting, launcher, parallel, quiet)
    if failures:
        raise RunFailed(f"{counted(len(failures), 'run')} failed, and the same command tries again. {failures[0]}")
    return [_row(job) for variant in variants for job in jobs if job.variant is variant]


def _is_offline(variants: Sequence[Variant]) -> bool:
    return not any(variant.models for variant in variants)


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _default_parallel(variants: Sequence[Variant], workers: int | None) -> int:
    models = [name for variant in variants for name in variant.models]
    if any(name == "local" or name.startswith("local:") for name in models):
        return 1  # each run would load the model
    return _cores() // (workers or 1)


def _flags(parallel: int, workers: int | None, cluster: str | None, sandbox: bool) -> list[str]:
    """Where each run scores its programs. By default the runs share the cores."""
    if not workers:
        workers = min(_MOST_WORKERS, max(1, _cores() // parallel))
    flags = [f"--cluster={cluster}" if cluster else f"--workers={workers}"]
    if not sandbox:
        flags.append("--sandbox=off")
    return flags


def _size(variants: Sequence[Variant], seeds: int) -> str:
    proposals = seeds * sum(variant.preview["proposals"] for variant in variants)
    size = f"{counted(len(variants), 'setting')} by {counted(seeds, 'seed')}, {counted(proposals, 'proposal')} in all"
    return f"{size} by offline search (no LLM)" if _is_offline(variants) else size


def _notes(variants: Sequence[Variant]) -> Iterator[str]:
    budgets = [", ".join(f"{limit:,.10g} {unit}" for unit, limit in variant.budget.items()) for variant in variants]
    for budget in dict.fromkeys(budgets):
        if budget:
            yield f"A run's share of the budget is {budget}."
    memories = [variant.settings["memory"] for variant in variants]
    if any(memory["file"] and memory["write"] for memory in memories):
        yield "Warning: these runs learn from each other. For independent seeds, set memory.write=false."
    yield from dict.fromkeys(note for variant in variants for note in variant.preview["notes"])


def _row(job: Job) -> SweptRun:
    run = coevo.open(job.path)
    return {
        "setting": job.variant.label or run.experiment,
        "seed": job.seed,
        "path": str(job.path),
        "status": run.status,
        "reason": run.reason,
        "calls": run.usage["calls"],
        "tokens": run.usage["tokens"],
        "usd": run.usage["usd"],
    }
