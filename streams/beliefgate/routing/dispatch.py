"""Getting a label for every sound observation, whatever the router does.

This module, not the router, decides which texts share a call. A text on which the router fails
even alone is labelled as unsure, and holds up no other.
"""

import logging
import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future

from msgspec.structs import astuple

from beliefgate.core.model import Label, Observation, Probabilities
from beliefgate.routing.router import NO_IDEA, Router

DEADLINE = 30.0
_TEXTS_PER_CALL = 64

log = logging.getLogger(__name__)


def label_all(
    observations: Sequence[Observation], router: Router, deadline: float = DEADLINE
) -> None:
    sound = [each for each in observations if each.fault is None]
    for call in [sound] if router.self_contained else _calls(sound):
        texts = [each.content.text for each in call if each.content]
        for observation, answer in zip(call, _answers(router, texts, deadline), strict=True):
            observation.label = Label(router.name, router.version, answer)


def _calls(observations: list[Observation]) -> list[list[Observation]]:
    """Text in a prompt can sway the answer for its neighbours, so they must all be its own."""
    groups = defaultdict(list)
    for each in observations:
        origins = (each.writer, *(each.content.derived_from if each.content else ()))
        groups[each.tenant, each.signed, origins].append(each)
    return [
        group[start : start + _TEXTS_PER_CALL]
        for group in groups.values()
        for start in range(0, len(group), _TEXTS_PER_CALL)
    ]


def _answers(router: Router, texts: list[str], deadline: float) -> Sequence[Probabilities]:
    try:
        return (
            router.classify(texts) if router.self_contained else _guarded(router, texts, deadline)
        )
    except Exception as error:
        if len(texts) > 1:
            return [answer for text in texts for answer in _answers(router, [text], deadline)]
        # The error's message may quote the text.
        log.warning("router %s failed on a text (%s): unsure", router.name, type(error).__name__)
        return [NO_IDEA] * len(texts)


def _guarded(router: Router, texts: list[str], deadline: float) -> Sequence[Probabilities]:
    """Call in a daemon thread, which can be abandoned, and check what comes back."""
    future: Future[Sequence[Probabilities]] = Future()

    def call() -> None:
        try:
            future.set_result(list(router.classify(texts)))
        except BaseException as error:
            future.set_exception(error if isinstance(error, Exception) else RuntimeError())

    threading.Thread(target=call, daemon=True).start()
    answers = [Probabilities(*map(float, astuple(each))) for each in future.result(deadline)]
    if len(answers) != len(texts) or not all(map(_is_distribution, answers)):
        raise ValueError("the router did not return probabilities for each text")
    return answers


def _is_distribution(answer: Probabilities) -> bool:
    chances = astuple(answer)
    return all(0 <= chance <= 1 for chance in chances) and sum(chances) <= 1.01
