"""A whole restore of an agent's own workspace leaves what the agent has learned since the checkpoint."""

import shlex

from rollback_hooks.base.strings import summarize_names
from rollback_hooks.base.system.paths import nearest_covering, parents
from rollback_hooks.restore.advice import revert_command
from rollback_hooks.restore.records import Goal
from rollback_hooks.workspace.scan.changes import visible_changes
from rollback_hooks.workspace.workspace import Workspace


def spare_memory(workspace: Workspace, goal: Goal) -> None:
    """What is missing of the memory, and of other agents' workspaces, comes back. The rest of those stays."""
    is_whole = goal.within == [""] or (goal.kind == "revert" and goal.checkpoint is None and bool(goal.deltas))
    if not is_whole or goal.reverses:
        return
    hosts = workspace.plugins.hosts().values()
    for top, what in (memory for host in hosts for memory in host._memory_in(workspace.root).items()):
        spared = [each for each in goal.deltas if each.old and nearest_covering(each.path, [top])]
        if not spared:
            continue
        staying = {*(each.path for each in spared), *parents(top)}
        goal.deltas = [each for each in goal.deltas if each.old is None or each.path not in staying]
        command = (
            revert_command(workspace.root, workspace.store, goal.checkpoint, top)
            if goal.checkpoint
            else shlex.join(["git", "-C", str(workspace.root), "restore", "--source", goal.target, "--", top])
        )
        names = summarize_names([each.path for each in visible_changes(spared)] or [top], 3)
        goal.warnings.append(f"Left as it is, being {what}: {names}. To take that back too, run: {command}")
