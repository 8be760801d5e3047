"""Find out whether a workspace is protected, by sending an event through each installed hook."""

import json
import os
import re
import secrets
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Literal

from rollback_hooks.base.errors import describe
from rollback_hooks.base.model.host import Host, Probe
from rollback_hooks.base.strings import datetime_from_ns, shorten
from rollback_hooks.history.sessions.last_event import DOCTOR_SESSION, last_arrival
from rollback_hooks.hosts.versions import Version, format_version, installed_version, parse_version
from rollback_hooks.library.probing import probes_of
from rollback_hooks.workspace.store.checkpoints import Cause
from rollback_hooks.workspace.workspace import Workspace


@dataclass(frozen=True, slots=True)
class HostFinding:
    host: str
    status: Literal["protected", "broken", "not installed"]
    advice: str = ""
    version: str | None = None
    paths: list[Path] = field(default_factory=list)
    last_event_at: datetime | None = None


def examine(workspace: Workspace, start: Path) -> list[HostFinding]:
    """Return one finding for each host that is installed or on the PATH. Raise if the store takes no checkpoint."""
    workspace.checkpoint(Cause("manual", subject="doctor"))
    hosts = [host for _, host in sorted(workspace.plugins.hosts().items())]
    # Some programs take seconds to tell their version.
    with ThreadPoolExecutor() as pool:
        versions = pool.map(lambda host: installed_version(host.program) if host.program else None, hosts)
        findings = [_examine(workspace, start, host, version) for host, version in zip(hosts, versions, strict=True)]
    return _without_absent_hosts(list(filter(None, findings)), {host.name for host in hosts if host.is_found()})


def _without_absent_hosts(findings: list[HostFinding], found: set[str]) -> list[HostFinding]:
    """Return all but the hosts of which there is no sign, and whose files are there for another host."""
    present = [finding for finding in findings if finding.host in found or finding.last_event_at]
    in_use = {path for finding in present for path in finding.paths}
    return [finding for finding in findings if finding in present or in_use.isdisjoint(finding.paths)]


def _examine(workspace: Workspace, start: Path, host: Host, version: Version | None) -> HostFinding | None:
    session = f"{DOCTOR_SESSION}{secrets.token_hex(4)}"
    probes, faults = probes_of(workspace, start, host, session)
    shown, seen = format_version(version) if version else None, last_arrival(workspace.store, host.name)
    paths = list(dict.fromkeys(path for probe in probes for path in probe.paths))
    evidence = shown, paths, datetime_from_ns(seen) if seen else None
    if not probes and not faults:
        return HostFinding(host.name, "not installed", host.advice, *evidence) if host.is_found() else None
    probes = [_run_probe(workspace, probe, session) for probe in probes]
    troubles = [probe.obstacles for probe in probes]
    # One hook that runs is enough. What stops another is still said.
    works = [] in troubles
    advice = faults + [obstacle for found in troubles for obstacle in found]
    if version and host.oldest_version and version < parse_version(host.oldest_version):
        works = False
        advice.append(f"Version {shown} is too old for these hooks. Upgrade it to {host.oldest_version} or later.")
    if works and any(troubles):
        advice.insert(0, "Only one of its two installs works here.")
    advice += [warning for probe in probes for warning in probe.warnings]
    return HostFinding(host.name, "protected" if works else "broken", " ".join(dict.fromkeys(advice)), *evidence)


def _run_probe(workspace: Workspace, probe: Probe, session: str) -> Probe:
    """Return `probe` with what the hook warns of, and with an obstacle if its event took no checkpoint here."""
    if workspace.config.leaves_alone(workspace.root):
        left_alone = "Your settings list this folder under leave_alone. Remove it there."
        return replace(probe, obstacles=[*probe.obstacles, left_alone])
    # An agent that runs `doctor` may have set these, and by them a hook tells which host has started it.
    inherited = {name: value for name, value in os.environ.items() if not name.endswith("_PROJECT_DIR")}
    try:
        done = subprocess.run(
            probe.command,
            input=json.dumps(probe.payload) if probe.uses_stdin else "",
            cwd=probe.folder or workspace.root,
            env=inherited | probe.variables,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=workspace.config.deadline + 30,
        )
        output, errors = done.stdout, done.stderr
    except (OSError, subprocess.TimeoutExpired) as error:
        output, errors = "", describe(error)
    store = workspace.store
    with store.transaction():
        arrived = [call for call in store.calls.under_way() if call.session_id == session]
        for call in arrived:
            store.calls.delete(call.seq)
    if arrived:
        return replace(probe, warnings=probe.warnings + re.findall(r"^rollback-hooks: (.+)", errors, re.MULTILINE))
    cause = shorten(errors or output.strip().removeprefix("{}"), 200) or "it uses another store"
    return replace(probe, obstacles=[*probe.obstacles, f"Its hook took no checkpoint ({cause}). {probe.remedy}"])
