"""Make a restore's plan, and refuse one that is not safe to carry out."""

from pathlib import Path

from rollback_hooks.base.errors import UsageError
from rollback_hooks.base.model.databases import is_on_a_server
from rollback_hooks.base.strings import summarize_names
from rollback_hooks.base.system import gitdir
from rollback_hooks.base.system.paths import nearest_covering
from rollback_hooks.history.changes.authorship import calls_taken_back_by, own_edits
from rollback_hooks.history.changes.nested import nested_edits
from rollback_hooks.history.sessions.running_calls import calls_that_may_run_us
from rollback_hooks.restore.advice import revert_command
from rollback_hooks.restore.git.checkpoint import add_repositories
from rollback_hooks.restore.git.plan import GitPlan, GitPlanBuilder
from rollback_hooks.restore.git.worktree import add_worktree
from rollback_hooks.restore.plan.agent_memory import spare_memory
from rollback_hooks.restore.plan.batches import reopen_items
from rollback_hooks.restore.plan.databases import plan_databases
from rollback_hooks.restore.plan.lockfiles import advice_on_lockfiles
from rollback_hooks.restore.plan.safety_filters import plan_files
from rollback_hooks.restore.plan.sparse_checkouts import left_out_of_checkpoint
from rollback_hooks.restore.records import Goal, Part, Plan, PlannedDatabase, RestoreOptions
from rollback_hooks.workspace.scan import state_message
from rollback_hooks.workspace.scan.changes import Change, visible_changes
from rollback_hooks.workspace.scan.ignored import IgnoredIn
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.store.trees import EMPTY
from rollback_hooks.workspace.workspace import Workspace
from rollback_hooks.workspace.write.preflight import is_as_planned


def make_plan(part: Part, options: RestoreOptions, from_the_service: bytes | None = None) -> Plan:
    """Return one root's plan, which serves the preview and the real run alike. Call it under the lock.

    A watcher is only a hint, so a plan from the service's state stands only if the disk agrees at each of its paths.
    """
    workspace = part.workspace
    if state := from_the_service and state_message.decode(workspace.store, from_the_service):
        plan = _plan_from(state, part, options)
        is_plain = (plan.deltas or not plan.calls) and not (plan.conflicts or plan.skipped or plan.goal.databases)
        if is_plain and is_as_planned(workspace.root, plan.deltas):
            return plan
    return _plan_from(workspace.scan(part.scope, everything=True, exact_git=options.git), part, options)


def _plan_from(state: State, part: Part, options: RestoreOptions) -> Plan:
    workspace = part.workspace
    root, store = workspace.root, workspace.store
    with store.transaction():
        goal = part.find_goal(state)
        if options.only and not goal.undoes_agent_work:
            raise UsageError("--only is for `undo --turn`, `--call` and `--session`. Use `revert ID PATH` instead.")
        spare_memory(workspace, goal)
        if goal.within == [""] and goal.checkpoint:
            _leave_nested_work_alone(workspace, state, goal, goal.checkpoint)
        plans_git = goal.work.lost_git or (options.git and not goal.undoes_agent_work)
        git = _plan_git(workspace, state, goal) if plans_git else goal.work.git or GitPlan()
    is_redo = goal.reverses is not None
    databases = plan_databases(workspace, state, goal, options)
    # With --git the sparse checkout goes back too. Without it, git would take those files for deleted.
    sparse = set() if options.git or is_redo else left_out_of_checkpoint(root, store, goal)
    clean = options.clean or is_redo or workspace.is_loose
    plan = plan_files(root, store, state, goal, clean=clean, force=options.force, not_checked_out=sparse)
    plan.git = git
    _add_databases(store, plan, databases)
    plan.skipped += git.skipped
    plan.warnings += git.warnings
    if not options.force:
        plan.conflicts += git.conflicts
    if not (options.git or options.commit or is_redo or goal.undoes_agent_work):
        plan.warnings += _warn_that_git_stays(root, goal)
    if options.skip_conflicts:
        _skip_conflicts(plan)
    plan.calls = calls_taken_back_by(store, state, goal.since, plan.deltas) if goal.calls is None else goal.calls
    if goal.kind == "undo":
        plan.warnings += _describe_authors(store, plan)
    plan.warnings += advice_on_lockfiles(root, plan.deltas)
    reopen_items(root, store, plan)
    plan.asked_by = next((call.session for call in calls_that_may_run_us(store)), None)
    return plan


def _add_databases(store: StoreTables, plan: Plan, databases: list[PlannedDatabase]) -> None:
    """Add the databases, without the closed files that a later filter has taken out. An open file is a change too."""
    written, is_ignored = {delta.path for delta in plan.deltas}, IgnoredIn(store, plan.state.tree, plan.state.notes)
    plan.databases = [database for database in databases if database.copy or database.change.name in written]
    names = [database.change.name for database in plan.databases if database.copy]
    plan.changes += [Change(name, "modified", is_ignored(name)) for name in names if not is_on_a_server(name)]


def _skip_conflicts(plan: Plan) -> None:
    """Turn the conflicts in files into skipped paths. Conflicts in git stay, since refs may depend on each other."""
    file_conflicts = [conflict for conflict in plan.conflicts if conflict not in plan.git.conflicts]
    plan.skipped += [Skipped(conflict.path, "conflict", conflict.reason) for conflict in file_conflicts]
    plan.conflicts = [conflict for conflict in plan.conflicts if conflict not in file_conflicts]


def _describe_authors(store: StoreTables, plan: Plan) -> list[str]:
    if not store.calls.newest(1):
        return []
    agent_paths = {edit.path for call in plan.calls for edit in own_edits(store, call)}
    tools = [f"{call.agent}'s {call.tool_name}" for call in plan.calls]
    lines = [f"This takes back the work of {summarize_names(list(dict.fromkeys(tools)))}."] if tools else []
    if others := [change.path for change in plan.changes if change.path not in agent_paths]:
        lines.append(
            f"This takes back changes that no agent is known to have made ({summarize_names(others, 3)}). "
            "`rollback-hooks undo --turn` keeps those, and takes back the agent's last turn."
        )
    return lines


def _leave_nested_work_alone(workspace: Workspace, state: State, goal: Goal, target: CheckpointRow) -> None:
    """Take out of the goal what a nested repository's own agent has done there. The rest of it goes back."""
    theirs = {
        nested.edit.path: nested for nested in nested_edits(workspace, state.notes, target.at) if nested.is_at_home
    }
    spared = visible_changes([delta for delta in goal.deltas if delta.path in theirs])
    goal.deltas = [delta for delta in goal.deltas if delta.path not in theirs]
    for top in sorted({theirs[delta.path].repository for delta in spared}):
        paths = [delta.path for delta in spared if theirs[delta.path].repository == top]
        agents = summarize_names(sorted({theirs[path].call.agent for path in paths}))
        command = revert_command(workspace.root, workspace.store, target, top)
        detail = f"{agents} works there, and changed {summarize_names(paths)}. To take that back too, run: {command}"
        goal.skipped.append(Skipped(top, "other-agent", detail))


def _plan_git(workspace: Workspace, state: State, goal: Goal) -> GitPlan:
    root, store, target = workspace.root, workspace.store, goal.work.lost_git or goal.checkpoint
    if target is None or not (goal.within or goal.reverses or goal.work.lost_git):
        raise UsageError("--git needs a whole checkpoint to go back to. Use it with `revert ID`.")
    within = goal.within or [""]
    builder = GitPlanBuilder(store, state.git, target.git, store.restores.at(goal.reverses))
    add_repositories(builder, root, state, target, within)
    if nearest_covering(".git", within) is not None:
        empties = store.trees.edit(state.tree, {delta.path: delta.new for delta in goal.deltas}) == EMPTY
        add_worktree(builder, root, empties=empties)
    return builder.build()


def _warn_that_git_stays(root: Path, goal: Goal) -> list[str]:
    then = goal.checkpoint
    if then is None or not then.head or gitdir.head(root).commit == then.head:
        return []
    what = f"HEAD has moved since, from {then.head[:7]}" if gitdir.find(root) else ".git is gone"
    advice = f" `revert {then.id} --git` restores it too." if then.git and goal.within else ""
    return [f"{what}, and git is left alone.{advice}"]
