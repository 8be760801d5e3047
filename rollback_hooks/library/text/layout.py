"""Tables and paragraphs. Control characters in a cell are escaped, so that they cannot affect a terminal."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime

from rollback_hooks.base.strings import printable, shorten

Paint = Callable[[str, str], str]
"""A function that gives a text a style: a colour's name, "bold" or "dim"."""
Cell = str | tuple[str, str]

WIDTH = 80


def plain(text: str, style: str) -> str:
    return text


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    spacing = (character for character in text if not unicodedata.combining(character))
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in spacing)


def fit(text: str, width: int) -> str:
    """Return the text as one line of at most `width` columns."""
    line = shorten(text, width)
    while _width(line) > width:
        line = f"{line[:-2]}…"
    return line


def wrap(text: str, indent: str = "") -> str:
    """Return the text wrapped to WIDTH columns. A word, such as a path, is never broken."""
    lines = [""]
    for word in printable(text).split():
        if lines[-1] and _width(f"{indent}{lines[-1]} {word}") > WIDTH:
            lines.append("")
        lines[-1] = f"{lines[-1]} {word}".lstrip()
    return "\n".join(indent + line for line in lines)


def table(rows: Sequence[Sequence[Cell]], paint: Paint = plain, header: Sequence[str] = (), indent: str = "") -> str:
    """Return the rows in aligned columns. A cell is a text, or a text and its style."""
    cells = [[(cell, "") if isinstance(cell, str) else cell for cell in row] for row in rows]
    cells = [[(printable(text), style) for text, style in row] for row in cells]
    if header:
        cells.insert(0, [(title, "bold") for title in header])
    widths = [max(_width(text) for text, _ in column) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(
            (paint(text, style) if style and text else text) + " " * (width - _width(text))
            for (text, style), width in zip(row, widths, strict=True)
        )
        for row in cells
    )
    return "\n".join(indent + line.rstrip() for line in lines)


def format_facts(facts: Mapping[str, object], paint: Paint = plain) -> str:
    return table([[(name, "dim"), str(fact)] for name, fact in facts.items()], paint)


def when(moment: datetime) -> str:
    local = moment.astimezone()
    return local.strftime("%H:%M:%S" if local.date() == datetime.now().date() else "%Y-%m-%d %H:%M")


def paragraphs(*parts: str) -> str:
    return "\n".join(filter(None, parts))
