"""Retention runs by itself, and never while an agent waits."""

import subprocess
import sys
import threading
from dataclasses import astuple

from rollback_hooks.hookspecs import hookimpl
from rollback_hooks.library.store import Store, workspace_of
from rollback_hooks.records import Checkpoint
from rollback_hooks.upkeep import retention


@hookimpl
def checkpoint_created(checkpoint: Checkpoint, store: Store) -> None:
    workspace = workspace_of(store)
    storage, limits = workspace.store, workspace.limits
    # A restore is under way, and its target may be the next to go.
    if checkpoint.source == "safety" or not retention.is_due(storage, limits):
        return
    if checkpoint.source == "manual":
        retention.enforce(storage, limits)
        return
    retention.note_run(storage)
    command = [sys.executable, "-EPm", "rollback_hooks.upkeep", *map(str, (storage.folder, *astuple(limits)))]
    nowhere = subprocess.DEVNULL
    process = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True)
    threading.Thread(target=process.wait, daemon=True).start()
