"""Know a call again whose changes were rolled back. Only hashes are kept: commands and content may hold secrets."""

from contextlib import suppress

from rollback_hooks.base.errors import PreflightError
from rollback_hooks.events import Decision, Event
from rollback_hooks.learning.lessons import HEADING, Lessons, lesson
from rollback_hooks.sessions import actions
from rollback_hooks.sessions.authorship import own_edits
from rollback_hooks.sessions.tracking import session_of
from rollback_hooks.store import OpenStore
from rollback_hooks.store.objects import digest_of
from rollback_hooks.store.restores import RestoreRow
from rollback_hooks.workspace import Workspace


def remember_mistakes(store: OpenStore, restore: RestoreRow, parts: list[tuple[OpenStore, RestoreRow]]) -> None:
    """They are kept with the entry, in the store of the restore's lead. `parts` has the row of each root."""
    found = {
        action for part in parts for action in _actions_taken_back(*part, with_content=part[0].folder == store.folder)
    }
    with store.transaction():
        if restore.details.reverses:
            store.mistakes.forget_those_of(restore.details.reverses)
        if restore.regression:
            store.mistakes.add(found, restore.seq, restore.regression)


def _actions_taken_back(store: OpenStore, restore: RestoreRow, *, with_content: bool) -> set[str]:
    changed, found = {change["path"] for change in restore.details.changes}, set()
    for call in store.calls.among(restore.details.calls):
        # A damaged checkpoint costs this call's lesson, and must not keep the restore from ending.
        with suppress(PreflightError):
            edits = [edit for edit in own_edits(store, call) if edit.path in changed]
            if edits and call.action:
                found.add(call.action)
            for path, _, new in edits if with_content else ():
                kept = store.trees.find(restore.after, path)
                if new and new.is_file and new.size and not (kept and kept.digest == new.digest):
                    found.add(actions.action_of_writing(path, new.digest))
    return found


def stop_a_repeat(workspace: Workspace, lessons: Lessons, event: Event, named: list[str]) -> Decision | None:
    store, mode = workspace.store, workspace.config.regressions.on_repeat
    written = digest_of(event.content.encode(errors="surrogatepass")) if event.content else None
    candidates = [actions.action_of(event, named)]
    candidates += [actions.action_of_writing(path, written) for path in named if written]
    for mistake in (row for action in filter(None, candidates) for row in store.mistakes.with_action(action)):
        entry = lessons.by_key.get(mistake.regression)
        if entry is None or entry.retired:
            continue
        what = "This command was run before" if event.command else "This change was made before"
        said = f"{what}, and was rolled back. {HEADING}\n{lesson(entry)}"
        is_first_attempt = store.notices.first_time(session_of(event), f"repeat {mistake.restore} {candidates[0]}")
        if not is_first_attempt and mode != "deny":
            return None
        if mode == "warn":
            return Decision(context=said, warning=f"The agent repeats what entry {entry.number} rolled back.")
        with store.transaction():
            store.mistakes.count_a_stop(mistake)
        if mode == "deny":
            return Decision(deny=f"{said}\nFind another way, or ask the user to retire that entry.")
        return Decision(deny=f"{said}\nIf it is right this time, make the same call again, and it will run.")
    return None
