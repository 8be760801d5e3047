"""Which loose paths a scan has to cover for some calls."""

from rollback_hooks.workspace.scan.changes import notes_of
from rollback_hooks.workspace.scan.loose import NO_PATHS, Scope
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.workspace import Workspace


def scope_of_calls(workspace: Workspace, calls: list[CallRow]) -> Scope:
    """Return the loose paths that these calls have saved."""
    if not workspace.is_loose:
        return NO_PATHS
    saved = filter(None, (workspace.store.checkpoints.at(call.before) for call in calls))
    return Scope({path for checkpoint in saved for path in notes_of(workspace.store, checkpoint).scope})
