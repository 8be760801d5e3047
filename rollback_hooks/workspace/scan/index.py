"""All folders of a workspace as last seen, with running totals, so that no checkpoint has to add them up."""

from rollback_hooks.base.system.paths import join
from rollback_hooks.workspace.scan.cache import IGNORED, KEY, TRAITS, UNWATCHABLE, Folder, size_of
from rollback_hooks.workspace.scan.notes import Omission


class Index:
    def __init__(self, folders: dict[str, Folder]) -> None:
        self.folders = folders
        self.unsaved: set[str] = set()
        self.file_count = 0
        self.ignored_size = 0
        self.omissions_changed = True
        self.access_changed = True
        self._sizes: dict[str, tuple[int, int]] = {}
        self._omitted: dict[str, dict[str, Omission]] = {}
        self._unwatchable: dict[str, list[str]] = {}
        self._repositories: set[str] = set()

    def tally(self, path: str) -> None:
        """Bring the totals up to date with a folder that has changed or gone."""
        folder = self.folders.get(path) or Folder()
        special = [(name, known) for name, known in folder.files.items() if known[TRAITS]]
        count, ignored = len(folder.files), sum(size_of(known) for _, known in special if known[TRAITS] & IGNORED)
        old_count, old_ignored = self._sizes.pop(path, (0, 0))
        self.file_count += count - old_count
        self.ignored_size += ignored - old_ignored
        if count:
            self._sizes[path] = count, ignored

        self._repositories.discard(path)
        if folder.scope.repository == path:
            self._repositories.add(path)

        self._unwatchable.pop(path, None)
        # A sidecar becomes an ordinary file when its database goes, and gets no event for that. Nor does a file get one
        # when there is room for it again.
        names = [name for name, omission in folder.omitted.items() if omission.reason in ("sidecar", "no-room")]
        names += (name for name, known in special if known[TRAITS] & UNWATCHABLE)
        if unwatchable := [join(path, name) for name in names]:
            self._unwatchable[path] = unwatchable

        omitted = {join(path, name): omission for name, omission in folder.omitted.items()}
        for name in folder.withheld & folder.files.keys():
            omitted[join(path, name)] = Omission("ignored-limit", folder.files[name][KEY].hex())
        if folder.closed:
            omitted[path] = Omission(folder.closed, folder.scope.environment_mark)
        self.omissions_changed |= omitted != self._omitted.pop(path, {})
        if omitted:
            self._omitted[path] = omitted

    def remove(self, path: str) -> list[str]:
        """Forget a folder and all folders below it, and return their paths."""
        removed = [path]
        for folder_path in removed:
            if folder := self.folders.pop(folder_path, None):
                removed.extend(join(folder_path, name) for name in folder.folders)
                self.unsaved.add(folder_path)
                self.access_changed = True
                self.tally(folder_path)
        return removed

    def omitted(self) -> dict[str, Omission]:
        return {path: omission for omissions in self._omitted.values() for path, omission in omissions.items()}

    def repositories(self) -> list[str]:
        """Return the repository folders that are not empty. An empty .hg is no repository any more."""
        return sorted(path for path in self._repositories if self.folders[path].files or self.folders[path].folders)

    def unwatchable(self) -> set[str]:
        return {path for paths in self._unwatchable.values() for path in paths}
