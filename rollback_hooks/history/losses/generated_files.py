"""Recognize the output of a program that a person ran. No call was seen making it, so only its looks can tell."""

import re
import stat
from collections import defaultdict
from collections.abc import Callable

from rollback_hooks.base.secrets import is_named_like_a_secret
from rollback_hooks.base.system.paths import parents
from rollback_hooks.history.losses.git_copies import Files
from rollback_hooks.workspace.store.objects import Objects
from rollback_hooks.workspace.store.trees import Entry

_REWRITTEN_BY_EACH_RUN = re.compile(
    r"\.(log|out|tmp|map)(\.\d+)?$|(^|/)(junit[^/]*\.xml|coverage\.xml|lcov\.info|coverage/.*)$"
)
_BUILT_FOR_THE_WEB = (".js", ".mjs", ".cjs", ".css", ".html", ".map", ".d.ts")


def is_named_like_output(path: str) -> bool:
    """Return whether the file is named like a log or a report."""
    return _REWRITTEN_BY_EACH_RUN.search(path) is not None and not is_named_like_a_secret(path)


def looks_like_output(objects: Objects, path: str, entry: Entry) -> bool:
    """Return whether the file is named like a log or a report, or is a compiled program."""
    is_compiled = entry.is_file and entry.mode & stat.S_IXUSR and b"\0" in next(objects.stream(entry.digest))[:100]
    return is_named_like_output(path) or bool(is_compiled)


def in_built_folders(files: Files, is_ignored: Callable[[str, bool], bool]) -> set[str]:
    """Return the files in those ignored folders where most of them are scripts, styles or pages."""
    by_folder = defaultdict(list)
    for path in files:
        if ignored := [folder for folder in parents(path) if is_ignored(folder, True)]:
            by_folder[ignored[-1]].append(path)
    return {
        path
        for paths in by_folder.values()
        if 2 * sum(path.endswith(_BUILT_FOR_THE_WEB) for path in paths) > len(paths)
        for path in paths
        if not is_named_like_a_secret(path)
    }
