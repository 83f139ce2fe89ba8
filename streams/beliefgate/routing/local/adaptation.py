"""Adapting the local router to a user's own labels."""

from collections.abc import Sequence

import numpy as np

from beliefgate.core.model import TYPES
from beliefgate.routing.evaluation import Example
from beliefgate.routing.local.language import having_met
from beliefgate.routing.local.model import FOLDER, READ, Model, tokenize
from beliefgate.routing.local.network import CLASSES, predict
from beliefgate.routing.local.training import Recipe, train

ANCHORS = FOLDER / "anchors.txt"
_EPOCHS = 8
_LEAST_EXAMPLES = 600


def adapted(model: Model, examples: Sequence[Example]) -> Model:
    """Train onward on the examples, while keeping the answers for a sample of the corpus.

    Without that, a few labels of one type would teach it that everything is of that type.
    """
    remembered = ANCHORS.read_text("utf-8").splitlines()
    examples = list(examples) * max(_LEAST_EXAMPLES // len(examples), 1)
    texts, kept = tokenize([each.text for each in examples]), tokenize(remembered)
    labels = np.eye(CLASSES, dtype=np.float32)[[TYPES.index(each.type) for each in examples]]
    targets = np.concatenate([labels, predict(model.weights, model.table, kept)])
    recipe = Recipe(epochs=_EPOCHS, rate=3e-4, decay=0, smoothing=0.005)
    weights, shifts = train(model.weights, model.table, texts + kept, targets, recipe)
    foreign = having_met(model.foreign, [each.text[:READ] for each in examples])
    return Model(weights, model.table + shifts, foreign)
