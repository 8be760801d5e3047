"""Refuse the plans that must not be carried out. Each refusal says what to do instead."""

from pathlib import Path

from rollback_hooks.base.errors import ConflictError, RefusedError, UsageError
from rollback_hooks.base.strings import plural, printable, storable, summarize_names
from rollback_hooks.base.system import gitdir
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.restore.advice import ends_with_a_command
from rollback_hooks.restore.records import Plan, Plans, RestoreOptions, asking_session
from rollback_hooks.restore.results import LONGEST_ANSWER, NothingComesBack, RestorePlan, name_work
from rollback_hooks.workspace.log.answers import FLAGS_TO_FILL_IN, refuse_placeholders
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.workspace import Workspace

_MOST_NAMED = 3


def find_refusal(here: Workspace, plans: Plans, whole: RestorePlan, options: RestoreOptions) -> RefusedError | None:
    """Return the error with which the plan itself stops a restore. A dry run reports it, and a real run raises it."""
    try:
        _refuse_if_nothing_comes_back(plans, whole)
        if whole.target:
            _refuse_if_unsafe(here, plans, whole, options)
    except RefusedError as refusal:
        return refusal
    return None


def _refuse_if_nothing_comes_back(plans: Plans, whole: RestorePlan) -> None:
    if not plans[0][1].goal.undoes_agent_work or not whole.is_empty or whole.conflicts:
        return
    # A file that is in use or a database can come back later, and the result gives the command for that.
    if any(skipped.reason in ("in-use", "later-writes", "database") for skipped in whole.skipped):
        return
    # The paths whose author is not known are left out, because an obstacle already names them.
    missed = [*whole.lost, *(skipped for skipped in whole.skipped if skipped.reason != "unknown-author")]
    reasons = [_as_sentence(skipped) for skipped in missed[:_MOST_NAMED]]
    if more := len(missed[_MOST_NAMED:]):
        reasons.append(f"--dry-run lists {plural(more, 'more path')}.")
    reasons += [obstacle for _, plan in plans for obstacle in plan.goal.work.obstacles]
    if unseen := plans[0][1].goal.work.unseen_effects:
        remarks = [warning for _, plan in plans for warning in plan.warnings if warning not in reasons]
        reasons = [*unseen, *dict.fromkeys(remarks), *reasons]
    if reasons:
        raise NothingComesBack(reasons, whole.lost)


def _as_sentence(skipped: Skipped) -> str:
    if skipped.path == ".":
        return f"{skipped.detail[0].upper()}{skipped.detail[1:]}."
    return f"{abbreviate_home(skipped.path)}: {skipped.detail}{'' if ends_with_a_command(skipped.detail) else '.'}"


def _refuse_if_unsafe(here: Workspace, plans: Plans, whole: RestorePlan, options: RestoreOptions) -> None:
    for workspace, plan in () if options.force else plans:
        _refuse_another_branch(workspace.root, plan, options, is_here=workspace is here)
    if whole.conflicts:
        paths = summarize_names([abbreviate_home(conflict.path) for conflict in whole.conflicts])
        ways = ["--merge tries to keep them"] if whole.kind == "op-revert" else []
        if not options.skip_conflicts:
            ways.append("--skip-conflicts takes back the rest")
        if plans[0][1].goal.undoes_agent_work:
            ways.append("--only PATH takes back a part")
        unit = whole.kind.removeprefix("undo-")
        work = name_work(unit, whole.prompt, whole.agent, whole.started_at) if whole.agent and whole.started_at else ""
        raise ConflictError(
            f"Nothing was changed: later edits stand in the way in {plural(len(whole.conflicts), 'path')} ({paths})"
            f"{work and f' of {work}'}. "
            f"{'; '.join([*ways, '--force overwrites them'])}.",
            whole.conflicts,
        )


def refuse_bad_answers(options: RestoreOptions) -> None:
    if options.no_fault and (options.explanation or isinstance(options.reason, str)):
        raise UsageError("--no-fault says that nothing went wrong, and writes no entry. Leave out the answers, or it.")
    if isinstance(options.reason, str) and len(options.reason) > LONGEST_ANSWER:
        raise UsageError(f"A reason may have {LONGEST_ANSWER:,} characters. Shorten it.")
    if answers := options.explanation:
        refuse_placeholders(what=answers.what, why=answers.why, principle=answers.principle)


def refuse_if_unexplained(plans: Plans, whole: RestorePlan, options: RestoreOptions) -> None:
    """Raise if the rollback needs an explanation and has none.

    Unless the settings require one, a person needs none, and nor does an agent that undoes its own reported loss.
    """
    if whole.kind == "redo" or whole.is_empty:
        return
    session = asking_session(plans)
    calls = [call for _, plan in plans for call in plan.calls if plan.goal.kind == "undo-call"]
    undoes_its_own_loss = any(call.loss and call.session == session for call in calls) and not options.no_fault
    is_required = any(workspace.config.regressions.require == "before" for workspace, _ in plans)
    if options.explanation or not (is_required or (session and not undoes_its_own_loss)):
        return
    if not options.no_fault:
        cause = "A rollback needs its explanation."
    elif is_required:
        cause = '--no-fault is not allowed here, since [regressions] require is "before".'
    else:
        cause = "--no-fault is for people only."
    raise RefusedError(f"{cause} Run it again with your own answers in {FLAGS_TO_FILL_IN}.")


def _refuse_another_branch(root: Path, plan: Plan, options: RestoreOptions, *, is_here: bool) -> None:
    goal, now = plan.goal, storable(gitdir.head(root).branch)
    then = goal.checkpoint.branch if goal.checkpoint else None
    if goal.undoes_agent_work:
        then = goal.work.required_branch if plan.changes else None
    own = (".git", gitdir.find(root))
    switches = any(change.repository in own and change.name in ("HEAD", "repository") for change in plan.git.changes)
    if not then or not now or then == now or switches:
        return
    where = "" if is_here else f"In {abbreviate_home(root)}, "
    can_switch = "HEAD" in goal.work.left_in_git if goal.undoes_agent_work else goal.within == [""]
    if can_switch and goal.undoes_agent_work:
        ways = "Run it again and add --git to switch back with it"
    else:
        with_git = ", add --git to switch with it" if can_switch and not options.git else ""
        ways = f"Run `git switch {printable(then)}` first{with_git}"
    raise RefusedError(
        f"{where}{goal.target} was taken on the branch {printable(then)}, but {printable(now)} is checked out. "
        f"{ways}, or add --force to put its files on this branch."
    )
