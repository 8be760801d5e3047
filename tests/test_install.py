"""Install outside the checkout, as a stranger would."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from tests.databases import USERS, users_in
from tests.support import ANSWERS, CHECKOUT, Project, describe, installed_hook

pytestmark = pytest.mark.install

UV = Path(sys.executable).with_name("uv")
# Taken before each test gets a home of its own: the installers need the user's registry settings and caches.
INSTALLING = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "VIRTUAL_ENV"))}


def call(*command, **variables):
    done = subprocess.run(command, env=INSTALLING | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


@pytest.fixture
def source(tmp_path):
    """The checkout as it is now, committed or not, as a repository of its own."""
    copy = Project(tmp_path / "source")
    for name in call("git", "-C", CHECKOUT, "ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        if (CHECKOUT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, copy / name)
    copy.sh("git init -q; git add -A; git commit -qm source")
    return copy.root


def installer(tool, version, origin, place):
    python = shutil.which(f"python{version}") or pytest.skip(f"needs python{version} on the PATH")
    if tool == "pip":
        call(python, "-m", "venv", place)
        return lambda: call(place / "bin/python", "-m", "pip", "install", "--quiet", "--force-reinstall", origin)
    folders = {"UV_TOOL_DIR": str(place / "tools"), "UV_TOOL_BIN_DIR": str(place / "bin")}
    return lambda: call(UV, "tool", "install", "--quiet", "--reinstall", "--python", python, origin, **folders)


@pytest.mark.parametrize(
    ("tool", "version", "kind"),
    [("pip", "3.11", "wheel"), ("pip", "3.13", "git"), ("uv", "3.13", "wheel"), ("uv", "3.11", "git")],
)
def test_everything_ships_and_hooks_outlive_a_reinstall(
    source, repo, tmp_path, service, monkeypatch, tool, version, kind
):
    origin = f"git+{source.as_uri()}"
    if kind == "wheel":
        call(UV, "build", "--quiet", "--out-dir", tmp_path / "dist", source)
        origin = next(tmp_path.glob("dist/*.whl"))
    place = tmp_path / "my tools"
    (install := installer(tool, version, origin, place))()
    program = place / "bin/rollback-hooks"
    package = next(place.rglob("site-packages/rollback_hooks"))
    assert not any((package.parent / name).exists() for name in ("adapters", "skills", "tests"))
    for name in call("git", "-C", source, "ls-files", "adapters", "skills").splitlines():
        assert (package / name).is_file()

    for host in ("claude-code", "gemini", "openclaw"):
        repo.run("install", host, program=program)
    monkeypatch.setenv("GEMINI_CLI_TRUST_WORKSPACE", "true")
    repo.run("doctor", program=program)
    install()
    repo.run("doctor", program=program)

    saved = repo.json("checkpoint", program=program)["id"]
    repo.sh("rm app.py")
    event = {"hook_event_name": "PostToolUse", "cwd": str(repo.root), "tool_name": "Bash"}
    subprocess.run(installed_hook(repo), input=json.dumps(event), text=True, cwd=repo.root, check=True)
    assert repo.json("list", program=program)[0]["deleted"] == 1
    bare = os.environ | {"PATH": "/usr/bin:/bin"}
    repo.run(saved, *ANSWERS, program=repo / "skills/rollback-hooks/scripts/rollback.sh", env=bare)
    repo.run("report", program=program)
    assert ANSWERS[1] in repo.read("rollback-report.html")


@pytest.mark.parametrize(("kind", "extra"), [("wheel", "[postgres]"), ("git", "[postgres]"), ("wheel", "")])
def test_postgres_comes_back_with_the_extra_and_is_named_without_it(source, repo, postgres, tmp_path, kind, extra):
    origin = f"git+{source.as_uri()}"
    if kind == "wheel":
        call(UV, "build", "--quiet", "--wheel", "--out-dir", tmp_path / "dist", source)
        origin = next(tmp_path.glob("dist/*.whl")).as_uri()
    installer("uv", "3.11", f"rollback-hooks{extra} @ {origin}", tmp_path / "tools")()
    run = partial(repo.run, program=tmp_path / "tools/bin/rollback-hooks")
    postgres.run(USERS)
    run("run", "--", "sh", "-c", f"rm app.py; {postgres.command('DELETE FROM users')}")
    run("undo", "--call", "--yes")
    assert ((repo / "app.py").exists(), users_in(postgres)) == (True, 50 if extra else 0)
    assert ("extra is missing" in run("databases", "list").stdout) == (not extra)


def without_the_package(**variables):
    path = ":".join(each for each in INSTALLING["PATH"].split(":") if not os.path.exists(f"{each}/rollback-hooks"))
    data = os.environ["ROLLBACK_HOOKS_HOME"]
    return INSTALLING | {"PATH": path, "ROLLBACK_HOOKS_HOME": data, "OPENCLAW_STATE_DIR": f"{data}-none"} | variables


@pytest.mark.parametrize("given", ["path", "url"])
def test_the_skill_s_setup_installs_the_package_where_it_is_missing(source, repo, given):
    repo.script("setup.sh", source if given == "path" else source.as_uri(), env=without_the_package())
    assert "**Policy:**" in repo.log
    repo.script("checkpoint.sh", env=os.environ | {"PATH": "/usr/bin:/bin"})


@pytest.mark.parametrize("way", ["archive", "clone"])
def test_a_dropped_in_skill_sets_itself_up_once(source, repo, tmp_path, way):
    scripts = repo / "skills/rollback-hooks" / ("scripts" if way == "archive" else "skills/rollback-hooks/scripts")
    if way == "archive":
        call("make", "-C", source, "skill", f"PYTHON={sys.executable}")
        repo.sh(f"mkdir skills; tar -xzf {source}/dist/rollback-hooks-skill.tar.gz -C skills")
    else:
        repo.sh(f"git clone -q {source} skills/rollback-hooks")
    offline = without_the_package(PIP_NO_INDEX="1", PIP_FIND_LINKS=str(tmp_path))
    *_, said = repo.run(program=scripts / "checkpoint.sh", env=offline, code=1).stderr.splitlines()
    assert ("package index" in said, os.listdir(tmp_path / "data")) == (True, [])

    first, second = (repo.run(program=scripts / "checkpoint.sh", env=without_the_package()) for _ in range(2))
    assert ("Setting up" in first.stderr, "Setting up" in second.stderr) == (True, False)
    repo.sh("rm app.py")
    bare, before = os.environ | {"PATH": "/usr/bin:/bin"}, describe(repo / "skills")
    repo.run(first.stdout.split()[-1], *ANSWERS, program=scripts / "rollback.sh", env=bare)
    for command in ("install", "uninstall"):
        repo.run(command, "openclaw", program=scripts / "rollback-hooks.sh", env=bare)
        assert ((repo / "app.py").exists(), describe(repo / "skills")) == (True, before)
