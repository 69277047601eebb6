"""Prompts and replies as files, for people with a chat window and no key."""

import threading
from collections.abc import Callable
from pathlib import Path

from coevo.config.files import read_text
from coevo.errors import BadInput, RunFailed
from coevo.records import Reply, Request, estimate_tokens, name_of

_POLL_SECONDS = 0.25


class Manual:
    def __init__(self, folder: Path, say: Callable[[str], None]) -> None:
        self._folder, self._say = folder, say

    def complete(self, request: Request, stop: threading.Event) -> Reply:
        prompt, key = request.prompt, name_of(request.key)
        self._folder.mkdir(exist_ok=True)
        draft, reply = self._folder / f".{key}.part", self._folder / f"{key}.reply.md"
        draft.write_text(prompt, encoding="utf-8")
        self._say(f"Waiting: answer {draft.replace(self._folder / f'{key}.md')} in {reply.name}")
        last = complaint = ""
        while not stop.wait(_POLL_SECONDS):
            try:
                text = read_text(reply, "the reply") if reply.exists() else ""
            except BadInput as error:  # it may be half written, and if not, its author can save it again
                if complaint != (complaint := str(error)):
                    self._say(f"Waiting: {complaint}")
                continue
            if text.strip() and text == last:  # unchanged since the last look, so whoever wrote it has finished
                self._say(f"Took {reply.name}")
                return Reply(text, "manual", estimate_tokens(prompt), estimate_tokens(text), estimated=True)
            last = text
        raise RunFailed("the run has stopped")
