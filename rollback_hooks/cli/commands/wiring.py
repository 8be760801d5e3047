"""Set up a workspace, and wire agents to it."""

import sys
from typing import Annotated

import typer

from rollback_hooks.base.errors import ConfigError, NotFoundError, RefusedError, StoreError, describe
from rollback_hooks.base.model import config
from rollback_hooks.base.model.host import Host, Installation, Site
from rollback_hooks.base.strings import plural, printable, size_text, summarize_names
from rollback_hooks.base.system import locations
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.cli.context import PARTLY_DONE, Shell
from rollback_hooks.cli.declaration import Group
from rollback_hooks.hooks.service import address, client
from rollback_hooks.hosts.settings.command_line import place_launcher
from rollback_hooks.hosts.settings.entries import mentions_our_hooks
from rollback_hooks.hosts.settings.settings_host import SettingsHost
from rollback_hooks.library import stores
from rollback_hooks.library.probing import wired_agents
from rollback_hooks.library.registry import Registry
from rollback_hooks.library.text.layout import Paint, format_facts
from rollback_hooks.library.wiring import note_installed, note_uninstalled
from rollback_hooks.workspace.log import branches
from rollback_hooks.workspace.scan.borrowing import CleanFiles

group = Group("Set-up")

HostName = Annotated[str | None, typer.Argument(metavar="HOST", help="An agent; if none, all that are found.")]
User = Annotated[bool, typer.Option("--user", help="For all of your projects, not only this one.")]


@group.command("init", example="init")
def init(shell: Shell) -> None:
    """Make the store and the regression log, and offer what git needs to merge that log."""
    store = shell.store
    store.initialize()
    made = {"workspace": store.workspace, "store": store.path, "log": shell.workspace.log.path}
    shell.show(made, lambda paint: format_facts(made, paint))
    if branches.lacks_merge_attribute(store.workspace, log := shell.workspace.log.path):
        offer = (
            "With merge=union for the log in .gitattributes, two branches that each add an entry merge by themselves."
        )
        if not shell.yes and (shell.json or not sys.stdin.isatty()):
            shell.tell(lambda _: f"{offer} `init --yes` adds it.")
        elif shell.confirm(lambda _: offer):
            branches.add_merge_attribute(store.workspace, log)
            shell.tell(lambda _: "Added merge=union for the log to .gitattributes. Commit that file.")


def _hosts(name: str | None) -> list[Host]:
    registry = Registry(config.load(None).config.plugins.disable)
    return [registry.host(name)] if name else list(registry.hosts.values())


def _site(shell: Shell, user: bool) -> Site:
    if not user and not shell.store.workspace.is_dir():
        raise NotFoundError(f"There is no folder {shell.store.workspace}. Check the path.")
    return Site(None if user else shell.store.workspace, shell.store_folder)


def _is_wired(host: Host, site: Site) -> bool:
    """Return whether the host's settings have our hooks.

    An editor's extension puts no program on the PATH, but its hooks need upgrading too.
    """
    return isinstance(host, SettingsHost) and mentions_our_hooks(host.settings_path(site))


def _report(shell: Shell, results: list[Installation], done: str, idle: str) -> None:
    def lines(paint: Paint) -> str:
        output = []
        for result in results:
            where = f"{done if result.changed else idle} {', '.join(map(str, result.paths))}" if result.paths else ""
            output.append(f"{paint(result.host, 'bold')}: {printable(where)}".strip())
            output += [f"  {printable(note)}" for note in result.notes]
        return "\n".join(output) or "Nothing is installed here."

    shell.show(results, lines)


@group.command("install", example="install claude-code")
def install(shell: Shell, host: HostName = None, user: User = False) -> None:
    """Wire an agent's hooks, so that each of its tool calls is checkpointed."""
    site, known = _site(shell, user), _hosts(host)
    chosen = [agent for agent in known if host or agent.is_found() or _is_wired(agent, site)]
    if not chosen:
        names = ", ".join(agent.name for agent in known if agent.program)
        raise NotFoundError(f"No agent was found on the PATH. Name one: {names}.")
    place_launcher()
    results, refusals = [], []
    for agent in chosen:
        try:
            results.append(agent.install(site))
        except ConfigError as error:
            # One host's broken settings must not leave the others unprotected.
            refusals.append(str(error))
    if not results:
        raise ConfigError(" ".join(refusals))
    if site.workspace:
        try:
            note_installed(shell.workspace, results)
            _start_the_first_checkpoint(shell)
        except (OSError, StoreError) as error:
            shell.warn(describe(error))
    _report(shell, results, "installed in", "already installed in")
    if any(result.changed for result in results):
        shell.tell(
            lambda paint: paint("Restart the agent if it is running. `rollback-hooks doctor` checks the hooks.", "dim")
        )
    if refusals:
        shell.warn(*refusals)
        raise typer.Exit(PARTLY_DONE)


def _start_the_first_checkpoint(shell: Shell) -> None:
    """Start the service in a large repository, so that the agent's first call need not wait for its first scan."""
    workspace = shell.workspace
    is_wanted = (
        address.is_enabled()
        and CleanFiles.can_serve(workspace.root)
        and not workspace.config.leaves_alone(workspace.root)
    )
    if is_wanted and not (workspace.has_store and workspace.store.checkpoints.latest()):
        client.launch(workspace.root, shell.store_folder).wait()


@group.command("uninstall", example="uninstall claude-code")
def uninstall(
    shell: Shell,
    host: HostName = None,
    user: User = False,
    delete_history: Annotated[
        bool, typer.Option("--delete-history", help="Also delete the checkpoints of all your projects, for good.")
    ] = False,
) -> None:
    """Take the hooks out again. The log stays, and so do the checkpoints unless you ask."""
    site = _site(shell, user or (delete_history and locations.is_too_wide(shell.root)))
    if delete_history:
        _confirm_deletion(shell)
    hosts = _hosts(host)
    results = [result for agent in hosts if (result := agent.uninstall(site)).changed or result.notes or host]
    for root in [site.workspace] if site.workspace and not delete_history else client.all_served():
        client.stop_and_wait(root) if delete_history else client.stop(root)
    _report(shell, results, "removed from", "was not installed in")
    if site.workspace:
        try:
            note_uninstalled(shell.workspace, results)
        except (OSError, StoreError) as error:
            shell.warn(describe(error))
    if site.workspace and (left := wired_agents(shell.workspace, [found for found in hosts if found.has_hooks])):
        shell.warn(f"Another install still wires {', '.join(left)} here. `rollback-hooks doctor` names its file.")
    if delete_history:
        stores.delete_all()
        shell.tell(lambda _: "All checkpoints have been deleted.")


def _confirm_deletion(shell: Shell) -> None:
    found = stores.listing()
    places = (store.workspace for store in found)
    names = summarize_names(["loose files" if path == locations.LOOSE else abbreviate_home(path) for path in places])
    amount = f"{plural(len(found), 'store')} with {size_text(sum(store.size_bytes for store in found))}"
    if not shell.confirm(lambda _: f"Nothing can undo this. It would delete {amount}{names and f': {names}'}."):
        raise RefusedError("Nothing was changed.")


@group.command("doctor", example="doctor")
def doctor(shell: Shell) -> None:
    """Say whether an agent that is started in this folder is protected, and show the evidence."""
    from rollback_hooks.library.doctor import examine
    from rollback_hooks.library.machine import machine_warnings
    from rollback_hooks.library.text.doctor import format_findings

    workspace = shell.workspace
    # The warnings come first, since they may explain why the store fails.
    shell.warn(*(warnings := machine_warnings(workspace.root, workspace.folder)))
    findings = examine(workspace, locations.real(shell.cwd))
    statuses = {finding.status for finding in findings}
    protected = "protected" in statuses and "broken" not in statuses
    value = {"protected": protected, "workspace": workspace.root, "hosts": findings, "warnings": warnings}
    shell.show(value, lambda paint: format_findings(findings, paint))
    raise typer.Exit(0 if protected else 1)


@group.command("hook", example="hook claude-code < event.json")
def hook(shell: Shell, host: Annotated[str, typer.Argument(help="The agent that sends the event.")]) -> None:
    """Handle one event from standard input. This is what installed hooks run."""
    from rollback_hooks.cli.hook import run

    run(host, shell.cwd if shell.cwd.parts else None, shell.store_folder)
