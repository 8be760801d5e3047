"""Add, explain, retire and withdraw entries of the regression log, for people and agents."""

from dataclasses import replace

from rollback_hooks.base.errors import NotFoundError, RefusedError
from rollback_hooks.history.lessons.blame import AnswerWords, suspects_of
from rollback_hooks.history.lessons.repeats import remember_mistakes
from rollback_hooks.history.sessions.running_calls import calls_that_may_run_us
from rollback_hooks.restore import journal
from rollback_hooks.restore.log_entry import lost_by
from rollback_hooks.restore.results import Explanation
from rollback_hooks.workspace.log.answers import refuse_placeholders
from rollback_hooks.workspace.log.entry import MOST_PATHS, Regression
from rollback_hooks.workspace.log.log import Draft, today
from rollback_hooks.workspace.workspace import Workspace


def explain(workspace: Workspace, number: int, answers: Explanation) -> Regression:
    """Complete a pending entry, and return it. If a person had to open it, it stays 🔴, whoever completes it."""
    refuse_placeholders(what=answers.what, why=answers.why, principle=answers.principle)
    with workspace.log.editing() as draft:
        entry = _numbered(draft, number)
        if not entry.pending:
            raise RefusedError(f"Entry {number} is explained already. To reword it, edit {workspace.log.path}.")
        prompted = entry.prompted or answers.prompted
        answered = replace(entry, what=answers.what, why=answers.why, principle=answers.principle, prompted=prompted)
        return draft.update(entry, _blame_again(workspace, answered))


def _blame_again(workspace: Workspace, entry: Regression) -> Regression:
    """Return the entry with what the call at fault lost. The entry's answers may name that call."""
    if not workspace.has_store or not workspace.store.database.writable:
        return entry
    lost = list(entry.lost)
    for restore in workspace.store.restores.with_entry(entry.key):
        # If the calls are pruned, or the restore names none at fault, blaming again would lose what is remembered.
        has_calls = restore.details.at_fault is not None and workspace.store.calls.among(restore.details.calls)
        if has_calls and not restore.redone:
            rows = journal.rows_of(workspace, restore)
            remember_mistakes(rows, entry)
            lost += lost_by(workspace, suspects_of(rows, AnswerWords(entry.reason, entry.what, entry.why)))
    return replace(entry, lost=tuple(dict.fromkeys(lost))[:MOST_PATHS])


def add(workspace: Workspace, answers: Explanation, paths: list[str]) -> Regression:
    refuse_placeholders(what=answers.what, why=answers.why, principle=answers.principle)
    texts = answers.what, answers.why, answers.principle
    with workspace.log.editing() as draft:
        entry = Regression(0, today(), *texts, "No rollback was needed.", answers.prompted)
        return draft.add(replace(entry, paths=tuple(paths[:MOST_PATHS])))


def retire(workspace: Workspace, numbers: list[int]) -> list[Regression]:
    """Return the entries, now retired. If one of them cannot be retired, none is."""
    with workspace.log.editing() as draft:
        chosen = [_numbered(draft, number) for number in dict.fromkeys(numbers)]
        if (pending := [entry for entry in chosen if entry.pending]) and _has_to_explain(workspace):
            raise RefusedError(f"Entry {pending[0].number} is pending. Explain it first.")
        return [draft.update(entry, _as_retired(entry)) for entry in chosen]


def withdraw(workspace: Workspace, key: str) -> None:
    """Remove a pending entry and forget its lesson, as if its rollback had been given --no-fault."""
    if _has_to_explain(workspace):
        raise RefusedError("That entry has to be explained. `rollback-hooks regressions explain` does that.")
    with workspace.log.editing() as draft, workspace.store.transaction():
        if (entry := draft.find(key)) and entry.pending:
            draft.remove(entry)
            for restore in workspace.store.restores.with_entry(key):
                workspace.store.mistakes.forget_those_of(restore.seq)


def _as_retired(entry: Regression) -> Regression:
    closed = replace(entry, why="no cause was given", principle="") if entry.pending else entry
    return replace(closed, retired=entry.retired or today())


def _has_to_explain(workspace: Workspace) -> bool:
    """Return whether the caller may not give --no-fault, and so may not retire a pending entry either."""
    is_an_agent = workspace.has_store and bool(calls_that_may_run_us(workspace.store, restoring=False))
    return is_an_agent or workspace.config.regressions.require == "before"


def _numbered(draft: Draft, number: int) -> Regression:
    """Return the entry with this number. After a merge two can share it, and then a pending or live one wins."""
    found = [entry for entry in draft.entries if entry.number == number]
    if not found:
        raise NotFoundError(f"The log has no entry {number}. `rollback-hooks regressions list` shows them all.")
    return min(found, key=lambda entry: (not entry.pending, entry.retired is not None))
