"""ops-state, through the skill's scripts."""

import hashlib
import io
import stat
import subprocess
import tarfile

import pytest

from tests.support import Project, describe, live_database, rows_in

TOKEN = "sk-" + "a1B2" * 8


@pytest.fixture
def ops(repo, home):
    repo.script("init-ops-state.sh")
    return Project(home / ".openclaw/ops-state")


def save(repo, *arguments):
    return repo.script("state-checkpoint.sh", *arguments).stdout.splitlines()[0]


def restore(repo, name, code=0):
    return repo.script("state-restore.sh", name, "--yes-restore", code=code)


def test_a_name_with_a_password_is_not_committed(repo, ops):
    done = repo.run("state", "checkpoint", "--path", "app.py", "--name", "try DB_PASSWORD=sesame", code=2)
    assert "holds a token or a password" in done.stderr
    assert "sesame" not in ops.sh("git log -p")


def test_a_live_wal_database_keeps_every_row_and_a_restore_leaves_no_stale_wal(repo, ops, home):
    database = home / ".openclaw/state/openclaw.sqlite"
    with live_database(database):
        saved = save(repo, "--name", "before")
    with live_database(database):
        assert "Stop it" in restore(repo, saved, code=4).stderr
    assert database.with_name("openclaw.sqlite-wal").stat().st_size
    repo.script("state-restore.sh", saved)
    assert len(repo.json("state", "list")) == 1
    safety = restore(repo, saved).stdout.split()[-1].rstrip(".")
    assert [path.name for path in database.parent.iterdir()] == ["openclaw.sqlite"]
    assert rows_in(database) == 100
    restore(repo, safety)
    assert rows_in(database) == 200
    assert ops.sh("git status --porcelain") == ""
    assert "snapshots" not in ops.sh("git ls-files")
    assert "mode=overlay" in ops.sh("git show HEAD")


def test_an_idle_connection_outside_wal_mode_is_seen_too(repo, ops, tmp_path):
    with live_database(tmp_path / "plain.db", "DELETE"):
        assert "Stop it" in restore(repo, save(repo, "--path", tmp_path / "plain.db"), code=4).stderr


def test_a_corrupt_database_can_be_restored_over(repo, ops, tmp_path):
    with live_database(path := tmp_path / "app.db", "DELETE"):
        saved = save(repo, "--path", path)
    path.write_bytes(path.read_bytes()[:16] + b"\xff" * 5000)
    restore(repo, saved)
    assert rows_in(path) == 100


def test_the_default_profile_takes_today_s_paths_and_the_older_ones(repo, ops, home):
    paths = ["state/openclaw.sqlite", "agents/main/agent/openclaw-agent.sqlite", "lcm.db", "agents/main/sessions/a"]
    Project(home / ".openclaw").write(dict.fromkeys(paths, "x"))
    found = {item["path"] for item in repo.json("state", "checkpoint", "--dry-run")["items"]}
    assert found == {str(home / ".gitconfig"), *(str(home / ".openclaw" / path.removesuffix("/a")) for path in paths)}
    assert repo.json("state", "list") == []


def test_folders_and_links_are_laid_over_the_originals_and_ids_never_collide(repo, ops, tmp_path):
    outside = Project(tmp_path / "outside")
    outside.sh("mkdir -p d/sub; echo 1 > d/sub/ü; chmod 600 d/sub/ü; ln -s sub d/link; ln d/sub/ü d/hard")
    before = describe(outside.root)
    saved = [save(repo, "--profile", "none", "--path", outside / "d") for _ in range(3)]
    assert len(set(saved)) == 3
    assert stat.S_IMODE((ops / f"snapshots/{saved[0]}.tar.gz").stat().st_mode) == 0o600
    outside.sh("rm -r d/sub d/link; touch d/later")
    restore(repo, saved[0])
    assert describe(outside.root).items() > before.items()


def as_clawback_writes_it(ops, target, members):
    archive = ops / "snapshots/20260101-120000.tar.gz"
    with tarfile.open(archive, "w:gz") as tar:
        for name, content in [("payload", None), ("payload/items", None), ("payload/items/001", None), *members]:
            member = tarfile.TarInfo(name)
            member.mode = 0o755
            if isinstance(content, bytes):
                member.size = len(content)
            else:
                member.type, member.linkname = (tarfile.SYMTYPE, content) if content else (tarfile.DIRTYPE, "")
            tar.addfile(member, io.BytesIO(content) if isinstance(content, bytes) else None)
    head = "checkpoint_id=20260101-120000\nname=old\nmode=full\nsnapshot_rel=snapshots/20260101-120000.tar.gz\n"
    ops.write(
        {
            "manifests/20260101-120000.manifest": f"{head}item_count=1\n---\ndir\t{target}\titems/001\n",
            "manifests/20260101-120000.sha256": hashlib.sha256(archive.read_bytes()).hexdigest() + "\n",
        }
    )
    return archive


def test_clawback_s_checkpoint_restores_but_not_once_it_is_damaged(repo, ops, tmp_path):
    archive = as_clawback_writes_it(ops, tmp_path / "sessions", [("payload/items/001/a.jsonl", b"{}")])
    restore(repo, "20260101-120000")
    assert (tmp_path / "sessions/a.jsonl").read_text() == "{}"
    archive.write_bytes(archive.read_bytes()[:-1])
    assert "hash-mismatch" in restore(repo, "20260101-120000", code=1).stderr


@pytest.mark.parametrize(
    "members",
    [
        [("payload/items/001/../escaped", b"x")],
        [("payload/items/001/out", ".."), ("payload/items/001/out/escaped", b"x")],
    ],
)
def test_nothing_is_extracted_outside_the_manifest_s_paths(repo, ops, tmp_path, members):
    as_clawback_writes_it(ops, tmp_path / "sessions", members)
    assert "unsafe-path" in restore(repo, "20260101-120000", code=1).stderr
    assert not (tmp_path / "escaped").exists()
    assert not (tmp_path / "sessions").exists()


def commits(ops, files):
    ops.write(files)
    return (
        subprocess.run("git add -Af && git commit -qm x", shell=True, cwd=ops.root, capture_output=True).returncode == 0
    )


@pytest.mark.parametrize(
    ("path", "content", "allowed"),
    [
        ("indexes/notes.txt", "the task-queue-of-the-2nd-worker-pool", True),
        ("README.md", "more", True),
        ("notes.txt", "x", False),
        ("manifests/a.sqlite", "x", False),
        ("restores/chat.jsonl", "x", False),
        ("manifests/a.txt", TOKEN, False),
        ("manifests/a.txt", "-----BEGIN OPENSSH PRIVATE KEY-----", False),
    ],
)
def test_the_guard_allows_and_denies(ops, path, content, allowed):
    assert commits(ops, {path: content}) == allowed


def test_the_guard_lets_a_secret_be_removed_and_refuses_a_remote(repo, ops):
    ops.sh(f"echo {TOKEN} > README.md; git commit -qam slip --no-verify")
    assert commits(ops, {"README.md": "clean"})
    ops.sh("git remote add origin ../elsewhere")
    assert not commits(ops, {"README.md": "more"})
    repo.script("state-checkpoint.sh", "--path", repo / "app.py", code=4)


@pytest.mark.parametrize("shared", [False, True])
def test_an_existing_hook_is_chained(repo, tmp_path, shared):
    ops = Project(tmp_path / "ops")
    hooks = tmp_path / "shared-hooks" if shared else ops / ".git/hooks"
    ops.sh(f"git init -q; mkdir -p {hooks}; printf '#!/bin/sh\\necho ran >> ../ran' > {hooks}/pre-commit")
    ops.sh(f"chmod +x {hooks}/pre-commit" + f"; git config --global core.hooksPath {hooks}" * shared)
    for _ in range(2):
        repo.script("init-ops-state.sh", "--ops-state", ops.root)
    assert (tmp_path / "ran").read_text() == "ran\n"
    assert not commits(ops, {"a.db": "x"})


def test_where_ops_state_lies(repo, tmp_path):
    assert Project(tmp_path / "workspace").json("state", "init", "--dry-run")["ops_state"] == str(
        tmp_path / "ops-state"
    )
    assert not (tmp_path / "ops-state").exists()
    repo.run("state", "init", "--ops-state", "inside", code=4)


def test_someone_s_project_is_not_taken_over(repo, tmp_path):
    Project(tmp_path / "other").sh("git init -q; touch app.py")
    before = describe(tmp_path / "other")
    repo.run("state", "init", "--ops-state", tmp_path / "other", code=4)
    assert describe(tmp_path / "other") == before


def test_a_link_is_saved_with_its_target(repo, ops, tmp_path):
    outside = Project(tmp_path / "outside")
    outside.sh("mkdir real; echo 1 > real/a; ln -s real link")
    saved = save(repo, "--path", outside / "link")
    outside.write({"real/a": "2"})
    restore(repo, saved)
    assert outside.read("link/a") == "1\n"


@pytest.mark.parametrize("accident", ["rm app.db", "echo oops > app.db"])
def test_a_wal_that_outlived_its_database_is_set_aside(repo, ops, tmp_path, accident):
    with live_database(path := tmp_path / "app.db"):
        saved = save(repo, "--path", path)
    wal = (tmp_path / "app.db-wal").read_bytes()
    subprocess.run(["sh", "-c", accident], cwd=tmp_path, check=True)
    restore(repo, saved)
    assert [kept.read_bytes() for kept in tmp_path.glob("app.db-wal*")] == [wal]
    assert not (tmp_path / "app.db-wal").exists()
    assert rows_in(path) == 100


@pytest.mark.parametrize(
    ("item", "restored"),
    [("config", {"openclaw.json", "more.json5"}), ("openclaw.json", {"openclaw.json"}), ("4", {"more.json5"})],
)
def test_one_item_comes_back_by_label_while_the_databases_are_in_use(repo, ops, home, item, restored):
    files = {"openclaw.json": "{$include: 'more.json5'}", "more.json5": "{}", "agents/main/sessions/a.jsonl": "1"}
    (state := Project(home / ".openclaw")).write(files)
    with live_database(state / "state/openclaw.sqlite"):
        save(repo, "--name", "before the change")
        state.write(dict.fromkeys(files, "later"))
        assert "--only config" in restore(repo, "before the change", code=4).stderr
        assert "items/003" in repo.script("state-restore.sh", "latest", "--only", "nothing", code=1).stderr
        repo.script("state-restore.sh", "before the change", "--only", item, "--yes-restore")
    assert {name for name in files if state.read(name) == files[name]} == restored
