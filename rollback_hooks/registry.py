"""Load the plugins, and call them so that none can spoil another's turn."""

import importlib
import importlib.metadata
import pkgutil
import sys
from collections.abc import Collection, Iterator
from contextlib import nullcontext, redirect_stdout
from typing import Any

import pluggy

from rollback_hooks import hookspecs
from rollback_hooks.base.errors import UsageError, describe
from rollback_hooks.events import Decision, Outcome
from rollback_hooks.host_kit.host import Host

# Found by name, like anyone's plugins: they lie above this module, which therefore cannot import them.
_HANDLERS = "rollback_hooks.plugins"
_HOSTS = "rollback_hooks.hosts"


class Registry:
    def __init__(self, disabled: Collection[str] = ()) -> None:
        self._manager = pluggy.PluginManager(hookspecs.PROJECT)
        self._manager.add_hookspecs(hookspecs)
        self._callers: dict[str, list[tuple[str, pluggy.HookCaller]]] = {}
        self._hosts: dict[str, Host] = {}
        self.warnings: list[str] = []
        """About the plugins that could not be loaded."""
        for entry_point in importlib.metadata.entry_points(group=hookspecs.PROJECT):
            if entry_point.name not in disabled:
                self._load(entry_point)
        # Last, since pluggy calls the last first: a checkpoint is taken before any other code runs.
        self._load_built_in(_HANDLERS)

    def _load(self, entry_point: importlib.metadata.EntryPoint) -> None:
        name = entry_point.name
        if self._manager.has_plugin(name):
            self.warnings.append(f"Two plugins are named {name}; {entry_point.value} was not loaded.")
            return
        try:
            with redirect_stdout(sys.stderr):
                plugin = entry_point.load()
                self._manager.register(plugin() if isinstance(plugin, type) else plugin, name)
            self._manager.check_pending()
        except (Exception, SystemExit) as error:
            if self._manager.has_plugin(name):
                self._manager.unregister(name=name)
            self.warnings.append(f"The plugin {name} was not loaded ({describe(error)}). Mend or uninstall it.")

    def _load_built_in(self, package: str) -> None:
        for module in pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}."):
            if not self._manager.has_plugin(module.name):
                self._manager.register(importlib.import_module(module.name), module.name)
        self._callers.clear()

    def plugins_with(self, hook: str) -> list[tuple[str, pluggy.HookCaller]]:
        """A caller for each plugin: in one call to all of them, an exception would skip the rest."""
        if hook not in self._callers:
            plugins = self._manager.get_plugins()
            order = {i.plugin_name: i.plugin for i in reversed(getattr(self._manager.hook, hook).get_hookimpls())}
            self._callers[hook] = [
                (
                    name,
                    self._manager.subset_hook_caller(hook, [other for other in plugins if other is not plugin]),
                )
                for name, plugin in sorted(order.items(), key=lambda pair: not _is_built_in(pair[0]))
            ]
        return self._callers[hook]

    def _answers(self, hook: str, outcome: Outcome, arguments: dict[str, object]) -> Iterator[Any]:
        for name, caller in self.plugins_with(hook):
            try:
                # Standard output belongs to the host's protocol, or to --json.
                with nullcontext() if _is_built_in(name) else redirect_stdout(sys.stderr):
                    answers = caller(**arguments)
            except (Exception, SystemExit) as error:
                if _is_built_in(name):
                    outcome.faults.append(describe(error))
                else:
                    outcome.warnings.append(f"The plugin {name} failed in {hook} ({describe(error)}).")
            else:
                yield from answers

    def call(self, hook: str, **arguments: object) -> Outcome:
        outcome = Outcome()
        for answer in self._answers(hook, outcome, arguments):
            if isinstance(answer, Decision):
                outcome.add(answer)
            else:
                outcome.warnings.append(f"A plugin's {hook} returned {type(answer).__name__}, not a Decision.")
        return outcome

    def hosts(self) -> dict[str, Host]:
        if not self._hosts:
            self._load_built_in(_HOSTS)
            outcome = Outcome()
            for hosts in self._answers("register_hosts", outcome, {}):
                for host in hosts if isinstance(hosts, list | tuple) else [hosts]:
                    if isinstance(host, Host):
                        self._hosts.setdefault(host.name, host)
                    else:
                        outcome.warnings.append("A plugin's register_hosts must return a list of Host objects.")
            self.warnings += outcome.warnings + outcome.faults
        return self._hosts

    def host(self, name: str) -> Host:
        if name not in self.hosts():
            raise UsageError(f"There is no host {name!r}. Choose one of: {', '.join(sorted(self.hosts()))}.")
        return self.hosts()[name]


def _is_built_in(name: str) -> bool:
    return name.startswith((f"{_HANDLERS}.", f"{_HOSTS}."))
