"""A whole restore of an agent's own workspace leaves what the agent has learned since the checkpoint."""

import shlex

from rollback_hooks.base.strings import summarize_names
from rollback_hooks.base.system.paths import nearest_covering, parents
from rollback_hooks.restore.advice import revert_command
from rollback_hooks.restore.records import Goal
from rollback_hooks.workspace.scan.changes import visible_changes
from rollback_hooks.workspace.workspace import Workspace


def spare_memory(workspace: Workspace, goal: Goal) -> None:
    """Limit the goal so that it only adds missing files to the agent's memory and to other agents' workspaces."""
    is_whole = goal.within == [""] or (goal.kind == "revert" and goal.checkpoint is None and bool(goal.deltas))
    if not is_whole or goal.reverses:
        return
    hosts = workspace.plugins.hosts().values()
    for top, what in (memory for host in hosts for memory in host._memory_in(workspace.root).items()):
        spared = [delta for delta in goal.deltas if delta.old and nearest_covering(delta.path, [top])]
        if not spared:
            continue
        staying = {*(delta.path for delta in spared), *parents(top)}
        goal.deltas = [delta for delta in goal.deltas if delta.old is None or delta.path not in staying]
        command = (
            revert_command(workspace.root, workspace.store, goal.checkpoint, top)
            if goal.checkpoint
            else shlex.join(["git", "-C", str(workspace.root), "restore", "--source", goal.target, "--", top])
        )
        names = summarize_names([delta.path for delta in visible_changes(spared)] or [top], 3)
        goal.warnings.append(f"Left as it is, being {what}: {names}. To take that back too, run: {command}")
