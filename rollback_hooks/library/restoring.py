"""The one way that files are restored: plan, consent, preflight, safety checkpoint, journal, write."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from rollback_hooks.base import gitdir
from rollback_hooks.base.errors import ConflictError, PreflightError, RefusedError, RollbackError, UsageError, describe
from rollback_hooks.base.serialize import fields_of
from rollback_hooks.base.strings import plural, printable, some, storable
from rollback_hooks.library.committing import commit_restore
from rollback_hooks.library.journal import finish, finish_interrupted
from rollback_hooks.library.results import RestoreFailure, RestoreResult
from rollback_hooks.library.workspace import Workspace
from rollback_hooks.restore.git_plan import GitPlan, plan_git
from rollback_hooks.restore.plan import settle
from rollback_hooks.restore.preflight import preflight
from rollback_hooks.restore.records import Explanation, Goal, RestorePlan
from rollback_hooks.restore.sparse import left_out_of_checkpoint
from rollback_hooks.sessions.authorship import call_that_runs_us, calls_taken_back_by
from rollback_hooks.snapshot import cache
from rollback_hooks.snapshot.scanner import State
from rollback_hooks.store.checkpoints import Cause, CheckpointRow
from rollback_hooks.store.database import unwritable

Aim = Callable[[State], Goal]
Confirm = Callable[[RestorePlan], bool]


class RestoreOptions(TypedDict, total=False):
    """The keyword arguments of every restoring call. docs/library.md explains them."""

    explanation: Explanation | None
    clean: bool
    force: bool
    dry_run: bool
    confirm: Confirm | None
    commit: bool
    git: bool


@dataclass(frozen=True, slots=True)
class Terms:
    """How to restore, whatever the goal."""

    explanation: Explanation | None = None
    clean: bool = False
    force: bool = False
    dry_run: bool = False
    confirm: Confirm | None = None
    commit: bool = False
    git: bool = False


def restore(workspace: Workspace, name: str, aim: Aim, terms: Terms) -> RestoreResult:
    """`name` is what the log calls the target if no plan can be made."""
    _refuse_if_sandboxed(workspace)
    result = _Restore(workspace, name, aim, terms).run()
    if terms.commit:
        commit_restore(workspace, result)
    return result


def _refuse_if_sandboxed(workspace: Workspace) -> None:
    """A host's sandbox may keep the agent's shell from the store, though not its hooks."""
    if workspace.store.database.writable:
        return
    hosts = workspace.registry.hosts()
    agents = [call.agent for call in workspace.store.calls.under_way() if call.agent in hosts] or list(hosts)
    settings = dict.fromkeys(filter(None, (hosts[agent].sandbox_setting for agent in agents)))
    raise unwritable(workspace.folder, f" ({'; '.join(settings)})" if settings else "")


class _Restore:
    def __init__(self, workspace: Workspace, name: str, aim: Aim, terms: Terms) -> None:
        self._workspace = workspace
        self._store = workspace.store
        self._name = name
        self._aim = aim
        self._terms = terms
        self._plan: RestorePlan | None = None
        self._git = GitPlan()
        self._calls: list[int] = []

    def run(self) -> RestoreResult:
        agreed = None
        while True:
            with self._store.lock():
                finish_interrupted(self._workspace, or_fail=True)
                state, goal, plan = self._checked_plan()
                if self._terms.dry_run or not plan.target:
                    return _without_writing(plan, dry_run=self._terms.dry_run)
                self._refuse_if_unsafe(goal, plan)
                if self._terms.confirm is None or plan.is_empty or (plan.changes, plan.git) == agreed:
                    self._ask_plugins(plan)
                    return self._carry_out(state, goal, plan)
                if agreed is None:
                    require_explanation(self._workspace, plan)
            # An agent's hooks must not wait while a person thinks. If it changes more meanwhile, we ask again.
            if not self._terms.confirm(plan):
                raise RefusedError("Nothing was changed.")
            agreed = plan.changes, plan.git

    def _checked_plan(self) -> tuple[State, Goal, RestorePlan]:
        try:
            return self._make_plan()
        except PreflightError:
            # Reading the workspace afresh mends every damaged object whose content is still there.
            with self._store.transaction():
                cache.drop(self._store)
        try:
            return self._make_plan()
        except PreflightError as error:
            advice = "Nothing was changed. `rollback-hooks verify` names the checkpoints that are whole."
            raise self._failed(PreflightError(error.code, f"{error.detail}. {advice}")) from None

    def _failed(self, error: RollbackError) -> RollbackError:
        if not self._terms.dry_run:
            target = self._plan.target if self._plan else self._name
            failure = RestoreFailure(target, error, self._terms.explanation, self._plan)
            self._workspace.announce("rollback_failed", failure=failure)
        return error

    def _make_plan(self) -> tuple[State, Goal, RestorePlan]:
        store, state = self._store, self._workspace.scan(everything=True, exact_git=self._terms.git)
        with store.transaction():
            goal = self._aim(state)
            self._git = self._plan_git(state, goal)
        root, clean = self._workspace.root, self._terms.clean or bool(goal.reverses)
        # With --git the sparse checkout goes back too. Without it, git would take those files for deleted.
        sparse = set() if self._terms.git or goal.reverses else left_out_of_checkpoint(root, store, goal)
        settled = settle(root, store, state, goal, clean=clean, not_checked_out=sparse)
        calls = calls_taken_back_by(store, goal.since, settled.deltas) if goal.calls is None else goal.calls
        self._calls = [call.seq for call in calls]
        caller = call_that_runs_us(store)
        self._plan = RestorePlan(
            goal.kind,
            goal.target,
            settled.changes,
            settled.kept,
            settled.skipped + goal.skipped + self._git.skipped,
            settled.conflicts + self._git.conflicts * (not self._terms.force),
            goal.warnings + settled.warnings + self._git.warnings,
            [call.to_public() for call in calls],
            self._terms.explanation,
            caller.agent if caller else None,
            goal.subject,
            self._git.changes,
            settled.deltas,
        )
        preflight(store.objects, settled.deltas)
        return state, goal, self._plan

    def _plan_git(self, state: State, goal: Goal) -> GitPlan:
        root, then = self._workspace.root, goal.checkpoint
        if not self._terms.git:
            return GitPlan(warnings=[] if self._terms.commit or then is None else _about_git(root, then, goal))
        if then is None or not (goal.within or goal.reverses):
            raise UsageError("--git needs a whole checkpoint to go back to. Use it with `revert ID`.")
        reversed_one = self._store.restores.first("seq = ?", goal.reverses)
        return plan_git(root, self._store, state, then, goal.within or [""], reversed_one)

    def _refuse_if_unsafe(self, goal: Goal, plan: RestorePlan) -> None:
        then = goal.checkpoint.branch if goal.checkpoint else None
        now = storable(gitdir.head(self._workspace.root).branch)
        switches = any(each.repository == ".git" and each.name in ("HEAD", "repository") for each in plan.git)
        if then and now and then != now and not (self._terms.force or switches):
            with_git = "add --git to switch with it, " * (not self._terms.git)
            raise RefusedError(
                f"{plan.target} was taken on the branch {printable(then)}, but {printable(now)} is checked out. Run "
                f"`git switch {printable(then)}` first, {with_git}or add --force to put its files on this branch."
            )
        if plan.conflicts:
            ways = (
                "--merge tries to keep them; --force overwrites them."
                if goal.kind == "op-revert"
                else "--force overwrites them."
            )
            raise ConflictError(
                f"Nothing was changed: later edits stand in the way in {plural(len(plan.conflicts), 'path')} "
                f"({some([conflict.path for conflict in plan.conflicts])}). {ways}",
                plan.conflicts,
            )

    def _ask_plugins(self, plan: RestorePlan) -> None:
        if denials := self._workspace.announce("before_rollback", plan=plan).denials:
            raise RefusedError(" ".join(denials))

    def _carry_out(self, state: State, goal: Goal, plan: RestorePlan) -> RestoreResult:
        store = self._store
        details = {
            "target": plan.target,
            "checkpoint": goal.checkpoint and goal.checkpoint.id,
            "subject": plan.subject,
            "whole_calls": goal.calls is not None or goal.place is not None,
            "changes": plan.changes,
            "kept": plan.kept,
            "skipped": plan.skipped,
            "warnings": plan.warnings,
            "calls": self._calls,
            "explanation": plan.explanation,
            "reverses": goal.reverses,
            "git": plan.git,
            "named": goal.within or [],
        }
        with store.database.durable_transaction():
            safety = self._workspace.record(state, Cause("safety", subject=f"before {goal.kind}")).checkpoint
            after = store.trees.edit(state.tree, {delta.path: delta.new for delta in plan.deltas})
            entry = store.restores.begin(goal.kind, safety.seq, state.tree, after, goal.place, details)
            if plan.git:
                store.restores.update(entry.seq, git_before=self._git.before, git_after=self._git.after)
        try:
            return finish(self._workspace, entry)
        except OSError as error:
            advice = "Nothing is lost. Mend that, and the next rollback-hooks command finishes the restore."
            raise self._failed(RollbackError(f"The restore stopped: {describe(error)}. {advice}")) from error


def _about_git(root: Path, then: CheckpointRow, goal: Goal) -> list[str]:
    if not then.head or gitdir.head(root).commit == then.head or goal.reverses:
        return []
    what = f"HEAD has moved since, from {then.head[:7]}" if gitdir.find(root) else ".git is gone"
    return [
        f"{what}, and git is left alone."
        + f" `revert {then.id} --git` restores it too." * bool(then.git and goal.within)
    ]


def require_explanation(workspace: Workspace, plan: RestorePlan) -> None:
    """A person in an emergency fills in no form, unless the settings say so. An agent always does."""
    required = plan.requested_by or workspace.config.regressions.require == "before"
    if required and plan.explanation is None and plan.kind != "redo" and not plan.is_empty:
        raise RefusedError(
            "A rollback needs its explanation. Run it again with "
            '--what "what broke" --why "the cause" --principle "the rule it tested".'
        )


def _without_writing(plan: RestorePlan, *, dry_run: bool) -> RestoreResult:
    shown = {name: value for name, value in fields_of(plan).items() if name != "requested_by"}
    changed = [change.path for change in plan.changes]
    return RestoreResult(safety_checkpoint=None, op_id=None, changed=changed, dry_run=dry_run, **shown)
