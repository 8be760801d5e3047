"""The plugin that registers the hosts that we ship."""

from rollback_hooks.base.model.host import Host
from rollback_hooks.base.model.markers import hookimpl
from rollback_hooks.hosts.aider import Aider
from rollback_hooks.hosts.claude_code.host import ClaudeCode
from rollback_hooks.hosts.codex.host import Codex
from rollback_hooks.hosts.copilot.host import Copilot
from rollback_hooks.hosts.cursor import Cursor
from rollback_hooks.hosts.gemini.host import Gemini
from rollback_hooks.hosts.generic import Generic
from rollback_hooks.hosts.openclaw.host import OpenClaw
from rollback_hooks.hosts.opencode import OpenCode
from rollback_hooks.hosts.vscode import VSCode


@hookimpl
def register_hosts() -> list[Host]:
    return [VSCode(), OpenCode(), OpenClaw(), Generic(), Gemini(), Cursor(), Copilot(), Codex(), ClaudeCode(), Aider()]
