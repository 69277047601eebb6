"""Prompts and replies as files, for people with a chat window and no key."""

import threading
from collections.abc import Callable
from pathlib import Path

from coevo.config.files import read_text
from coevo.errors import BadInput, RunFailed
from coevo.records import Reply, Request, estimate_tokens, name_of

_POLL_SECONDS = 0.25


class Manual:
    """A `Source` that writes each prompt to NAME.md in `folder`, and waits for NAME.reply.md to appear beside it."""

    def __init__(self, folder: Path, say: Callable[[str], None]) -> None:
        self._folder = folder
        self._say = say

    def complete(self, request: Request, stop: threading.Event) -> Reply:
        name = name_of(request.key)
        prompt_file = self._folder / f"{name}.md"
        reply_file = self._folder / f"{name}.reply.md"
        self._folder.mkdir(exist_ok=True)
        draft = self._folder / f".{name}.part"  # so that nobody sees half a prompt
        draft.write_text(request.prompt, encoding="utf-8")
        draft.replace(prompt_file)
        self._say(f"Waiting: answer {prompt_file} in {reply_file.name}")
        text = self._wait_for(reply_file, stop)
        self._say(f"Took {reply_file.name}")
        return Reply(text, "manual", estimate_tokens(request.prompt), estimate_tokens(text), estimated=True)

    def _wait_for(self, reply_file: Path, stop: threading.Event) -> str:
        last_text = ""
        last_error = ""
        while not stop.wait(_POLL_SECONDS):
            try:
                text = read_text(reply_file, "the reply") if reply_file.exists() else ""
            except BadInput as error:  # it may be half written, and if not, its author can save it again
                if str(error) != last_error:
                    last_error = str(error)
                    self._say(f"Waiting: {error}")
                continue
            if text.strip() and text == last_text:  # unchanged since the last look, so its author has finished
                return text
            last_text = text
        raise RunFailed("the run has stopped")
