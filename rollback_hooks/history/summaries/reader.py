"""Find the turns that concern one workspace, in whichever roots they went on."""

from collections import Counter
from functools import cached_property

from rollback_hooks.base.errors import NotFoundError
from rollback_hooks.history.changes.root_history import RootHistory
from rollback_hooks.history.changes.turn_choice import LastWorkChooser
from rollback_hooks.history.changes.work import full_name, starts_of, work_around, work_named
from rollback_hooks.history.changes.work_across_roots import (
    RootCalls,
    TurnStart,
    calls_in_all_roots,
    find_root_calls,
    record_missed_events_around,
    roots_with_turns,
    turns_around,
    with_enclosing,
)
from rollback_hooks.history.summaries.calls import CallSummary
from rollback_hooks.history.summaries.work import WorkSummary
from rollback_hooks.workspace.store.calls import Unit
from rollback_hooks.workspace.store.turns import SessionKey
from rollback_hooks.workspace.workspace import Workspace


class HistoryReader:
    """Reads the history as it was when first asked. Make a new reader to see what has happened since."""

    def __init__(self, here: Workspace, *, may_scan: bool = True) -> None:
        record_missed_events_around(here)
        self.here = here
        self._may_scan = may_scan
        self._histories: dict[Workspace, RootHistory] = {}

    def history_of(self, root: Workspace) -> RootHistory:
        if root not in self._histories:
            self._histories[root] = RootHistory(root, may_scan=self._may_scan)
        return self._histories[root]

    @cached_property
    def roots(self) -> dict[Workspace, set[SessionKey] | None]:
        return roots_with_turns(self.here)

    @cached_property
    def turns(self) -> list[TurnStart]:
        """The starts of the turns, newest first."""
        return turns_around(self.here)

    def summary_of_turn(self, turn: TurnStart) -> WorkSummary:
        root_calls = RootCalls(turn.root, work_named(turn.root.store, "turn", turn.session, turn.turn_id))
        return self._summary(root_calls, turn.started)

    def summary_of_call(self, turn: WorkSummary, call: CallSummary) -> WorkSummary:
        per_root = [RootCalls(part.root, work_around(part.root.store, "call", part.row)) for part in call.parts]
        return WorkSummary(self.here, per_root, call.row.started, turn.prompt, self.history_of)

    def version(self) -> list[object]:
        """Return a value that changes when another process writes to one of the stores that this reader uses."""
        return [with_enclosing(self.here), *(root.store.database.version_by_others() for root in self.roots)]

    def summary_of(self, unit: Unit, name: str | None) -> WorkSummary:
        """Return the summary of the named work, or without a name, of the work that `undo` would take back."""
        root_calls = (
            LastWorkChooser(self.here, unit, git=False).last()
            if name is None
            else find_root_calls(self.here, unit, name)
        )
        if root_calls is None:
            raise NotFoundError(f"No {unit} has left a change here. `rollback-hooks turns` lists those undone too.")
        return self.summary_of_calls(root_calls)

    def summary_of_calls(self, root_calls: RootCalls) -> WorkSummary:
        return self._summary(root_calls, min((call.started for call in root_calls.work.calls), default=0))

    def _summary(self, found: RootCalls, started: int) -> WorkSummary:
        per_root = sorted(
            calls_in_all_roots(self.here, found), key=lambda root_calls: root_calls.workspace is not self.here
        )
        work = found.work
        turn_id = work.id if work.unit == "turn" or not work.calls else work.calls[-1].turn_id
        prompts = (root_calls.workspace.store.turns.prompt(work.session, turn_id) for root_calls in (found, *per_root))
        return WorkSummary(self.here, per_root, started, next(filter(None, prompts), None), self.history_of)

    @cached_property
    def _turn_id_prefixes(self) -> Counter[str]:
        return _count_prefixes([turn.turn_id for turn in self.turns if turn.turn_id])

    @cached_property
    def _session_id_prefixes(self) -> Counter[str]:
        return _count_prefixes([session.session_id for session in {turn.session for turn in self.turns}])

    def name_of_turn(self, summary: WorkSummary) -> str | None:
        """Return a short name that `undo --turn` accepts. A turn that has no id is named by one of its checkpoints."""
        work = summary.work
        if work.id is not None:
            return _short_name(work.id, self._turn_id_prefixes) or full_name("turn", work.session, work.id)
        made = (root.store.checkpoints.at(call.after) for root, work in summary.per_root[:1] for call in work.calls)
        return next(
            (
                checkpoint.id
                for checkpoint in made
                if checkpoint and checkpoint.call in [call.seq for call in work.calls]
            ),
            None,
        )

    def name_of_session(self, session: SessionKey) -> str:
        return _short_name(session.session_id, self._session_id_prefixes) or full_name("session", session, None)


def _count_prefixes(ids: list[str]) -> Counter[str]:
    return Counter(name for work_id in ids for name in starts_of(work_id))


def _short_name(work_id: str, counts: Counter[str]) -> str | None:
    return next((name for name in starts_of(work_id) if counts[name] == 1 and not name.startswith("-")), None)
