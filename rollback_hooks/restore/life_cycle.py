"""The one way that files are restored: plan, confirm, journal, write, log entry, plugins, commit.

The lock is held from the last plan to the log entry. People and plugins are only ever asked or told without it.
"""

from contextlib import suppress

from rollback_hooks.base.errors import PreflightError, RefusedError, RollbackError, describe
from rollback_hooks.base.files import claim
from rollback_hooks.base.strings import summarize_names
from rollback_hooks.restore import journal, log_entry
from rollback_hooks.restore.committing import commit_restore
from rollback_hooks.restore.plan import GoalFinder, Plan, RestoreOptions
from rollback_hooks.restore.planning import make_plan, refuse_if_unsafe
from rollback_hooks.restore.preflight import preflight
from rollback_hooks.restore.results import RestoreFailure, RestoreResult
from rollback_hooks.snapshot import cache
from rollback_hooks.store.database import unwritable
from rollback_hooks.store.restores import RestoreRow
from rollback_hooks.workspace import Workspace

_MOST_ROUNDS = 10


def restore(workspace: Workspace, target: str, find_goal: GoalFinder, options: RestoreOptions) -> RestoreResult:
    """`target` is what the log calls the target if no plan can be made."""
    _refuse_if_sandboxed(workspace)
    attempt = _Attempt(workspace, target, find_goal, options)
    try:
        result = attempt.run()
    finally:
        workspace.announce_new_checkpoints()
        if attempt.failure and not options.dry_run:
            log_entry.log_failure(workspace, attempt.failure)
            workspace.announce("rollback_failed", failure=attempt.failure)
    _tell_plugins(workspace, result)
    if options.commit and not options.dry_run:
        commit_restore(workspace, result)
    return result


def _refuse_if_sandboxed(workspace: Workspace) -> None:
    """A host's sandbox may keep the agent's shell from the store, though not its hooks."""
    if workspace.store.database.writable:
        return
    hosts = workspace.plugins.hosts()
    agents = [call.agent for call in workspace.store.calls.under_way() if call.agent in hosts] or list(hosts)
    settings = dict.fromkeys(filter(None, (hosts[agent].sandbox_setting for agent in agents)))
    raise unwritable(workspace.folder, f" ({'; '.join(settings)})" if settings else "")


class _Attempt:
    def __init__(self, workspace: Workspace, target: str, find_goal: GoalFinder, options: RestoreOptions) -> None:
        self._workspace = workspace
        self._target = target
        self._find_goal = find_goal
        self._options = options
        self.failure: RestoreFailure | None = None
        """Set if the stored data or the disk has failed the restore. A refusal is no failure."""

    def run(self) -> RestoreResult:
        workspace, options = self._workspace, self._options
        plan, agreed, planned_at = None, None, None
        for _ in range(_MOST_ROUNDS):
            with workspace.store.lock():
                complete_interrupted(workspace, or_fail=True)
                # Only the lock keeps a plan's objects in the store, and its place in history true.
                if plan is None or planned_at != workspace.store.database.write_stamp():
                    plan = self._make_checked_plan()
                if options.dry_run or not plan.goal.target:
                    return journal.result_without_writing(plan, options)
                refuse_if_unsafe(workspace, plan, options)
                asks_a_person = options.confirm is not None and not plan.is_empty
                if plan.effect == agreed or not (asks_a_person or workspace.plugins.implement("before_rollback")):
                    return self._carry_out(plan)
                # Files change while a person thinks, so the plan is then made anew in any case.
                planned_at = None if asks_a_person else workspace.store.database.write_stamp()
            self._ask_for_consent(plan)
            agreed = plan.effect
        raise RefusedError("Nothing was changed, since the plan kept changing. Stop what is writing, then try again.")

    def _make_checked_plan(self) -> Plan:
        for is_second_try in (False, True):
            plan = None
            try:
                plan = make_plan(self._workspace, self._find_goal, self._options)
                preflight(self._workspace.store.objects, plan.deltas)
                return plan
            except PreflightError as error:
                damage = error
            if not is_second_try:
                # Reading the workspace afresh mends every damaged object whose content is still there.
                with self._workspace.store.transaction():
                    cache.drop(self._workspace.store)
        advice = "Nothing was changed. `rollback-hooks verify` names the checkpoints that are whole."
        raise self._fail(PreflightError(damage.code, f"{damage.detail}. {advice}"), plan)

    def _ask_for_consent(self, plan: Plan) -> None:
        confirm, shown = self._options.confirm, plan.to_public(self._options.explanation)
        if confirm and not plan.is_empty and not confirm(shown):
            raise RefusedError("Nothing was changed.")
        if denials := self._workspace.announce("before_rollback", plan=shown).denials:
            raise RefusedError(" ".join(denials))

    def _carry_out(self, plan: Plan) -> RestoreResult:
        row = journal.begin(self._workspace, plan, self._options.explanation)
        try:
            row = journal.write(self._workspace, row)
        except OSError as error:
            advice = "Nothing is lost. Mend that, and the next rollback-hooks command finishes the restore."
            raise self._fail(RollbackError(f"The restore stopped: {describe(error)}. {advice}"), plan) from error
        return log_entry.log_restore(self._workspace, row)

    def _fail(self, error: RollbackError, plan: Plan | None) -> RollbackError:
        explanation = self._options.explanation
        target, shown = (plan.goal.target, plan.to_public(explanation)) if plan else (self._target, None)
        self.failure = RestoreFailure(target, error, explanation, shown)
        return error


def _tell_plugins(workspace: Workspace, result: RestoreResult) -> None:
    """Call `after_rollback` once, or again if the process that was calling it has died.

    A plugin may use the store or run a command meanwhile. The claim keeps those from calling it a second time.
    """
    if result.op_id is None:
        return
    # The restore is complete in any case. If this fails, the next command tries again.
    with suppress(OSError, RollbackError), claim(workspace.folder / f"announcing-{result.op_id}") as is_ours:
        row = workspace.store.restores.with_op_id(result.op_id)
        if is_ours and row and row.stage == "logged":
            workspace.announce("after_rollback", result=result)
            with workspace.store.transaction():
                workspace.store.restores.set_stage(row.seq, "done")


def finish_interrupted(workspace: Workspace) -> None:
    """Finish each restore whose process has died, from the step that it had reached. Call it without the lock."""
    store = workspace.store
    if not store.database.writable or not store.restores.unfinished():
        return
    complete_interrupted(workspace)
    for row in reversed(store.restores.unfinished()):
        result = journal.result_of(workspace.store, row)
        with suppress(OSError, RollbackError):
            result.regression = next((each for each in workspace.log.entries() if each.key == row.regression), None)
        _tell_plugins(workspace, result)


def complete_interrupted(workspace: Workspace, *, or_fail: bool = False) -> None:
    """The part of `finish_interrupted` that needs the lock: the files and the log entry."""
    # Whoever is restoring holds the lock, so what has no log entry once we have it was interrupted.
    with workspace.store.lock():
        for row in reversed(workspace.store.restores.unfinished()):
            if row.stage != "logged":
                _resume(workspace, row, or_fail)


def _resume(workspace: Workspace, row: RestoreRow, or_fail: bool) -> None:
    subject = f"interrupted restore to {row.details.target}"
    try:
        if row.stage == "writing":
            row = journal.write(workspace, row, resumed=True)
        skipped = log_entry.log_restore(workspace, row).skipped
    except (OSError, RollbackError) as error:
        message = f"The {subject} cannot be finished yet: {describe(error)}."
        if or_fail:
            raise RollbackError(message) from error
        workspace.warnings.append(message)
    else:
        left = f" Left alone: {summarize_names([each.path for each in skipped])}." if skipped else ""
        workspace.warnings.append(f"Finished the {subject}.{left}")
        workspace.warnings += [each.detail for each in skipped if each.reason == "in-use"]
