"""Change values in json-five's model of a text, which has each comment and space."""

import json
import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

import json5
from json5.dumper import ModelDumper
from json5.loader import ModelLoader
from json5.model import Comment, Identifier, JSONArray, JSONObject, Node

_LAST_SPACE = re.compile(r"(\r?\n[ \t]*|[ \t]*)\Z")


@dataclass(frozen=True, slots=True)
class _Layout:
    newline: str
    """With the indent of the line that a value begins on. It is empty among values that share a line."""
    step: str

    def node_for(self, value: object) -> Any:
        text = json.dumps(value, indent=self.step if self.newline else None, ensure_ascii=False)
        return json5.loads(text.replace("\n", self.newline), loader=ModelLoader()).value


@dataclass(slots=True)
class _Item:
    before: str
    """The comments and space between the comma or bracket and this item."""
    key: Any
    value: Any

    @property
    def name(self) -> str:
        return str(self.key.name if isinstance(self.key, Identifier) else self.key.characters)


def edit(text: str, old: object, new: object) -> str:
    model = json5.loads(text, loader=ModelLoader())
    indent = re.search(r"^[ \t]+(?=[\"'\w$])", text, re.MULTILINE)
    layout = _Layout("\r\n" if "\r\n" in text else "\n", indent[0] if indent else "  ")
    model.value = _updated(model.value, old, new, layout)
    dumper: Any = ModelDumper()
    return str(json5.dumps(model, dumper=dumper))


def _updated(node: Any, old: Any, new: Any, layout: _Layout) -> Any:
    if old == new:
        return node
    if type(old) is not type(new) or not isinstance(node, JSONObject | JSONArray):
        fresh = layout.node_for(new)
        fresh.wsc_before, fresh.wsc_after = node.wsc_before, node.wsc_after
        return fresh
    container = _Container(node, layout)
    (container.update_object if isinstance(node, JSONObject) else container.update_array)(old, new)
    container.write_back()
    return node


def _take(parts: list[str | Comment]) -> str:
    text = "".join(part if isinstance(part, str) else part.value for part in parts)
    parts.clear()
    return text


def _comments_and_space(gap: str) -> tuple[str, str]:
    comments, space, _ = _LAST_SPACE.split(gap, maxsplit=1)
    return comments, space


class _Container:
    """Adding an item and removing it again gives the same text. No comment goes with an item that it stands beside."""

    def __init__(self, node: Any, layout: _Layout) -> None:
        self._node = node
        keys = node.keys if isinstance(node, JSONObject) else [None] * len(node.values)
        opening = _take(node.leading_wsc)
        self._items = [_Item(_take((k or v).wsc_before), k, v) for k, v in zip(keys, node.values, strict=True)]
        if self._items:
            self._items[0].before = opening + self._items[0].before
            last: Node = node.trailing_comma or node.values[-1]
            self._closing = _take(last.wsc_after)
            space = _comments_and_space(self._items[-1].before)[1]
            self._inner = _Layout(space if "\n" in space else "", layout.step)
        elif opening.strip() and "\n" not in opening:
            self._closing, self._inner = opening, _Layout("", layout.step)
        else:
            self._closing = opening if "\n" in opening else opening + layout.newline
            self._inner = _Layout(layout.newline and layout.newline + layout.step, layout.step)

    def update_object(self, old: dict[str, Any], new: dict[str, Any]) -> None:
        for item in {item.name: item for item in self._items if item.name in new}.values():
            item.value = _updated(item.value, old[item.name], new[item.name], self._inner)
        for name in (name for name in new if name not in old):
            self._insert(len(self._items), new[name], name)
        for at in reversed([at for at, item in enumerate(self._items) if item.name not in new]):
            self._remove(at)

    def update_array(self, old: list[Any], new: list[Any]) -> None:
        olds, news = ([json.dumps(each, sort_keys=True) for each in values] for values in (old, new))
        for _, start, end, new_start, new_end in reversed(SequenceMatcher(None, olds, news, False).get_opcodes()):
            paired = min(end - start, new_end - new_start)
            for at, value in enumerate(new[new_start:new_end], start):
                if at < start + paired:
                    self._items[at].value = _updated(self._items[at].value, old[at], value, self._inner)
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
        item = _Item(
            comments + space, None if name is None else self._inner.node_for(name), self._inner.node_for(value)
        )
        item.value.wsc_before = [" "] if item.key else []
        self._items.insert(at, item)

    def _remove(self, at: int) -> None:
        item = self._items.pop(at)
        comments, space = _comments_and_space(item.before)
        after = self._items[at].before if at < len(self._items) else self._closing
        gap = comments + (space if "//" in comments and "\n" not in after else "") + after
        if at < len(self._items):
            self._items[at].before = gap
        else:
            self._closing = gap if self._items or gap.strip() else ""

    def write_back(self) -> None:
        node = self._node
        node.values = [item.value for item in self._items]
        if isinstance(node, JSONObject):
            node.keys = [item.key for item in self._items]
        for item in self._items:
            (item.key or item.value).wsc_before.append(item.before)
        if self._items:
            (node.trailing_comma or node.values[-1]).wsc_after.append(self._closing)
        else:
            node.leading_wsc, node.trailing_comma = [self._closing], None
