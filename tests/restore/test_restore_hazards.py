"""The ways in which a restore destroys or misses something."""

import hashlib
import os
import stat

import pytest

from rollback_hooks import PreflightError, RefusedError
from tests.support import NOT_ROOT, Agent, describe


@pytest.fixture(params=["a disk that tells cases apart", "one that does not"])
def disk(request, tmp_path):
    return request.getfixturevalue("caseless") if request.param == "one that does not" else tmp_path


def test_edit_new_file_and_removal_all_go_back(either):
    before, saved = either.state(), either.save()
    either.write({"app.py": "broken\n", "new/deep/file": "x"})
    either.sh("rm -r src")
    result = either.revert(saved)
    assert either.state() == before
    assert result.changed == ["app.py", "new/deep/file", "src/lib.py"]


def test_untracked_notes_survive_git_clean_and_a_dirty_file_survives_reset(repo):
    repo.write({"notes.md": "mine", "app.py": "half done\n"})
    before, saved = repo.state(), repo.save()
    repo.sh("git clean -fdq && git reset -q --hard")
    repo.revert(saved)
    assert repo.state() == before


def test_ignored_env_comes_back_with_its_mode(either):
    either.sh("echo KEY=1 > .env && chmod 600 .env")
    saved = either.save()
    either.sh("rm .env")
    result = either.revert(saved)
    assert either.state()[".env"] == (stat.S_IFREG | 0o600, b"KEY=1\n")
    assert [(change.path, change.ignored) for change in result.changes] == [(".env", True)]


def test_ignored_data_and_the_store_survive_git_clean_x(repo):
    repo.write({"data/rows.csv": "1,2"})
    before, saved = repo.state(), repo.save()
    repo.sh("git clean -fdxq")
    repo.run("revert", saved, "--yes")
    assert repo.state() == before


def test_deleting_gitignore_does_not_cost_ignored_files(either):
    either.write({".env": "KEY=1"})
    saved = either.save()
    either.sh("rm .gitignore && mkdir out && echo r > out/r")
    either.revert(saved)
    assert (either.read(".env"), either.read("out/r")) == ("KEY=1", "r\n")


def test_another_programs_ignored_output_is_kept_unless_clean(either):
    saved = either.save()
    either.write({"out/r": "result"})
    assert either.revert(saved).kept == ["out/r"]
    assert either.read("out/r") == "result"
    either.revert(saved, clean=True)
    assert not (either / "out").exists()


@pytest.mark.parametrize("folder", ["build", "results"])
def test_a_folder_ignored_only_since_is_not_deleted(either, folder):
    saved = either.save()
    either.sh(f"echo {folder}/ >> .gitignore && mkdir {folder} && echo a > {folder}/a")
    either.revert(saved)
    assert either.read(f"{folder}/a") == "a\n"


def test_rules_of_then_include_info_exclude(repo):
    repo.sh("mkdir -p .git/info && echo private >> .git/info/exclude")
    saved = repo.save()
    repo.sh("rm .git/info/exclude && echo x > private")
    assert repo.revert(saved).kept == ["private"]


def test_a_file_over_the_limit_is_never_deleted_and_is_reported(project):
    project.settings('[capture]\nmax_file_size = "1 KiB"')
    project.write({"big": b"x" * 2000, "small": "s"})
    saved = project.json("checkpoint", code=3)
    assert [(each["path"], each["reason"]) for each in saved["skipped"]] == [("big", "too-large")]
    assert project.revert(saved["id"]).skipped == []
    project.write({"big": "now small"})
    result = project.json("revert", saved["id"], "--yes", "--clean", code=3)
    assert [each["path"] for each in result["skipped"]] == ["big"]
    assert project.read("big") == "now small"


def test_a_file_that_outgrew_the_limit_is_not_overwritten(project):
    project.settings('[capture]\nmax_file_size = "1 KiB"')
    project.write({"grows": "small"})
    saved = project.save()
    project.write({"grows": "x" * 2000})
    assert [each.path for each in project.revert(saved, force=True).skipped] == ["grows"]
    assert project.read("grows") == "x" * 2000


def test_an_unreadable_file_is_never_deleted_and_is_reported(project):
    project.sh("echo one > secret && chmod 200 secret && mkdir closed && echo a > closed/a && chmod 0 closed")
    saved = project.json("checkpoint", code=3, prefix=NOT_ROOT)
    assert [each["path"] for each in saved["skipped"]] == ["closed", "secret"]
    project.sh("echo two > secret && chmod 600 secret && chmod 700 closed")
    result = project.json("revert", saved["id"], "--yes", code=3, prefix=NOT_ROOT)
    assert [each["path"] for each in result["skipped"]] == ["closed", "secret"]
    assert (project.read("secret"), project.read("closed/a")) == ("two\n", "a\n")


def test_what_was_excluded_then_is_not_deleted_now(project):
    project.settings('[capture]\nexclude = ["private/"]')
    project.write({"private/diary": "dear"})
    saved = project.save()
    project.settings("")
    project.revert(saved, clean=True)
    assert project.read("private/diary") == "dear"


@pytest.mark.parametrize(
    ("damage", "code"),
    [("DELETE FROM objects", "missing-object"), ("UPDATE objects SET data = x'00'", "hash-mismatch")],
)
def test_damaged_data_fails_the_preflight_and_changes_nothing(project, damage, code):
    project.write({"a": "first", "z": "precious"})
    saved = project.save()
    project.write({"a": "second", "z": "wrecked"})
    with project.database() as database:
        database.execute(f"{damage} WHERE digest = ?", [hashlib.sha256(b"precious").digest()])
    before = project.state()
    with pytest.raises(PreflightError) as failure:
        project.revert(saved)
    assert failure.value.code == code
    assert project.state() == before
    assert "checkpoint.restored" not in [op.type for op in project.store.list_ops()]
    assert f"Rollback to {saved} failed ({code})." in project.log


def test_a_commit_made_since_stays_with_head_and_index(repo):
    before, saved = repo.state(), repo.save()
    repo.sh("echo more >> app.py && git commit -qam second")
    git = describe(repo / ".git")
    result = repo.revert(saved)
    assert repo.state() == before
    assert describe(repo / ".git") == git
    assert "HEAD has moved" in result.warnings[0]


def test_a_restore_on_another_branch_is_refused_with_the_ways_forward(repo):
    saved = repo.save()
    repo.sh("git switch -qc other && echo other > app.py")
    with pytest.raises(RefusedError, match=r"git switch main.*--force"):
        repo.revert(saved)
    assert repo.read("app.py") == "other\n"
    repo.revert(saved, force=True)
    assert repo.read("app.py") == "print('hello')\n"


def test_a_folder_replaced_by_a_link_comes_back_and_nothing_outside_changes(either, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "lib.py").write_text("not ours")
    before, untouched, saved = either.state(), describe(outside), either.save()
    either.sh(f"rm -r src && ln -s {outside} src")
    either.revert(saved)
    assert either.state() == before
    assert describe(outside) == untouched


def test_a_hard_link_to_the_outside_is_not_written_through(project, disk):
    project.write({"a": "ours"})
    saved = project.save()
    project.sh("echo theirs > ../theirs && ln -f ../theirs a")
    project.revert(saved)
    assert (project.read("a"), (disk / "theirs").read_text()) == ("ours", "theirs\n")


def test_a_file_and_a_folder_that_swapped_kinds_both_come_back(either):
    before, saved = either.state(), either.save()
    either.sh("rm -r app.py src && mkdir -p app.py/x && echo a > app.py/x/y && echo b > src")
    wrecked = either.state()
    safety = either.revert(saved).safety_checkpoint
    assert either.state() == before
    either.revert(safety)
    assert either.state() == wrecked


def test_a_folder_with_uncaptured_files_is_not_replaced_by_a_file(project):
    project.write({"thing": "a file"})
    saved = project.save()
    project.sh("rm thing && mkdir -p thing/node_modules && echo x > thing/node_modules/x")
    assert [each.reason for each in project.revert(saved).skipped] == ["blocked"]
    assert project.read("thing/node_modules/x") == "x\n"


def test_line_ends_are_not_normalised(repo):
    repo.write({".gitattributes": "* text=auto\n", "dos.txt": b"a\r\nb\r\n"})
    repo.sh("git add -A && git commit -qm dos")
    saved = repo.save()
    repo.write({"dos.txt": b"a\nb\n"})
    repo.revert(saved)
    assert (repo / "dos.txt").read_bytes() == b"a\r\nb\r\n"


def test_any_file_name_comes_back_and_json_stays_valid(either):
    names = ["日本語.txt", " lead", "-dash", "[x]", "new\nline", "tab\t`$HOME`", "a" * 255, "\x1b[2J"]
    names += [os.fsdecode(b"caf\xe9")] * (os.uname().sysname == "Linux")
    either.write({f"{name}/{name}": "content" for name in names})
    before, saved = either.state(), either.save()
    for name in names:
        (either / name / name).unlink()
    assert {f"{name}/{name}" for name in names} <= set(either.json("show", saved)["files"])
    assert set(either.json("revert", saved, "--yes")["changed"]) == {f"{name}/{name}" for name in names}
    assert either.state() == before
    assert "\x1b" not in either.run("show", saved).stdout + either.log


def test_modes_links_and_empty_folders_come_back(project):
    project.sh("echo a > a; chmod 640 a; mkdir -m 750 d empty; echo b > d/b; chmod 750 d/b; ln -s ../nowhere d/link")
    before, saved = project.state(), project.save()
    project.sh("rm -r a d empty")
    project.revert(saved)
    assert project.state() == before


def test_read_only_and_closed_folders_are_restored_by_their_owner(project):
    project.sh("mkdir sealed open; echo a > sealed/a; echo b > open/b; chmod 555 sealed")
    before, saved = project.state(), project.save()
    project.sh("echo changed > sealed/a; chmod 0 open")
    project.run("revert", saved, "--yes", prefix=NOT_ROOT)
    assert project.state() == before


def test_nested_repositories_come_back_with_their_git_folders_untouched(repo):
    repo.write({"one/a": "a", "two/b": "b"})
    repo.sh("git -C two init -q; cd one; git init -q; git add a; git commit -qm a")
    before, saved = repo.state(), repo.save()
    gits = [describe(repo / name / ".git") for name in ("one", "two")]
    repo.write({"one/a": "edited", "two/b": "edited"})
    repo.revert(saved)
    assert repo.state() == before
    assert [describe(repo / name / ".git") for name in ("one", "two")] == gits


def test_files_that_already_match_are_not_touched(project):
    project.write({f"f{n}": str(n) for n in range(100)})
    saved = project.save()

    def stamps():
        return [(s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for n in range(1, 100) if (s := (project / f"f{n}").stat())]

    before = stamps()
    project.write({"f0": "edited"})
    assert project.revert(saved).changed == ["f0"]
    assert stamps() == before


def test_a_deleted_workspace_comes_back_by_cwd(either, tmp_path):
    before, saved = either.state(), either.save()
    either.sh(f"cd .. && rm -rf {either.root}")
    either.run("--cwd", either.root, "revert", saved, "--yes", cwd=tmp_path)
    assert either.state() == before


def test_an_edit_made_while_the_person_reads_the_plan_is_asked_about_again(project):
    project.write({"a": "1", "b": "1"})
    saved = project.save()
    project.write({"a": "2"})
    shown = []

    def confirm(plan):
        shown.append([change.path for change in plan.changes])
        project.write({"b": "2"})
        return True

    safety = project.revert(saved, confirm=confirm).safety_checkpoint
    assert shown == [["a"], ["a", "b"]]
    project.revert(safety)
    assert (project.read("a"), project.read("b")) == ("2", "2")


def test_our_own_files_come_back_only_where_missing_and_in_their_newest_version(repo):
    repo.settings("# first")
    repo.write({".claude/settings.json": "{}"})
    saved = repo.save()
    repo.run("install", "claude-code")
    repo.settings("# second")
    repo.write({".claude/settings.json": '{"model": "other"}'})
    hooks = repo.read(".claude/settings.local.json")
    assert repo.revert(saved).changed == [".claude/settings.json"]
    repo.sh("git clean -fdxq")
    repo.revert(saved)
    assert (repo.read(".rollback/hooks.toml"), repo.read(".claude/settings.local.json")) == ("# second", hooks)
    with_hooks = repo.save()
    repo.run("uninstall", "claude-code")
    repo.revert(with_hooks)
    assert not (repo / ".claude/settings.local.json").exists()


# On FUSE each step would look up every folder above it again.
@pytest.mark.parametrize("disk", ["a disk that tells cases apart"], indirect=True)
def test_folders_nested_deeper_than_python_recurses_are_undone_verified_and_purged(repo):
    deep, agent = "d/" * 1100, Agent(repo)
    repo.write({"make.sh": f"mkdir -p {deep}; echo secret > {deep}f"})
    try:
        agent.bash("sh make.sh")
        assert (repo.store.verify().ok, repo.json("verify", "--salvage")["damaged_paths"]) == (True, [])
        assert repo.store.undo_turn().changed == [f"{deep}f"]
        assert not (repo / "d").exists()
        assert repo.json("purge", f"{deep}f", "--yes")["versions"] == 1
    finally:
        repo.sh("rm -rf d")
