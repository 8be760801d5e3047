"""Whether git ignored a path, by the rules that a stored state holds."""

import os
from itertools import chain, takewhile

from rollback_hooks.base.system.paths import join, nearest_covering, parents, split
from rollback_hooks.workspace.scan.gitignore import Rules, add_rules, ignores
from rollback_hooks.workspace.scan.notes import Notes
from rollback_hooks.workspace.store import StoreTables


class IgnoredIn:
    def __init__(self, store: StoreTables, tree: bytes, notes: Notes) -> None:
        self._store = store
        self._tree = tree
        self._excludes = notes.excludes
        self._ignore_case = notes.ignore_case
        self._folders: dict[str, Rules | None] = {}

    def __call__(self, path: str, is_folder: bool = False) -> bool:
        folder, name = split(path)
        rules = self._rules_in(folder)
        return rules is None or ignores(rules, path, name, is_folder)

    def _rules_in(self, folder: str) -> Rules | None:
        """Return the rules that apply in a folder, or None if the folder is ignored as a whole."""
        unknown = list(
            takewhile(lambda ancestor: ancestor not in self._folders, chain([folder], parents(folder), [""]))
        )
        for ancestor in reversed(unknown):
            self._folders[ancestor] = None if ancestor and self(ancestor, True) else self._read(ancestor)
        return self._folders[folder]

    def _read(self, folder: str) -> Rules:
        ignore_case = (nearest_covering(folder, self._excludes) or "") in self._ignore_case
        if not folder or folder in self._excludes:
            rules = add_rules((), folder, os.fsencode(self._excludes.get(folder, "")), ignore_case=ignore_case)
        else:
            rules = self._rules_in(split(folder)[0]) or ()
        entry = self._store.trees.find(self._tree, join(folder, ".gitignore"))
        if entry and entry.is_file:
            return add_rules(rules, folder, self._store.objects.read(entry.digest), ignore_case=ignore_case)
        return rules
