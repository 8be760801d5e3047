"""What the hosts share that took their hooks' shape from Claude Code: settings, payloads and replies."""

import json
import re
import shlex
from abc import abstractmethod
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from rollback_hooks.base.own_files import HOOK_MARK
from rollback_hooks.events import Event, EventKind, Outcome
from rollback_hooks.host_kit.command import for_a_shell, hook_command
from rollback_hooks.host_kit.host import Host, Installation, Probe, Site
from rollback_hooks.host_kit.settings_file import Edit, Settings, SettingsFile

_MOST_CONTEXT = 10_000
COMMON_EVENTS: dict[str, EventKind] = {
    "SessionStart": "session_started",
    "UserPromptSubmit": "turn_started",
    "PreToolUse": "before_tool",
    "PermissionRequest": "permission_requested",
    "PostToolUse": "after_tool",
    "Stop": "turn_ended",
    "SessionEnd": "session_ended",
}


class Payload(BaseModel):
    model_config = ConfigDict(defer_build=True)

    hook_event_name: str
    cwd: str
    session_id: str = "default"
    prompt: str | None = None
    source: str | None = None
    tool_name: str | None = None
    tool_input: Any = None
    tool_response: Any = None
    tool_use_id: str | None = None

    @property
    def arguments(self) -> dict[str, Any]:
        return self.tool_input if isinstance(self.tool_input, dict) else {}

    @property
    def common(self) -> dict[str, Any]:
        """The fields of an Event that all these hosts fill alike."""
        call = {"call_id": self.tool_use_id, "tool_name": self.tool_name, "tool_input": self.arguments}
        return {"cwd": self.cwd, "session_id": self.session_id, "prompt": self.prompt, "reason": self.source} | call

    def text(self, *keys: str) -> str | None:
        """The first of these arguments that is there as text."""
        return next((value for key in keys if isinstance(value := self.arguments.get(key), str)), None)


def patched_paths(patch: str | None) -> tuple[str, ...]:
    """The files that an `apply_patch` call names."""
    return tuple(re.findall(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\s*$", patch or "", re.MULTILINE))


def all_but(tools: frozenset[str]) -> str:
    """A matcher for every other tool, those that nobody has heard of yet included."""
    return f"^(?!(?:{'|'.join(sorted(tools))})$)"


class HookTableHost(Host):
    events: ClassVar[dict[str, EventKind]]
    """The host's name for each event that we ask for."""
    matcher: str | None = None
    """Selects the tools whose events start a process."""
    shell_tool = "Bash"
    notes: tuple[str, ...] = ()
    """What is left for the user to do after an install."""

    @abstractmethod
    def settings_path(self, site: Site) -> Path: ...

    def hook_entry(self, command: str) -> dict[str, Any]:
        """One string for a shell. Some hosts drop a separate list of arguments, and start a bare interpreter."""
        return {"type": "command", "command": command}

    def supported_events(self) -> list[str]:
        """The events to register with the host that is on this machine."""
        return list(self.events)

    def obstacles(self, settings: Settings) -> list[str]:
        """What in the host's set-up would keep it from running our hooks."""
        return []

    def probe(self, site: Site, event: Event) -> Probe | None:
        settings = self._open(site).values
        ours = our_entries(settings)
        if not ours:
            return None
        obstacles = self.obstacles(settings)
        if missing := [name for name in self.supported_events() if name not in ours]:
            obstacles.append(f"It has no hook for {', '.join(missing)}. Run `{self.install_command(site)}`.")
        payload = self.shell_call(event)
        entry = ours.get(payload["hook_event_name"]) or next(iter(ours.values()))
        command = [entry["command"], *entry["args"]] if "args" in entry else ["sh", "-c", entry["command"]]
        return Probe(command, payload, obstacles)

    def install_command(self, site: Site) -> str:
        user = [] if site.workspace else ["--user"]
        store = ["--store", str(site.store)] if site.store else []
        return shlex.join(["rollback-hooks", "install", self.name, *user, *store])

    def shell_call(self, event: Event) -> dict[str, Any]:
        name = next(name for name, kind in self.events.items() if kind == event.kind)
        call = {"tool_name": self.shell_tool, "tool_input": {"command": event.command}}
        return {"hook_event_name": name, "cwd": event.cwd, "session_id": event.session_id} | call

    def reply(self, kind: EventKind, payload: dict[str, Any], outcome: Outcome) -> dict[str, Any] | None:
        reply: dict[str, Any] = {}
        if outcome.warnings:
            reply["systemMessage"] = "\n".join(outcome.warnings)
        if outcome.denials and kind in ("before_tool", "turn_ended"):
            reason = "\n\n".join(outcome.denials + outcome.context)[:_MOST_CONTEXT]
            reply |= self.denial(kind, reason)
        elif outcome.context:
            context = "\n\n".join(outcome.context)[:_MOST_CONTEXT]
            reply["hookSpecificOutput"] = {
                "hookEventName": payload.get("hook_event_name"),
                "additionalContext": context,
            }
        return reply or None

    def denial(self, kind: EventKind, reason: str) -> dict[str, Any]:
        if kind == "turn_ended":
            return {"decision": "block", "reason": reason}
        decision = {
            "hookEventName": "PreToolUse",
            "permissionDecision": "deny",
            "permissionDecisionReason": reason,
        }
        return {"hookSpecificOutput": decision}

    def table(self, command: str) -> dict[str, dict[str, Any]]:
        """Our group of hooks for each event."""
        of_tools = ("before_tool", "permission_requested", "after_tool", "tool_failed")
        return {
            name: ({"matcher": self.matcher} if self.matcher and kind in of_tools else {})
            | {"hooks": [self.hook_entry(command)]}
            for name, kind in self.events.items()
        }

    def install(self, site: Site) -> Installation:
        file = self._open(site)
        changed = file.install(self._adding(site, self.supported_events()), _remove)
        return Installation(self.name, changed, [file.path], [*self.notes])

    def uninstall(self, site: Site) -> Installation:
        file = self._open(site)
        changed = file.uninstall(self._adding(site, list(our_entries(file.values))), _remove)
        return Installation(self.name, changed, [file.path])

    def _open(self, site: Site) -> SettingsFile:
        file = SettingsFile(self.settings_path(site))
        for key, kind in {"hooks": dict, **{f"hooks.{name}": list for name in self.events}}.items():
            file.require(key, kind)
        return file

    def _adding(self, site: Site, events: list[str]) -> Edit:
        def add(settings: Settings) -> None:
            hooks = settings.setdefault("hooks", {})
            for name, group in self.table(for_a_shell(hook_command(self.name, site))).items():
                if name not in events:
                    _remove_from_event(hooks, name)
                elif [each for each in hooks.get(name, []) if is_ours(each)] != [group]:
                    hooks[name] = [*_without_ours(hooks.get(name, [])), group]

        return add


def is_ours(entry: object) -> bool:
    return HOOK_MARK in json.dumps(entry)


def hook_entries(settings: Settings) -> list[tuple[str, dict[str, Any]]]:
    """Each hook with the name of its event. What does not have the shape of one is passed over."""
    hooks = settings.get("hooks")
    return [
        (name, entry)
        for name, groups in (hooks.items() if isinstance(hooks, dict) else ())
        for group in _objects_in(groups)
        for entry in _objects_in(group.get("hooks"))
    ]


def _objects_in(value: object) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def our_entries(settings: Settings) -> dict[str, dict[str, Any]]:
    """Our hook for each event that has one."""
    return {name: entry for name, entry in hook_entries(settings) if is_ours(entry)}


def _without_ours(groups: list[Any]) -> list[Any]:
    """A person may have put hooks of their own into our group."""
    result = []
    for group in groups:
        if not is_ours(group) or not isinstance(group, dict):
            result.append(group)
        elif others := [entry for entry in group.get("hooks", []) if not is_ours(entry)]:
            result.append(group | {"hooks": others})
    return result


def _remove_from_event(hooks: dict[str, Any], name: str) -> None:
    if is_ours(hooks.get(name)):
        hooks[name] = _without_ours(hooks[name])
        if not hooks[name]:
            del hooks[name]


def _remove(settings: Settings) -> None:
    names = list(our_entries(settings))
    for name in names:
        _remove_from_event(settings["hooks"], name)
    if names and not settings["hooks"]:
        del settings["hooks"]
