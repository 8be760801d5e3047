"""No rollback without a record."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from rollback_hooks.base.errors import RefusedError, RollbackError, StoreError, describe
from rollback_hooks.base.own_files import LOG_FILES
from rollback_hooks.base.strings import shorten, some
from rollback_hooks.events import Decision
from rollback_hooks.hookspecs import hookimpl
from rollback_hooks.library.journal import UNRECORDED
from rollback_hooks.library.restoring import require_explanation
from rollback_hooks.library.results import RestoreFailure, RestoreResult
from rollback_hooks.library.store import Store, workspace_of
from rollback_hooks.library.workspace import Workspace
from rollback_hooks.records import Call
from rollback_hooks.regressions.entry import MOST_PATHS, UNEXPLAINED, Regression
from rollback_hooks.regressions.log import Draft, today
from rollback_hooks.restore.records import Explanation, RestorePlan
from rollback_hooks.snapshot.notes import Skipped
from rollback_hooks.store.restores import Restore


@hookimpl
def before_rollback(plan: RestorePlan, store: Store) -> Decision | None:
    try:
        require_explanation(workspace_of(store), plan)
    except RefusedError as refusal:
        return Decision(deny=str(refusal))
    return None


@hookimpl
def after_rollback(result: RestoreResult, store: Store) -> None:
    workspace = workspace_of(store)
    restores = workspace.store.restores
    restore = restores.select("op_id = ?", result.op_id)[0]
    needs_entry = result.kind != "redo" and bool(result.changed or result.git or result.explanation)
    try:
        if restore.details["reverses"]:
            _withdraw(workspace, restore.details["reverses"])
        if not needs_entry:
            workspace.log.mend()
            return
        with workspace.log.editing() as draft:
            result.regression = _enter(workspace, draft, restore, result)
            with workspace.store.transaction():
                restores.update(restore.seq, regression=result.regression.key)
    except (OSError, RollbackError) as error:
        reason, detail = UNRECORDED, f"the entry could not be written yet ({describe(error)})"
        with suppress(StoreError):
            if needs_entry and not isinstance(error, StoreError):
                workspace.log.keep_for_later(_new_entry(restore, result))
            reason = UNRECORDED if isinstance(error, StoreError) else "unwritable"
        result.skipped.append(Skipped(str(workspace.log.path.relative_to(workspace.root)), reason, detail))


@hookimpl
def rollback_failed(failure: RestoreFailure, store: Store) -> None:
    plan = failure.plan
    outcome = f"Rollback to {failure.target} failed ({failure.error.code})."
    paths = [change.path for change in plan.changes] if plan else []
    with workspace_of(store).log.editing() as draft:
        entry = _entry(failure.explanation, outcome, paths, plan.calls if plan else [])
        last = draft.entries[-1:]
        # Trying again and again, as one does at such a moment, is one failure.
        if not last or (last[0].outcome, last[0].why) != (entry.outcome, entry.why):
            draft.add(entry)


def _new_entry(restore: Restore, result: RestoreResult) -> Regression:
    outcome = f"Rolled back to {result.target}{' in part' * bool(result.skipped)}."
    entry = _entry(result.explanation, outcome, result.changed, result.calls)
    return replace(entry, key=restore.op_id.rpartition("-")[2])


def _enter(workspace: Workspace, draft: Draft, restore: Restore, result: RestoreResult) -> Regression:
    entry = _new_entry(restore, result)
    if written := draft.find(entry.key):
        return written
    shared = draft.find(_entry_of_the_row(workspace, restore)) if entry.pending else None
    if shared is None or not shared.pending:
        return draft.add(entry)
    paths = tuple(dict.fromkeys((*shared.paths, *entry.paths)))[:MOST_PATHS]
    both = replace(
        shared,
        outcome=entry.outcome,
        paths=paths,
        agent=shared.agent or entry.agent,
        tool=shared.tool or entry.tool,
    )
    return draft.update(shared, both)


def _withdraw(workspace: Workspace, reversed_restore: int) -> None:
    """A rollback that was itself a mistake needs no explanation. One that has been given stays on record."""
    restores = workspace.store.restores
    key = restores.select("seq = ?", reversed_restore)[0].regression
    if key and not restores.first("regression = ? AND NOT redone", key):
        with workspace.log.editing() as draft:
            if (entry := draft.find(key)) and entry.pending:
                draft.remove(entry)


def _entry_of_the_row(workspace: Workspace, restore: Restore) -> str | None:
    """The previous rollback's entry, if no agent has changed a file since."""
    storage = workspace.store
    previous = storage.restores.first("seq < ? AND regression IS NOT NULL", restore.seq)
    if previous is None or storage.calls.any_with_changes_since(previous.at):
        return None
    return previous.regression


def _entry(explanation: Explanation | None, outcome: str, changed: list[str], calls: Sequence[Call]) -> Regression:
    paths = [path for path in changed if path not in LOG_FILES]
    title = shorten(f"Unexplained rollback of {some(paths, 2) or 'the workspace'}", 120)
    answers = explanation or Explanation(title, UNEXPLAINED, UNEXPLAINED, prompted=True)
    return Regression(
        0,
        today(),
        answers.what,
        answers.why,
        answers.principle,
        outcome,
        answers.prompted,
        agent=", ".join(dict.fromkeys(call.agent for call in calls)) or None,
        tool=", ".join(dict.fromkeys(call.tool_name for call in calls)) or None,
        paths=tuple(paths[:MOST_PATHS]),
    )
