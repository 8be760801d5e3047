"""The files that a finished call has lost."""

from collections.abc import Collection
from functools import cached_property
from typing import Literal

from rollback_hooks.base.model.effects import Touch
from rollback_hooks.base.secrets import is_named_like_a_secret
from rollback_hooks.base.system import sqlite_files
from rollback_hooks.base.system.paths import parents, split
from rollback_hooks.history.changes.authorship import Claim, Claims, edits_of
from rollback_hooks.history.losses.git_copies import INDEX, Files, GitCopies
from rollback_hooks.history.losses.origins import ContentOrigin, origins_of
from rollback_hooks.history.losses.output import (
    has_conflict_markers,
    is_a_report_of_tests,
    is_never_missed,
    is_output,
    keeps_most_of,
)
from rollback_hooks.workspace.scan.changes import notes_of
from rollback_hooks.workspace.scan.ignored import IgnoredIn
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.store.trees import Delta, Entry
from rollback_hooks.workspace.workspace import Workspace

LossKind = Literal["deleted", "discarded", "emptied", "overwrote"]


def others_content(
    store: StoreTables, copies: GitCopies, call: CallRow, files: Files, commits: list[str]
) -> dict[str, ContentOrigin]:
    """Return the origins of the versions whose content git does not have and the call's session did not make."""
    at_risk = copies.not_held(files, commits)
    origins = origins_of(store, call.session, at_risk, call.seq)
    edited = {
        origin.path: origin.entry
        for path, origin in origins.items()
        if (origin.path, origin.entry) != (path, files[path])
    }
    still_at_risk = copies.not_held(edited, commits)
    return {
        path: origin
        for path, origin in origins.items()
        if origin.entry.size and (origin.path not in edited or origin.path in still_at_risk)
    }


class TouchesByPath:
    """An index of a call's touches. Finding those that may reach a file takes no longer when there are many."""

    def __init__(self, touches: Collection[Touch]) -> None:
        self._by_path: dict[str, list[Touch]] = {}
        for touch in touches:
            self._by_path.setdefault(touch.path[1:], []).append(touch)

    def reaching(self, path: str) -> list[Touch]:
        above = (touch for folder in (path, *parents(path), "") for touch in self._by_path.get(folder, ()))
        return [touch for touch in above if touch.may_reach(f"/{path}")]


def _edits_not_named_by_running_calls(store: StoreTables, call: CallRow) -> list[Delta]:
    """Return the call's edits, except those that a running call of another session names.

    That call answers for them when it ends.
    """
    running = [
        Claims(other)
        for other in store.calls.overlapping(call)
        if other.status == "open" and other.session != call.session
    ]
    return [
        edit.delta
        for edit in edits_of(store, call)
        if edit.is_named or not any(rival.on(edit.delta) == Claim.NAMED for rival in running)
    ]


class LostFiles:
    def __init__(self, workspace: Workspace, call: CallRow, before: CheckpointRow, after: CheckpointRow) -> None:
        self._store = workspace.store
        self._call = call
        self._before = before
        self._after = after
        self._copies = GitCopies(workspace)
        self._touches = TouchesByPath(call.touches)
        self._old_head = [before.head] if before.head else []
        self._folders: dict[str, dict[bytes, set[str]]] = {}
        self.edits = _edits_not_named_by_running_calls(self._store, call)
        titles = {run.title for run in call.runs}
        drops, applies = (
            titles & {f"git stash {a}", f"git stash {b}"} for a, b in (("drop", "clear"), ("apply", "pop"))
        )
        self._drops_a_stash = bool(drops and not applies)

    @cached_property
    def _is_ignored(self) -> IgnoredIn:
        return IgnoredIn(self._store, self._before.tree, notes_of(self._store, self._before))

    def find(self) -> dict[str, LossKind]:
        kinds = self._loss_kinds()
        files = {edit.path: edit.old for edit in self.edits if edit.path in kinds and edit.old}
        if self._store.restores.between(self._call.started, self._call.ended):
            # What came back before the call had reported its end is lost no longer.
            find = self._store.trees.find
            files = {path: entry for path, entry in files.items() if find(self._after.tree, path) != entry}
        if self._before.head != self._after.head and not self._drops_a_stash:
            # A switch, merge or pull replaces only what is committed.
            unnamed = {
                path: entry for path, entry in files.items() if not self._ways_touched(path) & {"remove", "overwrite"}
            }
            committed = self._copies.blobs(unnamed, self._old_head)
            files = {path: entry for path, entry in files.items() if path not in committed}
        commits = list(dict.fromkeys([INDEX, *self._old_head, self._after.head or INDEX]))
        origins = others_content(self._store, self._copies, self._call, files, commits)
        return {path: kinds[path] for path, origin in origins.items() if not self._is_output(path, kinds[path], origin)}

    def _ways_touched(self, path: str) -> set[str]:
        return {touch.how for touch in self._touches.reaching(path)}

    def _loss_kinds(self) -> dict[str, LossKind]:
        written = {edit.new.digest for edit in self.edits if edit.new and not edit.new.is_folder}
        is_an_unknown_tool = not self._call.command and not self._call.touches
        may_have_moved = is_an_unknown_tool and any(edit.old is None for edit in self.edits)
        kinds: dict[str, LossKind] = {}
        changed: dict[str, Delta] = {}
        for edit in self.edits:
            path, old, new = edit
            if old is None or not old.is_file or not old.size or old.digest in written or is_never_missed(path):
                continue
            if new and new.is_file and not new.size:
                kinds[path] = "emptied"
            elif new and new.is_file:
                changed[path] = edit
            elif not may_have_moved and ("move" not in (ways := self._ways_touched(path)) or "remove" in ways):
                kinds[path] = "deleted"
        kinds |= self._loss_kinds_of_changed(changed) if self._call.command else {}
        old_entries = {edit.path: edit.old for edit in self.edits if edit.old}
        return {path: kind for path, kind in kinds.items() if not self._has_a_copy_beside_it(path, old_entries[path])}

    def _loss_kinds_of_changed(self, changed: dict[str, Delta]) -> dict[str, LossKind]:
        uses_git, objects = Claims(self._call).on_git() == Claim.NAMED, self._store.objects
        kinds: dict[str, LossKind] = {}
        perhaps_reset: dict[str, Entry] = {}
        for path, old, new in changed.values():
            assert old is not None
            assert new is not None
            overwrites = [touch for touch in self._touches.reaching(path) if touch.how == "overwrite"]
            if uses_git and has_conflict_markers(objects, old):
                continue
            if any(touch.run is not None and self._is_git(touch.run) for touch in overwrites):
                kinds[path] = "discarded"
            elif overwrites and (
                self._has_a_copy_beside_it(path, new)
                or next(objects.stream(old.digest)).startswith(sqlite_files.HEADER)
                or not keeps_most_of(objects, old, next(objects.stream(new.digest)))
            ):
                kinds[path] = "overwrote"
            elif (uses_git or self._runs_a_script) and not self._is_ignored(path):
                perhaps_reset[path] = new
        if not uses_git:
            perhaps_reset = self._copies.with_index_written_since(perhaps_reset, self._call.started)
        new_head = [self._after.head] if self._drops_a_stash and self._after.head else []
        return kinds | dict.fromkeys(self._copies.held(perhaps_reset, self._old_head + new_head), "discarded")

    def _is_git(self, run: int) -> bool:
        return any(stored.title.startswith("git ") for stored in self._call.runs[run : run + 1])

    @cached_property
    def _runs_a_script(self) -> bool:
        return any(run.kind == "opaque" for run in self._call.runs)

    def _has_a_copy_beside_it(self, path: str, entry: Entry) -> bool:
        """Return whether its folder has a copy of this content after the call, such as .env.bak or .env.example."""
        folder, name = split(path)
        return bool(self._names_by_content(folder).get(entry.digest, set()) - {name})

    def _names_by_content(self, folder: str) -> dict[bytes, set[str]]:
        if folder not in self._folders:
            names = self._folders[folder] = {}
            for name, entry in self._store.trees.entries(self._store.trees.subtree(self._after.tree, folder)).items():
                names.setdefault(entry.digest, set()).add(name)
        return self._folders[folder]

    def _is_output(self, path: str, kind: LossKind, origin: ContentOrigin) -> bool:
        """Return whether the lost file was a program's output.

        A file that the command discarded or visibly removed counts as output only if it is an ignored test report.
        """
        if kind == "discarded" or (kind == "deleted" and "remove" in self._ways_touched(path)):
            return is_a_report_of_tests(path) and self._is_ignored(path)
        is_ignored = self._is_ignored(path)
        is_replaced = kind == "deleted" and is_ignored and split(path)[0] in self._folders_with_new_files
        return (is_replaced and not is_named_like_a_secret(path)) or is_output(
            self._store.objects, origin, is_ignored=is_ignored
        )

    @cached_property
    def _folders_with_new_files(self) -> set[str]:
        """The folders with new files. A build that puts a hash into its files' names deletes the old ones there."""
        return {split(edit.path)[0] for edit in self.edits if edit.new and edit.old is None} - {""}
