"""Remove every stored copy of some files, under any name."""

import hashlib
import os
import re
from dataclasses import dataclass, replace
from functools import cache as memoized
from pathlib import Path

from rollback_hooks.base.errors import GitError
from rollback_hooks.base.masking import Masker
from rollback_hooks.base.model.own_files import LOG_FILES
from rollback_hooks.base.system import git
from rollback_hooks.base.system.paths import join, nearest_covering
from rollback_hooks.base.system.processes import scratch_folder
from rollback_hooks.workspace.scan import cache
from rollback_hooks.workspace.scan.secret_values import LARGEST_FILE, values_in
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.objects import CHUNK_SIZE
from rollback_hooks.workspace.store.trees import Entry
from rollback_hooks.workspace.upkeep.collect import collect
from rollback_hooks.workspace.upkeep.rewriting import take_out

_WORD = re.compile(rb"[\w+/.-]{8,}")


@dataclass(frozen=True, slots=True)
class Purged:
    paths: list[str]
    """The named paths that were stored, all others that held the same content, and logs that quote a secret."""
    versions: int
    checkpoints: int
    git_history: bool
    """Whether git has it too. Git's objects cannot be edited, so all stored git history then goes."""


class Purge:
    """A planned purge. Make it and carry it out under one hold of the store's lock."""

    def __init__(self, root: Path, store: StoreTables, paths: list[str]) -> None:
        self._store = store
        self._paths = paths
        trees, roots = store.trees, store.references.state_trees()
        named = {(tree, path): entry for tree in roots for path in paths if (entry := trees.find(tree, path))}
        inside = {entry for folder in set(named.values()) if folder.is_folder for _, entry in trees.walk(folder.digest)}
        self._versions = {entry for entry in (*named.values(), *inside) if entry.is_file and entry.size}
        logs = {entry for tree in roots for path in LOG_FILES if (entry := trees.find(tree, path)) and entry.is_file}
        self._is_of_the_log = not (LOG_FILES.isdisjoint(paths) and logs.isdisjoint(self._versions))
        small = (store.objects.read(entry.digest) for entry in self._versions - logs if entry.size <= LARGEST_FILE)
        self.masker = Masker(value for content in small for value in values_in(content))
        """A masker that knows the secret values of the purged files."""
        self._named_versions = set(self._versions)
        self._versions |= {
            log for log in logs if self.masker.finds_a_value_in(os.fsdecode(store.objects.read(log.digest)))
        }
        digests = {entry.digest for entry in self._versions}

        @memoized
        def copies(tree: bytes) -> list[str]:
            entries = trees.entries(tree).items()
            below = [join(name, path) for name, child in entries if child.is_folder for path in copies(child.digest)]
            return below + [name for name, child in entries if child.is_file and child.digest in digests]

        for folder in trees.folders_from_the_bottom(roots):
            copies(folder.digest)
        self._doomed = {
            tree: found
            for tree in roots
            if (
                found := [p for p in paths if (tree, p) in named]
                + [p for p in copies(tree) if not nearest_covering(p, paths)]
            )
        }
        self._databases = [
            row for row in store.databases.all() if nearest_covering(row.name, paths) or row.copy in digests
        ]
        dumps = {(row.name, row.copy) for row in self._databases}
        dumps |= {(path, seen.copy) for path in paths if (seen := store.databases.seen(path))}
        self.summary = Purged(
            sorted({*(name for name, _ in dumps), *(path for found in self._doomed.values() for path in found)}),
            len(digests.union(copy for _, copy in dumps if copy)),
            sum(checkpoint.tree in self._doomed for checkpoint in store.checkpoints.of_all_roots()),
            self._is_in_git(root),
        )

    def _is_in_git(self, root: Path) -> bool:
        """Return whether the kept git objects have the content, or the repository's history has the path."""
        objects, blobs = self._store.objects, []
        if not self._store.git_objects.folder.exists():
            return False
        if any(self._store.git_objects.has(f"lfs/{entry.digest.hex()}") for entry in self._versions):
            return True
        for entry in self._versions:
            blob = hashlib.sha1(b"blob %d\0" % entry.size, usedforsecurity=False)
            for piece in objects.stream(entry.digest):
                blob.update(piece)
            blobs.append(f"{blob.hexdigest()}\n")
        with scratch_folder() as scratch:
            try:
                git.run(scratch, *git.without_hooks(scratch), "init", "--quiet", "--bare")
                kept = str(self._store.git_objects.folder)
                found = git.run(
                    scratch, "cat-file", "--batch-check", given="".join(blobs).encode(), GIT_OBJECT_DIRECTORY=kept
                )
            except GitError:
                return True
        literal = [f":(literal){path}" for path in self._paths]
        return " blob " in found or bool(
            git.attempt(root, "log", "--all", "--reflog", "-1", "--oneline", "--", *literal)[1]
        )

    def carry_out(self) -> None:
        store = self._store
        with store.transaction():
            self._forget_quotations()
            self._mask_explanations()
            take_out(store, self._doomed, "purged")
            for root in store.of_each_root():
                root.own_versions.forget_all_in(self.summary.paths)
            if self.summary.git_history:
                store.references.drop_git_trees()
            store.databases.delete([row.seq for row in self._databases])
            store.databases.forget_seen()
            cache.drop(store)
            store.operations.append("store.purged", None, {"paths": self._paths})
        store.database.delete_stale_wals()
        # This runs even if nothing was found, since an earlier purge may have been stopped just before it.
        collect(store, without_a_trace=True)

    def _forget_quotations(self) -> None:
        """Erase the prompts and commands that quote the files, since a secret was often typed there first."""
        words = {word for entry in self._named_versions for word in self._words(entry)}
        self._store.deletion.erase_quotations(
            lambda text: not words.isdisjoint(_WORD.findall(os.fsencode(text))) or self.masker.finds_a_value_in(text)
        )

    def _words(self, entry: Entry) -> list[bytes]:
        """Return the words of a file that could be a secret. Short words of only letters cannot."""
        content = self._store.objects.read(entry.digest) if entry.size <= CHUNK_SIZE else b""
        return [word for word in _WORD.findall(content) if len(word) > 12 or not word.isalpha()]

    def _mask_explanations(self) -> None:
        """Mask the secrets in the copies of entries and in the restores' answers. A purge of the log removes both."""

        def mask(text: str) -> str:
            return "(purged)" if self._is_of_the_log else self.masker.mask_values(text)

        if self._is_of_the_log:
            self._store.entry_copies.delete_in_all_roots()
        self._store.entry_copies.rewrite_in_all_roots(mask)
        for restores in (root.restores for root in self._store.of_each_root()):
            for row in restores.all():
                reason, answers = row.details.reason, row.details.explanation
                if answers:
                    what, why, principle = mask(answers["what"]), mask(answers["why"]), mask(answers["principle"])
                    answers = {"what": what, "why": why, "principle": principle, "prompted": answers["prompted"]}
                restores.set_details(row.seq, replace(row.details, reason=reason and mask(reason), explanation=answers))
