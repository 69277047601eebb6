"""The gates that come before any measurement."""

import contextlib
import re
from collections.abc import Collection, Iterable

from coevo.config.copies import is_output
from coevo.errors import Cause, Invalid, Unrepairable
from coevo.records import UNREADABLE, Brief, Program, pack, unpack
from coevo.variation.brief import check_source, naming, shape_of
from coevo.variation.completion import complete
from coevo.variation.markers import marker, restore, split
from coevo.variation.syntax import check_length

_NAME = re.compile(r"\w[\w .-]{0,60}(/\w[\w .-]{0,60}){0,5}", re.ASCII)
_NEW_FILES = 100


class Gate:
    """The checks that run nothing: markers, syntax, imports, and whether the program has been proposed before."""

    def __init__(self, brief: Brief, known: Iterable[Program], by_model: bool) -> None:
        self._brief, self._by_model = brief, by_model
        self._seen = {shape_of(brief, program.source).fingerprint: program.id for program in known}

    def mend(self, proposal: str, parent: str) -> str:
        """The proposal within the fixed text. `parent` helps to find it if the markers are gone."""
        check_length(proposal)
        brief, parent = self._brief, parent or self._brief.seed
        if not brief.folder:
            return self._mended(brief, proposal, parent)
        files, seeds = unpack(proposal), unpack(brief.seed)
        before = seeds | unpack(parent)
        if gone := [name for name in seeds.keys() - files if name == brief.main or split(seeds[name]).blocks]:
            raise Invalid(f"the folder must keep {min(gone)}", UNREADABLE)
        _check_names(files, seeds, brief.reserved)
        for name in (name for name in files if files[name] != before.get(name)):
            with naming(name):
                others = pack({other: text for other, text in files.items() if other != name and other.endswith(".py")})
                files[name] = self._mended(brief.part(name, others), files[name], before.get(name, ""))
        return pack(files)

    def _mended(self, brief: Brief, proposal: str, parent: str) -> str:
        if split(brief.seed).blocks:
            child = restore(parent, proposal)
        else:  # a proposal cannot fence off a part of itself
            child = "\n".join(line for line in proposal.split("\n") if not marker(line))
        return complete(child, proposal, parent, brief.interface) if brief.python and self._by_model else child

    def note(self, id: str, source: str) -> None:
        """A program that is known to have passed."""
        self._seen.setdefault(shape_of(self._brief, source).fingerprint, id)

    def check(self, id: str, source: str, proposal: str) -> None:
        """Call it in slot order, so that the earlier of two equal programs is the original."""
        fingerprint = check_source(self._brief, source).fingerprint
        if (first := self._seen.setdefault(fingerprint, id)) == id:
            return
        if source != proposal and self._differs(proposal, source):
            reason = f"duplicate of {first}, since changes outside the EVOLVE-BLOCK markers are dropped"
            raise Invalid(reason, UNREADABLE, Cause.DUPLICATE)
        raise Unrepairable(f"duplicate of {first}", UNREADABLE, Cause.DUPLICATE)

    def _differs(self, proposal: str, source: str) -> bool:
        """Whether the proposal is more than a part of the source, apart from comments."""
        with contextlib.suppress(Invalid):
            if shape_of(self._brief, proposal).fingerprint == shape_of(self._brief, source).fingerprint:
                return False
        return " ".join(proposal.split()) not in " ".join(source.split())


def _check_names(files: Collection[str], seeds: Collection[str], reserved: Collection[str]) -> None:
    """A new file may end up in the user's own folder, on a file system that ignores case."""
    if not files or len(new := [name for name in files if name not in seeds]) > _NEW_FILES:
        raise Invalid(f"a folder has a file under `=== FILE: NAME ===`, and at most {_NEW_FILES} new ones", UNREADABLE)
    for name in new:
        if not _NAME.fullmatch(name) or is_output(name, False) or any(map(is_output, name.split("/")[:-1])):
            raise Invalid(f"{name[:80]!r} is no name for a file: give a plain one inside the folder", UNREADABLE)
        for other in (*(other for other in files if other != name), *reserved):
            if any(f"{a}/".lower().startswith(f"{b}/".lower()) for a, b in ((name, other), (other, name))):
                raise Invalid(f"the file {name} would be in the way of {other}, which stays as it is", UNREADABLE)
