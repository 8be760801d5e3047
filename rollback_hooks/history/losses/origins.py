"""Follow versions of files back through the calls that made them."""

import re
from typing import NamedTuple

from rollback_hooks.base.secrets import is_named_like_a_secret
from rollback_hooks.history.changes.authorship import Edit, edits_of
from rollback_hooks.history.losses.content import FEW_WORDS, words_of
from rollback_hooks.history.losses.generated_files import is_named_like_output
from rollback_hooks.history.losses.git_copies import Files, GitCopies
from rollback_hooks.workspace.scan.changes import notes_of
from rollback_hooks.workspace.scan.ignored import IgnoredIn
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.trees import Entry

_MOST_CALLS = 1000
_WRITTEN_BY_TEST_RUNS = re.compile(r"(^|/)(_*snapshots_*|cassettes|testdata)/|\.(snap|golden|lock)$|-lock\.\w+$")


class Maker(NamedTuple):
    """A call of another session that wrote to a file."""

    call: CallRow
    is_a_program: bool
    """Whether a program produced the content, rather than the agent spelling it out."""


class ContentOrigin(NamedTuple):
    """Where a file's content came from."""

    path: str
    entry: Entry | None
    """The version, at `path`, that no call made: a person's, or one from before our history. There may be none."""
    makers: tuple[Maker, ...] = ()
    """The calls of other sessions that have written to it since, newest first."""


def others_content(
    store: StoreTables, copies: GitCopies, call: CallRow, files: Files, commits: list[str]
) -> dict[str, ContentOrigin]:
    """Return the origins of the versions that git lacks, and that the call's session did not make alone.

    An origin's `entry` is None if git has that older version.
    """
    origins = _origins_of(store, call, copies.not_held(files, commits))
    older = {
        origin.path: origin.entry
        for path, origin in origins.items()
        if origin.entry and (origin.path, origin.entry) != (path, files[path])
    }
    in_git = older.keys() - copies.not_held(older, commits).keys()
    for path, origin in origins.items():
        if origin.entry and (origin.path in in_git or not origin.entry.size):
            origins[path] = origin._replace(entry=None)
    return {path: origin for path, origin in origins.items() if origin.entry or origin.makers}


def _origins_of(store: StoreTables, destroyer: CallRow, files: Files) -> dict[str, ContentOrigin]:
    found = {path: ContentOrigin(path, entry) for path, entry in files.items()}
    followed = {path: path for path in files}
    for call in store.calls.with_changes(limit=_MOST_CALLS) if files else ():
        if not followed:
            break
        is_an_edit_elsewhere = not call.command and call.owns is not None and followed.keys().isdisjoint(call.owns)
        if call.seq >= destroyer.seq or is_an_edit_elsewhere:
            continue
        edits = edits_of(store, call)
        moved = {edit.delta.old.digest: edit.delta for edit in edits if edit.delta.old and edit.delta.new is None}
        for edit in reversed(edits):
            path, new = followed.get(edit.delta.path), edit.delta.new
            if path is None or new is None or not (version := found[path].entry) or new.digest != version.digest:
                continue
            del followed[edit.delta.path]
            if _may_be_a_person_s(store, call, edit):
                continue
            earlier, makers = moved.get(new.digest, edit.delta), found[path].makers
            if call.session != destroyer.session and earlier is edit.delta:
                makers += (Maker(call, is_a_program=call.owns is None and not edit.is_named),)
            if earlier.old and not earlier.old.is_folder:
                found[path], followed[earlier.path] = ContentOrigin(earlier.path, earlier.old, makers), path
            elif not _takes_from_a_stash(call):
                found[path] = ContentOrigin(earlier.path, None, makers)
    return found


def _may_be_a_person_s(store: StoreTables, call: CallRow, edit: Edit) -> bool:
    """Return whether the edit is more likely a person's save during a test run or a formatter than that program's work.

    Those programs write ignored files, reports and snapshots, and they add few words to a source file.
    """
    path, old, new = edit.delta
    after = store.checkpoints.at(call.after)
    if not call.is_routine or edit.is_named or after is None or new is None or not new.is_file:
        return False
    if is_named_like_output(path) or _WRITTEN_BY_TEST_RUNS.search(path):
        return False
    if IgnoredIn(store, after.tree, notes_of(store, after))(path) and not is_named_like_a_secret(path):
        return False
    before, now = (next(store.objects.stream(entry.digest)) if entry and entry.is_file else b"" for entry in (old, new))
    added = words_of(path, now) - words_of(path, before)
    return b"\0" not in now and len(added) >= (1 if is_named_like_a_secret(path) else FEW_WORDS)


def _takes_from_a_stash(call: CallRow) -> bool:
    return any(run.title.startswith("git stash") for run in call.runs)
