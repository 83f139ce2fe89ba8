from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from beliefgate.core.model import Observation, Probabilities, Type

#: Unsure of every destination. The slight lean makes an untrusted text an episode, not a reject.
NO_IDEA = Probabilities(0.1, 0.1, 0.1, 0.3, 0.4)

#: For a router that is not self-contained.
TEXTS_PER_CALL = 64


@runtime_checkable
class Router(Protocol):
    name: str
    version: str
    #: It is quick, never waits, and no text can sway its answer for another. Such a router gets
    #: whole batches. Any other is called in a thread, with a deadline, for one source at a time.
    self_contained: bool

    def classify(self, texts: Sequence[str]) -> Sequence[Probabilities]:
        """One answer for each text, in order."""


def leaning(type_: Type, confidence: float) -> Probabilities:
    """This much for one type. The rest is nobody's, so doubt never adds up to a belief."""
    return Probabilities(**{type_: confidence})


def texts_of(observations: Sequence[Observation]) -> list[str]:
    """All that a router is ever given."""
    return [each.content.text for each in observations if each.content]
