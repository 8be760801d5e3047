import pytest

from tests.support import Project


def create(repo, branch):
    return Project(repo / repo.script("worktree.sh", "create", branch).stdout.removesuffix("\n"))


def branches(repo):
    return repo.sh("git branch --format='%(refname:short)'").split()


def test_create_list_path_and_remove(repo):
    made = create(repo, "fix/login")
    assert made.root == repo / ".worktrees/fix/login"
    assert repo.sh("git status --porcelain") == ""
    assert made.run("worktree", "path", "fix/login").stdout == f"{made.root}\n"
    assert "fix/login" in repo.script("worktree.sh", "ls").stdout
    repo.script("worktree.sh", "create", "fix/login", code=4)
    repo.script("worktree.sh", "create", "../out", code=2)
    repo.script("worktree.sh", "rm", "fix/login", "--prune-branch")
    assert not (repo / ".worktrees").exists()
    assert branches(repo) == ["main"]


def test_the_base_is_main_not_the_current_branch(repo):
    repo.sh("git switch -qc side; git commit -q --allow-empty -m side")
    assert create(repo, "new").sh("git log -1 --format=%s") == "first"


@pytest.mark.parametrize("change", ["echo wip > app.py", "echo wip > untracked"])
def test_uncommitted_work_needs_force_and_is_kept_even_then(repo, tmp_path, change):
    made = create(repo, "work")
    made.sh(f"{change}; echo KEY > .env")
    before = made.state()
    repo.script("worktree.sh", "remove", "work", "--force-branch", code=4)
    assert "uncommitted" in repo.script("worktree.sh", "cleanup").stdout
    saved = repo.json("worktree", "remove", "work", "--force")["checkpoint"]
    repo.run("--cwd", made.root, "export", saved, tmp_path / "kept")
    assert Project(tmp_path / "kept").state() == before


def test_an_unmerged_branch_needs_its_own_force(repo):
    create(repo, "merged")
    create(repo, "work").sh("git commit -q --allow-empty -m work")
    repo.script("worktree.sh", "remove", "work", "--prune-branch", code=4)
    assert len(repo.json("worktree", "cleanup", "--prune-branch")["kept"]) == 1
    assert branches(repo) == ["main", "work"]
    repo.script("worktree.sh", "remove", "work", "--force-branch")
    assert branches(repo) == ["main"]
    assert repo.store.get_checkpoint("before deleting work")


@pytest.mark.parametrize(("inner", "forced"), [("git worktree add -q out/inner", 4), ("git init -q out/inner", 0)])
def test_what_lies_in_an_ignored_folder_is_not_overlooked(repo, inner, forced):
    worktree = create(repo, "work")
    worktree.sh(f"{inner}; touch out/inner/work")
    repo.run("worktree", "remove", "work", code=4)
    assert (worktree / "out/inner/work").exists()
    repo.run("worktree", "remove", "work", "--force", code=forced)
    assert (worktree / "out/inner/work").exists() == (forced != 0)


def test_an_ignored_file_that_the_settings_exclude_needs_force(repo):
    made = create(repo, "work")
    made.settings('[capture]\nexclude = [".env"]\n')
    made.sh("git add -f .rollback; git commit -qm settings; echo KEY > .env")
    assert ".env" in repo.run("worktree", "remove", "work", code=4).stderr
    assert (made / ".env").read_text() == "KEY\n"
    repo.run("worktree", "remove", "work", "--force")


def test_an_agent_s_ignored_chat_history_needs_force(repo):
    made = create(repo, "work")
    repo.sh("echo '.aider*' >> .git/info/exclude")
    made.write({".aider.chat.history.md": "a long chat"})
    assert ".aider.chat.history.md" in repo.run("worktree", "remove", "work", code=4).stderr
    repo.run("worktree", "remove", "work", "--force")
    assert not made.root.exists()
