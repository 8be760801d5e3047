"""Give the agent the lessons of the regression log, stop a repeated mistake, and ask for missing causes."""

from collections.abc import Iterable

from rollback_hooks.base.model.effects import Effects
from rollback_hooks.base.model.events import Decision, Event
from rollback_hooks.base.model.markers import hookimpl
from rollback_hooks.base.strings import summarize_names
from rollback_hooks.history.lessons import pending, repeats
from rollback_hooks.history.lessons.agent_messages import lessons_for
from rollback_hooks.history.lessons.exemptions import is_exempt
from rollback_hooks.history.lessons.lessons import HEADING, MOST_CHARACTERS, Lessons, lesson
from rollback_hooks.history.sessions.call_fields import named_paths
from rollback_hooks.history.sessions.tracking import session_of
from rollback_hooks.hooks.builtin.session import InternalSession
from rollback_hooks.workspace.workspace import Workspace

_MOST_LESSONS = 3


@hookimpl
def session_started(event: Event, session: InternalSession) -> Decision:
    workspace = session.workspace
    lessons = lessons_for(workspace, event, copy_edits=True)
    # Only the newest pending entry is named, so that there is room for the principles.
    named = "".join(f"\n{pending.mention(workspace, event, entry)}" for entry in lessons.pending[-1:])[:MOST_CHARACTERS]
    return Decision(context=((lessons.digest(MOST_CHARACTERS - len(named)) or "") + named).strip())


@hookimpl
def turn_started(event: Event, session: InternalSession) -> None:
    lessons_for(session.workspace, event, copy_edits=True)


@hookimpl
def before_tool(event: Event, session: InternalSession) -> Decision | None:
    workspace, root_event = session.workspace, session.root_event
    lessons, effects = lessons_for(workspace, event), root_event.effects
    if not lessons.by_key:
        return None
    named = named_paths(workspace.root, event)
    if not is_exempt(event, effects, named):
        if entry := pending.entry_to_ask_for(workspace, lessons, event):
            return Decision(deny=f"This comes before any more work. {pending.demand(workspace, event, entry)}")
        if decision := repeats.stop_a_repeat(workspace, lessons, event, root_event, named):
            return decision
    return _lessons_about_paths(workspace, lessons, event, [*named, *_mentioned(workspace, effects)])


@hookimpl
def after_tool(event: Event, session: InternalSession) -> Decision | None:
    """Return the lessons about the paths that a command changed, which are known for sure only after it has run."""
    workspace = session.workspace
    lessons = lessons_for(workspace, event)
    if event.paths or not lessons.by_path:
        return None
    latest = workspace.store.checkpoints.latest()
    if latest is None or latest.phase != "after" or latest.session != session_of(event):
        return None
    return _lessons_about_paths(workspace, lessons, event, latest.paths)


tool_failed = after_tool


@hookimpl
def turn_ended(event: Event, session: InternalSession) -> Decision | None:
    workspace = session.workspace
    turns, key = workspace.store.turns, session_of(event)
    # After /undo the person is deciding what comes next, and may still withdraw the entry.
    if event.reason or not event.chosen_by_model or (key, turns.latest_id(key)) in turns.chat_commands():
        return None
    entry = pending.entry_to_ask_for(workspace, lessons_for(workspace, event), event)
    return Decision(deny=f"Before you finish: {pending.demand(workspace, event, entry)}") if entry else None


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
