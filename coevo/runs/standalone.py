"""A meta-policy as one file that needs only numpy. It holds copies of the few modules that its policies run with."""

import ast
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.resources import files
from importlib.util import find_spec, resolve_name
from pathlib import Path
from string import Template

from coevo.config.plugins import label
from coevo.config.settings import side_tables
from coevo.errors import BadInput
from coevo.game.capabilities import Exports
from coevo.runs.run import Run
from coevo.sandbox import namespace
from coevo.sandbox.sharing import shares_nothing


def standalone(run: Run) -> str:
    weights = {id: weight for id, weight in run.mixtures()["meta"].items() if weight}
    sources, spec = {id: run.program(id)["source"] for id in weights}, run.stored.domain_spec(sandbox=True)
    domain = spec.load()
    if not isinstance(domain, Exports):
        raise BadInput(f"the domain {label(spec.name)} has no meta-policy as one file; export the run to a folder")
    modules = {"coevo.domain": domain.portable(), namespace.__name__: _text(namespace.__name__)}
    for name in (queue := list(modules)):
        for other in _own_imports(name, modules[name]):
            if other not in modules:
                modules[other] = _text(other)
                queue.append(other)
    needs = {name.partition(".")[0] for source in sources.values() for name in _imports(source)}
    needs = {"numpy", *needs, *(Path(file).name for file in side_tables(run.settings)[0].get("files", ()))}
    about = {
        "experiment": run.experiment,
        "seed": run.settings["seed"],
        "domain": label(spec.name),
        "written_by": run.stored.settings.model.author,
        "needs": sorted(needs - sys.stdlib_module_names),
    }
    given = frozenset(domain.global_names())
    return Template(files(__package__).joinpath("standalone.txt").read_text(encoding="utf-8")).substitute(
        apart=repr([id for id, source in sources.items() if not shares_nothing(source, given)]),
        about=repr(about),
        weights=repr(weights),
        policies=_literal(sources),
        modules=_literal(modules),
    )


def _imports(source: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names=names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module=str(module), level=0):
                yield module


def _own_imports(name: str, source: str) -> Iterator[str]:
    """Our modules that one imports as it loads. `from package import a` means the module `a`."""
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom):
            target = resolve_name("." * node.level + (node.module or ""), name.rpartition(".")[0])
            if target.startswith("coevo."):
                yield from [target] if node.module else (f"{target}.{alias.name}" for alias in node.names)


def _text(module: str) -> str:
    found = find_spec(module)
    assert found and found.origin, module
    return Path(found.origin).read_text(encoding="utf-8")


def _literal(texts: Mapping[str, str]) -> str:
    return "{\n" + "".join(f"    {name!r}: {_quoted(text)},\n" for name, text in texts.items()) + "}"


def _quoted(text: str) -> str:
    """Readable, if that gives back exactly the text."""
    for quotes in ("'''", '"""'):
        if quotes not in text and all(line.isprintable() for line in text.split("\n")):
            with suppress(SyntaxError):
                if ast.literal_eval(block := f"r{quotes}{text}{quotes}") == text:
                    return block
    return repr(text)
