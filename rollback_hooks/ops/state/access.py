"""An archive's members with their ACLs. They go into the pax header's comment, which every tar passes over."""

import os
import tarfile
from pathlib import Path

from rollback_hooks.base.system.access import Access, read_access

_PREFIX = "acls:"


def with_acls(member: tarfile.TarInfo, path: Path) -> tarfile.TarInfo:
    """Return the member, with the ACLs of `path` added to it."""
    access = read_access(str(path))
    member.pax_headers = {"comment": f"{_PREFIX}{access.acl}:{access.default_acl}"}
    return member


def access_of(member: tarfile.TarInfo, path: Path) -> Access:
    """Return the access for `path`. If the archive has no ACLs, as ClawBack's have none, the present ones stay."""
    comment = member.pax_headers.get("comment", "")
    if comment.startswith(_PREFIX):
        acl, _, default_acl = comment.removeprefix(_PREFIX).partition(":")
        return Access(member.uid, member.gid, acl, default_acl)
    present = read_access(str(path)) if os.path.lexists(path) else Access(member.uid, member.gid)
    return present._replace(owner=member.uid, group=member.gid)
