"""The plan for git, and its builder. checkpoint.py, worktree.py and work.py choose what goes into it."""

import stat
from collections.abc import Iterable
from dataclasses import dataclass, field

from rollback_hooks.base.errors import Conflict
from rollback_hooks.base.system.paths import parents
from rollback_hooks.history.git.changes import STASH, GitChange
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.restores import RestoreRow
from rollback_hooks.workspace.store.trees import EMPTY, Entry

_NEW_FOLDER = Entry(stat.S_IFDIR | 0o755, 0, EMPTY)


@dataclass(slots=True)
class GitPlan:
    before: bytes = EMPTY
    after: bytes = EMPTY
    """The files to write are the difference between these two. Refs move through git, by `changes`."""
    changes: list[GitChange] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)


class GitPlanBuilder:
    """A plan in the making, from the git tree `now` towards `then`. For a redo, `undone` is the restore to reverse."""

    def __init__(
        self, store: StoreTables, now: bytes | None, then: bytes | None = None, undone: RestoreRow | None = None
    ) -> None:
        self.store = store
        self.now = now or EMPTY
        self.then = then or EMPTY
        self.undone = undone
        self.undone_changes = [GitChange(**change) for change in undone.details.git] if undone else None
        self.plan = GitPlan(self.now)
        self.files: dict[str, Entry | None] = {}
        """The entry to write at each path of the git tree. None deletes the path."""

    def left_by_undone(self, repository: str) -> dict[str, str | None]:
        """Return the value at which the undone restore left each ref or file that it changed in this repository."""
        return {change.name: change.new for change in self.undone_changes or () if change.repository == repository}

    def add_ref_changes(self, repository: str, changes: list[GitChange]) -> None:
        """Add the changes, with a conflict for each ref that has moved since the undone restore."""
        self.plan.changes += changes
        left_at = self.left_by_undone(repository)
        for change in changes:
            if change.name != STASH and left_at.get(change.name, change.old) != change.old:
                self.plan.conflicts.append(Conflict(f"{repository}/{change.name}", "it has moved since"))

    def add_file_changes(self, repository: str, paths: Iterable[str]) -> None:
        """Add one change for each top-level name among these paths, which are relative to the repository."""
        names = {path.partition("/")[0] for path in paths}
        self.plan.changes += [GitChange(repository, name, None, None) for name in sorted(names)]

    def build(self) -> GitPlan:
        """Return the plan. It also makes the missing folders above the files, with the modes that `then` has."""
        trees = self.store.trees
        above = {folder for path, entry in self.files.items() if entry for folder in parents(path)}
        missing = [folder for folder in above if not trees.find(self.now, folder)]
        folders = {folder: trees.find(self.then, folder) or _NEW_FOLDER for folder in missing}
        self.plan.after = trees.edit(self.now, folders | self.files)
        return self.plan
