"""The calls that the regression log never denies."""

import os
import re
import shlex
from contextlib import suppress

from rollback_hooks.base import own_files
from rollback_hooks.events import Event
from rollback_hooks.sessions.actions import named_paths
from rollback_hooks.workspace import Workspace

_OURS = re.compile(r"(.*/)?(rollback[-_]hooks|rollback\.sh|checkpoint\.sh)|.*rollback-hooks/scripts/[\w-]+\.sh")
_LAUNCHERS = re.compile(r"\w+=.*|python[\d.]*|-\w+|(?:ba)?sh|uvx?|pipx|run|env|timeout|time|[\d.]+[smh]?", re.DOTALL)
_LOOKS = re.compile(
    r"(cd|pwd|ls|cat|head|tail|wc|grep|rg|jq|diff|stat|file|which|echo|true|export)( .*)?"
    r"|git (status|diff|log|show|blame)( .*)?"
    r"|find(?!.* -(delete|exec|ok|fprint|fls))( .*)?",
    re.DOTALL,
)
_WRITES = re.compile(r"(?:^| )&?>[>|]? (?!/dev/null)|\$\(|`|--output")
_LONGEST_PARSED = 10_000


def is_exempt(workspace: Workspace, event: Event) -> bool:
    """Never denied: what the model did not choose, our own commands, those that only look, an edit of the log."""
    if not event.chosen_by_model:
        return True
    if event.paths:
        return all(path in own_files.LOG_FILES for path in named_paths(workspace, event) or [""])
    commands = _simple_commands(event.command) if event.command and len(event.command) <= _LONGEST_PARSED else []
    ours = [words for words in commands if _OURS.fullmatch(words[0])]
    others = [" ".join(words) for words in commands if words not in ours]
    only_looks = all(_LOOKS.fullmatch(line) and not _WRITES.search(line) for line in others)
    return bool(commands) and (only_looks or any("explain" in words for words in ours))


def _simple_commands(line: str) -> list[list[str]]:
    """Each from its program on. Of a line that cannot be read, what comes before the fault."""
    lexer = shlex.shlex(line.replace("\\\n", " "), posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    commands: list[list[str]] = [[]]
    with suppress(ValueError):
        for word in lexer:
            if word and not word.strip("();|&\n"):
                commands.append([])
            elif commands[-1] or _OURS.fullmatch(word) or not _LAUNCHERS.fullmatch(os.path.basename(word)):
                commands[-1].append(word)
    return list(filter(None, commands))
