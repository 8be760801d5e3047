"""Each repository's .git as a tree: its refs, index, config and the like, and the names of its object files."""

import os
import re
import stat
import time
from contextlib import suppress
from pathlib import Path

from rollback_hooks.base.errors import GitError
from rollback_hooks.base.model.skip_reasons import SkipReason
from rollback_hooks.base.system import git, gitdir
from rollback_hooks.base.system.paths import parents, split
from rollback_hooks.workspace.scan import cache, lfs
from rollback_hooks.workspace.scan.cache import is_recent, stat_key
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.scan.policy import CaptureRules
from rollback_hooks.workspace.scan.read import LINK_MODE
from rollback_hooks.workspace.store import StoreTables, git_objects
from rollback_hooks.workspace.store.objects import digest_of
from rollback_hooks.workspace.store.trees import EMPTY, Entry, encode

# The rest is left out: other tools keep whole databases in there, and git itself rewrites FETCH_HEAD for nothing.
_WANTED = re.compile(
    r"HEAD|(MERGE|CHERRY_PICK|REVERT|REBASE)_HEAD|MERGE_(MSG|MODE|AUTOSTASH)|config(\.worktree)?|index|sharedindex\.\w+"
    r"|shallow|packed-refs|description|refs|reftable|logs|info|hooks|objects|modules|worktrees"
    r"|rebase-(merge|apply)|sequencer"
)
_ALSO_OF_A_WORKTREE = ("gitdir", "commondir", "locked")
_SHARED_BY_WORKTREES = re.compile(r"HEAD|config|shallow|packed-refs|refs|reftable|logs|info|hooks|objects|worktrees")
SHARED = ".rollback-hooks-repository"
SHARED_GIT = f"{SHARED}/.git"
"""The path at which a linked worktree's git tree has its repository, which lies outside the worktree."""
_CHANGES_WITH_A_REF = re.compile(rf"{re.escape(SHARED_GIT)}(/(refs|reftable|worktrees)(/.*)?)?")
_ATTEMPTS = 3
_OVER_BUDGET = "its objects cannot be hard-linked into the store, and copies exceed [capture] max_git_size"

_CachedEntry = tuple[bytes, tuple[int, int, bytes], bytes]
"""A stat key, the entry, and for an index the digest of what is staged."""


class GitState:
    """A reader that stores the repositories' files as a tree. Call it inside the scan's transaction."""

    def __init__(self, root: Path, store: StoreTables, rules: CaptureRules) -> None:
        self._root = root
        self._store = store
        self._rules = rules
        self._known: dict[str, _CachedEntry] = cache.unsealed(b"git", store.stat_cache.load_git()) or {}
        self._saved = self._known
        self._seen: dict[str, _CachedEntry] = {}
        self._exact = self._raced = False
        self._problems: dict[str, Skipped] = {}
        self._record: str | None = None
        """For a linked worktree, its own folder in the repository."""
        self._shared_folders: dict[str, bytes] = {}

    def has_shared_repository_changed(self) -> bool:
        """Return whether a worktree's repository has changed, which the worktree's watcher cannot see.

        Git renames each file into place, so the times of its folders tell.
        """
        with suppress(OSError):
            return any(stat_key(os.lstat(path)) != key for path, key in self._shared_folders.items())
        return True

    def _on_disk(self, path: str) -> str:
        if self._record and path.startswith(SHARED_GIT):
            return os.path.dirname(os.path.dirname(self._record)) + path.removeprefix(SHARED_GIT)
        return f"{self._root}/{path}"

    def capture(self, dot_gits: list[str], *, exact: bool) -> tuple[bytes | None, list[Skipped]]:
        """Return the git tree and its problems. Unless `exact`, an index that git only refreshed counts as
        unchanged.
        """
        self._exact = exact
        self._record = gitdir.find(self._root) if gitdir.is_linked_worktree(self._root) else None
        dot_gits = [*dot_gits, SHARED_GIT] if self._record else dot_gits
        for _ in range(_ATTEMPTS):
            self._seen, self._problems, self._raced, self._shared_folders = {}, {}, False, {}
            found = {path: entry for path in dot_gits if (entry := self._entry(path))}
            self._known = self._seen
            if not self._raced:
                break
        return self._joined(found) if found else None, list(self._problems.values())

    def save(self) -> None:
        if self._known != self._saved:
            self._store.stat_cache.put_git(cache.sealed(b"git", self._known))
            self._saved = self._known

    def _joined(self, entries: dict[str, Entry], folder_mode: int = stat.S_IFDIR | 0o755) -> bytes:
        """Return one tree that has each entry at its path."""
        inside: dict[str, list[bytes]] = {"": []}
        for path in sorted(
            {*entries, *(above for entry_path in entries for above in parents(entry_path))}, reverse=True
        ):
            entry = entries.get(path) or Entry(folder_mode, 0, self._store.trees.put(inside[path]))
            inside.setdefault(split(path)[0], []).append(encode(split(path)[1], *entry))
        return self._store.trees.put(inside[""])

    def _entry(self, path: str, objects: str | None = None) -> Entry | None:
        """Return the entry for a path in a repository. `objects` is the part of the path below an object folder."""
        now = time.time_ns()
        try:
            found = os.lstat(self._on_disk(path))
            is_plain_folder = stat.S_ISDIR(found.st_mode) and not objects
            if is_plain_folder and _CHANGES_WITH_A_REF.fullmatch(path):
                self._shared_folders[self._on_disk(path)] = b"" if is_recent(found, now) else stat_key(found)
            key, entry, staged = self._known.get(path) or (b"", (0, 0, b""), b"")
            is_stale_index = self._exact and staged
            if is_plain_folder or key != stat_key(found) or is_stale_index:
                made, now_staged = self._read(path, found, objects, Entry(*entry), staged)
                if made is None or is_plain_folder:
                    return made
                entry, staged = (made.mode, made.size, made.digest), now_staged
            trusted = not is_recent(found, now) and not self._raced and not self._problems
            self._seen[path] = stat_key(found) if trusted else b"", entry, staged
            return Entry(*entry)
        except (FileNotFoundError, NotADirectoryError):
            self._raced = True  # A `git gc` has moved it into a pack that may have been listed already.
        except PermissionError:
            self._problem(path, "unreadable", "cannot be read")
        return None

    def _problem(self, path: str, reason: SkipReason, detail: str) -> None:
        dot_git = path[: f"/{path}/".index("/.git/") + len(".git")].removeprefix(f"{SHARED}/")
        self._problems[dot_git] = Skipped(dot_git, reason, detail)

    def _read(
        self, path: str, found: os.stat_result, objects: str | None, before: Entry, staged_before: bytes
    ) -> tuple[Entry | None, bytes]:
        store, disk_path = self._store, self._on_disk(path)
        if stat.S_ISDIR(found.st_mode):
            records = self._object_files(path, objects) if objects else self._folder(path, objects)
            return Entry(found.st_mode, 0, store.trees.put(records)), b""
        if stat.S_ISLNK(found.st_mode):
            target = os.fsencode(os.readlink(disk_path))
            return Entry(LINK_MODE, len(target), store.objects.put(target)), b""
        if not stat.S_ISREG(found.st_mode) or found.st_size > self._rules.max_file_size:
            return None, b""
        with open(disk_path, "rb") as file:
            staged = _staged(split(disk_path)[0]) if path.endswith("/index") else b""
            # Git replaces its index, so the same inode means that `staged` speaks of the open file.
            if os.lstat(disk_path).st_ino != os.fstat(file.fileno()).st_ino:
                staged = b""
            if staged and staged == staged_before and not self._exact:
                return before, staged
            digest = store.objects.put_file(file)
            return Entry(found.st_mode, file.tell(), digest), staged

    def _folder(self, path: str, objects: str | None) -> list[bytes]:
        names = [name for name in os.listdir(self._on_disk(path)) if not name.endswith((".lock", ".sample"))]
        is_of_a_worktree = "commondir" in names and split(path)[0].endswith("/worktrees")
        is_git_folder = not is_of_a_worktree and (path.endswith(".git") or {"HEAD", "objects", "refs"} <= set(names))
        if objects is not None:
            # The packs are read last, because an object that leaves its fan-out folder meanwhile is in one by then.
            below = {name: name for name in sorted(names) if len(name) == 2 or name == "pack"}
            entries = {
                name: self._entry(f"{path}/{name}", below.get(name)) for name in (*below, *{"info"} & set(names))
            }
            return [encode(name, *entry) for name, entry in entries.items() if entry]
        has_lfs = is_git_folder and "lfs" in names
        if path == SHARED_GIT:
            names = list(filter(_SHARED_BY_WORKTREES.fullmatch, names))
        elif path == f"{SHARED_GIT}/worktrees":
            names = [os.path.basename(self._record or "")]
        if is_git_folder:
            # The objects are read last, so that they include all that the refs name.
            names = sorted(filter(_WANTED.fullmatch, names), key=lambda name: name == "objects")
        elif is_of_a_worktree:
            names = [name for name in names if name in _ALSO_OF_A_WORKTREE or _WANTED.fullmatch(name)]
        elif path.endswith("/objects/info"):
            names = [name for name in names if name == "alternates"]
        entries = {n: self._entry(f"{path}/{n}", "" if is_git_folder and n == "objects" else None) for n in names}
        if path.endswith("/reftable") and (tables := entries.get("tables.list")):
            # Git may have added a table between our listing of the folder and our reading of its list.
            listed = os.fsdecode(self._store.objects.read(tables.digest)).split()
            self._raced |= not all(entries.get(name) for name in listed)
        records = [encode(name, *entry) for name, entry in entries.items() if entry]
        if has_lfs and (lfs_folder := self._lfs_folder(path, records)):
            records.append(encode("lfs", *lfs_folder))
        return records

    def _lfs_folder(self, git_folder: str, other_records: list[bytes]) -> Entry | None:
        """Return a folder with the unpushed LFS objects. Git is asked only if the rest of the repository changed."""
        path, on_disk, now = f"{git_folder}/lfs", self._on_disk(git_folder), time.time_ns()
        if not os.path.isdir(f"{on_disk}/lfs/objects"):
            return None
        found = os.stat(f"{on_disk}/lfs/objects")
        key = digest_of(b"".join([stat_key(found), *sorted(other_records)]))
        known_key, entry, _ = self._known.get(path) or (b"", (0, 0, EMPTY), b"")
        if key != known_key:
            try:
                ids = lfs.unpushed_objects(on_disk)
            except GitError:
                self._problem(git_folder, "unreadable", "git cannot list its unpushed LFS objects")
                return None
            places = (f"objects/{object_id[:2]}/{object_id[2:4]}/{object_id}" for object_id in sorted(ids))
            objects = {
                place: self._object_file(f"{path}/{place}", f"lfs/{split(place)[1]}")
                for place in places
                if os.path.isfile(f"{on_disk}/lfs/{place}")
            }
            entry = found.st_mode, 0, self._joined(objects, found.st_mode)
        self._seen[path] = b"" if is_recent(found, now) or self._raced or self._problems else key, entry, b""
        return None if entry[2] == EMPTY else Entry(*entry)

    def _object_files(self, path: str, folder: str) -> list[bytes]:
        return [
            encode(leaf, *self._object_file(f"{path}/{leaf}", name))
            for leaf in os.listdir(self._on_disk(path))
            if git_objects.NAME.fullmatch(name := f"{folder}/{leaf}")
        ]

    def _object_file(self, path: str, name: str) -> Entry:
        if self._store.git_objects.keep(self._on_disk(path), name, self._rules.max_git_size):
            return git_objects.entry_for(name)
        self._problem(path, "git-limit", _OVER_BUDGET)
        return git_objects.entry_for(name, git_objects.LEFT_OUT)


def _staged(git_folder: str) -> bytes:
    """Return a digest of what is staged. `git status` rewrites the large index without changing this."""
    with suppress(GitError):
        if os.path.exists(f"{git_folder}/HEAD") and not any(
            n.startswith("sharedindex.") for n in os.listdir(git_folder)
        ):
            return digest_of(git.ask(git_folder, "--git-dir=.", "--work-tree=.", "ls-files", "--stage", "-v", "-z"))
    return b""
