"""What a server's error means for the run: one table, for all providers. docs/models.md has it in words."""

import contextlib
import json
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

CAPS = ("max_tokens", "max_completion_tokens")  # two names for the limit on a reply
# They steer sampling. Any other parameter may say who is to see the prompt, and is never left out.
_SAMPLING = """
    seed top_p top_k min_p typical_p frequency_penalty presence_penalty repetition_penalty repeat_penalty logit_bias
    stop reasoning_effort verbosity temperature
"""
DISPENSABLE = _SAMPLING.split()
_QUOTING = ("input", "flagged_input")  # keys under which servers repeat the request
_SAYING = ("message", "msg", "error", "detail", "raw", "loc")


class Action(Enum):
    DROP_PARAMETER = auto()
    LOWER_CAP = auto()
    RENAME_CAP = auto()
    SHORTEN_PROMPT = auto()
    LOSE_TO_FILTER = auto()
    LOSE_TO_CAP = auto()
    WAIT = auto()
    RETRY = auto()
    RETRY_PAID = auto()  # the model may have answered all the same
    STOP_FOR_CREDIT = auto()
    STOP = auto()


@dataclass(frozen=True)
class Complaint:
    """An error, in whichever shape it came."""

    status: int
    said: str  # the server's own message
    text: str  # that, with its codes and details
    wait: float | None  # seconds after which to come back
    sent: Collection[str]  # the request's parameters

    @classmethod
    def of(cls, status: int, body: str, headers: Mapping[str, str], sent: Collection[str]) -> "Complaint":
        try:
            pairs = list(_texts(json.loads(body), "message"))
        except (ValueError, RecursionError):
            pairs = [("message", re.sub(r"<[^>]{0,200}>", " ", body[:5000]))]
        said = " ".join(dict.fromkeys(text for key, text in pairs if key in _SAYING)) or body[:5000]
        text = "\n".join(f"{key}: {text}" for key, text in pairs)[:20_000]
        waits = [*_retry_after(headers), *map(float, re.findall(r"(?m)^retryDelay: (\d{1,9}(?:\.\d+)?)s$", text))]
        return cls(status, " ".join(said.split()), text, max(waits, default=None), sent)

    def says(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.text, re.IGNORECASE))

    def named(self, parameters: Collection[str]) -> str | None:
        """The first of these that was sent and is complained of. xAI writes them in camel case."""
        sent = [name for name in parameters if name in self.sent]
        if exact := re.search(r"(?m)^param: (\w+)", self.text):
            return exact[1] if exact[1] in sent else None
        return next((name for name in sent if self.says(rf"\b{name.replace('_', '_?')}\b")), None)

    def highest_cap(self, refused: int) -> int:
        """The limit that it names, or else half."""
        numbers = set(map(int, re.findall(r"(?<![\w.-])\d{3,7}(?![\w-])", self.said)))
        highest = max((number for number in numbers if 256 <= number < refused), default=refused // 2)
        return highest - self.says(rf"{highest}\W+exclusive")

    @property
    def may_last_a_minute(self) -> bool:
        return self.wait is None or self.status == 402 or self.says(r"per[ -]?min|retryDelay|rate[ _]limit")

    @property
    def action(self) -> Action:
        return next(action for action, applies in _TABLE if applies(self))


_FILTERED = (
    r"content[ _](filter|policy|management)|invalid_prompt|was flagged|requires moderation|content exists risk"
    r"|violates usage guidelines|ResponsibleAIPolicyViolation|PROHIBITED_CONTENT"
)
_NO_CREDIT = (
    r"insufficient[ _](quota|credit|balance|funds)|credit balance|all available credits|spending limit"
    r"|exceeded your current quota|quota (is )?exhausted|per[ -]?day"
)
_OVERFLOW = (
    r"context[ _](length|size|window|limit)|maximum (model|prompt) length|(prompt|input) (is )?too (long|large)"
    r"|too many (input )?tokens|input token count|too large for model|request too large|reduce the length"
    r"|tokens`? must be <=|longer than (the )?(model|max)"
)
_OUT_OF_RANGE = r"range|too (large|high|big)|at most|maximum|less than|exceed|must be|can only afford|[<>]=? ?\d"
_ABOUT_OUTPUT = r"max_?(completion_?|output_?)?tokens"


def _is_refusal(complaint: Complaint) -> bool:
    return complaint.status in (400, 422)


def _is_minutes_limit(complaint: Complaint) -> bool:
    if complaint.status not in (402, 429) or complaint.says(r"request too large|insufficient_quota"):
        return False
    return complaint.says(r"per[ -]?min") if complaint.says(r"per[ -]?day") or complaint.wait is None else True


def _is_cap_too_high(complaint: Complaint) -> bool:
    sent = any(name in complaint.sent for name in CAPS)
    return (
        sent and complaint.status in (400, 402, 422) and complaint.says(_ABOUT_OUTPUT) and complaint.says(_OUT_OF_RANGE)
    )


# The first row that applies decides.
_TABLE: list[tuple[Action, Callable[[Complaint], object]]] = [
    (Action.WAIT, _is_minutes_limit),
    (Action.LOSE_TO_FILTER, lambda c: c.status in (400, 403, 422, 451) and c.says(_FILTERED)),
    (Action.LOSE_TO_CAP, lambda c: _is_refusal(c) and c.says(r"output limit was reached|max_tokens was reached")),
    (Action.SHORTEN_PROMPT, lambda c: c.status == 413 or (c.status in (400, 422, 500) and c.says(_OVERFLOW))),
    (Action.SHORTEN_PROMPT, lambda c: c.status == 429 and c.says(r"request too large")),
    (Action.LOWER_CAP, _is_cap_too_high),
    (Action.STOP_FOR_CREDIT, lambda c: c.status == 402 or (c.status < 500 and c.says(_NO_CREDIT))),
    (Action.WAIT, lambda c: c.status == 429),
    (Action.RETRY_PAID, lambda c: c.status in (408, 504, 524)),
    (Action.RETRY, lambda c: c.status == 409 or c.status >= 500),
    (Action.RENAME_CAP, lambda c: _is_refusal(c) and c.named(["max_tokens"])),
    (Action.DROP_PARAMETER, lambda c: _is_refusal(c) and c.named(DISPENSABLE)),
    (Action.STOP, lambda _: True),
]


def _texts(value: Any, key: str) -> Iterator[tuple[str, str]]:
    """Each text in a piece of JSON, with the key that it stands under."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _texts(item, name) if name not in _QUOTING else ()
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, key)
    elif isinstance(value, str) and value:
        yield key, value[:5000]


def _retry_after(headers: Mapping[str, str]) -> list[float]:
    """In milliseconds, in seconds or as a date."""
    for name, unit in (("retry-after-ms", 1000), ("retry-after", 1)):
        with contextlib.suppress(KeyError, ValueError):
            return [max(0.0, float(headers[name]) / unit)]
    with contextlib.suppress(KeyError, ValueError):
        return [max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())]
    return []
