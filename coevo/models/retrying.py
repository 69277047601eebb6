"""Failures that another try may not meet, and how long a call keeps trying."""

import threading
from collections.abc import Callable

import tenacity

from coevo.errors import RunFailed
from coevo.records import Reply

_LONGEST_WAIT = 300  # seconds; if a server asks for more, it is better to stop and resume the run later
_MINUTE_LIMIT_OVER = 75  # seconds after which a limit that is counted by the minute has surely ended
_BACKOFF = tenacity.wait_exponential(multiplier=0.4, max=15) + tenacity.wait_random(0, 0.3)


class Transient(Exception):
    """A failure that is worth another try. `wait` is the seconds that the server has asked for, if it has."""

    def __init__(self, explanation: str, wait: float | None = None) -> None:
        super().__init__(explanation)
        self.wait = wait


class RateLimited(Transient):
    """A rate limit. One that may be counted `by_the_minute` is waited out, whatever the server has asked for."""

    def __init__(self, explanation: str, wait: float | None, by_the_minute: bool) -> None:
        super().__init__(explanation, wait)
        self.by_the_minute = by_the_minute


class Wasted(Exception):
    """A call gave no reply to use, and may have been billed.

    Args:
        trouble: What to raise once the call has been booked.
        usage: What the server has counted, or None if it has not said.
    """

    def __init__(self, trouble: Exception, usage: Reply | None = None) -> None:
        super().__init__(str(trouble))
        self.trouble = trouble
        self.usage = usage


def persist(attempt: Callable[[], Reply], retries: int, stop: threading.Event, answered: Callable[[], int]) -> Reply:
    """Try a call until a reply comes.

    Args:
        attempt: Makes one try. It raises Transient if another is worth making.
        retries: How many further tries there may be.
        stop: Once it is set, the next failure is the last.
        answered: Counts the run's answered calls. While that grows, a rate limit uses up no retries, since this
            call's turn will come.

    Raises:
        RunFailed: It has given up.
    """
    patience = _Patience(retries, stop, answered)
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(Transient),
        wait=patience.next_wait,
        stop=patience.gives_up,
        sleep=patience.sleep,
        reraise=True,
    )
    try:
        return retrying(attempt)
    except Transient as failure:
        raise RunFailed(str(failure)) from None


class _Patience:
    """How long one call waits, and when it gives up. After a failure tenacity calls these methods in their order."""

    def __init__(self, retries: int, stop: threading.Event, answered: Callable[[], int]) -> None:
        self._retries = retries
        self._stop = stop
        self._answered = answered
        self._last_answered = answered()
        # Both start again whenever another call gets through a rate limit.
        self._failures = 0
        self._idle_at_start = 0.0

    def next_wait(self, state: tenacity.RetryCallState) -> float:
        asked = _failure(state).wait
        if asked is not None and self._failures < self._retries:
            return asked
        return max(asked or 0, _BACKOFF(state))

    def gives_up(self, state: tenacity.RetryCallState) -> bool:
        failure = _failure(state)
        if isinstance(failure, RateLimited) and self._answered() != self._last_answered:
            self._last_answered = self._answered()
            self._failures = 0
            self._idle_at_start = state.idle_for
        self._failures += 1
        if self._stop.is_set() or state.upcoming_sleep > _LONGEST_WAIT:
            return True
        if self._failures <= self._retries:
            return False
        if isinstance(failure, RateLimited) and failure.by_the_minute and self._retries > 0:
            return state.idle_for - self._idle_at_start >= _MINUTE_LIMIT_OVER
        return True

    def sleep(self, seconds: float) -> None:
        self._stop.wait(seconds)


def _failure(state: tenacity.RetryCallState) -> Transient:
    assert state.outcome
    failure = state.outcome.exception()
    assert isinstance(failure, Transient)
    return failure
