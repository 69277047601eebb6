"""A meta-policy as one file that needs only numpy. It holds copies of the few modules that its policies run with."""

import ast
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.resources import files
from importlib.util import find_spec, resolve_name
from pathlib import Path
from string import Template

from coevo.config.plugins import label
from coevo.config.settings import side_tables
from coevo.errors import BadInput
from coevo.game.capabilities import Exports
from coevo.records import Row
from coevo.runs.run import Run
from coevo.sandbox import namespace
from coevo.sandbox.sharing import shares_nothing


def standalone(run: Run) -> str:
    """The source of a game's `meta_policy.py`, made from the template `standalone.txt`.

    Raises:
        BadInput: The domain cannot export its policies, or loading it would run someone else's code.
    """
    weights = {id: weight for id, weight in run.mixtures()["meta"].items() if weight}
    sources = {id: run.program(id)["source"] for id in weights}
    spec = run.stored.domain_spec(sandbox=True)
    domain = spec.load()
    if not isinstance(domain, Exports):
        raise BadInput(
            f"the domain {label(spec.name)} has no meta-policy as one file, since it lacks the capability `Exports`; "
            "export the run to a folder"
        )
    about = {
        "experiment": run.experiment,
        "seed": run.settings["seed"],
        "domain": label(spec.name),
        "written_by": run.stored.settings.model.author,
        "needs": _needs(sources.values(), run.settings),
    }
    helpers = frozenset(domain.global_names())
    template = Template(files(__package__).joinpath("standalone.txt").read_text(encoding="utf-8"))
    return template.substitute(
        apart=repr([id for id, source in sources.items() if not shares_nothing(source, helpers)]),
        about=repr(about),
        entry=domain.briefs[domain.sides[0]].entry or "act",
        weights=repr(weights),
        policies=_dict_literal(sources),
        modules=_dict_literal(_modules(domain)),
    )


def _needs(sources: Iterable[str], settings: Row) -> list[str]:
    """The packages that the policies import, and the files that they were given."""
    packages = {name.partition(".")[0] for source in sources for name in _imports(source)}
    given_files = {Path(file).name for file in side_tables(settings)[0].get("files", ())}
    return sorted({"numpy", *packages, *given_files} - sys.stdlib_module_names)


def _modules(domain: Exports) -> dict[str, str]:
    """The sources, by name, of the domain's portable module, of the loader of programs, and of all that they import."""
    modules = {"coevo.domain": domain.portable(), namespace.__name__: _source_of(namespace.__name__)}
    pending = deque(modules)
    while pending:
        name = pending.popleft()
        for imported in _coevo_imports(name, modules[name]):
            if imported not in modules:
                modules[imported] = _source_of(imported)
                pending.append(imported)
    return modules


def _imports(source: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names=names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module=str(module), level=0):
                yield module


def _coevo_imports(name: str, source: str) -> Iterator[str]:
    """The modules of coevo that the module `name` imports as it loads. `from . import a` means the module `a`."""
    package = name.rpartition(".")[0]
    for node in ast.parse(source).body:
        if not isinstance(node, ast.ImportFrom):
            continue
        target = resolve_name("." * node.level + (node.module or ""), package)
        if not target.startswith("coevo."):
            continue
        if node.module:
            yield target
        else:
            yield from (f"{target}.{alias.name}" for alias in node.names)


def _source_of(module: str) -> str:
    found = find_spec(module)
    assert found and found.origin, module
    return Path(found.origin).read_text(encoding="utf-8")


def _dict_literal(texts: Mapping[str, str]) -> str:
    entries = "".join(f"    {name!r}: {_string_literal(text)},\n" for name, text in texts.items())
    return "{\n" + entries + "}"


def _string_literal(text: str) -> str:
    """A raw string in triple quotes, which is readable, if that gives back exactly the text."""
    for quotes in ("'''", '"""'):
        if quotes not in text and all(line.isprintable() for line in text.split("\n")):
            literal = f"r{quotes}{text}{quotes}"
            with suppress(SyntaxError):
                if ast.literal_eval(literal) == text:
                    return literal
    return repr(text)
