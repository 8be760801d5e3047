"""Check a whole plan before its first write."""

import os
from contextlib import suppress
from pathlib import Path

from rollback_hooks.base.errors import PreflightError
from rollback_hooks.base.strings import printable
from rollback_hooks.workspace.store import StoreTables, git_objects
from rollback_hooks.workspace.store.trees import Delta, Entry, check_entry, is_same_entry
from rollback_hooks.workspace.write.disk import Disk


def preflight(store: StoreTables, deltas: list[Delta], *, of_git: bool = False) -> None:
    """Raise if a path is unsafe, or if an object is damaged. `of_git` says that the deltas are between git trees.

    What is replaced is checked like what replaces it, since a damaged safety copy would be a loss.
    """
    checked: set[Entry] = set()
    for path, old, new in deltas:
        try:
            if not of_git and ".git" in path.split("/"):
                raise PreflightError("unsafe-path", "it lies in git's own folder")
            if of_git and git_objects.is_git_object(new):
                store.git_objects.check(git_objects.name_in(path))
                continue
            for entry in (old, new):
                if entry and entry not in checked:
                    check_entry(store.objects, entry)
                    checked.add(entry)
        except PreflightError as error:
            raise PreflightError(error.code, f"{printable(path)}: {error.detail}") from None


def is_as_planned(root: Path, deltas: list[Delta]) -> bool:
    """Return whether each path holds what its delta is to replace."""
    with suppress(OSError), Disk(root) as disk:
        return all(
            is_same_entry(disk.entry(path, old), old) if old else not os.path.lexists(root / path)
            for path, old, _ in deltas
        )
    return False
