"""One workspace with its settings, store and plugins: the parts that every operation needs."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from rollback_hooks.base import gitdir, locations, paths
from rollback_hooks.config import Config
from rollback_hooks.events import Outcome
from rollback_hooks.registry import Registry
from rollback_hooks.regressions.log import RegressionLog
from rollback_hooks.snapshot.policy import CaptureRules
from rollback_hooks.snapshot.record import Recorded, record
from rollback_hooks.snapshot.scanner import Scanner, State
from rollback_hooks.snapshot.walk import Progress
from rollback_hooks.store import OpenStore, open_store, owner_of
from rollback_hooks.store.checkpoints import Cause
from rollback_hooks.upkeep.retention import Limits


class Workspace:
    def __init__(self, root: Path, folder: Path | None, config: Config, registry: Registry | None = None) -> None:
        locations.refuse_if_too_wide(root)
        self.root = root
        self.folder = locations.real(folder or locations.store_for(root))
        self.config = config
        self.facade: object = None
        """The Store that plugins are handed."""
        self.progress: Progress = lambda *_: None
        self.hints: Callable[[], set[str] | None] | None = None
        """A watcher's word on what has changed. Whoever sets it also calls `save_cache` now and then."""
        self.warnings: list[str] = []
        self.scan_warnings: list[str] = []
        """What the last scan had to say. It stays true from scan to scan, so an agent's session hears it once."""
        self._registry = registry

    @property
    def registry(self) -> Registry:
        if self._registry is None:
            self._registry = Registry(self.config.plugins.disable)
            self.warnings += self._registry.warnings
        return self._registry

    @property
    def has_store(self) -> bool:
        return "store" in vars(self) or owner_of(self.folder) is not None

    @cached_property
    def store(self) -> OpenStore:
        """Made on first use."""
        return open_store(self.folder, self.root)

    @cached_property
    def log(self) -> RegressionLog:
        return RegressionLog(self.root, lambda: self.store if self.has_store else None)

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
        )

    @property
    def limits(self) -> Limits:
        retention = self.config.retention
        return Limits(
            retention.max_age, int(retention.max_size), int(retention.max_total_size), self.rules.max_git_size
        )

    @cached_property
    def scanner(self) -> Scanner:
        return Scanner(self.root, self.store, self.rules, lambda *step: self.progress(*step))

    def initialize(self) -> None:
        with self.store.lock():
            self.log.create()

    def close(self) -> None:
        vars(self).pop("scanner", None)
        if store := vars(self).pop("store", None):
            store.close()

    def path(self, path: str | os.PathLike[str]) -> str:
        return paths.inside(self.root, path)

    def call(self, hook: str, **arguments: object) -> Outcome:
        return self.registry.call(hook, store=self.facade, **arguments)

    def announce(self, hook: str, **arguments: object) -> Outcome:
        """Call a hook that has no agent to answer to."""
        outcome = self.call(hook, **arguments)
        self.warnings += outcome.warnings + outcome.faults
        return outcome

    def take_scan_warnings(self) -> list[str]:
        warnings, self.scan_warnings = self.scan_warnings, []
        return warnings

    def take_warnings(self) -> list[str]:
        warnings, self.warnings = self.warnings + self.take_scan_warnings(), []
        return list(dict.fromkeys(warnings))

    def scan(self, *, everything: bool = False, exact_git: bool = False) -> State:
        """The present state. Hold the store's lock for as long as it is used: until then nothing keeps it."""
        with self.store.transaction():
            reported = self.hints() if self.hints else None
            state = self.scanner.scan(None if everything else reported, exact_git=exact_git)
            if self.hints is None:
                self.scanner.save()
            self.scan_warnings = state.warnings
            return state

    def save_cache(self) -> None:
        with self.store.transaction():
            self.scanner.save()

    @contextmanager
    def present(self) -> Iterator[State]:
        with self.store.lock():
            yield self.scan()

    def record(self, state: State, cause: Cause) -> Recorded:
        with self.store.transaction():
            result = record(self.store, state, gitdir.head(self.root), cause)
            if result.created:
                self.store.database.after_commit(
                    lambda: self.announce("checkpoint_created", checkpoint=result.checkpoint.to_public())
                )
        return result

    def checkpoint(self, cause: Cause) -> Recorded:
        with self.store.transaction():
            return self.record(self.scan(), cause)
