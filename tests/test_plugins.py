"""Third-party plugins, found by entry point as pip would install them."""

import json
import textwrap

import pytest

from tests.support import ANSWERS, NOT_ROOT, Agent, denial, user_settings


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    site = tmp_path / "site"
    monkeypatch.setenv("PYTHONPATH", str(site))

    def install(name, source):
        (info := site / f"{name}-1.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[rollback_hooks]\n{name} = {name}\n")
        (site / f"{name}.py").write_text("from rollback_hooks import *\n" + textwrap.dedent(source))

    return install


def before_tool(project):
    payload = Agent(project).payload(
        "PreToolUse", tool_name="Bash", tool_input={"command": "rm -rf x"}, tool_use_id="1"
    )
    return json.loads(project.run("hook", "claude-code", input=json.dumps(payload)).stdout or "{}")


@pytest.mark.parametrize(
    "source",
    [
        "import nothing_of_that_name",
        "raise SystemExit(2)",
        "@hookimpl\ndef befor_tool(event): pass",
        "@hookimpl\ndef before_tool(evnt): pass",
        "@hookimpl(tryfirst=True)\ndef before_tool(event): print('noise'); raise ValueError('no')",
        "@hookimpl(wrapper=True)\ndef before_tool(event): raise ValueError('no'); yield",
        "@hookimpl\ndef checkpoint_created(checkpoint): raise SystemExit(2)",
    ],
)
def test_a_broken_plugin_is_reported_and_costs_no_checkpoint(repo, plugin, source):
    user_settings('on_error = "block"')
    plugin("broken", source)
    plugin("sound", "@hookimpl\ndef before_tool(event): return Decision(context='still here')")
    reply = before_tool(repo)
    assert "plugin broken" in reply["systemMessage"]
    assert reply["hookSpecificOutput"] == {"hookEventName": "PreToolUse", "additionalContext": "still here"}
    assert [each["phase"] for each in repo.json("list")] == ["before"]


def test_a_plugin_denies_a_call_unless_it_is_disabled(repo, plugin):
    plugin("guard", "@hookimpl\ndef before_tool(event): return Decision(deny=f'not {event.command}')")
    assert denial(before_tool(repo)) == "not rm -rf x"
    user_settings('[plugins]\ndisable = ["guard"]')
    assert before_tool(repo) == {}


def test_a_plugin_vetoes_a_rollback(repo, plugin):
    plugin("veto", "@hookimpl\ndef before_rollback(plan): return Decision(deny=f'hands off {plan.changes[0].path}')")
    saved = repo.save()
    repo.write({"app.py": "edited"})
    assert "hands off app.py" in repo.run("rollback", saved, *ANSWERS, code=4).stderr
    assert repo.read("app.py") == "edited"


def test_a_folder_that_turns_unwritable_during_a_restore_gives_an_exact_list(repo, plugin):
    plugin("seal", "@hookimpl\ndef before_rollback(store): (store.workspace / 'src').chmod(0o555)")
    saved = repo.save()
    repo.write({"app.py": "edited", "src/lib.py": "edited", "src/new.py": ""})
    result = repo.json("rollback", saved, *ANSWERS, code=3, prefix=NOT_ROOT)
    assert result["changed"] == ["app.py"]
    assert [each["path"] for each in result["skipped"]] == ["src/lib.py", "src/new.py"]
    assert f"Rolled back to {saved} in part." in repo.log


def test_an_edit_made_after_the_safety_checkpoint_is_not_overwritten(repo, plugin):
    plugin("late", "@hookimpl\ndef before_rollback(store): (store.workspace / 'app.py').write_text('typed!')")
    saved = repo.save()
    repo.write({"app.py": "edited"})
    assert [each["reason"] for each in repo.json("revert", saved, "--yes", code=3)["skipped"]] == ["changed"]
    assert repo.read("app.py") == "typed!"
