"""Ask the hosts which of them are wired to a workspace."""

from dataclasses import replace
from pathlib import Path

from rollback_hooks.base.errors import RollbackError, describe
from rollback_hooks.base.model.events import Event
from rollback_hooks.base.model.host import Host, Probe, Site
from rollback_hooks.history.sessions.last_event import last_arrival
from rollback_hooks.hosts.settings.settings_host import install_command
from rollback_hooks.workspace.workspace import Workspace


def probes_of(workspace: Workspace, start: Path, host: Host, session: str) -> tuple[list[Probe], list[str]]:
    """Return the probes of the project's and the user's hooks, and the errors that kept any from being made.

    The probes are for an agent that is started in `start`.
    """
    root = start if workspace.is_loose else workspace.root
    where = {"cwd": str(root), "launched_in": str(start), "session_id": session}
    event = Event.model_validate(
        {"kind": "before_tool", "agent": host.name, "command": "rollback-hooks doctor"} | where
    )
    probes: list[Probe] = []
    faults = []
    for site in _sites_of(workspace, host):
        try:
            if probe := host.probe(site, event):
                probes.append(replace(probe, remedy=probe.remedy or f"Run `{install_command(host.name, site)}`."))
        except (RollbackError, OSError) as error:
            faults.append(describe(error))
    return probes, faults


def _sites_of(workspace: Workspace, host: Host) -> list[Site]:
    if host.has_hooks:
        return [Site(None)] if workspace.is_loose else [Site(workspace.root), Site(None)]
    has_run = workspace.has_store and last_arrival(workspace.store, host.name)
    return [Site(None, workspace.folder if workspace.store_option else None)] if has_run else []


def wired_agents(workspace: Workspace, among: list[Host] | None = None) -> list[str]:
    """Return the names of the hosts whose hooks nothing is known to stop."""
    start = Path.home() if workspace.is_loose else workspace.root
    if workspace.config.leaves_alone(start):
        return []
    return sorted(
        host.name
        for host in (workspace.plugins.hosts().values() if among is None else among)
        if any(not probe.obstacles for probe in probes_of(workspace, start, host, "status")[0])
    )
