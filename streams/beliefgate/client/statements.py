"""Splitting a turn or a note into statements, each of which is routed on its own."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from beliefgate.core.wire import MAX_TEXT

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_FRONT_MATTER = re.compile(r"\A---\r?\n(?:[\w-]+:.*\n)(?:.*\n){0,50}?---[ \t]*(?:\r?\n|\Z)")
_CHECKBOX = re.compile(r"^\[[ xX]\] +")
#: A line this long that does not end a sentence was probably wrapped by an editor.
_WRAPPED = 60
#: A longer statement is cut, so that each piece is within the limit on a text.
_PIECE = MAX_TEXT // 4


class Statement(NamedTuple):
    text: str
    #: It stood in a block quote or a code block, so the words are not the writer's own.
    quoted: bool
    #: Where its paragraph starts.
    line: int


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Indented text is more often prose than code, and HTML is just text here.
    return MarkdownIt("commonmark", {"html": False}).disable(
        ["code", "reference", "inline", "lheading"]
    )


def statements(text: str) -> Iterator[Statement]:
    """The sentences of the text's paragraphs and list items. Headings are left out."""
    depth, in_heading = 0, False
    body = _FRONT_MATTER.sub(lambda matter: "\n" * matter[0].count("\n"), text).replace("\xa0", " ")
    for token in _markdown().parse(body):
        number = token.map[0] + 1 if token.map else 0
        if token.tag == "blockquote":
            depth += token.nesting
        elif token.type.startswith("heading"):
            in_heading = token.nesting > 0
        elif token.type == "fence":
            yield from (Statement(each, True, number) for each in _pieces(token.content.strip()))
        elif token.type == "inline" and not in_heading:
            for line in _unwrapped(_CHECKBOX.sub("", token.content)):
                yield from (Statement(each, depth > 0, number) for each in _sentences(line))


def _unwrapped(paragraph: str) -> Iterator[str]:
    parts: list[str] = []
    for line in filter(None, map(str.strip, paragraph.split("\n"))):
        last = parts[-1] if parts else ""
        wrapped = last.endswith(",") or (len(last) >= _WRAPPED and not line[0].isupper())
        if parts and not wrapped:
            yield " ".join(parts)
            parts = []
        parts.append(line)
    yield " ".join(parts)


def _sentences(line: str) -> Iterator[str]:
    from sentencex import segment

    line = re.sub(r"\*\*(\S[^*]{0,200}?)\*\*", r"\1", line)
    for sentence in filter(str.strip, segment("en", line)):
        if any(map(str.isalnum, sentence)) or not sentence.isascii():
            yield from _pieces(sentence.strip())


def _pieces(text: str) -> Iterator[str]:
    return (text[start : start + _PIECE] for start in range(0, len(text), _PIECE))
