"""A `Store` for the rest of this package, which passes in its parts and may use the workspace behind it."""

from pathlib import Path

from rollback_hooks.base.locations import LOOSE
from rollback_hooks.config import LoadedConfig
from rollback_hooks.library.plugins import StorePlugins
from rollback_hooks.library.store import Store
from rollback_hooks.registry import Registry
from rollback_hooks.snapshot.walk import Progress, Watching
from rollback_hooks.stories.telling import Teller
from rollback_hooks.workspace import LooseWorkspace, Workspace


class InternalStore(Store):
    def __init__(
        self,
        root: Path,
        store_folder: Path | None,
        settings: LoadedConfig,
        *,
        registry: Registry | None = None,
        progress: Progress = lambda *_: None,
        watching: Watching | None = None,
    ) -> None:
        plugins = StorePlugins(self, settings.config.plugins.disable, registry)
        kind = LooseWorkspace if root == LOOSE else Workspace
        self.core = kind(root, store_folder, settings, plugins, progress, watching)
        self._start_with(self.core)

    def teller(self, *, may_scan: bool = True) -> Teller:
        return Teller(self._ready(), may_scan=may_scan)
