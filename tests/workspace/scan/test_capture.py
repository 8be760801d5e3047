"""What a checkpoint holds, and what it costs."""

import os
import time
import tracemalloc

import pytest

from rollback_hooks import Store, StoreError, WorkspaceError
from rollback_hooks.workspace.scan import read
from tests.support import Project


def reasons(project):
    return {each.path: each.reason for each in project.store.show_checkpoint("latest").skipped}


def test_what_can_be_rebuilt_is_left_out_and_recorded(either):
    either.write(
        {".gitignore": "dist/\n*.log\n*.o\n.env\n", ".env": "k", "db/000003.log": "rows", "build/script.sh": "ours"}
    )
    left_out = ["node_modules/a", "src/__pycache__/a", "env/pyvenv.cfg", "cache/CACHEDIR.TAG", "dist/a", "run.o"]
    either.write(dict.fromkeys([*left_out, ".aider.chat.history.md"], ""))
    os.mkfifo(either / "pipe")
    assert either.json("checkpoint")["skipped"] == []
    assert either.files() == {".gitignore", ".env", "app.py", "src/lib.py", "build/script.sh", "db/000003.log"}
    assert reasons(either)["node_modules"] == reasons(either)["run.o"] == "rebuildable"
    assert reasons(either)["pipe"] == "special"


def test_a_tracked_file_is_captured_wherever_it_lies(repo):
    repo.write({".gitignore": "*.o\n", "node_modules/ours/fix.js": "", "node_modules/theirs/a.js": "", "kept.o": ""})
    repo.save()
    repo.sh("git add -f node_modules/ours kept.o")
    repo.reopen()
    repo.save()
    assert repo.files() == {".gitignore", "app.py", "src/lib.py", "node_modules/ours/fix.js", "kept.o"}


def test_include_and_exclude_override_the_policy(repo):
    repo.settings('[capture]\ninclude = ["node_modules/mine/", "keep.bin"]\nexclude = ["*.bin", "/src"]')
    repo.write({"node_modules/mine/a": "", "node_modules/other/a": "", "keep.bin": "", "drop.bin": ""})
    repo.save()
    assert repo.files() == {".gitignore", ".rollback/hooks.toml", "app.py", "node_modules/mine/a", "keep.bin"}


def test_past_the_limit_on_ignored_files_the_largest_go_first(repo):
    repo.settings('[capture]\nmax_ignored_size = "1000 B"')
    repo.write({".env": "k", "data/large": "x" * 900, "data/medium": "x" * 500})
    assert [each.path for each in repo.store.create_checkpoint().skipped] == ["data/large"]
    repo.sh("rm data/medium")
    assert repo.store.create_checkpoint().skipped == []
    assert {".env", "data/large"} <= repo.files()


def test_too_many_files_are_refused(project):
    project.settings("[capture]\nmax_files = 3")
    project.write(dict.fromkeys("abcd", ""))
    with pytest.raises(WorkspaceError, match="max_files"):
        project.save()


def test_a_linked_worktree_is_a_workspace_of_its_own(repo):
    repo.sh("git worktree add -q .claude/worktrees/w")
    repo.save()
    assert reasons(repo)[".claude/worktrees/w"] == "worktree"
    inner = repo / ".claude/worktrees/w"
    assert repo.json("init", cwd=inner / "src")["workspace"] == str(inner)


def test_an_unchanged_state_makes_no_checkpoint_but_its_label_leads_to_it(project):
    project.write({"a": "1"})
    first = project.store.create_checkpoint("one")
    project.write({"node_modules/x": ""})
    again = project.store.create_checkpoint("two")
    assert (first.created, again.created, again.id) == (True, False, first.id)
    assert project.store.get_checkpoint("one").id == project.store.get_checkpoint("two").id == first.id
    project.write({"a": "2"})
    project.save()
    project.write({"a": "1"})
    assert project.store.create_checkpoint().created


def test_a_label_promotes_a_safety_checkpoint(project):
    saved = project.save()
    project.write({"a": "1"})
    safety = project.revert(saved).safety_checkpoint
    assert project.store.get_checkpoint(safety).source == "safety"
    project.write({"a": "1"})
    project.sh("rm -r ops")
    assert project.store.create_checkpoint("wanted").checkpoint.source == "manual"
    assert project.store.get_checkpoint("wanted").id == safety


def test_an_edit_that_keeps_size_and_mtime_is_seen(project):
    project.write({"a": "1111"})
    before = (project / "a").stat()
    time.sleep(0.05)
    project.save()
    project.write({"a": "2222"})
    os.utime(project / "a", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert project.store.create_checkpoint().created


def test_node_modules_is_not_walked_and_an_unchanged_file_is_not_read_again(project, monkeypatch):
    project.write({"large": os.urandom(3 << 20), **{f"node_modules/p{n}/index.js": "" for n in range(50)}})
    time.sleep(0.05)
    project.save()
    project.reopen()
    opened, real_open = [], os.open
    monkeypatch.setattr(read.os, "open", lambda path, *a, **k: opened.append(str(path)) or real_open(path, *a, **k))
    assert not project.store.create_checkpoint().created
    assert [path for path in opened if path.startswith(f"{project.root}/")] == [f"{project.root}/"]


def test_a_large_file_is_streamed_in_and_out(project):
    with open(project / "large", "wb") as file:
        for _ in range(48):
            file.write(os.urandom(1 << 20))
    digest = project.sh("cksum large")
    project.store.initialize()
    tracemalloc.start()
    saved = project.save()
    project.sh("rm large")
    project.revert(saved)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert project.sh("cksum large") == digest
    assert peak < 12 << 20


def test_equal_content_is_stored_once(project):
    project.write(dict.fromkeys(["a", "b", "c/d"], content := os.urandom(5000)))
    project.save()
    with project.database() as database:
        assert database.execute("SELECT count(*) FROM objects WHERE size = ?", [len(content)]).fetchone() == (1,)


def test_a_store_inside_the_workspace_does_not_capture_itself_or_show_in_git(repo):
    with Store(repo.root, repo / ".agent-rollback") as store:
        assert [store.create_checkpoint().created for _ in range(20)] == [True] + [False] * 19
    assert repo.sh("git status --porcelain") == ""
    repo.save()
    assert not [path for path in repo.files() if path.startswith(".agent-rollback")]


def test_a_folder_in_use_is_not_taken_over_as_the_store(repo):
    with pytest.raises(StoreError, match="holds other files"):
        Store(repo.root, repo / "src").create_checkpoint()


def test_the_store_is_the_owners_alone(project):
    project.save()
    assert {path.stat().st_mode & 0o077 for path in [project.store.path, *project.store.path.iterdir()]} == {0}


def test_a_newer_format_is_refused(project):
    project.save()
    with project.database() as database:
        database.execute("PRAGMA user_version = 99")
    assert "Upgrade rollback-hooks" in project.run("list", code=1).stderr


def test_git_variables_aimed_at_another_repository_change_nothing(repo, tmp_path, monkeypatch):
    other = Project(tmp_path / "other")
    other.sh("git init -q")
    repo.write({"node_modules/ours.js": ""})
    repo.sh("git add node_modules")
    before = other.sh("find .git -type f | sort | xargs cksum")
    monkeypatch.setenv("GIT_DIR", str(other / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(other / ".git/index"))
    monkeypatch.setenv("LANGUAGE", "de")
    repo.save()
    assert "node_modules/ours.js" in repo.files()
    assert other.sh("find .git -type f | sort | xargs cksum") == before


def test_it_works_without_git_installed(repo):
    repo.write({"node_modules/x": "", ".env": "k"})
    without = {"env": os.environ | {"PATH": "/nonexistent"}}
    saved = repo.json("checkpoint", **without)["id"]
    repo.sh("rm .env; echo edit >> app.py")
    assert "+edit" in repo.run("diff", saved, "--patch", **without).stdout
    assert repo.json("revert", saved, "--yes", **without)["changed"] == [".env", "app.py"]


def test_the_mount_points_of_a_sandbox_count_only_with_something_in_them(project):
    project.write({"app.py": "", ".aws/config": "mine"})
    saved = project.save()
    project.sh("mkdir .agents .codex")
    assert project.store.status().unsaved == 0
    project.sh("rm .aws/config")
    assert (project.revert(saved).skipped, project.read(".aws/config")) == ([], "mine")
