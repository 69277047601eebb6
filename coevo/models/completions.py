"""Reading a chat completion. It is done by hand, since compatible servers leave out what the client's types expect."""

import json
import re
from dataclasses import dataclass
from typing import Any

from coevo.records import Reply, estimate_tokens

# Values of `finish_reason`.
_CUT_OFF = ("length", "model_length", "max_tokens", "model_context_window_exceeded")
_BROKEN_OFF = ("error", "insufficient_system_resource", "abort")
_FILTERED = ("content_filter", "refusal", "safety", "recitation", "prohibited_content")

_MAX_COUNT = 2**40  # tokens; a larger count is nonsense
_USUAL_WINDOWS = [2**power for power in range(7, 21)]  # tokens
_SMALLEST_OTHER_WINDOW = 500  # tokens
# More characters than this for each token mean that the server has not read them all.
_MOST_CHARACTERS_PER_TOKEN = 8
_MOST_AT_OLLAMAS_WINDOW = 3


@dataclass(frozen=True)
class Completion:
    """A server's answer with the status 200.

    Attributes:
        reply: The text, and what it cost.
        finish: Why the model stopped, in small letters.
        error: A provider's failure, which gateways report inside such an answer.
        refusal: The model's reason for not answering, or "".
    """

    reply: Reply
    finish: str
    error: Any
    refusal: str

    @classmethod
    def from_body(cls, body: str, prompt: str, model: str) -> "Completion":
        """Read a response's body. `prompt` and `model` fill in what the server leaves out.

        Raises:
            ValueError: It is not a chat completion.
        """
        try:
            return cls._from_json(json.loads(body), prompt, model)
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        except (LookupError, TypeError, AttributeError):
            raise ValueError("it has other fields") from None

    @classmethod
    def _from_json(cls, answer: Any, prompt: str, model: str) -> "Completion":
        if isinstance(answer, list):
            answer = answer[0]
        error = answer.get("error")
        if not error and answer.get("object") == "error":
            error = answer
        choices = answer.get("choices") if error else answer["choices"]
        choice = choices[0] if choices else {}
        message = choice.get("message") or {}
        finish = str(choice.get("finish_reason") or "").lower()
        version = (answer.get("model") or model, answer.get("system_fingerprint"))
        reply = _reply(
            _text(message),
            model=" ".join(str(part) for part in version if part),
            usage=answer.get("usage") or {},
            prompt=prompt,
            cut_off=finish in _CUT_OFF,
        )
        return cls(reply, finish, error or choice.get("error"), refusal=str(message.get("refusal") or ""))

    @property
    def broke_off(self) -> bool:
        """Whether the server failed in the middle of the reply."""
        return self.finish in _BROKEN_OFF

    @property
    def filtered(self) -> bool:
        """Whether a content filter, or the model itself, withheld the reply."""
        return self.finish.startswith(_FILTERED) or bool(self.refusal and not self.reply.text)

    def cut_prompt(self, prompt: str) -> bool:
        """Whether the server has read only a part of the prompt, as Ollama does in silence."""
        if self.reply.estimated:
            return False
        count = self.reply.prompt_tokens
        fills_a_window = any(abs(count - window) <= count // 256 for window in _USUAL_WINDOWS)
        if count < _SMALLEST_OTHER_WINDOW and not fills_a_window:
            return False  # too small to be anyone's window, so it is a count that leaves out cached tokens
        characters = len(re.sub(r"(.)\1{3,}", r"\1", prompt))  # a long run of one character is a few tokens
        if fills_a_window and "fp_ollama" in self.reply.model:
            return characters > count * _MOST_AT_OLLAMAS_WINDOW
        return characters > count * _MOST_CHARACTERS_PER_TOKEN


def _text(message: Any) -> str:
    """The content, which may come in parts, as valid Unicode."""
    content = message.get("content") or ""
    text = content if isinstance(content, str) else "".join(part.get("text") or "" for part in content)
    return text.encode(errors="replace").decode()


def _reply(text: str, model: str, usage: Any, prompt: str, cut_off: bool) -> Reply:
    """A reply with the server's counts of tokens, and estimates for those that are missing."""
    read = _count(usage.get("prompt_tokens"))
    written = _count(usage.get("completion_tokens"))
    total = _count(usage.get("total_tokens")) or 0
    details = usage.get("completion_tokens_details") or {}
    reasoning = _count(details.get("reasoning_tokens"))
    estimated = not read or (written is None and not total)
    if not read:
        read = min(estimate_tokens(prompt), total or _MAX_COUNT)
    if written is None:
        written = 0 if total else estimate_tokens(text)
    # Gemini and xAI leave reasoning out of the completion's count, and bill it.
    hidden = max(0, total - read - written)
    return Reply(text, model, read, written + hidden, estimated, cut_off, reasoning or hidden)


def _count(value: object) -> int | None:
    return int(value) if isinstance(value, int | float) and 0 <= value < _MAX_COUNT else None
