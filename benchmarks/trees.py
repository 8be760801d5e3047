"""The three workspaces. Each is fetched or made once, and is a git repository as a real one would be."""

import random
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

CACHE = Path(__file__).parent.parent / ".bench"


def _synthetic(folder: Path, scratch: Path) -> None:
    """1,000 files of 100 kB that compress to about half."""
    chance = random.Random(0)
    for number in range(1000):
        path = folder / f"part{number % 20}" / f"file{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{chance.randbytes(39).hex()}\n" for _ in range(1266)))


def _django(folder: Path, scratch: Path) -> None:
    subprocess.run([sys.executable, "-m", "pip", "download", "-q", "--no-deps", "django==5.2"], cwd=scratch, check=True)
    with zipfile.ZipFile(next(scratch.glob("*.whl"))) as wheel:
        wheel.extractall(folder)


def _linux(folder: Path, scratch: Path) -> None:
    fetch = "apt-get download -qq linux-source-6.1 && dpkg-deb -x *.deb . && tar xf usr/src/linux-source-6.1.tar.xz"
    subprocess.run(fetch, shell=True, cwd=scratch, check=True)
    (scratch / "linux-source-6.1").rename(folder)
    # Debian adds two rules that hide everything.
    rules = (folder / ".gitignore").read_text().splitlines(keepends=True)
    (folder / ".gitignore").write_text("".join(rule for rule in rules if rule not in ("/*\n", "!/debian/\n")))


MAKERS = {"synthetic": _synthetic, "django": _django, "linux": _linux}


def commit_all(folder: Path) -> None:
    identity = "-c user.name=bench -c user.email=bench@example.invalid -c gc.auto=0 -c commit.gpgsign=false"
    commit = f"git init -q && git add -A && git {identity} commit -qm all && git gc -q"
    subprocess.run(commit, shell=True, cwd=folder, check=True)


def prepared(name: str) -> Path:
    folder = CACHE / name
    if not folder.exists():
        CACHE.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            MAKERS[name](made := Path(scratch, "tree"), Path(scratch))
            commit_all(made)
            made.rename(folder)
    return folder


_PACKAGES = """react-scripts@5.0.1 date-fns@2.30.0 @mui/material@5.16.7 antd@4.24.16 gatsby@5.13.7 @angular/cli@17.3.8
@carbon/icons@10.48.0 @patternfly/react-icons@5.4.2 older-date-fns@npm:date-fns@2.28.0
oldest-date-fns@npm:date-fns@2.25.0"""


def node_modules() -> Path:
    """A real one. None of its packages' scripts is run."""
    folder = CACHE / "npm"
    if not (folder / "installed").exists():
        options = "--ignore-scripts --legacy-peer-deps --no-package-lock --no-audit --no-fund --loglevel error"
        subprocess.run(["npm", "install", "--prefix", folder, *options.split(), *_PACKAGES.split()], check=True)
        (folder / "installed").touch()
    return folder / "node_modules"


def copy(name: str, to: Path, *, with_git: bool = True) -> Path:
    subprocess.run(["cp", "-a", prepared(name), to], check=True)
    if not with_git:
        shutil.rmtree(to / ".git")
    return to
