"""Results, laid out for a terminal."""

import shlex
import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence

import click
from rich.cells import cell_len

from coevo.config.settings import Model, StudySettings, from_storage
from coevo.records import Row
from coevo.runs.progress import printable

_SHOWN = 20  # programs of a front
_BASELINES = """\
meta is the mixture above. Of the archived policies, newest is the last, uniform mixes all,
best-single has the best worst case on the archive, and seed is where search began."""


def line(text: str) -> None:
    click.echo(printable(text))


def rows(records: Sequence[Row]) -> None:
    _table(list(records[0]), (record.values() for record in records))


def equilibrium(game: Row) -> None:
    line(f"Game value {game['value']:.6g}, gap {game['gap']:.2g}")
    for role, names in (("policy", game["policies"]), ("environment", game["environments"])):
        line("")
        _table([role, "weight"], zip(names, (f"{weight:.4f}" for weight in game[f"{role}_weights"]), strict=True))


def evaluation(report: Row) -> None:
    results = report["results"]
    grouped: dict[str, list[Row]] = {}
    for row in results:
        grouped.setdefault(row["environment"], []).append(row)
    policies = [row["policy"] for row in next(iter(grouped.values()))]
    measure = "Success" if "success" in results[0] else "Mean payoff"
    line(f"{measure} and its 95% Wilson interval; episodes each: {results[0]['episodes']}")
    dash = "-" if "success" in results[0] else " to "
    cells = {
        name: [f"{r['payoff']:.2f} {r['low']:.2f}{dash}{r['high']:.2f}" for r in own] for name, own in grouped.items()
    }
    if sys.stdout.isatty() and shutil.get_terminal_size().columns < max(map(len, cells)) + 16 * len(policies):
        click.secho(printable("  ".join(f"{policy:14}" for policy in policies)), bold=True)
        for name, own in cells.items():
            line(f"{name}\n{'  '.join(own)}")
    else:
        _table(["environment", *policies], ([name, *own] for name, own in cells.items()))
    for name in dict.fromkeys(row["environment"] for row in results if row["levels"] == 1 < row["episodes"]):
        line(f"{name} gives the same level for every seed, so its episodes count as one.")
    for row in results:
        if row["faults"]:
            line(
                f"{row['policy']} lost {row['faults']} episodes of {row['environment']} to faults: {row['first_fault']}"
            )
    for path in dict.fromkeys(row["gif"] for row in results if "gif" in row):
        line(f"Animation: {path}")


def swept(runs: Sequence[Row]) -> None:
    keys = ["setting", "seed", "status", *(key for key in ("calls", "tokens", "usd") if any(run[key] for run in runs))]
    _table([*keys, "path"], ([run[key] for key in (*keys, "path")] for run in runs))


def ideas(found: Row) -> None:
    [(heading, own)] = found.items()
    for idea in own:
        first, credit = idea["sources"][0], f", mean gain {idea['credit']:+.3f}" if idea["uses"] else ""
        more = f" and {len(idea['sources']) - 1} more" * (len(idea["sources"]) > 1)
        origin = f"from {first['task']} ({first['program']}, gain {first['gain']:+.3f}){more}"
        click.secho(printable(f"{idea['id']}  {idea['kind']} {origin}; uses: {idea['uses']}{credit}"), bold=True)
        line(textwrap.fill(idea["text"], 100, initial_indent="    ", subsequent_indent="    "))
    line(f"{'Shown' if heading == 'ideas' else 'Forgotten'}: {len(own)}")


def promotion(result: Row) -> None:
    if scores := result.get("held_out"):
        line(f"On held-out cases: means over {result['seeds']} seeds, with 95% intervals")
        sides = ("live", "champion", "difference")
        _table(
            ["", "live", result["program"], "difference"],
            ([name, *(_estimate(own[side], 4) for side in sides)] for name, own in scores.items()),
        )
    line(f"{result['status'].capitalize()}: {result['reason']}.")
    if result.get("changes") and result["status"] != "refused":
        line("Files: " + ", ".join(f"{name} ({how})" for name, how in result["changes"].items()))
    if result["kept"]:
        undo = f"; to go back: coevo promote {shlex.quote(result['live'])} --undo" * (result["status"] == "promoted")
        line(f"The version that was live is in {result['kept']}{undo}")


def preview(plan: Row) -> None:
    for prompt in plan["prompts"]:
        line(f"===== {prompt['slot']}, {prompt['operator']} =====\n\n{prompt['prompt']}")
    if not (estimate := plan["estimate"]):
        line(f"{plan['proposals']:,} proposals by offline search (no LLM): no prompts, no calls and no cost.")
        return
    line("===== Estimate =====\n")
    line("Calls: {:,} to {:,}".format(*estimate["calls"]) + "\nTokens: {:,} to {:,}".format(*estimate["tokens"]))
    line(
        "Cost: ${:.2f} to ${:.2f}".format(*estimate["usd"]) if estimate["usd"] else "Cost: unknown without model.prices"
    )
    (prompt, reply), (longer, longest) = estimate["tokens_a_call"]
    line(
        f"The low end is {prompt:,} tokens a prompt, {reply:,} a reply and no repairs.\n"
        f"The high end is {longer:,} a prompt, {longest:,} a reply, every repair and every call of a method's own."
    )


def summary(run: Row) -> None:
    settings, usage, game = run["settings"], run["usage"], run["game"]
    spent = f"{usage['calls']} calls, {'about ' * usage['estimated']}{usage['tokens']:,} tokens"
    spent += f" ({usage['reasoning_tokens']:,} of reasoning)" * bool(
        usage["reasoning_tokens"]
    ) + f", ${usage['usd']:.4g}" * bool(usage["usd"])
    model = Model.model_validate(settings["model"])
    source = model.author + f", {spent}" * (not model.offline)
    source = source if run["objectives"] else "no LLM"
    method = f", method {settings['game']['method']}" if "game" in settings else ""
    line(f"{run['experiment']}{method}, seed {settings['seed']}, {source}: {run['status']}")
    if run["reason"]:
        line(f"Reason: {run['reason']}")
    for role in run["objectives"]:
        line(_yield(role, [program for program in run["programs"] if program["role"] == role], set(run["front"])))
        if (primitives := run["learned"].get(role, {}).get("primitives")) is not None:
            line(f"Primitives in the library: {len(primitives['library'])}; `show --json` has them under `learned`")
    for fittest in filter(None, (own.get("elitist") for own in run["learned"].values())):
        weights = " + ".join(f"{weight:.2g} {name}" for name, weight in fittest["weights"].items())
        line(f"\nChampion: {fittest['champion']}, with fitness {fittest['fitness']:.4g} = {weights}")
        if fittest["rescaled"]:
            lacking = "The champion has no rating" if fittest["ratings"] else "There are no ratings"
            line(f"{lacking}, so the weights are rescaled without feedback.")
    if "game" not in settings:
        (_task if "task" in settings else _study)(run)
        return
    if game:
        line(f"\nGame value {game['value']:.3g}, gap {game['gap']:.2g}. The meta-policy, with success on the archive:")
        mixture = zip(game["policies"], game["policy_weights"], game["payoff"], strict=True)
        used = [(id, weight, min(row), sum(row) / len(row)) for id, weight, row in mixture if weight]
        _table(["policy", "weight", "worst", "mean"], ([id, *(f"{n:.2f}" for n in numbers)] for id, *numbers in used))
        if len(
            {tuple(row) for row, weight in zip(game["payoff"], game["policy_weights"], strict=True) if weight}
        ) < len(used):
            line("Policies with the same payoffs share their weight.")
        for id in game["same_level"]:
            line(f"{id} gives the same level for every seed, so its episodes are not independent.")
    if run["held_out"]:
        line("\nHeld-out tasks, which search never saw")
        evaluation({"results": run["held_out"]})
        line(_BASELINES)


def _task(run: Row) -> None:
    objectives, front = run["objectives"]["program"], set(run["front"])
    champion = run["learned"].get("program", {}).get("elitist", {}).get("champion")
    points: dict[tuple[float, ...], list[str]] = {}
    for program in run["programs"]:
        if program["id"] in front:
            points.setdefault(tuple(program["objectives"][name] for name in objectives), []).append(program["id"])
    ordered = sorted(points, reverse=next(iter(objectives.values())) == "max")
    shown = (
        [ordered[round(at * (len(ordered) - 1) / (_SHOWN - 1))] for at in range(_SHOWN)]
        if len(ordered) > _SHOWN
        else ordered
    )
    heading = [f"{name} ({direction})" for name, direction in objectives.items()]
    line("\nThe front, as search measured it" + f" ({len(shown)} of its {len(ordered)} points)" * (shown != ordered))
    labels = [points[point][0] + f" and {len(points[point]) - 1} equal" * (len(points[point]) > 1) for point in shown]
    _table(
        ["program", *heading],
        ([label, *(f"{value:.7g}" for value in point)] for label, point in zip(labels, shown, strict=True)),
    )
    for title, rows in (
        ("On fresh seeds", run["fresh"]),
        ("On the held-out split, which search never saw", run["held_out"]),
    ):
        by_id = {row["program"]: row for row in rows}
        if rows is run["fresh"] and by_id.keys() <= front | {"program-seed"} and all(_is_exact(row) for row in rows):
            continue  # it would repeat the table above
        if chosen := [
            by_id[id]
            for id in dict.fromkeys(
                [*(points[point][0] for point in shown), *(id for id in by_id if id not in front or id == champion)]
            )
            if id in by_id
        ]:
            count = chosen[0]["evaluations"]
            line(f"\n{title}" + f": means of {count} evaluations, with 95% intervals" * (count > 1))
            _table(
                ["program", *heading],
                ([row["program"], *(_estimate(row["objectives"].get(name)) for name in objectives)] for row in chosen),
            )
        for row in [row for row in rows if row["failures"]][:_SHOWN]:
            line(
                f"{row['program']} was invalid in {row['failures']} of {row['evaluations']}, "
                f"which its means leave out: {row['reason']}"
            )
    if attached := sum(bool(program["artifacts"]) for program in run["programs"]):
        line(f"\nPrograms with artifacts, in the run's folder `artifacts`: {attached}")


def _study(run: Row) -> None:
    settings = from_storage(run["settings"])
    assert isinstance(settings, StudySettings)
    for text, table in settings.summary(run["trials"], run["arms"]):
        line(f"\n{text}")
        if table:
            _table(list(table[0]), ([_study_cell(cell) for cell in row.values()] for row in table))


def _study_cell(cell: object) -> object:
    """An interval, none, or plain data."""
    return _estimate(cell, 3) if cell is None or isinstance(cell, dict) else cell


def _is_exact(row: Row) -> bool:
    return (
        not row["failures"]
        and row["evaluations"] == 1
        and all(v["low"] == v["high"] == v["value"] for v in row["objectives"].values())
    )


def _estimate(estimate: Row | None, digits: int = 5) -> str:
    if estimate is None:
        return "-"
    spread = estimate["high"] - estimate["value"] if estimate["high"] is not None else 0
    return f"{estimate['value']:.{digits}g} ± {spread:.2g}" if spread else f"{estimate['value']:.{digits + 2}g}"


def _yield(role: str, programs: Sequence[Row], front: set[str]) -> str:
    proposals = [program for program in programs if program["generation"]]
    valid = sum(program["valid"] for program in proposals)
    points = [tuple(program["objectives"].values()) for program in programs if program["id"] in front]
    text = f"{role} proposals".removeprefix("program ").capitalize() + f": {len(proposals):,}, valid {valid:,}"
    text += f", {'last ' * (role != 'program')}front {len(points)}"
    if (distinct := len(set(points))) < len(points):
        text += f" at {distinct} point{'s' * (distinct > 1)}"
    kinds = Counter(program["reason_kind"] for program in proposals if program["reason"])
    for kind, count in kinds.most_common(1):
        text += f". {'Most often' if valid else 'Stalled; most often'} rejected as: {kind} ({count:,})"
    return text


def _table(heading: Sequence[str], body: Iterable[Iterable[object]]) -> None:
    """Aligned columns, never cut to fit the terminal: a result must survive being piped to a file."""
    lines = [[" ".join(printable(str(cell)).split()) for cell in row] for row in (heading, *body)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for at, cells in enumerate(lines):
        text = "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True))
        click.secho(text.rstrip(), bold=at == 0 or None)
