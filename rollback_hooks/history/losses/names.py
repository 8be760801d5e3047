"""Shorten many lost files to a list of a few names. A folder's name ends in a slash."""

import re
from collections import Counter
from collections.abc import Collection

from rollback_hooks.base.secrets import is_named_like_a_secret
from rollback_hooks.base.system.paths import parents, split
from rollback_hooks.workspace.log.entry import MOST_PATHS
from rollback_hooks.workspace.store.calls import LostCommit


def group_by_folder(paths: Collection[str], folders_gone: Collection[str]) -> dict[str, int]:
    """Return each name with the number of files that it stands for. Secrets come first, since they are missed most."""
    names = Counter(
        next((f"{folder}/" for folder in [*parents(path)][::-1] if folder in folders_gone), path) for path in paths
    )
    depth = max((name.rstrip("/").count("/") for name in names), default=0)
    while len(names) > MOST_PATHS and depth:
        for name in [name for name in names if name.rstrip("/").count("/") == depth]:
            names[f"{split(name.rstrip('/'))[0]}/"] += names.pop(name)
        depth -= 1
    return {name: names[name] for name in sorted(names, key=lambda n: (not is_named_like_a_secret(n), -names[n], n))}


def covers(name: str, path: str) -> bool:
    return f"{path}/".startswith(name) if name.endswith("/") else path == name


def name_of_commit(lost: LostCommit) -> str:
    return f"{lost.ref}@{lost.commit[:10]}"


def commit_named(name: str) -> LostCommit | None:
    found = re.fullmatch(r"(HEAD|refs/.+)@([0-9a-f]{10})", name)
    return LostCommit(found[1], found[2]) if found else None
