"""Finish a restore whose process has died, from the step that it had reached."""

from rollback_hooks.base.errors import RollbackError, describe
from rollback_hooks.base.strings import summarize_names
from rollback_hooks.base.system.files import claim
from rollback_hooks.base.system.locations import Root
from rollback_hooks.restore import journal, log_entry
from rollback_hooks.restore.results import RestoreResult
from rollback_hooks.workspace.store import owner_of
from rollback_hooks.workspace.store.restores import RestoreRow
from rollback_hooks.workspace.store.sealing import lock_file
from rollback_hooks.workspace.workspace import Workspace


def finish_interrupted(here: Workspace) -> None:
    """Finish each interrupted restore in all its roots. Call it without the lock, as it takes each root's in turn."""
    if not here.store.database.writable:
        return
    for row in reversed(here.store.restores.unfinished()):
        roots = [root for root in map(Root.from_json, row.details.together) if owner_of(root.store)]
        for workspace in [workspace for workspace in map(here.pool.get, roots) if workspace.store.database.writable]:
            resume_under_the_lock(workspace, only_write=True)
        lead = _lead_of(here, row) or here
        if lead.store.database.writable:
            resume_under_the_lock(lead)
            _conclude(here, lead, row.op_id)


def _lead_of(workspace: Workspace, row: RestoreRow) -> Workspace | None:
    """Return the lead root of the row's restore. Return None if this is the lead, or the lead's store is gone."""
    root = Root.from_json(row.details.lead) if row.details.lead else None
    return workspace.pool.get(root) if root and owner_of(root.store) else None


def resume_under_the_lock(workspace: Workspace, *, or_fail: bool = False, only_write: bool = False) -> None:
    """Resume the steps that need only this root's lock: writing its files and, in the lead root, the log entry."""
    # A running restore holds the lock. So once we have the lock, a restore without a log entry was interrupted.
    with workspace.store.lock():
        for row in reversed(workspace.store.restores.unfinished()):
            lead = _lead_of(workspace, row)
            if lead and row.stage == "writing" and lead.store.restores.with_op_id(row.op_id) is None:
                with workspace.store.transaction():
                    workspace.store.restores.delete(row.seq)
            elif row.stage != "logged":
                _resume(workspace, row, or_fail=or_fail, logs=lead is None and not only_write)


def _resume(workspace: Workspace, row: RestoreRow, *, or_fail: bool, logs: bool) -> None:
    subject = f"interrupted restore to {row.details.target}" if row.details.target else "interrupted restore"
    try:
        if row.stage == "writing":
            row = journal.write(workspace, row, resumed=True)
        if not logs:
            return
        rows = journal.rows_of(workspace, row)
        log_entry.log_restore(rows, result := journal.whole_result(workspace, rows))
    except (OSError, RollbackError) as error:
        message = f"The {subject} cannot be finished yet: {describe(error)}."
        if or_fail:
            raise RollbackError(message) from error
        workspace.warnings.append(message)
    else:
        left = (
            f" Left alone: {summarize_names([skipped.path for skipped in result.skipped])}." if result.skipped else ""
        )
        workspace.warnings.append(f"Finished the {subject}.{left}")
        workspace.warnings += [skipped.detail for skipped in result.skipped if skipped.reason == "in-use"]


def _conclude(here: Workspace, lead: Workspace, op_id: str) -> None:
    row = lead.store.restores.with_op_id(op_id)
    if row is None or row.stage in ("writing", "written"):
        return
    rows = journal.rows_of(lead, row)
    for workspace, other in rows[1:]:
        if other.stage == "written" and workspace.store.database.writable:
            log_entry.close_other_part(workspace, other)
    if all(other.stage != "writing" for _, other in rows):
        result = journal.whole_result(here, rows)
        with here.warning_on_failure("The log entry of an interrupted restore could not be read"):
            result.regression = next((entry for entry in lead.log.entries() if entry.key == row.regression), None)
        tell_plugins(here, lead, result)


def tell_plugins(here: Workspace, lead: Workspace, result: RestoreResult) -> None:
    """Call `after_rollback` once, or again if the process that was calling it has died.

    A plugin may use the store or run a command meanwhile. The claim keeps that from calling the hook a second time.
    """
    if result.op_id is None:
        return
    problem = "The restore is complete, but the next command has to tell the plugins of it"
    with here.warning_on_failure(problem), claim(lock_file(lead.folder, f"announcing-{result.op_id}")) as is_ours:
        row = lead.store.restores.with_op_id(result.op_id)
        if is_ours and row and row.stage == "logged":
            here.announce("after_rollback", result=result)
            with lead.store.transaction():
                lead.store.restores.set_stage(row.seq, "done")
