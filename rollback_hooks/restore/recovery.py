"""Finish a restore whose process has died, from the step that it had reached."""

from rollback_hooks.base.errors import RollbackError, describe
from rollback_hooks.base.strings import summarize_names
from rollback_hooks.base.system.files import claim
from rollback_hooks.base.system.locations import Root
from rollback_hooks.restore import journal, log_entry
from rollback_hooks.restore.results import RestoreResult
from rollback_hooks.workspace.store import owner_of
from rollback_hooks.workspace.store.restores import RestoreRow
from rollback_hooks.workspace.workspace import Workspace


def finish_interrupted(here: Workspace) -> None:
    """In every root of each such restore. Call it without the lock: it takes theirs one after another."""
    if not here.store.database.writable:
        return
    for row in reversed(here.store.restores.unfinished()):
        roots = [root for root in map(Root.from_json, row.details.together) if owner_of(root.store)]
        for workspace in [each for each in map(here.pool.get, roots) if each.store.database.writable]:
            resume_under_the_lock(workspace, only_write=True)
        lead = _lead_of(here, row) or here
        if lead.store.database.writable:
            resume_under_the_lock(lead)
            _conclude(here, lead, row.op_id)


def _lead_of(workspace: Workspace, row: RestoreRow) -> Workspace | None:
    """None if the row is the lead's own, or if the lead's store has been deleted and the row has to do without."""
    root = Root.from_json(row.details.lead) if row.details.lead else None
    return workspace.pool.get(root) if root and owner_of(root.store) else None


def resume_under_the_lock(workspace: Workspace, *, or_fail: bool = False, only_write: bool = False) -> None:
    """The steps that need this root's lock and no other: its files, and for a lead the log entry."""
    # Whoever is restoring holds the lock, so what has no log entry once we have it was interrupted.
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
        left = f" Left alone: {summarize_names([each.path for each in result.skipped])}." if result.skipped else ""
        workspace.warnings.append(f"Finished the {subject}.{left}")
        workspace.warnings += [each.detail for each in result.skipped if each.reason == "in-use"]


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
            result.regression = next((each for each in lead.log.entries() if each.key == row.regression), None)
        tell_plugins(here, lead, result)


def tell_plugins(here: Workspace, lead: Workspace, result: RestoreResult) -> None:
    """Call `after_rollback` once, or again if the process that was calling it has died.

    A plugin may use the store or run a command meanwhile. The claim keeps those from calling it a second time.
    """
    if result.op_id is None:
        return
    problem = "The restore is complete, but the next command has to tell the plugins of it"
    with here.warning_on_failure(problem), claim(lead.folder / f"announcing-{result.op_id}") as is_ours:
        row = lead.store.restores.with_op_id(result.op_id)
        if is_ours and row and row.stage == "logged":
            here.announce("after_rollback", result=result)
            with lead.store.transaction():
                lead.store.restores.set_stage(row.seq, "done")
