"""What we take for ignored is what git does."""

import os
import random
import subprocess

import pytest

from rollback_hooks.workspace.scan.gitignore import Patterns
from tests.support import Agent, InstalledAgent

NAMES = [
    "a",
    "b",
    "A",
    "ab",
    "a.txt",
    "B.TXT",
    "c d",
    "c ",
    "é",
    "1",
    "-",
    "]",
    "[a]",
    "*",
    "#a",
    "!a",
    "a\\b",
    "\udcff",
]
FOLDERS = ["", "x/", "X.d/", "x/y/", "X.d/x/", "x/y/x/"]
PIECES = [
    *("a", "b", "A", "x", "y", "X.d", ".txt", ".TXT", "c", "d", "é", "1", "-", "]", "#", "!", " ", "\udcff"),
    *("*", "*", "*", "**", "***", "?", "??", "\\", "\\*", "\\ ", "\\A", "\\\\", "\\#", "\\!", "\\/", "["),
    *("[ab]", "[A]", "[!a]", "[^x]", "[a-c]", "[A-Z]", "[c-a]", "[]]", "[]-b]", "[a-]", "[\\]]", "[é]", "[x/]", "[!]"),
    *("[[:alpha:]]", "[[:upper:]]", "[![:lower:]]", "[[:digit:]-]", "[[:space:][:punct:]]", "[[:no:]]", "[[:a]"),
]


def random_pattern(chance):
    def part():
        if chance.random() < 0.4:
            return chance.choice(["x", "y", "*", "**"])
        return "".join(chance.choices(PIECES, k=chance.choice([1, 1, 2, 2, 3])))

    body = "/".join(part() for _ in range(chance.choice([1, 1, 1, 2, 2, 3])))
    return chance.choice(["", "", "!"]) + chance.choice(["", "", "/"]) + body + chance.choice(["", "", "", "/", "  "])


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", "12"))))
def test_our_matching_equals_check_ignore(current_git, project, seed):
    chance, files = random.Random(seed), [folder + name for folder in FOLDERS for name in NAMES]
    project.sh(f"git init -q; git config core.excludesFile ../more; git config core.ignoreCase {seed % 2}")
    for _ in range(5):
        rules = {
            path: os.fsencode(chance.choice(["\n", "\r\n"]).join(random_pattern(chance) for _ in range(3)))
            for path in ("../more", ".git/info/exclude", ".gitignore", "x/.gitignore")
        }
        project.write({path: chance.choice([b"", b"\xef\xbb\xbf"]) + text for path, text in rules.items()})
        saved = project.save()
        project.write(dict.fromkeys(files, ""))
        given = b"\0".join(map(os.fsencode, files))
        asked = subprocess.run(
            ["git", "check-ignore", "-z", "--stdin"], input=given, cwd=project.root, capture_output=True
        )
        expected = set(os.fsdecode(asked.stdout).split("\0")[:-1])
        assert set(project.revert(saved, dry_run=True).kept) == expected, rules
        for path in files:
            (project / path).unlink()


def test_many_stars_do_not_hang():
    assert Patterns(["*a" * 30 + "*b", "**/" * 30 + "b"]).verdict("a/" * 50 + "a" * 200, "a" * 200, False) is None


@pytest.mark.parametrize(
    "route",
    [
        "git config --global core.excludesFile '~/rules'",
        "git config -f ~/more core.excludesFile '~/rules'; git config --global include.path '~/more'",
        'git config -f ~/more core.excludesFile ~/rules; git config --global "includeIf.gitdir:$PWD/.path" ~/more',
        "git config core.excludesFile ~/rules",
        "mkdir -p ~/.config/git; cp ~/rules ~/.config/git/ignore",
        "git config core.ignoreCase true; echo '*.PRIVATE' >> .gitignore",
    ],
)
def test_a_file_that_git_ignores_by_any_route_is_kept_and_not_reported(any_git, repo, route):
    repo.sh(f"echo '*.private' > ~/rules; {route}; echo old > old.private")
    saved = repo.save()
    repo.write({"my.private": "x", "old.private": "hunter2"})
    assert repo.sh("git check-ignore my.private") == "my.private"
    assert repo.revert(saved).kept == ["my.private"]
    repo.run("report")
    assert "hunter2" not in repo.read("rollback-report.html")


def test_the_service_notices_a_new_setting(repo, service):
    repo.write({"dist/a": "x"})
    agent = InstalledAgent(repo)
    agent.bash("true")
    assert "dist/a" in repo.files()
    agent.bash("echo dist > ~/rules; git config --global core.excludesFile '~/rules'")
    assert "dist/a" not in repo.files()


@pytest.fixture
def refused(any_git, repo, monkeypatch):
    """A repository that git takes for someone else's, with a tracked file in a build folder."""
    repo.write({".gitignore": "dist\n", "dist/index.js": "edited", "dist/other.js": "x" * 1000})
    repo.sh("git add -f dist/index.js; echo '*.private' > ~/rules; git config core.excludesFile ~/rules")
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    return repo


def test_where_git_refuses_the_repository_more_is_captured_and_that_is_said(refused):
    assert "safe.directory" in refused.run("checkpoint", "first").stderr
    refused.sh("rm dist/index.js; touch my.private")
    assert refused.revert("first").kept == ["my.private"]
    assert refused.read("dist/index.js") == "edited"
    agent = Agent(refused)
    agent.bash("true")
    assert ("safe.directory" in agent.said["systemMessage"], agent.said_after) == (True, {})
    refused.sh("git config --global safe.directory '*'")
    assert refused.run("checkpoint").stderr == ""
    assert {path for path in refused.files() if path.startswith("dist")} == {"dist/index.js"}


def test_what_git_only_may_track_keeps_to_the_limit(refused):
    refused.settings('[capture]\nmax_ignored_size = "100 B"')
    assert [each.path for each in refused.store.create_checkpoint().skipped] == ["dist/other.js"]
