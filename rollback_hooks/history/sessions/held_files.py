"""Keep the files that are too large for a checkpoint open during a call, and save any that the call deletes.

An open file outlives its name. That costs nothing until then, but it needs a process that lasts from before the call.
"""

import os
import shutil
import threading
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rollback_hooks.base.system.mounts import is_on_local_disks
from rollback_hooks.workspace import background
from rollback_hooks.workspace.scan.changes import notes_of
from rollback_hooks.workspace.scan.notes import Notes
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.calls import CallRow, Uncaptured
from rollback_hooks.workspace.store.trees import Entry
from rollback_hooks.workspace.upkeep import large_files
from rollback_hooks.workspace.workspace import Workspace

_OVER_A_LIMIT = ("too-large", "ignored-limit")
_MOST_FILES = 100
_ROOM_TO_LEAVE = 1 << 30


class _Held(NamedTuple):
    path: str
    descriptor: int
    status: os.stat_result


_held: dict[tuple[Path, Path, int], list[_Held]] = {}
"""The open files, by store, root and call."""


def hold(workspace: Workspace, call: int, notes: Notes) -> None:
    paths = [path for path, omission in notes.omitted.items() if omission.reason in _OVER_A_LIMIT][:_MOST_FILES]
    for path in paths:
        # Over a network, an open file would keep the call from removing its folder.
        with suppress(OSError):
            if is_on_local_disks(file := workspace.root / path):
                descriptor = os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
                held = _Held(path, descriptor, os.fstat(descriptor))
                _held.setdefault((workspace.folder, workspace.root, call), []).append(held)


def may_be_held(lost: list[Uncaptured]) -> bool:
    return any(item.is_removed and item.reason in _OVER_A_LIMIT for item in lost)


def release(workspace: Workspace, seconds: float) -> list[str]:
    """Close the files of the calls that have ended, and save the deleted ones into the checkpoint before their call.

    Return the paths that are still being saved after this many seconds.
    """
    store, unfinished = workspace.store, []
    seqs = [seq for folder, root, seq in list(_held) if (folder, root) == (workspace.folder, workspace.root)]
    for call in (call for call in (store.calls.among(seqs) if seqs else ()) if call.status != "open"):
        with ExitStack() as files:
            held = _held.pop((workspace.folder, workspace.root, call.seq))
            for file in held:
                files.callback(os.close, file.descriptor)
            if wanted := _worth_saving(workspace, call, held):
                files.enter_context(background.copy_lock(workspace.folder, background.FILES, 1, shared=True))
                files.callback((done := threading.Event()).set)
                background.start(store, partial(_save, call=call, files=wanted), files.pop_all())
                unfinished += [] if done.wait(seconds) else [file.path for file in wanted]
    return unfinished


def _worth_saving(workspace: Workspace, call: CallRow, held: list[_Held]) -> list[_Held]:
    """Return the deleted files that are whole, that this session did not make, and for which there is room."""
    lost = {item.path for item in call.uncaptured} if call.has_changes else set()
    deleted = [
        file
        for file in held
        if file.path in lost
        and not os.path.lexists(workspace.root / file.path)
        and not (now := os.fstat(file.descriptor)).st_nlink
        and (now.st_size, now.st_mtime_ns) == (file.status.st_size, file.status.st_mtime_ns)
    ]
    calls = workspace.store.calls.of_session(call.session) if deleted else []
    room = min(shutil.disk_usage(workspace.folder).free - _ROOM_TO_LEAVE, workspace.limits.max_total_size // 2)
    found = []
    for file in sorted(deleted, key=lambda file: file.status.st_size):
        is_its_own = any(own.ended and own.started <= file.status.st_mtime_ns <= own.ended for own in calls)
        if not is_its_own and (room := room - file.status.st_size) >= 0:
            found.append(file)
    return found


def _save(store: StoreTables, call: CallRow, files: list[_Held]) -> None:
    for file in files:
        # Nothing refers to the content until it is whole, so `gc` may take its first chunks. It changes the epoch.
        while True:
            epoch = store.database.get("cache_epoch")
            with open(file.descriptor, "rb", closefd=False) as content:
                content.seek(0)
                entry = Entry(file.status.st_mode, file.status.st_size, store.objects.put_file(content))
            with store.transaction():
                if epoch == store.database.get("cache_epoch"):
                    _add_to_the_start_of(store, call, file.path, entry)
                    break


def _add_to_the_start_of(store: StoreTables, call: CallRow, path: str, entry: Entry) -> None:
    start, (row,) = store.checkpoints.get(call.before or 0), store.calls.among([call.seq])
    notes = notes_of(store, start)
    notes = replace(notes, omitted={other: why for other, why in notes.omitted.items() if other != path})
    store.checkpoints.set_notes(start.seq, store.objects.put(notes.encode()))
    store.checkpoints.set_tree(start, store.trees.edit(start.tree, {path: entry}))
    store.calls.set_uncaptured(call.seq, [item for item in row.uncaptured if item.path != path])
    large_files.allow_for(store, entry)
