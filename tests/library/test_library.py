"""What only the library offers."""

import pytest

from rollback_hooks import UsageError


def test_a_program_says_why_it_takes_a_checkpoint(project):
    before = project.store.create_checkpoint(source="hook", phase="before", tool_name="migrate").checkpoint
    project.write({"a": "half"})
    project.store.create_checkpoint(source="watch", phase="during", tool_name="migrate")
    project.write({"a": "whole"})
    assert (before.source, before.phase, before.tool_name) == ("hook", "before", "migrate")
    assert "during migrate: a" in project.run("list").stdout
    assert len(project.store.search_checkpoints("MIGRATE")) == 2
    assert project.store.undo().target == before.id


def test_without_dedupe_the_same_state_is_saved_again_but_is_no_step_for_undo(project):
    first = project.save()
    project.write({"a": ""})
    second = project.save()
    assert project.store.create_checkpoint().id == second
    again = project.store.create_checkpoint(dedupe=False)
    assert (again.created, project.store.checkpoint_count()) == (True, 3)
    assert project.store.undo().target == first


@pytest.mark.parametrize("arguments", [{"source": "cron"}, {"phase": "later"}, {"tool_name": "x" * 501}])
def test_a_cause_that_makes_no_sense_is_refused(project, arguments):
    with pytest.raises(UsageError):
        project.store.create_checkpoint(**arguments)
    assert project.store.checkpoint_count() == 0


@pytest.mark.parametrize("key", ["verify", "verify.nothing", "model_dump"])
def test_only_a_real_setting_is_given(project, key):
    project.settings('[capture]\nmax_file_size = "1 KiB"')
    assert project.store.get_setting("capture.max_file_size") == 1024
    with pytest.raises(UsageError, match="no setting"):
        project.store.get_setting(key)
