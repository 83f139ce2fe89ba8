"""Whether a text is in a language that the router was not taught, from its runs of letters.

It is apart from the network, which would otherwise learn to distrust every unusual word.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from beliefgate.routing.local.network import Floats

_BITS = 18
_SLOTS = 1 << _BITS
_RARE = 4
#: Fewer plain letters than this, as in "Hi!", do not tell one language from another.
_TELLING = 10
_MIXER = np.uint32(0x9E3779B1)


class _Runs:
    """A slot for each run of one, three and four characters, and the text that owns it."""

    def __init__(self, texts: Sequence[str]) -> None:
        padded = [f"   {text.lower()} " for text in texts]
        lengths = np.array([len(text) for text in padded])
        letters = np.frombuffer("".join(padded).encode("utf-32-le"), np.uint32)
        # Kana, Han and Hangul count as one letter: only known languages use them, and most of
        # their runs are too rare to learn.
        letters = np.where((letters >= 0x3040) & (letters < 0xD7B0), np.uint32(0x3040), letters)
        # A run that ends in a text's leading spaces reaches back into the text before.
        within = np.arange(len(letters)) - np.repeat(np.cumsum(lengths) - lengths, lengths) >= 3
        hashes = [letters * _MIXER]
        for _ in range(3):
            hashes.append((np.roll(hashes[-1], 1) + letters + np.uint32(1)) * _MIXER)
        self.slots = np.stack([hashes[n][within] >> (32 - _BITS) for n in (0, 2, 3)]).astype(
            np.intp
        )
        self.owner = np.repeat(np.arange(len(texts)), lengths - 3)
        self.share = (lengths - 3.0) ** -0.5

    def chances(self, weights: NDArray[np.floating]) -> NDArray[np.float64]:
        scores = np.bincount(self.owner, weights[self.slots].sum(axis=0)) * self.share
        chances: NDArray[np.float64] = 0.5 + 0.5 * np.tanh(scores / 2)
        return chances


def chance_of_foreign(weights: Floats, texts: Sequence[str]) -> NDArray[np.float64]:
    """With the odds squared and halved, so that a little jargon costs a known language nothing."""
    chances = _Runs(texts).chances(weights)
    chances[[len(text) < _TELLING and text.isascii() for text in texts]] = 0
    return chances**2 / (chances**2 + 2 * (1 - chances) ** 2)


def learn(texts: Sequence[str], foreign: Sequence[bool]) -> Floats:
    """Logistic regression, in which all rare runs share one weight with those never seen."""
    runs, truth = _Runs(texts), np.array(foreign)
    known = np.bincount(runs.slots[:, ~truth[runs.owner]].ravel(), minlength=_SLOTS)
    shared = np.where(known < _RARE, _SLOTS, np.arange(_SLOTS))
    runs.slots = shared[runs.slots]
    weights, squares = np.zeros(_SLOTS + 1), np.full(_SLOTS + 1, 1.0)
    for _ in range(80):  # AdaGrad
        errors = ((runs.chances(weights) - truth) * (1 + truth) * runs.share)[runs.owner]
        gradient = sum(np.bincount(row, errors, _SLOTS + 1) for row in runs.slots) + weights
        squares += gradient**2
        weights -= 0.5 * gradient / np.sqrt(squares)
    learnt: Floats = weights[shared].astype(np.float32)
    return learnt


def having_met(weights: Floats, texts: Sequence[str]) -> Floats:
    """The weights once the languages of these texts count as known."""
    doubted = [
        t
        for t, chance in zip(texts, chance_of_foreign(weights, texts), strict=True)
        if chance > 0.2
    ]
    weights = weights.copy()
    if doubted:
        slots = _Runs(doubted).slots
        weights[slots] = np.minimum(weights[slots], -0.5)
    return weights
