"""What a call, a turn or a session did as a whole."""

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property

from rollback_hooks.base.errors import RollbackError
from rollback_hooks.base.model.databases import DatabaseChange
from rollback_hooks.base.strings import summarize_names
from rollback_hooks.base.system.locations import path_as_seen_from
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.history.changes.authorship import in_order_of_time
from rollback_hooks.history.changes.change_set import ChangeSet
from rollback_hooks.history.changes.root_history import RootHistory
from rollback_hooks.history.changes.unseen_effects import describe_unseen_effects
from rollback_hooks.history.changes.work_across_roots import RootCalls
from rollback_hooks.history.summaries.calls import (
    CallInRoot,
    CallSummary,
    Commit,
    FileSummary,
    database_summary,
    file_summaries,
)
from rollback_hooks.history.summaries.undone_files import HowFar, UndoneFiles
from rollback_hooks.workspace.workspace import Workspace


class WorkSummary:
    """The summary of a call, a turn or a session. Each property is computed when it is first used."""

    def __init__(
        self,
        here: Workspace,
        per_root: list[RootCalls],
        started: int,
        prompt: str | None,
        history_of: Callable[[Workspace], RootHistory],
    ) -> None:
        self._here = here
        self._history_of = history_of
        self.per_root = per_root
        self.work = per_root[0].work
        self.started = started
        self.prompt = prompt

    @cached_property
    def _change_sets(self) -> list[ChangeSet]:
        return [ChangeSet(self._history_of(workspace), work.calls) for workspace, work in self.per_root]

    @cached_property
    def calls(self) -> list[CallSummary]:
        """The calls, oldest first."""
        found: dict[tuple[str | None, str, int], list[CallInRoot]] = {}
        for change_set, (_, work) in zip(self._change_sets, self.per_root, strict=True):
            uses = Counter[tuple[str | None, str]]()
            for row in reversed(work.calls):
                uses[row.turn_id, row.call_id] += 1
                key = row.turn_id, row.call_id, uses[row.turn_id, row.call_id]
                found.setdefault(key, []).append(CallInRoot(change_set, row))
        return sorted((CallSummary(self._here, parts) for parts in found.values()), key=lambda call: call.row.started)

    @property
    def _parts(self) -> list[CallInRoot]:
        return [part for call in self.calls for part in call.parts]

    @cached_property
    def files(self) -> list[FileSummary]:
        found = []
        for workspace, _ in self.per_root:
            edits = in_order_of_time(edit for part in self._parts if part.root is workspace for edit in part.edits)
            found += file_summaries(self._here, workspace, edits)
        # A nested repository's files are recorded both there and in the workspace around it.
        return list({file.path: file for file in reversed(found)}.values())[::-1]

    @cached_property
    def databases(self) -> list[DatabaseChange]:
        return [
            database_summary(self._here, change_set.history.workspace, work)
            for change_set in self._change_sets
            for work in change_set.all_databases
            if work.tables and not work.is_routine()
        ]

    @property
    def commits(self) -> list[Commit]:
        return list(dict.fromkeys(commit for call in self.calls for commit in call.commits))

    @property
    def losses(self) -> list[str]:
        return _unique_names(call.losses for call in self.calls)

    @property
    def not_saved(self) -> list[str]:
        return _unique_names(call.not_saved for call in self.calls)

    @property
    def subagents(self) -> list[str]:
        return list(dict.fromkeys(call.row.subagent for call in self.calls if call.row.subagent))

    @property
    def notes(self) -> list[str]:
        """Sentences about what the files and commits do not show. A failure or denial is left to the call's summary."""
        counts = Counter(note for call in self.calls if not call.is_quiet for note in call.notes)
        found = [f"A call {note}." if n == 1 else f"A call {note} ({n:,} times)." for note, n in counts.items()]
        if busy := _unique_names(call.busy for call in self.calls):
            found.append(f"Something else also writes to {summarize_names(list(map(abbreviate_home, busy)))}.")
        has_more = any(part.is_pruned or part.changed_git for part in self._parts)
        if not (self.files or self.databases or self.not_saved or has_more):
            found += describe_unseen_effects((part.history.store, part.row) for part in self._parts)
        elif others := self._changed_meanwhile():
            found.append(f"{summarize_names(others)} also changed while it ran, and may be someone else's work.")
        return found

    def _changed_meanwhile(self) -> list[str]:
        """Return the paths that changed during the calls, and that no call is known to have changed."""
        paths: list[str] = []
        for change_set in self._change_sets:
            root = change_set.history.workspace.root
            # Damage has its own note, on the call.
            with suppress(RollbackError):
                unowned = (change.delta.path for change in change_set.unowned if not change.author)
                paths += (abbreviate_home(path_as_seen_from(self._here.root, root, path)) for path in unowned)
        return paths

    @property
    def may_have_an_effect(self) -> bool:
        """Whether any call may have had an effect. This is quick, because it reads no tree."""
        return any(
            call.may_have_an_effect or workspace.store.databases.has_changed_in(call.seq)
            for workspace, work in self.per_root
            for call in work.calls
        )

    @property
    def changed_nothing(self) -> bool:
        return all(call.changed_nothing for call in self.calls)

    @property
    def undone(self) -> HowFar:
        return how_far_undone(self._parts)

    @cached_property
    def undone_files(self) -> dict[Workspace, UndoneFiles]:
        """What is undone of the files and their hunks, by root."""
        return {
            root: UndoneFiles(self._history_of(root), [part for part in self._parts if part.root is root])
            for root, _ in self.per_root
        }


def how_far_undone(parts: list[CallInRoot]) -> HowFar:
    if not any(map(_is_anything_undone, parts)):
        return None
    left = [part for part in parts if part.has_an_effect and not part.is_undone]
    # A call that only staged something leaves nothing that a person would miss.
    if any(part.is_pruned or part.commits or part.switched_to or part.has_a_database_left for part in left):
        return "partly undone"
    for history in {part.history for part in left}:
        own = [part for part in left if part.history is history]
        databases = {work.name for part in own for work in part.databases}
        edits = in_order_of_time(edit for part in own for edit in part.edits if edit.delta.path not in databases)
        originals = {edit.delta.path: edit.delta.old for edit in reversed(edits) if not edit.delta.only_folders}
        trees = {tree for part in own for tree in history.partly_undone.get(part.row.seq, ())}
        undone_files = UndoneFiles(history, own)
        for path, old in originals.items():
            if all(history.store.trees.find(tree, path) != old for tree in trees):
                # The file may have gone back around someone's later edit.
                of_path = (edit for edit in edits if edit.delta.path == path)
                files = file_summaries(history.workspace, history.workspace, of_path)
                if not files or undone_files.of_file(files[0].deltas) != "undone":
                    return "partly undone"
    return "undone"


def _is_anything_undone(part: CallInRoot) -> bool:
    """Return whether a restore took back any of this call. That of one file names all the calls of its turn."""
    history = part.history
    if part.row.seq not in history.partly_undone or part.row.seq in history.undone:
        return part.row.seq in history.undone
    if part.is_pruned or any(history.has_undone_database(part.row, work.name) for work in part.databases):
        return True
    undone_files = UndoneFiles(history, [part])
    return any(undone_files.of_file(file.deltas) for file in file_summaries(part.root, part.root, part.edits))


def _unique_names(lists: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(name for names in lists for name in names))
