"""What people and agents do to the regression log by hand."""

from dataclasses import replace

from rollback_hooks.base.errors import NotFoundError, RefusedError
from rollback_hooks.regressions.entry import MOST_PATHS, Regression
from rollback_hooks.regressions.log import Draft, today
from rollback_hooks.restore.results import Explanation
from rollback_hooks.workspace import Workspace


def explain(workspace: Workspace, number: int, answers: Explanation) -> Regression:
    """An entry that a person had to open stays 🔴, whoever completes it."""
    with workspace.log.editing() as draft:
        entry = _numbered(draft, number)
        if not entry.pending:
            raise RefusedError(f"Entry {number} is explained already. To reword it, edit {workspace.log.path}.")
        prompted = entry.prompted or answers.prompted
        answered = replace(entry, what=answers.what, why=answers.why, principle=answers.principle, prompted=prompted)
        return draft.update(entry, answered)


def add(workspace: Workspace, answers: Explanation, paths: list[str]) -> Regression:
    said = answers.what, answers.why, answers.principle
    with workspace.log.editing() as draft:
        entry = Regression(0, today(), *said, "No rollback was needed.", answers.prompted)
        return draft.add(replace(entry, paths=tuple(paths[:MOST_PATHS])))


def retire(workspace: Workspace, number: int) -> Regression:
    with workspace.log.editing() as draft:
        entry = _numbered(draft, number)
        if entry.pending:
            raise RefusedError(f"Entry {number} is pending, so it has no lesson to end. Explain it first.")
        return draft.update(entry, replace(entry, retired=entry.retired or today()))


def _numbered(draft: Draft, number: int) -> Regression:
    """After a merge two entries can share a number. The one that still needs something goes first."""
    found = [entry for entry in draft.entries if entry.number == number]
    if not found:
        raise NotFoundError(f"The log has no entry {number}. `rollback-hooks regressions list` shows them all.")
    return min(found, key=lambda entry: (not entry.pending, entry.retired is not None))
