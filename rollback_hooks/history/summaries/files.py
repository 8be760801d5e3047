"""What some work did to each file, however many calls it took."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

from rollback_hooks.base.system.locations import path_as_seen_from
from rollback_hooks.history.changes.authorship import Edit
from rollback_hooks.workspace.scan.changes import Change, as_change, work_changes
from rollback_hooks.workspace.scan.patch import patch, skipped_line
from rollback_hooks.workspace.store.trees import Delta, is_same_entry
from rollback_hooks.workspace.workspace import Workspace


@dataclass(frozen=True, slots=True)
class FileStory:
    root: Workspace
    path: str
    """It is absolute if it lies outside the workspace that was asked."""
    deltas: tuple[Delta, ...]
    """Oldest first. There are several only where someone else changed the file between two edits of the work."""

    @property
    def change(self) -> Change:
        return as_change(Delta(self.path, self.deltas[0].old, self.deltas[-1].new))

    def patch(self) -> str:
        return "".join(patch(self.root.store.objects, each._replace(path=self.path)) for each in self.deltas)

    def patch_for_git(self) -> str:
        """`git apply` refuses a whole patch for one absolute path."""
        if os.path.isabs(self.path):
            return os.fsdecode(skipped_line(self.path, "outside this workspace"))
        return self.patch()


def file_stories(here: Workspace, root: Workspace, edits: Iterable[Edit]) -> list[FileStory]:
    """By path. `edits` are in the order of time. A file that the work made and removed again is left out."""
    runs: dict[str, list[Delta]] = {}
    for edit in edits:
        earlier = runs.setdefault(edit.delta.path, [])
        if earlier and is_same_entry(earlier[-1].new, edit.delta.old):
            earlier[-1] = earlier[-1]._replace(new=edit.delta.new)
        else:
            earlier.append(edit.delta)
    real = {path: [each for each in runs[path] if not is_same_entry(each.old, each.new)] for path in sorted(runs)}
    overall = [
        Delta(path, each[0].old or each[-1].old, each[-1].new or each[0].new) for path, each in real.items() if each
    ]
    return [
        FileStory(root, path_as_seen_from(here.root, root.root, each.path), tuple(real[each.path]))
        for each in work_changes(overall)
    ]
