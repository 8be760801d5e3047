"""Turn the workspace into a stored tree, at the cost of what changed since the last time."""

import shutil
import time
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from rollback_hooks.base.system.paths import join, nearest_covering, split
from rollback_hooks.workspace.scan import cache
from rollback_hooks.workspace.scan.access import access_tables, refresh_access
from rollback_hooks.workspace.scan.borrowing import HAS_BORROWED, CleanFiles, as_borrowed
from rollback_hooks.workspace.scan.busy_files import BusyFilePolicy, BusyFiles
from rollback_hooks.workspace.scan.cache import is_recent
from rollback_hooks.workspace.scan.gitstate import GitState
from rollback_hooks.workspace.scan.index import Index
from rollback_hooks.workspace.scan.notes import Notes, Omission, Skipped
from rollback_hooks.workspace.scan.policy import CaptureRules
from rollback_hooks.workspace.scan.read import FileReader, Unread, cost_of
from rollback_hooks.workspace.scan.repositories import SAVED_AS, Repositories
from rollback_hooks.workspace.scan.walk import Progress, Walk, Watching
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.trees import EMPTY, encode

_SAVE_EVERY = 1.0
_ATTEMPTS = 3
_FITS_ANYWAY = 1 << 20


@dataclass(frozen=True, slots=True)
class State:
    """The workspace at one moment. Its content is in the store, whether or not a checkpoint names it."""

    tree: bytes
    notes: Notes
    notes_digest: bytes
    problems: list[Skipped]
    git: bytes | None = None
    warnings: list[str] = field(default_factory=list)


class Scanner:
    """The scanner of one root. Call it in a transaction, unless the scan only serves to warm the cache."""

    def __init__(
        self,
        root: Path,
        store: StoreTables,
        rules: CaptureRules,
        progress: Progress,
        *,
        saves_cache: bool = True,
        watching: Watching | None = None,
    ) -> None:
        self._watching = watching
        self.busy_files = BusyFiles(root, store)
        self._saves_cache = saves_cache
        self._root = root
        self._store = store
        self._rules = rules
        self._progress = progress
        self._era: object = None
        self._era_of_this_scan: object = None
        self._index = Index({})
        self._repositories = Repositories(root, None)
        self._state: State | None = None
        self._unsettled: set[str] = set()
        self.largest_new_file: str | None = None
        self._withholding = True
        self._git: GitState | None = None
        self._dot_gits: list[str] = []
        self._git_found: tuple[bytes | None, list[Skipped]] = None, []

    def scan(
        self, reported: set[str] | None = None, *, exact_git: bool = False, busy_policy: BusyFilePolicy | None = None
    ) -> State:
        """Return the present state. Look at everything, or trust that nothing changed but the `reported` paths.

        With `busy_policy`, a busy file may be left at its last copy.
        """
        database, were_busy = self._store.database, self.busy_files.begin_scan(busy_policy)
        with database.lock():
            self._era_of_this_scan = era = self._present_era()
        if era != self._era:
            self._index, self._state, self._withholding = Index(cache.load(self._store)), None, True
            self._repositories = Repositories(self._root, database.get(SAVED_AS, self._store.root))
            self._git = GitState(self._root, self._store, self._rules)
            self._store.trees.forget()
        if self._state is None:
            reported = None
        elif reported is not None:
            reported = (
                reported | were_busy | self._unsettled | self._index.unwatchable() | self._repositories.changed_paths()
            )
        git_moved = exact_git or reported is None or any(".git" in path.split("/") for path in reported)
        self._era = None  # Should this scan fail, what we remember is half updated.
        clean_files = CleanFiles(self._root) if self._may_borrow() else None
        for _ in range(_ATTEMPTS):
            visited = self._walk(reported)
            has_borrowed = clean_files is not None and self._borrow(clean_files)
            self._read(visited)
            self._build(visited)
            if has_borrowed:
                # Without these rows the next process would read each file, and find it to differ from its placeholder.
                with self._store.transaction():
                    self._save()
                    database.set(HAS_BORROWED, self._index.folders[""].tree, self._store.root)
            if not self._unsettled:
                break
            reported = self._unsettled
        last, self._state = self._state, self._finish()
        if last is None or last.notes is not self._state.notes:
            dot_gits = [path for path, omission in self._state.notes.omitted.items() if omission.reason == "git"]
            git_moved, self._dot_gits = git_moved or dot_gits != self._dot_gits, dot_gits
        git_moved = git_moved or (self._git is not None and self._git.has_shared_repository_changed())
        # A folder that is replaced as a whole is reported by its own name alone.
        if self._git and (git_moved or any(nearest_covering(path, reported or ()) for path in self._dot_gits)):
            self._git_found = self._git.capture(self._dot_gits, exact=exact_git)
        self._era, (git, problems) = era, self._git_found
        problems = self._state.problems + problems
        return replace(self._state, git=git, problems=problems, warnings=self._repositories.warnings())

    def _may_borrow(self) -> bool:
        """Return whether this is a service's first scan of a large repository. Later trees have to be comparable."""
        is_first = self._watching is not None and self._state is None and self._store.checkpoints.latest() is None
        return is_first and CleanFiles.can_serve(self._root)

    def _borrow(self, clean_files: CleanFiles) -> bool:
        """Return whether any file has been borrowed. That needs git's objects to be safe in the store."""
        assert self._git is not None
        with self._store.transaction():
            git, problems = self._git.capture([".git"], exact=False)
            if git is None or problems or not clean_files.lend_to(self._index.folders):
                return False
            self._store.database.set(HAS_BORROWED, EMPTY, self._store.root)
            return True

    def ignored_databases(self) -> list[str]:
        """Return the SQLite files of the last scan that git ignores."""
        traits = cache.DATABASE | cache.IGNORED
        places = map(split, sorted(self._index.unwatchable()))
        files = {join(above, name): self._index.folders[above].files.get(name) for above, name in places}
        return [path for path, known in files.items() if known and known[cache.TRAITS] & traits == traits]

    def save(self) -> None:
        """Write the stat cache. Putting this off is safe: a stale row only makes a file be read again."""
        if self._era == self._present_era():
            self._save()

    def _present_era(self) -> object:
        """Return a value that changes whenever objects that we remember may have left the store."""
        return self._store.database.get("cache_epoch"), self._store.database.rollbacks

    def _save(self) -> None:
        database = self._store.database
        cache.save(self._store, self._index.folders, self._index.unsaved)
        self._index.unsaved.clear()
        if self._git:
            self._git.save()
        if (tracked := self._repositories.dump()) != database.get(SAVED_AS, self._store.root):
            database.set(SAVED_AS, tracked, self._store.root)

    def _walk(self, reported: set[str] | None) -> set[str]:
        """Return the folders whose files or subfolders may have changed."""
        started = time.time_ns()
        walk = Walk(
            self._root, self._rules, self._repositories, self._index, self._progress, self._watching, self.busy_files
        )
        if reported is not None:
            walk.only(reported)
            for path in walk.visited:
                self._index.tally(path)
            walk.check_count()
        # The other names of a newly linked file can change without an event, and may be anywhere.
        if reported is None or walk.found_new_hard_link:
            walk.everything()
        self._refresh_access(walk, started)
        return walk.visited | self._withhold() if walk.visited else set()

    def _withhold(self) -> set[str]:
        """Hold ignored files to their limit, and return the folders that this changes.

        The largest are left out first, since a .env matters more than a data set.
        """
        excess = self._index.ignored_size - self._rules.max_ignored_size
        if excess <= 0 and not self._withholding:
            return set()
        folders = self._index.folders
        ignored = [
            (cache.size_of(known), path, name)
            for path, folder in (folders.items() if excess > 0 else ())
            for name, known in folder.files.items()
            if known[cache.TRAITS] & cache.IGNORED
        ]
        withheld: dict[str, set[str]] = {}
        for size, path, name in sorted(ignored, reverse=True):
            if excess <= 0:
                break
            excess -= size
            if not self._repositories.tracks(folders[path].scope.top, join(path, name)):
                withheld.setdefault(path, set()).add(name)
        self._withholding = bool(withheld)
        changed = {path for path, folder in folders.items() if folder.withheld != withheld.get(path, set())}
        for path in changed:
            folders[path].withheld, folders[path].tree = withheld.get(path, set()), None
        return changed

    def _refresh_access(self, walk: Walk, started: int) -> None:
        """Read the access of what has changed. A change of owner, group or ACL moves the ctime, so it is noticed."""
        folders, busy = self._index.folders, [split(path) for path in self.busy_files.waiting]
        root_access, has_other_ids = folders[""].access.get(cache.ITSELF), False
        for path in sorted(walk.visited):
            folder, found = folders[path], walk.folder_stats.get(path)
            changed = [name for above, name in busy if above == path]
            if folder.tree is None:
                changed += (name for name, known in folder.files.items() if known[cache.RECORD] is None)
            is_unchanged = folder.tree and folder.access and found and found.st_ctime_ns == folder.access_ctime
            if is_unchanged and not (changed or has_other_ids or ".git" in folder.omitted):
                continue
            if found and found.st_ctime_ns != folder.access_ctime and not (folder.closed or is_recent(found, started)):
                folder.access_ctime = found.st_ctime_ns
                self._index.unsaved.add(path)
            if refresh_access(self._root, path, folder, changed):
                self._index.unsaved.add(path)
                self._index.access_changed = True
            has_other_ids = folders[""].access.get(cache.ITSELF) != root_access

    def _read(self, visited: set[str]) -> None:
        folders = self._index.folders
        stale = [path for path in sorted(visited) if folders[path].tree is None]
        unread: list[Unread] = [
            Unread(path, name, known)
            for path in stale
            for name, known in folders[path].files.items()
            if known[cache.RECORD] is None and name not in folders[path].withheld
        ]
        self._unsettled, unread = set(), self._those_that_fit(unread)
        reader = FileReader(self._root, self._store.objects, self.busy_files.stored_chunks())
        done, total, saved_at = 0, sum(map(cost_of, unread)), time.monotonic()
        with closing(reader.read(unread)) as batches:
            for batch in batches:
                for file, outcome in batch:
                    self._accept(file, outcome)
                    done += cost_of(file)
                self._progress("Saving files", done, total)
                # A first checkpoint can be long. Whatever stops it, the next one starts from here.
                if time.monotonic() - saved_at > _SAVE_EVERY:
                    with reader.turn:
                        with self._store.transaction():
                            if self._saves_cache and self._era_of_this_scan == self._present_era():
                                self._save()
                        self._store.database.keep_progress()
                    saved_at = time.monotonic()
        if unread and (borrowed_tree := self._store.database.get(HAS_BORROWED, self._store.root)):
            for path, name, _ in unread:
                if (known := folders[path].files.get(name)) and (record := known[cache.RECORD]):
                    record = as_borrowed(self._store, borrowed_tree, join(path, name), record)
                    folders[path].files[name] = known[cache.KEY], record, known[cache.TRAITS]
        for path in stale:
            self._index.tally(path)

    def _those_that_fit(self, unread: list[Unread]) -> list[Unread]:
        """Return the files that fit on the disk, so that one huge file does not cost the others their checkpoint.

        Each needs twice its size, since it is written to the WAL as well.
        """
        needed = 2 * sum(cache.size_of(file.seen) for file in unread)
        if needed < _FITS_ANYWAY:
            return unread
        room, by_size = (
            shutil.disk_usage(self._store.folder).free,
            sorted(unread, key=lambda file: cache.size_of(file.seen)),
        )
        self.largest_new_file = join(by_size[-1].folder, by_size[-1].name)
        while by_size and needed > room and (size := cache.size_of(by_size[-1].seen)) > _FITS_ANYWAY:
            file, needed = by_size.pop(), needed - 2 * size
            self._accept(file, Omission("no-room", file.seen[cache.KEY].hex()))
        return unread if len(by_size) == len(unread) else by_size

    def _accept(self, file: Unread, outcome: cache.CachedFile | Omission) -> None:
        path, name, _ = file
        folder = self._index.folders[path]
        self._index.unsaved.add(path)
        if not isinstance(outcome, Omission):
            folder.files[name] = outcome
            return
        del folder.files[name]
        folder.omitted[name] = outcome
        if outcome.reason == "changing":
            self._unsettled.add(join(path, name))

    def _build(self, visited: set[str]) -> None:
        """Store the tree of each folder that changed, and of those above it."""
        folders = self._index.folders
        affected: dict[str, set[str]] = {path: set() for path in visited}
        for path in visited:
            while path:
                path, name = split(path)
                names = affected.setdefault(path, set())
                if name in names:
                    break
                names.add(name)
        for path in sorted(affected, reverse=True):
            folder = folders[path]
            # A folder that only lies on the way keeps the records of its other folders.
            subtrees = {} if path in visited else dict(folder.subtrees)
            for name in folder.folders if path in visited else affected[path]:
                child = folders[join(path, name)]
                is_a_mount_point = not path and name in self._rules.mount_points and child.tree == EMPTY
                if child.tree and not child.closed and not is_a_mount_point:
                    subtrees[name] = encode(name, folder.folders[name], 0, child.tree)
                else:
                    subtrees.pop(name, None)
            if folder.tree is None or subtrees != folder.subtrees:
                files = folder.files
                if folder.withheld:
                    files = {name: known for name, known in files.items() if name not in folder.withheld}
                records = [record for _, record, _ in files.values() if record]
                folder.tree = self._store.trees.put([*records, *subtrees.values()], folder.stored_runs)
                folder.subtrees = subtrees
                self._index.unsaved.add(path)

    def _finish(self) -> State:
        tree = self._index.folders[""].tree
        assert tree is not None
        last = self._state
        omitted = last.notes.omitted if last and not self._index.omissions_changed else self._index.omitted()
        excludes, ignore_case = self._repositories.excludes(), self._repositories.tops_that_ignore_case()
        folder_access, file_access = (
            (last.notes.folder_access, last.notes.file_access)
            if last and not self._index.access_changed
            else access_tables(self._index.folders)
        )
        notes = Notes(
            omitted,
            excludes,
            ignore_case,
            self._index.repositories(),
            older_copies=dict(self.busy_files.waiting),
            folder_access=folder_access,
            file_access=file_access,
            root_mode=self._root.stat().st_mode if self._root.is_dir() else 0,
        )
        self._index.omissions_changed = self._index.access_changed = False
        if last and notes == last.notes:
            return State(tree, last.notes, last.notes_digest, last.problems)
        return State(tree, notes, self._store.objects.put(notes.encode()), notes.problems())
