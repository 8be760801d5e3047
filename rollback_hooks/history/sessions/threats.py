"""What a call would destroy in a root, although the checkpoint before it could not hold it."""

import os
from contextlib import suppress

from rollback_hooks.base.errors import GitError
from rollback_hooks.base.model.effects import Effects, Touch
from rollback_hooks.base.system.locations import LOOSE
from rollback_hooks.base.system.paths import abbreviate_home, is_within
from rollback_hooks.history.sessions.root_event import RootEvent
from rollback_hooks.workspace.scan.changes import notes_of
from rollback_hooks.workspace.scan.ignored import IgnoredIn
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.scan.repositories import TrackedPaths
from rollback_hooks.workspace.scan.survey import can_be_rebuilt
from rollback_hooks.workspace.workspace import Workspace


def threats_in_root(workspace: Workspace, root_event: RootEvent) -> list[str]:
    """Return what the call would destroy that its checkpoint does not hold.

    Call this after that checkpoint. Loose paths are judged earlier, in reach.py.
    """
    touches = [touch for touch in root_event.touches if touch.surely_destroys]
    if workspace.is_loose or not touches:
        return []
    lost = [
        skipped
        for skipped in workspace.not_captured
        if any(_destroys(workspace, root_event.effects, touch, skipped) for touch in touches)
    ]
    return [
        f"{skipped.path if root_event.is_own else abbreviate_home(workspace.root / skipped.path)} ({skipped.detail})"
        for skipped in lost
    ]


def threats_without_a_checkpoint(root_event: RootEvent) -> list[str]:
    """Return what the call visibly destroys in a root whose checkpoint was late or failed."""
    paths = (touch.path for touch in root_event.touches if touch.destroys)
    precious = [path for path in paths if os.path.lexists(path) and not can_be_rebuilt(path)]
    is_here = root_event.is_own and root_event.root.path != LOOSE
    return [
        f"{(is_here and root_event.relative(path)) or abbreviate_home(path)} (its checkpoint was late or failed)"
        for path in precious
    ]


def _destroys(workspace: Workspace, effects: Effects, touch: Touch, skipped: Skipped) -> bool:
    path = str(workspace.root / skipped.path)
    if skipped.reason == "changing" or not (touch.may_reach(path) or is_within(touch.path, path)):
        return False
    if touch.among in ("all", "some"):
        return True
    if touch.among in ("tracked", "git") or skipped.path.endswith(".git"):
        return False
    if touch.may_reach(path) and not effects.surely_reaches(touch, path):
        return False
    with suppress(GitError):
        if TrackedPaths(workspace.root).has(skipped.path):
            return False
    store, latest = workspace.store, workspace.store.checkpoints.latest()
    is_ignored = latest is not None and IgnoredIn(store, latest.tree, notes_of(store, latest))(skipped.path)
    return touch.among == "untracked or ignored" or not is_ignored
