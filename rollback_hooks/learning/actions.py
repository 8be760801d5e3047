"""What a tool call is about to do, in terms that hold from host to host and from session to session."""

import hashlib
import json
import os
import re
import shlex
import shutil
import sys
from contextlib import suppress

from rollback_hooks.base import locations, own_files, paths
from rollback_hooks.events import Event
from rollback_hooks.library.workspace import Workspace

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


def named_paths(workspace: Workspace, event: Event) -> list[str]:
    """The workspace paths that an edit tool writes. A write to a link lands in its target."""
    given = [os.path.join(event.cwd, path) for path in event.paths]
    found = (paths.relative(workspace.root, each) for path in given for each in (path, os.path.realpath(path)))
    return list(dict.fromkeys(filter(None, found)))


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:32]


def action_of(event: Event, named: list[str]) -> str | None:
    """None where the event does not say enough to know the same call again."""
    if event.command:
        return _digest(event.command.split())
    if event.paths:
        return None if event.content is None else _digest(named, event.content, event.tool_input.get("old_string"))
    return _digest(event.tool_name, sorted(event.tool_input.items())) if event.tool_input else None


def writing(path: str, digest: bytes) -> str:
    """The action of giving a file this content, by whatever means."""
    return _digest(path, digest.hex())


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


def our_command(workspace: Workspace) -> str:
    """As the agent's shell can run it."""
    beside = shutil.which("rollback-hooks", path=os.path.dirname(sys.executable))
    found = "rollback-hooks" if shutil.which("rollback-hooks") else beside
    usual = workspace.folder == locations.real(locations.store_for(workspace.root))
    store = [] if usual else ["--store", str(workspace.folder)]
    return shlex.join([*([found] if found else [sys.executable, "-m", "rollback_hooks"]), *store])
