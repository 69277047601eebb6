"""`coevo list`: what is shipped and installed."""

import builtins
import json
from collections.abc import Iterator
from pathlib import Path

from coevo.config.domains import domain_class, installed
from coevo.config.locating import shipped, shipped_records, shipped_sweeps
from coevo.errors import CoevoError
from coevo.records import Listing


def list() -> builtins.list[Listing]:
    """The shipped experiments, sweeps and records, and the installed domains, each with a line that describes it."""
    return [*_listings()]


def _listings() -> Iterator[Listing]:
    for name, path in shipped().items():
        yield Listing(kind="experiment", name=name, description=_first_comment(path))
    for name, path in shipped_sweeps().items():
        yield Listing(kind="sweep", name=name, description=_first_comment(path))
    for name, path in shipped_records().items():
        yield Listing(kind="record", name=name, description=json.loads(path.read_bytes())["about"])
    for name in sorted(installed()):
        yield Listing(kind="domain", name=name, description=_domain_summary(name))


def _first_comment(path: Path) -> str:
    return path.read_text("utf-8").partition("\n")[0].lstrip("# ")


def _domain_summary(name: str) -> str:
    try:
        docstring = domain_class(name).__doc__ or ""
    except CoevoError as error:  # one broken package must not hide the others
        return str(error)
    return docstring.strip().partition("\n")[0]
