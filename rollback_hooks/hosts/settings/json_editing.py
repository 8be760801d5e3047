"""Change values in a JSON5 text, and keep each comment and space."""

import json
import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from rollback_hooks.hosts.settings.json_syntax import JsonItem, Syntax, read

_LAST_SPACE = re.compile(r"(\r?\n[ \t]*|[ \t]*)\Z")


@dataclass(frozen=True, slots=True)
class _Layout:
    newline: str
    """A line end with the indent of the line that a value begins on. It is empty among values that share a line."""
    step: str

    def syntax_for(self, value: object) -> Syntax:
        text = json.dumps(value, indent=self.step if self.newline else None, ensure_ascii=False)
        return Syntax(value, text.replace("\n", self.newline))


def edit(text: str, new: object) -> str:
    """Return `text`, changed so that it means `new`."""
    document = read(text)
    indent = re.search(r"^[ \t]+(?=[\"'\w$])", text, re.MULTILINE)
    layout = _Layout("\r\n" if "\r\n" in text else "\n", indent[0] if indent else "  ")
    return document.before + _updated(document.syntax, new, layout).text + document.after


def _updated(old: Syntax, new: Any, layout: _Layout) -> Syntax:
    # NaN does not equal itself.
    if old.value is new or old.value == new:
        return old
    if type(old.value) is not type(new) or not isinstance(new, dict | list):
        return layout.syntax_for(new)
    container = _Container(old, layout)
    if isinstance(new, dict):
        container.update_object(new)
    else:
        container.update_array(new)
    return Syntax(new, container.text())


def _comments_and_space(gap: str) -> tuple[str, str]:
    comments, space, _ = _LAST_SPACE.split(gap, maxsplit=1)
    return comments, space


class _Container:
    """An object or array that is being edited.

    Adding an item and removing it again gives the same text. Removing an item keeps the comments beside it.
    """

    def __init__(self, old: Syntax, layout: _Layout) -> None:
        self._old, self._items, self._closing = old, list(old.items), old.closing
        if self._items:
            space = _comments_and_space(self._items[-1].before)[1]
            self._inner = _Layout(space if "\n" in space else "", layout.step)
        elif old.closing.strip() and "\n" not in old.closing:
            self._inner = _Layout("", layout.step)
        else:
            self._closing += "" if "\n" in old.closing else layout.newline
            self._inner = _Layout(layout.newline and layout.newline + layout.step, layout.step)

    def update_object(self, new: dict[str, Any]) -> None:
        for item in {item.name: item for item in self._items if item.name in new}.values():
            item.syntax = _updated(item.syntax, new[item.name], self._inner)
        for name in (name for name in new if name not in self._old.value):
            self._insert(len(self._items), new[name], name)
        for at in reversed([at for at, item in enumerate(self._items) if item.name not in new]):
            self._remove(at)

    def update_array(self, new: list[Any]) -> None:
        olds, news = ([json.dumps(value, sort_keys=True) for value in values] for values in (self._old.value, new))
        for _, start, end, new_start, new_end in reversed(SequenceMatcher(None, olds, news, False).get_opcodes()):
            paired = min(end - start, new_end - new_start)
            for at, value in enumerate(new[new_start:new_end], start):
                if at < start + paired:
                    self._items[at].syntax = _updated(self._items[at].syntax, value, self._inner)
                else:
                    self._insert(at, value)
            for at in reversed(range(start + paired, end)):
                self._remove(at)

    def _insert(self, at: int, value: object, name: str | None = None) -> None:
        comments = ""
        if at == len(self._items):
            comments, self._closing = _comments_and_space(self._closing)
        # A line comment would swallow whatever followed on its line.
        space = self._inner.newline or (self._closing if "//" in comments else " " if at else "")
        key = "" if name is None else f"{json.dumps(name, ensure_ascii=False)}: "
        self._items.insert(at, JsonItem(comments + space, name or "", key, self._inner.syntax_for(value)))

    def _remove(self, at: int) -> None:
        item = self._items.pop(at)
        comments, space = _comments_and_space(item.before)
        after = self._items[at].before if at < len(self._items) else self._closing
        gap = comments + (space if "//" in comments and "\n" not in after else "") + after
        if at < len(self._items):
            self._items[at].before = gap
        else:
            self._closing = gap if self._items or gap.strip() else ""

    def text(self) -> str:
        items = ",".join(item.before + item.key + item.syntax.text + item.after for item in self._items)
        comma = "," if self._items and self._old.has_trailing_comma else ""
        return self._old.text[0] + items + comma + self._closing + self._old.text[-1]
