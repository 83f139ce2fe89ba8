"""An outage says nothing about a text, so it is waited out and never becomes a label."""

import random
from collections.abc import Callable, Iterator
from time import sleep
from typing import TypeVar

from beliefgate.errors import UnavailableError

T = TypeVar("T")
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30.0
_RETRIES, _PATIENCE = 3, 10.0


class OutageError(UnavailableError):
    """A model cannot be asked now. `retry_after` is the least wait, in seconds."""

    def __init__(self, cause: str, retry_after: float = 0.0) -> None:
        super().__init__(f"routing is waiting for {cause}")
        self.cause, self.retry_after = cause, retry_after


class OverdueError(OutageError):
    """The deadline passed. The service may have done the work, and charged for it."""


def pauses() -> Iterator[float]:
    """Ever longer, and uneven so that those who failed together do not return together."""
    pause = _FIRST_PAUSE
    while True:
        yield pause * random.uniform(0.5, 1)
        pause = min(pause * 2, _LONGEST_PAUSE)


def retry_briefly(attempt: Callable[[], T]) -> T:
    """For a caller who is waiting: ride out a hiccup, and report anything longer."""
    backoff = pauses()
    for _ in range(_RETRIES):
        try:
            return attempt()
        except OutageError as outage:
            if outage.retry_after > _PATIENCE:
                raise
            sleep(max(next(backoff), outage.retry_after))
    return attempt()
