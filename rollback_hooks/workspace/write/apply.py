"""Write a checked plan. Running it again after any interruption does the rest, and nothing twice."""

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from rollback_hooks.base.model.skip_reasons import SkipReason
from rollback_hooks.base.system.access import Access, describe_shortfall, read_access, set_access, without_group_rights
from rollback_hooks.base.system.files import (
    OF_THE_DISK,
    TEMPORARY_PREFIX,
    is_leftover,
    sync_path,
    sync_to_disk,
    temporary_name,
)
from rollback_hooks.base.system.folding import fold
from rollback_hooks.base.system.ownership import hand_over, make_folders
from rollback_hooks.base.system.paths import join, nearest_covering, parents, split
from rollback_hooks.base.system.sqlite_files import PAGE, stale_name
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.scan.walk import Progress
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.trees import EMPTY, Delta, Entry
from rollback_hooks.workspace.write.access import AccessPlan
from rollback_hooks.workspace.write.disk import Disk

NARROWED: SkipReason = "narrowed"
"""The reason given for a path that is back, but without some of the access that it had."""
MOST_SYNCS = 200
"""Beyond this many paths, one sync of the whole disk is quicker."""


class _UnsavedContentError(Exception):
    """The disk holds something that the safety checkpoint does not."""


class _OtherSpellingError(Exception):
    """The disk ignores case, and has something of this name in another spelling."""


def apply(
    root: Path,
    store: StoreTables,
    before: bytes,
    deltas: list[Delta],
    access: AccessPlan,
    progress: Progress = lambda *_: None,
    *,
    durable: bool = True,
) -> list[Skipped]:
    """Return the paths that could not be restored, or only more narrowly. If `durable`, all is on the disk by then."""
    if not deltas and durable:
        return []
    made = make_folders(root, 0o700 if access.root_mode else 0o777)
    syncs_each = durable and len(deltas) <= MOST_SYNCS
    with Disk(root) as disk:
        writer = _Writer(disk, store, access, progress, syncs_each)
        if access.root_mode:
            deltas = [Delta("", None, Entry(access.root_mode, 0, EMPTY)), *deltas]
        failed = writer.write(before, deltas)
        if syncs_each:
            writer.sync_folders(deltas)
            for folder in made:
                sync_path(folder.parent)
    if durable and not syncs_each:
        os.sync()
    return failed


def remove_temporary_files(root: Path, deltas: list[Delta]) -> None:
    """Remove the temporary files that an interrupted run on these paths has left."""
    with Disk(root) as disk:
        for path in {split(delta.path)[0]: delta.path for delta in deltas}.values():
            with suppress(OSError):
                folder, _ = disk.at(path)
                for name in os.listdir(folder):
                    if name.startswith(TEMPORARY_PREFIX) and is_leftover(name):
                        os.unlink(name, dir_fd=folder)


def _changes_kind(delta: Delta) -> bool:
    return delta.old is not None and (delta.new is None or delta.old.is_folder != delta.new.is_folder)


class _Writer:
    def __init__(
        self, disk: Disk, store: StoreTables, access: AccessPlan, progress: Progress, syncs_each: bool
    ) -> None:
        self._access = access
        self._disk = disk
        self._store = store
        self._progress = progress
        self._failed: dict[str, Skipped] = {}
        self._narrowed: dict[str, Skipped] = {}
        self._syncs_each = syncs_each
        self._respelled: set[str] = set()
        """The folded paths that go in one spelling and come in another."""

    def write(self, before: bytes, deltas: list[Delta]) -> list[Skipped]:
        going = {fold(part): part for path, _, new in deltas if not new for part in (path, *parents(path))}
        self._respelled = {fold(path) for path, old, _ in deltas if not old and going.get(fold(path), path) != path}
        read_only = self._read_only_folders(before, deltas)
        for delta in read_only:
            with suppress(OSError, _UnsavedContentError):  # If this matters, the writes inside will say so.
                self._open_up(delta.path)
        steps: list[tuple[Callable[[Delta], None], Delta]] = [
            *((self._remove, delta) for delta in reversed(deltas) if _changes_kind(delta)),
            *((self._put, delta) for delta in deltas if delta.new),
        ]
        folders = {delta.path: delta for delta in (*read_only, *deltas)}
        # Modes come last and from the inside out, since one may forbid all writing below it.
        for _, delta in sorted(folders.items(), reverse=True):
            if delta.new and delta.new.is_folder:
                steps.append((self._set_mode, delta))
        for done, (step, delta) in enumerate(steps, 1):
            self._attempt(step, delta)
            self._progress("Restoring", done, len(steps))
        return [skipped for _, skipped in sorted((self._narrowed | self._failed).items())]

    def sync_folders(self, deltas: list[Delta]) -> None:
        """Sync the changed folders, since a rename, a removal or a new mode is on the disk only after that."""
        folders = {split(delta.path)[0] for delta in deltas}
        for path in sorted(folders.union(delta.path for delta in deltas if delta.new and delta.new.is_folder)):
            with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                folder, name = self._disk.at(path)
                sync_path(name, folder)

    def _read_only_folders(self, before: bytes, deltas: list[Delta]) -> list[Delta]:
        """Return the folders above the deltas that were read-only when the plan was made."""
        above = sorted({folder for delta in deltas for folder in parents(delta.path)})
        found = ((path, self._store.trees.find(before, path)) for path in above)
        return [Delta(path, e, e) for path, e in found if e and e.is_folder and ~e.mode & stat.S_IRWXU]

    def _attempt(self, step: Callable[[Delta], None], delta: Delta) -> None:
        if delta.path in self._failed:
            return
        try:
            step(delta)
        except _UnsavedContentError:
            detail = "left alone, as no checkpoint holds what is there now"
            self._failed[delta.path] = Skipped(delta.path, "changed", detail)
        except _OtherSpellingError:
            detail = f"this disk takes it for {self._disk.spelling_of(delta.path)}, which stays"
            self._failed[delta.path] = Skipped(delta.path, "blocked", detail)
        except OSError as error:
            if error.errno in OF_THE_DISK:
                raise
            blocker = nearest_covering(delta.path, self._failed)
            detail = f"{blocker} could not be restored" if blocker else error.strerror or str(error)
            self._failed[delta.path] = Skipped(delta.path, "unwritable", detail)

    def _remove(self, delta: Delta) -> None:
        path, old, new = delta
        assert old is not None
        # An interrupted run may have put the new spelling there already.
        if nearest_covering(fold(path), self._respelled) is not None and self._disk.spelling_of(path) != path:
            return
        there = self._disk.entry(path, old, new)
        if there is None or (new and (there == new or (there.is_folder and new.is_folder))):
            return
        folder, name = self._disk.at(path)
        if old.is_folder and there.is_folder:
            os.rmdir(name, dir_fd=folder)
        elif there == old:
            self._drop_sidecars(path, old)
            os.unlink(name, dir_fd=folder)
        else:
            raise _UnsavedContentError

    def _put(self, delta: Delta) -> None:
        path, old, new = delta
        assert new is not None
        folder, name = self._disk.at(path)
        if new.is_folder:
            if self._disk.status(path) is None:
                os.mkdir(name, 0o700, dir_fd=folder)
                hand_over(name, folder)
                # What is made inside inherits the group and the default ACL from here.
                self._set_folder_access(path, stat.S_IRWXU | new.mode & stat.S_ISGID)
            elif fold(path) in self._respelled and self._disk.is_spelled_otherwise(path):
                # The other spelling could not be removed, since it holds what no restore deletes.
                os.rename(split(self._disk.spelling_of(path))[1], name, src_dir_fd=folder, dst_dir_fd=folder)
                if self._disk.is_spelled_otherwise(path):
                    raise _OtherSpellingError
            self._open_up(path)
            return
        temporary = temporary_name()
        try:
            new = self._create(temporary, path, new)
            # The disk is checked last, to leave the least time for an edit that the rename would destroy.
            there = self._disk.entry(path, old, new)
            if there and not old and self._disk.is_spelled_otherwise(path):
                raise _OtherSpellingError
            if there != new:
                if there not in (None, old):
                    raise _UnsavedContentError
                if there:
                    self._drop_sidecars(path, there)
                if new.size % PAGE == 0 and self._disk.is_database(join(split(path)[0], temporary)):
                    self._set_sidecars_aside(path)
                os.rename(temporary, name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(temporary, dir_fd=folder)

    def _drop_sidecars(self, path: str, present: Entry) -> None:
        """Remove a database's sidecars. The main file first gets every row, so an interruption leaves it whole."""
        if path in self._disk.corrupt:
            self._set_sidecars_aside(path)
        if present.size % PAGE or not self._disk.is_database(path):
            return
        folder, name = self._disk.at(path)
        if self._disk.has_pending_rows(path):
            self._create(temporary := temporary_name(), path, present, keeps_access=True)
            os.rename(temporary, name, src_dir_fd=folder, dst_dir_fd=folder)
        for sidecar in self._disk.sidecar_names(path):
            with suppress(FileNotFoundError):
                os.unlink(sidecar, dir_fd=folder)

    def _set_sidecars_aside(self, path: str) -> None:
        """Rename a database's sidecars. No checkpoint holds them, and SQLite would replay them into the new file."""
        folder, _ = self._disk.at(path)
        for sidecar in self._disk.sidecar_names(path):
            with suppress(FileNotFoundError):
                os.rename(sidecar, stale_name(sidecar), src_dir_fd=folder, dst_dir_fd=folder)

    def _create(self, temporary: str, path: str, entry: Entry, *, keeps_access: bool = False) -> Entry:
        """Write a temporary file beside `path`, and return its entry, whose mode may be narrower."""
        access = (None if keeps_access else self._access.known.get(path)) or self._disk.access(path, entry)
        folder, _ = self._disk.at(path)
        if entry.is_link:
            os.symlink(self._store.objects.read(entry.digest), temporary, dir_fd=folder)
            hand_over(temporary, folder)
            return entry
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as file:
            file.writelines(self._store.objects.stream(entry.digest))
            file.flush()
            hand_over(temporary, folder)
            self._disk.copy_attributes(path, file.fileno())
            self._set_access(file.fileno(), path, entry.mode, access)
            if self._syncs_each:
                sync_to_disk(file.fileno())
            return entry._replace(mode=os.fstat(file.fileno()).st_mode) if path in self._narrowed else entry

    def _set_access(self, descriptor: int, path: str, mode: int, access: Access | None) -> None:
        safe_mode = without_group_rights(mode) if path in self._access.doubtful else mode
        shortfall = set_access(descriptor, access or read_access(descriptor), safe_mode)
        if safe_mode != mode:
            shortfall = describe_shortfall("no checkpoint has its group", mode, safe_mode)
        self._narrowed.pop(path, None)
        if shortfall:
            self._narrowed[path] = Skipped(path or ".", NARROWED, shortfall)

    def _open_up(self, path: str) -> None:
        mode = self._folder_mode(path)
        if ~mode & stat.S_IRWXU:
            folder, name = self._disk.at(path)
            os.chmod(name, stat.S_IMODE(mode) | stat.S_IRWXU, dir_fd=folder)

    def _set_mode(self, delta: Delta) -> None:
        assert delta.new is not None
        if self._folder_mode(delta.path) != delta.new.mode or delta.path in self._access.known:
            self._set_folder_access(delta.path, delta.new.mode)

    def _set_folder_access(self, path: str, mode: int) -> None:
        folder, name = self._disk.at(path)
        descriptor = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
        try:
            self._set_access(descriptor, path, mode, self._access.known.get(path))
        finally:
            os.close(descriptor)

    def _folder_mode(self, path: str) -> int:
        found = self._disk.status(path)
        if found is None or not stat.S_ISDIR(found.st_mode):
            raise _UnsavedContentError
        return found.st_mode
