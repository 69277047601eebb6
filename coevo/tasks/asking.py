"""The `ask` with which an evaluator prompts the model. It runs in a worker.

A worker has no API key and no connection to the run. At a prompt whose reply it lacks, the job ends and returns the
prompts that it wants answered. The run makes the calls, and starts the job again with the replies. So a slow reply
holds no worker and counts against no time limit, on a cluster too.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import TypeVar

from coevo.errors import Invalid
from coevo.records import CRASHED, UNSTEADY, digest
from coevo.sandbox.trial import Trial
from coevo.variation.syntax import MAX_CHARACTERS

T = TypeVar("T")
_KEY_LENGTH = 16


class Wanted(BaseException):
    """A job needs replies to go on. Its one argument is a dict from keys to prompts.

    It is not an Exception, which an evaluator might catch.
    """


@dataclass
class _Replies:
    by_key: Mapping[str, str] = field(default_factory=dict)
    unused: set[str] = field(default_factory=set)  # the keys that the job has not asked for yet


_replies = _Replies()  # for the job under way; a worker does one at a time


def attempt(replies: Mapping[str, str], job: Callable[..., T], *arguments: object) -> T | Wanted:
    """Run a job whose evaluator may prompt the model.

    Args:
        replies: The replies to all that earlier attempts at this job have wanted, by key.
        job: A function such as `measure`.
        arguments: The job's arguments.

    Returns:
        The job's result, or the prompts that it wants answered first.
    """
    _replies.by_key = replies
    _replies.unused = set(replies)
    try:
        return job(*arguments)
    except Wanted as wanted:
        return Wanted(*wanted.args)  # without the traceback


@contextmanager
def unanswered() -> Iterator[None]:
    """End the block at the first prompt that has no reply. The rest of the job is not affected."""
    unused = _replies.unused
    _replies.unused = set()
    with suppress(Wanted):
        yield
    _replies.unused = unused


class Asker:
    """`ask(prompt)` is the model's reply, and `ask([prompts])` a list of replies, whose calls go side by side."""

    def __init__(self, trial: Trial, seed: int, split: str, limit: int) -> None:
        self._trial = trial
        self._evaluation = (seed, split)
        self._limit = limit
        self._times_asked = Counter[str]()

    def __call__(self, prompts: str | Sequence[str]) -> str | list[str]:
        if isinstance(prompts, str):
            return self([prompts])[0]
        self._check(prompts)
        keyed = self._keyed(prompts)
        _replies.unused.difference_update(keyed)
        wanted = {key: prompt for key, prompt in keyed.items() if key not in _replies.by_key}
        if not wanted:
            return [_replies.by_key[key] for key in keyed]
        if _replies.unused:  # the last attempt asked for something else at this point
            reason = "its prompts change from one run to the next; they may depend only on `seed` and on replies"
            raise self._trial.fail(Invalid(reason, UNSTEADY))
        raise Wanted(wanted)

    def _check(self, prompts: Sequence[str]) -> None:
        if not isinstance(prompts, list | tuple) or not all(isinstance(text, str) and text.strip() for text in prompts):
            raise self._trial.fail(Invalid("`ask` takes a text that is not empty, or a list of those", CRASHED))
        if self._times_asked.total() + len(prompts) > self._limit:
            raise self._trial.fail(Invalid(f"it asks the model more than {self._limit} times (task.asks)", CRASHED))
        if any(len(prompt) > MAX_CHARACTERS for prompt in prompts):
            raise self._trial.fail(Invalid(f"a prompt has more than {MAX_CHARACTERS:,} characters", CRASHED))

    def _keyed(self, prompts: Sequence[str]) -> dict[str, str]:
        """The prompts by keys that are the same in every attempt. A repeated prompt gets a new key, and a new reply."""
        keyed = {}
        for prompt in map(self._trial.tidy, prompts):
            self._times_asked[prompt] += 1
            key = digest(self._evaluation, prompt, self._times_asked[prompt])[:_KEY_LENGTH]
            keyed[key] = prompt
        return keyed
