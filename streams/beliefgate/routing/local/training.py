"""Training the network: from nothing for the shipped model, or onward for a user's labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from beliefgate.routing.local.network import (
    CLASSES,
    Floats,
    Tokens,
    Weights,
    backward,
    batch_of,
    forward,
    softmax,
)

_TEXTS_PER_STEP = 48


@dataclass(frozen=True)
class Recipe:
    epochs: int = 10
    rate: float = 3e-3
    #: Tokens' own vectors learn too, by plain gradient descent at this rate.
    token_rate: float = 100
    decay: float = 0.05
    dropout: float = 0.3
    feature_dropout: float = 0.15
    #: How often a token is seen as it was before training, as tokens outside the corpus always are.
    forget: float = 0.5
    #: Each text is also moved this far in its worst direction, so that no one word decides.
    adversary: float = 1.5
    smoothing: float = 0.02


def train(
    weights: Weights,
    table: Floats,
    texts: Sequence[Tokens],
    targets: Floats,
    recipe: Recipe,
    seed: int = 0,
) -> tuple[Weights, Floats]:
    """New weights, and what to add to each row of the table. `targets` are probabilities."""
    rng = np.random.default_rng(seed)
    weights = {name: value.copy() for name, value in weights.items()}
    moments = {
        name: (np.zeros_like(value), np.zeros_like(value)) for name, value in weights.items()
    }
    shifts = np.zeros_like(table)
    targets = targets * (1 - recipe.smoothing) + recipe.smoothing / CLASSES
    steps = [chosen for _ in range(recipe.epochs) for chosen in _epoch(texts, rng)]

    def keep(shape: tuple[int, ...], dropped: float) -> Floats:
        return (rng.random(shape, np.float32) >= dropped).astype(np.float32)

    for number, chosen in enumerate(steps, start=1):
        batch = batch_of([texts[index] for index in chosen])
        remembered = keep((*batch.ids.shape, 1), recipe.forget)
        vectors = table[batch.ids] + shifts[batch.ids] * remembered
        vectors *= keep(vectors.shape, recipe.feature_dropout) / (1 - recipe.feature_dropout)
        kept = keep((len(chosen), len(weights["hidden"])), recipe.dropout) / (1 - recipe.dropout)

        passes = []
        for _ in range(2):
            trace = forward(weights, vectors, batch, kept)
            d_logits = (softmax(trace.logits) - targets[chosen]) / (2 * len(chosen))
            gradients, d_vectors = backward(weights, trace, batch, kept, d_logits)
            passes.append((gradients, d_vectors))
            size = np.sqrt((d_vectors**2).sum(axis=(0, 2), keepdims=True)) + 1e-12
            vectors = vectors + recipe.adversary * d_vectors / size

        pace = min(number / 100, 1 - (number - 1) / len(steps))
        for name, value in weights.items():  # AdamW
            gradient, (mean, square) = passes[0][0][name] + passes[1][0][name], moments[name]
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            value -= pace * recipe.rate * (mean / (np.sqrt(square) + 1e-8) + recipe.decay * value)
        d_tokens = (passes[0][1] + passes[1][1]) * remembered * (pace * recipe.token_rate)
        np.subtract.at(shifts, batch.ids, d_tokens)
    return weights, shifts


def _epoch(texts: Sequence[Tokens], rng: np.random.Generator) -> list[list[int]]:
    """Steps in a random order, each with texts of loosely similar length."""
    lengths = np.array([len(text) for text in texts]) * rng.uniform(0.5, 1.5, len(texts))
    steps = np.array_split(np.argsort(lengths), -(-len(texts) // _TEXTS_PER_STEP))
    return [steps[index].tolist() for index in rng.permutation(len(steps))]
