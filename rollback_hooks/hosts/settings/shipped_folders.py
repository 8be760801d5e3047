"""Copy a shipped folder to where a host loads it, and take it away again."""

import hashlib
import time
from contextlib import suppress
from pathlib import Path

from rollback_hooks.base.system import locations
from rollback_hooks.base.system.files import read_if_present, write_atomically


def _files(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return [path.relative_to(folder) for path in found]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _record() -> Path:
    return locations.data_home() / "installs/placed"


def _ever_placed() -> set[str]:
    return set((read_if_present(_record()) or b"").decode().split())


def place(source: Path, target: Path) -> bool:
    """Copy the folder, and return whether anything changed.

    A link would not do, since a host may pass over one that leads out of its folders.
    """
    contents, placed = {path: (source / path).read_bytes() for path in _files(source)}, _ever_placed()
    locations.private_folder("installs")
    write_atomically(_record(), "\n".join(sorted(placed.union(map(_digest, contents.values())))).encode(), 0o600)
    outdated = [path for path, content in contents.items() if read_if_present(target / path) != content]
    for path in outdated:
        # A person's edit is kept as a copy, since it may be in no checkpoint.
        if (old := read_if_present(target / path)) is not None and _digest(old) not in placed:
            write_atomically(target / f"{path}.replaced-{time.time_ns()}", old, 0o600)
        write_atomically(target / path, contents[path], 0o777 if path.suffix == ".sh" else 0o666)
    return bool(outdated)


def differs(source: Path, target: Path) -> bool:
    """Return whether `place` would change a file."""
    return any(read_if_present(target / path) != (source / path).read_bytes() for path in _files(source))


def take_away(source: Path, target: Path) -> bool:
    """Remove the files that we placed, and return whether there were any.

    Files that a person has added or edited stay.
    """
    if not target.is_dir() or target.samefile(source):
        return False
    placed = _ever_placed().union(_digest((source / path).read_bytes()) for path in _files(source))
    ours = [path for path in _files(source) if (now := read_if_present(target / path)) and _digest(now) in placed]
    for path in ours:
        (target / path).unlink()
    for folder in (*sorted(target.rglob("*"), reverse=True), target, target.parent):
        with suppress(OSError):
            folder.rmdir()
    return bool(ours)
