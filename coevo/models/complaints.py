"""What a server's error means for the run, by one set of rules for all providers. docs/models.md has them in words."""

import contextlib
import json
import re
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

CAP_NAMES = ("max_tokens", "max_completion_tokens")  # the older and the newer parameter for the limit on a reply
LOWEST_CAP = 256  # tokens, below which that limit is not lowered for a server's sake
# They steer sampling. Any other parameter may say who is to see the prompt, and is never left out.
_SAMPLING = """
    seed top_p top_k min_p typical_p frequency_penalty presence_penalty repetition_penalty repeat_penalty logit_bias
    stop reasoning_effort verbosity temperature
"""
DISPENSABLE = _SAMPLING.split()

_QUOTING_KEYS = ("input", "flagged_input")  # under which servers repeat the request
_MESSAGE_KEYS = ("message", "msg", "error", "detail", "raw", "loc")
_MAX_FIELD = 5000  # characters
_MAX_DETAILS = 20_000  # characters

# How providers word things.
_FILTERED = (
    r"content[ _](filter|policy|management)|invalid_prompt|was flagged|requires moderation|content exists risk"
    r"|violates usage guidelines|ResponsibleAIPolicyViolation|PROHIBITED_CONTENT"
)
_NO_CREDIT = (
    r"insufficient[ _](quota|credit|balance|funds)|credit balance|all available credits|spending limit"
    r"|exceeded your current quota|quota (is )?exhausted|per[ -]?day"
)
_PROMPT_TOO_LONG = (
    r"context[ _](length|size|window|limit)|maximum (model|prompt) length|(prompt|input) (is )?too (long|large)"
    r"|too many (input )?tokens|input token count|too large for model|request too large|reduce the length"
    r"|tokens`? must be <=|longer than (the )?(model|max)"
)
_OUT_OF_RANGE = r"range|too (large|high|big)|at most|maximum|less than|exceed|must be|can only afford|[<>]=? ?\d"
_ABOUT_THE_CAP = r"max_?(completion_?|output_?)?tokens"
_CAP_REACHED = r"output limit was reached|max_tokens was reached"


class Action(Enum):
    """What to do about an error."""

    DROP_PARAMETER = auto()
    LOWER_CAP = auto()
    RENAME_CAP = auto()
    SHORTEN_PROMPT = auto()
    LOSE_TO_FILTER = auto()  # give up on this prompt, which a content filter refused
    LOSE_TO_CAP = auto()  # count it as a reply that was cut off before its first word
    WAIT = auto()  # for a rate limit
    RETRY = auto()
    RETRY_PAID = auto()  # the model may have answered all the same
    STOP_FOR_CREDIT = auto()
    STOP = auto()


@dataclass(frozen=True)
class Complaint:
    """A server's error, in whichever shape it came.

    Attributes:
        status: The HTTP status.
        message: The server's own message, on one line.
        details: Every text in the error, codes included, as lines of `key: text`.
        wait: The seconds after which the server asks us to come back, if it says.
        sent: The names of the request's parameters.
    """

    status: int
    message: str
    details: str
    wait: float | None
    sent: Collection[str]

    @classmethod
    def from_response(cls, status: int, body: str, headers: Mapping[str, str], sent: Collection[str]) -> "Complaint":
        """Read a response with an error's status, whose body may be JSON, HTML or plain text."""
        try:
            fields = list(_texts(json.loads(body), "message"))
        except (ValueError, RecursionError):
            without_tags = re.sub(r"<[^>]{0,200}>", " ", body[:_MAX_FIELD])
            fields = [("message", without_tags)]
        distinct_messages = dict.fromkeys(text for key, text in fields if key in _MESSAGE_KEYS)
        message = " ".join(distinct_messages) or body[:_MAX_FIELD]
        details = "\n".join(f"{key}: {text}" for key, text in fields)[:_MAX_DETAILS]
        return cls(status, " ".join(message.split()), details, _longest_wait(headers, details), sent)

    @classmethod
    def from_completion(cls, error: Any, sent: Collection[str]) -> "Complaint":
        """Read an error that came with the status 200.

        One that has no status of its own, and that no rule knows, is taken for the provider's fault.
        """
        try:
            body = json.dumps(error)
        except RecursionError:
            body = "an error that is nested too deeply"
        code = str(error.get("code")) if isinstance(error, dict) else ""
        if re.fullmatch(r"[45]\d\d", code):
            return cls.from_response(int(code), body, {}, sent)
        complaint = cls.from_response(400, body, {}, sent)
        return replace(complaint, status=502) if complaint.action is Action.STOP else complaint

    @property
    def action(self) -> Action:
        """The first rule that applies decides."""
        status = self.status
        is_bad_request = status in (400, 422)
        if self._is_short_rate_limit():
            return Action.WAIT
        if status in (400, 403, 422, 451) and self.says(_FILTERED):
            return Action.LOSE_TO_FILTER
        if is_bad_request and self.says(_CAP_REACHED):
            return Action.LOSE_TO_CAP
        if self._is_prompt_too_long():
            return Action.SHORTEN_PROMPT
        if self._is_cap_too_high():
            return Action.LOWER_CAP
        if status == 402 or (status < 500 and self.says(_NO_CREDIT)):
            return Action.STOP_FOR_CREDIT
        if status == 429:
            return Action.WAIT
        if status in (408, 504, 524):
            return Action.RETRY_PAID
        if status == 409 or status >= 500:
            return Action.RETRY
        if is_bad_request and self.refused_parameter(["max_tokens"]):
            return Action.RENAME_CAP
        if is_bad_request and self.refused_parameter(DISPENSABLE):
            return Action.DROP_PARAMETER
        return Action.STOP

    @property
    def may_last_a_minute(self) -> bool:
        """Whether a rate limit may be counted by the minute, whatever wait the server has asked for."""
        return self.wait is None or self.status == 402 or self.says(r"per[ -]?min|retryDelay|rate[ _]limit")

    def says(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.details, re.IGNORECASE))

    def refused_parameter(self, parameters: Collection[str]) -> str | None:
        """The first of these parameters that was sent and is complained of."""
        sent = [name for name in parameters if name in self.sent]
        if stated := re.search(r"(?m)^param: (\w+)", self.details):
            return stated[1] if stated[1] in sent else None
        for name in sent:
            in_either_case = name.replace("_", "_?")  # xAI writes them in camel case
            if self.says(rf"\b{in_either_case}\b"):
                return name
        return None

    def highest_cap(self, refused: int) -> int:
        """The limit on a reply that the message names, or else half of the one that was refused."""
        numbers = map(int, re.findall(r"(?<![\w.-])\d{3,7}(?![\w-])", self.message))
        highest = max((number for number in numbers if LOWEST_CAP <= number < refused), default=refused // 2)
        return highest - 1 if self.says(rf"{highest}\W+exclusive") else highest

    def _is_short_rate_limit(self) -> bool:
        """Whether waiting will help, though the wording may be that of a quota which is used up."""
        if self.status not in (402, 429) or self.says(r"request too large|insufficient_quota"):
            return False
        if self.says(r"per[ -]?min"):
            return True
        return self.wait is not None and not self.says(r"per[ -]?day")

    def _is_prompt_too_long(self) -> bool:
        if self.status in (400, 422, 500):
            return self.says(_PROMPT_TOO_LONG)
        if self.status == 429:
            return self.says(r"request too large")
        return self.status == 413

    def _is_cap_too_high(self) -> bool:
        if self.status not in (400, 402, 422) or not any(name in self.sent for name in CAP_NAMES):
            return False
        return self.says(_ABOUT_THE_CAP) and self.says(_OUT_OF_RANGE)


def _texts(value: Any, key: str) -> Iterator[tuple[str, str]]:
    """Each text in a piece of JSON, with the key that it stands under."""
    if isinstance(value, dict):
        for name, item in value.items():
            if name not in _QUOTING_KEYS:
                yield from _texts(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, key)
    elif isinstance(value, str) and value:
        yield key, value[:_MAX_FIELD]


def _longest_wait(headers: Mapping[str, str], details: str) -> float | None:
    """The seconds that the server asks for in a header or, as Gemini does, in the body."""
    waits = [float(seconds) for seconds in re.findall(r"(?m)^retryDelay: (\d{1,9}(?:\.\d+)?)s$", details)]
    in_header = _retry_after(headers)
    if in_header is not None:
        waits.append(max(0.0, in_header))
    return max(waits, default=None)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The header's wait in seconds. It may be given in milliseconds, in seconds or as a date."""
    with contextlib.suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with contextlib.suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with contextlib.suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None
