"""Keep a store's folders without write permission, so that a script which removes the home folder cannot empty them.

`rm -rf`, `find -delete` and `shutil.rmtree` all stop at such a folder, while backups and `du` can still read it. Its
files can be written as ever. Only to make, rename or delete one is a folder unsealed, for that instant.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rollback_hooks.base.system.files import locked, walk

_MARKER = "sealed"
"""A sealed store has this file. Whoever unseals one of its folders locks it, so that nobody seals that too early."""
_NEVER_SEALED = ("locks", "log")
"""The folders for what can be made again: the store has a copy of each entry in the log of the loose files."""
_SEALED, _OPEN = 0o500, 0o700


def is_sealed(store: Path) -> bool:
    return os.path.exists(store / _MARKER)


def seal(store: Path) -> None:
    """Seal the store, unless that is done. This also mends what a kill or a person's chmod has left open."""
    if is_sealed(store) and stat.S_IMODE(store.stat().st_mode) == _SEALED:
        return
    if not is_sealed(store):
        store.chmod(_OPEN)
        (store / _MARKER).touch(0o600)
    with locked(store / _MARKER):
        store.chmod(_OPEN)
        for name in _NEVER_SEALED:
            (store / name).mkdir(_OPEN, exist_ok=True)
        for folder, _, _ in walk(store / "git"):
            os.chmod(folder, _SEALED)
        store.chmod(_SEALED)


def unseal_for_good(store: Path) -> None:
    for folder, _, _ in walk(store):
        os.chmod(folder, _OPEN)
    (store / _MARKER).unlink(missing_ok=True)


@contextmanager
def unsealed(store: Path, folder: Path | None = None) -> Iterator[None]:
    """Allow changes to the names in the store's folder, or in one below it. Take no lock of the store inside."""
    if not is_sealed(store):
        yield
        return
    folder = folder or store
    with locked(store / _MARKER):
        folder.chmod(_OPEN)
        try:
            yield
        finally:
            with suppress(FileNotFoundError):
                folder.chmod(_SEALED)


def lock_file(store: Path, name: str) -> Path:
    """Return the path for a file that only serves as a lock."""
    (store / "locks").mkdir(_OPEN, exist_ok=True)
    return store / "locks" / name
