"""Find the parts of a restore that a running program is writing to.

A program keeps its data in many files, and has only some of them open at a time. So the unit that is left alone is the
outermost folder around the open file that git does not track.
"""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rollback_hooks.base.errors import GitError
from rollback_hooks.base.model import own_files
from rollback_hooks.base.strings import summarize_names
from rollback_hooks.base.system import gitdir
from rollback_hooks.base.system.open_files import OpenFiles, Writer, is_incidental, server_working_in
from rollback_hooks.base.system.paths import join, nearest_covering, parents, split
from rollback_hooks.workspace.scan.changes import visible_changes
from rollback_hooks.workspace.scan.ignored import IgnoredIn
from rollback_hooks.workspace.scan.notes import Notes, Skipped
from rollback_hooks.workspace.scan.repositories import TrackedPaths
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.trees import Delta

_PLACEHOLDER = re.compile(rb"\.gitkeep|\.keep|\.gitignore|\.gitattributes|readme(\.\w+)?", re.IGNORECASE)
"""The files that people track only to keep a data folder in the repository."""
_NOT_PART_OF_THEIR_FOLDER = ("rebuildable", "store", "worktree", "root", "left-alone", "agent-data")
_LARGEST_PID_FILE = 4096
_ANY_NEW_NAME = "a name that no rule spells out"


@dataclass(frozen=True, slots=True)
class InUse:
    """A file or a whole folder to leave alone. `cause` is None if it need not be reported, as for a swap file."""

    path: str
    cause: str | None
    held_back: tuple[str, ...] = ()
    """For a folder, the files in it that the restore would have changed."""

    def as_skipped(self, command: str) -> Skipped:
        """Return the report for this path. `command` is the one that makes the whole file or folder as it was."""
        if not self.held_back:
            return Skipped(self.path, "in-use", f"{self.cause}. Once it has stopped, run: {command}")
        return Skipped(
            self.path,
            "in-use",
            f"{self.cause}, so the whole folder is left alone, with {summarize_names(list(self.held_back), 3)}. "
            "`revert ID PATH` restores a single file now. The following takes back every change in the folder "
            f"since then, whoever made it, and deletes its new files. Once the program has stopped, run: {command}",
        )


def find_in_use(
    root: Path,
    store: StoreTables,
    tree: bytes,
    notes: Notes,
    deltas: Collection[Delta],
    named: Collection[str],
    *,
    force: bool = False,
) -> list[InUse]:
    """Return the files and folders in which the deltas would disturb a running program.

    `tree` and `notes` describe the present state. A path in `named` is judged apart from the folder around it.
    """
    return _Finder(root, store, tree, notes, named, force).find(deltas)


class _Finder:
    def __init__(
        self, root: Path, store: StoreTables, tree: bytes, notes: Notes, named: Collection[str], force: bool
    ) -> None:
        self._force = force
        self._root = root
        self._store = store
        self._tree = tree
        self._notes = notes
        self._named = set(named) - {""}
        self._is_ignored = IgnoredIn(store, tree, notes)
        self._open_files = OpenFiles(root)
        self._tracked: dict[str, TrackedPaths | None] = {}
        self._is_data: dict[str, bool] = {}

    def find(self, deltas: Collection[Delta]) -> list[InUse]:
        by_folder: dict[str | None, list[Delta]] = {}
        for delta in deltas:
            if not own_files.is_ours(delta.path):
                by_folder.setdefault(self._data_folder_around(delta), []).append(delta)
        found = []
        for folder, inside in by_folder.items():
            if folder and (cause := self._why_folder_is_in_use(folder, inside)):
                found.append(InUse(folder, cause, tuple(delta.path for delta in visible_changes(inside))))
            else:
                found += self._open_files_among(inside)
        return found

    def _data_folder_around(self, delta: Delta) -> str | None:
        """Return the outermost data folder around the delta, within the nearest repository and the named path."""
        top, named = (
            nearest_covering(delta.path, self._notes.excludes) or "",
            nearest_covering(delta.path, self._named) or "",
        )
        if self._notes.scope:
            # Of loose files, only what a call has named is ever looked at.
            named = nearest_covering(delta.path, self._notes.scope) or f"{delta.path}/"
        folders = [delta.path, *parents(delta.path)] if delta.only_folders else list(parents(delta.path))
        for folder in reversed(folders):
            if len(folder) > len(top) and len(folder) >= len(named) and self._is_data_folder(top, folder):
                return folder
        return None

    def _is_data_folder(self, top: str, folder: str) -> bool:
        if folder not in self._is_data:
            tracked = self._tracked_paths(top)
            paths = tracked.below(folder.removeprefix(f"{top}/")) if tracked else []
            sources = [path for path in paths if not _PLACEHOLDER.fullmatch(os.path.basename(path))]
            is_untracked = (
                not sources or self._is_ignored(folder, True) or self._tracks_only_settings(top, folder, sources)
            )
            self._is_data[folder] = is_untracked and not own_files.holds_records(folder)
        return self._is_data[folder]

    def _tracks_only_settings(self, top: str, folder: str, tracked: list[bytes]) -> bool:
        """Return whether git tracks only a few settings files in the folder, as is usual for a server's data."""
        if self._is_ignored(f"{folder}/{_ANY_NEW_NAME}"):
            return True
        entry = self._store.trees.find(self._tree, folder)
        names = self._store.trees.entries(entry.digest) if entry and entry.is_folder else {}
        lie_at_the_top = all(split(join(top, os.fsdecode(path)))[0] == folder for path in tracked)
        return lie_at_the_top and len(tracked) < len(names) / 4

    def _tracked_paths(self, top: str) -> TrackedPaths | None:
        if top not in self._tracked:
            self._tracked[top] = None
            with suppress(GitError):
                self._tracked[top] = TrackedPaths(self._root / top) if gitdir.find(self._root / top) else None
        return self._tracked[top]

    def _why_folder_is_in_use(self, folder: str, deltas: list[Delta]) -> str | None:
        def is_left_out(disk_path: str) -> bool:
            omission = self._notes.omitted.get(self._relative(disk_path))
            return omission is not None and omission.reason in _NOT_PART_OF_THEIR_FOLDER

        if not is_left_out(f"{self._root}/{folder}"):
            for writer in self._open_files.writers_in(f"{self._root}/{folder}", is_left_out):
                if self._is_trusted(writer):
                    return writer.describe(self._relative(writer.path))
        # A server whose files were all deleted has none open that could be found, but its pid file would come back.
        for path, _, new in deltas:
            if path.endswith(".pid") and new and new.is_file and new.size <= _LARGEST_PID_FILE:
                its_folder = split(path)[0]
                if server := server_working_in(self._root / its_folder, self._store.objects.read(new.digest)):
                    return f"{server} is still running in {its_folder}"
        return None

    def _open_files_among(self, deltas: list[Delta]) -> Iterator[InUse]:
        for delta in deltas:
            writer = self._open_files.writer_of_file_or_sidecar(f"{self._root}/{delta.path}")
            if writer and self._is_trusted(writer):
                cause = None if is_incidental(writer.path) else writer.describe(self._relative(writer.path))
                yield InUse(delta.path, cause)

    def _is_trusted(self, writer: Writer) -> bool:
        """Return whether to believe that the writer is active. --force, or naming the path, overrules a doubt."""
        is_named = nearest_covering(self._relative(writer.path), self._named) is not None
        return writer.certain or not (self._force or is_named)

    def _relative(self, disk_path: str) -> str:
        return disk_path.removeprefix(f"{self._root}/")
