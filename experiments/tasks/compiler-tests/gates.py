"""The four gates: valid syntax, bounded run time, no undefined behaviour, and determinism."""

import re
from typing import Any

from c_syntax import UNREADABLE, walk
from pycparser import c_ast
from toolchain import SANITIZER_OPTIONS, launcher, sanitizers

from coevo import Invalid

SECONDS = 1.0
# Violations: the further a program got, the lower.
UNBOUNDED = 3.0
UNDEFINED = 2.0
UNSTEADY = 1.0
_UNDEFINED_WARNINGS = """
    uninitialized maybe-uninitialized div-by-zero sequence-point return-type format strict-aliasing
    shift-count-overflow shift-count-negative shift-negative-value shift-overflow=2 array-bounds return-local-addr
"""
# Nothing here tells the time, draws a number or reads anything.
_LIBRARY = re.compile(
    r"[fs]?n?printf|f?puts|f?putc|putchar|fwrite|fflush|stdout|[mc]alloc|realloc|free|l{0,2}(abs|div)|abort|exit|qsort"
    r"|bsearch|mem(cpy|move|set|cmp|chr)|str(len|n?cmp|n?cpy|n?cat|r?chr|str|c?spn|tou?l{1,2})|atoi|stpcpy"
    r"|_GLOBAL_OFFSET_TABLE_|__stack_chk_fail|__\w+_chk"
)


def check_statically(shell: Any, tree: Any) -> None:
    """The checks that do not run the program."""
    _check_warnings(shell)
    _check_library_calls(shell)
    _check_addresses(tree)


def _check_warnings(shell: Any) -> None:
    """It leaves the object file `checked.o`."""
    warnings = [f"-Werror={name}" for name in _UNDEFINED_WARNINGS.split()]
    built = shell.run(["gcc", "-std=c99", "-pedantic-errors", "-O2", *warnings, "-c", shell.file, "-o", "checked.o"])
    if built.returncode:
        error = _first(built.stderr, "error")
        if "-Werror=" in error:
            raise Invalid(f"undefined behaviour: {error}", UNDEFINED)
        raise Invalid(f"syntax: {error}", UNREADABLE)
    if overflow := re.search(r".*integer overflow in expression.*", built.stderr):  # folded before UBSan could see it
        raise Invalid(f"undefined behaviour: {overflow[0][:300]}", UNDEFINED)


def _check_library_calls(shell: Any) -> None:
    for symbol in shell.run(["nm", "-u", "-j", "checked.o"]).stdout.split():
        if not _LIBRARY.fullmatch(symbol):
            raise Invalid(f"not deterministic: it uses {symbol}, which may depend on the time or the machine", UNSTEADY)


def _check_addresses(tree: Any) -> None:
    outer = [node for node in tree.ext if isinstance(node, c_ast.Decl)]
    for function in tree.ext:
        nodes = list(walk(function))
        kinds = {n.name: n.type for n in (*outer, *nodes) if isinstance(n, c_ast.Decl)}  # a local hides a global
        pointers = {name for name, kind in kinds.items() if isinstance(kind, c_ast.PtrDecl | c_ast.ArrayDecl)}
        for node in nodes:
            if _prints_an_address(node) or (_is_cast_to_number(node) and _is_address(node.expr, pointers)):
                raise Invalid(f"not deterministic: line {node.coord.line} depends on an address", UNSTEADY)


def check_by_running(shell: Any) -> None:
    """The checks that build and run the program. They leave the counts that `gcov` reads."""
    output = run_checked(shell, ["gcc", "--coverage", "-ftrivial-auto-var-init=zero"], shell.file, "counted")
    others = [run_checked(shell, command, shell.file, "sanitized") for command in sanitizers().values()]
    # Another fill for fresh memory shows an uninitialised read that no sanitizer here has caught.
    filling = ["gcc", "-ftrivial-auto-var-init=pattern"]
    if output != run_checked(shell, filling, shell.file, "filled", {"MALLOC_PERTURB_": "90"}):
        raise Invalid("undefined behaviour: the output depends on uninitialised memory or an address", UNDEFINED)
    if any(other != output for other in others):
        raise Invalid("not deterministic: the output depends on addresses or on the order of evaluation", UNSTEADY)
    if not output.strip():
        raise Invalid("it prints nothing, so no miscompilation could show", UNSTEADY)


def printed(done: Any) -> str:
    """The sign of a NaN is not specified."""
    return str(done.stdout).replace("-nan", "nan")


def run_checked(shell: Any, compiler: list[str], file: str, name: str, env: dict[str, str] | None = None) -> str:
    """Build `file` as `name`, run that, and return what it prints. Raises Invalid if anything goes wrong."""
    built = shell.run([*compiler, "-std=c99", "-O0", file, "-o", name])
    if built.returncode:
        raise Invalid(f"syntax: {_first(built.stderr, 'error|undefined')}", UNREADABLE)
    prefix = launcher() if compiler in sanitizers().values() else []
    try:
        done = shell.run([*prefix, f"./{name}"], seconds=SECONDS, env=SANITIZER_OPTIONS | (env or {}))
    except Invalid as limit:
        raise Invalid(f"unbounded: {limit.reason}", UNBOUNDED) from None
    if report := re.search(r"runtime error: .*|(?<=Sanitizer: )[\w-]+", done.stderr):
        raise Invalid(f"undefined behaviour: {re.sub('0x[0-9a-f]+', 'an address', report[0])}", UNDEFINED)
    if done.returncode and name != "counted":  # a sanitizer will say more of a crash
        raise Invalid(f"undefined behaviour, or main does not return 0: exit code {done.returncode}", UNDEFINED)
    return printed(done)


def _prints_an_address(node: Any) -> bool:
    if not (isinstance(node, c_ast.FuncCall) and "printf" in str(getattr(node.name, "name", ""))):
        return False
    texts = [part.value for part in walk(node) if isinstance(part, c_ast.Constant)]
    return any(re.search(r"%[-\d]*p", text.replace("%%", "")) for text in texts)


def _is_cast_to_number(node: Any) -> bool:
    plain = isinstance(node, c_ast.Cast) and isinstance(node.to_type.type, c_ast.TypeDecl)
    return plain and not {"void", "bool", "_Bool"} & set(getattr(node.to_type.type.type, "names", ()))


def _is_address(node: Any, pointers: set[str]) -> bool:
    if isinstance(node, c_ast.BinaryOp):  # a pointer and an offset, but not the distance between two pointers
        return node.op in "+-" and _is_address(node.left, pointers) != _is_address(node.right, pointers)
    if isinstance(node, c_ast.Cast):
        return isinstance(node.to_type.type, c_ast.PtrDecl)
    return getattr(node, "op", "") == "&" or (isinstance(node, c_ast.ID) and node.name in pointers)


def _first(errors: str, word: str) -> str:
    return next((line for line in errors.splitlines() if re.search(word, line)), errors)[:300]
