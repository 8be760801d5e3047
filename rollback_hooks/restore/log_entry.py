"""The step of a restore that writes its entry in the regression log, so that no rollback goes without a record."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rollback_hooks.base.errors import RollbackError, StoreError, describe
from rollback_hooks.base.locations import Root
from rollback_hooks.base.own_files import LOG_FILES
from rollback_hooks.base.paths import for_people
from rollback_hooks.base.strings import shorten, summarize_names
from rollback_hooks.learning import repeats, teaching
from rollback_hooks.records import Call
from rollback_hooks.regressions.entry import MOST_PATHS, UNEXPLAINED, Regression
from rollback_hooks.regressions.log import Draft, today
from rollback_hooks.restore import journal
from rollback_hooks.restore.combining import combine
from rollback_hooks.restore.results import Explanation, RestoreFailure, RestoreResult
from rollback_hooks.snapshot.notes import Skipped
from rollback_hooks.store import OpenStore
from rollback_hooks.store.restores import RestoreRow
from rollback_hooks.workspace import Workspace


def log_restore(rows: list[tuple[Workspace, RestoreRow]], result: RestoreResult) -> None:
    """Write the entry, remember the mistake and tell the agents. The first of `rows` is the lead's.

    `result` gets the entry. If the store fails, the next command tries again.
    """
    workspace, row = rows[0]
    store, for_the_log = workspace.store, _as_the_log_tells_it(rows)
    known_skips = len(for_the_log.skipped)
    try:
        _write_or_keep_for_later(workspace, row, for_the_log)
        with store.transaction():
            repeats.remember_mistakes(store, store.restores.get(row.seq), [(each.store, r) for each, r in rows])
            news = teaching.news_of_rollback(
                row.kind, _changed(journal.whole_result(workspace, rows)), for_the_log.regression
            )
            teaching.tell_sessions(store, row, news)
            store.restores.set_stage(row.seq, "logged")
    except StoreError as error:
        if for_the_log.regression is None:
            for_the_log.skipped.append(_unwritten(workspace, "unrecorded", error))
        else:
            workspace.warnings.append(describe(error))
    result.regression = for_the_log.regression
    result.skipped += for_the_log.skipped[known_skips:]


def close_other_part(workspace: Workspace, row: RestoreRow) -> None:
    """The last step in a root that is not the lead. If it fails, the next command tries again."""
    store, lead = workspace.store, workspace.other(Root.from_json(row.details.lead or []))
    with suppress(OSError, RollbackError), store.lock():
        if reversed_restore := store.restores.at(row.details.reverses):
            _withdraw_pending_entry(workspace, reversed_restore)
        changed = [for_people(workspace.root / path) for path in _changed(journal.result_of(store, row))]
        with store.transaction():
            if row.details.reverses:
                store.mistakes.forget_those_of(row.details.reverses)
            news = teaching.news_of_rollback(row.kind, changed, None)
            teaching.tell_sessions(store, row, news, but_not=lead.store.calls.recent_sessions())
            store.restores.set_stage(row.seq, "done")


def _changed(result: RestoreResult) -> list[str]:
    return [for_people(path) for path in (*result.changed, *sorted({each.repository for each in result.git}))]


def _as_the_log_tells_it(rows: list[tuple[Workspace, RestoreRow]]) -> RestoreResult:
    """A lesson about a file holds in each worktree of its repository, and the log should not name anyone's home."""
    lead = rows[0][0]
    of_this_repository = {each.root for each, _ in rows if each.folder == lead.folder and not each.is_loose}

    def name(_: Path, root: Path, path: str) -> str:
        return path if root in of_this_repository else for_people(root / path)

    result = combine(lead.root, [(each.root, journal.result_of(each.store, row)) for each, row in rows], name)
    return replace(result, changed=list(dict.fromkeys(result.changed)))


def _write_or_keep_for_later(workspace: Workspace, row: RestoreRow, result: RestoreResult) -> None:
    store = workspace.store
    needs_entry = result.kind != "redo" and bool(result.changed or result.git or result.explanation)
    try:
        if reversed_restore := store.restores.at(row.details.reverses):
            _withdraw_pending_entry(workspace, reversed_restore)
        if not needs_entry:
            workspace.log.mend()
            return
        with workspace.log.editing() as draft:
            result.regression = _add_to_draft(store, draft, row, result)
            with store.transaction():
                store.restores.set_entry(row.seq, result.regression.key)
    except StoreError:
        result.regression = None
        raise
    except (OSError, RollbackError) as error:
        if needs_entry:
            workspace.log.keep_for_later(_entry_for(row, result))
        result.skipped.append(_unwritten(workspace, "unwritable", error))


def _unwritten(workspace: Workspace, reason: str, error: Exception) -> Skipped:
    log = str(workspace.log.path if workspace.is_loose else workspace.log.path.relative_to(workspace.root))
    return Skipped(log, reason, f"the entry could not be written yet ({describe(error)})")


def log_failure(workspace: Workspace, failure: RestoreFailure) -> None:
    plan = failure.plan
    outcome = f"Rollback to {failure.target} failed ({failure.error.code})."
    paths = [for_people(change.path) for change in plan.changes] if plan else []
    entry = _entry(failure.explanation, outcome, paths, plan.calls if plan else [])
    try:
        with workspace.log.editing() as draft:
            last = draft.entries[-1:]
            # People try again and again at such a moment. That is still one failure.
            if not last or (last[0].outcome, last[0].why) != (entry.outcome, entry.why):
                draft.add(entry)
    except (OSError, RollbackError) as error:
        workspace.warnings.append(describe(error))


def _entry_for(row: RestoreRow, result: RestoreResult) -> Regression:
    outcome = f"Rolled back to {result.target}{' in part' if result.skipped or result.lost else ''}."
    entry = _entry(result.explanation, outcome, result.changed, result.calls)
    return replace(entry, key=row.op_id.rpartition("-")[2])


def _add_to_draft(store: OpenStore, draft: Draft, row: RestoreRow, result: RestoreResult) -> Regression:
    """Several unexplained rollbacks in a row share one pending entry."""
    entry = _entry_for(row, result)
    if written := draft.find(entry.key):
        return written
    shared = draft.find(_entry_of_previous_rollback(store, row)) if entry.pending else None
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


def _withdraw_pending_entry(workspace: Workspace, reversed_restore: RestoreRow) -> None:
    """A rollback that was itself a mistake needs no explanation. One that has been given stays on record."""
    key = reversed_restore.regression
    if key and all(each.redone for each in workspace.store.restores.with_entry(key)):
        with workspace.log.editing() as draft:
            if (entry := draft.find(key)) and entry.pending:
                draft.remove(entry)


def _entry_of_previous_rollback(store: OpenStore, row: RestoreRow) -> str | None:
    """None if an agent has changed a file since that rollback."""
    previous = store.restores.previous_with_an_entry(row.seq)
    if previous is None or store.calls.any_with_changes_since(previous.at):
        return None
    return previous.regression


def _entry(explanation: Explanation | None, outcome: str, changed: list[str], calls: Sequence[Call]) -> Regression:
    paths = [path for path in changed if path not in LOG_FILES]
    title = shorten(f"Unexplained rollback of {summarize_names(paths, 2) or 'the workspace'}", 120)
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
