"""The skill's scripts, with ClawBack's arguments and results and none of its faults."""

import os
import re
import subprocess

import pytest

from rollback_hooks.base.model.own_files import LOG
from tests.support import ANSWERS, CHECKOUT, Agent


def checkpoint(project, *reason):
    return project.script("checkpoint.sh", *reason).stdout.splitlines()[-1]


def subject(project):
    return project.sh("git log -1 --format=%s")


def test_setup_creates_the_log_and_never_overwrites_it(repo):
    repo.script("setup.sh")
    assert "**Policy:**" in repo.log
    repo.write({LOG: "mine\n"})
    repo.script("setup.sh")
    assert repo.log == "mine\n"


BARE = {"PATH": "/usr/bin:/bin"}
SCRIPTS = sorted(path.name for path in CHECKOUT.glob("skills/*/scripts/*.sh") if path.name != "common.sh")


@pytest.mark.parametrize("script", ["checkpoint.sh", "setup.sh"])
def test_a_copy_without_the_package_names_both_ways_to_get_it(repo, script):
    (said,) = repo.script(script, env=os.environ | BARE, code=1).stderr.splitlines()
    assert ("make skill" in said, "clone the repository" in said) == (True, True)


@pytest.mark.parametrize("script", SCRIPTS)
def test_help_only_helps(repo, tmp_path, script):
    repo.write({"new": ""})
    assert repo.script(script, "x", "--help", env=os.environ | BARE).stdout.startswith(script)
    assert script.removesuffix(".sh") in repo.script(script, "--help").stdout
    assert (repo.sh("git status --porcelain"), (tmp_path / "data/stores").exists()) == ("?? new", False)


def test_each_command_of_the_skill_runs_with_the_package_off_the_path(repo):
    repo.run("install", "openclaw")
    agent, page = Agent(repo), repo.read("skills/rollback-hooks/SKILL.md")
    checkpoint, undo, rollback, redo, explain = (
        re.sub(r'"(\.\.\.|[^"]*(broke|tested))"', '"look before you delete"', line).replace(
            "{baseDir}", "skills/rollback-hooks"
        )
        for line in re.findall(r"^    (bash .*)", page, re.MULTILINE)
    )

    def run(command):
        agent.bash(f"PATH=/usr/bin:/bin {command}")
        assert agent.ran.returncode == 0, agent.ran.stderr
        return agent.ran.stdout

    agent.prompt()
    saved = run(checkpoint).split()[-1]
    agent.bash("rm app.py")
    for command, is_back in ((undo, True), (redo, False), (rollback.replace("HASH", saved), True)):
        run(command)
        assert (repo / "app.py").exists() == is_back
    repo.sh("rm app.py")
    run(explain.replace(" N ", f" {repo.revert(saved).regression.number} "))
    repo.run("regressions", "check")


def test_checkpoint_commits_everything_and_ends_with_the_hash(repo):
    repo.write({"new.txt": "x", "app.py": "changed\n"})
    printed = checkpoint(repo, "before the upgrade")
    assert printed == repo.sh("git rev-parse --short HEAD")
    assert re.fullmatch(r"checkpoint: before the upgrade \(\d{4}-\d\d-\d\d-\d{4}\)", subject(repo))
    assert repo.sh("git status --porcelain") == ""
    assert checkpoint(repo) == printed


def test_secrets_are_left_out_of_the_commit_and_named(repo):
    repo.write({"prod.env": "A=1", "notes.txt": "ghp_" + "a1" * 18, "staged.pem": "x", "task-queue.md": "task-queue"})
    repo.sh("git add staged.pem; git init -q nested")
    said = repo.script("checkpoint.sh").stderr
    assert all(name in said for name in ("prod.env", "notes.txt", "staged.pem", "nested/"))
    assert repo.sh("git show --name-only --format=") == "task-queue.md"
    assert "prod.env" in repo.files()


def test_rollback_restores_ignored_files_too_and_commits_going_forward(repo):
    repo.write({".env": "KEY=1\n", "日本語.txt": "x"})
    target, before = checkpoint(repo), repo.state()
    repo.sh("rm .env 日本語.txt; echo bad > app.py; git commit -qam bad; echo draft > untracked")
    broken = repo.sh("git rev-parse --short HEAD")
    repo.script("rollback.sh", target, "--prompted", r"C:\new", "-n was ignored", "look first")
    assert repo.state() == before
    assert re.fullmatch(rf"rollback: reverted to {target} from {broken} \([-\d]+\) — C:\\new", subject(repo))
    assert repo.sh("git rev-parse --short HEAD~") == broken
    assert repo.sh("git status --porcelain") == ""
    assert rf'C:\new → -n was ignored → Rolled back to {target}. Tests "look first".' in repo.log
    assert "1. 🔴" in repo.log
    assert "untracked" in repo.files()


def test_two_rollbacks_to_one_checkpoint_leave_two_entries(repo):
    repo.script("setup.sh")
    target = checkpoint(repo)
    for _ in range(2):
        repo.write({"app.py": "bad"})
        repo.script("rollback.sh", target, *ANSWERS)
    assert re.findall(r"^\d(?=\. )", repo.sh(f"git show HEAD:{LOG}"), re.MULTILINE) == ["1", "2"]


def test_rollback_to_a_commit_without_a_checkpoint_spares_untracked_and_ignored_files(repo):
    repo.sh("mkdir kind; echo in > kind/file; ln -s app.py link; echo f > was-file; git add -A; git commit -qm more")
    target, before = repo.sh("git rev-parse HEAD"), repo.state()
    repo.sh("git rm -rq src kind link was-file; echo x > kind; mkdir -p was-file new/deep; touch was-file/a new/deep/b")
    repo.sh("echo cache >> .gitignore; git add -A; git commit -qm later; echo wip > app.py; touch draft cache")
    repo.script("rollback.sh", target, *ANSWERS)
    assert repo.state().keys() - before.keys() == {"draft", "cache"}
    assert before.items() <= repo.state().items()
    assert repo.sh(f"git diff --name-only {target} HEAD") == LOG


@pytest.mark.parametrize("arguments", [("HEAD",), ("HEAD", "what", "why", "--prompted"), ("HEAD", "what", "why", " ")])
def test_rollback_needs_all_four(repo, arguments):
    repo.write({"app.py": "bad"})
    assert repo.script("rollback.sh", *arguments, code=4).stderr
    assert repo.read("app.py") == "bad"


def test_outside_git_the_scripts_work_on_checkpoint_ids(project):
    project.write({"a": "good"})
    target = checkpoint(project)
    project.write({"a": "bad"})
    assert "not a git repository" in project.script("rollback.sh", target, *ANSWERS).stderr
    assert (target[:3], project.read("a")) == ("cp-", "good")


def test_a_repository_without_commits_or_identity_takes_a_commit(project, home):
    (home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    project.sh("git init -q; touch a")
    assert checkpoint(project) == project.sh("git rev-parse --short HEAD")


def test_a_merge_is_never_committed_half_done(repo):
    repo.sh("git switch -qc other; echo a > app.py; git commit -qam a; git switch -q main; echo b > app.py")
    repo.sh("git commit -qam b; git merge other || true")
    assert "are saved as cp-" in repo.script("checkpoint.sh", code=1).stderr
    assert subject(repo) == "b"


@pytest.mark.parametrize("script", sorted(CHECKOUT.glob("skills/*/scripts/*.sh")), ids=lambda path: path.name)
def test_each_script_is_plain_sh(script):
    assert subprocess.run(["sh", "-n", script]).returncode == 0
