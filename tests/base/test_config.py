import tomllib

import pytest

from rollback_hooks.base.model import config
from rollback_hooks.workspace.upkeep import retention
from tests.support import CHECKOUT, Agent, user_settings


def test_the_example_shows_every_setting_with_its_default():
    example = tomllib.loads((CHECKOUT / "hooks.example.toml").read_text())
    keys = [*example, *(f"{name}.{key}" for name, table in example.items() if isinstance(table, dict) for key in table)]
    assert sorted(keys) == sorted(config.all_keys())
    assert config.Config.model_validate(example).model_dump() == config.Config().model_dump()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("[capture]\nexclud = []", "no setting capture.exclud. Did you mean capture.exclude?"),
        ('on_error = "panic"', "on_error: Input should be 'warn' or 'block'"),
        ('deadline = "soon"', "not a duration"),
        ("[capture\n", "line 1"),
        ("capture = 3", "capture"),
        ('on_error = "warn"'.encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_broken_file_is_named_with_its_cause_in_one_line(project, content, said):
    project.settings(content)
    (line,) = project.run("checkpoint", code=1).stderr.splitlines()
    assert str(project / ".rollback/hooks.toml") in line
    assert said in line


def test_the_workspace_wins_key_by_key_also_with_a_bom_and_crlf(project):
    user_settings('on_error = "block"\n[capture]\nmax_files = 7\nexclude = ["a"]')
    project.settings('\ufeff[capture]\r\n\r\nexclude = ["日本"]\r\n')
    loaded = config.load(project.root).config
    assert (loaded.on_error, loaded.capture.max_files, loaded.capture.exclude) == ("block", 7, ("日本",))


def test_a_cloned_repository_cannot_set_what_is_the_users_alone(project):
    project.settings('leave_alone = ["/"]\n[plugins]\ndisable = ["guard"]')
    loaded = config.load(project.root)
    assert (loaded.config.leave_alone, loaded.config.plugins.disable) == ((), ())
    assert len(loaded.warnings) == 2


@pytest.mark.parametrize(
    ("key", "written", "said"),
    [
        ("capture.max_file_size", '"1,024 MB"', "is ambiguous"),
        ("capture.max_git_size", '"1.024 MB"', "is ambiguous"),
        ("retention.max_size", '"2,5 GB"', "is ambiguous"),
        ("retention.max_total_size", '"1 024 MB"', "is not a size"),
        ("capture.max_ignored_size", '"2 GB 500 MB"', "is not a size"),
        ("loose.max_size", '"8 Mbit"', "is not a size"),
        ("max_payload", "true", "is not a size"),
        ("retention.max_size", "5", "has no unit"),
        ("retention.max_size", '"5"', "has no unit"),
        ("retention.max_age", "30", "has no unit"),
        ("watch.debounce", "0.3", "has no unit"),
        ("retention.max_age", '"6M"', "minutes or months"),
        ("retention.max_age", '"1,5d"', "is ambiguous"),
        ("deadline", '"99999999999999w"', "too long"),
    ],
)
def test_an_unclear_amount_is_refused_by_name(key, written, said):
    user_settings(f"{key} = {written}")
    (error,) = config.load(None).errors
    assert f"{key}: " in str(error)
    assert said in str(error)


@pytest.mark.parametrize(
    ("key", "written", "value"),
    [
        ("retention.max_size", "1024 MB", 1_024_000_000),
        ("retention.max_size", " 2.5gib ", 5 << 29),
        ("retention.max_size", "5G", 5_000_000_000),
        ("retention.max_size", "0.125 KiB", 128),
        ("retention.max_age", "2592000s", 30 * 86400),
        ("retention.max_age", "1.5 D", 36 * 3600),
    ],
)
def test_a_clear_amount_is_read(key, written, value):
    user_settings(f'{key} = "{written}"')
    assert config.value_of(config.load(None).or_raise().config, key) == value


def test_an_option_without_its_unit_is_refused_by_name(project):
    assert "--older-than: '30' has no unit" in project.run("prune", "--older-than", "30", code=2).stderr


def test_a_refused_setting_costs_none_of_the_others(project):
    user_settings('deadline = 30\non_error = "block"\nleave_alone = [1, 2]\n[capture]\nmax_file_size = "1 GiB"')
    project.settings('[capture]\nmax_file_size = 5\nexclude = ["secrets"]\nincude = []')
    loaded = config.load(project.root)
    assert (loaded.config.on_error, loaded.config.deadline, loaded.config.leave_alone) == ("block", 20, ())
    assert (loaded.config.capture.max_file_size, loaded.config.capture.exclude) == (1 << 30, ("secrets",))


@pytest.mark.parametrize("line", ["max_age = 31536000", "max_age = 365d", 'max_agee = "365d"'])
def test_with_refused_settings_hooks_warn_and_save_but_never_prune(project, monkeypatch, line):
    runs = []
    monkeypatch.setattr(retention, "run_if_due", lambda *arguments: runs.append(arguments))
    path, agent = user_settings(f"[retention]\n{line}"), Agent(project)
    warning = agent.prompt()["systemMessage"]
    assert str(path) in warning
    assert "none is pruned" in warning
    agent.write("a", "1")
    assert runs == []
    user_settings('[retention]\nmax_age = "365d"')
    assert project.files() == {"a"}
    agent.write("a", "2")
    assert runs


def test_a_max_age_of_centuries_keeps_everything(project):
    project.settings('[retention]\nmax_age = "999999d"')
    saved = project.save()
    with project.internals() as workspace:
        retention.enforce(workspace.store, workspace.limits)
    assert [checkpoint.id for checkpoint in project.store.list_checkpoints()] == [saved]
