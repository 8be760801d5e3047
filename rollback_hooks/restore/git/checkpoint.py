"""Choose what puts each repository back to a checkpoint. Objects are only ever added."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from rollback_hooks.base.errors import Conflict, GitError, PreflightError
from rollback_hooks.base.system.paths import nearest_covering, split
from rollback_hooks.history.git.changes import WHOLE_REPOSITORY, GitChange
from rollback_hooks.history.git.git_trees import (
    GIT_SETTINGS,
    OVERWRITTEN_GIT_FILES,
    git_folders_in,
    missing_lfs_object,
)
from rollback_hooks.history.git.stored_repository import (
    OPERATION_REFS,
    GitFolder,
    refuse_if_index_is_locked,
    scratch_repository,
)
from rollback_hooks.restore.git import formats
from rollback_hooks.restore.git.plan import GitPlanBuilder
from rollback_hooks.restore.git.pointers import Pointers
from rollback_hooks.restore.git.refs import ref_changes
from rollback_hooks.workspace.scan.gitstate import SHARED
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store import StoreTables, git_objects
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.store.trees import EMPTY, Entry

_REF_FILES = ("HEAD", "packed-refs", "refs", "reftable", "logs", *OPERATION_REFS)


def add_repositories(
    builder: GitPlanBuilder, root: Path, state: State, target: CheckpointRow, within: Sequence[str]
) -> None:
    """Add the changes that put the repositories in `within` back to `target`. Call it in a transaction."""
    _RepositoryPolicy(builder, root, Pointers(root, builder.store, state, target)).choose(within)


class _RepositoryPolicy:
    def __init__(self, builder: GitPlanBuilder, root: Path, pointers: Pointers) -> None:
        self._builder = builder
        self._root = root
        self._pointers = pointers
        self._store = builder.store
        self._trees = builder.store.trees
        self._now, self._then = (_without_shared(builder.store, tree) for tree in (builder.now, builder.then))
        self._plan = builder.plan
        self._files = builder.files

    def choose(self, within: Sequence[str]) -> None:
        plan, find = self._plan, self._trees.find
        folders = [
            path for path in git_folders_in(self._store, self._then) if nearest_covering(path, within) is not None
        ]
        existing = [path for path in folders if all(find(self._now, f"{path}/{name}") for name in ("HEAD", "refs"))]
        self._choose_files(folders, existing, within)
        self._choose_pointers(folders)
        plan.skipped += self._pointers.unrestorable_history()
        unavailable = self._leave_out_missing_objects()
        for folder in folders:
            with scratch_repository(self._store, self._trees.subtree(self._then, folder), self._root / folder) as old:
                lacks = any(nearest_covering(path, [folder]) for path in unavailable)
                if lacks and not old.succeeds("rev-list", "--objects", "--quiet", "--all"):
                    raise PreflightError(
                        "missing-object", f"some objects of {folder} are neither there nor in the store"
                    )
                if folder not in existing:
                    plan.changes.append(GitChange(folder, WHOLE_REPOSITORY, None, old.head()))
                    continue
                self._plan_refs_and_config(folder, old)
            inside = (
                path.removeprefix(f"{folder}/") for path in self._files if nearest_covering(path, folders) == folder
            )
            self._builder.add_file_changes(folder, inside)
        came_back = [
            change.repository for change in self._builder.undone_changes or () if change.name == WHOLE_REPOSITORY
        ]
        plan.warnings += [f"{folder} came back, and stays." for folder in came_back]

    def _choose_files(self, folders: list[str], existing: list[str], within: Sequence[str]) -> None:
        undone = self._builder.undone
        earlier = self._trees.diff(undone.git_before or EMPTY, undone.git_after or EMPTY) if undone else []
        written = {path: new for path, _, new in earlier}
        for path, old, new in self._trees.diff(self._now, self._then):
            if ".git" not in path.split("/") or nearest_covering(path, within) is None:
                continue
            owner = nearest_covering(path, folders)
            inside = path.removeprefix(f"{owner}/")
            first = inside.partition("/")[0]
            if owner not in existing:
                chosen = old is None
            elif OVERWRITTEN_GIT_FILES.fullmatch(inside):
                chosen = undone is None or path in written
                if chosen and undone and first.startswith("config") and old != written[path]:
                    self._plan.conflicts.append(Conflict(path, "it has been changed since"))
            elif undone and path in written and GIT_SETTINGS.fullmatch(inside):
                chosen = old == written[path] or bool(old and old.is_folder)
            elif first == "lfs":
                # An object leaves the checkpoints when it is pushed, though it is still there.
                chosen = old is None and not (self._root / path).exists()
            elif first == "shallow":
                chosen = old is None and new is not None and not self._has_history_beyond(str(owner), new)
            elif first == "worktrees":
                record = "/".join([str(owner), *inside.split("/")[:2]])
                chosen = self._pointers.has_orphaned_worktree(record)
            else:
                chosen = old is None and first not in _REF_FILES
            if chosen:
                self._files[path] = new

    def _choose_pointers(self, folders: list[str]) -> None:
        for path in [
            path for path in self._files if split(path)[1] == ".git" and nearest_covering(path, folders) is None
        ]:
            if self._pointers.will_have_a_target(path, folders):
                self._plan.changes.append(GitChange(path, WHOLE_REPOSITORY, None, None))
            else:
                del self._files[path]

    def _has_history_beyond(self, folder: str, shallow: Entry) -> bool:
        """Return whether the clone has been deepened past this boundary. It must then not become shallow again."""
        boundary = self._store.objects.read(shallow.digest).decode(errors="replace").split()
        return GitFolder(self._root / folder).succeeds("rev-list", "--quiet", "--end-of-options", *boundary)

    def _leave_out_missing_objects(self) -> list[str]:
        """Return the object files that the store lacks. The repository may have their objects all the same."""
        objects = [path for path, new in self._files.items() if git_objects.is_git_object(new)]
        unavailable = {_stem(path) for path in objects if not self._store.git_objects.has(git_objects.name_in(path))}
        lacking = [path for path in objects if _stem(path) in unavailable]
        for path in lacking:
            del self._files[path]
        self._plan.skipped += map(missing_lfs_object, filter(git_objects.is_of_lfs, lacking))
        return lacking

    def _plan_refs_and_config(self, folder: str, old: GitFolder) -> None:
        refuse_if_index_is_locked(self._root, folder)
        if (self._root / folder / "BISECT_START").exists():
            self._plan.warnings.append(f"A bisect is under way in {folder}, and stays. `git bisect reset` ends it.")
        try:
            old.refs()
        except GitError as error:
            raise GitError(f"This git cannot read {folder} ({error}). Upgrade git, or leave out --git.") from None
        now, then = (self._trees.subtree(tree, folder) for tree in (self._now, self._then))
        stored, format_then = self._trees.entries(then), old.format_settings()
        # Git reads no repository whose config or HEAD is damaged, so those are then taken from the checkpoint.
        can_borrow = ("reftable" in stored) == ("reftable" in self._trees.entries(now))
        for borrowed in ((), ("config",), ("config", "HEAD")) if can_borrow else ((),):
            tree = self._trees.edit(now, {name: stored.get(name) for name in borrowed})
            with (
                suppress(GitError),
                scratch_repository(self._store, tree, self._root / folder, with_worktrees=True) as present,
            ):
                format_now = present.format_settings()
                formats.refuse_another_object_format(folder, format_now, format_then)
                busy = present.branches_of_linked_worktrees()
                changes = ref_changes(folder, present, old, self._builder.undone_changes, busy)
                break
        else:
            raise GitError(
                f"Git cannot read the refs in {folder}. Move that folder aside, and --git brings back all of it."
            )
        self._files |= {f"{folder}/{name}": stored.get(name) for name in borrowed}
        self._keep_format(folder, old, formats.settings_to_carry_over(format_now, format_then))
        if not formats.have_the_same_ref_format(format_now, format_then):
            self._skip_worktrees(folder)
        self._builder.add_ref_changes(folder, changes)

    def _keep_format(self, folder: str, old: GitFolder, settings: dict[str, str | None]) -> None:
        path = f"{folder}/config"
        if not settings or path not in self._files:
            return
        if stored := self._files.pop(path):
            content = old.config_with(settings)
            entry = Entry(stored.mode, len(content), self._store.objects.put(content))
            if entry != self._trees.find(self._now, path):
                self._files[path] = entry

    def _skip_worktrees(self, folder: str) -> None:
        detail = f"{folder} now has another format of refs. Move it aside, and --git brings back all of it"
        for path in [path for path in self._files if path.startswith(f"{folder}/worktrees/")]:
            del self._files[path]
            if split(path)[0] == f"{folder}/worktrees":
                self._plan.skipped.append(Skipped(path, "git", detail))


def _without_shared(store: StoreTables, tree: bytes) -> bytes:
    """Return the git tree without the repository of a linked worktree, which worktree.py plans."""
    return store.trees.edit(tree, {SHARED: None}) if store.trees.find(tree, SHARED) else tree


def _stem(path: str) -> str:
    """Return the name that a pack shares with its index. Neither of the two is of use alone."""
    return path.rpartition(".")[0] if "/pack/" in path else path
