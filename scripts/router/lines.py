"""The corpus: a file for each language and style, in which `[type]` starts each type's lines."""

from pathlib import Path
from typing import NamedTuple

from beliefgate.core.model import TYPES

FOLDER = Path(__file__).parent / "corpus"


class Line(NamedTuple):
    text: str
    type: str
    style: str


def read(part: str) -> list[Line]:
    lines, type_ = [], ""
    for file in sorted((FOLDER / part).glob("*.txt")):
        for text in filter(None, map(str.strip, file.read_text("utf-8").splitlines())):
            if text[1:-1] in TYPES:
                type_ = text[1:-1]
            else:
                lines.append(Line(text, type_, file.stem))
    return lines
