"""The plugins of one `Store`."""

from collections.abc import Collection, Mapping

from rollback_hooks.base.model.events import Outcome
from rollback_hooks.base.model.host import Host
from rollback_hooks.library.registry import Registry


class StorePlugins:
    """Each hook is handed `store`. Without a `registry`, the plugins are loaded when they are first needed."""

    def __init__(self, store: object, disabled: Collection[str], registry: Registry | None = None) -> None:
        self._store = store
        self._disabled = disabled
        self._registry = registry

    def _loaded(self) -> Registry:
        self._registry = self._registry or Registry(self._disabled)
        return self._registry

    def call(self, hook: str, **arguments: object) -> Outcome:
        return self._loaded().call(hook, store=self._store, **arguments)

    def implement(self, hook: str) -> bool:
        return bool(self._loaded().implementations(hook))

    def hosts(self) -> Mapping[str, Host]:
        return self._loaded().hosts

    def loading_problems(self) -> list[str]:
        return self._registry.warnings if self._registry else []
