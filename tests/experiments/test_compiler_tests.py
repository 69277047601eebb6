import os
import shutil
import subprocess

import pytest
from support import fresh_cli, scorer, spec_of

import coevo

QUICK = {"task.options.compilers": ["gcc -O0", "gcc -O2"], "task.options.if_present": [], "task.options.mutants": 1}


PUNNING = "int f(int *a, float *b) { *a = 1; *b = 0; return *a; }\nint (*volatile g)(int *, float *) = f;"


def main(body, top=""):
    top = f"#include <stdio.h>\n#include <stdlib.h>\n{top}"
    return f"{top}\nint main(void) {{\n    volatile int one = 1;\n    {body}\n    return 0;\n}}\n"


@pytest.fixture(scope="module")
def score(workers):
    return scorer(workers, spec_of("compiler-tests", QUICK))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (main('printf("%d", one'), "syntax"),
        (main('int big = 2147483647; printf("%d", big + one);'), "signed integer overflow"),
        (main('int a[2] = {1, 2}; printf("%d", a[one + 1]);'), "undefined behaviour"),
        (main('int *a = calloc(2, sizeof *a); printf("%d", a[one + 1]);'), "undefined behaviour"),
        (main('int x; printf("%d", x + one);'), "uninitiali"),
        (main('int a[2]; a[one] = 1; printf("%d", a[one - 1]);'), "uninitiali"),
        (main('int *a = malloc(8); a[one] = 1; printf("%d", a[one - 1]);'), "uninitiali"),
        (main('printf("%d", 1 << (31 + one));'), "undefined behaviour"),
        (main('puts("a"); while (one) {}'), "unbounded"),
        (main('printf("%ld", time(0) / 100000);', "long time(long *);"), "not deterministic"),
        (main('printf("%ld", time(0));', "#include <time.h>"), "not allowed"),
        (main("puts(__TIME__);"), "depends on the compiler"),
        (main('printf("%p", (void *)&one);'), "depends on an address"),
        (main('printf("%lu", (unsigned long)&one % 4);'), "depends on an address"),
        (main('union { volatile int *p; unsigned long n; } u; u.p = &one; printf("%lu", u.n);'), "address"),
        (main("", "#ifdef FAST\n#endif"), "not allowed"),
        (main('printf("%d", &a < &b);', "int a, b;"), "invalid-pointer-pair"),
        (main('double zero = one - 1; printf("%f", zero / zero);'), "division by zero"),
        (main('void *p = malloc(4); printf("%d", g(p, p));', PUNNING), "strict aliasing"),
        (main(""), "prints nothing"),
    ],
    ids=range(20),
)
def test_gates_reject_with_the_cause(score, source, cause):
    assert cause in score(source).reason


def test_ordinary_program_passes(score):
    top = "#include <stdint.h>\n#include <string.h>\nint first(int *a) { (void)a; return a[0]; }"
    body = 'int a = 2; int8_t b = 200; if (!one) abort(); printf("%ld %d", (long)a + first(&a), b); puts("50%passed");'
    assert score(main(body, top)).reason is None


@pytest.mark.slow
def test_only_executed_code_counts_and_fragile_programs_score_low(workers):
    score = scorer(workers, spec_of("compiler-tests", QUICK | {"task.options.mutants": 4}))
    loop = "for (int i = 0; i < 3; i++)\n    if (i & one)\n    putchar(65);"
    plain, dead, live = (
        score(main(f'puts("a");\n{body}', top)).objectives
        for body, top in (("", ""), ("", f"void f(int one) {{\n{loop}\n}}"), (loop, ""))
    )
    assert plain["complexity"] == dead["complexity"] < live["complexity"]
    assert score(main('printf("%d", 2147483646 + one);')).objectives["robustness"] < plain["robustness"] == 1


@pytest.mark.slow
def test_offline_search_finds_a_planted_miscompilation_and_exports_it(tmp_path):
    wrapper = tmp_path / "faulty cc"
    wrapper.write_text(
        '#!/bin/sh\n# Takes an exclusive or for an inclusive one.\nsed "s/\\^/|/g" "$1" | gcc -x c - -o "$3"\n'
    )
    wrapper.chmod(0o755)
    settings = QUICK | {
        "task.options.compilers": ["gcc -O0", f"'{wrapper}'"],
        "search.generations": 2,
        "task.retests": 0,
    }
    run = coevo.run("compiler-tests", tmp_path / "run", set=settings, quiet=True)
    found = [p for p in run.programs if p["objectives"].get("disagreement")]
    assert found and all("^" in p["source"] for p in found)
    assert {path.name for path in (run.path / "artifacts").iterdir()} == {p["id"] for p in found}
    assert any(p["id"] in {best["id"] for best in run.front} for p in found)
    shown = subprocess.run(
        ["sh", run.path / "artifacts" / found[0]["id"] / "reproduce.sh"], capture_output=True, text=True, check=True
    )
    right, wrong = (part.partition("\n")[2] for part in shown.stdout.split("== ")[1:])
    assert right != wrong


@pytest.mark.slow
def test_doctor_names_missing_compilers(tmp_path):
    for tool in ("gcc", "gcov", "nm", "as", "ld", "setarch", "true"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    assert (
        "Missing, and left out: clang, tcc"
        in fresh_cli("doctor", "compiler-tests", env=os.environ | {"PATH": str(tmp_path)}).stdout
    )
    (tmp_path / "gcc").unlink()
    assert "needs gcc" in fresh_cli("doctor", "compiler-tests", env=os.environ | {"PATH": str(tmp_path)}).stderr
