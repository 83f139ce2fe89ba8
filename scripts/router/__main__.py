"""Make the local router's files from the corpus, or measure it."""

import argparse
import json

import numpy as np

from beliefgate.config.policies import load_policy
from beliefgate.core.model import TYPES
from beliefgate.routing.evaluation import Example, evaluate
from beliefgate.routing.local.adaptation import ANCHORS
from beliefgate.routing.local.model import FOLDER, Model
from beliefgate.routing.local.router import SHIPPED
from scripts.router import distil, lines, speed
from scripts.router.teach import teach

#: Whole styles are held out: a random split would put near-twins on both sides.
_HELD_OUT = ("en.starter", "en.third-person", "en.small-talk", "de.plain", "ja.mixed")


def main() -> None:
    parser = argparse.ArgumentParser("scripts/train-router", description=__doc__)
    parser.add_argument(
        "--distil", action="store_true", help="first remake the tokenizer and table"
    )
    parser.add_argument("--validate", action="store_true", help="hold styles out; write nothing")
    parser.add_argument("--measure", action="store_true", help="only measure the shipped router")
    options = parser.parse_args()

    taught, foreign = lines.read("taught"), lines.read("foreign")
    if options.distil:
        definition, table = distil.distil([each.text for each in taught])
        (FOLDER / "tokenizer.json").write_text(json.dumps(definition, ensure_ascii=False), "utf-8")
        np.save(FOLDER / "table.npy", table)
    if options.validate:
        model = teach([each for each in taught if each.style not in _HELD_OUT], foreign, 1)
        held_out = [each for each in taught if each.style in _HELD_OUT]
        _report(model, held_out)
        print(f"best temperature: {_best_temperature(model, held_out):.2f}")
        return
    if not options.measure:
        teach(taught, foreign).save(SHIPPED)
        ANCHORS.write_text("".join(f"{each.text}\n" for each in taught[::6]), "utf-8")

    model = Model.load(SHIPPED)
    _report(model, lines.read("test"))
    _report(model, [each._replace(style="untaught") for each in lines.read("test-foreign")])
    if options.measure:
        print(speed.compare([each.text for each in taught if each.style == "en.starter"]))


def _report(model: Model, tested: list[lines.Line]) -> None:
    styles = sorted({each.style for each in tested})
    for style in [*styles, "all"] if len(styles) > 1 else styles:
        examples = [Example(e.text, e.type) for e in tested if style in (e.style, "all")]
        result = evaluate(model.classify, examples, load_policy("reference"))
        sure = [each for each in result.calibration if each.confidence >= 0.7]
        print(
            f"{style:16} {result.texts:5} texts  accuracy {result.accuracy:.3f}  "
            f"believed {result.believed_rightly:.3f} rightly, "
            f"{result.believed_wrongly:.3f} wrongly  "
            f"calibration error {result.calibration_error:.3f}  "
            f"sure and wrong {sum(b.texts * (1 - b.accuracy) for b in sure) / result.texts:.3f}"
        )


def _best_temperature(model: Model, tested: list[lines.Line]) -> float:
    chances = model.chances([each.text for each in tested]).astype(float)
    truths = np.arange(len(tested)), [TYPES.index(each.type) for each in tested]

    def loss(temperature: float) -> float:
        tempered = chances ** (1 / temperature)
        return float(-np.log(tempered[truths] / tempered.sum(axis=1)).mean())

    return float(min(np.arange(0.5, 2, 0.05), key=loss))


if __name__ == "__main__":
    main()
