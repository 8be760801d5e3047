"""Load the plugins, and call each by itself, so that one which fails does not keep the others from running."""

import importlib.metadata
import sys
from collections.abc import Collection, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType

import pluggy

from rollback_hooks.base.errors import UsageError, describe
from rollback_hooks.base.model.events import Decision, Outcome
from rollback_hooks.base.model.host import Host
from rollback_hooks.base.model.markers import PROJECT
from rollback_hooks.hosts import built_in as built_in_hosts
from rollback_hooks.library import hookspecs


@dataclass(frozen=True, slots=True)
class Implementation:
    """One plugin's implementation of one hook."""

    plugin: str
    is_built_in: bool
    caller: pluggy.HookCaller

    def answers(self, arguments: Mapping[str, object], outcome: Outcome) -> list[object]:
        """Return the plugin's answers. A built-in plugin's error is raised, and another's becomes a warning."""
        if self.is_built_in:
            return list(self.caller(**arguments))
        try:
            # Standard output belongs to the host's protocol, or to --json.
            with redirect_stdout(sys.stderr):
                return list(self.caller(**arguments))
        except (Exception, SystemExit) as error:
            outcome.warnings.append(f"The plugin {self.plugin} failed in {self.caller.name} ({describe(error)}).")
            return []

    def decide(self, arguments: Mapping[str, object], outcome: Outcome) -> None:
        """Add the plugin's decision to `outcome`."""
        for answer in self.answers(arguments, outcome):
            if isinstance(answer, Decision):
                outcome.add(answer)
            elif self.is_built_in and isinstance(answer, Outcome):
                outcome.include(answer)
            else:
                outcome.warnings.append(
                    f"A plugin's {self.caller.name} returned {type(answer).__name__}, not a Decision."
                )


class Registry:
    def __init__(self, disabled: Collection[str] = (), built_in: Sequence[ModuleType] = ()) -> None:
        """`built_in` are our own plugins, other than the hosts, in the order in which they are called."""
        self._manager = pluggy.PluginManager(PROJECT)
        self._manager.add_hookspecs(hookspecs)
        self._implementations: dict[str, list[Implementation]] = {}
        # pluggy calls the plugin that was registered last first.
        self._built_in = {self._manager.register(module) for module in (*reversed(built_in), built_in_hosts)}
        self.warnings: list[str] = []
        """About the plugins that could not be loaded."""
        for entry_point in importlib.metadata.entry_points(group=PROJECT):
            if entry_point.name not in disabled:
                self._load(entry_point)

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

    def implementations(self, hook: str) -> list[Implementation]:
        """Return the implementations in pluggy's order, but ours first: the checkpoint precedes anyone else's code."""
        if hook not in self._implementations:
            everyone, found = self._manager.get_plugins(), []
            in_order = reversed(getattr(self._manager.hook, hook).get_hookimpls())
            for name, plugin in {marked.plugin_name: marked.plugin for marked in in_order}.items():
                caller = self._manager.subset_hook_caller(hook, [other for other in everyone if other is not plugin])
                found.append(Implementation(name, name in self._built_in, caller))
            self._implementations[hook] = sorted(found, key=lambda implementation: not implementation.is_built_in)
        return self._implementations[hook]

    def call(self, hook: str, **arguments: object) -> Outcome:
        outcome = Outcome()
        for implementation in self.implementations(hook):
            implementation.decide(arguments, outcome)
        return outcome

    @cached_property
    def hosts(self) -> dict[str, Host]:
        found, outcome = dict[str, Host](), Outcome()
        for implementation in self.implementations("register_hosts"):
            for answer in implementation.answers({}, outcome):
                for host in answer if isinstance(answer, list | tuple) else [answer]:
                    if isinstance(host, Host):
                        found.setdefault(host.name, host)
                    else:
                        outcome.warnings.append("A plugin's register_hosts must return a list of Host objects.")
        self.warnings += outcome.warnings
        return found

    def host(self, name: str) -> Host:
        if name not in self.hosts:
            raise UsageError(f"There is no host {name!r}. Choose one of: {', '.join(sorted(self.hosts))}.")
        return self.hosts[name]
