"""Failures that another try may not meet, and how long a call keeps trying."""

import threading
from collections.abc import Callable

import tenacity

from coevo.errors import RunFailed
from coevo.records import Reply

_LONGEST_WAIT = 300  # seconds; a server that asks for more is better come back to
_A_MINUTES_LIMIT = 75  # seconds after which one has surely ended
_BACKOFF = tenacity.wait_exponential(multiplier=0.4, max=15) + tenacity.wait_random(0, 0.3)


class Passing(Exception):
    """`wait` is what the server has asked for."""

    def __init__(self, explanation: str, wait: float | None = None) -> None:
        super().__init__(explanation)
        self.wait = wait


class Limited(Passing):
    """A rate limit. One that may be `by_the_minute` is waited out, whatever the server has asked for."""

    def __init__(self, explanation: str, wait: float | None, by_the_minute: bool) -> None:
        super().__init__(explanation, wait)
        self.by_the_minute = by_the_minute


class Wasted(Exception):
    """A call gave no reply to use, and may have been billed. `usage` is None if the server has not said for what."""

    def __init__(self, trouble: Exception, usage: Reply | None = None) -> None:
        super().__init__(str(trouble))
        self.trouble, self.usage = trouble, usage


def persist(attempt: Callable[[], Reply], retries: int, stop: threading.Event, answered: Callable[[], int]) -> Reply:
    """Try until a reply comes. Raises RunFailed when it gives up, which it does at once if `stop` is set.

    A rate limit uses up no retries while the count of `answered` calls grows, since this one's turn will come.
    """
    failures, patience, seen = 0, 0.0, answered()

    def wait(state: tenacity.RetryCallState) -> float:
        asked = _failure(state).wait
        return asked if asked is not None and failures < retries else max(asked or 0, _BACKOFF(state))

    def gives_up(state: tenacity.RetryCallState) -> bool:
        nonlocal failures, patience, seen
        failure = _failure(state)
        if isinstance(failure, Limited) and seen != answered():
            failures, seen = 0, answered()
            patience = state.idle_for
        failures += 1
        outlasts = isinstance(failure, Limited) and failure.by_the_minute and retries > 0
        goes_on = failures <= retries or (outlasts and state.idle_for - patience < _A_MINUTES_LIMIT)
        return stop.is_set() or not goes_on or state.upcoming_sleep > _LONGEST_WAIT

    def sleep(seconds: float) -> None:
        stop.wait(seconds)

    retry = tenacity.retry_if_exception_type(Passing)
    try:
        return tenacity.Retrying(retry=retry, wait=wait, stop=gives_up, sleep=sleep, reraise=True)(attempt)
    except Passing as failure:
        raise RunFailed(str(failure)) from None


def _failure(state: tenacity.RetryCallState) -> Passing:
    failure = state.outcome and state.outcome.exception()
    assert isinstance(failure, Passing)
    return failure
