"""A bound on the tokens spent in any hour.

A call is charged an estimate before it is made, so that calls in flight count, and its true cost
afterwards. The call that crosses the bound is let through, or a large one could wait for ever.
"""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic

from beliefgate.routing.outage import OutageError

_HOUR = 3600.0


@dataclass
class Charge:
    at: float
    tokens: int


class Budget:
    def __init__(self, tokens_per_hour: int, clock: Callable[[], float] = monotonic) -> None:
        self._bound, self._clock = tokens_per_hour, clock
        self._charges: deque[Charge] = deque()
        self._lock = threading.Lock()

    def charge(self, estimate: int) -> Charge:
        """The caller corrects the charge's `tokens` once it knows them."""
        with self._lock:
            now = self._clock()
            while self._charges and self._charges[0].at <= now - _HOUR:
                self._charges.popleft()
            if sum(each.tokens for each in self._charges) >= self._bound:
                raise OutageError(
                    f"its budget ({self._bound:,} tokens were spent within the hour; "
                    "BELIEFGATE_ROUTER_TOKENS_PER_HOUR sets the bound)"
                )
            self._charges.append(Charge(now, estimate))
            return self._charges[-1]
