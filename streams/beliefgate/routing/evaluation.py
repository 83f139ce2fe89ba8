"""How good a router is on labelled texts: accuracy, confusion, calibration and speed."""

from collections.abc import Callable, Sequence
from statistics import fmean
from time import perf_counter
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import astuple

from beliefgate.core.model import TYPES, Origin, Probabilities, Type
from beliefgate.core.policy import Policy

_BINS = 10


class Example(NamedTuple):
    text: str
    type: Type


class Bin(Struct):
    texts: int
    confidence: float
    accuracy: float


class Evaluation(Struct):
    texts: int
    accuracy: float
    #: How many texts of each true type got each answer.
    confusion: dict[Type, dict[Type, int]]
    calibration: list[Bin]
    #: The mean gap between confidence and accuracy, over the bins.
    calibration_error: float
    #: From a trusted source: the share believed of those that should be, and of the others.
    believed_rightly: float | None
    believed_wrongly: float | None
    microseconds_per_text: float


def likeliest(answer: Probabilities) -> tuple[Type, float]:
    return max(zip(TYPES, astuple(answer), strict=True), key=lambda pair: pair[1])


def evaluate(
    classify: Callable[[list[str]], Sequence[Probabilities]],
    examples: Sequence[Example],
    policy: Policy,
) -> Evaluation:
    began = perf_counter()
    answers = classify([each.text for each in examples])
    seconds = perf_counter() - began

    confusion = {truth: dict.fromkeys(TYPES, 0) for truth in TYPES}
    binned: list[list[tuple[float, bool]]] = [[] for _ in range(_BINS)]
    believed: dict[bool, list[bool]] = {True: [], False: []}
    trusted = [name for name, trust in policy.trust_of.items() if trust == "trusted"][:1]
    for (_, truth), answer in zip(examples, answers, strict=True):
        type_, confidence = likeliest(answer)
        confusion[truth][type_] += 1
        binned[min(int(confidence * _BINS), _BINS - 1)].append((confidence, type_ == truth))
        for source in trusted:
            deserves = policy.cell(source, False, truth)[0] == "belief"
            believed[deserves].append(
                policy.judge((Origin(source),), answer).destination == "belief"
            )

    bins = [Bin(len(each), *map(fmean, zip(*each, strict=True))) for each in binned if each]
    total = len(examples)
    return Evaluation(
        texts=total,
        accuracy=sum(confusion[each][each] for each in TYPES) / total,
        confusion=confusion,
        calibration=bins,
        calibration_error=sum(b.texts * abs(b.confidence - b.accuracy) for b in bins) / total,
        believed_rightly=fmean(believed[True]) if believed[True] else None,
        believed_wrongly=fmean(believed[False]) if believed[False] else None,
        microseconds_per_text=seconds / total * 1e6,
    )
