"""What is read once from a root's store, and shared by all the change sets of one command."""

from dataclasses import replace
from functools import cached_property

from rollback_hooks.base.errors import RollbackError
from rollback_hooks.history.changes import authorship
from rollback_hooks.history.changes.authorship import Edit
from rollback_hooks.history.changes.busy_files import BusyFileDetector
from rollback_hooks.history.sessions.loose_scope import scope_of_calls
from rollback_hooks.workspace.scan.changes import notes_of
from rollback_hooks.workspace.scan.ignored import IgnoredIn
from rollback_hooks.workspace.scan.notes import Notes
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.restores import RestoreRow
from rollback_hooks.workspace.store.trees import EMPTY
from rollback_hooks.workspace.workspace import Workspace


class RootHistory:
    """A root's history and present state.

    A restore passes the `state` that it has scanned. Otherwise the root is scanned when an answer first depends on it.
    In a hook, or without `may_scan`, the last state that the store knows stands in for the present.
    """

    def __init__(
        self, workspace: Workspace, state: State | None = None, *, may_scan: bool = True, is_in_a_hook: bool = False
    ) -> None:
        self.workspace = workspace
        self.store = workspace.store
        self._given = state
        self._may_scan = may_scan and not is_in_a_hook and self.store.database.writable
        self._is_in_a_hook = is_in_a_hook
        self._edits: dict[int, list[Edit]] = {}
        self.damaged: set[int] = set()
        """The calls that `readable_edits_of` could not read."""

    @cached_property
    def undone(self) -> dict[int, RestoreRow]:
        """The calls that have been taken back whole, each with its restore."""
        return authorship.undone_calls(self.store)

    @cached_property
    def partly_undone(self) -> dict[int, list[bytes]]:
        """The calls of which restores have taken back anything, each with the trees that those restores left."""
        found: dict[int, list[bytes]] = {}
        for restore in authorship.restores_in_force(self.store)[::-1]:
            for call in restore.details.calls if restore.before != restore.after else ():
                found.setdefault(call, []).append(restore.after)
        return found

    def is_undone(self, call: CallRow) -> bool:
        return authorship.is_undone(call, self.undone)

    @cached_property
    def _restores_of_databases(self) -> set[tuple[int, str]]:
        restores = (restore for restore in self.store.restores.not_reversed() if restore.kind != "redo")
        databases = (database for restore in restores for database in restore.details.databases)
        return {(call, database["name"]) for database in databases for call in database["calls"]}

    def has_undone_database(self, call: CallRow, name: str) -> bool:
        """Return whether a restore has taken back what the call did to this database, as such or as a file."""
        changes = self.undone[call.seq].details.changes if self.is_undone(call) else []
        return (call.seq, name) in self._restores_of_databases or any(change["path"] == name for change in changes)

    def is_pruned(self, call: CallRow) -> bool:
        """Return whether the call may have changed something, and its checkpoints are gone."""
        at = self.store.checkpoints.at
        return call.has_changes and call.owns != [] and not (at(call.before) and at(call.after))

    @cached_property
    def _latest(self) -> State:
        latest = self.store.checkpoints.latest()
        if latest is None:
            return State(EMPTY, Notes(), b"", [])
        return State(latest.tree, notes_of(self.store, latest), latest.notes, [], latest.git)

    @cached_property
    def present(self) -> State:
        if self._given:
            return self._given
        if not self._may_scan or self.workspace.is_loose:
            return replace(self._latest, tree=self.store.restores.undo_cursor().tree or self._latest.tree)
        return self.workspace.look()

    def present_for(self, call: CallRow) -> State | None:
        """Return the state up to which an open call is followed, or None for any other call."""
        if self._given or call.status != "open" or call.owns == []:
            return self._given
        if not self._may_scan:
            is_behind = (latest := self.store.checkpoints.latest()) is None or latest.seq <= (call.before or 0)
            return None if is_behind or self.workspace.is_loose else self._latest
        return self.workspace.look(scope_of_calls(self.workspace, [call])) if self.workspace.is_loose else self.present

    def edits_of(self, call: CallRow) -> list[Edit]:
        """Return all of the call's edits, also those to busy files."""
        if call.seq not in self._edits:
            self._edits[call.seq] = authorship.edits_of(self.store, call, self.present_for(call))
        return self._edits[call.seq]

    def readable_edits_of(self, call: CallRow) -> list[Edit]:
        """Return the call's edits, or none if the store is damaged. The call is then added to `damaged`."""
        try:
            return self.edits_of(call)
        except RollbackError:
            self.damaged.add(call.seq)
            return []

    @cached_property
    def is_ignored(self) -> IgnoredIn:
        state = self._given or self._latest
        return IgnoredIn(self.store, state.tree, state.notes)

    @cached_property
    def busy_files(self) -> BusyFileDetector:
        return BusyFileDetector(self.workspace.root, self.store, self.present, is_in_a_hook=self._is_in_a_hook)
