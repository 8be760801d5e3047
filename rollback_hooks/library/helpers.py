"""Plain helpers that need no store."""

import os
from pathlib import Path

from rollback_hooks.base.system import locations, paths
from rollback_hooks.library.results import Manifest
from rollback_hooks.workspace.scan.changes import Change
from rollback_hooks.workspace.scan.patch import file_header, hunks, skipped_line, why_not_text


def compare_manifests(old: Manifest, new: Manifest) -> list[Change]:
    return [
        Change(path, "added" if path not in old else "deleted" if path not in new else "modified")
        for path in sorted(old.keys() | new.keys())
        if old.get(path) != new.get(path)
    ]


def unified_diff(old: str | bytes, new: str | bytes, path: str = "file", context: int = 3) -> str:
    """Return a unified diff. It is empty for equal texts, and a "Patch skipped" line for binary or huge ones."""
    before, after = (text.encode(errors="surrogateescape") if isinstance(text, str) else text for text in (old, new))
    if before == after:
        return ""
    if reason := why_not_text(before) or why_not_text(after):
        return skipped_line(path, reason).decode()
    lines = [file_header(f"a/{path}", f"b/{path}"), *hunks(before, after, context)]
    return b"".join(lines).decode(errors="surrogateescape")


def resolve_path(workspace: str | os.PathLike[str], path: str | os.PathLike[str]) -> Path:
    """Return the absolute path of a path in a workspace. Raise UsageError if `..` or a link leads outside."""
    root = locations.real(workspace)
    return root / paths.inside(root, locations.real(root / path))
