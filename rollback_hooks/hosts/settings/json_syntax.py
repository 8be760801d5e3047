"""Read JSON5 into values that remember their text. JSON5 is a part of JavaScript, so that grammar parses it."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

_JAVASCRIPT = Language(tree_sitter_javascript.language())
_WORDS = {"true": True, "false": False, "null": None, "NaN": math.nan, "+NaN": math.nan, "-NaN": math.nan}
_INTEGER = re.compile(r"[+-]?(0[xX][0-9a-fA-F]+|0|[1-9][0-9]*)")
_FLOAT = re.compile(r"[+-]?(Infinity|((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?)")
_STRING = re.compile(r"""(["'])(\\\r\n|\\.|(?!\1)[^\\\r\n])*\1""", re.DOTALL)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|\r\n|.)", re.DOTALL)
_ESCAPED = dict(zip("bfnrtv0", "\b\f\n\r\t\v\0", strict=True))
_LINE_ENDS = ("\r\n", "\n", "\r", "\u2028", "\u2029")


@dataclass(slots=True)
class JsonItem:
    """One member of an object, or one element of an array."""

    before: str
    """The comments and space between the comma or bracket and this item."""
    name: str
    key: str
    """The text from the start of the name to the start of the value. In an array, it and `name` are empty."""
    syntax: "Syntax"
    after: str = ""
    """The comments and space between the value and its comma."""


@dataclass(slots=True)
class Syntax:
    """A value with its text. Only an object or array has the other fields."""

    value: Any
    text: str
    items: list[JsonItem] = field(default_factory=list)
    has_trailing_comma: bool = False
    closing: str = ""
    """The comments and space before the closing bracket."""


def read(text: str) -> JsonItem:
    """Return the one value in `text`, with what stands before and after it. Raises ValueError."""
    # As the only element of an array, an object is not taken for a block of statements.
    source = f"[{text}\n]".encode()
    # Tree-sitter takes a NUL for the end of the text, and JSON5 allows one in a string or comment.
    program = Parser(_JAVASCRIPT).parse(source.replace(b"\0", b"\1")).root_node
    if program.has_error:
        raise _error_at(program)
    array = program.children[0].children[0]
    if array.type != "array" or array.end_byte != len(source):
        raise ValueError("its brackets do not match")
    document = _syntax_of(array, source)
    if len(document.items) != 1 or document.has_trailing_comma:
        raise ValueError("it does not hold exactly one value")
    document.items[0].after = document.closing.removesuffix("\n")
    return document.items[0]


def _error_at(node: Node) -> ValueError:
    while broken := [child for child in node.children if child.has_error]:
        node = broken[0]
    # The text itself is left out, since settings hold keys.
    return ValueError(f"there is a mistake at or after line {node.start_point[0] + 1}")


def _syntax_of(node: Node, source: bytes) -> Syntax:
    syntax = Syntax(None, source[node.start_byte : node.end_byte].decode())
    if node.type not in ("object", "array"):
        syntax.value = _scalar(node, syntax.text)
        return syntax
    position, follows_an_item = node.start_byte + 1, False
    for child in _parts(node)[1:-1]:
        gap = source[position : child.start_byte].decode()
        if child.type == "," and follows_an_item:
            syntax.items[-1].after = gap
        elif node.type == "array":
            syntax.items.append(JsonItem(gap, "", "", _syntax_of(child, source)))
        elif child.type == "pair":
            key, _, child = _parts(child)
            key_text = source[key.start_byte : child.start_byte].decode()
            syntax.items.append(JsonItem(gap, _name_of(key, source), key_text, _syntax_of(child, source)))
        else:
            raise _error_at(child)
        position, follows_an_item = child.end_byte, child.type != ","
    syntax.has_trailing_comma = bool(syntax.items) and not follows_an_item
    syntax.closing = source[position : node.end_byte - 1].decode()
    if node.type == "array":
        syntax.value = [item.syntax.value for item in syntax.items]
    else:
        syntax.value = {item.name: item.syntax.value for item in syntax.items}
    return syntax


def _parts(node: Node) -> list[Node]:
    return [child for child in node.children if child.type != "comment"]


def _name_of(key: Node, source: bytes) -> str:
    text = source[key.start_byte : key.end_byte].decode()
    if key.type == "property_identifier":
        return _unescaped(text)
    if key.type == "string":
        return str(_scalar(key, text))
    raise _error_at(key)


def _scalar(node: Node, text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if _STRING.fullmatch(text):
        return _unescaped(text[1:-1])
    if _INTEGER.fullmatch(text):
        return int(text, 0)
    if _FLOAT.fullmatch(text):
        return float(text)
    raise _error_at(node)


def _unescaped(text: str) -> str:
    def meaning(match: re.Match[str]) -> str:
        if (escape := match[1]) in _LINE_ENDS:
            return ""
        return chr(int(escape[1:], 16)) if len(escape) > 1 else _ESCAPED.get(escape, escape)

    # The way through UTF-16 joins the two halves of a surrogate pair.
    return _ESCAPE.sub(meaning, text).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
