import os
import shutil

import pytest

from tests.support import CHECKOUT, COMMAND


def release(version):
    return {"skill/VERSION": f"{version}\n", "skill/CHANGELOG.md": f"# Changes\n\n## [{version}] - 2026-06-13\n"}


@pytest.fixture
def skill(repo):
    repo.write(release("1.9.0") | {"skill/SKILL.md": "one"})
    repo.sh("git add -A; git commit -qm release")
    return repo


def check(repo, code, *arguments):
    return repo.script("release-check.sh", "--path", "skill", *arguments, code=code).stderr


@pytest.mark.parametrize(
    "then",
    [
        "true",
        "git add -A; git commit -qm x; git commit -q --allow-empty -m y",
        "git switch -qc b; git add -A; git commit -qm x",
    ],
)
@pytest.mark.parametrize("changed", ["skill/SKILL.md", "skill/scripts/new.sh"])
def test_a_change_needs_a_release_even_on_main_with_no_origin(skill, changed, then):
    check(skill, 0)
    skill.write({changed: "two"})
    skill.sh(then)
    assert "did not" in check(skill, 1)
    skill.write(release("1.10.0"))
    check(skill, 0)


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        (release("1.8.0"), "rise above 1.9.0"),
        (release("2.0"), "VERSION must hold"),
        ({"skill/VERSION": "2.0.0"}, "needs a heading"),
    ],
)
def test_what_is_wrong_is_named(skill, files, problem):
    skill.write(files | {"skill/SKILL.md": "two"})
    assert problem in check(skill, 1)


def test_files_from_windows_and_an_unknown_base(skill):
    skill.write({path: "\ufeff" + text.replace("\n", "\r\n") for path, text in release("2.0.0").items()})
    skill.run("release-check", cwd=skill / "skill")
    assert "no commit" in check(skill, 1, "nowhere")


def test_a_missing_version_file_is_named(skill):
    skill.sh("rm skill/VERSION")
    assert "VERSION is missing" in check(skill, 1)
    assert "--path" in skill.run("release-check", code=1).stderr


@pytest.mark.parametrize("start", [".", "src"])
def test_from_a_workspace_without_a_version_the_script_checks_its_own_skill(repo, start):
    shutil.copytree(CHECKOUT / "skills/rollback-hooks", repo / "skills/undo")
    repo.sh("git add -A; git commit -qm skill; git update-ref refs/remotes/origin/main HEAD")

    def run_script(code):
        variables = os.environ | {"PATH": f"{os.path.dirname(COMMAND)}:/usr/bin:/bin"}
        script = repo / "skills/undo/scripts/release-check.sh"
        return repo.run("origin/main", program=script, cwd=repo / start, env=variables, code=code)

    assert "skills/undo" in run_script(0).stderr
    repo.sh("echo 'A new rule.' >> skills/undo/SKILL.md")
    assert "SKILL.md changed since origin/main" in run_script(1).stderr
    repo.write({"VERSION": "7.0.0", "CHANGELOG.md": "## [7.0.0] - 2026-06-13\n"})
    assert "7.0.0 is ready" in run_script(0).stdout
