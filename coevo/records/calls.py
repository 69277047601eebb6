"""A call to a model: its key, its request and its reply."""

import re
from dataclasses import dataclass

from coevo.records.streams import digest

CallKey = tuple[str, str, int]  # slot, purpose, and how many calls for that purpose the slot has made before
FINAL = "+final"  # in the slot of a call that is made after the search, for its tables or its cards


def name_of(key: CallKey) -> str:
    """A name for a model call that no other call has, and that can name a file."""
    slot, purpose, n = key
    if (purpose, n) == ("propose", 0):
        return slot
    plain = re.sub(r"[^a-z0-9]", "", purpose.lower())[:40]
    if plain == purpose:
        return f"{slot}-{plain}-{n}"
    return f"{slot}-{plain}_{digest(purpose)[:12]}-{n}"


def is_lost(key: CallKey) -> bool:
    """Whether a call may have been billed and gave no reply to use. Such calls are numbered from -1 down."""
    return key[2] < 0


def estimate_tokens(text: str) -> int:
    """A token for every four characters, rounded up."""
    return (len(text) + 3) // 4


@dataclass(frozen=True)
class Request:
    """What a model is asked."""

    prompt: str
    key: CallKey
    seed: int
    temperature: float | None = None
    max_tokens: int | None = None


@dataclass(frozen=True)
class Reply:
    """What a model answered."""

    text: str
    model: str
    prompt_tokens: int
    completion_tokens: int
    estimated: bool = False  # the counts come from the length of the text
    cut_off: bool = False
    reasoning_tokens: int = 0  # a part of the completion's
    usd: float = 0.0

    @property
    def tokens(self) -> int:
        """Of the prompt and the completion together."""
        return self.prompt_tokens + self.completion_tokens
