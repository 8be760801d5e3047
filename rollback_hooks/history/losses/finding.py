"""All that one finished call has lost in one root."""

from dataclasses import dataclass, field

from rollback_hooks.history.changes.authorship import Claim, Claims
from rollback_hooks.history.changes.change_set import ChangeSet
from rollback_hooks.history.changes.root_history import RootHistory
from rollback_hooks.history.git.changes import REMOTES
from rollback_hooks.history.losses.commits import lost_in_git
from rollback_hooks.history.losses.databases import lost_in_databases
from rollback_hooks.history.losses.files import LossKind, LostFiles
from rollback_hooks.history.losses.generated_files import is_named_like_output
from rollback_hooks.history.losses.names import group_by_folder
from rollback_hooks.history.losses.other_sessions import SLOW_TO_MAKE
from rollback_hooks.history.losses.prompts import asks_to_destroy
from rollback_hooks.workspace.log.entry import MOST_PATHS
from rollback_hooks.workspace.scan.changes import notes_of
from rollback_hooks.workspace.store.calls import CallRow, Loss, LostCommit
from rollback_hooks.workspace.store.trees import Delta
from rollback_hooks.workspace.workspace import Workspace

_MOST_CALLS = 200


@dataclass(frozen=True, slots=True)
class Finding:
    files: dict[LossKind, dict[str, int]]
    """The lost names by kind of loss, each with the number of files that it stands for."""
    unsaved: list[str] = field(default_factory=list)
    """The lost paths that no checkpoint holds either."""
    repositories: list[str] = field(default_factory=list)
    commits: list[LostCommit] = field(default_factory=list)
    has_other_work: bool = False
    """Whether the call also wrote files that are no part of the loss."""
    has_moved_head: bool = False
    has_switched: bool = False
    """Whether the call went on to a branch with other files."""
    databases: dict[str, list[str]] = field(default_factory=dict)
    """For each database, phrases about what was lost in it."""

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

    @property
    def can_be_undone(self) -> bool:
        """Whether an undo brings any of it back."""
        return bool(self.needs_git or self.files or self.databases)

    def to_stored(self) -> Loss:
        names = [*self.names, *self.databases, *self.unsaved, *(f"{repository}/" for repository in self.repositories)]
        return Loss(names[:MOST_PATHS], self.commits[:MOST_PATHS])


def find_loss(workspace: Workspace, call: CallRow) -> Finding | None:
    store = workspace.store
    if not (call.has_changes or call.uncaptured or store.databases.has_changed_in(call.seq)):
        return None
    before, after = store.checkpoints.at(call.before), store.checkpoints.at(call.after)
    if before is None or after is None:
        return None
    history = RootHistory(workspace, is_in_a_hook=True)
    edits = _edits_not_named_by_running_calls(history, call)
    kinds = LostFiles(workspace, call, edits, before, after).find()
    if replaced := {path for path, kind in kinds.items() if kind not in ("deleted", "moved away")}:
        busy = ChangeSet(history, [call]).busy
        kinds = {path: kind for path, kind in kinds.items() if path not in replaced or path not in busy}
    commits, repositories = lost_in_git(workspace, call, before, after, {edit.path for edit in edits})
    unsaved = _unsaved(workspace, call)
    databases = {name: lost for name, lost in lost_in_databases(history, call).items() if name not in kinds}
    if not (kinds or commits or repositories or unsaved or databases):
        return None
    has_other_work = any(edit.new and edit.path not in kinds for edit in edits)
    has_moved_head = before.head != after.head
    has_switched = has_moved_head and before.branch != after.branch
    files = folded(kinds, edits)
    return Finding(files, unsaved, repositories, commits, has_other_work, has_moved_head, has_switched, databases)


def folded(kinds: dict[str, LossKind], edits: list[Delta]) -> dict[LossKind, dict[str, int]]:
    """Return a few names for the lost files of each kind."""
    gone = {edit.path for edit in edits if edit.only_folders and edit.new is None}
    return {
        kind: group_by_folder([path for path in kinds if kinds[path] == kind], gone)
        for kind in sorted(set(kinds.values()))
    }


def _edits_not_named_by_running_calls(history: RootHistory, call: CallRow) -> list[Delta]:
    """Return the call's edits, except those that a running call of another session names.

    That call answers for them when it ends.
    """
    overlapping = history.store.calls.overlapping(call)
    running = [Claims(other) for other in overlapping if other.status == "open" and other.session != call.session]
    return [
        edit.delta
        for edit in history.edits_of(call)
        if edit.is_named or not any(rival.on(edit.delta) == Claim.NAMED for rival in running)
    ]


def _unsaved(workspace: Workspace, call: CallRow) -> list[str]:
    """Return the destroyed paths that no checkpoint holds.

    Paths are left out if they can be rebuilt, were only moved or edited, or were asked for. So are those that have
    appeared since the session began here, and those that an earlier call has written in little time.
    """
    store = workspace.store
    spared = {touch.path[1:] for touch in call.touches if touch.how in ("move", "edit", "rewrite")}
    paths = [item.path for item in call.uncaptured if item.reason != "rebuildable" and item.path not in spared]
    prompt = (store.turns.prompt(call.session, call.turn_id) or "") if paths else ""
    paths = [path for path in paths if not asks_to_destroy(prompt, path, is_discarded=False)]
    if not paths or workspace.is_loose:
        return paths
    starts = (store.checkpoints.at(row.before) for row in reversed(store.calls.of_session(call.session)))
    first = notes_of(store, next(filter(None, starts)))
    rewritten = {
        item.path
        for earlier in store.calls.newest(_MOST_CALLS)
        if earlier.seq < call.seq and earlier.ended and earlier.owns is None
        if earlier.session == call.session or earlier.ended - earlier.started < SLOW_TO_MAKE
        for item in earlier.uncaptured
    }
    return [path for path in paths if first.omission(path) and path not in rewritten and not is_named_like_output(path)]
