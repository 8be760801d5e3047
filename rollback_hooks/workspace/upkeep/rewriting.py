"""Take some files out of stored states, and leave the rest of each."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from rollback_hooks.base.model.skip_reasons import OmissionReason
from rollback_hooks.workspace.scan.changes import notes_of
from rollback_hooks.workspace.scan.notes import Omission
from rollback_hooks.workspace.store import StoreTables


def take_out(store: StoreTables, doomed: Mapping[bytes, list[str]], reason: OmissionReason) -> None:
    """Remove paths from stored states. `doomed` has the paths for each state's tree. Call it in a transaction."""
    # The file is noted as passed over, or a restore would delete the file for being absent.
    checkpoints = store.checkpoints.of_all_roots()
    # `undo` also returns to what restores have made of a checkpoint, under that checkpoint's notes.
    variants = [(checkpoint.parent, checkpoint.base) for checkpoint in checkpoints]
    variants += [
        (place.checkpoint, place.tree) for place in (root.restores.undo_cursor() for root in store.of_each_root())
    ]
    gone: defaultdict[int | None, list[str]] = defaultdict(list)
    for seq, tree in [*((checkpoint.seq, checkpoint.tree) for checkpoint in checkpoints), *variants]:
        gone[seq] += doomed.get(tree or b"", [])
    for checkpoint in (row for row in checkpoints if gone[row.seq]):
        notes = notes_of(store, checkpoint)
        notes = replace(notes, omitted=notes.omitted | dict.fromkeys(gone[checkpoint.seq], Omission(reason)))
        store.checkpoints.set_notes(checkpoint.seq, store.objects.put(notes.encode()))
    new = {tree: store.trees.edit(tree, dict.fromkeys(paths)) for tree, paths in doomed.items()}
    store.references.replace_state_trees(new)
