"""Programs, prompts and replies for the report, in chunks that the page unpacks when they are asked for."""

import base64
import gzip
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from coevo import Run

_PROGRAMS_PER_CHUNK = 50
_LONGEST_TEXT = 100_000  # characters
_UNPACKED_BYTES = 1_500_000  # so that the main programs can be searched for in the file
_MOST_TO_PACK = 400_000_000  # characters, which bounds the time
_ESCAPED = "<>&'"  # the page's JSON spells each of these with five more characters


class Texts:
    """Collects the texts that it is given, in that order, until it is full.

    Args:
        run: The run that the texts are read from.
        room: How many bytes they may take in the page.

    Attributes:
        chunks: Each holds the texts of some programs by id: as they are, or as JSON in gzip in base64.
        places: For "programs" and for "calls", the index of each program's chunk.
    """

    def __init__(self, run: Run, room: int) -> None:
        self.chunks: list[Any] = []
        self.places: dict[str, dict[str, int]] = {"programs": {}, "calls": {}}
        self._run = run
        self._room = room
        self._used = 0
        self._packed = 0
        self._programs = {program["id"]: program for program in run.programs}
        self._with_calls = {call["program"] for call in run.calls} & self._programs.keys()

    def add_programs(self, ids: Sequence[str]) -> None:
        """Add these programs' sources, and what was said of them."""
        self._add("programs", ids, self._read_programs)

    def add_calls(self, ids: Sequence[str]) -> None:
        """Add the prompts and replies behind these programs."""
        self._add("calls", [id for id in ids if id in self._with_calls], self._read_calls)

    def left_out(self) -> dict[str, int]:
        """How many programs lack their text ("programs"), and how many their prompts ("calls")."""
        return {
            "programs": len(self._programs) - len(self.places["programs"]),
            "calls": len(self._with_calls) - len(self.places["calls"]),
        }

    def _read_programs(self, ids: Sequence[str]) -> Mapping[str, Any]:
        chunk = {}
        for id in ids:
            program: Mapping[str, Any] = self._programs[id]
            texts = {key: program[key] for key in ("source", "reason", "feedback", "log", "origin") if program[key]}
            texts |= {key: json.dumps(program[key], indent=1) for key in ("metrics", "notes") if program[key]}
            chunk[id] = _clipped(texts)
        return chunk

    def _read_calls(self, ids: Sequence[str]) -> Mapping[str, Any]:
        return {id: [_clipped(call) for call in calls] for id, calls in self._run.transcripts(*ids).items()}

    def _add(self, kind: str, ids: Sequence[str], read: Callable[[Sequence[str]], Mapping[str, Any]]) -> None:
        new = [id for id in dict.fromkeys(ids) if id not in self.places[kind]]
        for start in range(0, len(new), _PROGRAMS_PER_CHUNK):
            batch = new[start : start + _PROGRAMS_PER_CHUNK]
            chunk: Any = read(batch)
            text = json.dumps(chunk)
            size = len(text) + 5 * sum(map(text.count, _ESCAPED))
            if self._used + size > _UNPACKED_BYTES:
                chunk = base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()
                size = len(chunk)
                self._packed += len(text)
            if self._used + size > self._room or self._packed > _MOST_TO_PACK:
                return
            self._used += size
            self.places[kind] |= dict.fromkeys(batch, len(self.chunks))
            self.chunks.append(chunk)


def _clipped(texts: Mapping[str, Any]) -> dict[str, str]:
    clipped = dict(texts)
    for key, text in texts.items():
        if len(text) > _LONGEST_TEXT:
            clipped[key] = f"{text[:_LONGEST_TEXT]}\n[and {len(text) - _LONGEST_TEXT:,} more characters]"
    return clipped
