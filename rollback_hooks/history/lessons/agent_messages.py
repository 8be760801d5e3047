"""What the regression log says to an agent: news of a rollback, and the lesson of an earlier loss."""

import os
from collections.abc import Iterable

from rollback_hooks.base.errors import RollbackError, describe
from rollback_hooks.base.model.events import Event
from rollback_hooks.base.strings import shorten, summarize_names
from rollback_hooks.history.lessons import repeats
from rollback_hooks.history.lessons.lessons import HEADING, Lessons, lesson, lessons_of
from rollback_hooks.history.sessions.tracking import session_of
from rollback_hooks.workspace.log.entry import Regression
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.restores import RestoreRow
from rollback_hooks.workspace.store.turns import SessionKey
from rollback_hooks.workspace.workspace import Workspace


def lesson_of_the_same_loss(workspace: Workspace, event: Event, names: list[str]) -> str | None:
    """Return the lesson of an earlier loss of one of these paths, if there is one. `names` are relative to the root."""
    lessons = lessons_for(workspace, event)
    earlier = (
        name for lost in names for name, _ in lessons.lost_before.at(os.path.join(workspace.root, lost.rstrip("/")))
    )
    entry = next(
        (
            earlier_entry
            for name in earlier
            for earlier_entry in lessons.by_loss[name]
            if repeats.still_counts(workspace, earlier_entry)
        ),
        None,
    )
    if entry is None:
        return None
    workspace.store.notices.first_time(session_of(event), f"lesson {entry.key}")
    return f"This has been lost before. {HEADING}\n{lesson(entry)}"


def news_of_rollback(restore: RestoreRow, changed: list[str], entry: Regression | None) -> str | None:
    if not changed:
        return None
    news = "A rollback was reversed" if restore.kind == "redo" else "A rollback took place"
    news += f". These changed, so read them again before you rely on them: {summarize_names(changed, 20)}."
    if restore.details.no_fault:
        news += " The user changed their mind, and nothing went wrong."
    if restore.details.reason:
        news += f' The user said: "{shorten(restore.details.reason, 300)}".'
    if entry and not entry.pending:
        news += f" {lesson(entry)}"
    return news


def tell_sessions(
    store: StoreTables, restore: RestoreRow, news: str | None, but_not: Iterable[SessionKey] = ()
) -> None:
    sessions = {*store.calls.recent_sessions(), *(call.session for call in store.calls.among(restore.details.calls))}
    for session in sessions.difference(but_not):
        store.mail.send(session, [news] if news else [])


def lessons_for(workspace: Workspace, event: Event, *, copy_edits: bool = False) -> Lessons:
    """Return the lessons, or none if the log cannot be read. An unreadable log must not fail the checkpoint."""
    try:
        if copy_edits:
            workspace.log.copy_to_store()
        return lessons_of(workspace)
    except (OSError, RollbackError) as error:
        if workspace.store.notices.first_time(session_of(event), "unusable log"):
            workspace.warnings.append(f"The regression log cannot be used: {describe(error)}")
        return Lessons(workspace.root, [], [])
