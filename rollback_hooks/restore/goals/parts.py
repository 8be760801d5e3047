"""The roots that take part in a restore. The first is its lead, whose log gets the entry."""

from functools import partial

from rollback_hooks.base.errors import NotFoundError
from rollback_hooks.base.system import paths
from rollback_hooks.base.system.locations import Root
from rollback_hooks.base.system.paths import nearest_covering
from rollback_hooks.history.changes.work_across_roots import RootCalls, with_enclosing
from rollback_hooks.history.sessions.loose_scope import scope_of_calls
from rollback_hooks.restore.goals import selective, to_checkpoint
from rollback_hooks.restore.goals.agent_work import WorkGoal
from rollback_hooks.restore.goals.last_versions import before_latest_changes
from rollback_hooks.restore.records import Goal, Part, RestoreOptions
from rollback_hooks.workspace.scan.changes import notes_of
from rollback_hooks.workspace.scan.loose import Scope
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.store import owner_of
from rollback_hooks.workspace.store.restores import RestoreRow
from rollback_hooks.workspace.workspace import Workspace


def _with_here_in_order(here: Workspace, parts: list[Part], idle: Goal) -> list[Part]:
    """Return the parts with the lead first. `here` takes part even with nothing to do, so that `redo` works there."""
    is_nested = any(part.workspace in with_enclosing(here) for part in parts)
    if not parts or (here.has_store and not is_nested):
        parts = [*parts, Part(here, lambda _: idle, git=False, concerns_known_paths=True)]
    return sorted(parts, key=lambda part: (part.workspace.is_loose, part.workspace is not here))


def parts_of_work(
    here: Workspace, per_root: list[RootCalls], options: RestoreOptions, command: str, idle: Goal
) -> list[Part]:
    parts = []
    for workspace, work in per_root:
        found = (paths.relative(workspace.root, here.root / given) for given in options.only)
        only = [path for path in found if path is not None] if options.only else None
        # A root in which nothing happened, and which no call reached out of, has nothing to restore or to report.
        is_quiet = not any(
            call.may_have_an_effect or call.other_roots or workspace.store.databases.has_changed_in(call.seq)
            for call in work.calls
        )
        if workspace is here or not is_quiet:
            elsewhere = [root_calls for root_calls in per_root if root_calls.workspace is not workspace]
            find_goal = WorkGoal(workspace, work, options, only, command, elsewhere)
            parts.append(
                Part(workspace, find_goal, scope=scope_of_calls(workspace, work.calls), concerns_known_paths=True)
            )
    return _with_here_in_order(here, parts, idle)


def restore_to_redo(here: Workspace) -> tuple[Workspace, RestoreRow]:
    found = [(workspace, row) for workspace in with_enclosing(here) if (row := _next_to_redo(workspace, here))]
    if not found:
        raise NotFoundError("There is nothing to redo: no restore is left to reverse.")
    return max(found, key=lambda pair: pair[1].at)


def parts_of_redo(here: Workspace, *, force: bool) -> list[Part]:
    first, last = restore_to_redo(here)
    parts, pruned = [], []
    for root in [*map(Root.from_json, last.details.together)] or [first.address]:
        workspace = here.pool.get(root)
        row = workspace.store.restores.with_op_id(last.op_id) if owner_of(root.store) else None
        if row is None:
            pruned.append(Skipped(str(root.path), "pruned", "the state before that restore has been pruned"))
        elif not row.redone:
            scope = Scope(notes_of(workspace.store, workspace.store.checkpoints.get(row.safety)).scope)
            find_goal = partial(
                selective.redo, workspace, restore=row, force=force, pruned=pruned if workspace is first else []
            )
            parts.append(Part(workspace, find_goal, git=bool(row.git_after), scope=scope))
    return sorted(parts, key=lambda part: part.workspace is not first)


def _next_to_redo(workspace: Workspace, here: Workspace) -> RestoreRow | None:
    """Return the restore that `redo` reverses. That of an enclosing workspace must have changed `here`."""
    row, inside = workspace.store.restores.next_to_redo(), [paths.relative(workspace.root, here.root)]
    if (
        row
        and workspace is not here
        and not any(nearest_covering(change["path"], inside) for change in row.details.changes)
    ):
        return None
    return row


def parts_of_loose_revert(here: Workspace, loose: Workspace, name: str, wanted: list[str]) -> list[Part]:
    """Return the parts that revert loose paths. Only paths that the checkpoint scanned can be reverted."""
    target = loose.store.checkpoints.resolve(name)
    scope = notes_of(loose.store, target).scope
    known = [path for path in wanted if nearest_covering(path, scope)] + [
        path for path in scope if nearest_covering(path, wanted)
    ]
    for path in wanted:
        if not any(nearest_covering(known_path, [path]) for known_path in known):
            raise NotFoundError(f"{target.id} did not save /{path}. `rollback-hooks history PATH` lists its versions.")
    part = Part(loose, lambda state: to_checkpoint.to_checkpoint(loose, state, target, known), scope=Scope(known))
    return _with_here_in_order(here, [part], Goal("revert", [], None, calls=[]))


def parts_of_last_versions(here: Workspace, wanted: dict[Workspace, list[str]]) -> list[Part]:
    parts = [
        Part(workspace, partial(before_latest_changes, workspace, paths=inside), scope=Scope(inside))
        for workspace, inside in wanted.items()
    ]
    return _with_here_in_order(here, parts, Goal("revert", [], None, calls=[]))
