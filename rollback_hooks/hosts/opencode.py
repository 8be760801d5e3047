"""OpenCode, through the plugin in adapters/opencode.js."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from rollback_hooks.base.errors import ConfigError
from rollback_hooks.base.model.events import Event, EventKind
from rollback_hooks.base.model.home_files import HomeFiles, inside
from rollback_hooks.base.model.host import Installation, Probe, Site
from rollback_hooks.base.system.files import read_if_present
from rollback_hooks.base.system.own_command import for_store
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.base.system.shipped import shipped
from rollback_hooks.hosts.generic import Generic
from rollback_hooks.hosts.hook_table import text_in
from rollback_hooks.hosts.patches import patched_paths
from rollback_hooks.hosts.settings import generated_files
from rollback_hooks.hosts.settings.settings_host import install_command

_COMMAND_LINE = re.compile(r"^const COMMAND = (\[.*\]);\r?$", re.MULTILINE)
_EDITORS = ("write", "edit", "multiedit")


class _Payload(BaseModel):
    model_config = ConfigDict(defer_build=True)

    event: EventKind
    directory: str
    session: str
    subagent: str | None = None
    turn: str | None = None
    prompt: str | None = None
    reason: str | None = None
    call: str | None = None
    tool: str | None = None
    args: dict[str, Any] | None = None


def _plugin_path(site: Site) -> Path:
    user_folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "opencode")
    return (site.workspace / ".opencode" if site.workspace else user_folder) / "plugins/rollback-hooks.js"


class OpenCode(Generic):
    """OpenCode. We write its plugin, so it takes the generic reply."""

    name = "opencode"
    program = "opencode"
    oldest_version = "1.19.5"

    def _home_files(self) -> list[HomeFiles]:
        folder = _plugin_path(Site(None)).parents[1]
        return inside(folder, "opencode.json* AGENTS.md agent* command* skill* plugin*", "save")

    def parse(self, payload: dict[str, Any], environment: Mapping[str, str]) -> Event | None:
        parsed = _Payload.model_validate(payload)
        arguments = parsed.args or {}
        path = text_in(arguments, "filePath") if parsed.tool in _EDITORS else None
        patch = text_in(arguments, "patchText") if parsed.tool in ("apply_patch", "patch") else None
        return Event(
            kind=parsed.event,
            agent=self.name,
            cwd=parsed.directory,
            launched_in=parsed.directory,
            session_id=parsed.session,
            subagent=parsed.subagent,
            turn_id=parsed.turn,
            prompt=parsed.prompt,
            reason=parsed.reason,
            call_id=parsed.call,
            tool_name=parsed.tool,
            tool_input=arguments,
            command=text_in(arguments, "command") if parsed.tool == "bash" else None,
            workdir=text_in(arguments, "workdir") if parsed.tool == "bash" else None,
            paths=(path,) if path else patched_paths(patch),
            content=text_in(arguments, "content", "newString") if path else patch,
            replaces=text_in(arguments, "oldString") if path else None,
            carries_context=parsed.event in ("session_started", "turn_started", "after_tool"),
        )

    def _plugin_text(self, site: Site) -> str:
        line = f"const COMMAND = {json.dumps(self.hook_command(site))};"
        text = _COMMAND_LINE.sub(lambda _: line, Path(shipped("adapters"), "opencode.js").read_text(encoding="utf-8"))
        return text.replace('PROGRAM = ["rollback-hooks"]', f"PROGRAM = {json.dumps(for_store(site.store))}", 1)

    def install(self, site: Site) -> Installation:
        path = _plugin_path(site)
        if generated_files.belongs_to_user(path):
            raise ConfigError(f"{path} was left as it is, because it is edited or committed. Move it, then try again.")
        try:
            return Installation(self.name, generated_files.write(site, path, self._plugin_text(site)), [path])
        except OSError as error:
            raise ConfigError(f"{path} cannot be written ({error.strerror}). Correct that, then try again.") from None

    def uninstall(self, site: Site) -> Installation:
        path = _plugin_path(site)
        changed = generated_files.remove(site, path, site.workspace or path.parent.parent)
        if path.exists():
            note = f"{abbreviate_home(path)} has been edited, so it stays. Delete it yourself."
            return Installation(self.name, changed, [], [note])
        return Installation(self.name, changed, [path])

    def probe(self, site: Site, event: Event) -> Probe | None:
        path = _plugin_path(site)
        if (content := read_if_present(path)) is None:
            return None
        found = _COMMAND_LINE.search(os.fsdecode(content))
        if found is None:
            raise ConfigError(f"{path} names no command. Delete it, and run `{install_command(self.name, site)}`.")
        switches = ["OPENCODE_PURE", *(["OPENCODE_DISABLE_PROJECT_CONFIG"] if site.workspace else [])]
        set_switches = (name for name in switches if os.environ.get(name, "").lower() in ("1", "true"))
        payload = {"event": event.kind, "directory": event.cwd, "session": event.session_id}
        command, warnings = json.loads(found[1]), []
        as_installed = Site(site.workspace, Path(command[-1]) if command[-2:-1] == ["--store"] else None)
        if not os.fsdecode(content).startswith(self._plugin_text(as_installed)):
            warnings.append(
                f"{abbreviate_home(path)} differs from what `install` writes. "
                f"Run `{install_command(self.name, as_installed)}`."
            )
        return Probe(
            command,
            payload | {"tool": "bash", "args": {"command": event.command}},
            [f"The variable {name} turns the plugin off. Unset it." for name in set_switches],
            warnings,
            paths=[path],
        )
