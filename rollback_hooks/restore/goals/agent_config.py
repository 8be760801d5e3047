"""Restore an agent's config together with the checkpoint that saved it."""

from rollback_hooks.base.system.files import read_if_present
from rollback_hooks.base.system.locations import LOOSE
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.restore.advice import revert_command
from rollback_hooks.restore.goals import to_checkpoint
from rollback_hooks.restore.records import Goal, Part
from rollback_hooks.workspace.scan.changes import notes_of
from rollback_hooks.workspace.scan.loose import Scope
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.store.objects import digest_of
from rollback_hooks.workspace.store.trees import Entry
from rollback_hooks.workspace.workspace import Workspace


def _config_checkpoint(workspace: Workspace, checkpoint_id: str | None) -> tuple[Workspace, CheckpointRow | None]:
    loose = workspace.pool.loose()
    return loose, loose.store.checkpoints.with_id(checkpoint_id) if loose.has_store else None


def part_for_config(workspace: Workspace, target: CheckpointRow) -> list[Part]:
    loose, saved = _config_checkpoint(workspace, target.config_checkpoint)
    if saved is None:
        return []
    store, files = loose.store, notes_of(loose.store, saved).scope

    def content_of(entry: Entry | None) -> bytes:
        return store.objects.read(entry.digest) if entry and entry.is_file else b""

    def find_goal(state: State) -> Goal:
        goal = to_checkpoint.to_checkpoint(loose, state, saved, files)
        changes = [(content_of(old), content_of(new)) for _, old, new in goal.deltas]
        hosts = workspace.plugins.hosts().values()
        warnings = (host._warning_for_config_change(old, new) for host in hosts for old, new in changes)
        goal.warnings.extend(dict.fromkeys(filter(None, warnings)))
        return goal

    return [Part(loose, find_goal, git=False, scope=Scope(files))]


def warn_that_the_config_stays(workspace: Workspace) -> list[str]:
    """Return a warning for each changed config file, for a target that has no copy of the config."""
    if (last := workspace.store.checkpoints.last_config_checkpoint()) is None:
        return []
    loose, saved = _config_checkpoint(workspace, last)
    return [
        f"{abbreviate_home(f'/{path}')} has changed, and stays: only `checkpoint` saves it. "
        f"For its last copy, run: {revert_command(LOOSE, loose.store, saved, path)}"
        for path in (notes_of(loose.store, saved).scope if saved else ())
        if saved
        and (entry := loose.store.trees.find(saved.tree, path))
        and entry.digest != digest_of(read_if_present(f"/{path}") or b"")
    ]
