import subprocess
import sys

import pytest

import rollback_hooks as rh


def test_importing_the_package_loads_none_of_its_dependencies():
    script = (
        "import sys, rollback_hooks; print([m for m in ('pydantic', 'pluggy', 'git', 'sqlite3') if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_every_public_name_exists():
    assert all(getattr(rh, name) for name in rh.__all__)


def test_the_present_state_compares_with_a_checkpoint_s(project):
    project.write({"a": "1", "b": "1"})
    saved = project.store.show_checkpoint(project.save())
    assert project.store.state_hash() == saved.checkpoint.state_hash
    project.sh("rm a; echo 2 > b; touch c")
    assert project.store.list_files() == ["b", "c"]
    changes = rh.compare_manifests(saved.files, project.store.current_state())
    assert changes == project.store.diff_checkpoints("latest")
    assert rh.format_diff_summary(changes).endswith("1 added, 1 modified, 1 deleted")


def test_an_operation_of_one_s_own(project):
    added = project.store.append_op("deploy.done", details={"to": "staging"})
    assert project.store.get_op(added.id[:-2]) == added
    assert "to=staging" in rh.format_op_log(project.store.list_ops())


def test_unified_diff():
    assert rh.unified_diff("a\n", "b\n", "f") == "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n"
    assert rh.unified_diff(b"\0", b"") == "Patch skipped: file (binary)\n"


def test_ids_and_durations():
    assert "-before-refactor-" in rh.validate_checkpoint_id(rh.make_checkpoint_id("Before refactor!"))
    assert [rh.parse_duration(each).total_seconds() for each in ("7d", "12h", "30m")] == [604800, 43200, 1800]
    with pytest.raises(rh.UsageError):
        rh.validate_checkpoint_id("../x")


@pytest.mark.parametrize("path", ["../x", "/etc/passwd", "out", "out/x"])
def test_a_path_cannot_leave_the_workspace(project, path):
    project.sh("ln -s .. out")
    assert rh.resolve_path(project.root, "a/../b") == project / "b"
    with pytest.raises(rh.UsageError):
        rh.resolve_path(project.root, path)
