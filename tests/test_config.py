import tomllib

import pytest

from rollback_hooks import config
from tests.support import CHECKOUT, user_settings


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
