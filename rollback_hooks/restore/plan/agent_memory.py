"""In an OpenClaw workspace, a whole restore takes back the mistake and not the day."""

import shlex

from rollback_hooks.base.strings import summarize_names
from rollback_hooks.base.system.paths import nearest_covering, parents
from rollback_hooks.hosts.openclaw import workspaces as openclaw_workspaces
from rollback_hooks.restore.advice import revert_command
from rollback_hooks.restore.records import Goal
from rollback_hooks.workspace.scan.changes import visible_changes
from rollback_hooks.workspace.workspace import Workspace


def spare_memory(workspace: Workspace, goal: Goal) -> None:
    """What is missing of the memory, and of other agents' workspaces, comes back. The rest of those stays."""
    is_whole = goal.within == [""] or (goal.kind == "revert" and goal.checkpoint is None and bool(goal.deltas))
    if not is_whole or goal.reverses or not openclaw_workspaces.is_a_workspace(workspace.root):
        return
    others = openclaw_workspaces.workspaces_inside(workspace.root)
    for top in (*openclaw_workspaces.MEMORY, *others):
        spared = [each for each in goal.deltas if each.old and nearest_covering(each.path, [top])]
        if not spared:
            continue
        staying = {*(each.path for each in spared), *parents(top)}
        goal.deltas = [each for each in goal.deltas if each.old is None or each.path not in staying]
        what = "another agent's workspace" if top in others else "the agent's memory"
        command = (
            revert_command(workspace.root, workspace.store, goal.checkpoint, top)
            if goal.checkpoint
            else shlex.join(["git", "-C", str(workspace.root), "restore", "--source", goal.target, "--", top])
        )
        names = summarize_names([each.path for each in visible_changes(spared)] or [top], 3)
        goal.warnings.append(f"Left as it is, being {what}: {names}. To take that back too, run: {command}")
