"""Take out of a goal whatever would lose something, and say what was taken out."""

import stat
from dataclasses import replace
from pathlib import Path

from rollback_hooks.base.model import own_files
from rollback_hooks.base.model.skip_reasons import SkipReason
from rollback_hooks.base.strings import summarize_names
from rollback_hooks.base.system import gitdir, sqlite_files
from rollback_hooks.base.system.folding import fold
from rollback_hooks.base.system.paths import nearest_covering, parents, split
from rollback_hooks.base.system.spelling import ignores_case
from rollback_hooks.restore.advice import revert_command
from rollback_hooks.restore.plan.host_settings import has_the_usual_shape, settings_to_restore
from rollback_hooks.restore.plan.in_use import find_in_use
from rollback_hooks.restore.records import Goal, Plan
from rollback_hooks.workspace.databases.stored_files import is_a_database
from rollback_hooks.workspace.log.branches import is_committed_only_elsewhere
from rollback_hooks.workspace.log.own_text import with_text_of
from rollback_hooks.workspace.scan.busy_files import describe_older_copy
from rollback_hooks.workspace.scan.changes import as_change, notes_of, visible_changes
from rollback_hooks.workspace.scan.ignored import IgnoredIn
from rollback_hooks.workspace.scan.notes import PROBLEMS, REASONS, Skipped
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.trees import EMPTY, Delta, Entry, is_same_entry
from rollback_hooks.workspace.write.disk import Disk

_NEW_FOLDER = Entry(stat.S_IFDIR | 0o755, 0, EMPTY)


def plan_files(
    root: Path, store: StoreTables, state: State, goal: Goal, *, clean: bool, force: bool, not_checked_out: set[str]
) -> Plan:
    """Return the plan for the goal's files, without the changes that would lose something.

    `not_checked_out` has the tracked files that a sparse checkout had left out of the goal's checkpoint.
    """
    return _Planner(root, store, state, goal).make_plan(clean, force, not_checked_out)


class _Planner:
    def __init__(self, root: Path, store: StoreTables, state: State, goal: Goal) -> None:
        self._root = root
        self._store = store
        self._state = state
        self._goal = goal
        self._then = notes_of(store, goal.checkpoint) if goal.checkpoint else state.notes
        self._tree_then = goal.checkpoint.tree if goal.checkpoint else state.tree
        self._rules = (
            IgnoredIn(store, state.tree, state.notes),
            IgnoredIn(store, self._tree_then, self._then),
        )
        self._deltas = {delta.path: delta for delta in goal.deltas}
        self._staying = {path for path, omission in state.notes.omitted.items() if omission.reason != "sidecar"}
        self._kept: list[str] = []
        self._skipped: dict[str, Skipped] = {}
        self._conflicts = goal.conflicts
        self._warnings: list[str] = []
        self._untouched: set[str] = set()
        """The files and folders that are left alone as a whole. Paths inside them are not reported."""

    def make_plan(self, clean: bool, force: bool, not_checked_out: set[str]) -> Plan:
        self._spare_repositories()
        self._spare_our_own_files(clean)
        self._bring_back_text_of_the_log()
        self._spare_what_was_not_checked_out(not_checked_out)
        self._spare_from_deletion(clean)
        self._spare_what_is_in_use(force)
        self._spare_uncaptured()
        self._delete_stale_sidecars()
        self._provide_parent_folders()
        self._spare_nonempty_folders()
        self._report_uncaptured()
        self._report_older_copies()
        deltas = sorted(self._deltas.values(), key=lambda delta: delta.path)
        changes = [as_change(delta, self._ignored(delta)) for delta in visible_changes(deltas)]
        changes = [replace(change, uncertain=change.path in self._goal.work.uncertain) for change in changes]
        skipped = [self._skipped[path] for path in sorted(self._skipped)]
        return Plan(
            self._goal,
            self._state,
            deltas,
            changes,
            kept=sorted(self._kept),
            skipped=skipped + self._goal.skipped,
            conflicts=list(self._conflicts),
            warnings=self._goal.warnings + self._warnings + self._goal.work.obstacles,
        )

    def _ignored(self, delta: Delta) -> bool:
        return any(ignored(delta.path, delta.only_folders) for ignored in self._rules)

    def _now(self, path: str) -> Entry | None:
        return self._store.trees.find(self._state.tree, path)

    def _leave(self, path: str) -> None:
        if self._deltas.pop(path).old:
            self._staying.add(path)

    def _skip(self, path: str, reason: SkipReason, detail: str) -> None:
        self._leave(path)
        self._skipped[path] = Skipped(path, reason, detail)

    def _leave_whole(self, paths: set[str]) -> None:
        self._untouched |= paths
        for path in [path for path in self._deltas if nearest_covering(path, paths) is not None]:
            self._leave(path)
        self._kept = [path for path in self._kept if nearest_covering(path, paths) is None]
        self._conflicts = [conflict for conflict in self._conflicts if nearest_covering(conflict.path, paths) is None]

    def _revert_command(self, path: str) -> str:
        return revert_command(self._root, self._store, self._goal.checkpoint or self._goal.target, path)

    def _spare_repositories(self) -> None:
        """Leave repositories alone: none is rewound or deleted file by file. A partly deleted one only gains files."""
        present = set(self._state.notes.repositories)
        folders = present.union(self._then.repositories)
        overwritten = [path for path, old, _ in self._deltas.values() if old and not old.is_folder]
        overwritten += [conflict.path for conflict in self._conflicts]
        # A file that has taken a repository's place is an ordinary file.
        spared = present | {
            folder for path in overwritten if (folder := nearest_covering(split(path)[0], folders)) is not None
        }
        changed = {nearest_covering(path, spared) for path in (*self._deltas, *overwritten)}
        self._leave_whole(spared)
        for folder in sorted(spared & changed):
            self._report_repository(folder)

    def _report_repository(self, folder: str) -> None:
        detail = "is left alone"
        if folder and self._store.trees.find(self._tree_then, folder):
            detail += (
                f". To get it back as it was, move it out of the workspace and run: {self._revert_command(folder)}"
            )
        was_named = any(nearest_covering(path, [folder]) is not None for path in self._goal.within or () if path)
        if was_named or not folder or folder not in self._state.notes.repositories:
            self._skipped[folder] = Skipped(folder or ".", "repository", f"a repository, which {detail}")
        else:
            since = "has changed since" if folder in self._then.repositories else "is new"
            self._warnings.append(f"The repository {folder} {since}, and {detail}")

    def _spare_what_is_in_use(self, force: bool) -> None:
        """Leave alone what a running program writes to. Such a file is reported as in use, and not as a conflict."""
        conflicting = [Delta(conflict.path, entry := self._now(conflict.path), entry) for conflict in self._conflicts]
        # The last copy of a busy file may equal the goal's, while the file itself does not.
        busy = (
            path
            for path in self._state.notes.older_copies
            if nearest_covering(path, self._goal.within or ()) is not None
        )
        conflicting += (Delta(path, entry := self._now(path), entry) for path in busy if path not in self._deltas)
        state, deltas = self._state, [*self._deltas.values(), *conflicting]
        found = find_in_use(
            self._root, self._store, state.tree, state.notes, deltas, self._goal.within or (), force=force
        )
        self._leave_whole({in_use.path for in_use in found})
        for in_use in found:
            if in_use.cause:
                self._skipped[in_use.path] = in_use.as_skipped(self._revert_command(in_use.path))

    def _spare_our_own_files(self, clean: bool) -> None:
        """Restore the log, our settings and our skill only where they are missing, and in their newest version."""
        versions = self._store.own_versions
        newest, wiring = versions.newest(), versions.wiring()
        for path, old, new in list(self._deltas.values()):
            is_ours_now, was_ours = (versions.is_ours(path, entry, wiring) for entry in (old, new))
            if (is_ours_now or was_ours) and not own_files.is_ours(path):
                with_hooks = list(filter(None, [old if is_ours_now else None, newest.get(path)]))
                self._keep_our_entries(self._deltas[path], with_hooks, clean)
            elif is_ours_now:
                self._leave(path)
            elif was_ours:
                if path in newest and not self._is_log_of_another_branch(path):
                    self._deltas[path] = Delta(path, old, newest[path])
                else:
                    self._leave(path)
        later = versions.newest(since=self._goal.since)
        for path, entry in newest.items():
            is_wanted = nearest_covering(path, self._goal.within or ()) is not None
            is_wanted = is_wanted or path in dict(self._goal.work.earlier_logs)
            if is_wanted and (path in later or path in own_files.LOG_FILES) and self._now(path) is None:
                if self._is_log_of_another_branch(path):
                    continue
                self._deltas[path] = Delta(path, None, entry)
                if not own_files.is_ours(path) and (then := self._store.trees.find(self._tree_then, path)):
                    self._keep_our_entries(Delta(path, None, then), [entry], clean)

    def _bring_back_text_of_the_log(self) -> None:
        """Add to the log what people had written in it, if the work took that or the log is named."""
        named = [path for path in self._goal.within or () if path]
        logs = (path for path in sorted(own_files.LOG_FILES) if nearest_covering(path, named) is not None)
        of_the_target = [(path, self._store.trees.find(self._tree_then, path)) for path in logs]
        for path, earlier in (*self._goal.work.earlier_logs, *of_the_target):
            present = self._deltas[path].new if path in self._deltas else self._now(path)
            if present and (whole := with_text_of(self._store.objects, earlier, present)) != present:
                self._deltas[path] = Delta(path, self._now(path), whole)

    def _is_log_of_another_branch(self, path: str) -> bool:
        """Return whether only another branch has this log file. An untracked copy would block a switch to it."""
        is_from_before = self._store.trees.find(self._tree_then, path) is not None
        was_on_this_branch = self._goal.checkpoint and self._goal.checkpoint.branch == gitdir.head(self._root).branch
        git_changes = self._goal.work.git.changes if self._goal.work.git else []
        is_its_own = is_from_before and (was_on_this_branch or any(change.name == "HEAD" for change in git_changes))
        return path in own_files.LOG_FILES and not is_its_own and is_committed_only_elsewhere(self._root, path)

    def _keep_our_entries(self, delta: Delta, with_hooks: list[Entry], clean: bool) -> None:
        """Restore a host's file with our hooks kept. `with_hooks` has the versions that have them, latest first."""
        path, old, new = delta
        if new is None and not clean and self._ignored(delta):
            return
        entry = settings_to_restore(self._store.objects, delta, with_hooks)
        if entry != old:
            self._deltas[path] = Delta(path, old, entry)
        elif new and not has_the_usual_shape(self._store.objects, old):
            self._skip(path, "wiring", "left alone, as our hooks cannot be told from the rest of it")
        else:
            self._leave(path)

    def _spare_what_was_not_checked_out(self, not_checked_out: set[str]) -> None:
        spared = sorted(path for path, _, new in self._deltas.values() if new is None and path in not_checked_out)
        for path in spared:
            self._leave(path)
        if spared:
            self._warnings.append(
                f"The sparse checkout left out {summarize_names(spared)} at the time, so that stays as it is now. "
                "`git restore PATH` discards changes there, and --git narrows the checkout again."
            )

    def _spare_from_deletion(self, clean: bool) -> None:
        # Where the disk ignores case, a file that comes back in another spelling replaces this one.
        coming = (delta.path for delta in self._deltas.values() if delta.old is None)
        replaced = set(map(fold, coming)) if ignores_case(self._root) else set()
        moved = self._moved_by_the_agent()
        for delta in [delta for delta in self._deltas.values() if delta.new is None]:
            is_kept = (
                not clean and self._ignored(delta) and fold(delta.path) not in replaced and delta.path not in moved
            )
            if is_kept or self._then.omission(delta.path):
                self._leave(delta.path)
                if not delta.only_folders:
                    self._kept.append(delta.path)

    def _moved_by_the_agent(self) -> set[str]:
        """Return the new files whose content goes back to where it came from, and the folders above them."""
        deltas = self._deltas.values() if self._goal.undoes_agent_work else ()
        returning = {new.digest for _, old, new in deltas if new and new.size and old is None}
        files = [path for path, old, new in deltas if new is None and old and old.is_file and old.digest in returning]
        return {*files, *(folder for path in files for folder in parents(path))}

    def _spare_uncaptured(self) -> None:
        """Leave alone the paths that the scan passed over, since the safety checkpoint does not hold them."""
        with Disk(self._root) as disk:
            for path, _, new in list(self._deltas.values()):
                if new is None or (omission := self._state.notes.omission(path)) is None:
                    continue
                try:
                    there = disk.entry(path, new)
                except OSError:
                    # A folder that we may not enter opens up once its mode is back; the writer checks again.
                    if path not in self._state.notes.omitted or new.is_folder:
                        continue
                    there = Entry(0, 0, b"")
                if there is None or (there.is_folder and new.is_folder and there.mode != new.mode):
                    continue
                if is_same_entry(there, new):
                    self._deltas.pop(path)
                else:
                    why = REASONS[omission.reason]
                    self._skip(path, omission.reason, f"left alone, as no checkpoint holds what is there ({why})")

    def _delete_stale_sidecars(self) -> None:
        """Delete the sidecars of each restored database, since SQLite would apply another version's WAL to it."""
        for path in [path for path, _, new in self._deltas.values() if is_a_database(self._store, new)]:
            for ending in sqlite_files.SIDECARS:
                stale = self._now(sidecar := path + ending)
                if stale and stale.is_file and sqlite_files.starts_like_a_sidecar(ending, self._start_of(stale)):
                    self._deltas[sidecar] = Delta(sidecar, stale, None)
                    self._kept = [kept for kept in self._kept if kept != sidecar]

    def _start_of(self, entry: Entry) -> bytes:
        return next(self._store.objects.stream(entry.digest))

    def _provide_parent_folders(self) -> None:
        """Plan the folders above each path that is written, and skip the path if a file is in their place."""
        ready = {""}
        for path, _, new in sorted(self._deltas.values(), key=lambda delta: delta.path):
            if new is None or split(path)[0] in ready:
                continue
            for above in reversed([folder for folder in parents(path) if folder not in ready]):
                if not self._provide_folder(above):
                    self._skip(path, "blocked", f"{above} is not a folder")
                    break
                ready.add(above)

    def _provide_folder(self, path: str) -> bool:
        planned = self._deltas.get(path)
        if planned and planned.new:
            return planned.new.is_folder
        now = self._now(path)
        if now and now.is_folder:
            self._deltas.pop(path, None)
        elif path in self._skipped or (now and not planned):
            return False
        elif (omission := self._state.notes.omission(path)) is None or omission.reason == "rebuildable":
            then = self._store.trees.find(self._tree_then, path)
            self._deltas[path] = Delta(path, now, then if then and then.is_folder else _NEW_FOLDER)
        return True

    def _spare_nonempty_folders(self) -> None:
        in_use = {above for path in self._staying for above in parents(path)}
        for path, old, new in sorted(self._deltas.values(), key=lambda delta: delta.path, reverse=True):
            if not (old and old.is_folder) or (new and new.is_folder):
                continue
            inside = (f"{path}/{name}" for name in self._store.trees.entries(old.digest))
            if path not in in_use and all(child in self._deltas for child in inside):
                continue
            if new:
                self._skip(path, "blocked", "a folder is in its place, with files that must not be deleted")
            else:
                self._leave(path)

    def _report_older_copies(self) -> None:
        given_up = [path for path, omission in self._then.omitted.items() if omission.reason == "given-up"]
        if given_up and self._goal.undoes_agent_work:
            self._warnings.append(
                f"Left as it is, since its version of then was given up for space: {summarize_names(given_up)}."
            )
        for path, copied_at in self._then.older_copies.items():
            if path in self._deltas and self._deltas[path].new == self._store.trees.find(self._tree_then, path):
                self._warnings.append(describe_older_copy(path, copied_at))

    def _report_uncaptured(self) -> None:
        """Report the files that either side could not capture, unless they are known to be unchanged."""
        then, now = self._then.omitted, self._state.notes.omitted
        for path, omission in (now | then).items():
            if omission.reason not in PROBLEMS or nearest_covering(path, self._goal.within or ()) is None:
                continue
            if nearest_covering(path, self._untouched) is not None:
                continue
            unchanged = omission.stamp and then.get(path) == now.get(path)
            if not unchanged and (path in then or self._store.trees.find(self._tree_then, path) is None):
                detail = f"not captured, so left alone ({REASONS[omission.reason]})"
                self._skipped.setdefault(path, Skipped(path, omission.reason, detail))
