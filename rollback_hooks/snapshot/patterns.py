"""Gitignore patterns, matched against one entry at a time, as git does on its way down."""

import codecs
import os
import re
import warnings
from collections.abc import Iterable
from functools import cached_property, lru_cache

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

_ANYWHERE = "^(?:.+/)?"


def _translate(line: str) -> tuple[str, bool] | None:
    """A regex that matches the whole of "path" or "folder/", and whether the line is a positive one.

    pathspec's regexes also match all that is below a match. That is wrong for a negated folder, so they
    are used with `fullmatch`, and the few that depend on being searched are spelt out first.
    """
    sign, body = ("!", line[1:]) if line.startswith("!") else ("", line)
    body = re.sub(r"(^|/)\*\*(/?) *$", r"\1**/*\2", body)
    if found := re.fullmatch(r"(?:/?\*\*/)*\*(/?) *", body):
        return f"{_ANYWHERE}[^/]+{found[1] or '/?'}", not sign
    try:
        regex, positive = GitIgnoreSpecPattern.pattern_to_regex(sign + body)
        if not isinstance(regex, str):
            return None
        regex = regex.replace("(?P<ps_d>/)", "/")
        re.compile(regex)
    except (ValueError, re.error):
        return None  # Git, too, lets a malformed pattern match nothing.
    return regex, bool(positive)


class Patterns:
    """The lines of one ignore file or setting. The last line that matches decides."""

    def __init__(self, lines: Iterable[str]) -> None:
        self.lines = tuple(lines)

    @cached_property
    def _compiled(self) -> tuple[list[tuple[re.Pattern[str], bool]], re.Pattern[str], re.Pattern[str]]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)  # `re` has doubts about "[[" in a set.
            rules = [rule for line in reversed(self.lines) if (rule := _translate(line))]
            by_name = [regex.removeprefix(_ANYWHERE) for regex, _ in rules if _is_one_name(regex)]
            by_path = [regex for regex, _ in rules if not _is_one_name(regex)]
            return (
                [(re.compile(regex, re.DOTALL), positive) for regex, positive in rules],
                re.compile("|".join(by_name) or "(?!)", re.DOTALL),
                re.compile("|".join(by_path) or "(?!)", re.DOTALL),
            )

    def verdict(self, path: str, name: str, is_folder: bool) -> bool | None:
        """True if matched, False if matched by a "!" line, None if no line speaks of it."""
        rules, any_name, any_path = self._compiled
        if is_folder:
            path, name = f"{path}/", f"{name}/"
        # Nearly every file matches nothing, and two joined regexes tell that far faster than the lines do.
        if not any_name.fullmatch(name) and not any_path.fullmatch(path):
            return None
        return next((positive for regex, positive in rules if regex.fullmatch(path)), None)

    def reaches_into(self, folder: str) -> bool:
        """Whether a line spells out a path below this folder."""
        return any(line.lstrip("/").startswith(f"{folder}/") for line in self.lines)


def _is_one_name(regex: str) -> bool:
    body = regex.removeprefix(_ANYWHERE).removesuffix("(?:/|$)").removesuffix("/")
    return regex.startswith(_ANYWHERE) and "/" not in body.replace("[^/]", "")


@lru_cache(maxsize=1024)
def parse(content: bytes) -> Patterns:
    text = os.fsdecode(content.removeprefix(codecs.BOM_UTF8))
    return Patterns(line.removesuffix("\r") for line in text.split("\n"))


Rules = tuple[tuple[int, Patterns], ...]
"""The ignore files that apply in a folder, nearest first, each with the length of its folder's prefix."""


def add_rules(rules: Rules, folder: str, content: bytes | None) -> Rules:
    return ((len(folder) + 1 if folder else 0, parse(content)), *rules) if content else rules


def ignores(rules: Rules, path: str, name: str, is_folder: bool) -> bool:
    for offset, patterns in rules:
        verdict = patterns.verdict(path[offset:], name, is_folder)
        if verdict is not None:
            return verdict
    return False
