"""A C program's four objectives, once it has passed the gates. The formulas are ours."""

import json
import random
import re
import shlex
from collections import Counter
from collections.abc import Iterable
from itertools import combinations
from typing import Any

import gates
import toolchain
from c_syntax import blanked, label, parse, walk

from coevo import Invalid

doctor = toolchain.report
_SWAPS = {"+": "-", "-": "+", "*": "+", "/": "*", "%": "/", "<": "<=", ">": ">=", "<<": ">>", ">>": "<<", "^": "|"}
_TOKEN = re.compile(
    r"^\s*#.*|return 0;|(?<![\w.])\d+(?=[uUlL]*\b(?!\.))|<<=?|>>=?|->|\+\+|--|[-+*/%<>^]=?", re.MULTILINE
)


def evaluate(candidate: Any, shell: Any, seed: int, options: dict[str, Any]) -> dict[str, Any]:
    tree = parse(candidate.source)
    gates.check_statically(shell, tree)
    gates.check_by_running(shell)
    results = {line: _result(shell, line) for line in toolchain.configurations(options)}
    accepted = {line: result for line, result in results.items() if result is not None}
    refused = [line for line in results if line not in accepted]
    agree = len(set(accepted.values())) <= 1
    if not agree:
        _check_aliasing(shell, accepted)
    pairs = list(combinations(accepted.values(), 2))
    return {
        "disagreement": sum(first != second for first, second in pairs) / (len(pairs) or 1),
        "complexity": _complexity(shell, tree),
        "robustness": _robustness(shell, candidate.source, random.Random(seed), options["mutants"]),
        "features": Counter(f"{label(node)} > {label(child)}" for node in walk(tree) for child in node),
        "feedback": _feedback(accepted, refused),
        "artifacts": {} if agree else _reproduction(shell.file, results),
        "refused": len(refused),
    }


def _check_aliasing(shell: Any, configurations: Iterable[str]) -> None:
    """No sanitizer sees an object that is read as another type, so see whether that explains a disagreement."""
    results = {_result(shell, line, "-fno-strict-aliasing") for line in configurations}
    if len(results) == 1:
        raise Invalid("undefined behaviour: the compilers agree once strict aliasing is off", gates.UNDEFINED)


def _feedback(accepted: dict[str, str], refused: list[str]) -> str:
    groups: dict[str, list[str]] = {}  # the configurations, by their result
    for line, result in accepted.items():
        groups.setdefault(result, []).append(line)
    feedback = "All compilers agree."
    if len(groups) > 1:
        feedback = "These groups disagree: " + " | ".join(", ".join(lines) for lines in groups.values())
    if refused:
        feedback += f" Refused by {', '.join(refused)}."
    return feedback


def _result(shell: Any, configuration: str, *flags: str) -> str | None:
    """What a configuration makes of the program. None if it politely refuses it: that is no miscompilation."""
    (shell.folder / "test").unlink(missing_ok=True)
    built = shell.run([*shlex.split(configuration), shell.file, "-o", "test", *flags])
    if built.returncode:
        crashed = built.returncode < 0 or re.search("internal compiler error|submit a bug report", built.stderr)
        return "the compiler crashed" if crashed else None
    try:
        done = shell.run(["./test"], seconds=5 * gates.SECONDS)
    except Invalid as limit:
        return limit.reason
    return f"exit code {done.returncode}\n{gates.printed(done)}"


def _complexity(shell: Any, tree: Any) -> int:
    """Only what is executed counts, so dead code gains nothing."""
    [counts] = shell.folder.glob("*.gcda")
    report = json.loads(shell.run(["gcov", "--json-format", "--stdout", "--branch-probabilities", counts.name]).stdout)
    lines = [line for file in report["files"] if file["file"] == shell.file for line in file["lines"] if line["count"]]
    executed = {line["line_number"] for line in lines}
    kinds = {label(node) for node in walk(tree) if node.coord and node.coord.line in executed}
    return len(kinds) + sum(branch["count"] > 0 for line in lines for branch in line["branches"])


def _robustness(shell: Any, source: str, rng: random.Random, count: int) -> float:
    """The share of mutants, each with one number or operator changed, that still compile, end and are well defined."""
    sites = [site for site in _TOKEN.finditer(blanked(source, strings=True)) if site[0].isdigit() or site[0] in _SWAPS]
    chosen = rng.sample(sites, min(count, len(sites)))
    survivors = 0
    for site in chosen:
        new = str(int(site[0]) + 1) if site[0].isdigit() else _SWAPS[site[0]]
        (shell.folder / "mutant.c").write_text(source[: site.start()] + new + source[site.end() :], "utf-8")
        try:
            gates.run_checked(shell, toolchain.SANITIZERS[toolchain.REQUIRED], "mutant.c", "mutant")
        except Invalid:
            continue
        survivors += 1
    return survivors / (len(chosen) or 1)


def _reproduction(file: str, results: dict[str, str | None]) -> dict[str, str]:
    script = [
        "#!/bin/sh",
        "# Builds and runs the program beside this file with each configuration.",
        'cd "$(dirname "$0")"',
    ]
    for line in results:
        command = shlex.join([*shlex.split(line), file, "-o", "test"])
        script.append(f'echo {shlex.quote(f"== {line}")}; {command} && ./test; echo "exit code $?"')
    seen = "".join(f"== {line}\n{(result or 'refused')[:4000]}\n" for line, result in results.items())
    return {"reproduce.sh": "\n".join(script) + "\n", "results.txt": seen}
