"""Recognize a repeated mistake by what it would lose, or by hashes, since commands and content may hold secrets."""

from collections.abc import Iterator
from typing import NamedTuple

from rollback_hooks.base.model.events import Decision, Event
from rollback_hooks.base.strings import printable
from rollback_hooks.history.lessons.blame import AnswerWords, Rows, mistakes_of, suspects_of
from rollback_hooks.history.lessons.lessons import HEADING, Lessons, lesson
from rollback_hooks.history.losses.predict import may_lose_anything, names_lost_again
from rollback_hooks.history.sessions import call_fields
from rollback_hooks.history.sessions.root_event import RootEvent
from rollback_hooks.history.sessions.tracking import session_of
from rollback_hooks.workspace.log.entry import Regression
from rollback_hooks.workspace.store.objects import digest_of
from rollback_hooks.workspace.workspace import Workspace

_MOST_REPEATS = 3


class Repeat(NamedTuple):
    entry: Regression
    how: str
    """A sentence that says what is repeated."""


def remember_mistakes(rows: Rows, entry: Regression) -> None:
    """Save the mistakes in the store of the restore's lead root.

    Once the entry is explained, this runs again and replaces them.
    """
    store, restore = rows[0][0].store, rows[0][1]
    answer = AnswerWords.of(entry)
    found = mistakes_of(suspects_of(rows, answer), answer, store)
    with store.transaction():
        store.mistakes.replace_those_of(restore.seq, found, entry.key)


def stop_a_repeat(
    workspace: Workspace, lessons: Lessons, event: Event, root_event: RootEvent, named: list[str]
) -> Decision | None:
    store, mode, session = workspace.store, workspace.config.regressions.on_repeat, session_of(event)
    repeats: list[Repeat] = []
    for found in _repeats(workspace, lessons, event, root_event, named):
        is_new = all(found.how != repeat.how and found.entry != repeat.entry for repeat in repeats)
        if is_new and len(repeats) < _MOST_REPEATS and still_counts(workspace, found.entry):
            repeats.append(found)
    if not repeats:
        return None
    entry = repeats[0].entry
    opening = " ".join([*(repeat.how for repeat in repeats), HEADING])
    message = "\n".join([opening, *(lesson(repeat.entry) for repeat in repeats)])
    if not store.notices.first_time(session, f"repeat {entry.key} {event.fingerprint}") and mode != "deny":
        return None
    if mode == "warn":
        return Decision(context=message, warning=f"The agent repeats what entry {entry.number} rolled back.")
    # With the hook installed twice, the event comes twice.
    if store.notices.first_time(session, f"stopped {root_event.new_id}"):
        with store.transaction():
            store.mistakes.count_a_stop(entry.key)
    if mode == "deny":
        return Decision(deny=f"{message}\nFind another way, or ask the user to retire that entry.")
    return Decision(deny=f"{message}\nIf it is right this time, make the same call again, and it will run.")


def still_counts(workspace: Workspace, entry: Regression) -> bool:
    """Return whether the entry still applies. It does not once it is retired or its rollback has been reversed."""
    restores = workspace.store.restores.with_entry(entry.key)
    return not entry.retired and not (restores and all(restore.redone for restore in restores))


def _repeats(
    workspace: Workspace, lessons: Lessons, event: Event, root_event: RootEvent, named: list[str]
) -> Iterator[Repeat]:
    if lessons.by_loss:
        for name in names_lost_again(workspace, event, root_event.effects, lessons.lost_before):
            how = f"This call would lose {printable(name)} again, as one did that was rolled back."
            yield from (Repeat(entry, how) for entry in lessons.by_loss[name])
    how = f"{'This command was run' if event.command else 'This change was made'} before, and was rolled back."
    losing, others = _actions_of(event, root_event, named)
    for actions_of_a_kind in (others, losing):
        for mistake in workspace.store.mistakes.with_any_of(actions_of_a_kind) if actions_of_a_kind else ():
            entry = lessons.by_key.get(mistake.regression)
            # Such a command was a mistake because of what it lost. With nothing to lose, it is harmless.
            needs_a_loss = entry and entry.lost and actions_of_a_kind is losing
            if entry and (not needs_a_loss or may_lose_anything(workspace, event, root_event.effects)):
                yield Repeat(entry, how)


def _actions_of(event: Event, root_event: RootEvent, named: list[str]) -> tuple[list[str], list[str]]:
    """Return the call's actions in two lists: those that visibly destroy, and the others."""
    losing, others = list[str](), list[str]()
    destroying = {touch.run for touch in root_event.effects.touches if touch.how in ("remove", "overwrite")}
    runs = {index: run for index, run in enumerate(call_fields.runs_of(root_event)) if run.kind != "routine"}
    opaque = [run for run in runs.values() if run.kind == "opaque"]
    for index, run in runs.items():
        is_losing = run.kind == "drops commits" or (run.kind == "visible" and index in destroying)
        (losing if is_losing else others).append(call_fields.action_of_running([run]))
    others.append(call_fields.action_of_running(opaque))
    # A store may hold the exact words of a test run that was taken back, and running tests again is no mistake.
    is_only_routine = root_event.effects.runs and not runs
    if not is_only_routine and (exact := call_fields.action_of(event, named)):
        others.append(exact)
    removed = (touch for touch in root_event.touches if touch.how == "remove" and touch.among == "all")
    others += (call_fields.action_of_removing(root_event.relative(touch.path)) for touch in removed)
    if event.content:
        written = digest_of(event.content.encode(errors="surrogatepass"))
        others += (call_fields.action_of_writing(path, written) for path in named)
    return losing, others
