"""Find out whether a workspace is protected, by sending an event through each installed hook."""

import json
import secrets
import subprocess
from dataclasses import dataclass
from typing import Literal

from rollback_hooks.base.errors import RollbackError, describe
from rollback_hooks.base.strings import shorten
from rollback_hooks.events import Event
from rollback_hooks.host_kit.host import Host, Probe, Site
from rollback_hooks.store.checkpoints import Cause
from rollback_hooks.workspace import Workspace


@dataclass(frozen=True, slots=True)
class Finding:
    host: str
    status: Literal["protected", "broken", "not installed"]
    advice: str = ""


def examine(workspace: Workspace) -> list[Finding]:
    """One finding for each host that is installed or on the PATH. Raises if the store takes no checkpoint."""
    workspace.checkpoint(Cause("manual", subject="doctor"))
    findings = (_examine(workspace, host) for _, host in sorted(workspace.plugins.hosts().items()))
    return list(filter(None, findings))


def _examine(workspace: Workspace, host: Host) -> Finding | None:
    session = f"doctor-{secrets.token_hex(4)}"
    event = Event(
        kind="before_tool",
        agent=host.name,
        cwd=str(workspace.root),
        session_id=session,
        command="rollback-hooks doctor",
    )
    try:
        probes = [probe for site in (Site(workspace.root), Site(None)) if (probe := host.probe(site, event))]
    except (RollbackError, OSError) as error:
        return Finding(host.name, "broken", describe(error))
    if not probes:
        return Finding(host.name, "not installed", host.advice) if host.is_found() else None
    troubles = [obstacle for probe in probes for obstacle in probe.obstacles]
    troubles += filter(None, (_send(workspace, host, probe, session) for probe in probes))
    advice = troubles + [warning for probe in probes for warning in probe.warnings]
    return Finding(host.name, "broken" if troubles else "protected", " ".join(dict.fromkeys(advice)))


def _send(workspace: Workspace, host: Host, probe: Probe, session: str) -> str | None:
    """What went wrong, if the event did not end as a checkpoint in this store."""
    if workspace.config.leaves_alone(workspace.root):
        return "Your settings list this folder under leave_alone. Remove it there."
    try:
        done = subprocess.run(
            probe.command,
            input=json.dumps(probe.payload),
            cwd=workspace.root,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=workspace.config.deadline + 30,
        )
        said = done.stdout + done.stderr
    except (OSError, subprocess.TimeoutExpired) as error:
        said = describe(error)
    store = workspace.store
    with store.transaction():
        arrived = [call for call in store.calls.under_way() if call.session_id == session]
        for call in arrived:
            store.calls.delete(call.seq)
    if arrived:
        return None
    cause = shorten(said, 200) or "it uses another store"
    return f"Its hook took no checkpoint ({cause}). Run `rollback-hooks install {host.name}`."
