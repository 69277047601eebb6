"""An evaluator's `ask`, in the worker.

A worker has no key and no line to the run. At a prompt whose reply it lacks, the job ends and says what it wants; the
run makes the calls and starts it again. So a slow reply holds no worker and counts against no limit, on a cluster too.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import ClassVar, TypeVar

from coevo.errors import Invalid
from coevo.records import CRASHED, UNSTEADY, digest
from coevo.sandbox.trial import Trial
from coevo.variation.syntax import MAX_CHARACTERS

T = TypeVar("T")


class Wanted(BaseException):
    """Not an Exception, which an evaluator might catch. Its argument is the prompts, by key."""


def attempt(replies: Mapping[str, str], job: Callable[..., T], *arguments: object) -> T | Wanted:
    Asker.replies, Asker.unused = replies, set(replies)
    try:
        return job(*arguments)
    except Wanted as wanted:
        return Wanted(*wanted.args)


@contextmanager
def unanswered() -> Iterator[None]:
    """What happens inside ends at the first prompt that has no reply, and leaves the job's replies as they were."""
    unused, Asker.unused = Asker.unused, set()
    with suppress(Wanted):
        yield
    Asker.unused = unused


class Asker:
    """`ask(prompt)` is the model's reply, and `ask([prompts])` a list of replies, whose calls go side by side."""

    replies: ClassVar[Mapping[str, str]] = {}  # of the job; a worker does one at a time
    unused: ClassVar[set[str]] = set()

    def __init__(self, trial: Trial, seed: int, split: str, most: int) -> None:
        self._trial, self._setting, self._most, self._asked = trial, (seed, split), most, Counter[str]()

    def __call__(self, prompts: str | Sequence[str]) -> str | list[str]:
        if isinstance(prompts, str):
            return self([prompts])[0]
        if not isinstance(prompts, list | tuple) or not all(isinstance(text, str) and text.strip() for text in prompts):
            raise self._trial.fail(Invalid("`ask` takes a text that is not empty, or a list of those", CRASHED))
        if self._asked.total() + len(prompts) > self._most:
            raise self._trial.fail(Invalid(f"it asks the model more than {self._most} times (task.asks)", CRASHED))
        if any(len(prompt) > MAX_CHARACTERS for prompt in prompts):
            raise self._trial.fail(Invalid(f"a prompt has more than {MAX_CHARACTERS:,} characters", CRASHED))
        keyed = {}
        for prompt in map(self._trial.tidy, prompts):
            self._asked[prompt] += 1
            keyed[digest(self._setting, prompt, self._asked[prompt])[:16]] = prompt
        self.unused.difference_update(keyed)
        if not (wanted := {key: prompt for key, prompt in keyed.items() if key not in self.replies}):
            return [self.replies[key] for key in keyed]
        if self.unused:
            reason = "its prompts change from one run to the next; they may depend only on `seed` and on replies"
            raise self._trial.fail(Invalid(reason, UNSTEADY))
        raise Wanted(wanted)
