"""The files that a call has lost: content that git lacks, that is nowhere else, and that is hard to make again."""

from functools import cached_property, lru_cache
from typing import Literal

from rollback_hooks.base.model.effects import Touch
from rollback_hooks.base.secrets import is_named_like_a_secret
from rollback_hooks.base.system import sqlite_files
from rollback_hooks.base.system.paths import parents, split
from rollback_hooks.history.changes.authorship import Claim, Claims
from rollback_hooks.history.losses import prompts
from rollback_hooks.history.losses.content import FEW_WORDS, LARGEST_TEXT, has_conflict_markers, keeps_most_of, words_of
from rollback_hooks.history.losses.generated_files import in_built_folders, looks_like_output
from rollback_hooks.history.losses.git_copies import INDEX, Files, GitCopies
from rollback_hooks.history.losses.origins import ContentOrigin, others_content
from rollback_hooks.history.losses.other_sessions import OtherSessionsWork
from rollback_hooks.history.losses.touches import TouchesByPath
from rollback_hooks.workspace.scan.changes import notes_of
from rollback_hooks.workspace.scan.disposable import is_disposable
from rollback_hooks.workspace.scan.ignored import IgnoredIn
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.store.trees import Delta, Entry
from rollback_hooks.workspace.workspace import Workspace

LossKind = Literal["deleted", "discarded", "emptied", "moved away", "overwrote"]

_FEW_SECRETS = 3
_MOST_FILES_SEARCHED = 100


class LostFiles:
    """Finds the losses among `edits`, which `call` made between two checkpoints. The cheapest tests come first."""

    def __init__(
        self, workspace: Workspace, call: CallRow, edits: list[Delta], before: CheckpointRow, after: CheckpointRow
    ) -> None:
        self._store = workspace.store
        self._call = call
        self._edits = edits
        self._before = before
        self._after = after
        self._copies = GitCopies(workspace)
        self._touches = TouchesByPath(call.touches)
        self._others = OtherSessionsWork(self._store, call)
        self._old_head = [before.head] if before.head else []
        self._new = {edit.path: edit.new for edit in edits}
        self._start_of = lru_cache(8)(lambda entry: next(self._store.objects.stream(entry.digest)))
        self._words = lru_cache(8)(lambda path, entry: words_of(path, self._start_of(entry)))
        self._uses_git = Claims(call).on_git() == Claim.NAMED
        titles = {run.title for run in call.runs}
        drops, applies = {"git stash drop", "git stash clear"}, {"git stash apply", "git stash pop"}
        self._drops_a_stash = bool(titles & drops and not titles & applies)

    def find(self) -> dict[str, LossKind]:
        files = self._destroyed_versions()
        if not files:
            return {}
        commits = list(dict.fromkeys([INDEX, *self._old_head, self._after.head or INDEX]))
        origins = others_content(self._store, self._copies, self._call, files, commits)
        files = {path: files[path] for path in origins}
        kinds = self._kinds(files)
        committed = self._copies.contents([path for path in files if kinds[path] == "overwrote"], self._before.head)
        built = in_built_folders(files, self._is_ignored)
        return {
            path: kind
            for path, kind in kinds.items()
            if path not in built
            and self._is_hard_to_make_again(path, files[path], kind, origins[path], committed.get(path, b""))
            and not self._was_asked_for(path, kind)
            and not self._is_elsewhere(path, files[path], kind)
        }

    @cached_property
    def _is_ignored(self) -> IgnoredIn:
        return IgnoredIn(self._store, self._before.tree, notes_of(self._store, self._before))

    def _ways_touched(self, path: str) -> set[str]:
        return {touch.how for touch in self._touches.reaching(path)}

    # What may have been destroyed.

    def _destroyed_versions(self) -> dict[str, Entry]:
        """Return the old versions of the files that were deleted, or replaced by something else than a small edit."""
        written = {edit.new.digest for edit in self._edits if edit.new}
        files = {
            path: old
            for path, old, new in self._edits
            if old and old.is_file and old.size and old.digest not in written and self._may_destroy(path, old, new)
        }
        files = {path: old for path, old in files.items() if not is_disposable(path, is_ignored=self._is_ignored(path))}
        if files and self._store.restores.between(self._call.started, self._call.ended):
            # What came back before the call had reported its end is lost no longer.
            files = {path: old for path, old in files.items() if self._store.trees.find(self._after.tree, path) != old}
        if self._before.head != self._after.head and not self._drops_a_stash:
            # A switch, merge or pull replaces only what is committed.
            unnamed = {
                path: old for path, old in files.items() if not self._ways_touched(path) & {"remove", "overwrite"}
            }
            committed = self._copies.blobs(unnamed, self._old_head)
            files = {path: old for path, old in files.items() if path not in committed}
        return files

    def _may_destroy(self, path: str, old: Entry, new: Entry | None) -> bool:
        ways = self._ways_touched(path)
        if new is None or not new.is_file:
            return "move" not in ways or "remove" in ways or self._was_moved_away(path)
        if not new.size:
            return True
        if self._uses_git:
            return not has_conflict_markers(self._start_of(old))
        if self._is_a_database(old):
            return self._replaces_a_database(path, new)
        if _is_cut_short(old, new):
            return True
        # Most calls end here. Comparing lines first, and asking git last, keeps their hook quick.
        lines = set(self._start_of(old).splitlines()).difference(self._start_of(new).splitlines())
        if self._is_a_small_edit(path, words_of(path, b"\n".join(lines))):
            return False
        before, kept = self._words(path, old), self._words(path, new)
        if self._is_a_small_edit(path, before - kept):
            return False
        is_large = len(before - kept) >= FEW_WORDS or not keeps_most_of(before, kept) or is_named_like_a_secret(path)
        return is_large or "overwrite" in ways or self._copies.may_have_reset(path, since=self._call.started)

    def _was_moved_away(self, path: str) -> bool:
        """Return whether `mv` put the file where nothing is saved, as in a temporary folder."""
        moves = {touch.run for touch in self._touches.reaching(path) if touch.how == "move"}
        moves -= {touch.run for touch in self._call.touches if touch.how != "move"}
        is_by_mv = any(run.title == "mv" for number, run in enumerate(self._call.runs) if number in moves)
        return is_by_mv and not self._call.other_roots

    def _is_a_database(self, entry: Entry) -> bool:
        return self._start_of(entry).startswith(sqlite_files.HEADER)

    def _replaces_a_database(self, path: str, new: Entry) -> bool:
        """Return whether the call put another file in a database's place. A program's writes to one are its purpose."""
        return "overwrite" in self._ways_touched(path) or not self._is_a_database(new)

    def _is_a_small_edit(self, path: str, gone: set[str]) -> bool:
        """Return whether no word is gone, or only a few that an edit was aimed at."""
        ways = self._ways_touched(path)
        is_aimed = bool(ways) and ways <= {"edit", "rewrite"}
        return not gone or (is_aimed and len(gone) < (_FEW_SECRETS if is_named_like_a_secret(path) else FEW_WORDS))

    def _kinds(self, files: Files) -> dict[str, LossKind]:
        kinds: dict[str, LossKind] = {}
        replaced: dict[str, Entry] = {}
        for path in files:
            if (new := self._new[path]) is None or not new.is_file:
                kinds[path] = "moved away" if self._was_moved_away(path) else "deleted"
            elif any(touch.how == "overwrite" and self._is_git(touch) for touch in self._touches.reaching(path)):
                kinds[path] = "discarded"
            else:
                kinds[path], replaced[path] = "overwrote" if new.size else "emptied", new
        new_head = [self._after.head] if self._drops_a_stash and self._after.head else []
        return kinds | dict.fromkeys(self._copies.held(replaced, self._old_head + new_head), "discarded")

    def _is_git(self, touch: Touch) -> bool:
        return any(run.title.startswith("git ") for number, run in enumerate(self._call.runs) if number == touch.run)

    # Where it came from.

    def _is_hard_to_make_again(
        self, path: str, old: Entry, kind: LossKind, origin: ContentOrigin, committed: bytes
    ) -> bool:
        """Return whether the call destroyed a person's part of the file, or that of another session that counts."""
        is_by_name = kind == "discarded" or ("remove" in self._ways_touched(path) and not self._is_ignored(path))
        if not is_by_name and looks_like_output(self._store.objects, path, old):
            return False
        may_be_output = self._is_ignored(path) or kind == "overwrote"
        is_missed = any(self._others.is_missed(path, maker, may_be_output=may_be_output) for maker in origin.makers)
        source = old if is_missed else origin.entry
        if source is None:
            return False
        if source == old and kind != "overwrote":
            return True
        precious = self._words(path, old) & self._words(path, source)
        if not precious and self._words(path, source):
            # An earlier call has destroyed that already.
            return False
        new = self._new[path]
        if new is None or kind != "overwrote":
            return True
        return self._is_gutted(path, old, new, precious, words_of(path, committed))

    def _is_gutted(self, path: str, old: Entry, new: Entry, precious: set[str], committed: set[str]) -> bool:
        """Return whether most of the precious words that git lacks are gone."""
        if self._is_a_database(old):
            return self._replaces_a_database(path, new)
        if _is_cut_short(old, new):
            return True
        precious, kept = precious - committed, self._words(path, new)
        if self._is_a_small_edit(path, precious - kept):
            return False
        if self._has_a_copy_beside_it(path, new):
            # A template such as .env.example shares most of its words with the file that was filled in.
            return True
        # A few words count only if they are secrets, or if the file was replaced as a whole.
        whole = self._words(path, old)
        any_word_counts = is_named_like_a_secret(path) or not keeps_most_of(whole & committed or whole, kept)
        return not keeps_most_of(precious, kept) and (any_word_counts or len(precious - kept) >= FEW_WORDS)

    def _has_a_copy_beside_it(self, path: str, entry: Entry) -> bool:
        folder, name = split(path)
        beside = self._store.trees.entries(self._store.trees.subtree(self._before.tree, folder))
        return any(other.digest == entry.digest for other_name, other in beside.items() if other_name != name)

    # Why it may be no loss all the same.

    @cached_property
    def _prompt(self) -> str:
        return self._store.turns.prompt(self._call.session, self._call.turn_id) or ""

    def _was_asked_for(self, path: str, kind: LossKind) -> bool:
        """Return whether the prompt asked for this. To name a script is not to know what it destroys."""
        if kind == "moved away" and any(split(name)[1] in self._prompt for name in (path, *parents(path))):
            return True
        numbers = {touch.run for touch in self._touches.reaching(path) if touch.destroys}
        titles = (run.title for number, run in enumerate(self._call.runs) if number in numbers)
        return prompts.asks_to_destroy(self._prompt, path, is_discarded=kind == "discarded") or any(
            prompts.asks_to_run(self._prompt, title) for title in titles
        )

    def _is_elsewhere(self, path: str, old: Entry, kind: LossKind) -> bool:
        """Return whether the root still has a copy, or the turn has moved nearly all the words into other files."""
        if old.digest in self._digests_that_stay:
            return True
        if kind == "discarded" or len(self._edits) > _MOST_FILES_SEARCHED or old.size > LARGEST_TEXT:
            return False
        new = self._new[path]
        gone = self._words(path, old) - (self._words(path, new) if new and new.is_file else set())
        return not self._is_a_database(old) and 5 * len(gone - self._words_written_in_this_turn) < len(gone)

    @cached_property
    def _digests_that_stay(self) -> set[bytes]:
        return {entry.digest for _, entry in self._store.trees.walk(self._after.tree)}

    @cached_property
    def _words_written_in_this_turn(self) -> set[str]:
        calls = self._store.calls.of_turn(self._call.session, self._call.turn_id)
        start = self._store.checkpoints.at(calls[-1].before) or self._before
        deltas = self._store.trees.diff(start.tree, self._after.tree)
        written = [(path, new) for path, _, new in deltas if new and new.is_file][:_MOST_FILES_SEARCHED]
        return {word for path, new in written for word in self._words(path, new)}


def _is_cut_short(old: Entry, new: Entry) -> bool:
    """Return whether most of a file is gone that is too large for its words to be compared."""
    return old.size > LARGEST_TEXT and 2 * new.size < old.size
