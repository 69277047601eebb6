"""Programs, prompts and replies for the report, in chunks that the page unpacks when they are asked for."""

import base64
import gzip
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from coevo import Run

_CHUNK = 50  # programs
_LONGEST = 100_000  # characters of one text
_PLAIN = 1_500_000  # bytes that stay unpacked, so that the main programs can be searched for in the file
_EFFORT = 400_000_000  # characters to pack at most, which bounds the time


class Texts:
    """It takes what it is given until it has `room` bytes. `places` has the chunk of each kind of text and program."""

    def __init__(self, run: Run, room: int) -> None:
        self.chunks: list[Any] = []
        self.places: dict[str, dict[str, int]] = {"programs": {}, "calls": {}}
        self._run, self._room, self._used, self._packed = run, room, 0, 0
        self._programs = {program["id"]: program for program in run.programs}
        self.called = {call["program"] for call in run.calls} & self._programs.keys()

    def add_programs(self, ids: Sequence[str]) -> None:
        self._add("programs", ids, lambda some: {id: self._text_of(id) for id in some})

    def add_calls(self, ids: Sequence[str]) -> None:
        def read(some: Sequence[str]) -> Mapping[str, Any]:
            return {id: list(map(_clipped, calls)) for id, calls in self._run.transcripts(*some).items()}

        self._add("calls", [id for id in ids if id in self.called], read)

    def _text_of(self, id: str) -> dict[str, str]:
        program = self._programs[id]
        texts = {key: program[key] for key in ("source", "reason", "feedback", "log", "origin") if program[key]}
        return _clipped(
            texts | {key: json.dumps(program[key], indent=1) for key in ("metrics", "notes") if program[key]}
        )

    def _add(self, kind: str, ids: Sequence[str], read: Callable[[Sequence[str]], Mapping[str, Any]]) -> None:
        new = [id for id in dict.fromkeys(ids) if id not in self.places[kind]]
        for at in range(0, len(new), _CHUNK):
            chunk: Any = read(new[at : at + _CHUNK])
            text = json.dumps(chunk)
            size = len(text) + 5 * sum(map(text.count, "<>&'"))  # as the page escapes them
            if self._used + size > _PLAIN:
                chunk = base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()
                size, self._packed = len(chunk), self._packed + len(text)
            if self._used + size > self._room or self._packed > _EFFORT:
                return
            self._used += size
            self.places[kind] |= dict.fromkeys(new[at : at + _CHUNK], len(self.chunks))
            self.chunks.append(chunk)


def _clipped(texts: Mapping[str, str]) -> dict[str, str]:
    return {
        key: text if len(text) <= _LONGEST else f"{text[:_LONGEST]}\n[and {len(text) - _LONGEST:,} more characters]"
        for key, text in texts.items()
    }
