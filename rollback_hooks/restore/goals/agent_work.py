"""The goal that takes back an agent's call, turn or session in one root, and keeps everything else."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from operator import attrgetter

from rollback_hooks.base.errors import GitError, describe
from rollback_hooks.base.model.own_files import LOG_FILES
from rollback_hooks.base.strings import plural, summarize_names
from rollback_hooks.base.system import gitdir
from rollback_hooks.base.system.locations import LOOSE
from rollback_hooks.base.system.paths import abbreviate_home, nearest_covering, parents
from rollback_hooks.history.changes import authorship
from rollback_hooks.history.changes.authorship import Edit
from rollback_hooks.history.changes.change_set import ChangeSet
from rollback_hooks.history.changes.gaps import gap_of
from rollback_hooks.history.changes.nested import nested_edits
from rollback_hooks.history.changes.root_history import RootHistory
from rollback_hooks.history.changes.work import Work, calls_not_undone
from rollback_hooks.history.changes.work_across_roots import RootCalls
from rollback_hooks.history.git.changes import describe_git_change
from rollback_hooks.history.sessions.running_calls import is_running
from rollback_hooks.restore.advice import our_command, revert_command
from rollback_hooks.restore.git.work import plan_git_undo
from rollback_hooks.restore.goals.certain_edits import plainly_made_by
from rollback_hooks.restore.goals.databases import goal_of_work
from rollback_hooks.restore.hunks import with_only_these_hunks
from rollback_hooks.restore.records import WORK_KINDS, Goal, RestoreOptions
from rollback_hooks.workspace.log.own_text import missing_text
from rollback_hooks.workspace.scan.changes import notes_of, work_changes
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store import StoreTables, owner_of
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.store.restores import Origin
from rollback_hooks.workspace.store.trees import EMPTY, Delta, Entry
from rollback_hooks.workspace.workspace import Workspace

_MOST_PATHS_IN_A_COMMAND = 30


def idle_goal(work: Work) -> Goal:
    subject = f"{'turns since' if work.with_later_turns else work.unit} {work.id or work.session.session_id}"
    goal = Goal("undo-since" if work.with_later_turns else WORK_KINDS[work.unit], [], None, calls=[], subject=subject)
    if work.calls:
        first = work.calls[-1]
        goal.work.origin = Origin(
            agent=first.agent, session_id=first.session_id, turn_id=first.turn_id, started=first.started
        )
    return goal


class WorkGoal:
    """The goal finder for an agent's work in one root.

    `only` limits the goal to these paths. `command` is what a person would run to take back this work.
    """

    def __init__(
        self,
        workspace: Workspace,
        work: Work,
        options: RestoreOptions,
        only: list[str] | None,
        command: str,
        others: list[RootCalls],
    ) -> None:
        self._others = others
        self._workspace = workspace
        self._store = workspace.store
        self._work = work
        self._options = options
        ends = (workspace.store.checkpoints.at(seq) for call in work.calls for seq in (call.before, call.after))
        self._only = only and workspace.with_other_spellings(only, (end.tree for end in ends if end))
        self._command = command

    def __call__(self, state: State) -> Goal:
        found, goal = ChangeSet(RootHistory(self._workspace, state), self._work.calls), idle_goal(self._work)
        made, changed = found.repositories_touched
        edits = [
            edit for edit in found.edits if self._is_wanted(edit) and nearest_covering(edit.delta.path, made) is None
        ]
        edits = self._without_nested_work(state, edits, goal)
        edits = _without_unnamed_new_files(edits, goal) if self._workspace.is_loose and not self._only else edits
        edits = self._with_later_edits(state, edits, goal) if self._workspace.is_loose else self._without_loose(edits)
        edits = self._with_plain_authors(found, edits)
        edits = self._only_certain(edits, goal) if self._options.keeps_uncertain else edits
        if hunks := [hunk for hunk in self._options.hunks if hunk.root == self._workspace.root]:
            edits = with_only_these_hunks(self._store.objects, edits, hunks)
        goal.deltas, goal.conflicts = found.reverse_edits(edits, force=self._options.force)
        takes_git = self._options.git and self._only is None
        goal.databases = [
            goal_of_work(work, f"{self._command} --databases")
            for work in found.databases
            if self._only is None or nearest_covering(work.name, self._only) is not None
        ]
        in_databases = {call for database in goal.databases for call in database.calls}
        with_more = in_databases | found.calls_with_git.keys()
        logs = {call.seq: before for call in found.calls if (before := self._logs_before(call, state))}
        goal.work.earlier_logs = [log for before in logs.values() for log in before]
        wanted = with_more | logs.keys()
        calls = [call for call in found.calls if found.history.edits_of(call) or call.seq in wanted]
        still_wanted = with_more if takes_git else in_databases
        goal.calls = calls or [call for call in found.all_calls if call.seq in still_wanted]
        goal.checkpoint = self._store.checkpoints.at(min((call.before or 0 for call in goal.calls), default=None))
        goal.work.is_partial = self._only is not None
        goal.work.lost = [
            lost for lost in found.lost if self._only is None or nearest_covering(lost.path, self._only) is not None
        ]
        goal.work.required_branch = self._required_branch(found)
        self._mark_uncertain_edits(found, edits, goal)
        self._leave_busy_files(found, goal)
        self._report_what_stays(found, state, made | changed, goal)
        if self._only is None:
            self._report_gaps(found, state, goal)
            self._report_unowned(found, state, goal)
            goal.work.lost_git = self._before_the_root_was_removed(calls) if state.git is None else None
            self._plan_or_report_git(found, state, goal)
        return goal

    def _logs_before(self, call: CallRow, state: State) -> list[tuple[str, Entry]]:
        """Return each log file as it was before the call, if the call took text from it that is still missing.

        The log is in no call's edits, because we write to it during calls too.
        """
        store, found = self._store, []
        before, after = store.checkpoints.at(call.before), store.checkpoints.at(call.after)
        if self._only is not None or not (call.has_changes and before and after):
            return []
        for path in sorted(LOG_FILES):
            if old := store.trees.find(before.tree, path):
                later = (store.trees.find(tree, path) for tree in (after.tree, state.tree))
                found += [(path, old)] if all(missing_text(store.objects, old, version) for version in later) else []
        return found

    def _is_wanted(self, edit: Edit) -> bool:
        if self._only is None or nearest_covering(edit.delta.path, self._only) is not None:
            return True
        return any(edit.delta.path in parents(path) for path in self._only) and edit.delta.only_folders

    def _without_nested_work(self, state: State, edits: list[Edit], goal: Goal) -> list[Edit]:
        """Return the edits without those that a nested repository's own store attributes to one of its calls."""
        since = min((call.started for call in self._work.calls), default=0)
        theirs = (
            {nested.edit: nested.call for nested in nested_edits(self._workspace, state.notes, since)} if edits else {}
        )
        others = [
            edit.delta for edit in edits if edit.delta in theirs and theirs[edit.delta].session != self._work.session
        ]
        if paths := [delta.path for delta in work_changes(others)]:
            agents = summarize_names(sorted({theirs[delta].agent for delta in others}))
            goal.warnings.append(
                f"Another session of {agents} changed {summarize_names(paths)} meanwhile, which stays."
            )
        return [edit for edit in edits if edit.delta not in theirs]

    def _edits_elsewhere(self, *, loose: bool) -> Iterator[tuple[str, Delta]]:
        """Yield the work's edits in other roots, oldest first, each with its absolute path."""
        for workspace, work in (other for other in self._others if other.workspace.is_loose == loose):
            for call in reversed(list(calls_not_undone(workspace.store, work.calls))):
                yield from (
                    (str(workspace.root / delta.path), delta) for delta in authorship.own_edits(workspace.store, call)
                )

    def _without_loose(self, edits: list[Edit]) -> list[Edit]:
        """Return the edits without those of files that the work changed before their folder became a repository.

        Such a file goes back as a loose file.
        """
        theirs = (
            {path for path, delta in self._edits_elsewhere(loose=True) if not delta.only_folders} if edits else set()
        )
        return [edit for edit in edits if str(self._workspace.root / edit.delta.path) not in theirs]

    def _with_later_edits(self, state: State, edits: list[Edit], goal: Goal) -> list[Edit]:
        """Return the edits of loose files, with the later edits that `_without_loose` drops in other roots.

        A loose folder that has become a repository as a whole is no longer scanned, so its edits are skipped.
        """
        roots = {path for path, omission in state.notes.omitted.items() if omission.reason == "root"}
        oldest = {edit.delta.path: edit.delta for edit in reversed(edits)}
        for path, delta in oldest.items():
            if nearest_covering(path, roots) and delta.old and not delta.only_folders:
                goal.skipped.append(Skipped(path, "root", "its folder has become a repository since"))
        edits = [edit for edit in edits if nearest_covering(edit.delta.path, roots) is None]
        newest, later = (
            {edit.delta.path: edit for edit in edits},
            dict(self._edits_elsewhere(loose=False)) if edits else {},
        )
        for path, edit in newest.items():
            if (last := later.get(f"/{path}")) and last.new == self._store.trees.find(state.tree, path):
                edits.append(edit._replace(delta=Delta(path, edit.delta.new, last.new)))
        return edits

    def _with_plain_authors(self, found: ChangeSet, edits: list[Edit]) -> list[Edit]:
        """Return the edits, with those marked as certain that are plainly the work of their call."""
        plain = {
            delta
            for call in found.calls
            for delta in plainly_made_by(self._workspace, call, found.history.edits_of(call))
        }
        return [edit._replace(is_certain=True) if edit.delta in plain else edit for edit in edits]

    def _only_certain(self, edits: list[Edit], goal: Goal) -> list[Edit]:
        """Return the edits without those that may be someone else's. A folder stays if such a file is in it.

        A deleted file comes back whoever deleted it, since that takes nothing from anyone.
        """
        edits = [edit if edit.delta.new else edit._replace(is_certain=True) for edit in edits]
        paths = sorted({edit.delta.path for edit in edits if not (edit.is_certain or edit.delta.only_folders)})
        # --force overwrites such a change where it stands in the way of a certain one.
        overwritten = {edit.delta.path for edit in edits if edit.is_certain and self._options.force}
        detail = "you chose to keep it, since it may be your own change"
        goal.skipped += [Skipped(path, "unknown-author", detail) for path in paths if path not in overwritten]
        folders = {folder for path in paths for folder in parents(path)}
        return [
            edit for edit in edits if (edit.delta.path not in folders if edit.delta.only_folders else edit.is_certain)
        ]

    def _mark_uncertain_edits(self, found: ChangeSet, edits: list[Edit], goal: Goal) -> None:
        uncertain = {edit.delta for edit in edits if not edit.is_certain}
        goal.work.uncertain = {delta.path for delta in uncertain}
        for call in found.calls:
            if any(edit.delta in uncertain and not edit.delta.only_folders for edit in found.history.edits_of(call)):
                goal.warnings += authorship.authorship_warnings(self._store, call)

    def _leave_busy_files(self, found: ChangeSet, goal: Goal) -> None:
        deleted = {edit.delta.path for edit in found.edits} & found.busy
        for conflict in [conflict for conflict in goal.conflicts if conflict.path in deleted]:
            goal.conflicts.remove(conflict)
            command = revert_command(self._workspace.root, self._store, goal.checkpoint or "", conflict.path)
            detail = f"it was deleted, and a running program has made it anew. Once that has stopped, run: {command}"
            goal.skipped.append(Skipped(conflict.path, "busy", detail))
        self._report_busy(found.busy - deleted - {work.name for work in found.databases}, goal)

    def _report_busy(self, paths: set[str], goal: Goal) -> None:
        if paths:
            names = summarize_names([self._shown(path) for path in sorted(paths)])
            goal.warnings.append(f"Left alone, since something else also writes there: {names}.")

    def _shown(self, path: str) -> str:
        return abbreviate_home(f"/{path}") if self._workspace.is_loose else path

    def _report_what_stays(self, found: ChangeSet, state: State, repositories: set[str], goal: Goal) -> None:
        unit = "work" if self._work.with_later_turns else self._work.unit
        for call in found.running:
            goal.work.obstacles.append(
                f"A call of {call.tool_name} is still running, or was killed. It may write more."
            )
        if unseen := found.background_writes:
            start = self._store.checkpoints.at(min(call.after or 0 for call in found.calls if call.task))
            goal.work.obstacles.append(
                f"A command may have gone on in the background and changed {summarize_names(unseen)}, which stays. "
                + (f"`rollback-hooks revert {start.id} PATH` takes that back." if start else "")
            )
        elif any(map(_may_have_written_unseen, self._work.calls)):
            goal.warnings.append(
                "A call never reported its end, or went on in the background. What it wrote then stays."
            )
        for folder in sorted(repositories.intersection(state.notes.repositories)):
            goal.work.obstacles.append(
                f"This {unit} also changed the repository {self._shown(folder) or '.'}, which is left alone."
            )
        if self._workspace.is_loose:
            goal.warnings += [f"This {unit} made the repository {path}, which stays." for path in self._roots_made()]
        if found.pruned:
            detail = f"the checkpoints of {plural(len(found.pruned), 'call')} have been pruned"
            goal.skipped.append(Skipped(".", "pruned", detail))
        goal.skipped += self._roots_not_saved(found.calls)

    def _report_gaps(self, found: ChangeSet, state: State, goal: Goal) -> None:
        if late := [call for call in found.calls if call.missed_start]:
            detail = f"{plural(len(late), 'call')} ran without a checkpoint, and may have destroyed what none holds"
            goal.skipped.append(Skipped(".", "not-saved", detail))
        # Each checkpoint of loose files has other paths, so two of them cannot be compared.
        gaps = [] if self._workspace.is_loose else [gap_of(self._store, call, state) for call in reversed(found.calls)]
        named = {delta.path for delta in goal.deltas} | {conflict.path for conflict in goal.conflicts}
        for gap in filter(None, gaps):
            if paths := [path for path in gap.paths if path not in named]:
                named.update(paths)
                goal.skipped += [Skipped(path, "unknown-author", "it is not known who changed it") for path in paths]
                command = shlex.join([*our_command(self._workspace), "revert", gap.start.id])
                goal.work.obstacles.append(
                    f"{summarize_names(paths)} changed while no checkpoint followed the agent, so that may be its work "
                    f"or yours. `{command} PATH` takes such a change back."
                )

    def _report_unowned(self, found: ChangeSet, state: State, goal: Goal) -> None:
        """Name what else changed while the calls ran, and still differs."""
        told = {*found.background_writes, *(skipped.path for skipped in goal.skipped)}
        left = [
            change
            for change in found.unowned
            if change.delta.path not in told
            and self._store.trees.find(state.tree, change.delta.path) != change.delta.old
        ]
        if of_calls := [change.delta.path for change in left if change.author]:
            goal.warnings.append(f"Another call changed {summarize_names(of_calls)} meanwhile, which stays.")
        left = [change for change in left if not change.author]
        ignored = [change.delta for change in left if found.history.is_ignored(change.delta.path)]
        busy = found.history.busy_files.among(ignored, None) if ignored else set()
        self._report_busy(busy, goal)
        for _, of_one_call in groupby((change for change in left if change.delta.path not in busy), attrgetter("call")):
            changes = list(of_one_call)
            if before := self._store.checkpoints.at(changes[0].call.before):
                paths = [change.delta.path for change in changes]
                named = paths if len(paths) <= _MOST_PATHS_IN_A_COMMAND else ["PATH"]
                goal.warnings.append(
                    f"{summarize_names(paths)} changed during a call that does not seem to write there, and stays. "
                    f"To take that back too, run: {revert_command(self._workspace.root, self._store, before, *named)}"
                )

    def _plan_or_report_git(self, found: ChangeSet, state: State, goal: Goal) -> None:
        if goal.work.lost_git:
            return
        if self._options.git:
            goal.work.git = plan_git_undo(self._workspace.root, self._store, state, found.git_work)
        else:
            self._report_what_stays_in_git(found, goal)
        # If git cannot be read, the branch above has already raised or reported that.
        with suppress(GitError):
            if pushed := found.pushed():
                goal.work.obstacles.append(f"What git push did to {summarize_names(pushed)} stays on the remote.")
            elif found.has_run_a_push:
                goal.warnings.append("Whatever git push has sent stays on the remote.")

    def _report_what_stays_in_git(self, found: ChangeSet, goal: Goal) -> None:
        try:
            changes = found.remaining_in_git()
        except GitError as error:
            # The files must come back even where git is missing or broken.
            goal.work.obstacles.append(
                f"Git is left alone, and what this {self._work.unit} did to it could not be read ({describe(error)})."
            )
            return
        if changes:
            goal.work.left_in_git = {change.name for change in changes}
            # A commit or a switch also changes the index, which is then not worth mentioning.
            changes = [change for change in changes if change.name != "index"] or changes
            remaining = list(dict.fromkeys(map(describe_git_change, changes)))
            goal.work.obstacles.append(
                f"Git is left alone ({summarize_names(remaining)}). To take that back, run: {self._command} --git"
            )

    def _required_branch(self, found: ChangeSet) -> str | None:
        """Return the branch that must be checked out for the old files to come back, if there is one.

        The files may go on a branch that the work created. After any other switch, they need the old branch.
        """
        head, at = gitdir.head(self._workspace.root), self._store.checkpoints.at
        ends = [(at(call.before), at(call.after)) for call in found.calls if found.history.edits_of(call)]
        for before, after in reversed(ends):
            if before and after and before.branch != after.branch and before.head != after.head:
                with suppress(GitError):
                    if found.git_work.created_branch(after.branch):
                        continue
                return before.branch
        branches = [(after or before).branch for before, after in ends if before]
        seen = {checkpoint.branch for call in found.all_calls if (checkpoint := at(call.after))}
        is_at_the_same_commit = all(after and after.head == head.commit for _, after in ends)
        return branches[0] if branches and head.branch not in seen and not is_at_the_same_commit else None

    def _before_the_root_was_removed(self, calls: list[CallRow]) -> CheckpointRow | None:
        for call in calls:
            before, after = self._store.checkpoints.at(call.before), self._store.checkpoints.at(call.after)
            if before and after and before.git and after.git is None and after.tree == EMPTY:
                return before
        return None

    def _roots_made(self) -> list[str]:
        def roots_in(seq: int | None) -> set[str]:
            checkpoint = self._store.checkpoints.at(seq)
            omitted = notes_of(self._store, checkpoint).omitted if checkpoint else {}
            return {path for path, omission in omitted.items() if omission.reason == "root"}

        made = {path for call in self._work.calls for path in roots_in(call.after) - roots_in(call.before)}
        return [abbreviate_home(f"/{path}") for path in sorted(made) if os.path.isdir(f"/{path}")]

    def _roots_not_saved(self, calls: list[CallRow]) -> list[Skipped]:
        found = {}
        for call in (call for call in calls if call.after is not None):
            for root in call.other_roots:
                store = self._workspace.pool.get(root).store if owner_of(root.store) else None
                if not (store and _has_a_record_of(store, call)):
                    where = "outside any project" if root.path == LOOSE else "there"
                    found[root] = Skipped(str(root.path), "not-saved", f"no checkpoint has what a call did {where}")
        return list(found.values())


def _without_unnamed_new_files(edits: list[Edit], goal: Goal) -> list[Edit]:
    """Return the edits of loose files without those that only made something which no call names.

    Outside a project a new file may well be the person's, such as a download.
    """
    oldest = {edit.delta.path: edit.delta for edit in reversed(edits)}
    new = {path for path, delta in oldest.items() if delta.old is None} - {e.delta.path for e in edits if e.is_named}
    named_inside = {folder for edit in edits if edit.is_named for folder in parents(edit.delta.path)}
    new -= named_inside
    if shown := [abbreviate_home(f"/{path}") for path in sorted(new) if new.isdisjoint(parents(path))]:
        goal.warnings.append(f"New outside the project, and left since it may be yours: {summarize_names(shown)}.")
    return [edit for edit in edits if edit.delta.path not in new]


def _has_a_record_of(store: StoreTables, call: CallRow) -> bool:
    """Return whether this root can tell what a call of another root did here."""
    rows = store.calls.with_id(call.session, call.call_id)
    return any(row.has_a_gap or (row.before and (row.after or is_running(store, row))) for row in rows)


def _may_have_written_unseen(call: CallRow) -> bool:
    return call.task is not None or (
        call.status == "abandoned" and call.owns != [] and bool(call.command) and not call.waited
    )
