"""Mask the secrets in a prompt or a command, and leave the rest to be read."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath

from rollback_hooks.base.errors import RollbackError
from rollback_hooks.base.secrets import MASK, is_named_like_a_secret, without_tokens
from rollback_hooks.regressions.entry import Regression
from rollback_hooks.report.privacy import SECRET_NAME, Privacy
from rollback_hooks.store import OpenStore
from rollback_hooks.stories.calls import CallInRoot, CallStory

_VALUE = r"""(?:'[^']*'|"[^"]*"|[^\s;&|'"]+)"""
_INTRODUCTION = rf"""{SECRET_NAME}["']?(?:\s*=|:) | --(?!key\s){SECRET_NAME}\s | bearer\s | basic\s(?=\S{{16}})
    | pass(?:word|phrase)\s(?:is|to)\s | (?:mysql\w*|mariadb\w*|sshpass)\s(?:[^;&|\n]{{0,200}}\s)?-p
    | (?:-u|--user)\s+[^\s:]{{1,80}}:"""
_AFTER_A_SECRET_NAME = re.compile(rf"((?<![\w.-]) (?:{_INTRODUCTION}) \s*) {_VALUE}", re.IGNORECASE | re.VERBOSE)
_PASSWORD_IN_AN_ADDRESS = re.compile(r"(://[^\s/:@]*:)[^\s/@]+(?=@)")
_WORD = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;&|<>()])+""", re.DOTALL)
_OPTION = re.compile(r"-[A-Za-z]{1,5}|--[a-z-]{1,30}")
_LARGEST_SEARCHED = 1 << 16
_MOST_SEARCHED = 20


class Masker:
    def __init__(self, store: OpenStore) -> None:
        self.privacy = Privacy(store)

    def known_values(self, text: str) -> str:
        for value in sorted(self.privacy.values, key=len, reverse=True):
            text = text.replace(value, MASK)
        return text

    def entry(self, entry: Regression) -> Regression:
        what, why, reason = (self.known_values(each) for each in (entry.what, entry.why, entry.reason or ""))
        return replace(entry, what=what, why=why, reason=reason or None)

    def text(self, text: str) -> str:
        text = without_tokens(self.known_values(text))
        return _PASSWORD_IN_AN_ADDRESS.sub(rf"\1{MASK}", _AFTER_A_SECRET_NAME.sub(rf"\1{MASK}", text))

    def command(self, call: CallStory) -> str:
        """A command that writes a private file may spell out its content."""
        command = call.row.command or ""
        if any(self._visibly_writes_a_private_file(part) for part in call.parts):
            return self.text(_only_programs_options_and_paths(call, command))
        program, space, rest = command.partition(" ")
        written = self._content_of_private_files(call)
        rest = re.sub(
            r"[\w+@.-]{6,}", lambda word: MASK if word[0].encode(errors="replace") in written else word[0], rest
        )
        return self.text(program + space + rest)

    def _visibly_writes_a_private_file(self, part: CallInRoot) -> bool:
        written = [
            each.path[1:] for each in part.row.touches if each.among == "all" and each.how not in ("remove", "move")
        ]
        written = written if part.row.touches else [edit.delta.path for edit in part.edits if edit.delta.new]
        is_unknown = (part.is_pruned or part.is_damaged) and part.row.owns is None
        return is_unknown or any(part.root.is_loose or self.privacy.is_private_path(path) for path in written)

    def _content_of_private_files(self, call: CallStory) -> bytes:
        found: list[bytes] = []
        for file in call.files:
            delta = file.deltas[-1]
            is_searched = delta.new and delta.new.is_file and delta.new.size <= _LARGEST_SEARCHED
            if delta.new and is_searched and self.privacy.why_left_out(delta) and len(found) < _MOST_SEARCHED:
                with suppress(RollbackError):
                    found.append(file.root.store.objects.read(delta.new.digest))
        return b"\n".join(found)


def _only_programs_options_and_paths(call: CallStory, command: str) -> str:
    programs = {word for part in call.parts for run in part.row.runs for word in run.title.split()}
    programs = programs or set(command.split()[:1])
    names = {PurePath(each.path).name for part in call.parts for each in part.row.touches}

    def is_kept(word: str) -> bool:
        is_a_path = PurePath(word).name in names or is_named_like_a_secret(word)
        return (word in programs or is_a_path or bool(_OPTION.fullmatch(word))) and not re.search(r"[\s=]", word)

    first_line, _, more = command.partition("\n")
    return _WORD.sub(lambda word: word[0] if is_kept(word[0]) else MASK, first_line) + (f"\n{MASK}" if more else "")
