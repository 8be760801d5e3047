"""Find the tool call that made a command fail. The command runs in scratch copies, never in the workspace."""

import os
import shlex
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rollback_hooks.base.errors import NotFoundError, RollbackError
from rollback_hooks.base.model.records import Call, Checkpoint
from rollback_hooks.base.strings import shorten
from rollback_hooks.base.system import locations, paths
from rollback_hooks.base.system.processes import scratch_folder
from rollback_hooks.history.changes import authorship
from rollback_hooks.history.changes.work import shortest_name
from rollback_hooks.library.exporting import export
from rollback_hooks.workspace.scan import lineage
from rollback_hooks.workspace.scan.changes import Change, as_change, notes_of, work_changes
from rollback_hooks.workspace.scan.patch import patch
from rollback_hooks.workspace.scan.rebuildable import environment_that_installed
from rollback_hooks.workspace.store.checkpoints import Cause, CheckpointRow
from rollback_hooks.workspace.workspace import Workspace

Stop = tuple[CheckpointRow, bytes]
Tried = Callable[[Checkpoint, bool], object]
"""A callback that gets each checkpoint that was tried, and whether the command passed."""


@dataclass(frozen=True, slots=True)
class Bisection:
    """The change that made a command fail. `call` is None if the change was made between calls."""

    first_bad: str
    last_good: str
    command: str | None
    call: Call | None
    changes: list[Change]
    patch: str
    undo: str
    """The command line that takes the change back."""
    warnings: list[str]


def bisect(
    workspace: Workspace, command: Sequence[str], folder: str, good: CheckpointRow | None, tried: Tried
) -> Bisection:
    present = workspace.checkpoint(Cause("watch", subject="bisect")).checkpoint
    repositories = notes_of(workspace.store, present).repositories
    stops = [(present, present.tree), *lineage.stops(workspace.store, present.tree, repositories)]
    if good:
        stops = [*(stop for stop in stops if stop[0].seq > good.seq), (good, good.tree)]
    trial = _Trial(workspace, present, command, folder)

    def passes(at: int) -> bool:
        tried(stops[at][0].to_public(), passed := trial.passes(stops[at][1]))
        return passed

    if passes(0):
        raise RollbackError("The command passes on the workspace as it is, so there is nothing to find.")
    # Go back in growing strides, since the break is most likely recent, and old states may fail for other reasons.
    bad, stride = 0, len(stops) if good else 1
    while (fine := min(bad + stride, len(stops) - 1)) > bad and not passes(fine):
        bad, stride = fine, stride * 2
    if fine == bad:
        raise NotFoundError(
            f"The command fails in every state that was tried ({trial.last_output}). Name one with --good."
        )
    while fine - bad > 1:
        middle = (bad + fine) // 2
        bad, fine = (bad, middle) if passes(middle) else (middle, fine)
    return _verdict(workspace, stops[fine], stops[bad])


def _verdict(workspace: Workspace, good: Stop, bad: Stop) -> Bisection:
    store = workspace.store
    deltas = work_changes(store.trees.diff(good[1], bad[1]))
    changed = {delta.path for delta in deltas}
    between = [call for call in store.calls.with_changes(good[0].seq) if (call.before or 0) < bad[0].seq]
    call = next((c for c in between if any(e.path in changed for e in authorship.own_edits(store, c))), None)
    undo = ["undo", "--call", shortest_name(store, call)] if call else ["revert", good[0].id, *sorted(changed)]
    first = bad[0]
    # A commit, say, makes a checkpoint of the same files again.
    while not first.changed and (parent := store.checkpoints.at(first.parent)) and parent.seq > good[0].seq:
        first = parent
    return Bisection(
        first.id,
        good[0].id,
        call.command if call else None,
        call.to_public() if call else None,
        list(map(as_change, deltas)),
        "".join(patch(store.objects, delta) for delta in deltas),
        shlex.join(["rollback-hooks", *undo]),
        authorship.authorship_warnings(store, call) if call else [],
    )


class _Trial:
    def __init__(self, workspace: Workspace, present: CheckpointRow, command: Sequence[str], folder: str) -> None:
        self._workspace = workspace
        self._command = command
        self._folder = folder
        omitted = notes_of(workspace.store, present).omitted
        self._linked = [path for path, (reason, _) in omitted.items() if self._is_linked(path, reason)]
        self.last_output = ""
        """The end of the last run's output, or its exit code."""

    def _is_linked(self, path: str, reason: str) -> bool:
        """Return whether the copy links to this folder. Build output is not linked: an old state would overwrite it."""
        folder = self._workspace.root / path
        installed = "node_modules" in path.split("/") or environment_that_installed(folder) is not None
        return (reason == "rebuildable" and installed) or (reason == "excluded" and folder.is_dir())

    def passes(self, tree: bytes) -> bool:
        root = self._workspace.root
        with scratch_folder(prefix="rollback-hooks-bisect-") as scratch:
            copy = locations.real(scratch) / root.name
            export(self._workspace, tree, copy)
            for path in self._linked:
                with suppress(OSError):
                    (copy / path).symlink_to(root / path)
            (copy / self._folder).mkdir(parents=True, exist_ok=True)
            command = [word.replace(f"{root}/", f"{copy}/") for word in self._command]
            variables = {"PWD": str(copy / self._folder)} | self._python_path(copy)
            try:
                done = subprocess.run(
                    command,
                    cwd=copy / self._folder,
                    env=os.environ | variables,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                )
            except OSError as error:
                self.last_output = f"{command[0]}: {error.strerror}"
                return False
        self.last_output = shorten(os.fsdecode(done.stdout[-200:]), 200) or f"exit code {done.returncode}"
        return done.returncode == 0

    def _python_path(self, copy: Path) -> dict[str, str]:
        """Return a PYTHONPATH that leads into the copy, since an editable install would import the workspace's code."""
        root, found = self._workspace.root, []
        tops = (environment_that_installed(root / path) or root / path for path in self._linked)
        environments = [*dict.fromkeys(tops), *map(Path, filter(None, [os.getenv("VIRTUAL_ENV")]))]
        for file in (
            file for environment in environments for file in environment.glob("lib/python*/site-packages/*.pth")
        ):
            lines = [str(root)] if file.name.startswith("__editable__") else []
            lines[:0] = filter(os.path.isabs, os.fsdecode(file.read_bytes()).splitlines())
            found += [str(copy / path) for line in lines if (path := paths.relative(root, line)) is not None]
        return {"PYTHONPATH": os.pathsep.join([*found, *filter(None, [os.getenv("PYTHONPATH")])])} if found else {}
