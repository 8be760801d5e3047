"""What the alarm says to the agent and to the person, with the command that brings the loss back."""

import os
import shlex
from dataclasses import dataclass

from rollback_hooks.base.masking import shorten_command
from rollback_hooks.base.model.databases import name_from_outside
from rollback_hooks.base.model.events import Event, Outcome
from rollback_hooks.base.strings import plural, printable, summarize_names
from rollback_hooks.base.system import git
from rollback_hooks.base.system.locations import LOOSE
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.history.changes.authorship import LONG_CALL
from rollback_hooks.history.changes.work import shortest_name
from rollback_hooks.history.git.changes import REMOTES, STASH
from rollback_hooks.history.lessons.agent_messages import lesson_of_the_same_loss
from rollback_hooks.history.losses.background import BackgroundLoss
from rollback_hooks.history.losses.finding import Finding
from rollback_hooks.history.sessions.commands import command_for_agent, command_for_person
from rollback_hooks.history.sessions.uncaptured import advice_on_older_copy
from rollback_hooks.workspace.log.answers import FLAGS_TO_FILL_IN
from rollback_hooks.workspace.log.entry import UNEXPLAINED
from rollback_hooks.workspace.store.calls import CallRow, LostCommit
from rollback_hooks.workspace.workspace import Workspace

_MOST_NAMES = 3


def describe_loss(workspace: Workspace, finding: Finding, *, is_here: bool) -> str:
    """Return a phrase such as "deleted a.py". `is_here` says whether the agent stands in this root."""

    def shown(name: str) -> str:
        return name if is_here else name_from_outside(workspace.root, name)

    parts = []
    for kind, counts in finding.files.items():
        names = [
            printable(shown(name)) + (f" ({plural(count, 'file')})" if name.endswith("/") else "")
            for name, count in list(counts.items())[:_MOST_NAMES]
        ]
        more = sum(list(counts.values())[_MOST_NAMES:])
        verb = "discarded the uncommitted changes in" if kind == "discarded" else kind
        parts.append(f"{verb} {_joined([*names, *([plural(more, 'more file')] if more else [])])}")
    if finding.repositories:
        parts.append(
            f"deleted the git history in {summarize_names(list(map(shown, finding.repositories)), _MOST_NAMES)}"
        )
    parts += (_what_became_of(workspace, lost) for lost in finding.commits[:_MOST_NAMES])
    if more := len(finding.commits[_MOST_NAMES:]):
        parts.append(f"did the like to {plural(more, 'more ref')}")
    said = _joined(parts) + (", which git cannot give back" if finding.files and not finding.commits else "")
    for database, losses in finding.databases.items():
        more_tables = (
            [f"lost data in {plural(len(losses[_MOST_NAMES:]), 'more table')}"] if losses[_MOST_NAMES:] else []
        )
        where = printable(shown(database))
        said += (
            f"{'. It also ' if said else ''}{_joined([*losses[:_MOST_NAMES], *more_tables])} in the database {where}"
        )
    with_a_copy = [path for path in finding.unsaved if advice_on_older_copy(workspace.store, workspace.root, path)]
    for paths, state in (
        ([path for path in finding.unsaved if path not in with_a_copy], "no checkpoint holds"),
        (with_a_copy, "was saved only in part, or earlier"),
    ):
        if paths:
            listed = summarize_names(list(map(shown, paths)), _MOST_NAMES)
            said += f"{'. It also ' if said else ''}{_verb_for_unsaved(workspace, paths)} {listed}, which {state}"
    return f"{said}."


def _verb_for_unsaved(workspace: Workspace, unsaved: list[str]) -> str:
    """Return a verb. Of a watched file, such as a key, nothing is known but that it differs."""
    for verb, is_so in (("changed", os.path.isfile), ("emptied", os.path.isdir)) if workspace.is_loose else ():
        if all(is_so(workspace.root / path) for path in unsaved):
            return verb
    return "destroyed"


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


@dataclass(frozen=True, slots=True)
class _Recovery:
    """The commands that bring back what a call has lost."""

    undo: str | None
    """The arguments of our own command, if there is anything for it to bring back."""
    pushes: list[str]

    def shell_line(self, program: str, *, with_answers: bool = False) -> str:
        """Return the commands as one line for a shell. `program` runs rollback-hooks on this workspace."""
        answers = f" {FLAGS_TO_FILL_IN}" if with_answers else ""
        undo = [f"{program} {self.undo}{answers}"] if self.undo else []
        return " && ".join([*undo, *self.pushes])


def _is_brought_back_by_name(workspace: Workspace, call: CallRow, finding: Finding) -> bool:
    """Return whether the command names the lost paths, so that the rest of what changed during the call stays."""
    if finding.needs_git or finding.databases or len(finding.names) > _MOST_NAMES:
        return False
    # What changed outside every project during a program may be the person's work.
    reaches_loose_files = workspace.is_loose or any(root.path == LOOSE for root in call.other_roots)
    return (reaches_loose_files and call.owns is None) or (finding.has_other_work and not call.other_roots)


def undoes_all_of(workspace: Workspace, call: CallRow, finding: Finding) -> bool:
    """Return whether the alarm's command takes back the call in every root."""
    return finding.can_be_undone and not _is_brought_back_by_name(workspace, call, finding)


def _recovery_of(workspace: Workspace, call: CallRow, finding: Finding, *, is_here: bool) -> _Recovery | None:
    pushed = [lost for lost in finding.commits if lost.ref.startswith(REMOTES)]
    undo, pushes = None, []
    if finding.can_be_undone:
        options = ["--git"] if finding.needs_git else []
        if _is_brought_back_by_name(workspace, call, finding):
            options = [word for name in finding.names for word in ("--only", str(workspace.root / name))]
        name = shortest_name(workspace.store, call)
        undo = shlex.join(["undo", "--call", name, *options, "--yes"])
    for ref, commit in pushed[:_MOST_NAMES]:
        remote, _, branch = ref.removeprefix(REMOTES).partition("/")
        folder = [] if is_here else ["-C", str(workspace.root)]
        pushes.append(
            shlex.join(["git", *folder, "push", "--force-with-lease", remote, f"{commit[:10]}:refs/heads/{branch}"])
        )
    return _Recovery(undo, pushes) if undo or pushes else None


def tell_of_loss(
    workspace: Workspace, event: Event, call: CallRow, finding: Finding, *, is_here: bool, is_late: bool = False
) -> Outcome:
    went = describe_loss(workspace, finding, is_here=is_here)
    subject = "Your last call, which was cut off," if call.status == "interrupted" else "This call"
    if is_late or (event.kind in ("after_tool", "tool_failed") and not event.carries_context):
        subject = f"An earlier call ({shorten_command(call.command or call.tool_name, 60)})"
    doer = "The agent" if event.chosen_by_model else "That"
    is_long = (call.ended or 0) - call.started > LONG_CALL * 1e9
    if workspace.is_loose and not call.touches and (call.is_routine or call.waited or is_long):
        doer, subject = f"{doer}, or something else meanwhile,", f"{subject.rstrip(',')}, or something else meanwhile,"
    warnings = [f"{doer} {went}"]
    lines = [f"rollback-hooks: {subject} {went}"]
    if recovery := _recovery_of(workspace, call, finding, is_here=is_here):
        for_person = recovery.shell_line(command_for_person(workspace, event))
        takes_more = finding.needs_git and (finding.has_other_work or finding.has_switched or len(call.runs) > 1)
        warnings.append(f"To bring it back{', by undoing all of that call' if takes_more else ''}, run: {for_person}")
        needs_answers = workspace.config.regressions.require == "before" and recovery.undo is not None
        how = "with this, and your own answers in it" if needs_answers else "with"
        lines += ["Going back undoes all of this call, in git too."] if takes_more else []
        lines.append(f"Tell the user. If you did not mean it, go back before you do anything else, {how}:")
        lines.append(recovery.shell_line(command_for_agent(workspace, event), with_answers=needs_answers))
    else:
        lines.append("Tell the user.")
    older = (advice_on_older_copy(workspace.store, workspace.root, path) for path in finding.unsaved[:_MOST_NAMES])
    for advice in filter(None, older):
        warnings.append(advice)
        lines.append(advice)
    lines += filter(None, [lesson_of_the_same_loss(workspace, event, finding.to_stored().names)])
    return Outcome(context=["\n".join(lines)] if event.chosen_by_model else [], warnings=warnings)


def tell_of_further_loss(workspace: Workspace, event: Event, finding: Finding) -> Outcome:
    """Return the alarm for a call whose loss in another root has just been told, with the command."""
    said = f"The same call {describe_loss(workspace, finding, is_here=False)}"
    said += " That command brings back what was saved of this too." if finding.can_be_undone else ""
    return Outcome(context=[f"rollback-hooks: {said}"] if event.chosen_by_model else [], warnings=[said])


def tell_of_background_loss(workspace: Workspace, event: Event, loss: BackgroundLoss, *, is_here: bool) -> Outcome:
    went = describe_loss(workspace, loss.finding, is_here=is_here)
    said = f"While {printable(loss.call.title)} may have run in the background, something {went}"
    revert = ["revert", loss.saved.id, *(str(workspace.root / name) for name in loss.finding.names), "--yes"]
    answers = ["--what", f"A background command {went}", "--why", UNEXPLAINED, "--principle", UNEXPLAINED]
    advice = "Tell the user. If it was that command, and you did not mean it, stop it and go back with:"
    return Outcome(
        context=[
            f"rollback-hooks: {said}\n{advice}\n{command_for_agent(workspace, event)} {shlex.join(revert + answers)}"
        ],
        warnings=[said, f"To bring it back, run: {command_for_person(workspace, event)} {shlex.join(revert)}"],
    )


def tell_of_removed_worktree(workspace: Workspace, event: Event, removal: CallRow) -> Outcome:
    said = f"The worktree {abbreviate_home(workspace.root)} was removed, with work that git cannot give back."
    undo = shlex.join(["undo", "--call", removal.call_id, "--git", "--yes"])
    advice = f"To bring it back, run: {command_for_person(workspace, event)} {undo}"
    return Outcome(
        context=[f"rollback-hooks: {said} The user has been told how to bring it back."], warnings=[said, advice]
    )
