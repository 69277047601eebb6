"""Which compilers and checkers this machine has. The probes compile a fixed program of our own, unconfined."""

import shlex
import shutil
import subprocess
import tempfile
from functools import cache
from typing import Any

from coevo import BadInput

_STOP = "-fno-sanitize-recover=all"
SANITIZERS = {
    "gcc's ASan and UBSan": [
        "gcc",
        "-fsanitize=address,undefined,bounds-strict,pointer-compare,pointer-subtract",
        "-fsanitize=float-cast-overflow,float-divide-by-zero",
        _STOP,
    ],
    # It sees overflow that gcc has folded away before it instruments, and each branch on an uninitialised value.
    "clang's MSan and UBSan": ["clang", "-fsanitize=memory,undefined", "-fsanitize-memory-param-retval", _STOP],
}
REQUIRED = "gcc's ASan and UBSan"
SANITIZER_OPTIONS = {
    "ASAN_OPTIONS": "detect_leaks=0:detect_stack_use_after_return=1:detect_invalid_pointer_pairs=2:symbolize=0",
    "MSAN_OPTIONS": "symbolize=0",
}


def configurations(options: dict[str, Any]) -> list[str]:
    """The compilers' command lines that are compared."""
    present = [line for line in options["if_present"] if shutil.which(_program(line))]
    return [*options["compilers"], *present]


@cache
def launcher() -> list[str]:
    """Older sanitizers crash at random where the kernel spreads addresses widely, so they run without that."""
    works = shutil.which("setarch") and not subprocess.run(["setarch", "-R", "true"], capture_output=True).returncode
    return ["setarch", "-R"] if works else []


@cache
def sanitizers() -> dict[str, list[str]]:
    return {name: command for name, command in SANITIZERS.items() if shutil.which(command[0]) and _works(command)}


def _works(compiler: list[str]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        steps = [*compiler, "-x", "c", "-", "-o", "probe"], [*launcher(), "./probe"]
        options: dict[str, Any] = {"input": b"int main(void) { return 0; }", "capture_output": True, "cwd": folder}
        return not any(subprocess.run(step, timeout=60, **options).returncode for step in steps)


def report(options: dict[str, Any]) -> list[str]:
    """What is in use and what is missing. Raises BadInput if the gates cannot work."""
    _check_options(options)
    needed = dict.fromkeys(["gcc", "gcov", "nm", *map(_program, options["compilers"])])
    if missing := [tool for tool in needed if not shutil.which(tool)]:
        raise BadInput(f"compiler-tests needs {', '.join(missing)} (on Debian: apt-get install gcc libc6-dev)")
    if REQUIRED not in sanitizers():
        raise BadInput(f"compiler-tests needs {REQUIRED}, and they do not work here (Debian: libasan8, libubsan1)")
    used = configurations(options)
    if len(used) < 2:
        raise BadInput("task.options.compilers: it takes two configurations to disagree")

    notes = [f"Compilers: {', '.join(used)}. Checked with {' and '.join(sanitizers())}."]
    absent = [_program(line) for line in options["if_present"] if line not in used]
    absent += [f"{name} (Debian: clang, libclang-rt-dev)" for name in SANITIZERS if name not in sanitizers()]
    if absent:
        notes.append(f"Missing, and left out: {', '.join(dict.fromkeys(absent))}.")
    return notes


def _check_options(options: dict[str, Any]) -> None:
    if options.keys() != {"compilers", "if_present", "mutants"}:
        raise BadInput(f"task.options must hold compilers, if_present and mutants, not {', '.join(options)}")
    for key in ("compilers", "if_present"):
        lines = options[key]
        if not (isinstance(lines, list) and all(isinstance(line, str) and line.strip() for line in lines)):
            raise BadInput(f'task.options.{key} must be a list of commands, such as ["gcc -O0", "gcc -O2"]')
    if not (isinstance(options["mutants"], int) and options["mutants"] > 0):
        raise BadInput("task.options.mutants must be a count of at least 1")


def _program(command: str) -> str:
    return shlex.split(command)[0]
