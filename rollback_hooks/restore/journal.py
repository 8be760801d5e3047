"""Record a plan in the journal, and write it from there. New and interrupted restores use the same code."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from rollback_hooks.base.model.databases import is_on_a_server
from rollback_hooks.base.model.serialize import fields_of
from rollback_hooks.base.strings import datetime_from_ns
from rollback_hooks.base.system import locations
from rollback_hooks.base.system.locations import Root
from rollback_hooks.base.system.paths import nearest_covering
from rollback_hooks.history.git.changes import GitChange
from rollback_hooks.restore import databases
from rollback_hooks.restore.advice import revert_command
from rollback_hooks.restore.git.apply import apply_git
from rollback_hooks.restore.plan.in_use import find_in_use
from rollback_hooks.restore.records import Plan, RestoreOptions, asking_session
from rollback_hooks.restore.results import Explanation, RestoreResult, combine
from rollback_hooks.workspace.scan.busy_files import BusyFilePolicy
from rollback_hooks.workspace.scan.changes import Change, notes_of
from rollback_hooks.workspace.scan.loose import Scope
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.checkpoints import Cause
from rollback_hooks.workspace.store.restores import RestoreDetails, RestoreRow, UndoCursor
from rollback_hooks.workspace.store.trees import EMPTY, Delta, Entry
from rollback_hooks.workspace.store.turns import SessionKey
from rollback_hooks.workspace.workspace import Workspace
from rollback_hooks.workspace.write.access import plan_access
from rollback_hooks.workspace.write.apply import NARROWED, apply, remove_temporary_files
from rollback_hooks.workspace.write.preflight import preflight


def begin(plans: list[tuple[Workspace, Plan]], op_id: str, options: RestoreOptions) -> list[Root]:
    """Durably record each root's safety checkpoint and journal row. Return the roots in the order of writing."""
    lead, lead_plan = plans[0]
    # A folder comes back before the roots in it, and a repository before its worktrees.
    order = sorted(
        (workspace.address for workspace, _ in plans), key=lambda root: (_is_a_worktree(root), len(root.path.parts))
    )
    order = order[::-1] if lead_plan.goal.reverses else order
    for workspace, plan in reversed(plans):
        details = replace(
            _details_of(plan, options),
            asked_by=list(session) if (session := asking_session(plans)) else None,
            together=[root.to_json() for root in order] if len(order) > 1 else [],
            lead=None if workspace is lead else lead.address.to_json(),
            makes_root=not workspace.root.exists(),
        )
        _add_row(workspace, plan, op_id, details)
    return order


def _is_a_worktree(root: Root) -> bool:
    return locations.main_workspace_of(root.path) != root.path


def _add_row(workspace: Workspace, plan: Plan, op_id: str, details: RestoreDetails) -> None:
    store, goal = workspace.store, plan.goal
    with store.database.durable_transaction():
        safety = workspace.record(plan.state, Cause("safety", subject=f"before {goal.kind}")).checkpoint
        seq = store.restores.begin(
            goal.kind,
            op_id=op_id,
            safety=safety.seq,
            before=plan.state.tree,
            after=store.trees.edit(plan.state.tree, {delta.path: delta.new for delta in plan.deltas}),
            git_before=plan.git.before if plan.git.changes else None,
            git_after=plan.git.after if plan.git.changes else None,
            place_after=goal.place,
            details=details,
        )
        databases.add_rows(store, seq, safety.seq, plan.databases)


def _details_of(plan: Plan, options: RestoreOptions) -> RestoreDetails:
    """Return the journal's record of a plan. It must quote no prompt or command, since a purge does not reach it."""
    goal = plan.goal
    return RestoreDetails(
        target=goal.target,
        checkpoint=goal.checkpoint.id if goal.checkpoint else None,
        subject=goal.subject,
        calls=[call.seq for call in plan.calls],
        whole_calls=(goal.calls is not None or goal.place is not None) and not goal.work.is_partial,
        is_a_part=goal.work.is_partial,
        is_of_latest_changes=goal.is_of_latest_changes,
        origin=goal.work.origin,
        lost=list(map(_as_stored, goal.work.lost)),
        reverses=goal.reverses,
        changes=list(map(_as_stored, plan.changes)),
        kept=plan.kept,
        skipped=list(map(_as_stored, plan.skipped)),
        warnings=plan.warnings,
        git=list(map(_as_stored, plan.git.changes)),
        explanation=_as_stored(options.explanation) if options.explanation else None,
        named=goal.within or [],
        reason=options.reason if isinstance(options.reason, str) and options.reason.strip() else None,
        no_fault=options.no_fault,
        databases=list(map(databases.as_stored, plan.databases)),
    )


def _as_stored(record: Change | Skipped | GitChange | Explanation) -> Any:
    """Return the JSON object that the journal stores for a public record. Its keys are the record's fields."""
    return fields_of(record)


def write(workspace: Workspace, row: RestoreRow, *, resumed: bool = False) -> RestoreRow:
    """Write the files and git's state, and return the updated row."""
    root, store = workspace.root, workspace.store
    deltas, failed = store.trees.diff(row.before, row.after), []
    if resumed:
        git_deltas = store.trees.diff(row.git_before or EMPTY, row.git_after or EMPTY)
        preflight(store, git_deltas, of_git=True)
        remove_temporary_files(root, deltas + git_deltas)
        failed += _newly_in_use(workspace, row, deltas)
    in_use = {skipped.path for skipped in failed}
    missed = {delta.path for delta in deltas if nearest_covering(delta.path, in_use)}
    to_write = [delta for delta in deltas if delta.path not in missed]
    safety, target = store.checkpoints.get(row.safety), store.checkpoints.with_id(row.details.checkpoint)
    access = plan_access(store, safety, (target or safety).seq, to_write)
    failed += apply(root, store, row.before, to_write, access, workspace.progress)
    if row.git_before and row.git_after:
        changes = [GitChange(**change) for change in row.details.git]
        failed += apply_git(root, store, row.git_before, row.git_after, changes, safety)
    loaded, not_loaded = databases.load_databases(workspace, row)
    failed += not_loaded
    missed |= {skipped.path for skipped in failed if skipped.reason != NARROWED}
    narrowed = {skipped.path for skipped in failed if skipped.reason == NARROWED}
    written = {path: _as_on_disk(root / path, new) for path, _, new in deltas if new and path in narrowed}
    written |= _entries_of(workspace, [name for name in loaded if not is_on_a_server(name)])
    if (reversed_restore := store.restores.at(row.details.reverses)) and reversed_restore.details.makes_root:
        with suppress(OSError):
            root.rmdir()
    with store.transaction():
        row = replace(row, after=store.trees.edit(row.after, written))
        _mark_as_written(store, row, [delta for delta in deltas if delta.path in missed], failed)
    return store.restores.get(row.seq)


def _entries_of(workspace: Workspace, paths: list[str]) -> dict[str, Entry]:
    """Return the entries of the SQLite files that were loaded in place, so that the load is nobody else's change."""
    if not paths:
        return {}
    tree = workspace.scan(Scope(paths), busy_policy=BusyFilePolicy(lambda path: path in paths)).tree
    return {path: entry for path in paths if (entry := workspace.store.trees.find(tree, path))}


def _as_on_disk(path: Path, entry: Entry) -> Entry:
    """Return the entry with the mode that it really got, so that `redo` does not take that for a later edit."""
    with suppress(OSError):
        return entry._replace(mode=path.lstat().st_mode)
    return entry


def _newly_in_use(workspace: Workspace, row: RestoreRow, deltas: list[Delta]) -> list[Skipped]:
    """Return the paths that are in use by now. A program may have been started since the plan was made."""
    root, store = workspace.root, workspace.store
    notes = notes_of(store, store.checkpoints.get(row.safety))
    target = store.checkpoints.with_id(row.details.checkpoint) or row.details.target
    found = find_in_use(root, store, row.before, notes, deltas, row.details.named)
    return [in_use.as_skipped(revert_command(root, store, target, in_use.path)) for in_use in found if in_use.cause]


def _mark_as_written(store: StoreTables, row: RestoreRow, missed: list[Delta], failed: list[Skipped]) -> None:
    skipped = row.details.skipped + list(map(_as_stored, failed))
    reasons, missed_paths = {entry["reason"] for entry in skipped}, {delta.path for delta in missed}
    missed_paths.update(path.path for path in failed if path.reason == "database")
    done = [database for database in row.details.databases if database["name"] not in missed_paths]
    leaves_a_database = not reasons.isdisjoint(("database", "later-writes"))
    has_done_nothing = not done and row.before == row.after and not row.git_after
    # The undo cursor stays, so that the next `undo` tries this checkpoint again. What is in use is the exception:
    # a server's open log must not stop `undo` from going further.
    must_be_repeated = not reasons.isdisjoint(("unwritable", "changed"))
    is_whole = not must_be_repeated and reasons.isdisjoint(("in-use", "conflict"))
    place = None if must_be_repeated else row.place_after
    details = replace(
        row.details,
        changes=[change for change in row.details.changes if change["path"] not in missed_paths],
        skipped=skipped,
        whole_calls=row.details.whole_calls and is_whole and not (leaves_a_database and has_done_nothing),
        databases=done,
    )
    after = store.trees.edit(row.after, {delta.path: delta.old for delta in missed})
    store.restores.mark_as_written(row.seq, after, place, details)
    if details.reverses and is_whole and not leaves_a_database:
        store.restores.mark_as_reversed(details.reverses)
    store.restores.move_to(UndoCursor(place or row.place_before, after))
    summary = {
        "kind": row.kind,
        "safety_checkpoint": store.checkpoints.get(row.safety).id,
        "changed": len(details.changes),
        "skipped": len(details.skipped),
    }
    if details.no_fault:
        summary["no_fault"] = True
    store.operations.append("checkpoint.restored", details.checkpoint, summary, op_id=row.op_id)


def rows_of(workspace: Workspace, row: RestoreRow) -> list[tuple[Workspace, RestoreRow]]:
    """Return this row, followed by the rows of the other roots in the same restore."""
    roots = [root for root in map(Root.from_json, row.details.together) if root != workspace.address]
    others = workspace.pool.with_stores(roots)
    return [
        (workspace, row),
        *((other, found) for other in others if (found := other.store.restores.with_op_id(row.op_id))),
    ]


def whole_result(here: Workspace, rows: list[tuple[Workspace, RestoreRow]]) -> RestoreResult:
    return combine(here.root, [(workspace.root, result_of(workspace.store, row)) for workspace, row in rows])


def result_of(store: StoreTables, row: RestoreRow) -> RestoreResult:
    safety = store.checkpoints.at(row.safety)
    result = _result_from_details(store, row.kind, row.details)
    return replace(result, safety_checkpoint=safety.id if safety else None, op_id=row.op_id)


def preview_of(store: StoreTables, plan: Plan, options: RestoreOptions) -> RestoreResult:
    """Return the result that the plan would have. It is read from the record that `begin` would write."""
    result = _result_from_details(store, plan.goal.kind, _details_of(plan, options))
    warnings = plan.goal.unjournaled_warnings + result.warnings + plan.goal.work.programs
    return replace(result, conflicts=plan.conflicts, warnings=warnings, dry_run=options.dry_run)


def _result_from_details(store: StoreTables, kind: str, details: RestoreDetails) -> RestoreResult:
    result = RestoreResult(
        kind=kind,
        target=details.target,
        safety_checkpoint=None,
        op_id=None,
        changed=[change["path"] for change in details.changes],
        changes=[Change(**change) for change in details.changes],
        kept=details.kept,
        skipped=[Skipped(**skipped) for skipped in details.skipped],
        conflicts=[],
        warnings=details.warnings,
        calls=[call.to_public() for call in store.calls.among(details.calls)],
        explanation=Explanation(**details.explanation) if details.explanation else None,
        subject=details.subject,
        git=[GitChange(**change) for change in details.git],
        lost=[Skipped(**lost) for lost in details.lost],
        databases=list(map(databases.as_change, details.databases)),
        _is_a_part=details.is_a_part,
    )
    if origin := details.origin:
        result.prompt = store.turns.prompt(SessionKey(origin["agent"], origin["session_id"]), origin["turn_id"])
        result.agent, result.started_at = origin["agent"], datetime_from_ns(origin["started"])
    return result
