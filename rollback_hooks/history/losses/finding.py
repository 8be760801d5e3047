"""All that one finished call has lost in one root."""

from dataclasses import dataclass

from rollback_hooks.history.git.changes import REMOTES
from rollback_hooks.history.losses.commits import lost_in_git
from rollback_hooks.history.losses.files import LossKind, LostFiles
from rollback_hooks.history.losses.names import fold
from rollback_hooks.workspace.log.entry import MOST_PATHS
from rollback_hooks.workspace.scan.changes import notes_of
from rollback_hooks.workspace.store.calls import CallRow, Loss, LostCommit
from rollback_hooks.workspace.workspace import Workspace


@dataclass(frozen=True, slots=True)
class Finding:
    files: dict[LossKind, dict[str, int]]
    """The lost names by kind of loss, each with the number of files that it stands for."""
    unsaved: list[str]
    """The lost paths that no checkpoint holds either."""
    repositories: list[str]
    commits: list[LostCommit]
    has_other_work: bool
    """Whether the call also wrote files that are no part of the loss."""
    has_moved_head: bool
    has_switched: bool
    """Whether the call went on to a branch with other files."""

    @property
    def names(self) -> list[str]:
        return [name for names in self.files.values() for name in names]

    @property
    def needs_git(self) -> bool:
        """Whether git's state must be restored too, as when the lost files belong on another branch or commit."""
        has_lost_here = self.repositories or any(not commit.ref.startswith(REMOTES) for commit in self.commits)
        return bool(
            has_lost_here or (self.files and self.has_switched) or ("discarded" in self.files and self.has_moved_head)
        )

    def to_stored(self) -> Loss:
        names = [*self.names, *self.unsaved, *(f"{repository}/" for repository in self.repositories)]
        return Loss(names[:MOST_PATHS], self.commits[:MOST_PATHS])


def find_loss(workspace: Workspace, call: CallRow) -> Finding | None:
    store = workspace.store
    if not call.has_changes and not call.uncaptured:
        return None
    before, after = store.checkpoints.at(call.before), store.checkpoints.at(call.after)
    if before is None or after is None:
        return None
    files = LostFiles(workspace, call, before, after)
    kinds, edits = files.find(), files.edits
    commits, repositories = lost_in_git(workspace, call, before, after, {edit.path for edit in edits})
    unsaved = _unsaved(workspace, call)
    if not (kinds or commits or repositories or unsaved):
        return None
    gone = {edit.path for edit in edits if edit.only_folders and edit.new is None}
    folded = {kind: fold([path for path in kinds if kinds[path] == kind], gone) for kind in sorted(set(kinds.values()))}
    has_other_work = any(edit.new and edit.path not in kinds for edit in edits)
    has_moved_head = before.head != after.head
    has_switched = has_moved_head and before.branch != after.branch
    return Finding(folded, unsaved, repositories, commits, has_other_work, has_moved_head, has_switched)


def _unsaved(workspace: Workspace, call: CallRow) -> list[str]:
    """Return the destroyed paths that no checkpoint holds.

    Paths are left out if they can be rebuilt, were only moved or edited, or have appeared since the session began here.
    """
    store = workspace.store
    spared = {touch.path[1:] for touch in call.touches if touch.how in ("move", "edit", "rewrite")}
    paths = [item.path for item in call.uncaptured if item.reason != "rebuildable" and item.path not in spared]
    if not paths or workspace.is_loose:
        return paths
    starts = (store.checkpoints.at(row.before) for row in reversed(store.calls.of_session(call.session)))
    first = notes_of(store, next(filter(None, starts)))
    return [path for path in paths if first.omission(path)]
