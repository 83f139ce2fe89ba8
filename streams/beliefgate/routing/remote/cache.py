"""Answers that have been paid for, under digests that tell nothing about their texts."""

import secrets
import threading
from collections import OrderedDict
from collections.abc import Callable
from hashlib import blake2b
from time import monotonic

import msgspec

from beliefgate.core.model import Probabilities

_CAPACITY = 50_000
_LIFETIME = 3600.0
#: Without a key, a short text could be found from its digest by guessing.
_KEY = secrets.token_bytes(32)


def digest(group: object, text: str) -> bytes:
    """The group is part of it, or one source's prompt could sway the answer given to another."""
    return blake2b(msgspec.json.encode((group, text)), key=_KEY, digest_size=16).digest()


class AnswerCache:
    def __init__(self, capacity: int = _CAPACITY, clock: Callable[[], float] = monotonic) -> None:
        self._capacity, self._clock = capacity, clock
        #: Oldest first. A hit does not renew an entry, so each is gone within its lifetime.
        self._entries: OrderedDict[bytes, tuple[float, Probabilities]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: bytes) -> Probabilities | None:
        with self._lock:
            now = self._clock()
            while self._entries and next(iter(self._entries.values()))[0] <= now:
                self._entries.popitem(last=False)
            entry = self._entries.get(key)
            return entry[1] if entry else None

    def put(self, key: bytes, answer: Probabilities) -> None:
        with self._lock:
            self._entries.setdefault(key, (self._clock() + _LIFETIME, answer))
            if len(self._entries) > self._capacity:
                self._entries.popitem(last=False)
