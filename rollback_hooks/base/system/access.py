"""Who may use a file, apart from its mode: its owner, its group and its POSIX ACLs."""

import errno
import grp
import os
import stat
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from rollback_hooks.base.system.platforms import platform

_ACL_HEADER_SIZE = 4
_ACL_ENTRY = struct.Struct("<HHI")
_TAGS_IN_THE_MODE = (0x01, 0x10, 0x20)
"""The tags of the ACL entries for the owner, the mask and the others, which are the mode's three digits."""
_NOT_ALLOWED = (errno.EPERM, errno.EACCES, errno.EINVAL, errno.ENOTSUP, errno.ENOSYS)


class Access(NamedTuple):
    """A file's owner, group and ACLs. Each ACL is Linux's extended attribute in hex, or "" if there is none."""

    owner: int
    group: int
    acl: str = ""
    default_acl: str = ""


def read_access(file: str | int) -> Access:
    """Return the access of a path or a descriptor. A link is not followed."""
    status, (acl, default_acl) = os.stat(file, follow_symlinks=isinstance(file, int)), platform.read_acls(file)
    return Access(status.st_uid, status.st_gid, _without_mode(acl).hex() if acl else "", default_acl.hex())


def _without_mode(acl: bytes) -> bytes:
    """Return the ACL as `chmod 0` would leave it, so that a change of mode is no change of access."""
    entries = _ACL_ENTRY.iter_unpack(acl[_ACL_HEADER_SIZE:])
    cleared = (_ACL_ENTRY.pack(tag, 0 if tag in _TAGS_IN_THE_MODE else rights, who) for tag, rights, who in entries)
    return acl[:_ACL_HEADER_SIZE] + b"".join(cleared)


def set_access(descriptor: int, wanted: Access, mode: int) -> str | None:
    """Give an open file or folder this access and mode.

    Return what could not be set, if that affects anyone. Where the group or an ACL cannot be set, the mode is narrowed
    so that nobody gains rights.
    """
    mode, actual = stat.S_IMODE(mode), read_access(descriptor)
    if actual != wanted:
        _set_what_is_allowed(descriptor, actual, wanted)
        actual = read_access(descriptor)
    lacking, safe_mode = [], mode
    if actual.owner != wanted.owner:
        safe_mode &= ~stat.S_ISUID
        # Root needs no rights, and a teammate keeps those that the group has.
        if safe_mode != mode or (wanted.owner != 0 and mode >> 6 & ~(mode >> 3) & 0o7):
            lacking.append(f"owner {wanted.owner}")
    if actual.group != wanted.group and (wanted.acl or wanted.default_acl or without_group_rights(mode) != mode):
        safe_mode = safe_mode & 0o5700 if wanted.acl else without_group_rights(safe_mode)
        lacking.append(f"group {_group_name(wanted.group)}")
    if (actual.acl, actual.default_acl) != (wanted.acl, wanted.default_acl):
        safe_mode &= ~0o077
        lacking.append("ACL")
    if stat.S_IMODE(os.fstat(descriptor).st_mode) != safe_mode:
        os.fchmod(descriptor, safe_mode)
    return describe_shortfall(f"its {' and '.join(lacking)} could not be set", mode, safe_mode) if lacking else None


def _set_what_is_allowed(descriptor: int, actual: Access, wanted: Access) -> None:
    """Set each part that differs, as far as this user and this filesystem allow."""
    # The old mode must not apply to the new group, even for a moment.
    with _suppress_not_allowed():
        os.fchmod(descriptor, stat.S_IRWXU)
    with _suppress_not_allowed():
        os.fchown(descriptor, -1, wanted.group)
    for is_default, old, new in ((False, actual.acl, wanted.acl), (True, actual.default_acl, wanted.default_acl)):
        if new != old:
            with _suppress_not_allowed():
                platform.write_acl(descriptor, bytes.fromhex(new), is_default=is_default)
    with _suppress_not_allowed():
        os.fchown(descriptor, wanted.owner, -1)


@contextmanager
def _suppress_not_allowed() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _NOT_ALLOWED:
            raise


def without_group_rights(mode: int) -> int:
    """Return the widest mode under which it does not matter which group a file has."""
    common = mode >> 3 & mode & 0o7
    return mode & ~(stat.S_ISGID | 0o077) | common << 3 | common


def describe_shortfall(cause: str, mode: int, actual_mode: int) -> str:
    """Return a phrase such as "its ACL could not be set, so it is back with mode 0600 instead of 0660"."""
    if actual_mode == mode:
        return f"it is back, but {cause}"
    return f"{cause}, so it is back with mode {stat.S_IMODE(actual_mode):04o} instead of {stat.S_IMODE(mode):04o}"


def _group_name(group: int) -> str:
    with suppress(KeyError):
        return grp.getgrgid(group).gr_name
    return str(group)
