"""Third-party plugins, found by entry point as pip would install them."""

import json
import os
import textwrap

import pytest

from tests.support import ANSWERS, COMMAND, FLAGS, NOT_ROOT, Agent, context, denial, user_settings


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


def before_tool(project, **options):
    payload = Agent(project).payload(
        "PreToolUse", tool_name="Bash", tool_input={"command": "rm -rf x"}, tool_use_id="1"
    )
    return json.loads(project.run("hook", "claude-code", input=json.dumps(payload), **options).stdout or "{}")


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


def break_a_file(repo):
    agent = Agent(repo)
    agent.prompt()
    agent.bash("echo bad > app.py")
    return agent


@pytest.mark.parametrize("hook", ["checkpoint_created", "before_rollback", "after_rollback"])
def test_a_plugin_may_use_its_store_and_our_command_in_a_restore_and_is_called_once(repo, plugin, tmp_path, hook):
    agent = break_a_file(repo)
    repo.write({"unsaved": ""})
    plugin(
        "busy",
        f"""
        import subprocess
        @hookimpl
        def {hook}(store):
            open({str(tmp_path / "calls")!r}, "a").write("x")
            store.list_checkpoints()
            store.append_op("plugin.was-here")
            subprocess.run([{COMMAND!r}, "status"], cwd=store.workspace, timeout=60, check=True, capture_output=True)
            return Decision(context="RESTART THE SERVER")
        """,
    )
    assert repo.run("undo", "--call", "--yes", *FLAGS).stderr == ""
    assert (repo.read("app.py"), (tmp_path / "calls").read_text()) == ("print('hello')\n", "x")
    told = context(agent.prompt())
    assert (told.count("RESTART THE SERVER"), told.count("A rollback took place")) == (1, 1)


def test_a_plugin_hears_of_a_restore_whose_process_died_while_telling_it(repo, plugin, tmp_path):
    break_a_file(repo)
    plugin(
        "fragile",
        f"""
        import os
        @hookimpl
        def after_rollback(result):
            with open({str(tmp_path / "heard")!r}, "a") as heard:
                print(result.regression.number, file=heard)
            if "DIE" in os.environ:
                os._exit(9)
        """,
    )
    repo.run("undo", "--yes", env=os.environ | {"DIE": "1"}, code=9)
    for _ in range(2):
        repo.run("list")
    assert (tmp_path / "heard").read_text() == "1\n1\n"
    assert list(repo.store.path.glob("announcing-*")) == []


def test_a_plugin_is_asked_again_if_the_plan_has_changed_by_the_time_it_agreed(repo, plugin, tmp_path):
    saved = repo.save()
    repo.write({"app.py": "bad"})
    plugin(
        "meddler",
        f"""
        @hookimpl
        def before_rollback(plan, store):
            print([change.path for change in plan.changes], file=open({str(tmp_path / "plans")!r}, "a"))
            (store.workspace / "new").touch()
            store.create_checkpoint()
        """,
    )
    assert repo.json("revert", saved, "--yes")["changed"] == ["app.py", "new"]
    assert (tmp_path / "plans").read_text() == "['app.py']\n['app.py', 'new']\n"


GUARD = "@hookimpl\ndef before_tool(event): return Decision(deny='never')"


@pytest.mark.parametrize("fault", ["read-only", "corrupt"])
def test_a_denial_survives_a_fault_of_the_store(repo, plugin, fault):
    plugin("guard", GUARD)
    repo.run("checkpoint")
    repo.sh(f"cd {repo.store.path}; " + ("chmod -R a-w ." if fault == "read-only" else "echo junk > store.sqlite"))
    reply = before_tool(repo, prefix=NOT_ROOT)
    assert (denial(reply), "store" in reply["systemMessage"]) == ("never", True)


@pytest.mark.parametrize("with_service", [False, True])
def test_a_denial_survives_a_store_that_stays_locked(repo, plugin, request, with_service):
    plugin("guard", GUARD)
    user_settings('deadline = "0.5s"')
    if with_service:
        request.getfixturevalue("service")
        repo.run("daemon", "start")
    with repo.internals() as workspace, workspace.store.lock():
        reply = before_tool(repo)
    assert (denial(reply), "deadline" in reply["systemMessage"]) == ("never", True)


def test_a_wrapper_wraps_only_its_own_plugin(repo, plugin):
    plugin("guard", GUARD)
    plugin(
        "wrapper",
        """
        @hookimpl
        def before_tool(): return Decision(warning="inner")
        @hookimpl(wrapper=True, specname="before_tool")
        def around():
            (inner,) = yield
            return [Decision(warning=f"saw {inner.warning}")]
        """,
    )
    reply = before_tool(repo)
    assert (denial(reply), reply["systemMessage"]) == ("never", "rollback-hooks: saw inner")


def test_a_plugin_remembers_and_saves_through_its_session(repo, plugin):
    plugin(
        "formatter",
        """
        @hookimpl
        def before_tool(session, store):
            if session.first_time("formatter: greeted"):
                (store.workspace / "formatted").touch()
                agent = session.create_checkpoint().checkpoint.agent
                return Decision(context=f"{agent} {store.get_setting('deadline')}")
        """,
    )
    assert [context(before_tool(repo)) for _ in range(2)] == ["claude-code 20.0", ""]
    assert "formatted" in repo.files()


def test_a_denial_survives_another_plugin_that_hangs(repo, plugin):
    plugin("guard", GUARD)
    plugin("slow", "@hookimpl(tryfirst=True)\ndef before_tool(): __import__('time').sleep(600)")
    user_settings('deadline = "1s"')
    assert denial(before_tool(repo)) == "never"


@pytest.mark.parametrize("event", ["before_tool", "turn_ended"])
def test_a_denial_survives_plugins_that_wait_for_a_locked_store(repo, plugin, event):
    for name in ("a", "z"):
        plugin(name, f"@hookimpl\ndef {event}(session): session.first_time('x')")
    plugin("guard", GUARD.replace("before_tool", event))
    user_settings('deadline = "0.5s"')
    with repo.internals() as workspace, workspace.store.lock():
        reply = repo.run("hook", "generic", input=json.dumps({"event": event})).stdout
    assert json.loads(reply)["deny"] == "never"


def test_a_plugin_asks_the_person_and_hears_of_a_call_in_several_roots_once(repo, plugin, tmp_path):
    plugin(
        "asker", f"@hookimpl\ndef before_tool(): open('{tmp_path}/calls', 'a').write('x'); return Decision(ask='sure?')"
    )
    event = {"event": "before_tool", "command": "touch a ~/b"}
    replies = [
        json.loads(repo.run("hook", "generic", input=json.dumps(each)).stdout)
        for each in (event, event | {"can_ask": True})
    ]
    assert (replies[0]["deny"].startswith("sure?"), replies[1]) == (True, {"ask": "rollback-hooks: sure?"})
    assert (tmp_path / "calls").read_text() == "xx"
