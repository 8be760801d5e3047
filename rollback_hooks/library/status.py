"""What is protected, what is not, and why."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from rollback_hooks.base.model.effects import Effects, Touch
from rollback_hooks.base.model.home_files import secret_patterns
from rollback_hooks.base.system import gitdir, paths
from rollback_hooks.base.system.locations import LOOSE
from rollback_hooks.base.system.spelling import real_path
from rollback_hooks.history.home.recording import listed_files
from rollback_hooks.history.sessions.outside_paths import is_worth_saving
from rollback_hooks.history.sessions.reach import Reach
from rollback_hooks.library.databases import DatabaseStatus, list_databases
from rollback_hooks.library.probing import wired_agents
from rollback_hooks.workspace.scan.changes import work_changes
from rollback_hooks.workspace.scan.notes import REASONS, Skipped
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.scan.survey import is_scratch
from rollback_hooks.workspace.store.trees import EMPTY
from rollback_hooks.workspace.workspace import Workspace


@dataclass(frozen=True, slots=True)
class PathStatus:
    """The status of one path. It is `protected` if checkpoints capture it, and `saved` if the latest is current."""

    path: str
    protected: bool
    saved: bool
    reason: str | None
    detail: str


@dataclass(frozen=True, slots=True)
class GitStatus:
    """Git's share of the store. `linked_bytes` are shared with git and cost nothing; `own_bytes` use the budget."""

    protected: bool
    linked_bytes: int
    own_bytes: int
    budget_bytes: int


@dataclass(frozen=True, slots=True)
class Status:
    workspace: Path
    store: Path
    latest: str | None
    files: int
    bytes: int
    unsaved: int
    """The number of paths that differ from the latest checkpoint."""
    skipped: list[Skipped]
    """The paths that are not captured. If paths were named, only those within them are listed."""
    paths: list[PathStatus]
    git: GitStatus | None
    agents: list[str] = field(default_factory=list)
    """The hosts whose hooks take checkpoints here."""
    databases: list[DatabaseStatus] = field(default_factory=list)


def status(workspace: Workspace, named: list[str | os.PathLike[str]]) -> Status:
    agents = wired_agents(workspace)
    with workspace.present() as state:
        found = _status_of_files(workspace, state, named, agents)
    return found if named else replace(found, databases=list_databases(workspace, state))


def _status_of_files(
    workspace: Workspace, state: State, named: list[str | os.PathLike[str]], agents: list[str]
) -> Status:
    store = workspace.store
    latest = store.checkpoints.latest()
    saved = latest.tree if latest else EMPTY
    sizes = [entry.size for _, entry in store.trees.walk(state.tree) if not entry.is_folder]
    inside = [paths.relative(workspace.root, path) for path in named] or [""]
    of_git = [problem for problem in state.problems if problem.path.endswith(".git")]
    if gitdir.find(workspace.root) and not (workspace.root / ".git").is_dir():
        of_git.append(Skipped(".git", "git", "its history lies outside this workspace"))
    skipped = [omission for omission in state.notes.skipped() if omission.reason not in ("git", "sidecar")]
    skipped += of_git + _links_not_followed(workspace, state)
    git = GitStatus(not of_git, *store.git_objects.sizes(), workspace.rules.max_git_size) if state.git else None
    return Status(
        workspace.root,
        workspace.folder,
        latest.id if latest else None,
        len(sizes),
        sum(sizes),
        len(work_changes(store.trees.diff(saved, state.tree))),
        [omission for omission in skipped if paths.nearest_covering(omission.path, inside) is not None],
        [_of_path(workspace, state, saved, path) for path in named],
        git,
        agents,
    )


def _links_not_followed(workspace: Workspace, state: State) -> list[Skipped]:
    """Return the links to folders outside the project that are not saved before an opaque call."""
    links = [path for path, entry in workspace.store.trees.walk(state.tree) if entry.is_link]
    targets = {path: real_path(workspace.root / path) for path in links if (workspace.root / path).is_dir()}
    outside = {path: target for path, target in targets.items() if not paths.is_within(target, str(workspace.root))}
    if not outside or workspace.is_loose:
        return []
    reach = Reach(workspace.address, workspace.root, workspace.config)
    reach.sort_mentions([], secret_patterns(listed_files(workspace)))
    reach.count_loose()
    saved = [*reach.mentioned, *map(str, reach.opaque_in)]
    return [
        Skipped(path, "over-budget", "a link that lies too deep, or whose folder is too large or holds keys")
        for path, target in outside.items()
        if is_worth_saving(target) and not any(paths.is_within(target, folder) for folder in saved)
    ]


def _of_path(workspace: Workspace, state: State, saved: bytes, given: str | os.PathLike[str]) -> PathStatus:
    path, trees = paths.relative(workspace.root, given), workspace.store.trees
    if path is None or workspace.is_loose:
        return _of_outside_path(workspace, os.path.normpath(workspace.root / given))
    entry, kept = trees.find(state.tree, path), trees.find(saved, path)
    if entry is None and (omission := state.notes.omission(path)):
        return PathStatus(path, False, False, omission.reason, REASONS[omission.reason])
    if entry is None:
        detail = "not there; the latest checkpoint has it" if kept else "not there"
        return PathStatus(path, False, False, "missing", detail)
    detail = "as in the latest checkpoint" if entry == kept else "changed; the next checkpoint saves it"
    if entry.is_link:
        detail += "; the link, not what it leads to"
    return PathStatus(path or ".", True, entry == kept, None, detail)


def _of_outside_path(workspace: Workspace, path: str) -> PathStatus:
    """Return the status of an outside path, by asking what would happen if a call were about to remove it."""
    reach = Reach(workspace.address, workspace.root, workspace.config)
    reach.sort(Effects([Touch(path, "remove")]))
    reach.count_loose()
    if workspace.config.leaves_alone(Path(real_path(path))):
        return PathStatus(path, False, False, "left-alone", REASONS["left-alone"])
    if Path(path).is_fifo() or Path(path).is_socket():
        return PathStatus(path, False, False, "special", REASONS["special"])
    if reach.threats:
        return PathStatus(path, False, False, "outside", "cannot be saved, so a call that removes it is asked about")
    if LOOSE in reach.touches:
        return PathStatus(path, True, False, None, "a loose file, which is saved before each call that names it")
    if roots := reach.other_roots():
        return PathStatus(path, False, False, "outside", f"it belongs to {paths.abbreviate_home(roots[0])}; ask there")
    return PathStatus(
        path, False, False, "outside", "scratch, which is not saved" if is_scratch(path) else "can be rebuilt"
    )
