"""The change set: what some calls of an agent have done in one root, and what is left of it now."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from rollback_hooks.base.errors import Conflict, GitError, PreflightError
from rollback_hooks.base.system.paths import nearest_covering
from rollback_hooks.history.changes import authorship
from rollback_hooks.history.changes.authorship import Edit
from rollback_hooks.history.changes.call_intervals import CallInterval, intervals_of
from rollback_hooks.history.changes.databases import DatabaseEdit, DatabaseWork, edits_of_databases, work_by_database
from rollback_hooks.history.changes.git_work import GitWork
from rollback_hooks.history.changes.merge import take_back
from rollback_hooks.history.changes.root_history import RootHistory
from rollback_hooks.history.git.changes import GitChange
from rollback_hooks.history.sessions.running_calls import calls_that_may_run_us, is_running
from rollback_hooks.history.sessions.uncaptured import losses_of
from rollback_hooks.shell.reading import read_command
from rollback_hooks.workspace.scan.changes import work_changes
from rollback_hooks.workspace.scan.disposable import is_disposable
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.trees import Delta


def _pushes(call: CallRow) -> bool:
    # A call without stored runs is judged by the text of its command.
    runs = call.runs or read_command(call.command or "", "/nonexistent").runs
    return any(run.title == "git push" for run in runs)


class Unowned(NamedTuple):
    """A change while `call` ran that is not its edit. `author` is the other call that may have made it."""

    delta: Delta
    call: CallRow
    author: CallRow | None


class ChangeSet:
    """The one answer to "what did these calls do in this root?", for undo, `turns`, `diff`, the report and the alarm.

    Each part is computed when it is first used.
    """

    def __init__(self, history: RootHistory, calls: list[CallRow]) -> None:
        self.history = history
        self._root = history.workspace.root
        self._store = history.store
        self._ran = [call for call in calls if call.status not in ("denied", "abandoned")]
        self.all_calls = [call for call in self._ran if call.owns != []]
        self.calls = [call for call in self.all_calls if not history.is_undone(call)]
        """The calls that no restore has taken back yet."""
        self._database_edits: dict[int, list[DatabaseEdit]] = {}

    @property
    def _state(self) -> State:
        return self.history.present

    @cached_property
    def busy(self) -> set[str]:
        """The edited files that another program also writes to. A file that a call names never counts as busy."""
        edits = [(call, edit) for call in self.all_calls for edit in self.history.readable_edits_of(call)]
        try:
            edits = [(call, edit) for call, edit in edits if self.history.is_ignored(edit.delta.path)]
        except PreflightError:
            # The ignore rules are damaged in the store. The turns must still be listed, and a restore reads them anew.
            return set()
        named = {edit.delta.path for call, edit in edits if edit.is_named and edit.delta.new}
        named.update(work.name for work in self.all_databases if work.tables and not work.is_routine())
        doubtful = [edit.delta for _, edit in edits if not edit.delta.only_folders and edit.delta.path not in named]
        if not doubtful:
            return set()
        is_unbounded = any(call.status in ("open", "interrupted") for call in self.all_calls)
        since = None if is_unbounded else min(call.before or 0 for call in self.all_calls)
        return self.history.busy_files.among(doubtful, since)

    def edits_of(self, call: CallRow) -> list[Edit]:
        """Return one call's edits, even if it is undone. Of a busy file, only a deletion counts."""
        return [edit for edit in self.history.readable_edits_of(call) if self._counts(edit)]

    def _counts(self, edit: Edit) -> bool:
        return edit.delta.new is None or edit.delta.path not in self.busy

    def database_edits_of(self, call: CallRow) -> list[DatabaseEdit]:
        if call.seq not in self._database_edits:
            self._database_edits[call.seq] = edits_of_databases(self.history, call)
        return self._database_edits[call.seq]

    @cached_property
    def all_databases(self) -> list[DatabaseWork]:
        """What the calls did to each database, even if it is undone."""
        return self._work_on_databases(lambda _: True)

    @cached_property
    def databases(self) -> list[DatabaseWork]:
        """What is still to be taken back in each database. An undo may have taken only a call's files."""
        return self._work_on_databases(lambda edit: not self.history.has_undone_database(edit.call, edit.name))

    def _work_on_databases(self, counts: Callable[[DatabaseEdit], bool]) -> list[DatabaseWork]:
        edits = (edit for call in reversed(self.all_calls) for edit in self.database_edits_of(call))
        return work_by_database(self.history, list(filter(counts, edits)))

    @cached_property
    def edits(self) -> list[Edit]:
        """The edits that are still to be taken back, oldest first, except those of `databases`.

        Of a busy file, that is its last deletion.
        """
        of_calls = (edit for call in reversed(self.calls) for edit in self.history.edits_of(call))
        databases = {work.name for work in self.databases}
        edits = authorship.in_order_of_time(
            edit for edit in of_calls if self._counts(edit) and edit.delta.path not in databases
        )
        last = {edit.delta.path: edit for edit in edits}
        return [edit for edit in edits if edit.delta.path not in self.busy or edit is last[edit.delta.path]]

    @cached_property
    def unowned(self) -> list[Unowned]:
        """The changes during these calls that are none of their edits, oldest first. Caches do not count."""
        history, found = self.history, []
        seen = {edit.delta.path for call in self.all_calls for edit in history.readable_edits_of(call)}
        for call in () if history.workspace.is_loose else reversed(self._ran):
            if not call.has_changes or call.seq in history.damaged or history.is_undone(call):
                continue
            for start, end, rivals in intervals_of(self._store, call, None):
                for delta in work_changes(authorship.changes_between(self._store, start, end)):
                    if delta.path in seen or is_disposable(delta.path, is_ignored=history.is_ignored(delta.path)):
                        continue
                    seen.add(delta.path)
                    author = next((rival for rival in rivals if authorship.Claims(rival).on(delta)), None)
                    found.append(Unowned(delta, call, author))
        return found

    def reverse_edits(self, edits: list[Edit], *, force: bool = False) -> tuple[list[Delta], list[Conflict]]:
        return take_back(
            self._store, self._state.tree, [edit.delta for edit in reversed(edits)], merge=True, force=force
        )

    @cached_property
    def lost(self) -> list[Skipped]:
        return losses_of(self._root, self._store, self.calls, self._state)

    @cached_property
    def pruned(self) -> list[CallRow]:
        """The calls whose checkpoints have been pruned.

        A call that was undone without --git is included if it may have changed git, since those changes remain.
        """
        gone = filter(self.history.is_pruned, self.all_calls)
        return [call for call in gone if call in self.calls or self._may_have_left_git_changes(call)]

    def _may_have_left_git_changes(self, undone: CallRow) -> bool:
        names_git = authorship.Claims(undone).on_git() == authorship.Claim.NAMED
        return names_git and self.history.undone[undone.seq].git_after is None

    @cached_property
    def running(self) -> list[CallRow]:
        asking = calls_that_may_run_us(self._store)
        return [call for call in self.calls if is_running(self._store, call) and not call.waited and call not in asking]

    @cached_property
    def background_writes(self) -> list[str]:
        """The paths that changed without a known author while a background command of this work may have run."""
        store, found = self._store, set[str]()
        for call in (call for call in self.calls if call.task and call.after):
            until = min((turn.started for turn in store.turns.started_after(call.started)), default=math.inf)
            later = store.checkpoints.after(call.after or 0, limit=-1)[::-1]
            # The first checkpoint of the next turn has what changed before that turn began.
            later = later[: len([checkpoint for checkpoint in later if checkpoint.at < until]) + 1]
            for checkpoint in later:
                if not checkpoint.base:
                    continue
                changed = (delta.path for delta in work_changes(store.trees.diff(checkpoint.base, checkpoint.tree)))
                found.update(path for path in changed if authorship.author_of(store, checkpoint, path) in (None, call))
            if not any(checkpoint.at > until for checkpoint in later) and (known := store.restores.undo_cursor().tree):
                found.update(delta.path for delta in work_changes(store.trees.diff(known, self._state.tree)))
            before = store.checkpoints.at(call.after)
            still_changed = (
                {delta.path for delta in store.trees.diff(before.tree, self._state.tree)} if before else set()
            )
            found = {path for path in found & still_changed if not self.history.is_ignored(path)}
        return sorted(found)

    @cached_property
    def calls_with_git(self) -> dict[int, list[CallInterval]]:
        """The intervals in which each call changed git. Undone calls count too: an undo without --git leaves git."""
        return {call.seq: intervals for call in self.all_calls if (intervals := self.git_intervals_of(call))}

    def git_intervals_of(self, call: CallRow) -> list[CallInterval]:
        return authorship.git_intervals_of(self._store, call, self.history.present_for(call))

    @cached_property
    def git_work(self) -> GitWork:
        intervals = [interval for call_intervals in self.calls_with_git.values() for interval in call_intervals]
        return GitWork(self._root, self._store, intervals, self._state.git)

    def remaining_in_git(self) -> list[GitChange]:
        """Return the changes that would reverse what is left in git. Raise a GitError if git cannot be read."""
        return self.git_work.remaining()

    @property
    def has_run_a_push(self) -> bool:
        return any(_pushes(call) for call in self.calls if call.status != "failed")

    def pushed(self) -> list[str]:
        """Return the remote branches that the calls pushed to. Raise a GitError if git cannot be read."""
        if any(_pushes(call) for call in self.calls if call.seq in self.calls_with_git):
            return self.git_work.changed_remote_branches()
        return []

    def has_an_effect(self, within: str, *, with_git: bool, with_databases: bool) -> bool:
        """Return whether an undo of these calls has anything to take back or to report.

        `within` is a nested repository to which the question is limited, or "" for the whole root.
        """
        edits = [edit for edit in self.edits if nearest_covering(edit.delta.path, [within]) is not None]
        if any(self.reverse_edits(edits)):
            return True
        if within:
            return False
        if any(work.tables and (with_databases or (self.calls and not work.is_routine())) for work in self.databases):
            return True
        if (
            self.lost
            or (self.pruned and (self.calls or with_git))
            or self.running
            or self.background_writes
            or self._changed_a_bare_repository()
        ):
            return True
        return bool(self.calls or with_git) and self._may_have_an_effect_in_git()

    def _may_have_an_effect_in_git(self) -> bool:
        try:
            return bool(self.remaining_in_git() or self.pushed())
        except GitError:
            # Otherwise an undo would pass over this work, and take back earlier work that nobody asked for.
            return True

    def _changed_a_bare_repository(self) -> bool:
        return bool(self.repositories_touched[1].intersection(self._state.notes.repositories))

    @cached_property
    def repositories_touched(self) -> tuple[set[str], set[str]]:
        """The bare repositories, .jj and the like that these calls made, and those that they changed."""
        made: set[str] = set()
        changed: set[str] = set()
        find = self._store.trees.find
        for call in reversed(self.calls):
            for start, end, _ in intervals_of(self._store, call, self._state):
                for folder in {*start.notes.repositories, *end.notes.repositories}:
                    if find(start.tree, folder) is None and folder not in changed:
                        made.add(folder)
                    elif folder not in made and find(start.tree, folder) != find(end.tree, folder):
                        changed.add(folder)
        return made, changed
