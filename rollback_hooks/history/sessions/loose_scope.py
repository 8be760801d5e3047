"""Which loose paths a scan has to cover for some calls."""

from rollback_hooks.workspace.scan.changes import notes_of
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.workspace import Workspace


def look_where_calls_looked(workspace: Workspace, calls: list[CallRow]) -> None:
    """Have the next scans cover the loose paths that these calls have saved."""
    if workspace.is_loose:
        saved = filter(None, (workspace.store.checkpoints.at(call.before) for call in calls))
        workspace.look_only_at({path for each in saved for path in notes_of(workspace.store, each).scope})
