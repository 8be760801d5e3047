"""Copy a shipped folder to where a host loads it, and take it away again."""

import time
from contextlib import suppress
from pathlib import Path

from rollback_hooks.base.files import read_if_present, write_atomically


def _files(folder: Path) -> list[Path]:
    return [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]


def place(source: Path, target: Path) -> bool:
    """Whether anything changed. A copy, as a host may pass over a link that leads out of its folders."""
    outdated = [path for path in _files(source) if read_if_present(target / path) != (source / path).read_bytes()]
    for path in outdated:
        # A person's edit cannot be told from an earlier release, and no checkpoint need hold it.
        if (old := read_if_present(target / path)) is not None:
            write_atomically(target / f"{path}.replaced-{time.time_ns()}", old, 0o600)
        write_atomically(target / path, (source / path).read_bytes(), 0o777 if path.suffix == ".sh" else 0o666)
    return bool(outdated)


def take_away(source: Path, target: Path) -> bool:
    """Files that a person has added or edited stay."""
    if not target.is_dir() or target.samefile(source):
        return False
    ours = [path for path in _files(source) if read_if_present(target / path) == (source / path).read_bytes()]
    for path in ours:
        (target / path).unlink()
    for folder in (*sorted(target.rglob("*"), reverse=True), target, target.parent):
        with suppress(OSError):
            folder.rmdir()
    return bool(ours)
