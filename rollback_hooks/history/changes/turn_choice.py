"""Choose the work for an undo without a name: the last that may have done anything, even if it cannot be undone."""

import heapq
from collections.abc import Callable, Iterator
from itertools import repeat

from rollback_hooks.base.errors import AmbiguousIdError
from rollback_hooks.base.strings import plural, shorten, summarize_names
from rollback_hooks.base.system import paths
from rollback_hooks.history.changes.authorship import is_undone, undone_calls
from rollback_hooks.history.changes.change_set import ChangeSet
from rollback_hooks.history.changes.root_history import RootHistory
from rollback_hooks.history.changes.unseen_effects import (
    describe_programs,
    describe_unseen_effects,
    may_have_unseen_effects,
)
from rollback_hooks.history.changes.work import Work, full_name, work_around
from rollback_hooks.history.changes.work_across_roots import (
    RootCalls,
    calls_in_all_roots,
    roots_visited_from,
    with_enclosing,
)
from rollback_hooks.history.sessions.index import SessionIndex
from rollback_hooks.history.sessions.loose_scope import scope_of_calls
from rollback_hooks.history.sessions.running_calls import calls_that_may_run_us, is_the_same_call
from rollback_hooks.workspace.store.calls import CallRow, Unit
from rollback_hooks.workspace.store.restores import RestoreRow
from rollback_hooks.workspace.store.turns import SessionKey
from rollback_hooks.workspace.workspace import Workspace


class LastWorkChooser:
    """Chooses the last work.

    If an agent runs the undo, only its session is searched. For /undo in a chat, only the sessions of `chat` are.
    """

    def __init__(
        self,
        here: Workspace,
        unit: Unit,
        *,
        git: bool,
        databases: bool = False,
        chat: frozenset[SessionKey] = frozenset(),
    ) -> None:
        self._here = here
        self._unit: Unit = unit
        self._git = git
        self._databases = databases
        self._chat = chat
        self._nearby = with_enclosing(here)
        self._asking = [call for root in self._nearby for call in calls_that_may_run_us(root.store)]
        self._callers = set(chat) or {call.session for call in self._asking}
        self._histories: dict[Workspace, RootHistory] = {}
        self._undone: dict[Workspace, dict[int, RestoreRow]] = {}

    def last(self, before: Work | None = None) -> RootCalls | None:
        """Return the last work that may have done anything and is not undone, or the last such before other work."""
        if len(self._callers) > 1 and before is None and not self._chat:
            names = summarize_names(sorted(full_name("session", session, None) for session in self._callers))
            raise AmbiguousIdError(f"Several sessions are asking for a rollback ({names}). Name the {self._unit}.")
        return self._last_where(self._may_have_done_anything, before)

    def last_with_changes(self, before: Work) -> RootCalls | None:
        """Return the last work before this one that still has a visible change."""
        return self._last_where(self._has_a_visible_effect, before)

    def _last_where(self, counts: Callable[[Workspace, CallRow], bool], before: Work | None) -> RootCalls | None:
        limit = min((call.started for call in before.calls), default=None) if before else None
        for root, call in heapq.merge(*self._candidates(), key=lambda pair: -pair[1].started):
            is_eligible = (limit is None or call.started < limit) and (
                not self._callers or call.session in self._callers
            )
            if is_eligible and not self._has_left_the_chat(root, call) and counts(root, call):
                work = work_around(root.store, self._unit, call)
                if before is None or (work.session, work.id) != (before.session, before.id):
                    return RootCalls(root, work)
        return None

    def _has_left_the_chat(self, root: Workspace, call: CallRow) -> bool:
        """Return whether /undo is asking, and the host's own rewind has dropped this call from the conversation."""
        roots = (root, *self._nearby) if self._chat else ()
        return any(known.store.turns.is_rewound(call.session, call.turn_id) for known in roots)

    def _candidates(self) -> Iterator[Iterator[tuple[Workspace, CallRow]]]:
        """Yield each root's calls, newest first. A session that works here may have made its last call elsewhere."""
        for root in self._nearby:
            yield zip(repeat(root), root.store.calls.in_pages())
        for root, sessions in roots_visited_from(self._here, self._callers).items():
            yield _calls_of(root, sessions)

    def _may_have_done_anything(self, root: Workspace, call: CallRow) -> bool:
        if self._has_a_visible_effect(root, call) or self._only_its_agent_took_it_back(root, call):
            return True
        if not self._has_unseen_effects_left(root, call):
            return False
        if not self._belongs_elsewhere(root, call):
            return True
        # Another project's work is skipped if it changed files only in that project.
        per_root = calls_in_all_roots(self._here, RootCalls(root, work_around(root.store, self._unit, call)))
        return not any(call.has_changes for root_calls in per_root for call in root_calls.work.calls)

    def _belongs_elsewhere(self, root: Workspace, call: CallRow) -> bool:
        """Return whether the call was made in an enclosing repository, or by a session that never stood here."""
        if self._nested_folder(root):
            return True
        return not self._callers and SessionIndex(call.session).has_only_reached_into(self._here.address)

    def _nested_folder(self, root: Workspace) -> str:
        """Return where the workspace that was asked lies in `root`, or "" if it is no nested repository of it."""
        return (paths.relative(root.root, self._here.root) if root in self._nearby else None) or ""

    def _has_a_visible_effect(self, root: Workspace, call: CallRow) -> bool:
        if call.owns == [] or not (call.may_have_an_effect or root.store.databases.has_changed_in(call.seq)):
            return False
        if root.is_loose or root not in self._histories:
            self._histories[root] = RootHistory(root, root.look(scope_of_calls(root, [call])))
        found = ChangeSet(self._histories[root], [call])
        return found.has_an_effect(self._nested_folder(root), with_git=self._git, with_databases=self._databases)

    def _has_unseen_effects_left(self, root: Workspace, call: CallRow) -> bool:
        is_asking = any(is_the_same_call(call, asking) for asking in self._asking)
        if is_asking and call.ended is None:
            return False
        return may_have_unseen_effects(root.store, call) and not self._is_undone(root, call)

    def _is_undone(self, root: Workspace, call: CallRow) -> bool:
        """Return whether the call, or its whole turn or session, has been taken back."""
        return is_undone(call, self._undone_in(root)) or bool(self._restores_covering(root, call))

    def _only_its_agent_took_it_back(self, root: Workspace, call: CallRow) -> bool:
        """Return whether the agent undid this call before its next prompt. A person who asks still means that turn."""
        restore = self._undone_in(root).get(call.seq)
        if restore is None or self._unit == "call" or self._asking:
            return False
        later_turns = [turn for turn in root.store.turns.started_after(call.started) if turn.session == call.session]
        return all(
            restore.details.asked_by == list(call.session) and all(restore.at < turn.started for turn in later_turns)
            for restore in (restore, *self._restores_covering(root, call))
        )

    def _restores_covering(self, root: Workspace, call: CallRow) -> list[RestoreRow]:
        """Return the restores that took back the call's whole turn or session.

        A restore lists only the calls whose changes it took back, and only in the roots where they changed something.
        """
        per_root = calls_in_all_roots(self._here, RootCalls(root, work_around(root.store, "turn", call)))
        restores = (restore for root_calls in per_root for restore in self._undone_in(root_calls.workspace).values())
        return [restore for restore in restores if _restore_covers(restore, call)]

    def _undone_in(self, root: Workspace) -> dict[int, RestoreRow]:
        if root not in self._undone:
            self._undone[root] = undone_calls(root.store)
        return self._undone[root]

    def notes_on_unseen_effects(self, chosen: list[RootCalls]) -> list[str]:
        """Return sentences about what this work ran, without the calls that a person has taken back."""
        calls = [(root, call) for root, work in chosen for call in work.calls]
        calls.sort(key=lambda pair: pair[1].started)
        taken_back = dict.fromkeys(call.title for root, call in calls if self._only_its_agent_took_it_back(root, call))
        notes = [f"The agent itself has already taken back {summarize_names(list(taken_back))}."] if taken_back else []
        return notes + describe_unseen_effects(
            (root.store, call) for root, call in calls if self._has_unseen_effects_left(root, call)
        )

    def notes_on_programs(self, chosen: list[RootCalls]) -> list[str]:
        """Return sentences about the programs of this work whose effects an undo may not reach."""
        calls = [call for root, work in chosen for call in work.calls if self._has_unseen_effects_left(root, call)]
        in_databases = any(
            root.store.databases.has_changed_in(call.seq) for root, work in chosen for call in work.calls
        )
        return describe_programs(sorted(calls, key=lambda call: call.started), has_changed_a_database=in_databases)

    def note_on_later_turns(self, chosen: list[RootCalls]) -> list[str]:
        if not self._here.has_store:
            return []
        store, undone = self._here.store, self._undone_in(self._here)
        calls = [call for root_calls in chosen for call in root_calls.work.calls]
        meant = {(call.session, call.turn_id) for call in (*self._asking, *calls)}
        later = [
            turn
            for turn in store.turns.started_after(max(call.started for call in calls), with_chat_commands=False)
            if (turn.session, turn.turn_id) not in meant
            and (not self._callers or turn.session in self._callers)
            and not (self._chat and store.turns.is_rewound(turn.session, turn.turn_id))
            and not any(call.seq in undone for call in store.calls.of_turn(turn.session, turn.turn_id))
        ]
        prompts = [store.turns.prompt(turn.session, turn.turn_id) or "" for turn in later]
        names = [f'"{shorten(prompt, 30)}"' for prompt in prompts]
        if not names:
            return []
        return [f"Passed over {plural(len(names), 'later turn')} with nothing to undo: {summarize_names(names, 3)}."]


def _restore_covers(restore: RestoreRow, call: CallRow) -> bool:
    origin = restore.details.origin
    if origin is None or (origin["agent"], origin["session_id"]) != call.session:
        return False
    is_its_work = restore.kind == "undo-session" or (restore.kind == "undo-turn" and origin["turn_id"] == call.turn_id)
    is_its_work |= restore.kind == "undo-since" and call.started >= origin["started"]
    return is_its_work and (call.ended or call.started) <= restore.at


def _calls_of(root: Workspace, sessions: set[SessionKey]) -> Iterator[tuple[Workspace, CallRow]]:
    return ((root, call) for call in root.store.calls.in_pages() if call.session in sessions)
