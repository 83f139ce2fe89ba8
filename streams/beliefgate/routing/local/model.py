"""The local router's files. None is a pickle.

`tokenizer.json` and `table.npy` come from an encoder, and never change with training. A weights
file holds the network, a shift for each token that training saw, and the test for foreign text.
"""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray
from tokenizers import CompiledTokenizer, Tokenizer

from beliefgate.core.model import Probabilities
from beliefgate.errors import ConfigError
from beliefgate.routing.local.language import chance_of_foreign
from beliefgate.routing.local.network import Floats, Weights, predict
from beliefgate.routing.router import NO_IDEA

FOLDER = Path(__file__).parent
FORMAT = 1
#: A statement shows its type early. Reading no further bounds the time that any text can take.
READ = 600
_TABLE_SCALE, _SHIFT_SCALE = 24, 16


@cache
def _tokenizer() -> CompiledTokenizer:
    return Tokenizer.from_file(str(FOLDER / "tokenizer.json")).compile()


def tokenize(texts: Sequence[str]) -> list[list[int]]:
    encode = _tokenizer().encode
    return [encode(_plain(text), add_special_tokens=False).ids for text in texts]


def _plain(text: str) -> str:
    text = text.lstrip()[:READ].replace("’", "'")
    return text.capitalize() if text.isupper() else text


def distilled_table() -> Floats:
    table: Floats = np.load(FOLDER / "table.npy").astype(np.float32)
    table /= _TABLE_SCALE
    return table


@dataclass(frozen=True)
class Model:
    weights: Weights
    table: Floats
    #: How much each run of letters suggests an unknown language.
    foreign: Floats

    def chances(self, texts: Sequence[str]) -> NDArray[np.float64]:
        """As far as a text seems to be in a language that it was not taught, it has no idea."""
        foreign = chance_of_foreign(self.foreign, [*map(_plain, texts)])[:, None]
        known = predict(self.weights, self.table, tokenize(texts))
        chances: NDArray[np.float64] = (1 - foreign) * known + foreign * astuple(NO_IDEA)
        return chances

    def classify(self, texts: Sequence[str]) -> list[Probabilities]:
        return [Probabilities(*row) for row in self.chances(texts).round(3).tolist()]

    def save(self, path: Path) -> None:
        shifts = np.clip(np.round((self.table - distilled_table()) * _SHIFT_SCALE), -127, 127)
        (shifted,) = np.nonzero(shifts.any(axis=1))
        with path.open("wb") as file:
            np.savez_compressed(
                file,
                allow_pickle=False,
                format=FORMAT,
                foreign=self.foreign.astype(np.float16),
                shifted=shifted.astype(np.int32),
                shifts=shifts[shifted].astype(np.int8),
                **{name: value.astype(np.float16) for name, value in self.weights.items()},
            )

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with np.load(path, allow_pickle=False) as file:
                arrays = dict(file)
            if (found := int(arrays.pop("format"))) != FORMAT:
                raise ConfigError(f"{path}: format {found} needs a newer beliefgate")
            table = distilled_table()
            table[arrays.pop("shifted")] += arrays.pop("shifts").astype(np.float32) / _SHIFT_SCALE
            weights = {name: value.astype(np.float32) for name, value in arrays.items()}
            model = cls(weights, table, weights.pop("foreign"))
            if np.isfinite(table).all() and np.isfinite(model.chances(["A test."])).all():
                return model
        except (ValueError, KeyError, IndexError, TypeError, EOFError, zipfile.BadZipFile):
            pass
        raise ConfigError(f"{path}: it is not a file from `beliefgate router train`")
