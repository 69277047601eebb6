"""Opponents from outside a run: the held-out suite, files, and whatever the domain knows by name."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from coevo.config.files import read_text
from coevo.config.plugins import file_of
from coevo.errors import BadInput, Invalid
from coevo.game.capabilities import HasSuite, ReadsFiles
from coevo.game.spec import DomainSpec
from coevo.variation.syntax import parse

Suite = dict[str, str | None]  # each opponent's source by its name; None where the domain knows the name


class _FileText(str):
    """A source that comes from a file of the user's, and not from a run."""


def suite_of(names: Sequence[str], programs: Mapping[str, str]) -> Suite:
    """The opponents that the user has named. `programs` has the sources of a run's own, by id."""
    suite: Suite = {}
    for name in names:
        if name in programs:
            suite[name] = programs[name]
        elif file_of(name) or Path(name).is_file():
            suite[name] = _FileText(read_text(Path(file_of(name) or name), "the environment"))
        else:
            suite[name] = None
    return suite


def held_out(spec: DomainSpec, names: Sequence[str] | None) -> Suite:
    """`game.held_out`, or else the domain's suite. A file goes by its name, which stays if a run is moved."""
    if names is None:
        domain = spec.load()
        names = domain.held_out if isinstance(domain, HasSuite) else ()
    suite = suite_of(names, {})
    short = {name if source is None else Path(name).name: source for name, source in suite.items()}
    if len(short) < len(suite):
        raise BadInput("game.held_out: two files have the same name")
    return short


def outsider(spec: DomainSpec, name: str, source: str | None, seeds: Sequence[int]) -> Any:
    """A member of a suite, prepared as a column for those seeds. Raises Invalid if its source breaks a rule."""
    with spec.using() as domain:
        if isinstance(source, _FileText) and isinstance(domain, ReadsFiles):
            return domain.brought(name, str(source), seeds)
        if source is not None:
            source = str(source)  # a confined child cannot unpickle a class of ours
            parse(source)
        if isinstance(domain, HasSuite):
            return domain.outside(name, seeds, source)
        if source is None:
            raise BadInput(f"{name} is not a file, and this domain knows no opponents by name")
        return domain.prepare(domain.sides[-1], source, seeds)


def valid_outsider(spec: DomainSpec, name: str, source: str | None, seeds: Sequence[int]) -> Any:
    """The same, for one that the user has named, so that a broken rule is bad input."""
    try:
        return outsider(spec, name, source, seeds)
    except Invalid as rejection:
        raise BadInput(f"the environment {name} is rejected: {rejection.reason}") from None
