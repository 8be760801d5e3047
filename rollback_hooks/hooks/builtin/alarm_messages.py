"""What went, in one line, and the commands that bring it back."""

import os
import shlex

from rollback_hooks.base.strings import plural, printable, summarize_names
from rollback_hooks.base.system import git
from rollback_hooks.base.system.paths import for_people
from rollback_hooks.history.changes.work import shortest_name
from rollback_hooks.history.git.stored_repository import STASH
from rollback_hooks.history.losses.commits import REMOTES
from rollback_hooks.history.losses.finding import Finding
from rollback_hooks.workspace.store.calls import CallRow, LostCommit
from rollback_hooks.workspace.workspace import Workspace

_MOST_NAMES = 3


def what_went(workspace: Workspace, finding: Finding, *, is_here: bool) -> str:
    """It goes on from "This call". `is_here`: whether the agent stands in this root."""

    def shown(name: str) -> str:
        return name if is_here else for_people(os.path.join(workspace.root, name))

    parts = []
    for fate, counts in finding.files.items():
        names = [
            printable(shown(name)) + (f" ({plural(count, 'file')})" if name.endswith("/") else "")
            for name, count in list(counts.items())[:_MOST_NAMES]
        ]
        more = sum(list(counts.values())[_MOST_NAMES:])
        verb = "discarded the uncommitted changes in" if fate == "discarded" else fate
        parts.append(f"{verb} {_joined([*names, *([plural(more, 'more file')] if more else [])])}")
    if finding.repositories:
        parts.append(
            f"deleted the git history in {summarize_names(list(map(shown, finding.repositories)), _MOST_NAMES)}"
        )
    parts += (_what_became_of(workspace, each) for each in finding.commits[:_MOST_NAMES])
    if more := len(finding.commits[_MOST_NAMES:]):
        parts.append(f"did the like to {plural(more, 'more ref')}")
    said = _joined(parts) + (", which git cannot give back" if finding.files and not finding.commits else "")
    if finding.unsaved:
        names_of_unsaved = summarize_names(list(map(shown, finding.unsaved)), _MOST_NAMES)
        said += f"{'. It also ' if said else ''}destroyed {names_of_unsaved}, which no checkpoint holds"
    return f"{said}."


def _joined(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def _what_became_of(workspace: Workspace, lost: LostCommit) -> str:
    commit, name = lost.commit[:10], printable(lost.ref.split("/", 2)[-1])
    if lost.ref == STASH:
        return f"dropped the stash {commit}"
    if lost.ref.startswith(REMOTES):
        if not git.ask_for_lines(workspace.root, "rev-parse", "--verify", lost.ref):
            return f"deleted {name}, which was at the commit {commit}"
        return f"pushed over the commit {commit} on {name}"
    return f"left the commit {commit} of {name} unreachable"


def way_back(workspace: Workspace, call: CallRow, finding: Finding, program: str, *, is_here: bool) -> str | None:
    """One line for a shell. `program` runs us on this workspace."""
    pushed = [each for each in finding.commits if each.ref.startswith(REMOTES)]
    commands = []
    if (with_git := finding.needs_git) or finding.files:
        options = ["--git"] if with_git else []
        if finding.has_other_work and not with_git and not call.other_roots and len(finding.names) <= _MOST_NAMES:
            options = [word for name in finding.names for word in ("--only", str(workspace.root / name))]
        name = shortest_name(workspace.store, call)
        commands.append(f"{program} {shlex.join(['undo', '--call', name, *options, '--yes'])}")
    for ref, commit in pushed[:_MOST_NAMES]:
        remote, _, branch = ref.removeprefix(REMOTES).partition("/")
        folder = [] if is_here else ["-C", str(workspace.root)]
        commands.append(
            shlex.join(["git", *folder, "push", "--force-with-lease", remote, f"{commit[:10]}:refs/heads/{branch}"])
        )
    return " && ".join(commands) or None
