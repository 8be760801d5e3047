"""A rollback is told, explained and remembered, and stops its own repeat."""

import os
import re
import time
from collections.abc import Iterable

from rollback_hooks.base.errors import RollbackError, describe
from rollback_hooks.base.strings import some
from rollback_hooks.events import Decision, Event
from rollback_hooks.hookspecs import hookimpl
from rollback_hooks.learning import actions, pending, repeats
from rollback_hooks.learning.lessons import HEADING, MOST_CHARACTERS, Lessons, lesson, lessons_of
from rollback_hooks.library.results import RestoreResult
from rollback_hooks.library.store import Store, workspace_of
from rollback_hooks.library.workspace import Workspace
from rollback_hooks.sessions.tracking import session_of
from rollback_hooks.store.turns import SessionKey

_RECENT = 12 * 3600 * 10**9
_MOST_LESSONS = 3
_WORD = re.compile(r"""[^\s"';|&<>()=]+""")


@hookimpl
def session_started(event: Event, store: Store) -> Decision | None:
    workspace = workspace_of(store)
    lessons = _lessons(workspace, event, mend=True)
    # The newest only, so that it leaves room for the principles.
    owed = "".join(f"\n{pending.demand(workspace, entry)}" for entry in lessons.pending[-1:])[:MOST_CHARACTERS]
    return Decision(context=((lessons.digest(MOST_CHARACTERS - len(owed)) or "") + owed).strip())


@hookimpl
def turn_started(event: Event, store: Store) -> None:
    _lessons(workspace_of(store), event, mend=True)


@hookimpl
def before_tool(event: Event, store: Store) -> Decision | None:
    workspace = workspace_of(store)
    lessons = _lessons(workspace, event)
    if not lessons.entries:
        return None
    named = actions.named_paths(workspace, event)
    if not actions.is_exempt(workspace, event):
        if entry := pending.entry_to_remind_of(workspace, lessons, event, "denial", pending.MOST_DENIALS):
            return Decision(deny=f"Your work was rolled back, and that comes first. {pending.demand(workspace, entry)}")
        if verdict := repeats.judge(workspace, lessons, event, named):
            return verdict
    return _teach(workspace, lessons, event, [*named, *_mentioned(workspace, event)])


@hookimpl
def after_tool(event: Event, store: Store) -> Decision | None:
    """What a command touches is known for sure only now."""
    workspace = workspace_of(store)
    lessons = _lessons(workspace, event)
    if event.paths or not lessons.by_path:
        return None
    latest = workspace.store.checkpoints.latest()
    is_its_own = latest and latest.phase == "after" and latest.session_id == event.session_id
    return _teach(workspace, lessons, event, latest.paths if latest and is_its_own else ())


@hookimpl
def tool_failed(event: Event, store: Store) -> Decision | None:
    return after_tool(event, store)


@hookimpl
def turn_ended(event: Event, store: Store) -> Decision | None:
    workspace = workspace_of(store)
    if event.reason or not event.chosen_by_model:
        return None
    entry = pending.entry_to_remind_of(workspace, _lessons(workspace, event), event, "hold", 1)
    return Decision(deny=f"Before you finish: {pending.demand(workspace, entry)}") if entry else None


@hookimpl(trylast=True)
def after_rollback(result: RestoreResult, store: Store) -> None:
    """Last, since it needs the entry."""
    storage = workspace_of(store).store
    repeats.remember(storage, storage.restores.select("op_id = ?", result.op_id)[0], result)
    changed = result.changed + sorted({each.repository for each in result.git})
    if not changed:
        return
    entry, done = result.regression, "A rollback was reversed" if result.kind == "redo" else "A rollback took place"
    why = "" if entry is None else " Its cause has not been logged yet." if entry.pending else f" {lesson(entry)}"
    news = f"{done}. These files changed, so read them again before you rely on them: {some(changed, 20)}.{why}"
    recent = storage.calls.sessions_active_since(time.time_ns() - _RECENT)
    for session in {*recent, *(SessionKey(call.agent, call.session_id) for call in result.calls)}:
        storage.mail.send(session, [news])


def _lessons(workspace: Workspace, event: Event, *, mend: bool = False) -> Lessons:
    """A log that cannot be read costs its lessons, and is no fault of the checkpoint's."""
    try:
        if mend:
            workspace.log.mend()
        return lessons_of(workspace.log)
    except (OSError, RollbackError) as error:
        if workspace.store.notices.first_time(session_of(event), "unusable log"):
            workspace.warnings.append(f"The regression log cannot be used: {describe(error)}")
        return Lessons([])


def _mentioned(workspace: Workspace, event: Event) -> Iterable[str]:
    """The words of a command, as workspace paths. Most are none, which costs nothing."""
    words = _WORD.findall(event.command[:4000]) if event.command else []
    return (os.path.normpath(os.path.join(event.cwd, word)).removeprefix(f"{workspace.root}/") for word in words)


def _teach(workspace: Workspace, lessons: Lessons, event: Event, paths: Iterable[str]) -> Decision | None:
    notices, said = workspace.store.notices, list[str]()
    for path in paths:
        for entry in lessons.by_path.get(path, [])[:_MOST_LESSONS]:
            if len(said) < _MOST_LESSONS and notices.first_time(session_of(event), f"lesson {entry.key}"):
                said.append(f"- {some([path])}: {lesson(entry)}")
    return Decision(context="\n".join([HEADING, *said])) if said else None
