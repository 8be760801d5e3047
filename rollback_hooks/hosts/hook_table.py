"""The settings, payloads and replies of the hosts whose hooks have the shape of Claude Code's."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from rollback_hooks.base.model.events import Event, EventKind, Outcome
from rollback_hooks.base.model.host import Probe, Site
from rollback_hooks.base.system.locations import main_workspace_of
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.hosts.settings.entries import mentions_our_hooks, our_entries
from rollback_hooks.hosts.settings.settings_file import SettingsFile
from rollback_hooks.hosts.settings.settings_host import (
    SettingsHost,
    install_command,
    probe_file,
    warnings_about_differing_entries,
)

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
        """Return the fields of an Event that all these hosts fill alike."""
        call = {"call_id": self.tool_use_id, "tool_name": self.tool_name, "tool_input": self.arguments}
        return {"cwd": self.cwd, "session_id": self.session_id, "prompt": self.prompt, "reason": self.source} | call

    def text(self, *keys: str) -> str | None:
        return text_in(self.arguments, *keys)


def text_in(arguments: dict[str, Any], *keys: str) -> str | None:
    """Return the first of these arguments that is there as text."""
    return next((value for key in keys if isinstance(value := arguments.get(key), str)), None)


def all_but(tools: frozenset[str]) -> str:
    """Return a matcher for every other tool, unknown ones included."""
    return f"^(?!(?:{'|'.join(sorted(tools))})$)"


def encode_reply(
    kind: EventKind, payload: dict[str, Any], outcome: Outcome, denial: Callable[[EventKind, str], dict[str, Any]]
) -> dict[str, Any] | None:
    """Return a reply in Claude Code's form. Hosts differ only in how they take a denial."""
    reply: dict[str, Any] = {}
    if outcome.warnings:
        reply["systemMessage"] = "\n".join(outcome.warnings)
    if outcome.denials and kind in ("before_tool", "turn_ended"):
        reason = "\n\n".join(outcome.denials + outcome.context)[:_MOST_CONTEXT]
        reply |= denial(kind, reason)
    elif outcome.context or outcome.questions:
        output = reply["hookSpecificOutput"] = {"hookEventName": payload.get("hook_event_name")}
        if outcome.context:
            output["additionalContext"] = "\n\n".join(outcome.context)[:_MOST_CONTEXT]
        if outcome.questions:
            output["permissionDecision"] = "ask"
            output["permissionDecisionReason"] = "\n\n".join(outcome.questions)[:_MOST_CONTEXT]
    return reply or None


def usual_denial(kind: EventKind, reason: str) -> dict[str, Any]:
    if kind == "turn_ended":
        return {"decision": "block", "reason": reason}
    decision = {
        "hookEventName": "PreToolUse",
        "permissionDecision": "deny",
        "permissionDecisionReason": reason,
    }
    return {"hookSpecificOutput": decision}


class HookTableHost(SettingsHost):
    events: ClassVar[dict[str, EventKind]]
    """The host's name for each event that we ask for."""
    matcher: str | None = None
    """The pattern that selects the tools whose events start a process."""
    shell_tool = "Bash"

    def hook(self, command: str) -> dict[str, Any]:
        """Return a hook with one string for a shell.

        Some hosts drop a separate list of arguments, and start a bare interpreter.
        """
        return {"type": "command", "command": command}

    def supported_events(self) -> list[str]:
        """Return the events to register with the host that is on this machine."""
        return list(self.events)

    def project_files(self, root: Path, start: Path) -> list[Path]:
        """Return the project's settings that the host reads when it is started in the folder `start`."""
        return [self.settings_path(Site(root))]

    def settings_files(self, root: Path, start: Path) -> list[Path]:
        """Return all the files in which an agent's call could turn our hooks off."""
        return [*self.project_files(root, start), self.settings_path(Site(None))]

    def obstacles_around(self, path: Path, root: Path, start: Path) -> list[str]:
        """Return what keeps the host from running the hooks in that file, whichever of its settings say so."""
        return []

    def probe(self, site: Site, event: Event) -> Probe | None:
        root, start = Path(event.cwd), Path(event.launched_in or event.cwd)
        read = self.project_files(root, start) if site.workspace else [self.settings_path(site)]
        nearby = (
            [self.settings_path(Site(folder)) for folder in (root, main_workspace_of(root))] if site.workspace else []
        )
        wired = [path for path in dict.fromkeys(read + nearby) if mentions_our_hooks(path)]
        probes = []
        for path in wired:
            if found := probe_file(self, path, site, event):
                around = self.obstacles_around(path, root, start) if path in read else [self._not_read(path, start)]
                probes.append(replace(found, obstacles=found.obstacles + around + self._unmatched(path, site)))
        best = min(probes, key=lambda probe: bool(probe.obstacles), default=None)
        if best is None:
            return None
        # The host runs the hooks of the other files too.
        others = [path for path in wired if path in read and path not in best.paths]
        warnings = [warning for path in others for warning in warnings_about_differing_entries(self, path, site)]
        return replace(best, warnings=best.warnings + warnings)

    def _unmatched(self, path: Path, site: Site) -> list[str]:
        def is_matched(entry: dict[str, Any]) -> bool:
            with suppress(re.error):
                return entry.get("matcher") in (None, "*") or bool(re.search(str(entry["matcher"]), self.shell_tool))
            return False

        ours = our_entries(SettingsFile(path, self.settings_dialect).values)
        of_tools = [entries for name, entries in ours.items() if self.events.get(name) in ("before_tool", "after_tool")]
        if all(any(map(is_matched, entries)) for entries in of_tools):
            return []
        return [f"The matcher of our hooks leaves out {self.shell_tool}. Run `{install_command(self.name, site)}`."]

    def _not_read(self, path: Path, start: Path) -> str:
        if path.parent.parent == start:
            return f"It does not read {abbreviate_home(path)} here. Run `rollback-hooks install {self.name}`."
        return (
            f"Started in {abbreviate_home(start)}, it does not read {abbreviate_home(path)}. "
            f"Start it in {abbreviate_home(path.parent.parent)}, or run `{install_command(self.name, Site(None))}`."
        )

    def example_payload(self, event: Event) -> dict[str, Any]:
        name = next(name for name, kind in self.events.items() if kind == event.kind)
        call = {"tool_name": self.shell_tool, "tool_input": {"command": event.command}}
        return {"hook_event_name": name, "cwd": event.cwd, "session_id": event.session_id} | call

    def reply(self, kind: EventKind, payload: dict[str, Any], outcome: Outcome) -> dict[str, Any] | None:
        return encode_reply(kind, payload, outcome, self.denial)

    def denial(self, kind: EventKind, reason: str) -> dict[str, Any]:
        return usual_denial(kind, reason)

    def hook_entries(self, command: str) -> dict[str, dict[str, Any]]:
        of_tools = ("before_tool", "permission_requested", "after_tool", "tool_failed")
        return {
            name: ({"matcher": self.matcher} if self.matcher and self.events[name] in of_tools else {})
            | {"hooks": [self.hook(command)]}
            for name in self.supported_events()
        }
