"""The local router's network: token vectors, one convolution, pooling, and a small head.

Texts of about the same length go through together, padded with a boundary token whose rows are
masked out. So no text's answer depends on its neighbours.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beliefgate.core.model import TYPES

Floats = NDArray[np.float32]
Weights = dict[str, Floats]
Tokens = Sequence[int]

BOUNDARY = 0
CLASSES = len(TYPES)


class Batch(NamedTuple):
    #: A column for each text, with a boundary before it and at least one after.
    ids: NDArray[np.intp]
    lengths: NDArray[np.intp]

    @property
    def mask(self) -> Floats:
        return (np.arange(len(self.ids) - 2)[:, None] < self.lengths)[..., None].astype(np.float32)


def batch_of(texts: Sequence[Tokens]) -> Batch:
    lengths = np.array([max(len(text), 1) for text in texts])
    ids = np.full((len(texts), lengths.max() + 2), BOUNDARY, np.intp)
    for row, text in zip(ids, texts, strict=True):
        row[1 : len(text) + 1] = text
    return Batch(ids.T, lengths)


class Trace(NamedTuple):
    """Each layer's output, which training needs. Axes are position, text and feature."""

    windows: Floats
    phrases: Floats
    pooled: Floats
    hidden: Floats
    logits: Floats


def forward(weights: Weights, vectors: Floats, batch: Batch, kept: Floats | None = None) -> Trace:
    """`vectors` has one for each id. `kept` is training's dropout, on the pooled features."""
    mask, (positions, texts) = batch.mask, batch.ids.shape
    windows = np.concatenate([vectors[:-2], vectors[1:-1], vectors[2:]], axis=2)
    phrases = windows.reshape(-1, windows.shape[2]) @ weights["phrase"]
    phrases += weights["phrase_bias"]
    phrases = np.maximum(phrases, 0, out=phrases).reshape(positions - 2, texts, -1)
    phrases *= mask

    share = (1 / batch.lengths[:, None]).astype(np.float32)
    first, last = phrases[0], phrases[batch.lengths - 1, np.arange(texts)]
    topic = (vectors[1:-1] * mask).sum(axis=0) * share
    pooled = np.concatenate(
        [phrases.max(axis=0), phrases.sum(axis=0) * share, first, last, topic], axis=1
    )
    if kept is not None:
        pooled *= kept
    hidden = np.maximum(pooled @ weights["hidden"] + weights["hidden_bias"], 0)
    return Trace(windows, phrases, pooled, hidden, hidden @ weights["out"] + weights["out_bias"])


def backward(
    weights: Weights, trace: Trace, batch: Batch, kept: Floats, d_logits: Floats
) -> tuple[Weights, Floats]:
    """The gradients of the weights, and of the token vectors."""
    windows, phrases, pooled, hidden, _ = trace
    mask, texts, width = batch.mask, np.arange(phrases.shape[1]), phrases.shape[2]
    share = (1 / batch.lengths[:, None]).astype(np.float32)

    d_hidden = d_logits @ weights["out"].T * (hidden > 0)
    d_pooled = d_hidden @ weights["hidden"].T * kept
    d_max, d_mean, d_first, d_last, d_topic = np.split(d_pooled, width * np.arange(1, 5), axis=1)
    d_phrases = np.repeat((d_mean * share)[None], len(phrases), axis=0)
    d_phrases[phrases.argmax(axis=0), texts[:, None], np.arange(width)] += d_max
    d_phrases[0] += d_first
    d_phrases[batch.lengths - 1, texts] += d_last
    d_rows = (d_phrases * (phrases > 0)).reshape(-1, width)

    before, own, after = np.split((d_rows @ weights["phrase"].T).reshape(windows.shape), 3, axis=2)
    d_vectors = np.zeros((*batch.ids.shape, own.shape[2]), np.float32)
    d_vectors[:-2] += before
    d_vectors[1:-1] += own + d_topic * share * mask
    d_vectors[2:] += after
    gradients = {
        "phrase": windows.reshape(len(d_rows), -1).T @ d_rows,
        "phrase_bias": d_rows.sum(axis=0),
        "hidden": pooled.T @ d_hidden,
        "hidden_bias": d_hidden.sum(axis=0),
        "out": hidden.T @ d_logits,
        "out_bias": d_logits.sum(axis=0),
    }
    return gradients, d_vectors


def initial_weights(
    dimensions: int, phrases: int, hidden: int, rng: np.random.Generator
) -> Weights:
    shapes = {
        "phrase": (3 * dimensions, phrases),
        "hidden": (4 * phrases + dimensions, hidden),
        "out": (hidden, CLASSES),
    }
    weights = {}
    for name, (inputs, outputs) in shapes.items():
        weights[name] = rng.standard_normal((inputs, outputs), np.float32) / inputs**0.5
        weights[f"{name}_bias"] = np.zeros(outputs, np.float32)
    return weights


def softmax(logits: Floats) -> Floats:
    raised = np.exp(logits - logits.max(axis=1, keepdims=True))
    chances: Floats = raised / raised.sum(axis=1, keepdims=True)
    return chances


def predict(weights: Weights, table: Floats, texts: Sequence[Tokens]) -> Floats:
    """Each text's probability for each class."""
    chances = np.empty((len(texts), CLASSES), np.float32)
    by_length = sorted(range(len(texts)), key=lambda index: len(texts[index]))
    for start in range(0, len(texts), 32):
        chosen = by_length[start : start + 32]
        batch = batch_of([texts[index] for index in chosen])
        chances[chosen] = softmax(forward(weights, table[batch.ids], batch).logits)
    return chances
