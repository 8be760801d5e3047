"""What the regression log says to an agent: news of a rollback, its lessons, and the demand to explain it."""

import os
from collections.abc import Iterable

from rollback_hooks.base.errors import RollbackError, describe
from rollback_hooks.base.model.effects import Effects
from rollback_hooks.base.model.events import Decision, Event
from rollback_hooks.base.strings import shorten, summarize_names
from rollback_hooks.history.lessons import pending, repeats
from rollback_hooks.history.lessons.exemptions import is_exempt
from rollback_hooks.history.lessons.lessons import HEADING, MOST_CHARACTERS, Lessons, lesson, lessons_of
from rollback_hooks.history.sessions.call_fields import named_paths
from rollback_hooks.history.sessions.root_event import RootEvent
from rollback_hooks.history.sessions.tracking import session_of
from rollback_hooks.workspace.log.entry import Regression
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.restores import RestoreRow
from rollback_hooks.workspace.store.turns import SessionKey
from rollback_hooks.workspace.workspace import Workspace

_MOST_LESSONS = 3


def respond_to(workspace: Workspace, event: Event, root_event: RootEvent) -> Decision | None:
    match event.kind:
        case "session_started":
            return _at_session_start(workspace, event)
        case "turn_started":
            _lessons(workspace, event, copy_edits=True)
        case "before_tool":
            return _before_tool(workspace, event, root_event)
        case "after_tool" | "tool_failed":
            return _after_tool(workspace, event)
        case "turn_ended":
            return _at_turn_end(workspace, event)
    return None


def _at_session_start(workspace: Workspace, event: Event) -> Decision:
    lessons = _lessons(workspace, event, copy_edits=True)
    # Only the newest pending entry is named, so that there is room for the principles.
    demand = "".join(f"\n{pending.demand(workspace, event, entry)}" for entry in lessons.pending[-1:])[:MOST_CHARACTERS]
    return Decision(context=((lessons.digest(MOST_CHARACTERS - len(demand)) or "") + demand).strip())


def _before_tool(workspace: Workspace, event: Event, root_event: RootEvent) -> Decision | None:
    lessons, effects = _lessons(workspace, event), root_event.effects
    if not lessons.by_key:
        return None
    named = named_paths(workspace.root, event)
    if not is_exempt(event, effects, named):
        if entry := pending.entry_to_remind_of(workspace, lessons, event, "denial"):
            return Decision(deny=f"This comes before any more work. {pending.demand(workspace, event, entry)}")
        if decision := repeats.stop_a_repeat(workspace, lessons, event, root_event, named):
            return decision
    return _lessons_about_paths(workspace, lessons, event, [*named, *_mentioned(workspace, effects)])


def _after_tool(workspace: Workspace, event: Event) -> Decision | None:
    """Return the lessons about the paths that a command changed, which are known for sure only after it has run."""
    lessons = _lessons(workspace, event)
    if event.paths or not lessons.by_path:
        return None
    latest = workspace.store.checkpoints.latest()
    if latest is None or latest.phase != "after" or latest.session != session_of(event):
        return None
    return _lessons_about_paths(workspace, lessons, event, latest.paths)


def _at_turn_end(workspace: Workspace, event: Event) -> Decision | None:
    if event.reason or not event.chosen_by_model:
        return None
    entry = pending.entry_to_remind_of(workspace, _lessons(workspace, event), event, "hold")
    return Decision(deny=f"Before you finish: {pending.demand(workspace, event, entry)}") if entry else None


def lesson_of_the_same_loss(workspace: Workspace, event: Event, names: list[str]) -> str | None:
    """Return the lesson of an earlier loss of one of these paths, if there is one. `names` are relative to the root."""
    lessons = _lessons(workspace, event)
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
    news += f". These files changed, so read them again before you rely on them: {summarize_names(changed, 20)}."
    if restore.details.no_fault:
        news += " The user changed their mind, and nothing went wrong."
    if restore.details.reason:
        news += f' The user said: "{shorten(restore.details.reason, 300)}".'
    if entry:
        news += " Its cause has not been logged yet." if entry.pending else f" {lesson(entry)}"
    return news


def tell_sessions(
    store: StoreTables, restore: RestoreRow, news: str | None, but_not: Iterable[SessionKey] = ()
) -> None:
    sessions = {*store.calls.recent_sessions(), *(call.session for call in store.calls.among(restore.details.calls))}
    for session in sessions.difference(but_not):
        store.mail.send(session, [news] if news else [])


def _lessons(workspace: Workspace, event: Event, *, copy_edits: bool = False) -> Lessons:
    """Return the lessons, or none if the log cannot be read. An unreadable log must not fail the checkpoint."""
    try:
        if copy_edits:
            workspace.log.copy_to_store()
        return lessons_of(workspace)
    except (OSError, RollbackError) as error:
        if workspace.store.notices.first_time(session_of(event), "unusable log"):
            workspace.warnings.append(f"The regression log cannot be used: {describe(error)}")
        return Lessons(workspace.root, [], [])


def _mentioned(workspace: Workspace, effects: Effects) -> Iterable[str]:
    """Return the words of a command that may be paths, relative to the workspace. Most of them name no file."""
    paths = [*(touch.path for touch in effects.touches), *sorted(effects.mentions)]
    return (path.removeprefix(f"{workspace.root}/") for path in paths)


def _lessons_about_paths(workspace: Workspace, lessons: Lessons, event: Event, paths: Iterable[str]) -> Decision | None:
    notices, lines = workspace.store.notices, list[str]()
    for path in paths:
        for entry in lessons.by_path.get(path, [])[:_MOST_LESSONS]:
            if len(lines) < _MOST_LESSONS and notices.first_time(session_of(event), f"lesson {entry.key}"):
                lines.append(f"- {summarize_names([path])}: {lesson(entry)}")
    return Decision(context="\n".join([HEADING, *lines])) if lines else None
