from collections.abc import Callable, Mapping, Sequence

from beliefgate.core.model import Probabilities

#: A type; a type and its confidence; or a probability for each of several types.
Answer = str | tuple[str, float] | Mapping[str, float]
Classifier = Callable[[list[str]], Sequence[Answer]]


class FunctionRouter:
    """A user's own function from a list of texts to a list of answers."""

    self_contained = False

    def __init__(self, function: Classifier) -> None:
        self._function = function
        self.name = str(getattr(function, "__name__", type(function).__name__))
        self.version = str(getattr(function, "version", "0"))

    def classify(self, texts: Sequence[str]) -> Sequence[Probabilities]:
        return [_probabilities(answer) for answer in self._function(list(texts))]


def _probabilities(answer: Answer) -> Probabilities:
    if isinstance(answer, Mapping):
        return Probabilities(**{type_: float(chance) for type_, chance in answer.items()})
    name, confidence = (answer, 1.0) if isinstance(answer, str) else answer
    return _probabilities({name: confidence})
