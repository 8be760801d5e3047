"""What one call did to each file, in all the roots that recorded it."""

import os
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from rollback_hooks.base.errors import RollbackError
from rollback_hooks.base.system import git
from rollback_hooks.base.system.locations import path_as_seen_from
from rollback_hooks.history.changes import authorship
from rollback_hooks.history.changes.authorship import Edit
from rollback_hooks.history.changes.busy_files import busy_among, is_a_database_that_it_names
from rollback_hooks.history.changes.unseen_effects import may_have_unseen_effects
from rollback_hooks.history.losses.names import name_of_commit
from rollback_hooks.history.sessions.loose_scope import scope_of_calls
from rollback_hooks.workspace.scan.changes import Change, as_change, notes_of, work_changes
from rollback_hooks.workspace.scan.patch import patch, skipped_line
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.restores import RestoreRow
from rollback_hooks.workspace.store.trees import Delta, is_same_entry
from rollback_hooks.workspace.workspace import Workspace


@dataclass(frozen=True, slots=True)
class FileSummary:
    root: Workspace
    path: str
    """The path, which is absolute if it lies outside the workspace that was asked."""
    deltas: tuple[Delta, ...]
    """The changes, oldest first. There are several only if someone else changed the file between two of the edits."""

    @property
    def change(self) -> Change:
        return as_change(Delta(self.path, self.deltas[0].old, self.deltas[-1].new))

    def patch(self) -> str:
        return "".join(patch(self.root.store.objects, delta._replace(path=self.path)) for delta in self.deltas)

    def patch_for_git(self) -> str:
        """Return the patch, or a note for a file outside the workspace: `git apply` refuses an absolute path."""
        if os.path.isabs(self.path):
            return os.fsdecode(skipped_line(self.path, "outside this workspace"))
        return self.patch()


def file_summaries(here: Workspace, root: Workspace, edits: Iterable[Edit]) -> list[FileSummary]:
    """Return one summary per changed file, sorted by path.

    `edits` are in the order of time. A file that the work made and removed again is left out.
    """
    runs: dict[str, list[Delta]] = {}
    for edit in edits:
        earlier = runs.setdefault(edit.delta.path, [])
        if earlier and is_same_entry(earlier[-1].new, edit.delta.old):
            earlier[-1] = earlier[-1]._replace(new=edit.delta.new)
        else:
            earlier.append(edit.delta)
    real = {path: [delta for delta in runs[path] if not is_same_entry(delta.old, delta.new)] for path in sorted(runs)}
    overall = [
        Delta(path, deltas[0].old or deltas[-1].old, deltas[-1].new or deltas[0].new)
        for path, deltas in real.items()
        if deltas
    ]
    return [
        FileSummary(root, path_as_seen_from(here.root, root.root, delta.path), tuple(real[delta.path]))
        for delta in work_changes(overall)
    ]


class RootFacts:
    """Cached facts about one root. Without `may_scan`, an open call is followed only up to the latest checkpoint."""

    def __init__(self, workspace: Workspace, *, may_scan: bool) -> None:
        self.workspace = workspace
        self.store = workspace.store
        self._may_scan = may_scan and self.store.database.writable
        self._scanned: State | None = None
        self._is_busy: dict[str, bool] = {}

    @cached_property
    def undone(self) -> dict[int, RestoreRow]:
        return authorship.undone_calls(self.store)

    @cached_property
    def partly_undone(self) -> dict[int, list[bytes]]:
        """The calls of which restores have taken back anything, each with the trees that those restores left."""
        found: dict[int, list[bytes]] = {}
        for restore in self.store.restores.not_reversed():
            for call in restore.details.calls if restore.kind != "redo" and restore.before != restore.after else ():
                found.setdefault(call, []).append(restore.after)
        return found

    @cached_property
    def _latest(self) -> State | None:
        latest = self.store.checkpoints.latest()
        return State(latest.tree, notes_of(self.store, latest), latest.notes, [], latest.git) if latest else None

    def present_for(self, call: CallRow) -> State | None:
        if call.status != "open" or call.owns == []:
            return None
        if not self._may_scan:
            is_behind = (latest := self.store.checkpoints.latest()) is None or latest.seq <= (call.before or 0)
            return None if is_behind or self.workspace.is_loose else self._latest
        if self._scanned is None or self.workspace.is_loose:
            with self.workspace.present(scope_of_calls(self.workspace, [call])) as self._scanned:
                pass
        return self._scanned

    def busy_paths(self, call: CallRow, edits: list[Edit]) -> set[str]:
        """Return the edited paths that a dev server may as well have written. A deletion is always the call's."""
        doubtful = [
            edit.delta for edit in edits if edit.delta.new and not edit.is_named and not edit.delta.only_folders
        ]
        doubtful = [delta for delta in doubtful if not is_a_database_that_it_names(self.store, call, delta)]
        if self._latest and (unknown := [delta for delta in doubtful if delta.path not in self._is_busy]):
            since = None if call.status in ("open", "interrupted") else call.before
            busy = busy_among(self.workspace.root, self.store, self._latest, unknown, since)
            self._is_busy |= {delta.path: delta.path in busy for delta in unknown}
        return {delta.path for delta in doubtful if self._is_busy.get(delta.path)}


_MOST_COMMITS = 100
_STATUS_NOTES = {
    "open": "has not ended: it is running, or was stopped",
    "background": "goes on in the background",
    "interrupted": "was interrupted",
    "abandoned": "never reported its end",
    "denied": "was denied",
    "failed": "failed",
}


class Commit(NamedTuple):
    hash: str
    subject: str


class CallInRoot:
    def __init__(self, facts: RootFacts, row: CallRow) -> None:
        self.facts = facts
        self.row = row
        self.root = facts.workspace
        self.is_damaged = False

    @cached_property
    def _all_edits(self) -> list[Edit]:
        try:
            return authorship.edits_of(self.facts.store, self.row, self.facts.present_for(self.row))
        except RollbackError:
            self.is_damaged = True
            return []

    @cached_property
    def busy(self) -> set[str]:
        return self.facts.busy_paths(self.row, self._all_edits)

    @cached_property
    def edits(self) -> list[Edit]:
        return [edit for edit in self._all_edits if edit.delta.path not in self.busy]

    @cached_property
    def is_pruned(self) -> bool:
        at = self.facts.store.checkpoints.at
        return self.row.has_changes and self.row.owns != [] and not (at(self.row.before) and at(self.row.after))

    @cached_property
    def changed_git(self) -> bool:
        _ = self._all_edits
        present = self.facts.present_for(self.row)
        return not self.is_damaged and bool(authorship.git_intervals_of(self.facts.store, self.row, present))

    @cached_property
    def commits(self) -> list[Commit]:
        """The call's commits, oldest first. A switch or a pull also moves HEAD, so only those made meanwhile count."""
        before, after = map(self.facts.store.checkpoints.at, (self.row.before, self.row.after))
        if not (before and after and after.head and before.head != after.head and self.changed_git):
            return []
        span = f"{before.head}..{after.head}" if before.head else after.head
        lines = git.ask_for_lines(
            self.root.root, "log", f"-n{_MOST_COMMITS}", "--no-show-signature", "--format=%ct %h %s", span, "--"
        )
        start, end = self.row.started // 10**9, (self.row.ended or time.time_ns()) // 10**9
        found = [f"{line} ".split(" ", 2) for line in reversed(lines) if line.partition(" ")[0].isdecimal()]
        return [Commit(short, subject.strip()) for at, short, subject in found if start <= int(at) <= end]

    @property
    def switched_to(self) -> str | None:
        before, after = map(self.facts.store.checkpoints.at, (self.row.before, self.row.after))
        return after.branch if before and after and before.branch != after.branch and self.changed_git else None

    @property
    def has_an_effect(self) -> bool:
        return bool(self.edits or self.is_pruned or self.changed_git)

    @property
    def is_undone(self) -> bool:
        """Whether the whole call is undone. An undo without --git leaves the call's commits."""
        if not authorship.is_undone(self.row, self.facts.undone):
            return False
        return self.facts.undone[self.row.seq].git_after is not None or not (self.commits or self.switched_to)


class CallSummary:
    """One call in all its roots. The first of `parts` is in the root nearest to the workspace that was asked."""

    def __init__(self, here: Workspace, parts: list[CallInRoot]) -> None:
        self._here = here
        self.parts = parts
        self.row = parts[0].row

    @cached_property
    def files(self) -> list[FileSummary]:
        return [file for part in self.parts for file in file_summaries(self._here, part.root, part.edits)]

    @property
    def subject(self) -> str:
        """The call's command, or the files that it named."""
        return self.row.command or ", ".join(self._path(part, path) for part in self.parts for path in part.row.paths)

    @property
    def commits(self) -> list[Commit]:
        return [commit for part in self.parts for commit in part.commits]

    @property
    def losses(self) -> list[str]:
        """The names of what the call destroyed that git cannot give back. A checkpoint has these."""
        found = []
        for part in self.parts:
            names, commits = part.row.loss or ([], [])
            found += [self._path(part, name.rstrip("/")) + ("/" if name.endswith("/") else "") for name in names]
            found += map(name_of_commit, commits)
        return found

    @property
    def not_saved(self) -> list[str]:
        """The paths that the call removed or overwrote, and that no checkpoint has."""
        ended = (part for part in self.parts if part.row.after is not None)
        return [self._path(part, item.path) for part in ended for item in part.row.uncaptured]

    @property
    def busy(self) -> list[str]:
        return [self._path(part, path) for part in self.parts for path in sorted(part.busy)]

    def _path(self, part: CallInRoot, path: str) -> str:
        return path_as_seen_from(self._here.root, part.root.root, path)

    @cached_property
    def notes(self) -> list[str]:
        """Phrases such as "was interrupted", for all that the call's files and commits do not show."""
        found = [_STATUS_NOTES[self.row.status]] if self.row.status in _STATUS_NOTES else []
        if self.row.task and self.row.status not in ("open", "background", "denied"):
            found.append("may have written more in the background")
        for part in self.parts:
            if part.is_pruned:
                found.append("changed something, but its checkpoints have been pruned")
            elif part.switched_to:
                found.append(f"switched to {part.switched_to}")
            elif part.changed_git and not part.commits:
                found.append("changed git's refs, index or settings")
            if part.is_damaged:
                found.append("cannot be read from the store; `verify` says why")
            if part.row.has_a_gap:
                found.append("got no checkpoint" if part.row.missed_start else "got no checkpoint of its end")
        return list(dict.fromkeys(found))

    @property
    def is_quiet(self) -> bool:
        """Whether there is nothing to show of the call, except that it failed or was denied."""
        if self.files or self.commits or self.losses or self.not_saved or self.busy:
            return False
        return all(note in (_STATUS_NOTES["failed"], _STATUS_NOTES["denied"]) for note in self.notes)

    @property
    def changed_nothing(self) -> bool:
        """Whether the call is known to have changed nothing."""
        return self.is_quiet and not any(may_have_unseen_effects(part.facts.store, part.row) for part in self.parts)
