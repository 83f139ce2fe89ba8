"""A quick router first, and a generative one for what it is unsure of."""

from collections.abc import Sequence

from beliefgate.core.model import Probabilities
from beliefgate.routing.remote.generative import GenerativeRouter
from beliefgate.routing.router import Router


class CascadeRouter:
    """Dispatch runs the stages itself, so that each label names the router that gave it."""

    name = "cascade"
    self_contained = False

    def __init__(self, first: Router, remote: GenerativeRouter, sure_at: float) -> None:
        self.first, self.remote, self._sure_at = first, remote, sure_at
        self.version = f"{first.name}/{first.version}+{remote.name}/{remote.version}"

    def is_sure(self, answer: Probabilities) -> bool:
        """Doubt among the personal types is not worth a call: they share a destination."""
        personal = answer.personal_preference + answer.general_rule + answer.relational_fact
        return max(personal, answer.external_fact, answer.event) >= self._sure_at

    def classify(self, texts: Sequence[str]) -> Sequence[Probabilities]:
        answers = self.first.classify(texts)
        unsure = [t for t, each in zip(texts, answers, strict=True) if not self.is_sure(each)]
        better = iter(self.remote.classify(unsure) if unsure else ())
        return [each if self.is_sure(each) else next(better) for each in answers]
