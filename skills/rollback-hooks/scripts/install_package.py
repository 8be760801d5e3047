"""install_package.py DATA ORIGIN SKILL_VERSION: put rollback-hooks into a venv of its own. common.sh runs this."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path


def run(remedy: str, *command: str | Path) -> None:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    if done.returncode:
        lines = [line.strip() for line in done.stdout.splitlines() if line.strip()]
        cause = next((line for line in lines if line.upper().startswith("ERROR")), "".join(lines[:1]))
        sys.exit(f"error: rollback-hooks could not be set up ({cause[:200]}). {remedy}, then run this again.")


def numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part]


def install(venv: Path, origin: str) -> None:
    """The venv that was there comes back if this fails. A venv cannot be built in one place and moved to another."""
    earlier = venv.with_name("venv.earlier")
    if venv.exists() and not earlier.exists():
        venv.rename(earlier)
    shutil.rmtree(venv, ignore_errors=True)
    try:
        run("Install Python's venv module (on Debian, python3-venv)", sys.executable, "-m", "venv", venv)
        pip = "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--retries", "2"
        run(
            f"See that {origin} is the package, and that pip can reach a package index",
            venv / "bin/python",
            *pip,
            origin,
        )
    except BaseException:
        shutil.rmtree(venv, ignore_errors=True)
        if earlier.exists():
            earlier.rename(venv)
        raise
    shutil.rmtree(earlier, ignore_errors=True)


def main(data: Path, origin: str, version: str) -> None:
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Two chats may run their first script at the same moment.
    fcntl.flock(os.open(data, os.O_RDONLY), fcntl.LOCK_EX)
    venv = data / "venv"
    served = [numbers(mark.name.removeprefix("skill-")) for mark in venv.glob("skill-*")]
    # An older copy of the skill, in another workspace, must not bring an older package.
    if not (venv / "bin/python").exists() or all(each < numbers(version) for each in served):
        print("Setting up rollback-hooks. This is done once, and may take a minute.", file=sys.stderr, flush=True)
        install(venv, origin)
        print(f"Installed {venv / 'bin/rollback-hooks'}", file=sys.stderr)
    (venv / f"skill-{version}").touch()


try:
    main(Path(sys.argv[1]), *sys.argv[2:])
except OSError as error:
    sys.exit(f"error: rollback-hooks could not be set up ({error}). Mend that, then run this again.")
