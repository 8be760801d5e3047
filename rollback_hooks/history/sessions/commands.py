"""Build the command line that runs rollback-hooks on a workspace from an event's working folder."""

import shlex
from pathlib import Path

from rollback_hooks.base.model.events import Event
from rollback_hooks.base.system import locations
from rollback_hooks.base.system.own_command import in_this_shell
from rollback_hooks.workspace.workspace import Workspace


def command_for_agent(workspace: Workspace, event: Event) -> str:
    return _with_folder(workspace.shell_command, workspace, event)


def command_for_person(workspace: Workspace, event: Event) -> str:
    """Return the command for the person's terminal. A hook has the PATH of the terminal that started the agent."""
    return _with_folder(shlex.join([*in_this_shell(), *workspace.store_option]), workspace, event)


def _with_folder(command: str, workspace: Workspace, event: Event) -> str:
    folder = Path.home() if workspace.is_loose else workspace.root
    if not folder.is_dir() or locations.find_root(Path(event.cwd), Path(event.launched_in or event.cwd)) != folder:
        return f"{command} --cwd {shlex.quote(str(folder))}"
    return command
