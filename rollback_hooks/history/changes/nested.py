"""The edits of agents that work in a nested repository, which that repository's own store has recorded."""

from typing import NamedTuple

from rollback_hooks.base.system import locations
from rollback_hooks.base.system.locations import Root
from rollback_hooks.history.changes.authorship import own_edits
from rollback_hooks.history.changes.work import calls_not_undone
from rollback_hooks.history.sessions.index import SessionIndex
from rollback_hooks.workspace.scan.notes import Notes
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.trees import Delta
from rollback_hooks.workspace.workspace import Workspace


class NestedEdit(NamedTuple):
    """An edit in a nested repository. The path of `edit` is relative to the outer workspace."""

    repository: str
    call: CallRow
    edit: Delta
    is_at_home: bool
    """Whether the agent's working folder was in that repository."""


def nested_edits(workspace: Workspace, notes: Notes, since: int) -> list[NestedEdit]:
    """Return the nested edits of the calls that ended after the time `since`. `notes` are the outer workspace's."""
    found: list[NestedEdit] = []
    for top in (top for top in notes.excludes if top and locations.has_history(workspace.root / top)):
        inner = workspace.pool.get(Root.at(workspace.root / top))
        calls = [call for call in inner.store.calls.with_changes() if (call.ended or 0) > since]
        for call in calls_not_undone(inner.store, calls):
            is_at_home = not SessionIndex(call.session).has_only_reached_into(inner.address)
            edits = (edit._replace(path=f"{top}/{edit.path}") for edit in own_edits(inner.store, call))
            found += (NestedEdit(top, call, edit, is_at_home) for edit in edits)
    return found
