"""Which work an undo without a name means: the last with any effect, even if that cannot be taken back."""

import heapq
from collections.abc import Iterator
from itertools import repeat

from rollback_hooks.base import paths
from rollback_hooks.base.errors import AmbiguousIdError
from rollback_hooks.base.strings import plural, shorten, summarize_names
from rollback_hooks.restore.work_in_root import WorkInRoot
from rollback_hooks.sessions.authorship import undone_calls
from rollback_hooks.sessions.callers import calls_that_may_run_us
from rollback_hooks.sessions.recording import look_where_calls_looked
from rollback_hooks.sessions.spanning import Share, roots_visited_from, with_enclosing
from rollback_hooks.sessions.work import Work, full_name, work_around
from rollback_hooks.snapshot.changes import notes_of
from rollback_hooks.snapshot.scanner import State
from rollback_hooks.store.calls import CallRow, Unit
from rollback_hooks.store.turns import SessionKey
from rollback_hooks.workspace import Workspace


class Chooser:
    """An agent that asks gets its own work. So does `session`, for a person who asks in its chat."""

    def __init__(self, here: Workspace, unit: Unit, *, git: bool, session: SessionKey | None = None) -> None:
        self._here = here
        self._unit: Unit = unit
        self._git = git
        self._nearby = with_enclosing(here)
        self._asking = [call for each in self._nearby for call in calls_that_may_run_us(each.store)]
        self._callers = {session} if session else {call.session for call in self._asking}
        self._states: dict[Workspace, State] = {}
        self._busy_files: set[str] = set()

    def last(self, before: Work | None = None) -> Share | None:
        """With `before`, the last that is older than that work."""
        if len(self._callers) > 1 and before is None:
            names = summarize_names(sorted(full_name("session", each, None) for each in self._callers))
            raise AmbiguousIdError(f"Several sessions are asking for a rollback ({names}). Name the {self._unit}.")
        limit = min((call.started for call in before.calls), default=None) if before else None
        for root, call in heapq.merge(*self._candidates(), key=lambda pair: -pair[1].started):
            is_eligible = (limit is None or call.started < limit) and (
                not self._callers or call.session in self._callers
            )
            if is_eligible and self._has_an_effect(root, call):
                work = work_around(root.store, self._unit, call)
                if before is None or (work.session, work.id) != (before.session, before.id):
                    return Share(root, work)
        return None

    def _candidates(self) -> Iterator[Iterator[tuple[Workspace, CallRow]]]:
        """Each is newest first. A session that works here may have made its last change somewhere else."""
        for each in self._nearby:
            yield zip(repeat(each), each.store.calls.that_may_have_written())
        for each, sessions in roots_visited_from(self._here, self._callers).items():
            yield _calls_of(each, sessions)

    def _has_an_effect(self, root: Workspace, call: CallRow) -> bool:
        if not call.may_have_an_effect:
            return False
        with root.store.lock():
            if root.is_loose or root not in self._states:
                look_where_calls_looked(root, [call])
                self._states[root] = root.scan()
            within = paths.relative(root.root, self._here.root) if root in self._nearby else None
            found = WorkInRoot(root, self._states[root], [call])
            has_an_effect = found.has_an_effect(within or "", with_git=self._git)
            self._busy_files |= set() if has_an_effect else found.busy
            return has_an_effect

    def note_on_later_turns(self, chosen: list[Share]) -> list[str]:
        if not self._here.has_store:
            return []
        store, work = self._here.store, chosen[0].work
        undone = undone_calls(store)
        meant = {(call.session, call.turn_id) for call in (*self._asking, *(c for s in chosen for c in s.work.calls))}
        later = [
            turn
            for turn in store.turns.started_after(min(call.started for call in work.calls))
            if (turn.session, turn.turn_id) not in meant
            and (not self._callers or turn.session in self._callers)
            and not any(call.seq in undone for call in store.calls.of_turn(turn.session, turn.turn_id))
            and turn.started > max(call.started for share in chosen for call in share.work.calls)
        ]
        if not later:
            return []
        prompts = [f'"{shorten(store.turns.prompt(turn.session, turn.turn_id) or "", 30)}"' for turn in later]
        note = f"Passed over {plural(len(later), 'later turn')} with nothing to undo: {summarize_names(prompts, 3)}."
        if latest := store.checkpoints.latest():
            self._busy_files.update(notes_of(store, latest).older_copies)
        if self._busy_files:
            names = summarize_names(sorted(self._busy_files))
            note += f" They may have changed {names}, which stays, since something else also writes there."
        return [note]


def _calls_of(root: Workspace, sessions: set[SessionKey]) -> Iterator[tuple[Workspace, CallRow]]:
    return ((root, call) for call in root.store.calls.that_may_have_written() if call.session in sessions)
