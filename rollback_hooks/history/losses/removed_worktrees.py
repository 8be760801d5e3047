"""A worktree that a host has removed by itself, outside any call, with work that git does not have."""

from pathlib import Path

from rollback_hooks.base.model.events import Event
from rollback_hooks.base.system import git, gitdir
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.history.losses.git_copies import GitCopies
from rollback_hooks.history.sessions.call_fields import columns_of_call
from rollback_hooks.history.sessions.root_event import RootEvent
from rollback_hooks.history.sessions.tracking import make_id, session_of
from rollback_hooks.workspace.scan.changes import notes_of
from rollback_hooks.workspace.scan.ignored import IgnoredIn
from rollback_hooks.workspace.store import owner_of
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.checkpoints import Cause, CheckpointRow
from rollback_hooks.workspace.store.trees import EMPTY
from rollback_hooks.workspace.workspace import Workspace


def record_removal(workspace: Workspace, event: Event) -> CallRow | None:
    """Record the removal of this worktree as a turn of one call, and return that call. Return None if nothing is lost.

    As a part of the turn that worked there, it could only be taken back together with that work.
    """
    store, session, repository = workspace.store, session_of(event), owner_of(workspace.folder)
    if workspace.root.exists() or repository is None or not repository.exists():
        return None
    with workspace.recording():
        calls = [call for call in store.calls.of_session(session) if call.after]
        if not calls or store.calls.newest(1)[0].session != session:
            return None
        first, last = store.checkpoints.at(calls[-1].before), store.checkpoints.at(calls[0].after)
        if last is None or last.tree == EMPTY or _was_moved(repository, last):
            return None
        is_unreachable = last.head and not git.ask_for_lines(repository, "for-each-ref", f"--contains={last.head}")
        if not (is_unreachable or _has_uncommitted_work(workspace, calls, first, last)):
            return None
        turn, removal = make_id(), RootEvent(workspace.address, True, None, make_id())
        store.turns.add(session, turn, f"(the removal of the worktree {abbreviate_home(workspace.root)})")
        store.turns.end_all(session)
        seq = store.calls.add(
            session, turn, columns_of_call(event.model_copy(update={"tool_name": "removal"}), removal)
        )
        store.calls.set_before(seq, last.seq, last.notes, [])
        cause = Cause("hook", "after", session=session, turn_id=turn, call=seq, subject="worktree removed")
        store.calls.end(seq, "done", workspace.record(workspace.scan(), cause).checkpoint.seq, [])
        return store.calls.among([seq])[0]


def _was_moved(repository: Path, last: CheckpointRow) -> bool:
    """Return whether another worktree has that branch checked out now."""
    worktrees = filter(Path.is_dir, gitdir.linked_worktrees(repository))
    return last.branch is not None and any(gitdir.head(worktree).branch == last.branch for worktree in worktrees)


def _has_uncommitted_work(
    workspace: Workspace, calls: list[CallRow], first: CheckpointRow | None, last: CheckpointRow
) -> bool:
    """Return whether git lacks a file that the calls wrote. An ignored one counts only if a call named it."""
    named = {touch.path[1:] for call in calls for touch in call.touches}
    deltas = workspace.store.trees.diff(first.tree if first else EMPTY, last.tree)
    is_ignored = IgnoredIn(workspace.store, last.tree, notes_of(workspace.store, last))
    written = {path: new for path, _, new in deltas if new and new.is_file and (path in named or not is_ignored(path))}
    return bool(GitCopies(workspace).not_held(written, [last.head] if last.head else []))
