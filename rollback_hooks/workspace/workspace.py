"""A workspace with its settings, store, scanner and log, and the pool of those that are open together."""

import os
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Protocol

from rollback_hooks.base.errors import RollbackError, describe
from rollback_hooks.base.masking import Masker
from rollback_hooks.base.model import config
from rollback_hooks.base.model.config import Config, LoadedConfig
from rollback_hooks.base.model.events import Outcome
from rollback_hooks.base.model.host import Host
from rollback_hooks.base.system import gitdir, locations, own_command, paths
from rollback_hooks.base.system.locations import LOOSE, Root
from rollback_hooks.base.system.spelling import ignores_case
from rollback_hooks.workspace.log.log import RegressionLog
from rollback_hooks.workspace.scan import state_message
from rollback_hooks.workspace.scan.busy_files import DEFER_BUSY_FILES, BusyFilePolicy
from rollback_hooks.workspace.scan.loose import NO_PATHS, LooseScanCache, Scope, scan_loose
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.scan.policy import CaptureRules
from rollback_hooks.workspace.scan.record import Recorded, record
from rollback_hooks.workspace.scan.scanner import Scanner, State
from rollback_hooks.workspace.scan.secret_values import masker_for
from rollback_hooks.workspace.scan.survey import LooseRules
from rollback_hooks.workspace.scan.walk import Progress, Watching
from rollback_hooks.workspace.store import StoreTables, open_store, owner_of
from rollback_hooks.workspace.store.checkpoints import Cause, CheckpointRow
from rollback_hooks.workspace.store.database import Database, NoRoomError, note_that_it_has_a_history
from rollback_hooks.workspace.store.turns import SessionKey
from rollback_hooks.workspace.upkeep import large_files, retention
from rollback_hooks.workspace.upkeep.retention import Limits


class Plugins(Protocol):
    """The only way in which the layers below the library reach code above them."""

    def call(self, hook: str, **arguments: object) -> Outcome: ...

    def implement(self, hook: str) -> bool: ...

    def hosts(self) -> Mapping[str, Host]: ...

    def loading_problems(self) -> list[str]: ...


class _OnlyHosts:
    """Plugins that only list the hosts. The real ones hear of a restore once, and not again for each further root."""

    def __init__(self, plugins: Plugins) -> None:
        self.hosts = plugins.hosts

    def call(self, hook: str, **arguments: object) -> Outcome:
        return Outcome()

    def implement(self, hook: str) -> bool:
        return False

    def loading_problems(self) -> list[str]:
        return []


class Workspaces:
    """The pool of workspaces that one thread has open. They share their warnings, and are closed together.

    `first` is the workspace that was asked for. It alone has plugins and a watcher. Whoever passes `watching` must
    also call its `save_cache` now and then.
    """

    def __init__(
        self,
        root: Root,
        settings: LoadedConfig,
        plugins: Plugins,
        progress: Progress = lambda *_: None,
        watching: Watching | None = None,
    ) -> None:
        self.progress = progress
        self.warnings: list[str] = []
        self.ask_for_state: Callable[[Root, bool], bytes | None] = lambda *_: None
        """Asks a root's service for its present state. The second argument is `exact_git`."""
        self._members: dict[Root, Workspace] = {}
        self.first = self._add(root, settings, plugins, watching)

    def _add(self, root: Root, settings: LoadedConfig, plugins: Plugins, watching: Watching | None) -> "Workspace":
        if root.path == LOOSE:
            self._members[root] = LooseWorkspace(self, root, settings, plugins, watching)
        else:
            locations.refuse_if_too_wide(root.path)
            self._members[root] = Workspace(self, root, settings, plugins, watching)
        return self._members[root]

    def get(self, root: Root) -> "Workspace":
        """Return the workspace of a root, which is the same object each time."""
        return self._members.get(root) or self._add(root, config.load(root.path), _OnlyHosts(self.first.plugins), None)

    def loose(self) -> "Workspace":
        return self.get(Root.at(LOOSE))

    def with_stores(self, roots: Iterable[Root]) -> "list[Workspace]":
        """Return the workspaces of those roots whose stores exist, each once."""
        return [self.get(root) for root in dict.fromkeys(roots) if owner_of(root.store)]

    def connection_to(self, folder: Path) -> Database | None:
        """Return the connection that a member has open to this store, if any."""
        members = (member for member in self._members.values() if member.folder == folder and member.is_open)
        return next((member.store.database for member in members), None)

    def close(self) -> None:
        for member in self._members.values():
            member.close_store()


class Workspace:
    """One root with the parts that every operation needs. Its pool makes it. The constructor writes nothing."""

    is_loose = False

    def __init__(
        self, pool: Workspaces, address: Root, settings: LoadedConfig, plugins: Plugins, watching: Watching | None
    ) -> None:
        self.pool = pool
        self.address = address
        self.root = address.path
        self.folder = address.store
        self.config = settings.config
        self.plugins = plugins
        self.progress = pool.progress
        self.warnings = pool.warnings
        """What has gone wrong on the side, and has not been reported yet."""
        self._watching = watching
        self._has_refused_settings = bool(settings.errors)
        meanwhile = "Until then it is ignored, checkpoints go on, and none is pruned."
        self._about_settings = [f"{error} {meanwhile}" for error in settings.errors] + settings.warnings
        self._about_last_scan: list[str] = []
        self._unannounced: list[CheckpointRow] = []
        self._has_read_ahead = False
        self.not_captured: list[Skipped] = []
        """What the last scan should have captured, and could not."""
        self.last_scan_is_recorded = False

    @property
    def is_open(self) -> bool:
        """Whether `store` has been used, and not closed since."""
        return "store" in vars(self)

    @property
    def outlives_the_event(self) -> bool:
        """Whether this process goes on after a hook has been answered, so that it can work in the background."""
        return self._watching is not None

    @property
    def has_store(self) -> bool:
        return self.is_open or owner_of(self.folder) is not None

    @cached_property
    def store(self) -> StoreTables:
        """The open store, which is made on first use."""
        # Roots of one store have to share a connection, or one would wait for the lock that the other holds.
        shared = self.pool.connection_to(self.folder)
        store = open_store(self.folder, self.root, shared)
        if store.database.has_lost_its_history and shared is None:
            self.warn_that_the_store_is_gone()
        return store

    def warn_that_the_store_is_gone(self) -> None:
        self.warnings.append(
            f"The store {self.folder} was emptied or deleted. Its checkpoints are gone, and a new history begins."
        )

    @cached_property
    def log(self) -> RegressionLog:
        return RegressionLog(self.root, lambda: self.store if self.has_store else None, self.masker)

    def masker(self) -> Masker:
        """Return a masker for the secrets of this root, and of the other roots that its restores have reached."""
        stores = {self.folder: self.store} if self.has_store else {}
        with suppress(RollbackError):
            restores = self.store.restores.all() if stores else []
            for root in {Root.from_json(root) for row in restores for root in row.details.together}:
                if root.store not in stores and owner_of(root.store):
                    stores[root.store] = self.pool.get(root).store
        return masker_for(None if self.is_loose else self.root, list(stores.values()))

    @cached_property
    def rules(self) -> CaptureRules:
        capture = self.config.capture
        own = (paths.relative(self.root, folder) for folder in (self.folder, locations.real(locations.data_home())))
        return CaptureRules(
            # In the spelling of file names, which depends on the locale.
            tuple(os.fsdecode(line.encode()) for line in capture.include),
            tuple(os.fsdecode(line.encode()) for line in capture.exclude),
            int(capture.max_file_size),
            int(capture.max_ignored_size),
            capture.max_files,
            int(capture.max_git_size),
            tuple(filter(None, own)),
            tuple(sorted({name for host in self.plugins.hosts().values() for name in host.history_files})),
            tuple(sorted({name for host in self.plugins.hosts().values() for name in host._mount_points})),
        )

    @property
    def limits(self) -> Limits:
        retention = self.config.retention
        return Limits(
            retention.max_age, int(retention.max_size), int(retention.max_total_size), self.rules.max_git_size
        )

    @cached_property
    def scanner(self) -> Scanner:
        return Scanner(self.root, self.store, self.rules, self.progress, watching=self._watching)

    def initialize(self) -> None:
        with self.store.lock():
            self.log.create()

    def close_store(self) -> None:
        """Close the store until its next use. Only the pool calls this, since others may share the connection."""
        vars(self).pop("scanner", None)
        vars(self).pop("_remembered", None)
        if store := vars(self).pop("store", None):
            store.close()

    def path(self, path: str | os.PathLike[str]) -> str:
        """Return the workspace path. Where the disk ignores case, one that is gone gets its last spelling."""
        found = paths.inside(self.root, path)
        if found and not os.path.lexists(self.root / found) and self.has_store and ignores_case(self.root / found):
            spellings = (self.store.trees.spelling_of(row.tree, found) for row in self.store.checkpoints.all())
            return next(filter(None, spellings), found)
        return found

    def with_other_spellings(self, found: Sequence[str], trees: Iterable[bytes]) -> list[str]:
        """Return the paths, and what these trees call them where the disk ignores case."""
        if not found or self.is_loose or not ignores_case(self.root):
            return list(found)
        others = (self.store.trees.spelling_of(tree, path) for tree in set(trees) for path in found if path)
        return list(dict.fromkeys([*found, *filter(None, others)]))

    @property
    def shell_command(self) -> str:
        """The command with which an agent's shell can run us on this workspace's store."""
        return shlex.join([*own_command.in_any_shell(), *self.store_option])

    @property
    def store_option(self) -> list[str]:
        """The arguments that a command needs in order to find this store."""
        is_usual = self.folder == locations.real(locations.store_for(self.root))
        return [] if is_usual else ["--store", str(self.folder)]

    @contextmanager
    def warning_on_failure(self, problem: str) -> Iterator[None]:
        """Turn a failure of the disk or the store into a warning, for a step that the result does not depend on."""
        try:
            yield
        except (OSError, RollbackError) as error:
            self.warnings.append(f"{problem}: {describe(error)}")

    def take_warnings(self) -> list[str]:
        warnings = list(dict.fromkeys(self.warnings))
        self.warnings.clear()
        return warnings

    def lasting_warnings(self) -> list[str]:
        """Return the warnings that stay true from one operation to the next. A caller should report each only once."""
        return self._about_settings + self.plugins.loading_problems() + self._about_last_scan

    def scan(
        self,
        scope: Scope = NO_PATHS,
        *,
        everything: bool = False,
        exact_git: bool = False,
        busy_policy: BusyFilePolicy | None = DEFER_BUSY_FILES,
    ) -> State:
        """Return the present state. Hold the store's lock while it is used, since no checkpoint keeps its objects.

        Without `busy_policy`, busy files are read too.
        """
        with self._naming_what_fills_the_disk(), self.store.transaction():
            self.last_scan_is_recorded = False
            reported = self._watching.take() if self._watching else None
            state = self.scanner.scan(None if everything else reported, exact_git=exact_git, busy_policy=busy_policy)
            if self._watching is None:
                self.scanner.save()
            self._about_last_scan, self.not_captured = state.warnings, state.problems
            return state

    @contextmanager
    def _naming_what_fills_the_disk(self) -> Iterator[None]:
        try:
            yield
        except NoRoomError as error:
            if "scanner" in vars(self):
                error.largest_new_file = self.scanner.largest_new_file
            raise

    def look_again_at(self, paths: Collection[str]) -> None:
        """Have the next scan look at these paths even without an event. The path "" means all."""
        if self._watching:
            self._watching.look_again_at(paths)

    def save_cache(self) -> None:
        with self.store.transaction():
            self.scanner.save()

    def look(self, scope: Scope = NO_PATHS) -> State:
        """Return the present state for a reader. Unlike `present`, this keeps no hook waiting for a whole scan."""
        if self.is_loose or self._watching or self.store.database.holds_lock:
            return self.scan(scope)
        message = self.pool.ask_for_state(self.address, False)
        if state := message and state_message.decode(self.store, message):
            return state
        state = self.scanner.scan(busy_policy=DEFER_BUSY_FILES)
        self.save_cache()
        return state

    @contextmanager
    def present(self) -> Iterator[State]:
        with self.store.lock():
            yield self.scan()

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Open a transaction in which to call `scan` and `record`. The new checkpoints are announced after it."""
        self._read_ahead()
        with self._naming_what_fills_the_disk(), self.store.transaction():
            yield
        self.announce_new_checkpoints()

    def _read_ahead(self) -> None:
        """Read the files of a first checkpoint without the lock. That takes long, and other worktrees need the lock."""
        if self._has_read_ahead or self.store.database.holds_lock:
            return
        self._has_read_ahead = True
        if self.store.checkpoints.latest() is None and gitdir.linked_worktrees(self.root):
            if self._watching:
                self._watching.take()
            self.scanner.scan()

    def record(self, state: State, cause: Cause) -> Recorded:
        recorded = record(self.store, state, gitdir.head(self.root), cause)
        self.last_scan_is_recorded = True
        if recorded.created:
            self.store.database.after_commit(lambda: self._unannounced.append(recorded.checkpoint))
        return recorded

    def checkpoint(self, cause: Cause, scope: Scope = NO_PATHS) -> Recorded:
        with self.recording():
            state = self.scan(scope, busy_policy=None if cause.source == "manual" else DEFER_BUSY_FILES)
            return self.record(state, cause)

    def announce_new_checkpoints(self) -> None:
        """Run upkeep and tell the plugins. Under the lock this does nothing, so its holder calls it afterwards."""
        while self._unannounced and not self.store.database.holds_lock:
            checkpoint = self._unannounced.pop(0)
            try:
                note_that_it_has_a_history(self.folder)
                # The default that stands in for a refused limit may be far below what the person meant.
                if not self._has_refused_settings:
                    retention.run_if_due(self.store, self.limits, checkpoint.source)
                self.warnings += large_files.take_news(self.store)
            except (OSError, RollbackError) as error:
                self.warnings.append(describe(error))
            if self.plugins.implement("checkpoint_created"):
                self.announce("checkpoint_created", checkpoint.session, checkpoint=checkpoint.to_public())

    def announce(self, hook: str, session: SessionKey | None = None, **arguments: object) -> Outcome:
        """Call a hook that answers no event. Its context is mailed to `session`, or else to each recent session."""
        outcome = self.plugins.call(hook, **arguments)
        self.warnings += outcome.warnings
        if outcome.context:
            with self.warning_on_failure("A plugin's message for the agent could not be kept"):
                for recipient in [session] if session else self.store.calls.recent_sessions():
                    self.store.mail.send(recipient, outcome.context)
        return outcome


def loose_rules(settings: Config) -> LooseRules:
    limits = settings.loose
    return LooseRules(
        limits.max_files, int(limits.max_size), int(settings.capture.max_file_size), settings.leaves_alone
    )


class LooseWorkspace(Workspace):
    """The user's loose files. Their paths are relative to "/", and their log lies in their store."""

    is_loose = True

    @cached_property
    def _remembered(self) -> LooseScanCache:
        return LooseScanCache()

    @cached_property
    def log(self) -> RegressionLog:
        return RegressionLog(self.folder / "log", lambda: self.store if self.has_store else None, self.masker)

    def scan(
        self,
        scope: Scope = NO_PATHS,
        *,
        everything: bool = False,
        exact_git: bool = False,
        busy_policy: BusyFilePolicy | None = None,
    ) -> State:
        with self.store.transaction():
            state = scan_loose(self.store, scope, self.rules, loose_rules(self.config), self._remembered)
        self.not_captured = state.problems
        return state

    def record(self, state: State, cause: Cause) -> Recorded:
        # Equal trees are not the same state if other paths were looked at.
        latest = self.store.checkpoints.latest()
        is_same_scope = latest is not None and latest.notes == state.notes_digest
        return super().record(state, cause if is_same_scope else replace(cause, dedupe=False))

    def save_cache(self) -> None:
        """Cache nothing, since each call names other paths."""
