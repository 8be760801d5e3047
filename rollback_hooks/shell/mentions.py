"""The paths that an opaque call mentions: in an inline program, in a script that it runs, or in a tool's input."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path

from rollback_hooks.base.model.effects import Effects
from rollback_hooks.base.system.files import read_if_present, stamp
from rollback_hooks.shell.interpreter import ShellReader

_START = r"(?:~|\$HOME|\$\{HOME\}|\.\.|file://)?/"
_PATH = re.compile(
    rf"""(['"`])({_START}[^'"`\n]{{1,300}})\1|(?<![\w/.~$}}<:-])({_START}[^\s'"`;,|&<>()\[\]]{{1,300}})"""
)
_FOR_A_SHELL = re.compile(r"#!.*\b(?:ba|z|da)?sh\b")
_LARGEST_TEXT = 1 << 16
_MOST_PATHS = 200
_SECONDS_FOR_A_SCRIPT = 0.02
_DEEPEST_SCRIPT = 2


def paths_in_text(text: str, folder: str) -> list[str]:
    """Return the absolute form of each word or quoted string that looks like a path outside the folder."""
    text = text[:_LARGEST_TEXT].replace("$(HOME)", "~")
    found = (match[2] or match[3].rstrip(".:") for match in _PATH.finditer(text))
    spelled = (re.sub(r"^file://", "", re.sub(r"^\$\{?HOME\}?", "~", path)) for path in islice(found, _MOST_PATHS))
    return [
        _up_to_a_glob(os.path.normpath(os.path.join(folder, os.path.expanduser(path))))
        for path in spelled
        if path.isprintable()
    ]


def _up_to_a_glob(path: str) -> str:
    return re.sub(r"/[^/]*[*?].*", "", path) or "/"


def paths_in_input(value: object, folder: str, depth: int = 0) -> Iterator[str]:
    """Yield the paths in the strings of a tool's input. A whole string may be a path with spaces."""
    if isinstance(value, str):
        yield from paths_in_text(f"'{value}'" if re.match(_START, value) else "", folder)
        yield from paths_in_text(value, folder)
    elif isinstance(value, dict | list) and depth < 10:
        for inner in islice(value.values() if isinstance(value, dict) else value, _MOST_PATHS):
            yield from paths_in_input(inner, folder, depth + 1)


def mentioned_by(effects: Effects, depth: int = 0) -> set[str]:
    """Return the paths in the opaque programs' arguments, input and scripts. Most of them do not exist."""
    found = set(effects.opaque_mentions)
    for run in effects.opaque_runs:
        for text in (*run.arguments, run.input):
            found.update(paths_in_text(text, run.folder))
        if depth < _DEEPEST_SCRIPT and run.script:
            found |= _mentioned_by_script(run.script, stamp(run.script), run.folder, run.arguments, depth)
    return found


def _package_scripts(text: str, arguments: tuple[str, ...]) -> str:
    """Return the scripts of a package.json that a package manager runs for these arguments."""
    with suppress(ValueError, AttributeError, TypeError):
        scripts = json.loads(text.removeprefix("\ufeff")).get("scripts", {})
        return "\n".join(scripts.get(stage + name, "") for name in arguments for stage in ("pre", "", "post"))
    return ""


@lru_cache(64)
def _mentioned_by_script(path: str, _stamp: str, folder: str, arguments: tuple[str, ...], depth: int) -> frozenset[str]:
    content = b""
    with suppress(OSError):
        content = (read_if_present(path) or b"") if os.path.getsize(path) <= _LARGEST_TEXT else b""
    if b"\0" in content:
        return frozenset()
    text = os.fsdecode(content)
    if os.path.basename(path) == "package.json":
        text = _package_scripts(text, arguments)
    found = set(paths_in_text(re.sub(r"(?m)^\s*#.*", "", text), folder))
    if path.endswith((".sh", ".bash", ".zsh")) or _FOR_A_SHELL.match(text):
        effects = ShellReader(folder, str(Path.home()), seconds=_SECONDS_FOR_A_SCRIPT).read(text, [path, *arguments])
        found |= {touch.path for touch in effects.touches} | mentioned_by(effects, depth + 1)
    return frozenset(found)
