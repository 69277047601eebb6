"""What `coevo show` prints, and `run`, `resume` and `replay` at their end."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, cast

from coevo.commands.cli.layouts import format_interval, print_evaluation
from coevo.commands.cli.terminal import print_line, print_table
from coevo.config.settings import GameSettings, StudySettings, TaskSettings
from coevo.records import SUCCESS_RANGE, TASK_ROLE, Interval, Retest, Role, Row, Usage
from coevo.runs.run import Run

_MOST_ROWS = 20  # of a front, of a mixture, and of the programs that failed a retest
_POLICIES = """\
meta is the mixture above. Of the archived policies, newest is the last, uniform mixes all,
best-single has the best worst case on the archive, and seed is where search began."""
_BALANCED = "balanced has the best mean plus worst case there."
_Point = tuple[float, ...]  # a program's objectives, in order


def print_summary(run: Run) -> None:
    """Print how a run stands, how its searches went, and its results."""
    print_line(_headline(run))
    if run.reason:
        print_line(f"Reason: {run.reason}")
    for role in run.objectives:
        print_line(_proposals(run, role))
        primitives = run.learned.get(role, {}).get("primitives")
        if primitives is not None:
            count = len(primitives["library"])
            print_line(f"Primitives in the library: {count}; `show --json` has them under `learned`")
    for learned in run.learned.values():
        if elitist := learned.get("elitist"):
            _print_champion(elitist)
    match run.stored.settings:
        case GameSettings():
            _print_game(run)
        case TaskSettings():
            _print_task(run)
        case StudySettings() as study:
            _print_study(run, study)


def _headline(run: Run) -> str:
    settings = run.stored.settings
    parts = [run.experiment]
    if isinstance(settings, GameSettings):
        parts.append(f"method {settings.game.method}")
    parts.append(f"seed {settings.seed}")
    if isinstance(settings, StudySettings):
        parts.append("no LLM")
    elif settings.model.offline:
        parts.append(settings.model.author)
    else:
        parts += [settings.model.author, _spend(run.usage)]
    return f"{', '.join(parts)}: {run.status}"


def _spend(usage: Usage) -> str:
    about = "about " if usage["estimated"] else ""
    text = f"{usage['calls']} calls, {about}{usage['tokens']:,} tokens"
    if usage["reasoning_tokens"]:
        text += f" ({usage['reasoning_tokens']:,} of reasoning)"
    if usage["usd"]:
        text += f", ${usage['usd']:.4g}"
    return text


def _proposals(run: Run, role: Role) -> str:
    """How many a role has made, how large its front is, and the commonest reason for rejecting one."""
    proposals = [program for program in run.programs if program["role"] == role and program["generation"] > 0]
    valid = sum(program["valid"] for program in proposals)
    points = [tuple(program["objectives"].values()) for program in run.front if program["role"] == role]
    if role == TASK_ROLE:
        text = f"Proposals: {len(proposals):,}, valid {valid:,}, front {len(points)}"
    else:
        text = f"{role.capitalize()} proposals: {len(proposals):,}, valid {valid:,}, last front {len(points)}"
    distinct = len(set(points))
    if distinct < len(points):
        text += " at 1 point" if distinct == 1 else f" at {distinct} points"
    rejections = Counter(program["reason_kind"] for program in proposals if program["reason"])
    if rejections:
        [(reason, count)] = rejections.most_common(1)
        opening = "Most often" if valid else "Stalled; most often"
        text += f". {opening} rejected as: {reason} ({count:,})"
    return text


def _print_champion(elitist: Row) -> None:
    formula = " + ".join(f"{weight:.2g} {name}" for name, weight in elitist["weights"].items())
    print_line(f"\nChampion: {elitist['champion']}, with fitness {elitist['fitness']:.4g} = {formula}")
    if elitist["rescaled"]:
        lacking = "The champion has no rating" if elitist["ratings"] else "There are no ratings"
        print_line(f"{lacking}, so the weights are rescaled without feedback.")


def _print_game(run: Run) -> None:
    if run.history:
        _print_mixture(run)
    if run.held_out:
        print_line("\nHeld-out tasks, which search never saw")
        print_evaluation(run.held_out, run.summary, run.sides[-1])
        print_line(_POLICIES)
        if "balanced" in run.game:
            print_line(_BALANCED)


def _print_mixture(run: Run) -> None:
    game = run.game
    measure = "success" if run.payoff_range == SUCCESS_RANGE else "payoffs"
    value = f"Game value {round(game['value'], 9):z.3g}, gap {game['gap']:.2g}"  # without the solver's rounding error
    print_line(f"\n{value}. The meta-policy, with {measure} on the archive:")
    rows = []
    distinct_payoffs = set()
    for id, weight, payoffs in zip(game["policies"], game["policy_weights"], game["payoff"], strict=True):
        if weight:
            rows.append([id, f"{weight:.2f}", f"{min(payoffs):.2f}", f"{sum(payoffs) / len(payoffs):.2f}"])
            distinct_payoffs.add(tuple(payoffs))
    _print_members(run.sides[0], rows)
    if len(distinct_payoffs) < len(rows):
        print_line("Policies with the same payoffs share their weight.")
    for id in game["same_level"]:
        print_line(f"{id} gives the same level for every seed, so its episodes are not independent.")


def _print_members(side: Role, rows: Sequence[Sequence[str]]) -> None:
    """Of a large mixture, those with the most weight."""
    heaviest = sorted(rows, key=lambda row: float(row[1]), reverse=True)[:_MOST_ROWS]
    print_table([side, "weight", "worst", "mean"], [row for row in rows if row in heaviest])
    if len(rows) > _MOST_ROWS:
        print_line(f"and {len(rows) - _MOST_ROWS} more with less weight")


def _print_task(run: Run) -> None:
    shown = _print_front(run)
    if not _repeats_the_front(run):
        _print_retests(run, "On fresh seeds", run.fresh, shown)
    _print_retests(run, "On the held-out split, which search never saw", run.held_out, shown)
    with_artifacts = sum(bool(program["artifacts"]) for program in run.programs)
    if with_artifacts:
        print_line(f"\nPrograms with artifacts, in the run's folder `artifacts`: {with_artifacts}")


def _print_front(run: Run) -> list[str]:
    """Print points that are spread over the front, the best first. Returns the id that stands for each."""
    objectives = run.objectives[TASK_ROLE]
    on_front = {program["id"] for program in run.front}
    ids_at: dict[_Point, list[str]] = {}
    for program in run.programs:
        if program["id"] in on_front:
            point = tuple(program["objectives"][name] for name in objectives)
            ids_at.setdefault(point, []).append(program["id"])
    first_direction = next(iter(objectives.values()))
    points = _spread(sorted(ids_at, reverse=first_direction == "max"))

    title = "\nThe front, as search measured it"
    if len(points) < len(ids_at):
        title += f" ({len(points)} of its {len(ids_at)} points)"
    print_line(title)
    rows = []
    for point in points:
        first, *equals = ids_at[point]
        label = f"{first} and {len(equals)} equal" if equals else first
        rows.append([label, *(f"{value:.7g}" for value in point)])
    print_table(_task_heading(run), rows)
    return [ids_at[point][0] for point in points]


def _spread(points: list[_Point]) -> list[_Point]:
    """At most `_MOST_ROWS` at even steps, with both ends."""
    if len(points) <= _MOST_ROWS:
        return points
    return [points[round(step * (len(points) - 1) / (_MOST_ROWS - 1))] for step in range(_MOST_ROWS)]


def _repeats_the_front(run: Run) -> bool:
    """Whether the table on fresh seeds would say nothing new: it has no baseline, and the evaluator no noise."""
    known = {"program-seed", *(program["id"] for program in run.front)}
    return all(row["program"] in known and _is_exact(row) for row in run.fresh)


def _is_exact(row: Retest) -> bool:
    if row["failures"] or row["evaluations"] != 1:
        return False
    return all(interval["low"] == interval["high"] == interval["value"] for interval in row["objectives"].values())


def _print_retests(run: Run, title: str, retests: Sequence[Retest], shown: Sequence[str]) -> None:
    """Print the front's programs that were `shown`, the champion, the seed and the baselines; then any failures."""
    by_id = {row["program"]: row for row in retests}
    on_front = {program["id"] for program in run.front}
    champion = run.learned.get(TASK_ROLE, {}).get("elitist", {}).get("champion")
    others = [id for id in by_id if id not in on_front or id == champion]
    chosen = [by_id[id] for id in dict.fromkeys([*shown, *others]) if id in by_id]
    if chosen:
        count = chosen[0]["evaluations"]
        if count > 1:
            title += f": means of {count} evaluations, with 95% intervals"
        print_line(f"\n{title}")
        names = run.objectives[TASK_ROLE]
        rows = [[row["program"], *(format_interval(row["objectives"].get(name)) for name in names)] for row in chosen]
        print_table(_task_heading(run), rows)
    failed = [row for row in retests if row["failures"]]
    for row in failed[:_MOST_ROWS]:
        invalid = f"was invalid in {row['failures']} of {row['evaluations']}"
        print_line(f"{row['program']} {invalid}, which its means leave out: {row['reason']}")


def _task_heading(run: Run) -> list[str]:
    return ["program", *(f"{name} ({direction})" for name, direction in run.objectives[TASK_ROLE].items())]


def _print_study(run: Run, settings: StudySettings) -> None:
    for text, rows in settings.summary(run.trials, run.arms):
        print_line(f"\n{text}")
        if rows:
            print_table(list(rows[0]), (map(_study_cell, row.values()) for row in rows))


def _study_cell(cell: Any) -> object:
    """A study's cell is an interval, None for a missing one, or plain data."""
    if cell is None or isinstance(cell, dict):
        return format_interval(cast(Interval | None, cell), digits=3)
    return cell
