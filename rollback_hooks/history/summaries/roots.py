"""What all the stories of one root need. It is worked out once for them."""

from functools import cached_property

from rollback_hooks.history.changes import authorship
from rollback_hooks.history.changes.authorship import Edit
from rollback_hooks.history.changes.busy_files import busy_among, is_a_database_that_it_names
from rollback_hooks.history.sessions.loose_scope import look_where_calls_looked
from rollback_hooks.workspace.scan.changes import notes_of
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.restores import RestoreRow
from rollback_hooks.workspace.workspace import Workspace


class RootFacts:
    """Without `may_scan`, a call that has not ended is followed only up to the latest checkpoint."""

    def __init__(self, workspace: Workspace, *, may_scan: bool) -> None:
        self.workspace = workspace
        self.store = workspace.store
        self._may_scan = may_scan and self.store.database.writable
        self._scanned: State | None = None
        self._is_busy: dict[str, bool] = {}

    @cached_property
    def undone(self) -> dict[int, RestoreRow]:
        return authorship.undone_calls(self.store)

    @cached_property
    def partly_undone(self) -> dict[int, list[bytes]]:
        """Each call of which restores have taken back anything, with the trees that they left."""
        found: dict[int, list[bytes]] = {}
        for each in self.store.restores.not_reversed():
            for call in each.details.calls if each.kind != "redo" and each.before != each.after else ():
                found.setdefault(call, []).append(each.after)
        return found

    @cached_property
    def _latest(self) -> State | None:
        latest = self.store.checkpoints.latest()
        return State(latest.tree, notes_of(self.store, latest), latest.notes, [], latest.git) if latest else None

    def present_for(self, call: CallRow) -> State | None:
        if call.status != "open" or call.owns == []:
            return None
        if not self._may_scan:
            is_behind = (latest := self.store.checkpoints.latest()) is None or latest.seq <= (call.before or 0)
            return None if is_behind or self.workspace.is_loose else self._latest
        if self._scanned is None or self.workspace.is_loose:
            look_where_calls_looked(self.workspace, [call])
            with self.workspace.present() as self._scanned:
                pass
        return self._scanned

    def busy_paths(self, call: CallRow, edits: list[Edit]) -> set[str]:
        """Those of a call's edits that a dev server may as well have made. A deletion is always the call's."""
        doubtful = [e.delta for e in edits if e.delta.new and not e.is_named and not e.delta.only_folders]
        doubtful = [each for each in doubtful if not is_a_database_that_it_names(self.store, call, each)]
        if self._latest and (unknown := [each for each in doubtful if each.path not in self._is_busy]):
            since = None if call.status in ("open", "interrupted") else call.before
            busy = busy_among(self.workspace.root, self.store, self._latest, unknown, since)
            self._is_busy |= {each.path: each.path in busy for each in unknown}
        return {each.path for each in doubtful if self._is_busy.get(each.path)}
