"""Bare repositories, and those of Jujutsu, Mercurial and Subversion, come back whole or are left alone."""

import shutil

import pytest

from tests.support import EXPLAINED, Agent, InstalledAgent, describe, peer

MAKE_BARE = "git clone -q --bare . .bare; git -C .bare branch build"
COMMIT_IN_BARE = "git commit -q --allow-empty -m later; git push -q .bare HEAD:main"


@pytest.fixture(params=[".bare", ".jj", ".hg", ".svn"])
def inner(request, repo, tmp_path):
    """A repository folder of each kind, and the commands that add a commit to it and that list its commits."""
    folder = request.param
    if folder == ".bare":
        make, commit, log = MAKE_BARE, COMMIT_IN_BARE, "git -C .bare log --oneline"
    elif folder == ".jj":
        jj = f"PATH={peer('jj').parent}:$PATH jj"
        make, commit = f"{jj} git init --colocate", f"{jj} commit -m later"
        log = f"{jj} op log --ignore-working-copy -T id"
    elif folder == ".hg":
        hg = peer("hg")
        make = f"{hg} init; {hg} commit -u test -Am first app.py"
        commit, log = f"{hg} tag -u test later", f"{hg} log"
    else:
        svn = peer("svn")
        make = f"{peer('svnadmin')} create ../svn; {svn} checkout file://{tmp_path}/svn ."
        commit, log = f"{svn} add app.py; {svn} commit -m later", f"{svn} status -v app.py"
    repo.sh(make)
    return folder, commit, log


def test_a_plain_revert_leaves_a_repository_as_it_is_and_says_so(repo, inner):
    folder, commit, _ = inner
    saved = repo.save()
    repo.sh(f"{commit}; echo bad > src/lib.py")
    insides = describe(repo / folder)
    result = repo.revert(saved, clean=True, force=True)
    assert (repo.read("src/lib.py"), result.skipped) == ("x = 1\n", [])
    assert describe(repo / folder) == insides
    assert any(f"repository {folder} has changed" in warning for warning in result.warnings)


def test_a_repository_that_was_deleted_whole_comes_back_and_redo_leaves_it(repo, inner):
    folder, commit, log = inner
    repo.sh(commit)
    history, saved = repo.sh(log), repo.save()
    shutil.rmtree(repo / folder)
    assert repo.revert(saved).skipped == []
    assert repo.sh(log) == history
    repo.store.redo()
    assert repo.sh(log) == history


def test_a_repository_that_is_newer_than_the_checkpoint_is_not_deleted(repo):
    saved = repo.save()
    repo.sh("git clone -q --bare . remotes/origin.git")
    insides = describe(repo / "remotes")
    repo.revert(saved, clean=True)
    assert describe(repo / "remotes") == insides


@pytest.mark.parametrize("agent_kind", [Agent, InstalledAgent])
def test_undoing_a_turn_leaves_its_commits_and_brings_back_a_repository_that_it_deleted(repo, service, agent_kind):
    repo.sh("echo .bare >> .git/info/exclude")
    agent = agent_kind(repo)
    agent.prompt()
    agent.bash(MAKE_BARE)
    agent.prompt()
    agent.bash(f"{COMMIT_IN_BARE}; echo bad > app.py")
    insides = describe(repo / ".bare")
    result = repo.store.undo_turn(explanation=EXPLAINED)
    assert (result.changed, describe(repo / ".bare")) == (["app.py"], insides)
    assert "This turn also changed the repository .bare, which is left alone." in result.warnings
    agent.prompt()
    agent.bash("rm -rf .bare")
    repo.store.undo_turn()
    assert describe(repo / ".bare") == insides
    assert repo.sh("git -C .bare branch --list build") == "build"


def test_a_repository_that_a_turn_made_and_deleted_does_not_come_back(repo):
    before, agent = repo.state(), Agent(repo)
    agent.prompt()
    for command in (MAKE_BARE, COMMIT_IN_BARE, "rm -rf .bare; echo bad > app.py"):
        agent.bash(command)
    repo.store.undo_turn()
    assert repo.state() == before


def test_a_change_inside_a_repository_is_no_step_for_undo(repo):
    repo.sh(MAKE_BARE)
    for command in ("true", "echo bad > app.py", COMMIT_IN_BARE):
        repo.sh(command)
        repo.save()
    assert repo.store.get_checkpoint("latest").paths == []
    assert repo.store.undo().changed == ["app.py"]


def test_what_is_left_of_a_repository_is_completed_but_never_overwritten(repo):
    repo.sh(MAKE_BARE)
    insides, saved = describe(repo / ".bare"), repo.save()
    repo.sh("rm -rf .bare/objects")
    assert repo.revert(saved).skipped == []
    assert describe(repo / ".bare") == insides

    repo.sh(f"{COMMIT_IN_BARE}; rm .bare/HEAD")
    damaged = describe(repo / ".bare")
    (skipped,) = repo.json("revert", saved, "--yes", code=3)["skipped"]
    assert (skipped["reason"], describe(repo / ".bare")) == ("repository", damaged)
    repo.sh("mv .bare ../aside")
    repo.follow(skipped["detail"])
    assert describe(repo / ".bare") == insides


def test_naming_a_file_in_a_repository_does_not_restore_it(repo):
    repo.sh(MAKE_BARE)
    saved = repo.save()
    repo.sh(COMMIT_IN_BARE)
    assert [each.reason for each in repo.revert(saved, ".bare/refs/heads/main").skipped] == ["repository"]
    assert repo.sh("git -C .bare log -1 --format=%s") == "later"


def test_a_bare_repository_that_git_tracks_is_made_of_ordinary_files(repo):
    repo.sh("git clone -q --bare . fixture.git; git add -A; git commit -qm fixture")
    before, saved = repo.state(), repo.save()
    repo.sh("echo junk >> fixture.git/config")
    repo.revert(saved)
    assert repo.state() == before


def test_a_workspace_that_is_itself_a_bare_repository_is_not_rewound(repo, tmp_path):
    repo.sh("git clone -q --bare . ../bare.git")
    saved = repo.json("--cwd", tmp_path / "bare.git", "checkpoint")["id"]
    repo.sh("git commit -q --allow-empty -m later; git push -q ../bare.git HEAD:main")
    repo.run("--cwd", tmp_path / "bare.git", "revert", saved, "--yes", code=3)
    assert repo.sh("git -C ../bare.git log -1 --format=%s") == "later"


def test_a_subversion_server_s_repository_is_not_rewound(repo):
    repo.sh(f"{peer('svnadmin')} create served")
    saved, svn = repo.save(), peer("svn")
    repo.sh(f"{svn} mkdir -m later file://{repo.root}/served/trunk")
    repo.revert(saved)
    assert repo.sh(f"{svn} list file://{repo.root}/served") == "trunk/"
