"""Gitignore patterns, matched against one entry at a time, as git does on its way down."""

import codecs
import os
import re
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import NamedTuple

from rollback_hooks.workspace.scan.wildcards import MalformedPatternError, fold_case, to_regex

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
        """True if matched, False if matched by a "!" line, None if no line speaks of it."""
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
        """Whether a line spells out a path below this folder."""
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
