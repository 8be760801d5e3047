"""`Store`, the public face of the library. docs/library.md is its reference."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from rollback_hooks import config
from rollback_hooks.base import locations
from rollback_hooks.base.errors import NotFoundError, UsageError
from rollback_hooks.library import comparing, entries, targets
from rollback_hooks.library.committing import checkpoint_and_commit
from rollback_hooks.library.journal import finish_interrupted
from rollback_hooks.library.restoring import Confirm, Terms, restore
from rollback_hooks.library.results import CheckpointDetail, RestoreResult
from rollback_hooks.library.workspace import Workspace
from rollback_hooks.regressions.entry import Regression
from rollback_hooks.restore.records import Explanation
from rollback_hooks.snapshot.changes import Change, as_change, notes_of
from rollback_hooks.snapshot.patch import patch
from rollback_hooks.snapshot.record import CheckpointResult
from rollback_hooks.store.checkpoints import Cause, Checkpoint
from rollback_hooks.store.operations import Operation

StrPath = str | os.PathLike[str]

_LONGEST_LABEL = 500


class Store:
    """The history of the folder `workspace`, kept in the folder `store` or in the user's data folder.

    Use one from one thread at a time. Any number of them, in any processes, can share a history.
    """

    def __init__(self, workspace: StrPath, store: StrPath | None = None) -> None:
        root = locations.real(workspace)
        loaded = config.load(root)
        if loaded.errors:
            raise loaded.errors[0]
        self._attach(Workspace(root, None if store is None else Path(store), loaded.config))
        self._workspace.warnings += loaded.warnings

    def _attach(self, workspace: Workspace) -> None:
        self._workspace = workspace
        workspace.facade = self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._workspace.close()

    @property
    def workspace(self) -> Path:
        return self._workspace.root

    @property
    def path(self) -> Path:
        """The store's folder."""
        return self._workspace.folder

    def take_warnings(self) -> list[str]:
        """What went wrong on the side since the last call, such as a plugin that failed."""
        return self._workspace.take_warnings()

    def _ready(self) -> Workspace:
        """The workspace, with a store and no restore half done."""
        if not self._workspace.has_store and not self.workspace.is_dir():
            raise NotFoundError(f"There is no folder {self.workspace}, and no history of one. Check the path.")
        if self._workspace.has_store:
            finish_interrupted(self._workspace)
        return self._workspace

    def _with_history(self) -> Workspace:
        """Like `_ready`, for calls that must not leave an empty store behind."""
        if not self._workspace.has_store:
            raise NotFoundError(f"{self.workspace} has no checkpoints yet. `rollback-hooks checkpoint` takes one.")
        return self._ready()

    def initialize(self) -> None:
        """Make the store and the regression log. Optional: first use makes them too."""
        self._ready().storage.checkpoints.count()
        self._workspace.log.create()

    def create_checkpoint(self, label: str | None = None, *, commit: bool = False) -> CheckpointResult:
        """`commit` also commits everything to git, but for new files that look like secrets."""
        if label and len(label) > _LONGEST_LABEL:
            raise UsageError(f"A label may have {_LONGEST_LABEL} characters. Shorten it.")
        workspace, cause = self._ready(), Cause("manual", label=label or None)
        return checkpoint_and_commit(workspace, cause) if commit else workspace.checkpoint(cause)

    def list_checkpoints(self, *, limit: int | None = None) -> list[Checkpoint]:
        """Newest first."""
        return self._ready().storage.checkpoints.select(limit=limit) if self._workspace.has_store else []

    def get_checkpoint(self, checkpoint: str) -> Checkpoint:
        """By id, unique prefix, label, pin name or "latest", as wherever a checkpoint is named."""
        return self._with_history().storage.checkpoints.resolve(checkpoint)

    def show_checkpoint(self, checkpoint: str) -> CheckpointDetail:
        found, storage = self.get_checkpoint(checkpoint), self._workspace.storage
        return CheckpointDetail(found, comparing.manifest(storage, found.tree), notes_of(storage, found).skipped())

    def diff_checkpoints(self, old: str, new: str | None = None) -> list[Change]:
        """Without `new`, up to the workspace as it is."""
        with comparing.differences(self._with_history(), old, new) as deltas:
            return list(map(as_change, deltas))

    def full_patch(self, old: str, new: str | None = None) -> str:
        """A patch for `git apply`. Write it out with `errors="surrogateescape"` to keep every byte."""
        return "".join(piece for _, piece in self.file_patches(old, new))

    def file_patches(self, old: str, new: str | None = None) -> list[tuple[Change, str]]:
        """Each change with its part of the full patch."""
        with comparing.differences(self._with_history(), old, new) as deltas:
            return [(as_change(delta), patch(self._workspace.storage.objects, delta)) for delta in deltas]

    def restore_checkpoint(
        self,
        checkpoint: str,
        paths: Sequence[StrPath] = (),
        *,
        explanation: Explanation | None = None,
        clean: bool = False,
        force: bool = False,
        dry_run: bool = False,
        confirm: Confirm | None = None,
        commit: bool = False,
    ) -> RestoreResult:
        """Make the workspace, or only `paths`, as it was at a checkpoint or a git commit."""
        workspace = self._ready()
        chosen = [workspace.path(path) for path in ([paths] if isinstance(paths, str) else paths)]
        terms = Terms(explanation, clean, force, dry_run, confirm, commit)
        return restore(workspace, *targets.find(workspace, checkpoint, chosen), terms)

    def explain_regression(self, number: int, explanation: Explanation) -> Regression:
        """Complete a pending entry. This needs only the Markdown, so it works where the store is read-only."""
        return entries.explain(self._ready(), number, explanation)

    def list_ops(self, *, limit: int | None = None) -> list[Operation]:
        """Newest first."""
        return self._ready().storage.operations.select(limit=limit) if self._workspace.has_store else []


def store_of(workspace: Workspace) -> Store:
    """For a caller that has loaded the settings and the plugins itself."""
    store = Store.__new__(Store)
    store._attach(workspace)
    return store


def workspace_of(store: Store) -> Workspace:
    """The way behind the public face, for the rest of this package."""
    return store._workspace
