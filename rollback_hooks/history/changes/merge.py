"""Revert edits in the present state, and keep whatever was changed after them."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from rollback_hooks.base.errors import Conflict, GitError
from rollback_hooks.base.system import git
from rollback_hooks.base.system.processes import scratch_folder
from rollback_hooks.workspace.scan.disposable import is_a_desktop_file
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.trees import Delta, Entry, is_same_entry

_LARGEST_MERGE = 16 << 20
_MOST_SHOWN = 2000
_CONFLICT_HUNK = re.compile(rb"^<{7} now\r?\n.*?^>{7} taken back\r?\n", re.MULTILINE | re.DOTALL)


class _CannotRevertError(Exception):
    """An edit cannot be reverted cleanly. The arguments are the reason and detail of a Conflict."""


def take_back(
    store: StoreTables, present: bytes, edits: Iterable[Delta], *, merge: bool, force: bool
) -> tuple[list[Delta], list[Conflict]]:
    """Return the changes that revert `edits`, and the conflicts.

    `edits` are given newest first. With `force`, a conflicting file is overwritten.
    """
    now: dict[str, Entry | None] = {}
    wanted: dict[str, Entry | None] = {}
    conflicts: dict[str, Conflict] = {}
    for edit in edits:
        if edit.path not in now:
            now[edit.path] = wanted[edit.path] = store.trees.find(present, edit.path)
        try:
            wanted[edit.path] = _reverted(store, edit, wanted[edit.path], merge)
        except _CannotRevertError as error:
            if is_a_desktop_file(edit.path):
                continue
            wanted[edit.path] = edit.old
            if not force:
                conflicts.setdefault(edit.path, Conflict(edit.path, *error.args))
    changed = (path for path in sorted(now) if path not in conflicts and not is_same_entry(now[path], wanted[path]))
    return [Delta(path, now[path], wanted[path]) for path in changed], [conflicts[path] for path in sorted(conflicts)]


def _reverted(store: StoreTables, edit: Delta, current: Entry | None, merge: bool) -> Entry | None:
    _, old, new = edit
    if is_same_entry(current, new):
        return old
    if edit.only_folders and (current is None or current.is_folder):
        return current
    if merge and is_same_entry(current, old):
        return current
    if current is None:
        raise _CannotRevertError("it has been deleted since")
    if new is None:
        raise _CannotRevertError("it was deleted, and has been made anew since")
    if not (merge and old and old.is_file and new.is_file and current.is_file):
        raise _CannotRevertError("it has been changed since")
    mode = old.mode if current.mode == new.mode else current.mode
    if old.digest in (new.digest, current.digest):
        return current._replace(mode=mode)
    if current.digest == new.digest:
        return old._replace(mode=mode)
    content = _merged(store, current, new, old)
    return Entry(mode, len(content), store.objects.put(content))


def _merged(store: StoreTables, *versions: Entry) -> bytes:
    """Return the result of a three-way merge. The versions are ours, the base and theirs, as for `git merge-file`."""
    if any(version.size > _LARGEST_MERGE for version in versions):
        raise _CannotRevertError("it has been changed since, and is too large to merge")
    with scratch_folder() as scratch:
        names = ("now", "edited", "taken back")
        for name, version in zip(names, versions, strict=True):
            Path(scratch, name).write_bytes(store.objects.read(version.digest))
        try:
            code, merged, _ = git.attempt(scratch, "merge-file", "--stdout", *names)
        except GitError:
            raise _CannotRevertError("it has been changed since, and merging needs git") from None
    if not 0 <= code < 128:
        raise _CannotRevertError("it has been changed since, and is not text")
    if code:
        raise _CannotRevertError(
            "the same lines have been changed since",
            os.fsdecode(b"".join(_CONFLICT_HUNK.findall(merged))[:_MOST_SHOWN]),
        )
    return merged
