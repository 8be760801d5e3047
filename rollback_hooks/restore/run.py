"""The one way that files are restored: plan, confirm, journal, write, log entry, plugins, commit.

The locks are held from the last plan to the log entry. People and plugins are only ever asked or told without them.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from rollback_hooks.base.errors import GitError, PreflightError, RefusedError, RollbackError, describe
from rollback_hooks.base.model import own_files
from rollback_hooks.base.system import gitdir, reserve
from rollback_hooks.restore import journal, log_entry
from rollback_hooks.restore.goals.databases import add_those_of_the_checkpoint
from rollback_hooks.restore.plan.planner import make_plan
from rollback_hooks.restore.plan.refusals import find_refusal, refuse_bad_answers, refuse_if_unexplained
from rollback_hooks.restore.records import Goal, Part, Plan, Plans, RestoreOptions, asking_session
from rollback_hooks.restore.recovery import resume_under_the_lock, tell_plugins
from rollback_hooks.restore.results import LONGEST_ANSWER, RestoreFailure, RestorePlan, RestoreResult, as_plan, combine
from rollback_hooks.workspace.background import wait_for_copies
from rollback_hooks.workspace.commit import can_commit, commit_everything, timestamp
from rollback_hooks.workspace.log.entry import one_line
from rollback_hooks.workspace.scan import cache
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store.database import unwritable
from rollback_hooks.workspace.store.ids import make_operation_id
from rollback_hooks.workspace.upkeep.borrowed_files import copy_borrowed_files
from rollback_hooks.workspace.workspace import Workspace
from rollback_hooks.workspace.write.preflight import preflight

_MOST_ROUNDS = 10


def restore(here: Workspace, target: str, parts: list[Part], options: RestoreOptions) -> RestoreResult:
    """Restore all the parts, and return their combined result.

    `here` is the workspace that was asked. `target` is the target's name in the log if no plan can be made.
    """
    refuse_bad_answers(options)
    reserve.spend_if_needed()
    for part in parts:
        refuse_if_sandboxed(part.workspace)
        wait_for_copies(part.workspace.folder)
        copy_borrowed_files(part.workspace.store, part.workspace.progress)
    attempt, lead = _Attempt(here, target, parts, options), parts[0].workspace
    try:
        result = attempt.run()
    finally:
        for part in parts:
            part.workspace.announce_new_checkpoints()
        if attempt.failure and not options.dry_run:
            if not options.no_fault:
                log_entry.log_failure(lead, attempt.failure)
            here.announce("rollback_failed", failure=attempt.failure)
    tell_plugins(here, lead, result)
    if options.commit and not options.dry_run:
        _commit_restore(here, result)
    return result


def _commit_restore(workspace: Workspace, result: RestoreResult) -> None:
    """Commit the restored state. Untracked files that were not restored stay untracked."""
    if not can_commit(workspace):
        return
    head = gitdir.head(workspace.root).commit or "nothing"
    what = f" — {one_line(result.explanation.what)}" if result.explanation else ""
    message = f"rollback: reverted to {result.target} from {head[:7]} ({timestamp()}){what}"
    try:
        result.commit, result.left_out = commit_everything(workspace, message, {*result.changed, *own_files.LOG_FILES})
    except GitError as error:
        result.skipped.append(Skipped(".git", "not-committed", describe(error)))


def _with_databases(part: Part, options: RestoreOptions) -> Part:
    def find_goal(state: State) -> Goal:
        goal = part.find_goal(state)
        add_those_of_the_checkpoint(part.workspace, goal, is_asked_for=options.databases is True)
        return goal

    return replace(part, find_goal=find_goal)


def _target_versions(plans: Plans) -> list[object]:
    """Return the versions that the files go back to, so that consent is asked for again if they change.

    An edit during the question becomes the path's latest change, and `restore` then picks another version.
    """
    deltas = (delta for _, plan in plans if plan.goal.within is not None for delta in plan.deltas)
    databases = (database.change.name for _, plan in plans for database in plan.databases)
    return [*(delta.new for delta in deltas if not delta.only_folders), *databases]


def refuse_if_sandboxed(workspace: Workspace) -> None:
    """Raise if the store is not writable. A host's sandbox may block the agent's shell, though not its hooks."""
    if workspace.store.database.writable:
        return
    hosts = workspace.plugins.hosts()
    agents = [call.agent for call in workspace.store.calls.under_way() if call.agent in hosts] or list(hosts)
    settings = dict.fromkeys(filter(None, (hosts[agent].sandbox_setting for agent in agents)))
    raise unwritable(workspace.folder, f" ({'; '.join(settings)})" if settings else "")


class _Attempt:
    def __init__(self, here: Workspace, target: str, parts: list[Part], options: RestoreOptions) -> None:
        self._here = here
        self._target = target
        self._parts = parts
        self._options = options
        self.failure: RestoreFailure | None = None
        """The failure, if damaged data or the disk stopped the restore. A refusal is not a failure."""

    def run(self) -> RestoreResult:
        """Plan and carry out the restore. After asking for consent, check that the plan still holds."""
        options, plans, agreed, planned_at = self._options, Plans(), None, None
        for _ in range(_MOST_ROUNDS):
            # The service needs the lock for its answer.
            states = [self._ask_the_service(part) if planned_at is None else None for part in self._parts]
            with self._locks():
                # Without the lock, others may prune the plan's objects or add to the history that it relies on.
                if planned_at != self._write_stamps():
                    plans = [
                        (part.workspace, self._make_checked_plan(part, state))
                        for part, state in zip(self._parts, states, strict=True)
                    ]
                preview, shown = self._preview(plans)
                refusal = find_refusal(self._here, plans, shown, options)
                if refusal and not options.dry_run:
                    raise refusal
                has_no_target = not preview.target
                if options.dry_run or has_no_target:
                    return replace(preview, _refusal=refusal)
                refuse_if_unexplained(plans, shown, options)
                asks_a_person = (options.confirm is not None or callable(options.reason)) and not shown.is_empty
                needs_consent = asks_a_person or self._here.plugins.implement("before_rollback")
                questions = [question for _, plan in plans for question in plan.goal.database_questions]
                ask = self._options.databases if questions and callable(self._options.databases) else None
                is_agreed = not needs_consent or (shown.changes, shown.git, _target_versions(plans)) == agreed
                if is_agreed and ask is None:
                    return self._carry_out(plans, shown)
                # Files change while a person thinks, so the plan is then made anew in any case.
                planned_at = None if asks_a_person or ask else self._write_stamps()
            if ask:
                self._options = replace(self._options, databases=ask(" ".join(questions)))
                continue
            self._ask_for_consent(shown)
            agreed = preview.changes, preview.git, _target_versions(plans)
        raise RefusedError("Nothing was changed, since the plan kept changing. Stop what is writing, then try again.")

    @contextmanager
    def _locks(self) -> Iterator[None]:
        """Hold every root's lock. The order is always the same, so two restores cannot wait for each other."""
        with ExitStack() as held:
            for part in sorted(self._parts, key=lambda part: part.workspace.folder):
                held.enter_context(part.workspace.store.lock())
                resume_under_the_lock(part.workspace, or_fail=True)
            yield

    def _write_stamps(self) -> list[object]:
        return [part.workspace.store.database.write_stamp() for part in self._parts]

    def _ask_the_service(self, part: Part) -> bytes | None:
        workspace = part.workspace
        may_ask = part.concerns_known_paths and not (workspace.is_loose or workspace.store.database.holds_lock)
        return workspace.pool.ask_for_state(workspace.address, self._options.git) if may_ask else None

    def _make_checked_plan(self, part: Part, from_the_service: bytes | None) -> Plan:
        workspace, options = part.workspace, self._options if part.git is None else replace(self._options, git=part.git)
        for is_second_try in (False, True):
            plan = None
            try:
                plan = make_plan(_with_databases(part, options), options, None if is_second_try else from_the_service)
                preflight(workspace.store, plan.deltas)
                if plan.git.changes:
                    preflight(workspace.store, workspace.store.trees.diff(plan.git.before, plan.git.after), of_git=True)
                return plan
            except PreflightError as error:
                damage = error
            if not is_second_try:
                # Reading the workspace afresh repairs every damaged object whose content is still there.
                with workspace.store.transaction():
                    cache.drop(workspace.store)
        advice = "Nothing was changed. `rollback-hooks verify` names the checkpoints that are whole."
        shown = self._preview([(workspace, plan)])[1] if plan else None
        raise self._fail(PreflightError(damage.code, f"{damage.detail}. {advice}"), shown)

    def _preview(self, plans: Plans) -> tuple[RestoreResult, RestorePlan]:
        previews = [
            (workspace.root, journal.preview_of(workspace.store, plan, self._options)) for workspace, plan in plans
        ]
        preview, session = combine(self._here.root, previews), asking_session(plans)
        return preview, as_plan(preview, session.agent if session else None)

    def _ask_for_consent(self, shown: RestorePlan) -> None:
        if self._options.confirm and not shown.is_empty and not self._options.confirm(shown):
            raise RefusedError("Nothing was changed.")
        if denials := self._here.announce("before_rollback", plan=shown).denials:
            raise RefusedError(" ".join(denials))
        options = self._options
        needs_a_reason = not (shown.is_empty or shown.kind == "redo" or options.explanation or options.no_fault)
        if callable(options.reason) and needs_a_reason and not shown.requested_by:
            self._options = replace(options, reason=options.reason()[:LONGEST_ANSWER])

    def _carry_out(self, plans: Plans, shown: RestorePlan) -> RestoreResult:
        op_id, written = make_operation_id(), {}
        for workspace in map(self._here.pool.get, journal.begin(plans, op_id, self._options)):
            row = workspace.store.restores.with_op_id(op_id)
            assert row is not None
            try:
                written[workspace] = journal.write(workspace, row)
            except OSError as error:
                advice = "Nothing is lost. Mend that, and the next rollback-hooks command finishes the restore."
                raise self._fail(RollbackError(f"The restore stopped: {describe(error)}. {advice}"), shown) from error
        rows = [(workspace, written[workspace]) for workspace, _ in plans]
        result = journal.whole_result(self._here, rows)
        result.warnings[:0] = plans[0][1].goal.unjournaled_warnings
        result.warnings += plans[0][1].goal.work.programs
        log_entry.log_restore(rows, result)
        for workspace, row in rows[1:]:
            log_entry.close_other_part(workspace, row)
        return result

    def _fail(self, error: RollbackError, shown: RestorePlan | None) -> RollbackError:
        self.failure = RestoreFailure(shown.target if shown else self._target, error, self._options.explanation, shown)
        return error
