"""Find the Git LFS objects that exist nowhere but in a repository."""

import re

from rollback_hooks.base.system import git

_POINTER = re.compile(rb"^oid sha256:([0-9a-f]{64})$", re.MULTILINE)
_SMALL_BLOBS = ("--filter=object:type=blob", "--filter=blob:limit=1024", "--filter-provided-objects")
_UNPUSHED = ("--ignore-missing", "--all", "--reflog", "--indexed-objects", "--not", "--remotes")


def unpushed_objects(git_folder: str) -> set[str]:
    """Return the ids that are staged, stashed or committed, and that no remote-tracking branch has.

    Git is asked for the pointers, so git-lfs itself need not be installed.
    """
    options = ("--git-dir=.", "--work-tree=.")
    listing = ("--objects-edge-aggressive", "--no-object-names", "--missing=allow-any", *_SMALL_BLOBS, *_UNPUSHED)
    lines = git.ask(git_folder, *options, "rev-list", *listing).splitlines(keepends=True)
    # A line with a minus names a commit that has been pushed.
    blobs = b"".join(line for line in lines if not line.startswith(b"-"))
    contents = git.ask(git_folder, *options, "cat-file", "--batch", given=blobs) if blobs else b""
    return {object_id.decode() for object_id in _POINTER.findall(contents)}
