"""Reading a chat completion. It is done by hand, since compatible servers leave out what the client's types expect."""

import json
import re
from dataclasses import dataclass
from typing import Any

from coevo.records import Reply, estimate_tokens

_CUT_OFF = ("length", "model_length", "max_tokens", "model_context_window_exceeded")
_BROKEN_OFF = ("error", "insufficient_system_resource", "abort")
_FILTERED = ("content_filter", "refusal", "safety", "recitation", "prohibited_content")


@dataclass(frozen=True)
class Completion:
    reply: Reply
    finish: str  # why the model stopped, in small letters
    error: Any  # gateways report a provider's failure inside a 200
    refusal: str

    @classmethod
    def of(cls, body: str, prompt: str, model: str) -> "Completion":
        """Raises ValueError if it is none."""
        try:
            answer = json.loads(body)
            answer = answer[0] if isinstance(answer, list) else answer
            error = answer.get("error") or (answer if answer.get("object") == "error" else None)
            choice = ((answer.get("choices") if error else answer["choices"]) or [{}])[0]
            message = choice.get("message") or {}
            finish = str(choice.get("finish_reason") or "").lower()
            version = " ".join(map(str, filter(None, (answer.get("model") or model, answer.get("system_fingerprint")))))
            reply = _reply(_text(message), version, answer.get("usage") or {}, prompt, finish in _CUT_OFF)
            return cls(reply, finish, error or choice.get("error"), str(message.get("refusal") or ""))
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        except (LookupError, TypeError, AttributeError):
            raise ValueError("it has other fields") from None

    @property
    def broke_off(self) -> bool:
        return self.finish in _BROKEN_OFF

    @property
    def filtered(self) -> bool:
        return self.finish.startswith(_FILTERED) or bool(self.refusal and not self.reply.text)

    def cut_prompt(self, prompt: str) -> bool:
        """Whether the server has read only a part of it, as Ollama does in silence.

        A count too small to be anyone's window is one that leaves out cached tokens.
        """
        count = self.reply.prompt_tokens
        fills_a_window = count >= 128 and any(abs(count - 2**power) <= count // 256 for power in range(7, 21))
        if self.reply.estimated or not (count >= 500 or fills_a_window):
            return False
        characters = len(re.sub(r"(.)\1{3,}", r"\1", prompt))  # a long run of one character is a few tokens
        return characters > count * (3 if fills_a_window and "fp_ollama" in self.reply.model else 8)


def _text(message: Any) -> str:
    content = message.get("content") or ""
    text = content if isinstance(content, str) else "".join(part.get("text") or "" for part in content)
    return text.encode(errors="replace").decode()


def _reply(text: str, version: str, usage: Any, prompt: str, cut_off: bool) -> Reply:
    read, written, total = (_count(usage.get(f"{part}_tokens")) for part in ("prompt", "completion", "total"))
    reasoning = _count((usage.get("completion_tokens_details") or {}).get("reasoning_tokens")) or 0
    estimated = not read or (written is None and not total)
    read = read or min(estimate_tokens(prompt), total or 2**40)
    written = estimate_tokens(text) if written is None and not total else written or 0
    # Gemini and xAI leave reasoning out of the completion's count, and bill it.
    hidden = max(0, (total or 0) - read - written)
    return Reply(text, version, read, written + hidden, estimated, cut_off, reasoning or hidden)


def _count(value: object) -> int | None:
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**40 else None
