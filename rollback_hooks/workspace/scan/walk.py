"""Find out what is on disk and what of it is wanted. No file's content is read here."""

import errno
import os
import stat
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from rollback_hooks.base.errors import RollbackError, WorkspaceError
from rollback_hooks.base.system import sqlite_files
from rollback_hooks.base.system.files import TEMPORARY_PREFIX, is_leftover
from rollback_hooks.base.system.paths import join, nearest_covering, split
from rollback_hooks.base.system.platforms import platform
from rollback_hooks.base.system.spelling import is_spelled_otherwise
from rollback_hooks.workspace.scan.busy_files import BusyFiles
from rollback_hooks.workspace.scan.cache import (
    DATABASE,
    IGNORED,
    KEY,
    NEEDS_A_CLOSER_LOOK,
    RACY,
    RECORD,
    RESCUED,
    STAT_KEY,
    TRAITS,
    UNWATCHABLE,
    CachedFile,
    Folder,
    stat_key,
)
from rollback_hooks.workspace.scan.index import Index
from rollback_hooks.workspace.scan.notes import Omission
from rollback_hooks.workspace.scan.policy import TELLING_NAMES, CaptureRules, InheritedRules, Policy
from rollback_hooks.workspace.scan.repositories import Repositories

Progress = Callable[[str, int, int | None], None]
"""A callback that gets what is going on, how much of it is done, and how much there is, if that is known."""

GONE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
"""The errors from opening a path that has vanished or changed type since it was listed."""


class Watching(Protocol):
    """A watcher that tells a scan where to look. It has to watch a folder from before that is listed."""

    def take(self) -> set[str] | None:
        """Return the paths that have changed since the last call, or None if they are unknown."""

    def look_again_at(self, paths: Collection[str]) -> None:
        """Have the next `take` return these paths, if their events could come late. The path "" means all."""

    def watch(self, folder: str) -> None: ...

    def watch_git(self, folder: str) -> None: ...

    def unwatch(self, folder: str) -> None: ...


class Walk:
    """One pass over the disk, which updates the index. A folder that changed is left without its `tree`."""

    def __init__(
        self,
        root: Path,
        rules: CaptureRules,
        repositories: Repositories,
        index: Index,
        progress: Progress,
        watching: Watching | None,
        busy: BusyFiles,
    ) -> None:
        self._watching = watching
        self._busy = busy
        self._progress = progress
        self._root = root
        self._rules = rules
        self._repositories = repositories
        self._policy = Policy(root, rules, repositories)
        self._index = index
        self.visited: set[str] = set()
        self.found_new_hard_link = False
        self.folder_stats: dict[str, os.stat_result] = {}

    def everything(self) -> None:
        self._descend([""])
        for path in self._index.folders.keys() - self.visited:
            self._remove(path)

    def only(self, reported: Iterable[str]) -> None:
        """Look again at these paths, and at all that is in those which are folders."""
        wanted = {path for event_path in reported if (path := self._nearest_known(event_path)) is not None}
        # After a rename by case the old name still finds the file, so only a listing tells what is there.
        wanted = {split(path)[0] if is_spelled_otherwise(f"{self._root}/{path}") else path for path in wanted}
        if "" in wanted:
            self.everything()
            return
        for path in wanted:
            above, name = split(path)
            folder = self._index.folders.get(above)
            if folder is None or nearest_covering(above, wanted) is not None:
                continue
            self.visited.add(above)
            folder.omitted.pop(name, None)
            was_folder, known = folder.folders.pop(name, None) is not None, folder.files.pop(name, None)
            self._look(folder, path, name, known, self._lstat(folder, f"{self._root}/{path}", name))
            if folder.files.get(name) != known:
                folder.tree = None
            if name in folder.folders:
                self._descend([path])
            elif was_folder:
                self._remove(path)

    def _nearest_known(self, path: str) -> str | None:
        """Return the path to look at for an event at `path`, or None if it lies in something that we leave out."""
        above = ""
        for depth, name in enumerate(names := path.split("/"), 1):
            folder = self._index.folders[above]
            if name in TELLING_NAMES and (depth == len(names) or _makes_repository(folder, above, names[depth - 1 :])):
                return above
            # Any entry at the top of an environment bears on how much of that folder is the environment's.
            if folder.closed == "unreadable" or (folder.scope.environment_mark and depth == len(names)):
                return above
            if folder.closed or name == ".git":
                return None
            above = join(above, name)
            if above not in self._index.folders:
                break
        return above

    def _descend(self, pending: list[str]) -> None:
        while pending:
            path = pending.pop()
            above, name = split(path)
            outer = self._index.folders[above].scope if path else self._policy.outermost
            old = self._index.folders.get(path) or Folder()
            folder = self._list(path, self._policy.approach(outer, path, name), old)
            if folder is None:
                del self._index.folders[above].folders[name]
                self._remove(path)
                continue
            if folder.files == old.files and folder.fingerprint == old.fingerprint:
                folder.tree, folder.subtrees = old.tree, old.subtrees
            folder.withheld, folder.stored_runs = old.withheld, old.stored_runs
            folder.access, folder.access_ctime = old.access, old.access_ctime
            for gone in old.folders.keys() - folder.folders.keys():
                self._remove(join(path, gone))
            self._index.folders[path] = folder
            self.visited.add(path)
            self._index.tally(path)
            self.check_count()
            self._progress("Looking for changes", len(self.visited), None)
            pending.extend(join(path, name) for name in folder.folders)

    def check_count(self) -> None:
        if self._index.file_count > self._rules.max_files:
            raise WorkspaceError(
                f"{self._root} has more than {self._rules.max_files:,} files to capture. "
                "Leave some out with [capture] exclude, or raise [capture] max_files."
            )

    def _list(self, path: str, scope: InheritedRules, old: Folder) -> Folder | None:
        if not self._policy.must_open(scope, path):
            if self._watching and not old.closed:
                self._watching.unwatch(path)
            return Folder(scope=scope, closed=scope.left_out)
        if self._watching:
            self._watching.watch(path)
        try:
            descriptor = os.open(f"{self._root}/{path}", os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                return self._list_open(path, descriptor, scope, old)
            finally:
                os.close(descriptor)
        except OSError as error:
            if error.errno in GONE:
                return None if path else Folder(scope=self._policy.enter(scope, path, ()))
            if not path:
                raise RollbackError(f"Cannot read {self._root}: {error.strerror}. Check its permissions.") from error
            return Folder(scope=scope, closed="unreadable")

    def _list_open(self, path: str, descriptor: int, scope: InheritedRules, old: Folder) -> Folder:
        names = os.listdir(descriptor)
        scope = self._policy.enter(scope, path, TELLING_NAMES.intersection(names))
        if not self._policy.must_open(scope, path):
            return Folder(scope=scope, closed=scope.left_out)
        folder = Folder(scope.fingerprint, scope=scope)
        same_rules, old_files, files = scope.fingerprint == old.fingerprint, old.files, folder.files
        lstat, pack = os.lstat, STAT_KEY.pack
        # This loop is the cost of a checkpoint without the service, so the common case calls nothing of ours.
        for name in names:
            try:
                found: os.stat_result | None = (s := lstat(name, dir_fd=descriptor))
            except OSError:
                found = self._lstat(folder, f"{self._root}/{join(path, name)}", name)
                self._look(folder, join(path, name), name, None, found)
                continue
            known = old_files.get(name)
            if (
                same_rules
                and known is not None
                and known[KEY] == pack(s.st_mode, s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino)
                and not known[TRAITS] & NEEDS_A_CLOSER_LOOK
            ):
                files[name] = known
            else:
                self._look(folder, join(path, name), name, known, found)
        return folder

    def _lstat(self, folder: Folder, disk_path: str, name: str) -> os.stat_result | None:
        try:
            return os.lstat(disk_path)
        except OSError as error:
            if error.errno not in GONE:
                folder.omitted[name] = Omission("unreadable")
            return None

    def _look(
        self, folder: Folder, path: str, name: str, known: CachedFile | None, found: os.stat_result | None
    ) -> None:
        if found is None:
            return
        if name == ".git":
            folder.omitted[name] = Omission("git")
            if self._watching and stat.S_ISDIR(found.st_mode):
                self._watching.watch_git(path)
        elif name.startswith(TEMPORARY_PREFIX) and not stat.S_ISDIR(found.st_mode):
            if is_leftover(name):
                with suppress(OSError):
                    os.unlink(f"{self._root}/{path}")
        elif stat.S_ISDIR(found.st_mode) and platform.is_only_in_the_cloud(found):
            folder.omitted[name] = Omission("in-cloud")
        elif stat.S_ISDIR(found.st_mode):
            folder.folders[name], self.folder_stats[path] = found.st_mode, found
        elif stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode):
            self._look_at_file(folder, path, name, known, found)
        else:
            folder.omitted[name] = Omission("special")

    def _look_at_file(
        self, folder: Folder, path: str, name: str, known: CachedFile | None, found: os.stat_result
    ) -> None:
        reason, ignored = self._policy.judge_file(folder.scope, path, name)
        if reason and not self._policy.is_rescued(folder.scope, path, reason):
            folder.omitted[name] = Omission(reason)
            return
        if name.endswith(sqlite_files.SIDECARS) and sqlite_files.is_sidecar_of_a_database(f"{self._root}/{path}"):
            folder.omitted[name] = Omission("sidecar")
            return
        key = stat_key(found)
        if found.st_size > self._rules.max_file_size:
            folder.omitted[name] = Omission("too-large", key.hex())
            return
        if reason is None:
            traits = IGNORED if ignored else 0
        else:
            # What git only may track counts towards the limit, or a build folder could fill the store.
            traits = RESCUED if self._repositories.tracks(folder.scope.top, path) else RESCUED | IGNORED
        if found.st_nlink > 1:
            traits |= UNWATCHABLE
            self.found_new_hard_link |= known is None or not known[TRAITS] & UNWATCHABLE
        if platform.is_only_in_the_cloud(found):
            # Moving a file to the cloud changes its ctime, but not what we have read of it.
            if known and known[RECORD] and STAT_KEY.unpack_from(known[KEY])[:3] == STAT_KEY.unpack_from(key)[:3]:
                folder.files[name] = key, known[RECORD], traits
            else:
                folder.omitted[name] = Omission("in-cloud", key.hex())
            return
        if known and known[TRAITS] & DATABASE:
            key += sqlite_files.pending_stamp(f"{self._root}/{path}").encode()
        if known and known[KEY] == key and not known[TRAITS] & RACY:
            folder.files[name] = key, known[RECORD], traits | known[TRAITS] & (UNWATCHABLE | DATABASE)
        elif known and traits == IGNORED and (copy := self._busy.copy_that_will_do(path, known, key)):
            folder.files[name] = copy
        else:
            folder.files[name] = key, None, traits

    def _remove(self, path: str) -> None:
        for removed in self._index.remove(path):
            self._repositories.leave(removed)
            if self._watching:
                self._watching.unwatch(removed)
            self.visited.discard(removed)


def _makes_repository(folder: Folder, path: str, rest: list[str]) -> bool:
    """Return whether the path is a new .git/HEAD. `git init` makes that after .git, and only it makes a top level."""
    return rest == [".git", "HEAD"] and folder.scope.top != path
