"""Take back only some hunks of an edit."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rollback_hooks.history.changes.authorship import Edit
from rollback_hooks.workspace.scan.patch import separate_hunks, texts_of, without_hunks
from rollback_hooks.workspace.store.objects import Objects
from rollback_hooks.workspace.store.trees import Delta, Entry


class Hunk(NamedTuple):
    root: Path
    delta: Delta
    number: int
    text: bytes


def hunks_of(root: Path, objects: Objects, delta: Delta) -> list[Hunk]:
    """Return the delta's hunks. There are none unless it is between two versions of a text file."""
    texts = texts_of(objects, delta.old, delta.new)
    return [Hunk(root, delta, number, text) for number, text in enumerate(separate_hunks(*texts) if texts else ())]


def with_only_these_hunks(objects: Objects, edits: list[Edit], hunks: Sequence[Hunk]) -> list[Edit]:
    """Return the edits, with those of each file in `hunks` replaced by one edit that made only these hunks.

    Call it under the store's lock.
    """
    last_edits = {edit.delta.path: edit for edit in edits}
    narrowed = []
    for delta in dict.fromkeys(hunk.delta for hunk in hunks if hunk.delta.path in last_edits):
        assert delta.old is not None
        assert delta.new is not None
        numbers = [hunk.number for hunk in hunks if hunk.delta == delta]
        content = without_hunks(objects.read(delta.old.digest), objects.read(delta.new.digest), numbers)
        start = Entry(delta.new.mode, len(content), objects.put(content))
        narrowed.append(last_edits[delta.path]._replace(delta=delta._replace(old=start)))
    picked = {hunk.delta.path for hunk in hunks}
    return [edit for edit in edits if edit.delta.path not in picked] + narrowed
