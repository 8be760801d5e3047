"""Suggest the command that the user meant, as when they name the checkpoint after some damage and not before."""

import os
import shlex
from contextlib import suppress

from rollback_hooks.base.errors import NotFoundError
from rollback_hooks.base.strings import printable, summarize_names
from rollback_hooks.history.changes.work import find_work
from rollback_hooks.restore.advice import our_command
from rollback_hooks.restore.records import Goal
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.workspace import Workspace


def _command(workspace: Workspace, words: list[str], paths: list[str]) -> str:
    start = our_command(workspace)
    named = [f"./{path}" if "--cwd" in start else os.path.relpath(workspace.root / path) for path in paths]
    return shlex.join([*start, *words, *(f"./{path}" if path.startswith("-") else path for path in named)])


def refuse_if_too_late(workspace: Workspace, state: State, target: CheckpointRow, paths: list[str]) -> None:
    store = workspace.store
    find, before = store.trees.find, store.checkpoints.before(target)
    for path in (path for path in paths if not find(state.tree, path) and not find(target.tree, path)):
        if before and find(before.tree, path):
            command = _command(workspace, ["revert", f"{target.id}^"], paths)
        elif any(find(checkpoint.tree, path) for checkpoint in store.checkpoints.all()):
            command = _command(workspace, ["restore"], [path])
        else:
            continue
        raise NotFoundError(f"{printable(path)} is not in {target.id}. To get it back, run: {command}")


def warn_if_too_late(workspace: Workspace, target: CheckpointRow, goal: Goal) -> list[str]:
    store, paths = workspace.store, [path for path in goal.within or () if path]
    before = store.checkpoints.before(target)
    if before is None or target.source in ("manual", "safety") or target.phase == "before":
        return []
    lost = [name for call in store.calls.among([target.call or 0]) if call.loss for name in call.loss.names]
    differs = any(store.trees.find(before.tree, path) != store.trees.find(target.tree, path) for path in paths or [""])
    if not differs or (goal.deltas and (paths or not lost)):
        return []
    what = f"the loss of {summarize_names(lost, 3)}" if lost and not paths else "its change"
    command = _command(workspace, ["revert", f"{target.id}^"], paths)
    return [f"{target.id} is the state after {what}. For the state before, run: {command}"]


def command_meant_by_undo(workspace: Workspace, name: str) -> str | None:
    """Return advice for `undo NAME`, if NAME is an id or a path."""
    if not workspace.has_store:
        return None
    store = workspace.store
    if checkpoint := store.checkpoints.find(name):
        if checkpoint.call and checkpoint.phase != "before":
            return f"To take back its call, run: {_command(workspace, ['undo', '--call', checkpoint.id], [])}"
        return f"To go back to that checkpoint, run: {_command(workspace, ['revert', checkpoint.id], [])}"
    for unit in ("turn", "call", "session"):
        with suppress(NotFoundError):
            find_work(store, unit, name)
            return f"To take back that {unit}, run: {_command(workspace, ['undo', f'--{unit}', name], [])}"
    is_a_path = os.path.lexists(name) or any(name in checkpoint.paths for checkpoint in store.checkpoints.all())
    return f"To put that path back, run: {_command(workspace, ['restore', name], [])}" if is_a_path else None
