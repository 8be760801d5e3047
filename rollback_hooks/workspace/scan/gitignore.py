"""Gitignore patterns, matched against one entry at a time, as git does on its way down.

Git compares bytes, so `?` matches one byte of a name and not one character. Patterns and paths are therefore both
given as text with one character for each byte.
"""

import codecs
import os
import re
import string
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import NamedTuple

_CLASSES = {
    "alnum": string.ascii_letters + string.digits,
    "alpha": string.ascii_letters,
    "blank": " \t",
    "cntrl": "".join(map(chr, [*range(32), 127])),
    "digit": string.digits,
    "graph": string.ascii_letters + string.digits + string.punctuation,
    "lower": string.ascii_lowercase,
    "print": string.ascii_letters + string.digits + string.punctuation + " ",
    "punct": string.punctuation,
    "space": " \t\n\r",
    "upper": string.ascii_uppercase,
    "xdigit": string.hexdigits,
}
_NAMED_CLASS = re.compile(r"\[:([^\]]*):\]")
_LOWER_CASE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_STAR = "[^/]*"
_ANY_FOLDERS = "(?:[^/]+/)*"


class MalformedPatternError(Exception):
    """An error in a pattern. Git lets such a pattern match nothing."""


def fold_case(text: str) -> str:
    """Return the text with only its ASCII letters in lower case, as git folds it."""
    return text.translate(_LOWER_CASE)


def to_regex(pattern: str, *, ignore_case: bool) -> str:
    """Return a regex for `fullmatch`. With `ignore_case`, the path has to go through `fold_case` first."""
    pieces: list[str] = []
    at = 0
    while at < len(pattern):
        character = pattern[at]
        if character == "*":
            piece, at = _stars(pattern, at)
        elif character == "[":
            piece, at = _bracket(pattern, at + 1, ignore_case)
        elif character == "?":
            piece, at = "[^/]", at + 1
        elif character == "\\":
            piece, at = re.escape(_character_at(pattern, at + 1)), at + 2
        else:
            piece, at = re.escape(fold_case(character) if ignore_case else character), at + 1
        if piece != _ANY_FOLDERS or pieces[-1:] != [_ANY_FOLDERS]:
            pieces.append(piece)
    return _without_backtracking(pieces)


def _character_at(pattern: str, at: int) -> str:
    if at >= len(pattern):
        raise MalformedPatternError
    return pattern[at]


def _stars(pattern: str, start: int) -> tuple[str, int]:
    """Return the regex for a run of stars, and its end. Several cross folders if they are a whole path part."""
    rest = pattern[start:].lstrip("*")
    end = len(pattern) - len(rest)
    if end - start > 1 and (start == 0 or pattern[start - 1] == "/"):
        if rest.startswith("/"):
            return _ANY_FOLDERS, end + 1
        if not rest or rest.startswith("\\/"):
            return ".*", end
    return _STAR, end


def _bracket(pattern: str, at: int, ignore_case: bool) -> tuple[str, int]:
    """Return the regex for a bracket expression, and its end. `at` is just behind the opening bracket."""
    negated = _character_at(pattern, at) in "!^"
    if negated:
        at += 1
    members: set[str] = set()
    first, previous = at, None
    while at == first or _character_at(pattern, at) != "]":
        if named := _NAMED_CLASS.match(pattern, at):
            if named[1] not in _CLASSES:
                raise MalformedPatternError
            span, previous, at = _CLASSES[named[1]], None, named.end()
        elif _character_at(pattern, at) == "-" and previous and _character_at(pattern, at + 1) != "]":
            last, at = _member(pattern, at + 1)
            span, previous = "".join(map(chr, range(ord(previous), ord(last) + 1))), None
        else:
            # Git folds the case of ranges and classes, but not of a single member.
            previous, at = _member(pattern, at)
            members.add(previous)
            continue
        members.update(span, fold_case(span) if ignore_case else "")
    listed = "".join(f"\\x{ord(member):02x}" for member in sorted(members - {"/"}))
    if negated:
        return f"[^/{listed}]", at + 1
    return f"[{listed}]" if listed else "(?!)", at + 1


def _member(pattern: str, at: int) -> tuple[str, int]:
    if _character_at(pattern, at) == "\\":
        return _character_at(pattern, at + 1), at + 2
    return pattern[at], at + 1


def _without_backtracking(pieces: list[str]) -> str:
    """Return the pieces as one regex. Text between two stars matches at its first place, or `*a*a*a*b` would hang."""
    regex, open_star = "", None
    for piece in pieces:
        if piece == _STAR and open_star is not None:
            regex = f"{regex[:open_star]}(?>{_STAR}?{regex[open_star + len(_STAR) :]})"
        if piece == _STAR:
            open_star = len(regex)
        elif piece == "/":
            open_star = None
        regex += piece
    return regex


_TRAILING_SPACES = re.compile(r"(\\.)| +\Z", re.DOTALL)


class _Line(NamedTuple):
    regex: str
    """It matches a file's name or path, and a folder's with a slash behind it."""
    is_for_names: bool
    is_positive: bool


def _as_bytes(text: str) -> str:
    return text if text.isascii() else os.fsencode(text).decode("latin-1")


def _translate(line: str, ignore_case: bool) -> _Line | None:
    line = _TRAILING_SPACES.sub(lambda found: found[1] or "", line.partition("\0")[0])
    body = line.removeprefix("!").removesuffix("/")
    if not body or line.startswith("#"):
        return None
    try:
        regex = to_regex(_as_bytes(body.removeprefix("/")), ignore_case=ignore_case)
    except MalformedPatternError:
        return None
    # The pattern itself must not use up the slash that marks a folder.
    ending = "(?<!/)/" if line.endswith("/") else "(?<!/)/?"
    return _Line(regex + ending, "/" not in body, not line.startswith("!"))


def _any_of(lines: Iterable[_Line]) -> re.Pattern[str]:
    return re.compile("|".join(line.regex for line in lines) or "(?!)", re.DOTALL)


class Patterns:
    """The lines of one ignore file or setting. The last line that matches decides."""

    def __init__(self, lines: Iterable[str], *, ignore_case: bool = False) -> None:
        self.lines = tuple(lines)
        self._ignore_case = ignore_case

    @cached_property
    def _last_first(self) -> list[_Line]:
        return [found for line in reversed(self.lines) if (found := _translate(line, self._ignore_case))]

    @cached_property
    def _any_name(self) -> re.Pattern[str]:
        return _any_of(line for line in self._last_first if line.is_for_names)

    @cached_property
    def _any_path(self) -> re.Pattern[str]:
        return _any_of(line for line in self._last_first if not line.is_for_names)

    @cached_property
    def _compiled(self) -> list[tuple[re.Pattern[str], _Line]]:
        return [(_any_of([line]), line) for line in self._last_first]

    def verdict(self, path: str, name: str, is_folder: bool) -> bool | None:
        """Return True if the path is matched, False if a "!" line matches it, and None if no line does."""
        if not path.isascii():
            path, name = _as_bytes(path), _as_bytes(name)
        if self._ignore_case:
            path, name = fold_case(path), fold_case(name)
        if is_folder:
            path, name = f"{path}/", f"{name}/"
        # Nearly every file matches nothing, and two joined regexes tell that far faster than the lines do.
        if not self._any_name.fullmatch(name) and not self._any_path.fullmatch(path):
            return None
        return next(
            line.is_positive for regex, line in self._compiled if regex.fullmatch(name if line.is_for_names else path)
        )

    def reaches_into(self, folder: str) -> bool:
        """Return whether a line spells out a path below this folder."""
        return any(line.lstrip("/").startswith(f"{folder}/") for line in self.lines)


@lru_cache(maxsize=1024)
def parse(content: bytes, ignore_case: bool) -> Patterns:
    text = os.fsdecode(content.removeprefix(codecs.BOM_UTF8))
    return Patterns((line.removesuffix("\r") for line in text.split("\n")), ignore_case=ignore_case)


Rules = tuple[tuple[int, Patterns], ...]
"""The ignore files that apply in a folder, nearest first, each with the length of its folder's prefix."""


def add_rules(rules: Rules, folder: str, content: bytes | None, *, ignore_case: bool) -> Rules:
    return ((len(folder) + 1 if folder else 0, parse(content, ignore_case)), *rules) if content else rules


def ignores(rules: Rules, path: str, name: str, is_folder: bool) -> bool:
    for offset, patterns in rules:
        verdict = patterns.verdict(path[offset:], name, is_folder)
        if verdict is not None:
            return verdict
    return False
