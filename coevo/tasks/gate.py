"""The checks that a proposal must pass before any of it is run."""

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

_PLAIN_NAME = re.compile(r"\w[\w .-]{0,60}(/\w[\w .-]{0,60}){0,5}", re.ASCII)
_MAX_NEW_FILES = 100


class Gate:
    """Checks a proposal's EVOLVE-BLOCK markers, syntax and imports, and whether it has been proposed before.

    Args:
        brief: What the programs must look like.
        known: The programs so far. A proposal that equals one of them is a duplicate.
        by_model: Whether a model writes the proposals. A model may leave out definitions that it did not change.
    """

    def __init__(self, brief: Brief, known: Iterable[Program], by_model: bool) -> None:
        self._brief = brief
        self._by_model = by_model
        self._id_by_fingerprint = {self._fingerprint(program.source): program.id for program in known}

    def mend(self, proposal: str, parent: str) -> str:
        """Make a whole program of a proposal, with the text outside the markers as it is in the parent.

        Args:
            proposal: The source that an operator returned.
            parent: The source that it was derived from, or "" for the seed.

        Raises:
            Invalid: The proposal is too long, cannot be fitted between the markers, or misnames or drops a file.
        """
        check_length(proposal)
        parent = parent or self._brief.seed
        if self._brief.folder:
            return self._mend_folder(proposal, parent)
        return self._mend_file(self._brief, proposal, parent)

    def note(self, id: str, source: str) -> None:
        """Remember a program that is known to have passed, so that a later copy of it is a duplicate."""
        self._id_by_fingerprint.setdefault(self._fingerprint(source), id)

    def check(self, id: str, source: str, proposal: str) -> None:
        """Check a program and remember it. Call it in slot order: the earlier of two equal programs is the original.

        Args:
            id: The program's id.
            source: What `mend` returned.
            proposal: What `mend` was given.

        Raises:
            Invalid: Its syntax or imports are wrong, or it is a duplicate.
        """
        fingerprint = check_source(self._brief, source).fingerprint
        original = self._id_by_fingerprint.setdefault(fingerprint, id)
        if original == id:
            return
        if self._lost_changes(proposal, source):
            reason = f"duplicate of {original}, since changes outside the EVOLVE-BLOCK markers are dropped"
            raise Invalid(reason, UNREADABLE, Cause.DUPLICATE)
        raise Unrepairable(f"duplicate of {original}", UNREADABLE, Cause.DUPLICATE)

    def _mend_folder(self, proposal: str, parent: str) -> str:
        files = unpack(proposal)
        seed_files = unpack(self._brief.seed)
        parent_files = seed_files | unpack(parent)
        for name in sorted(seed_files.keys() - files):
            if name == self._brief.main or split(seed_files[name]).blocks:
                raise Invalid(f"the folder must keep {name}", UNREADABLE)
        _check_new_names(files, seed_files, self._brief.reserved)
        for name in files:
            if files[name] == parent_files.get(name):
                continue
            with naming(name):
                modules = {other: text for other, text in files.items() if other != name and other.endswith(".py")}
                file_brief = self._brief.part(name, pack(modules))
                files[name] = self._mend_file(file_brief, files[name], parent_files.get(name, ""))
        return pack(files)

    def _mend_file(self, brief: Brief, proposal: str, parent: str) -> str:
        if split(brief.seed).blocks:
            child = restore(parent, proposal)
        else:  # a proposal cannot fence off a part of itself
            child = "\n".join(line for line in proposal.split("\n") if not marker(line))
        if brief.python and self._by_model:
            return complete(child, proposal, parent, brief.interface)
        return child

    def _lost_changes(self, proposal: str, source: str) -> bool:
        """Whether mending dropped something of the proposal, apart from comments and white space."""
        if proposal == source:
            return False
        with contextlib.suppress(Invalid):
            if self._fingerprint(proposal) == self._fingerprint(source):
                return False
        return " ".join(proposal.split()) not in " ".join(source.split())

    def _fingerprint(self, source: str) -> str:
        return shape_of(self._brief, source).fingerprint


def _check_new_names(files: Collection[str], seed_files: Collection[str], reserved: Collection[str]) -> None:
    """Promotion may write a new file into the user's folder, on a file system that ignores case."""
    new = [name for name in files if name not in seed_files]
    if not files or len(new) > _MAX_NEW_FILES:
        reason = f"a folder has a file under `=== FILE: NAME ===`, and at most {_MAX_NEW_FILES} new ones"
        raise Invalid(reason, UNREADABLE)
    for name in new:
        folders = name.split("/")[:-1]
        if not _PLAIN_NAME.fullmatch(name) or is_output(name, False) or any(map(is_output, folders)):
            raise Invalid(f"{name[:80]!r} is no name for a file: give a plain one inside the folder", UNREADABLE)
        others = [other for other in files if other != name]
        for other in (*others, *reserved):
            if _collide(name, other):
                raise Invalid(f"the file {name} would be in the way of {other}, which stays as it is", UNREADABLE)


def _collide(first: str, second: str) -> bool:
    """Whether two paths are the same but for case, or one lies inside the other."""
    first = f"{first}/".lower()
    second = f"{second}/".lower()
    return first.startswith(second) or second.startswith(first)
