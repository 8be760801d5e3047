"""Ask git which versions of files it can give back."""

import hashlib
import io
import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from rollback_hooks.base.errors import GitError
from rollback_hooks.base.system import git, gitdir
from rollback_hooks.base.system.files import CLOCK_TICK
from rollback_hooks.base.system.paths import parents, split
from rollback_hooks.workspace.store import owner_of
from rollback_hooks.workspace.store.trees import Entry
from rollback_hooks.workspace.workspace import Workspace

INDEX = ""
"""In a list of commits, this stands for what is staged."""

_MOST_STASHES = 5
_MOST_RECENT_COMMITS = 5
_LARGEST_TEXT = 8 << 20

Files = Mapping[str, Entry]


class GitCopies:
    """Git's copies of files, each from the nearest repository around the file. Paths are relative to the root."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._top_of = cache(self._nearest_top)

    def not_held(self, files: Files, commits: Sequence[str]) -> dict[str, Entry]:
        """Return the versions that are in none of these commits, nor in a stash or a commit that HEAD was at lately."""
        held = self.held(files, commits)
        rest = {path: entry for path, entry in files.items() if path not in held}
        for (folder, _), paths in self._by_repository(rest).items():
            stashes = git.ask_for_lines(folder, "rev-list", "-g", f"-n{_MOST_STASHES}", "refs/stash", "--")
            recent = git.ask_for_lines(folder, "rev-list", "-g", f"-n{_MOST_RECENT_COMMITS}", "HEAD", "--")
            # A stash's third parent has its untracked files.
            others = [*stashes, *(f"{stash}^3" for stash in stashes), *dict.fromkeys(recent)]
            held |= self.held({path: rest[path] for path in paths}, others)
        return {path: entry for path, entry in rest.items() if path not in held}

    def held(self, files: Files, commits: Sequence[str]) -> set[str]:
        blobs = self.blobs(files, commits)
        return {path for path, names in blobs.items() if not names.isdisjoint(self._blob_ids_of(files[path], names))}

    def blobs(self, files: Files, commits: Sequence[str]) -> dict[str, set[str]]:
        """Return git's blob ids for each path that any of these commits has."""
        found: dict[str, set[str]] = defaultdict(set)
        for (folder, top), paths in self._by_repository(files).items() if commits else ():
            asked = [(path, commit) for path in paths if "\n" not in path for commit in commits]
            lines = [f"{commit or ':0'}:{path.removeprefix(top)}\n" for path, commit in asked]
            with suppress(GitError):
                answers = git.ask(folder, "cat-file", "--batch-check=%(objectname)", given=os.fsencode("".join(lines)))
                for (path, _), answer in zip(asked, answers.split(b"\n"), strict=False):
                    if answer.isalnum():
                        found[path].add(answer.decode())
        return found

    def may_have_reset(self, path: str, since: int) -> bool:
        """Return whether git may have reset the file since then. It writes its index whenever it does."""
        with suppress(OSError):
            if top := self._top_of(split(path)[0]):
                return os.stat(f"{gitdir.find(top[0])}/index").st_ctime_ns >= since - CLOCK_TICK
        return False

    def contents(self, paths: Collection[str], commit: str | None) -> dict[str, bytes]:
        """Return the content of each of these paths that the commit has."""
        found: dict[str, bytes] = {}
        for (folder, top), in_repository in self._by_repository(paths).items() if commit else ():
            asked = [path for path in in_repository if "\n" not in path]
            lines = os.fsencode("".join(f"{commit}:{path.removeprefix(top)}\n" for path in asked))
            with suppress(GitError):
                answers = io.BytesIO(git.ask(folder, "cat-file", "--batch=%(objectsize)", given=lines))
                for path in asked:
                    if (size := answers.readline().strip()).isdigit():
                        found[path] = answers.read(int(size) + 1)[:-1]
        return found

    def _by_repository(self, files: Collection[str]) -> dict[tuple[Path, str], list[str]]:
        """Return the paths grouped by their repository's folder and by the prefix to strip from them for git."""
        found = defaultdict(list)
        for path in files:
            if top := self._top_of(split(path)[0]):
                found[top].append(path)
        return found

    def _nearest_top(self, folder: str) -> tuple[Path, str] | None:
        root = self._workspace.root
        for candidate in (folder, *parents(folder)) if folder else ():
            if gitdir.find(root / candidate):
                return root / candidate, f"{candidate}/"
        # A worktree that has been removed leaves its commits in the repository.
        top = root if root.exists() else owner_of(self._workspace.folder)
        return (top, "") if top and gitdir.find(top) else None

    def _blob_ids_of(self, entry: Entry, like: set[str]) -> Iterator[str]:
        """Yield git's possible blob ids for this content: as it is, as a Git LFS pointer, and with LF line ends.

        Asking git would start a process for each file, and run the repository's filters from a hook.
        """
        algorithm, objects = "sha1" if len(min(like)) == 40 else "sha256", self._workspace.store.objects
        whole = hashlib.new(algorithm, b"blob %d\0" % entry.size)
        for chunk in objects.stream(entry.digest):
            whole.update(chunk)
        yield whole.hexdigest()
        pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{entry.digest.hex()}\nsize {entry.size}\n"
        text = objects.read(entry.digest) if entry.size <= _LARGEST_TEXT else b""
        for content in (pointer.encode(), text.replace(b"\r\n", b"\n")):
            yield hashlib.new(algorithm, b"blob %d\0%b" % (len(content), content)).hexdigest()
