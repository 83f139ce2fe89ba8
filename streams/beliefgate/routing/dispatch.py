"""Getting a label for every sound observation, whatever the router does.

This module, not the router, decides which texts share a call, and which answers are used again. A
text on which the router fails even alone is labelled as unsure, and holds up no other. An outage
or a wrong key is no fault of a text: it is raised, and the labels given until then stay.
"""

import logging
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import wait
from dataclasses import dataclass, field
from threading import Event
from typing import NamedTuple
from weakref import WeakKeyDictionary

from msgspec.structs import astuple

from beliefgate.core.model import Label, Observation, Probabilities
from beliefgate.routing.api import AnswerError
from beliefgate.routing.background import in_background
from beliefgate.routing.cache import AnswerCache, digest
from beliefgate.routing.cascade import CascadeRouter
from beliefgate.routing.generative import GenerativeRouter
from beliefgate.routing.outage import OutageError, OverdueError
from beliefgate.routing.router import NO_IDEA, Router

DEADLINE = 30.0
_TEXTS_PER_CALL = 64
_BYTES_PER_CALL = 32 * 1024

log = logging.getLogger(__name__)


class _Asked(NamedTuple):
    """A text for a model, and the observations of one group that wait for its answer."""

    key: bytes
    text: str
    observations: list[Observation]


@dataclass
class _History:
    """What is remembered of a model between batches."""

    answers: AnswerCache = field(default_factory=AnswerCache)
    #: Shrinks after a timeout, or a model too slow for a full call would never answer one.
    texts_per_call: int = _TEXTS_PER_CALL


_histories: WeakKeyDictionary[GenerativeRouter, _History] = WeakKeyDictionary()


def check_router(router: Router) -> None:
    """Raise `ConfigError` if the router's key or model is wrong."""
    remote = router.remote if isinstance(router, CascadeRouter) else router
    if isinstance(remote, GenerativeRouter):
        remote.check()


def label_all(
    observations: Sequence[Observation],
    router: Router,
    deadline: float = DEADLINE,
    abandoned: Event | None = None,
) -> None:
    """Once `abandoned` is set, no model is asked again."""
    waiting = [each for each in observations if each.fault is None]
    if isinstance(router, CascadeRouter):
        label_all(_first_stage(waiting, router, deadline), router.remote, deadline, abandoned)
    elif isinstance(router, GenerativeRouter):
        _Round(router, abandoned or Event()).label(waiting)
    else:
        for call in [waiting] if router.self_contained else _calls(waiting):
            answers = _answers(router, _texts(call), deadline)
            for observation, answer in zip(call, answers, strict=True):
                observation.label = Label(router.name, router.version, answer)


def _first_stage(
    waiting: list[Observation], cascade: CascadeRouter, deadline: float
) -> list[Observation]:
    """Label those that it is sure of, and return the rest."""
    first, unsure = cascade.first, []
    assert first.self_contained, "it is given every source's texts at once"
    for each, answer in zip(waiting, _answers(first, _texts(waiting), deadline), strict=True):
        if cascade.is_sure(answer):
            each.label = Label(first.name, first.version, answer)
        else:
            unsure.append(each)
    return unsure


def unlabelled(observations: Sequence[Observation]) -> list[Observation]:
    """What is left to do after an outage. The cache alone would not do: a pause can outlast it."""
    return [each for each in observations if each.label is None]


def _texts(observations: list[Observation]) -> list[str]:
    return [each.content.text for each in observations if each.content]


def _groups(observations: list[Observation]) -> dict[Hashable, list[Observation]]:
    """Text in a prompt can sway the answer for its neighbours, so they must all be its own."""
    groups: dict[Hashable, list[Observation]] = defaultdict(list)
    for each in observations:
        origins = (each.writer, *(each.content.derived_from if each.content else ()))
        groups[each.tenant, each.signed, origins].append(each)
    return groups


def _calls(observations: list[Observation]) -> list[list[Observation]]:
    return [
        group[start : start + _TEXTS_PER_CALL]
        for group in _groups(observations).values()
        for start in range(0, len(group), _TEXTS_PER_CALL)
    ]


class _Round:
    """One attempt to have a model label some observations, in several calls at a time."""

    def __init__(self, router: GenerativeRouter, abandoned: Event) -> None:
        self._router, self._abandoned = router, abandoned
        self._history = _histories.get(router) or _histories.setdefault(router, _History())
        self._pending: deque[list[_Asked]] = deque()

    def label(self, observations: list[Observation]) -> None:
        for identity, group in _groups(observations).items():
            self._pending.extend(self._calls(self._unanswered(identity, group)))
        if not self._pending:
            return
        self._router.check()
        count = min(self._router.concurrency, len(self._pending))
        threads = [in_background(self._work) for _ in range(count)]
        try:
            wait(threads)  # even after a failure, since calls in flight are paid for
        finally:
            self._pending.clear()  # an interrupt must end the spending too
        errors = [error for thread in threads if (error := thread.exception())]
        if errors:
            raise min(errors, key=lambda error: isinstance(error, OutageError))

    def _unanswered(self, identity: Hashable, group: list[Observation]) -> Iterator[_Asked]:
        by_text = defaultdict(list)
        for observation, text in zip(group, _texts(group), strict=True):
            by_text[text].append(observation)
        for text, observations in by_text.items():
            asked = _Asked(digest(identity, text), text, observations)
            if answer := self._history.answers.get(asked.key):
                self._give(asked, answer)
            else:
                yield asked

    def _calls(self, group: Iterator[_Asked]) -> Iterator[list[_Asked]]:
        call: list[_Asked] = []
        total = 0
        for asked in group:
            size = self._router.size(asked.text)
            full = len(call) >= self._history.texts_per_call or total + size > _BYTES_PER_CALL
            if call and full:
                yield call
                call, total = [], 0
            call.append(asked)
            total += size
        if call:
            yield call

    def _work(self) -> None:
        while not self._abandoned.is_set():
            try:
                call = self._pending.popleft()
            except IndexError:
                return
            try:
                self._ask(call)
            except Exception:
                self._pending.clear()  # the other calls would fare no better
                raise

    def _ask(self, call: list[_Asked], *, last_try: bool = False) -> None:
        history = self._history
        if self._abandoned.is_set():
            return
        try:
            answers = self._router.classify([asked.text for asked in call])
            history.texts_per_call = min(history.texts_per_call + 1, _TEXTS_PER_CALL)
        except OverdueError:
            history.texts_per_call = max(min(history.texts_per_call, len(call) // 2), 1)
            raise
        except AnswerError as error:
            if half := len(call) // 2:
                self._ask(call[:half])
                self._ask(call[half:])
                return
            if not last_try:
                self._ask(call, last_try=True)
                return
            self._router.probe()  # if every text fails, this one is not to blame
            log.warning("router %s failed on a text (%s): unsure", self._router.name, error)
            answers = [NO_IDEA]
        for asked, answer in zip(call, answers, strict=True):
            history.answers.put(asked.key, answer)
            self._give(asked, answer)

    def _give(self, asked: _Asked, answer: Probabilities) -> None:
        for observation in asked.observations:
            observation.label = Label(self._router.name, self._router.version, answer)


def _answers(router: Router, texts: list[str], deadline: float) -> Sequence[Probabilities]:
    try:
        return (
            router.classify(texts) if router.self_contained else _guarded(router, texts, deadline)
        )
    except OutageError:
        raise
    except Exception as error:
        if len(texts) > 1:
            return [answer for text in texts for answer in _answers(router, [text], deadline)]
        # The error's message may quote the text.
        log.warning("router %s failed on a text (%s): unsure", router.name, type(error).__name__)
        return [NO_IDEA] * len(texts)


def _guarded(router: Router, texts: list[str], deadline: float) -> Sequence[Probabilities]:
    """Call in a daemon thread, which can be abandoned, and check what comes back."""
    future = in_background(lambda: list(router.classify(texts)))
    answers = [Probabilities(*map(float, astuple(each))) for each in future.result(deadline)]
    if len(answers) != len(texts) or not all(map(_is_distribution, answers)):
        raise ValueError("the router did not return probabilities for each text")
    return answers


def _is_distribution(answer: Probabilities) -> bool:
    chances = astuple(answer)
    return all(0 <= chance <= 1 for chance in chances) and sum(chances) <= 1.01
