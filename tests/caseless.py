"""A folder that ignores case and Unicode form but keeps each name as it was made, as a Mac's disk does, on FUSE."""

import os
import subprocess
import sys
import unicodedata
from contextlib import contextmanager

import pytest


def _key(name):
    return unicodedata.normalize("NFD", name).casefold()


def _serve(backing, mount_point):
    import mfusepy

    def real(path):
        found = backing
        for name in filter(None, path.split("/")):
            if not os.path.lexists(f"{found}/{name}"):
                name = next((other for other in os.listdir(found) if _key(other) == _key(name)), name)
            found = f"{found}/{name}"
        return found

    class Caseless(mfusepy.Operations):
        use_ns = True

        def getattr(self, path, handle=None):
            status = os.lstat(real(path)) if handle is None else os.fstat(handle)
            names = ("st_mode", "st_ino", "st_nlink", "st_uid", "st_gid", "st_size")
            fields = {name: getattr(status, name) for name in names}
            return fields | {f"st_{letter}time": getattr(status, f"st_{letter}time_ns") for letter in "amc"}

        def readdir(self, path, handle):
            # The C library passes over an entry whose inode is 0.
            return [(name, {"st_ino": 1}, 0) for name in (".", "..", *os.listdir(real(path)))]

        def rename(self, old, new):
            source, target = real(old), real(new)
            os.rename(source, target)
            # The new name counts, also where it only respells the old one or replaces another file.
            os.rename(target, f"{os.path.dirname(target)}/{os.path.basename(new)}")

        def statfs(self, path):
            found = os.statvfs(backing)
            return {name: getattr(found, name) for name in dir(found) if name.startswith("f_") and name != "f_fsid"}

        def create(self, path, mode, flags):
            return os.open(real(path), os.O_RDWR | os.O_CREAT, mode)

        def open(self, path, flags):
            return os.open(real(path), flags & (os.O_ACCMODE | os.O_TRUNC))

        def read(self, path, size, offset, handle):
            return os.pread(handle, size, offset)

        def write(self, path, content, offset, handle):
            return os.pwrite(handle, content, offset)

        def truncate(self, path, size, handle=None):
            os.truncate(real(path), size)

        def release(self, path, handle):
            os.close(handle)

        def mkdir(self, path, mode):
            os.mkdir(real(path), mode)

        def rmdir(self, path):
            os.rmdir(real(path))

        def unlink(self, path):
            os.unlink(real(path))

        def symlink(self, path, target):
            os.symlink(target, real(path))

        def readlink(self, path):
            return os.readlink(real(path))

        def link(self, path, source):
            os.link(real(source), real(path), follow_symlinks=False)

        def mknod(self, path, mode, device):
            os.mknod(real(path), mode, device)

        def chmod(self, path, mode):
            os.chmod(real(path), mode)

        def chown(self, path, owner, group):
            os.lchown(real(path), owner, group)

        def utimens(self, path, times=None):
            os.utime(real(path), follow_symlinks=False, **({"ns": times} if times else {}))

    os.umask(0)
    no_caches = dict.fromkeys(("attr_timeout", "entry_timeout", "negative_timeout"), 0)
    options = {
        "use_ino": True,
        "hard_remove": True,
        "default_permissions": True,
        "allow_other": os.geteuid() == 0,
        **no_caches,
    }
    mfusepy.FUSE(Caseless(), mount_point, foreground=True, nothreads=True, **options)


@contextmanager
def caseless_folder(folder):
    """Makes `folder` ignore case. On a Mac it does so already."""
    from tests.support import wait_for

    folder.mkdir(exist_ok=True)
    if folder.with_name(folder.name.upper()).exists():
        yield folder
        return
    if subprocess.run([sys.executable, "-c", "import mfusepy; open('/dev/fuse')"], capture_output=True).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs /dev/fuse and Debian's fuse3")
    (backing := folder.with_name(f"{folder.name} as stored")).mkdir()
    with subprocess.Popen([sys.executable, __file__, backing, folder]) as server:
        try:
            wait_for(folder.is_mount)
            yield folder
        finally:
            subprocess.run(["fusermount3", "-uz", folder])
            server.kill()


if __name__ == "__main__":
    _serve(*sys.argv[1:])
