"""Expand a word of a command into the arguments that the shell would make of it.

A word is first turned into a pattern, in which a backslash marks each character that was quoted. Braces, spaces, tildes
and globs then take effect only where they have no such mark.
"""

import codecs
import glob
import os
import re
from collections.abc import Callable, Mapping
from itertools import islice

from tree_sitter import Node

UNKNOWN = "\0"
"""A placeholder for text that only running the command would tell. No real argument can hold this character."""
FOUND = "\1"
"""A placeholder for any path that `find` may find."""

_MAX_WORDS = 5000
_LONGEST_WORD = 1 << 18
_SPECIAL = re.compile(r"[\\*?\[\]{},~\s]")
_LITERAL_IN_A_VARIABLE = re.compile(r"[\\{},~]")
_QUOTED = re.compile(r"\\(.)", re.DOTALL)
_FIELD = re.compile(r"(?:\\.|[^\s\\])+", re.DOTALL)
_HIDDEN_COMMAND = re.compile(r"`|\$\(|[<>]\(")
_BRACES = re.compile(r"\\.|\{((?:\\.|[^\\{}])*)\}", re.DOTALL)
_PARAMETER = re.compile(r"\$\{?(\w+|[@*])(?:\}?|:?\?.*\}|(?P<default>:?[-=].*)\})", re.DOTALL)
_EMPTY = "\\\2"
"""An empty pair of quotes, which is still an argument."""


def text_of(node: Node) -> str:
    return os.fsdecode(node.text or b"")


def _quote(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text) or _EMPTY


def unquote(pattern: str) -> str:
    return _QUOTED.sub(r"\1", pattern.replace(_EMPTY, ""))


def _has_unquoted(pattern: str, characters: str) -> bool:
    return any(character in _QUOTED.sub("", pattern) for character in characters)


class Words:
    """An expander of words, for one set of shell variables.

    `substitute` follows a nested command and returns its output. `mark_as_opaque` is called if an answer may be wrong.
    """

    def __init__(
        self, variables: Mapping[str, str], substitute: Callable[[Node], str], mark_as_opaque: Callable[[], None]
    ) -> None:
        self._variables = variables
        self._substitute = substitute
        self._mark_as_opaque = mark_as_opaque

    def patterns(self, pieces: list[Node]) -> list[str]:
        """Return the patterns of one word, with its variables, braces and tilde expanded, and split at spaces."""
        whole = "".join(self._pattern(piece, quoted=False) for piece in pieces)
        return [self._expand_tilde(field) for expanded in _expand_braces(whole) for field in _FIELD.findall(expanded)]

    def value(self, node: Node) -> str:
        """Return the value of a word that the shell neither splits nor globs, such as an assignment's right side."""
        value = unquote(self._expand_tilde(self._pattern(node, quoted=False)))
        return value if len(value) <= _LONGEST_WORD else UNKNOWN

    def document(self, body: Node) -> str:
        """Return the expanded text of a here-document whose delimiter is not quoted."""
        return unquote(self._interpolated(body, body.start_byte, body.end_byte))

    def follow_nested_commands(self, node: Node) -> None:
        """Follow the commands nested in a part whose value does not matter, such as a test or a sum."""
        if node.type in ("command_substitution", "process_substitution"):
            self._substitute(node)
        elif node.named_children:
            for child in node.named_children:
                self.follow_nested_commands(child)
        elif node.type not in ("raw_string", "comment"):
            self._check_for_hidden_command(text_of(node))

    def _check_for_hidden_command(self, text: str) -> None:
        """Mark the command as opaque if this text holds a nested command.

        The parser takes one for plain text in a few places, such as backticks in a here-document.
        """
        if _HIDDEN_COMMAND.search(_QUOTED.sub("", text.replace("\\\n", ""))):
            self._mark_as_opaque()

    def _pattern(self, node: Node, *, quoted: bool) -> str:
        text = text_of(node)
        match node.type:
            case "word" | "number" | "brace_expression" if "$" not in _QUOTED.sub("", text)[:-1]:
                self._check_for_hidden_command(text)
                return text.replace("\\\n", "")
            case "raw_string":
                return _quote(text[1:-1])
            case "ansi_c_string":
                return _quote(_decode_escapes(text[2:-1]))
            case "string":
                return self._interpolated(node, node.start_byte + 1, node.end_byte - 1) or _EMPTY
            case "concatenation" | "command_name":
                return "".join(self._pattern(child, quoted=False) for child in node.children)
            case "simple_expansion" | "expansion":
                return self._parameter(node, quoted)
            case "command_substitution":
                return _value_as_pattern(self._substitute(node).rstrip("\n"), quoted)
            case "process_substitution":
                self._substitute(node)
                return "/dev/fd/63"
        self.follow_nested_commands(node)
        return UNKNOWN if node.is_named or text == "$" else text

    def _interpolated(self, node: Node, start: int, end: int) -> str:
        source, pieces = node.text or b"", []

        def add_text(first: int, last: int) -> None:
            text = os.fsdecode(source[first - node.start_byte : last - node.start_byte])
            self._check_for_hidden_command(text.replace("<(", "").replace(">(", ""))
            if plain := re.sub(r'\\\n|\\([$`"\\])', r"\1", text):
                pieces.append(_quote(plain))

        for child in node.named_children:
            if child.type not in ("string_content", "heredoc_content"):
                # The parser counts the spaces before an expansion as a part of it.
                written = child.text or b""
                add_text(start, child.end_byte - len(written.lstrip()))
                pieces.append(self._pattern(child, quoted=True))
                start = child.end_byte
        add_text(start, end)
        return "".join(pieces)

    def _parameter(self, node: Node, quoted: bool) -> str:
        if (array := text_of(node).lstrip()[2:-1]).endswith("[@]") and array in self._variables:
            return " ".join(_value_as_pattern(element, quoted) for element in self._variables[array].split("\n"))
        found = _PARAMETER.fullmatch(text_of(node).lstrip())
        value = self._variables.get(found[1], UNKNOWN) if found else UNKNOWN
        if found and found["default"] and value in ("", UNKNOWN):
            # The environment may set the variable, but the default is the best guess.
            self._mark_as_opaque()
            default = "".join(self._pattern(child, quoted=quoted) for child in node.named_children[1:])
            return _quote(unquote(default)) if quoted else default
        self.follow_nested_commands(node)
        return _value_as_pattern(value, quoted)

    def _expand_tilde(self, pattern: str) -> str:
        if not pattern.startswith("~"):
            return pattern
        user, slash, rest = pattern.partition("/")
        if user in ("~", "~+", "~-"):
            home = self._variables.get({"~": "HOME", "~+": "PWD", "~-": "OLDPWD"}[user], UNKNOWN)
        else:
            home = os.path.expanduser(user) if user.isprintable() else UNKNOWN
        return _quote(home) + slash + rest


def _value_as_pattern(value: str, quoted: bool) -> str:
    return _quote(value) if quoted else _LITERAL_IN_A_VARIABLE.sub(r"\\\g<0>", value)


def _decode_escapes(text: str) -> str:
    is_simple = not re.search(r"\\(?![\\'\"abfnrtv]|x[0-9a-fA-F]{2})", text)
    return os.fsdecode(codecs.escape_decode(os.fsencode(text))[0]) if is_simple else UNKNOWN


def _expand_braces(pattern: str) -> list[str]:
    finished, pending, size = list[str](), [pattern], 0
    while pending:
        current = pending.pop()
        size += len(current)
        if len(finished) + len(pending) > _MAX_WORDS or size > 4 * _LONGEST_WORD:
            return [UNKNOWN]
        for found in _BRACES.finditer(current):
            if choices := _choices_in_braces(found[1] or ""):
                pending += (current[: found.start()] + choice + current[found.end() :] for choice in reversed(choices))
                break
        else:
            finished.append(current)
    return list(dict.fromkeys(finished))


def _choices_in_braces(inside: str) -> list[str]:
    if numbers := re.fullmatch(r"(0|[1-9]\d{0,2})\.\.([1-9]\d{0,2})", inside):
        first, last = sorted(map(int, numbers.groups()))
        return list(map(str, range(first, last + 1)))
    if re.fullmatch(r"-?\w+\.\.-?\w+(\.\.-?\d+)?", inside):
        return [UNKNOWN]
    choices = [""]
    for piece in re.findall(r"\\.|.", inside, re.DOTALL):
        if piece == ",":
            choices.append("")
        else:
            choices[-1] += piece
    return choices if len(choices) > 1 else []


def is_glob(pattern: str) -> bool:
    return _has_unquoted(pattern, "*?[")


def expand_glob(pattern: str, folder: str) -> list[str]:
    """Return the names that a pattern matches on disk. Without a match it stands for itself, as in the shell."""
    plain = unquote(pattern)
    if not is_glob(pattern) or UNKNOWN in plain or FOUND in plain:
        return [plain]
    if UNKNOWN in folder and not plain.startswith("/"):
        return [UNKNOWN]
    unknown_folder = re.sub(r"[*?\[].*", UNKNOWN, plain, flags=re.DOTALL)
    # zsh searches every depth for two stars, and several starred folders can make the search very long.
    if "**" in plain or len([part for part in pattern.split("/") if is_glob(part)]) > 3:
        return [f"{unknown_folder}/{os.path.basename(plain)}"]
    for_glob = _QUOTED.sub(lambda found: glob.escape(found[1]), pattern.replace(_EMPTY, "").replace("[^", "[!"))
    names = list(islice(glob.iglob(for_glob, root_dir=None if plain.startswith("/") else folder), _MAX_WORDS + 1))
    if len(names) > _MAX_WORDS:
        return [f"{unknown_folder}/{os.path.basename(plain)}"]
    return sorted(names) or [plain]
