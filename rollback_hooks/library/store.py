"""`Store`, the public face of the library. docs/library.md is its reference."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack, get_args

from rollback_hooks.base.errors import NotFoundError, RefusedError, UsageError
from rollback_hooks.base.model import config
from rollback_hooks.base.model.records import Checkpoint, Operation, Phase, Source
from rollback_hooks.base.system import locations, reserve
from rollback_hooks.base.system.locations import Root
from rollback_hooks.history.changes.work_across_roots import with_enclosing
from rollback_hooks.history.databases.busy_sqlite import with_exact_copies
from rollback_hooks.history.sessions.missed_events import record_missed_events
from rollback_hooks.history.summaries.reader import HistoryReader
from rollback_hooks.library import comparing, entries, finding, pruning
from rollback_hooks.library.bisecting import Bisection, Tried, bisect
from rollback_hooks.library.checkpointing import take_checkpoint
from rollback_hooks.library.exporting import export
from rollback_hooks.library.finding import Version
from rollback_hooks.library.loose import by_workspace, loose_history, workspace_for
from rollback_hooks.library.plugins import StorePlugins
from rollback_hooks.library.results import CheckpointDetail, Manifest
from rollback_hooks.library.status import Status, status
from rollback_hooks.library.stores import advice_if_moved
from rollback_hooks.library.turns import Turn, list_turns
from rollback_hooks.restore.goals import selective, to_checkpoint
from rollback_hooks.restore.goals.parts import parts_of_last_versions, parts_of_loose_revert, parts_of_redo
from rollback_hooks.restore.goals.targets import find_target
from rollback_hooks.restore.records import Part, RestoreOptions
from rollback_hooks.restore.recovery import finish_interrupted
from rollback_hooks.restore.results import Explanation, RestorePlan, RestoreResult
from rollback_hooks.restore.run import refuse_if_sandboxed, restore
from rollback_hooks.restore.undo_work import undo_since, undo_work
from rollback_hooks.workspace.background import wait_for_copies
from rollback_hooks.workspace.databases.stored_files import patch_with_tables
from rollback_hooks.workspace.log.entry import Regression
from rollback_hooks.workspace.scan.busy_files import describe_older_copy
from rollback_hooks.workspace.scan.changes import Change, as_change, notes_of
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.scan.record import CheckpointResult
from rollback_hooks.workspace.store import size_of_store
from rollback_hooks.workspace.store.calls import Unit
from rollback_hooks.workspace.store.checkpoints import Cause, CheckpointRow
from rollback_hooks.workspace.store.database import has_had_a_history
from rollback_hooks.workspace.upkeep.borrowed_files import copy_borrowed_files
from rollback_hooks.workspace.upkeep.collect import Collected, collect
from rollback_hooks.workspace.upkeep.integrity import Verification, verify
from rollback_hooks.workspace.upkeep.prune import prune
from rollback_hooks.workspace.upkeep.purge import Purged
from rollback_hooks.workspace.workspace import Workspace, Workspaces

StrPath = str | os.PathLike[str]

_LONGEST_LABEL = 500


class RestoreKeywords(TypedDict, total=False):
    """The keyword arguments of every restoring call. docs/library.md explains them."""

    explanation: Explanation | None
    clean: bool
    force: bool
    dry_run: bool
    confirm: Callable[[RestorePlan], bool] | None
    commit: bool
    git: bool
    only: Sequence[StrPath]
    skip_conflicts: bool
    reason: str | Callable[[], str] | None
    no_fault: bool
    databases: bool | Callable[[str], bool]


class Store:
    """The history of the folder `workspace`, kept in the folder `store` or in the user's data folder.

    Use a `Store` from one thread at a time. Any number of them, in any processes, can share a history.
    """

    def __init__(self, workspace: StrPath, store: StrPath | None = None) -> None:
        root = locations.real(workspace)
        settings = config.load(root).or_raise()
        locations.refuse_if_too_wide(root)
        plugins = StorePlugins(self, settings.config.plugins.disable)
        self._start_with(Workspaces(Root.at(root, None if store is None else Path(store)), settings, plugins).first)

    def _start_with(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._reported: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._workspace.pool.close()

    @property
    def workspace(self) -> Path:
        return self._workspace.root

    @property
    def path(self) -> Path:
        """The store's folder."""
        return self._workspace.folder

    @property
    def shell_command(self) -> str:
        """The command, quoted for a shell, with which an agent can run rollback-hooks on this store."""
        return self._workspace.shell_command

    def get_setting(self, key: str) -> Any:
        """Return a setting's value in this workspace, by its dotted key. Sizes are bytes, and durations are seconds."""
        return config.value_of(self._workspace.config, key)

    def take_warnings(self) -> list[str]:
        """Return what went wrong on the side since the last call, such as a plugin that failed."""
        lasting = [warning for warning in self._workspace.lasting_warnings() if warning not in self._reported]
        self._reported.update(lasting)
        return lasting + self._workspace.take_warnings()

    def _ready(self) -> Workspace:
        """Return the workspace as `_ready_to_list` does, with all that it has borrowed from git copied."""
        if self._ready_to_list().has_store:
            copy_borrowed_files(self._workspace.store, self._workspace.progress)
        return self._workspace

    def _ready_to_list(self) -> Workspace:
        """Return the workspace, after finishing any interrupted restore and recording missed events."""
        if not self._workspace.has_store and not self.workspace.is_dir():
            raise NotFoundError(f"There is no folder {self.workspace}, and no history of one. Check the path.")
        if self._workspace.has_store:
            finish_interrupted(self._workspace)
            record_missed_events(self._workspace)
        return self._workspace

    def _with_history(self) -> Workspace:
        """Return the workspace as `_ready` does, or raise NotFoundError where a call would make an empty store."""
        if not self._workspace.has_store:
            if outer := with_enclosing(self._workspace):
                raise NotFoundError(f"The history of {self.workspace} is kept with {outer[0].root}. Run this there.")
            if self._workspace.is_loose:
                raise NotFoundError("No agent has worked outside a project yet. Run this in the project's folder.")
            if has_had_a_history(self.path):
                raise NotFoundError(f"The store {self.path} has been deleted, and its checkpoints with it.")
            advice = f"`rollback-hooks checkpoint` takes one.{advice_if_moved()}"
            raise NotFoundError(f"{self.workspace} has no checkpoints yet. {advice}")
        return self._ready()

    def initialize(self) -> None:
        """Make the store and the regression log. This is optional, since first use makes them too."""
        self._ready().initialize()

    def create_checkpoint(
        self,
        label: str | None = None,
        *,
        commit: bool = False,
        source: Source = "manual",
        phase: Phase | None = None,
        tool_name: str | None = None,
        dedupe: bool = True,
    ) -> CheckpointResult:
        """Take a checkpoint. `commit` also commits everything to git, except new files that look like secrets."""
        if len(label or "") > _LONGEST_LABEL or len(tool_name or "") > _LONGEST_LABEL:
            raise UsageError(f"A label or a tool's name may have {_LONGEST_LABEL} characters. Shorten it.")
        if source not in get_args(Source):
            raise UsageError(f"{source!r} is not a source. Choose one of: {', '.join(get_args(Source))}.")
        if phase is not None and phase not in get_args(Phase):
            raise UsageError(f"{phase!r} is not a phase. Choose one of: {', '.join(get_args(Phase))}.")
        subject = " ".join(filter(None, (phase, tool_name)))
        cause = Cause(source, phase, label or None, subject=subject, tool_name=tool_name, dedupe=dedupe)
        return take_checkpoint(self._ready(), cause, commit=commit)

    def list_checkpoints(
        self,
        *,
        limit: int | None = None,
        session: str | None = None,
        agent: str | None = None,
        since: datetime | None = None,
        path: StrPath | None = None,
    ) -> list[Checkpoint]:
        """Return checkpoints, newest first. `path` selects those that changed that file, or anything in that folder."""
        workspace = self._ready_to_list()
        inside = None if path is None else workspace.path(path)
        if not workspace.has_store:
            return []
        return _public(finding.select(workspace.store, session, agent, since, inside, limit))

    def search_checkpoints(self, query: str) -> list[Checkpoint]:
        """Return the checkpoints whose id, label, prompt, tool, command or changed paths hold `query`, in any case."""
        return _public(finding.search(self._workspace.store, query)) if self._ready().has_store else []

    def list_turns(self, *, session: str | None = None, limit: int | None = None) -> list[Turn]:
        """Return each prompt and what came of it, newest first, in any root. `session` may be the start of an id."""
        return list_turns(HistoryReader(self._ready_to_list()), session, limit)

    def history(self, path: StrPath) -> list[Version]:
        """Return each version of a path, newest first, and who made it."""
        ((workspace, (inside, *_)),) = by_workspace(self._ready(), [path]).items()
        if workspace.is_loose:
            return loose_history(workspace.store, workspace_for(self._workspace, [path])[1][0])
        return finding.history((self._with_history() if workspace is self._workspace else workspace).store, inside)

    def checkpoint_count(self) -> int:
        return self._workspace.store.checkpoints.count() if self._ready().has_store else 0

    def store_size(self) -> int:
        """Return the size of the store in bytes."""
        return size_of_store(self.path) if self._workspace.has_store else 0

    def current_state(self) -> Manifest:
        """Return the workspace's files as a checkpoint would hold them, without taking one."""
        with self._ready().present() as state:
            return comparing.manifest(self._workspace.store, state.tree)

    def list_files(self) -> list[str]:
        return [path for path, file in self.current_state().items() if file.type != "directory"]

    def state_hash(self) -> str:
        """Return a hash of the workspace's files. A checkpoint of the same files has it as its `state_hash`."""
        with self._ready().present() as state:
            return state.tree.hex()

    def status(self, paths: Sequence[StrPath] = ()) -> Status:
        return status(self._ready(), list(_as_list(paths)))

    def read_object(self, sha256: str) -> bytes:
        """Return the content that a manifest names."""
        if not re.fullmatch("[0-9a-fA-F]{64}", sha256):
            raise UsageError(f"{sha256!r} is not a SHA-256. `show_checkpoint` gives each file's.")
        return self._with_history().store.objects.read(bytes.fromhex(sha256))

    def export_checkpoint(self, checkpoint: str, folder: StrPath) -> list[Skipped]:
        """Write a checkpoint into a new or empty folder, and return what is missing there."""
        found = self._resolve(checkpoint)
        wait_for_copies(self.path)
        tree, notes = with_exact_copies(self._workspace.store, found)
        self._workspace.warnings += (describe_older_copy(*copy) for copy in notes.older_copies.items())
        return export(self._workspace, tree, Path(folder), notes) + notes.problems()

    def bisect(
        self, command: Sequence[str], *, good: str | None = None, cwd: StrPath = "", tried: Tried = lambda *_: None
    ) -> Bisection:
        """Find the change that made `command` fail. `cwd` is the folder of the workspace in which it runs."""
        known = self._resolve(good) if good else None
        return bisect(self._with_history(), command, self._workspace.path(cwd), known, tried)

    def get_checkpoint(self, checkpoint: str) -> Checkpoint:
        """Return a checkpoint by id, unique prefix or suffix, label, pin name, turn or "latest". A ^ goes back."""
        return self._resolve(checkpoint).to_public()

    def _resolve(self, checkpoint: str) -> CheckpointRow:
        return self._with_history().store.checkpoints.resolve(checkpoint)

    def show_checkpoint(self, checkpoint: str) -> CheckpointDetail:
        found, store = self._resolve(checkpoint), self._workspace.store
        notes = notes_of(store, found)
        self._workspace.warnings += (describe_older_copy(*copy) for copy in notes.older_copies.items())
        return CheckpointDetail(found.to_public(), comparing.manifest(store, found.tree), notes.skipped())

    def diff_checkpoints(self, old: str, new: str | None = None) -> list[Change]:
        """Return the changes from `old` to `new`, or without `new` to the workspace as it is."""
        with comparing.differences(self._with_history(), old, new) as deltas:
            return list(map(as_change, deltas))

    def full_patch(self, old: str, new: str | None = None) -> str:
        """Return a patch for `git apply`. Write it out with `errors="surrogateescape"` to keep every byte."""
        return "".join(piece for _, piece in self.file_patches(old, new))

    def file_patches(self, old: str, new: str | None = None) -> list[tuple[Change, str]]:
        """Return each change with its part of the full patch."""
        with comparing.differences(self._with_history(), old, new) as deltas:
            return [(as_change(delta), patch_with_tables(self._workspace.store, delta)) for delta in deltas]

    def restore_checkpoint(
        self, checkpoint: str, paths: Sequence[StrPath] = (), **options: Unpack[RestoreKeywords]
    ) -> RestoreResult:
        """Make the workspace, or only `paths`, as it was at a checkpoint or a git commit."""
        here = self._ready()
        workspace, inside = workspace_for(here, _as_list(paths))
        if workspace.is_loose:
            target, parts = checkpoint, parts_of_loose_revert(here, workspace, checkpoint, inside)
        else:
            target, parts = find_target(here, checkpoint, inside)
        return restore(here, target, parts, RestoreOptions(**options))

    def restore_paths(self, paths: Sequence[StrPath], **options: Unpack[RestoreKeywords]) -> RestoreResult:
        """Put each file or folder back as it was before its latest change."""
        if not (given := _as_list(paths)):
            raise UsageError("Name a file or a folder to restore.")
        here = self._ready()
        wanted = by_workspace(here, given)
        if here in wanted:
            self._with_history()
        return restore(here, "before a change", parts_of_last_versions(here, wanted), RestoreOptions(**options))

    def undo(self, steps: int = 1, **options: Unpack[RestoreKeywords]) -> RestoreResult:
        """Go back so many states, passing over mid-run and safety checkpoints. Calling it again goes further."""
        if steps < 1:
            raise UsageError("The number of steps must be 1 or more.")
        workspace = self._with_history()
        find_goal = partial(to_checkpoint.steps_back, workspace, steps=steps, with_git=options.get("git", False))
        return restore(workspace, "the state before", [Part(workspace, find_goal)], RestoreOptions(**options))

    def undo_call(self, call: str | None = None, **options: Unpack[RestoreKeywords]) -> RestoreResult:
        """Take back one tool call around later edits; by default, the last that had an effect."""
        return self._undo_work("call", call, RestoreOptions(**options))

    def undo_turn(self, turn: str | None = None, **options: Unpack[RestoreKeywords]) -> RestoreResult:
        return self._undo_work("turn", turn, RestoreOptions(**options))

    def undo_session(self, session: str | None = None, **options: Unpack[RestoreKeywords]) -> RestoreResult:
        return self._undo_work("session", session, RestoreOptions(**options))

    def undo_since(self, turn_or_time: str, **options: Unpack[RestoreKeywords]) -> RestoreResult:
        """Take back a turn and the later ones of its session, or for a time such as "10m", every turn since."""
        options["only"] = _as_list(options.get("only", ()))
        return undo_since(self._with_history_nearby(), turn_or_time, RestoreOptions(**options))

    def _undo_work(self, unit: Unit, name: str | None, options: RestoreOptions) -> RestoreResult:
        return undo_work(self._with_history_nearby(), unit, name, replace(options, only=_as_list(options.only)))

    def _with_history_nearby(self) -> Workspace:
        """Return the workspace, if it or one around it has a history.

        The work of an agent that was started above a nested repository is recorded in the outer workspace.
        """
        for workspace in with_enclosing(self._workspace) or [self._with_history()]:
            finish_interrupted(workspace)
            refuse_if_sandboxed(workspace)
        return self._workspace

    def redo(self, **options: Unpack[RestoreKeywords]) -> RestoreResult:
        """Reverse the last restore. Calling it again reverses the one before."""
        here, chosen = self._with_history_nearby(), RestoreOptions(**options)
        return restore(here, "before a restore", parts_of_redo(here, force=chosen.force), chosen)

    def selective_revert(self, op: str, *, merge: bool = False, **options: Unpack[RestoreKeywords]) -> RestoreResult:
        """Take back only the files that one operation changed."""
        operation, force = self.get_op(op), options.get("force", False)
        find_goal = partial(selective.undo_operation, self._workspace, operation=operation, merge=merge, force=force)
        return restore(self._workspace, operation.id, [Part(self._workspace, find_goal)], RestoreOptions(**options))

    def pin_checkpoint(self, checkpoint: str, name: str | None = None) -> Checkpoint:
        """Keep a checkpoint from all pruning."""
        return pruning.set_pin(self._with_history().store, checkpoint, name or "").to_public()

    def unpin_checkpoint(self, checkpoint: str) -> Checkpoint:
        return pruning.set_pin(self._with_history().store, checkpoint, None).to_public()

    def mark_checkpoint_good(self, checkpoint: str) -> Checkpoint:
        """Record that the workspace passed a check in this state. Pruning keeps the newest such checkpoint."""
        store = self._with_history().store
        with store.transaction():
            seq = store.checkpoints.resolve(checkpoint).seq
            store.checkpoints.mark_as_good(seq)
            return store.checkpoints.get(seq).to_public()

    def delete_checkpoint(self, checkpoint: str) -> Checkpoint:
        """Delete any checkpoint that is not pinned, even one that pruning would keep."""
        return pruning.delete(self._with_history(), checkpoint).to_public()

    def prune_checkpoints(
        self,
        *,
        keep_last: int | None = None,
        older_than: str | timedelta | None = None,
        dry_run: bool = False,
        confirm: Callable[[list[Checkpoint]], bool] | None = None,
    ) -> list[Checkpoint]:
        """Delete old checkpoints, and return them. `collect_garbage` then frees their space."""
        reserve.spend_if_needed()
        chosen = pruning.choose(self._with_history(), keep_last, older_than)
        if chosen and not dry_run and confirm and not confirm(_public(chosen)):
            raise RefusedError("Nothing was changed.")
        return _public(chosen if dry_run else prune(self._workspace.store, chosen))

    def collect_garbage(self) -> Collected:
        reserve.spend_if_needed()
        collected = collect(self._with_history().store)
        reserve.keep()
        return collected

    def verify(self) -> Verification:
        return verify(self._with_history().store, self._workspace.progress)

    def purge(
        self, paths: Sequence[StrPath], *, dry_run: bool = False, confirm: Callable[[Purged], bool] | None = None
    ) -> Purged:
        """Remove every stored copy of these files. Nothing can undo it."""
        workspace, inside = workspace_for(self._ready(), _as_list(paths))
        return pruning.purge(workspace if workspace.is_loose else self._with_history(), inside, dry_run, confirm)

    def append_op(
        self, type: str, checkpoint_id: str | None = None, details: Mapping[str, object] | None = None
    ) -> Operation:
        """Add an operation of your own to the audit trail."""
        store = self._ready().store
        with store.transaction():
            return store.operations.append(type, checkpoint_id, details)

    def get_op(self, op: str) -> Operation:
        """Return an operation by its id or a unique prefix."""
        return self._with_history().store.operations.resolve(op)

    def list_regressions(self) -> list[Regression]:
        """Return the log's entries, oldest first, with the archived ones and those that only the store still has."""
        log = self._ready().log
        with suppress(OSError):
            log.copy_to_store()
        return list(log.entries())

    def add_regression(self, explanation: Explanation, paths: Sequence[StrPath] = ()) -> Regression:
        """Log a failure that needed no rollback."""
        return entries.add(self._ready(), explanation, list(map(self._workspace.path, _as_list(paths))))

    def retire_regression(self, number: int) -> Regression:
        """End an entry's lesson, and keep the entry."""
        return entries.retire(self._ready(), [number])[0]

    def explain_regression(self, number: int, explanation: Explanation) -> Regression:
        """Complete a pending entry. This needs only the Markdown, so it works where the store is read-only."""
        return entries.explain(self._ready(), number, explanation)

    def list_ops(self, *, limit: int | None = None) -> list[Operation]:
        """Return the operations, newest first."""
        return self._ready().store.operations.newest(limit) if self._workspace.has_store else []


def _public(rows: list[CheckpointRow]) -> list[Checkpoint]:
    return [row.to_public() for row in rows]


def _as_list(paths: Sequence[StrPath] | StrPath) -> Sequence[StrPath]:
    return [paths] if isinstance(paths, str | os.PathLike) else paths
