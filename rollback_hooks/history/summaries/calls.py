"""What one call did to each file, in all the roots that recorded it."""

import os
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from rollback_hooks.base.model.databases import DatabaseChange, is_on_a_server
from rollback_hooks.base.system import git
from rollback_hooks.base.system.locations import path_as_seen_from
from rollback_hooks.history.changes.authorship import Edit
from rollback_hooks.history.changes.change_set import ChangeSet
from rollback_hooks.history.changes.databases import DatabaseWork, work_by_database
from rollback_hooks.history.changes.unseen_effects import may_have_unseen_effects
from rollback_hooks.history.losses.names import name_of_commit
from rollback_hooks.workspace.databases.stored_files import patch_with_tables
from rollback_hooks.workspace.scan.changes import Change, as_change, work_changes
from rollback_hooks.workspace.scan.patch import skipped_line
from rollback_hooks.workspace.store.calls import CallRow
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
        return "".join(patch_with_tables(self.root.store, delta._replace(path=self.path)) for delta in self.deltas)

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


def database_summary(here: Workspace, root: Workspace, work: DatabaseWork) -> DatabaseChange:
    name = work.name if is_on_a_server(work.name) else path_as_seen_from(here.root, root.root, work.name)
    return DatabaseChange(name, work.tables)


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
    """One call's part of a change set."""

    def __init__(self, change_set: ChangeSet, row: CallRow) -> None:
        self._change_set = change_set
        self.history = change_set.history
        self.row = row
        self.root = self.history.workspace

    @cached_property
    def edits(self) -> list[Edit]:
        return self._change_set.edits_of(self.row)

    @property
    def busy(self) -> set[str]:
        written = {edit.delta.path for edit in self.history.readable_edits_of(self.row) if edit.delta.new}
        return written & self._change_set.busy

    @cached_property
    def databases(self) -> list[DatabaseWork]:
        """The call's part of the work on each database, unless that looks like a server's own writes."""
        shown = {work.name for work in self._change_set.all_databases if work.tables and not work.is_routine()}
        edits = [edit for edit in self._change_set.database_edits_of(self.row) if edit.name in shown]
        return [work for work in work_by_database(self.history, edits) if work.tables]

    @property
    def has_a_database_left(self) -> bool:
        return any(not self.history.has_undone_database(self.row, work.name) for work in self.databases)

    @property
    def is_damaged(self) -> bool:
        return not self.history.readable_edits_of(self.row) and self.row.seq in self.history.damaged

    @cached_property
    def is_pruned(self) -> bool:
        return self.history.is_pruned(self.row)

    @cached_property
    def changed_git(self) -> bool:
        return not self.is_damaged and bool(self._change_set.git_intervals_of(self.row))

    @cached_property
    def commits(self) -> list[Commit]:
        """The call's commits, oldest first. A switch or a pull also moves HEAD, so only those made meanwhile count."""
        before, after = map(self.history.store.checkpoints.at, (self.row.before, self.row.after))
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
        before, after = map(self.history.store.checkpoints.at, (self.row.before, self.row.after))
        return after.branch if before and after and before.branch != after.branch and self.changed_git else None

    @property
    def has_an_effect(self) -> bool:
        return bool(self.edits or self.is_pruned or self.changed_git or self.databases)

    @property
    def is_undone(self) -> bool:
        """Whether the whole call is undone. An undo without --git leaves the call's commits."""
        if not self.history.is_undone(self.row) or self.has_a_database_left:
            return False
        return self.history.undone[self.row.seq].git_after is not None or not (self.commits or self.switched_to)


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
    def databases(self) -> list[DatabaseChange]:
        return [database_summary(self._here, part.root, work) for part in self.parts for work in part.databases]

    @property
    def losses(self) -> list[str]:
        """The names of what the call destroyed that git cannot give back. A checkpoint has these."""
        found = []
        for part in self.parts:
            names, commits = part.row.loss or ([], [])
            names = [name for name in names if all(name != item.path for item in part.row.uncaptured)]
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
        return path if is_on_a_server(path) else path_as_seen_from(self._here.root, part.root.root, path)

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
        if self.files or self.databases or self.commits or self.losses or self.not_saved or self.busy:
            return False
        return all(note in (_STATUS_NOTES["failed"], _STATUS_NOTES["denied"]) for note in self.notes)

    @property
    def changed_nothing(self) -> bool:
        """Whether the call is known to have changed nothing."""
        return self.is_quiet and not any(may_have_unseen_effects(part.history.store, part.row) for part in self.parts)
