"""From the corpus to the shipped weights."""

from collections import Counter

import numpy as np

from beliefgate.core.model import TYPES
from beliefgate.routing.local import language
from beliefgate.routing.local.model import Model, distilled_table, tokenize
from beliefgate.routing.local.network import CLASSES, Floats, initial_weights
from beliefgate.routing.local.training import Recipe, train
from scripts.router.lines import Line

PHRASES, HIDDEN = 192, 128
#: Divides the logits. `--validate` prints the value that suits styles left out of training.
TEMPERATURE = 0.9
_NEIGHBOURS = 8
_KINDS = ("aeiou", "bdfghjklmnprstvz", "аеиоуя", "бвгдзклмнпрстч")


def teach(taught: list[Line], foreign: list[Line], temperature: float = TEMPERATURE) -> Model:
    rng, table = np.random.default_rng(0), distilled_table()
    examples = [(each.text, TYPES.index(each.type)) for each in taught]
    examples += [(t.lower().rstrip(".?!。？！"), c) for t, c in examples if rng.random() < 0.3]
    texts, classes = tokenize([text for text, _ in examples]), [class_ for _, class_ in examples]

    # A second copy of each text has half its tokens swapped for near ones, mostly translations.
    near = _neighbours(table, Counter(token for text in texts for token in text))
    for text, class_ in list(zip(texts, classes, strict=True)):
        swapped = (rng.choice(near[t]) if t in near and rng.random() < 0.5 else t for t in text)
        texts.append([*map(int, swapped)])
        classes.append(class_)

    start = initial_weights(table.shape[1], PHRASES, HIDDEN, rng)
    weights, shifts = train(
        start, table, texts, np.eye(CLASSES, dtype=np.float32)[classes], Recipe()
    )
    for name in ("out", "out_bias"):
        weights[name] /= temperature
    return Model(weights, table + shifts, teach_languages(taught, foreign))


def teach_languages(taught: list[Line], foreign: list[Line]) -> Floats:
    """One strange word, such as a name, does not make a text foreign; all of them do."""
    rng, known = np.random.default_rng(0), [each.text for each in taught]
    strange = [each.text for each in foreign] * 5
    ciphers = ((text, _enciphered(text, rng)) for text in known + strange if rng.random() < 0.3)
    strange += [cipher for text, cipher in ciphers if cipher != text]
    for words in [text.split() for text in known if text.count(" ") > 1]:
        chosen = rng.integers(len(words))
        known.append(words[0].strip(","))  # a word alone is too little to call foreign
        words[chosen] = _enciphered(words[chosen], rng)
        known.append(" ".join(words))
    truths = [False] * len(known) + [True] * len(strange)
    return language.learn(known + strange, truths)


def _enciphered(text: str, rng: np.random.Generator) -> str:
    """A language that nobody speaks: letters shuffled among their kind, or in an unknown script."""
    if rng.random() < 0.15:
        return "".join(chr(0x10D0 + ord(each) % 32) if each.isalpha() else each for each in text)
    letters = "".join(_KINDS)
    shuffled = "".join("".join(rng.permutation(list(kind))) for kind in _KINDS)
    return text.translate(str.maketrans(letters + letters.upper(), shuffled + shuffled.upper()))


def _neighbours(table: Floats, counts: Counter[int]) -> dict[int, list[int]]:
    seen = np.array(sorted(counts))
    common = np.array([token for token in seen if counts[token] >= 3])
    near = {}
    for chunk in np.array_split(common, 20):
        ranks = np.argpartition(-table[chunk] @ table[seen].T, _NEIGHBOURS + 1, axis=1)
        for token, row in zip(
            chunk.tolist(), seen[ranks[:, : _NEIGHBOURS + 1]].tolist(), strict=True
        ):
            near[token] = [other for other in row if other != token][:_NEIGHBOURS]
    return near
