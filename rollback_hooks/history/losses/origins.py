"""Follow versions of files back through the calls that made them."""

from typing import NamedTuple

from rollback_hooks.history.changes.authorship import own_edits
from rollback_hooks.history.losses.git_copies import Files
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.trees import Delta, Entry
from rollback_hooks.workspace.store.turns import SessionKey

_MOST_CALLS = 1000


class ContentOrigin(NamedTuple):
    """A file as it was before a session's edits and renames."""

    path: str
    entry: Entry
    maker: CallRow | None = None
    """The call of another session that wrote it, if one did."""


def origins_of(store: StoreTables, session: SessionKey, files: Files, before_call: int) -> dict[str, ContentOrigin]:
    """Return the origin of each file. A file that the session made from nothing has none, and is left out."""
    found = {path: ContentOrigin(path, entry) for path, entry in files.items()}
    followed = {path: path for path in files}
    for call in store.calls.with_changes(limit=_MOST_CALLS) if files else ():
        if not followed:
            break
        if call.seq >= before_call or (call.owns is not None and not _may_own_any(call.owns, followed)):
            continue
        edits = own_edits(store, call)
        gone = {delta.old.digest: delta for delta in edits if delta.old and delta.new is None}
        for edit in reversed(edits):
            path = followed.get(edit.path)
            if path is None or not edit.new or edit.new.digest != found[path].entry.digest:
                continue
            del followed[edit.path]
            earlier: Delta = gone.get(edit.new.digest, edit)
            if call.session != session:
                found[path] = found[path]._replace(maker=call)
            elif earlier.old and not earlier.old.is_folder:
                found[path], followed[earlier.path] = ContentOrigin(earlier.path, earlier.old), path
            elif not _takes_from_a_stash(call):
                del found[path]
    return found


def _may_own_any(owns: list[str], paths: dict[str, str]) -> bool:
    folders = tuple(f"{owned}/" if owned else "" for owned in owns)
    return any(f"{path}/".startswith(folders) for path in paths)


def _takes_from_a_stash(call: CallRow) -> bool:
    return any(run.title.startswith("git stash") for run in call.runs)
