"""The step of a restore that writes its entry in the regression log, so that no rollback goes without a record."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rollback_hooks.base.errors import RollbackError, StoreError, describe
from rollback_hooks.base.model.databases import name_from_outside
from rollback_hooks.base.model.own_files import LOG_FILES
from rollback_hooks.base.model.records import Call
from rollback_hooks.base.model.skip_reasons import SkipReason
from rollback_hooks.base.strings import shorten, summarize_names
from rollback_hooks.base.system.git import RESCUE_REFS
from rollback_hooks.base.system.locations import Root
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.history.lessons import agent_messages, pending, repeats
from rollback_hooks.history.lessons.blame import AnswerWords, Rows, Suspect, suspects_of
from rollback_hooks.restore import journal
from rollback_hooks.restore.results import Explanation, RestoreFailure, RestoreResult, combine
from rollback_hooks.workspace.log.branches import is_committed_only_elsewhere
from rollback_hooks.workspace.log.entry import MOST_PATHS, UNEXPLAINED, Regression, one_line
from rollback_hooks.workspace.log.log import Draft, today
from rollback_hooks.workspace.scan.disposable import is_disposable
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.restores import RestoreRow
from rollback_hooks.workspace.workspace import Workspace

_LONGEST_PAUSE = 30 * 60 * 10**9


def log_restore(rows: Rows, result: RestoreResult) -> None:
    """Write the entry, remember the mistake, tell the agents, and set `result.regression`.

    The first of `rows` belongs to the lead root. If the store fails, the next command tries again.
    """
    workspace, row = rows[0]
    store, log_result = workspace.store, _result_for_the_log(rows)
    known_skips = len(log_result.skipped)
    try:
        suspects = _blame(rows, log_result) if _needs_an_entry(row, log_result) else None
        entry = None if suspects is None else _entry_for(workspace, row, log_result, suspects)
        _write_or_keep_for_later(workspace, row, entry, log_result)
        with store.transaction():
            if row.details.reverses:
                store.mistakes.forget_those_of(row.details.reverses)
            if log_result.regression:
                repeats.remember_mistakes(rows, log_result.regression)
            if written := log_result.regression or entry:
                pending.assign(store, written, {suspect.call.session for suspect in suspects or ()})
            changed = _changed_names(journal.whole_result(workspace, rows))
            agent_messages.tell_sessions(
                store, row, agent_messages.news_of_rollback(row, changed, log_result.regression)
            )
            store.restores.set_stage(row.seq, "logged")
    except StoreError as error:
        if log_result.regression is None:
            log_result.skipped.append(_unwritten_entry(workspace, "unrecorded", error))
        else:
            workspace.warnings.append(describe(error))
    result.regression = log_result.regression
    result.warnings += _warnings_about_the_log(workspace) if result.regression else []
    result.skipped += log_result.skipped[known_skips:]


def _warnings_about_the_log(workspace: Workspace) -> list[str]:
    if workspace.is_loose or not is_committed_only_elsewhere(workspace.root, path := _log_path(workspace)):
        return []
    return [f"Another branch has {path} too. Commit it here, or git will refuse to switch to that branch or merge it."]


def _log_path(workspace: Workspace) -> str:
    return str(workspace.log.path if workspace.is_loose else workspace.log.path.relative_to(workspace.root))


def close_other_part(workspace: Workspace, row: RestoreRow) -> None:
    """Finish the restore in a root that is not the lead. If that fails, the next command tries again."""
    store, lead = workspace.store, workspace.pool.get(Root.from_json(row.details.lead or []))
    problem = f"The files in {abbreviate_home(workspace.root)} are back, but the next command has to record that"
    with workspace.warning_on_failure(problem), store.lock():
        if reversed_restore := store.restores.at(row.details.reverses):
            _withdraw_pending_entry(workspace, reversed_restore)
        changed = [name_from_outside(workspace.root, name) for name in _changed_names(journal.result_of(store, row))]
        with store.transaction():
            if row.details.reverses:
                store.mistakes.forget_those_of(row.details.reverses)
            news = agent_messages.news_of_rollback(row, changed, None)
            agent_messages.tell_sessions(store, row, news, but_not=lead.store.calls.recent_sessions())
            store.restores.set_stage(row.seq, "done")


def _changed_names(result: RestoreResult) -> list[str]:
    repositories = sorted({change.repository for change in result.git})
    return [abbreviate_home(path) for path in (*_paths_and_databases(result), *repositories)]


def _paths_and_databases(result: RestoreResult) -> list[str]:
    """Return their names. Caches and reports would hide the rest, so they count only if nothing else changed."""
    files = [change.path for change in result.changes if not is_disposable(change.path, is_ignored=change.ignored)]
    return list(dict.fromkeys([*(files or result.changed), *(database.name for database in result.databases)]))


def _name_in_the_log(lead: Workspace, workspace: Workspace, path: str) -> str:
    """Return the path as the log names it: relative in the lead's repository, and otherwise with ~ for home.

    A lesson about a file holds in each worktree of its repository, and the log should not name anyone's home.
    """
    is_of_this_repository = workspace.folder == lead.folder and not workspace.is_loose
    return path if is_of_this_repository else name_from_outside(workspace.root, path)


def _result_for_the_log(rows: Rows) -> RestoreResult:
    lead, workspaces = rows[0][0], {workspace.root: workspace for workspace, _ in rows}

    def name(_: Path, root: Path, path: str) -> str:
        return _name_in_the_log(lead, workspaces[root], path)

    result = combine(
        lead.root, [(workspace.root, journal.result_of(workspace.store, row)) for workspace, row in rows], name
    )
    return replace(result, changed=_paths_and_databases(result))


def _write_or_keep_for_later(
    workspace: Workspace, row: RestoreRow, entry: Regression | None, result: RestoreResult
) -> None:
    store = workspace.store
    try:
        if reversed_restore := store.restores.at(row.details.reverses):
            _withdraw_pending_entry(workspace, reversed_restore)
        if entry is None:
            return
        with workspace.log.editing() as draft:
            result.regression = _add_to_draft(store, draft, row, entry)
            with store.transaction():
                store.restores.set_entry(row.seq, result.regression.key)
    except StoreError:
        result.regression = None
        raise
    except (OSError, RollbackError) as error:
        if entry:
            workspace.log.keep_for_later(entry)
        result.skipped.append(_unwritten_entry(workspace, "unwritable", error))


def _unwritten_entry(workspace: Workspace, reason: SkipReason, error: Exception) -> Skipped:
    return Skipped(_log_path(workspace), reason, f"the entry could not be written yet ({describe(error)})")


def log_failure(workspace: Workspace, failure: RestoreFailure) -> None:
    plan = failure.plan
    outcome = f"Rollback to {failure.target} failed ({failure.error.code})."
    paths = [abbreviate_home(change.path) for change in plan.changes] if plan else []
    entry = _entry(failure.explanation, outcome, paths, plan.calls if plan else [])
    try:
        with workspace.log.editing() as draft:
            last, entry = draft.entries[-1:], draft.masked(entry)
            # People often retry a failed restore, and the retries should share one entry.
            if not last or (last[0].outcome, last[0].why) != (entry.outcome, entry.why):
                draft.add(entry)
    except (OSError, RollbackError) as error:
        workspace.warnings.append(describe(error))


def _needs_an_entry(row: RestoreRow, result: RestoreResult) -> bool:
    is_a_mistake = result.kind != "redo" and not row.details.no_fault
    return is_a_mistake and bool(result.changed or result.git or result.explanation)


def _blame(rows: Rows, result: RestoreResult) -> list[Suspect]:
    """Return the calls that are at fault, and record them in the lead root's row."""
    (lead, row), answers = rows[0], result.explanation
    suspects = suspects_of(rows, AnswerWords(row.details.reason, *((answers.what, answers.why) if answers else ())))
    with lead.store.transaction():
        at_fault = [suspect.call.seq for suspect in suspects if suspect.workspace is lead]
        lead.store.restores.set_details(row.seq, replace(row.details, at_fault=at_fault))
    return suspects


def _entry_for(lead: Workspace, row: RestoreRow, result: RestoreResult, suspects: list[Suspect]) -> Regression:
    details, answers = row.details, result.explanation
    outcome = f"Rolled back to {result.target}{' in part' if result.skipped or result.lost else ''}."
    entry = _entry(answers, outcome, result.changed, [suspect.call.to_public() for suspect in suspects])
    if answers is None:
        names = {
            change.name for change in result.git if change.name != "index" and not change.name.startswith(RESCUE_REFS)
        }
        refs = summarize_names(sorted(names), 2)
        what = f"Unexplained rollback of {refs}" if refs and not entry.paths else entry.what
        # A secret that is cut in two is no longer recognised, so the mask comes first.
        what = shorten(lead.masker().mask(details.reason) if details.reason else what, 120)
        entry = replace(entry, what=what, prompted=details.asked_by is None)
    reason = one_line(details.reason) if details.reason else None
    return replace(entry, key=row.op_id.rpartition("-")[2], lost=lost_by(lead, suspects), reason=reason)


def lost_by(lead: Workspace, suspects: list[Suspect]) -> tuple[str, ...]:
    files = [_name_in_the_log(lead, suspect.workspace, name) for suspect in suspects for name in suspect.lost_files]
    commits = [name for suspect in suspects if suspect.workspace.folder == lead.folder for name in suspect.lost_commits]
    return tuple(dict.fromkeys([*commits, *files]))[:MOST_PATHS]


def _add_to_draft(store: StoreTables, draft: Draft, row: RestoreRow, entry: Regression) -> Regression:
    """Add the entry to the draft, and return it. The rollbacks of one recovery share one entry."""
    if written := draft.find(entry.key):
        return written
    previous = store.restores.previous_with_an_entry(row.seq)
    shared = draft.find(previous.regression) if previous else None
    if not (previous and shared and _is_the_same_recovery(store, previous, row, shared)):
        return draft.add(entry)
    paths = tuple(dict.fromkeys((*shared.paths, *entry.paths)))[:MOST_PATHS]
    both = replace(
        shared,
        outcome=entry.outcome,
        paths=paths,
        lost=tuple(dict.fromkeys((*shared.lost, *entry.lost)))[:MOST_PATHS],
        agent=shared.agent or entry.agent,
        tool=shared.tool or entry.tool,
    )
    return draft.update(shared, both)


def _withdraw_pending_entry(workspace: Workspace, reversed_restore: RestoreRow) -> None:
    """Remove the pending entry of a rollback that has been reversed. An entry with an explanation stays."""
    key = reversed_restore.regression
    if key and all(restore.redone for restore in workspace.store.restores.with_entry(key)):
        with workspace.log.editing() as draft:
            if (entry := draft.find(key)) and entry.pending:
                draft.remove(entry)


def _is_the_same_recovery(store: StoreTables, previous: RestoreRow, row: RestoreRow, logged: Regression) -> bool:
    """Return whether this rollback goes on from the previous one, whose entry is `logged`.

    It does if the same caller runs it soon after, with no prompt between them, and gives no other cause.
    """
    earlier, later = previous.details, row.details
    if previous.redone or logged.retired or later.asked_by != earlier.asked_by:
        return False
    if row.at - previous.at > _LONGEST_PAUSE or store.turns.started_after(previous.at, with_chat_commands=False):
        return False
    if later.explanation:
        # If a restored file has changed again, the mistake was made a second time.
        changed = {delta.path for delta in store.trees.diff(previous.after, row.before)}
        return later.explanation == earlier.explanation and changed.isdisjoint(item["path"] for item in earlier.changes)
    return (
        logged.pending
        and later.reason in (None, logged.reason, earlier.reason)
        and not store.calls.any_with_changes_since(previous.at)
    )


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
