"""Which of the edits that a call does not name are plainly its own, so that nobody is asked about them."""

from rollback_hooks.history.changes.authorship import LONG_CALL, Claim, Claims, Edit
from rollback_hooks.history.losses.git_copies import GitCopies
from rollback_hooks.history.losses.names import covers
from rollback_hooks.restore.plan.lockfiles import written_by_a_package_manager
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.trees import Delta
from rollback_hooks.workspace.workspace import Workspace


def plainly_made_by(workspace: Workspace, call: CallRow, edits: list[Edit]) -> set[Delta]:
    """Return those of the call's uncertain edits that are no file which a person has saved meanwhile."""
    store, claims = workspace.store, Claims(call)
    deltas = [edit.delta for edit in edits if not edit.is_certain]
    if not deltas or any(other.session != call.session and other.owns != [] for other in store.calls.overlapping(call)):
        return set()
    lost = call.loss.names if call.loss else []
    is_brief = not call.waited and call.ended is not None and call.ended - call.started <= LONG_CALL * 1e9
    by_a_tool = _checked_out(workspace, call, deltas) if claims.on_git() == Claim.NAMED else set()
    if is_brief and call.owns is None and not call.is_routine:
        by_a_tool |= written_by_a_package_manager([delta.path for delta in deltas])

    def is_plain(delta: Delta) -> bool:
        # A command without an opaque part shows where it may write, as `xargs sed -i` and `git clean` do.
        is_shown = is_brief and call.owns is not None and claims.on(delta) == Claim.POSSIBLE
        return is_shown or delta.path in by_a_tool or any(covers(name, delta.path) for name in lost)

    return set(filter(is_plain, deltas))


def _checked_out(workspace: Workspace, call: CallRow, deltas: list[Delta]) -> set[str]:
    """Return the paths that the call left as they are in the commit on which it ended."""
    before, after = map(workspace.store.checkpoints.at, (call.before, call.after))
    if not (before and after and after.head):
        return set()
    copies = GitCopies(workspace)
    written = {path: new for path, _, new in deltas if new and new.is_file}
    deleted = {path: old for path, old, new in deltas if old and old.is_file and new is None}
    of_the_old_commit = copies.held(deleted, [before.head] if before.head else [])
    return copies.held(written, [after.head]) | (of_the_old_commit - copies.blobs(deleted, [after.head]).keys())
