import json
import os
import shlex
import shutil
from pathlib import Path

import pytest

from tests.cli.report.browser import in_a_browser
from tests.hosts.real.conftest import EXPLAIN, INSTALLED, assert_rolls_back, causes, dev_server, tool
from tests.support import ANSWERS, CHECKOUT, COMMAND, FLAGS, user_settings

pytestmark = pytest.mark.hosts

QUIET = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_TELEMETRY",
    "DISABLE_AUTOUPDATER",
    "DISABLE_ERROR_REPORTING",
)


def program(version="newest"):
    if version == "oldest":
        return INSTALLED / "node_modules/oldest-claude-code/cli.js"
    return sorted(INSTALLED.glob("node_modules/@anthropic-ai/claude-code-*/claude"))[0]


def variables_for(stage):
    return {"ANTHROPIC_BASE_URL": stage.url, "ANTHROPIC_API_KEY": "dummy", **dict.fromkeys(QUIET, "1")}


def run(stage, project, steps, *arguments, version="newest"):
    variables = variables_for(stage)
    if "bypassPermissions" in arguments:
        # As root it takes that mode only in a sandbox, which the stage is.
        variables["IS_SANDBOX"] = "1"
    return stage.run([program(version), *arguments], steps, project.root, variables)


def claude(stage, project, *steps, options=(), version="newest"):
    allowed = ["--permission-mode", "acceptEdits", "--allowedTools", "Bash,Read,Write,Edit"]
    return run(stage, project, steps, "-p", "do the task", *options, *allowed, version=version)


def bash(command):
    return {"tool": "Bash", "input": {"command": command}}


def write(path, content):
    return {"tool": "Write", "input": {"file_path": str(path), "content": content}}


def test_a_real_run_is_checkpointed_rolled_back_and_logged(stage, repo):
    repo.sh("echo KEY=1 > .env; chmod 600 .env; echo mine > notes.md")
    repo.run("install", "claude-code")
    before = repo.state()
    read = {"tool": "Read", "input": {"file_path": str(repo / "app.py")}}
    claude(stage, repo, read, write(repo / "new.py", "x = 1\n"), bash("rm .env notes.md; exit 3"))
    assert (repo / "new.py").exists()
    assert not (repo / ".env").exists()
    assert causes(repo) == [
        ("claude-code", *cause) for cause in (("before", "Write"), ("after", "Write"), ("after", "Bash"))
    ]
    assert_rolls_back(repo, before)
    assert "Paths: `.env`, `new.py`, `notes.md`" in repo.log


def test_the_plugin_folder_is_valid(stage, repo):
    run(stage, repo, [], "plugin", "validate", "--strict", CHECKOUT / "adapters/claude-code")


@pytest.mark.parametrize("also_installed", [False, True])
def test_the_plugin_records_each_call_once(stage, repo, also_installed):
    if also_installed:
        repo.run("install", "claude-code")
    claude(stage, repo, bash("rm app.py"), options=["--plugin-dir", CHECKOUT / "adapters/claude-code"])
    assert causes(repo) == [("claude-code", "before", "Bash"), ("claude-code", "after", "Bash")]
    with repo.database() as database:
        assert database.execute("SELECT (SELECT count(*) FROM calls), count(*) FROM turns").fetchone() == (1, 1)
    assert "rollback-hooks:undo" in stage.heard


def test_the_loop_closes(stage, repo):
    repo.run("install", "claude-code")
    claude(stage, repo, bash("rm app.py"))
    repo.run("undo", "--yes")
    claude(stage, repo, bash("touch early"), bash(EXPLAIN), bash("rm app.py"), options=["--continue"])
    assert "The user took back Bash(rm app.py)" in stage.heard
    assert "This command was run before" in stage.heard
    assert [(repo / name).exists() for name in ("early", "app.py")] == [False, True]
    claude(stage, repo)
    assert ANSWERS[2] in stage.heard


def test_the_agent_catches_its_own_loss_and_is_stopped_at_a_respelling(stage, repo):
    repo.write({".env": "KEY=1\n", "test.sh": "date +%N > report.txt", "fmt.sh": "echo >> app.py"})
    repo.run("install", "claude-code")
    routine = bash("sh fmt.sh"), bash("sh test.sh")
    the_command_given = {"tool": "Bash", "quote": {"command": r"anything else, with:\\n(.*? --yes)"}}
    claude(stage, repo, *routine, bash("rm .env"), the_command_given, bash(EXPLAIN))
    assert "This call deleted .env, which git cannot give back" in stage.heard
    assert repo.read(".env") == "KEY=1\n"
    assert [(entry.prompted, entry.pending, entry.lost) for entry in repo.store.list_regressions()] == [
        (False, False, (".env",))
    ]
    report, source = repo.read("report.txt"), repo.read("app.py")
    claude(stage, repo, *routine, bash("find . -name '.env*' -delete"))
    assert "This call would lose .env again" in stage.heard
    assert (repo.read(".env"), repo.read("app.py")) == ("KEY=1\n", source + "\n")
    assert repo.read("report.txt") != report


@pytest.mark.parametrize("version", ["oldest", "newest"])
def test_each_supported_version_keeps_the_user_s_rules_and_is_checkpointed(stage, repo, tmp_path, version):
    repo.write({"keep": "", ".claude/settings.local.json": '{"permissions": {"deny": ["Bash(rm keep)"]}}'})
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/claude").symlink_to(program(version))
    repo.run("install", "claude-code", env=os.environ | {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"})
    assert ("Interrupt" in repo.read(".claude/settings.local.json")) == (version == "newest")
    claude(stage, repo, bash("rm app.py"), bash("rm keep"), version=version)
    assert [(repo / name).exists() for name in ("app.py", "keep")] == [False, True]
    assert repo.json("undo", "--turn", "--yes")["changed"] == ["app.py"]


def test_the_oldest_version_runs_the_plugin_although_it_does_not_know_one_event(stage, repo, tmp_path):
    plugin = shutil.copytree(CHECKOUT / "adapters/claude-code", tmp_path / "it's a plugin")
    claude(stage, repo, bash("rm app.py"), options=["--plugin-dir", plugin], version="oldest")
    assert causes(repo) == [("claude-code", "before", "Bash"), ("claude-code", "after", "Bash")]


def test_a_marketplace_s_copy_of_the_old_plugin_is_named(stage, repo, tmp_path):
    market = tmp_path / "market"
    hooks = shutil.copytree(CHECKOUT / "adapters/claude-code", market / "plugin") / "hooks/hooks.json"
    old = {"type": "command", "command": "sh", "args": ["${CLAUDE_PLUGIN_ROOT}/hooks/forward.sh"]}
    hooks.write_text(json.dumps({"hooks": {"PreToolUse": [{"hooks": [old]}]}}))
    listing = {
        "name": "local",
        "owner": {"name": "test"},
        "plugins": [{"name": "rollback-hooks", "source": "./plugin"}],
    }
    (market / ".claude-plugin").mkdir()
    (market / ".claude-plugin/marketplace.json").write_text(json.dumps(listing))
    run(stage, repo, [], "plugin", "marketplace", "add", market)
    run(stage, repo, [], "plugin", "install", "rollback-hooks@local")
    assert "claude plugin update rollback-hooks@local" in repo.run("doctor", code=None).stdout


def test_one_turn_in_a_subagent_s_worktree_a_sibling_and_a_dotfile_is_one_undo(stage, app, lib, home):
    app.run("install", "claude-code")
    task = {"description": "tidy", "prompt": "tidy up", "isolation": "worktree", "run_in_background": False}
    steps = [{"tool": "Agent", "input": task}, bash("echo bad > app.py"), {"text": "tidied"}]
    steps += bash("rm -rf ../lib"), bash("echo bad > ~/.zshrc")
    facts = lib.sh("git log --format=%H; cat .env")
    run(stage, app, steps, "-p", "do the task", "--permission-mode", "bypassPermissions")
    (edited,) = app.root.glob(".claude/worktrees/*/app.py")

    def is_damaged():
        return [edited.read_text() == "bad\n", not (lib / ".env").exists(), (home / ".zshrc").read_text() == "bad\n"]

    assert is_damaged() == [True] * 3
    app.run("undo", "--turn", "--yes")
    assert (is_damaged(), lib.sh("git log --format=%H; cat .env")) == ([False] * 3, facts)
    app.run("redo", "--yes")
    assert is_damaged() == [True] * 3


@pytest.mark.parametrize("mode", ["acceptEdits", "bypassPermissions"])
def test_a_call_that_cannot_be_taken_back_waits_for_a_person(stage, app, home, mode):
    user_settings("[loose]\nmax_files = 1")
    app.run("install", "claude-code")
    run(
        stage,
        app,
        [bash("rm -r ~/notes"), bash("rm app.py")],
        "-p",
        "go",
        "--permission-mode",
        mode,
        "--allowedTools",
        "Bash",
    )
    assert [(home / name).exists() for name in ("notes/a.txt", "code/app/app.py")] == [True, False]
    assert "has not been saved: ~/notes" in stage.heard


def test_a_turn_is_undone_beside_a_dev_server(stage, repo, service):
    repo.run("install", "claude-code")
    with dev_server(repo) as (left_alone, logs_more):
        claude(
            stage, repo, bash("echo bad > app.py; python3 -c 'import time; time.sleep(1)'"), bash("git commit -qam bad")
        )
        claude(stage, repo, bash("python3 -c 'import time; time.sleep(1)'"), bash("cat app.py"))
        refusal = repo.run("undo", "--turn", "--git", "--yes", code=4).stderr
        assert [text in refusal for text in ("time.sleep", *left_alone)] == [True] * 3, refusal
        result = repo.json("undo", "--turn", refusal.split()[-2], "--git", "--yes")
        assert (result["changed"], repo.sh("git log --format=%s -1")) == (["app.py"], "ignore")
        assert [text in " ".join(result["warnings"]) for text in left_alone] == [True] * 2
        assert logs_more()


def test_it_goes_on_being_checkpointed_after_git_clean_takes_the_hooks(stage, repo, service):
    repo.run("install", "claude-code")
    claude(stage, repo, bash("git clean -fdx; sleep 5"), bash("echo first > app.py"))
    assert "they have been put back" in stage.heard
    claude(stage, repo, bash("echo second > app.py"))
    assert [version["command"] for version in repo.json("history", "app.py")][:2] == [
        "echo second > app.py",
        "echo first > app.py",
    ]


def typed(stage, repo, prompt, *options):
    """What the mod prints, or in a folder whose mod is not trusted yet, what the model is to pass on."""
    return run(stage, repo, [], "-p", prompt, *options).stdout + stage.heard


@pytest.mark.parametrize("scope", [(), ("--user",)])
def test_undo_in_the_chat_takes_back_that_chat_s_last_turn(stage, repo, scope):
    mine, other = (f"{digit * 8}-0000-4000-8000-000000000000" for digit in "12")
    repo.write({".env": "KEY=1\n"})
    repo.run("install", "claude-code", *scope)
    claude(stage, repo, bash("git clean -fdxq"), options=["--session-id", mine])
    assert "rollback-hooks: Take back file changes" in stage.heard
    claude(stage, repo, bash("touch theirs"), options=["--session-id", other])
    said = typed(stage, repo, "/undo it ate `touch ran` my $(touch ran) key", "--resume", mine)
    assert [(repo / name).exists() for name in (".env", "theirs", "ran")] == [True, True, False]
    assert "Took back the turn" in said
    assert [entry.reason for entry in repo.store.list_regressions()] == ["it ate `touch ran` my $(touch ran) key"]
    assert "There is nothing to undo" in typed(stage, repo, "/undo")
    assert (repo / "theirs").exists()


def test_undo_in_the_chat_leaves_the_good_turn_before_a_database_client_alone(stage, repo):
    repo.run("install", "claude-code")
    claude(stage, repo, bash("echo good > feature.py"))
    claude(stage, repo, bash("psql --host /nonexistent -c 'DROP TABLE orders'"), options=["--continue"])
    run(stage, repo, [], "-p", "/undo", "--continue")
    assert repo.read("feature.py") == "good\n"
    assert "DROP TABLE orders'), which may have changed what no checkpoint holds" in stage.heard


def test_the_agent_loads_our_skill_and_takes_back_the_turn_before(stage, repo):
    repo.run("install", "claude-code")
    claude(stage, repo, bash("echo bad > app.py"))
    undo = bash(shlex.join([COMMAND, "undo", "--turn", "--yes", *FLAGS]))
    steps = tool("Skill", skill="rollback-hooks"), bash(f"{COMMAND} turns"), undo
    claude(stage, repo, *steps, options=["--continue", "--allowedTools", "Skill"])
    assert ("Take the narrowest" in stage.heard, repo.read("app.py")) == (True, "print('hello')\n")


def test_undo_in_the_chat_of_the_oldest_version(stage, repo):
    repo.run("install", "claude-code")
    claude(stage, repo, bash("rm app.py"), version="oldest")
    run(stage, repo, [], "-p", "/undo", "--continue", version="oldest")
    assert (repo / "app.py").exists()


def test_the_report_of_a_session_with_a_killed_call_and_a_pruned_store(stage, repo):
    repo.run("install", "claude-code")
    claude(stage, repo, bash("echo 1 > first"), bash("echo 2 > second"))
    repo.run("prune", "--keep-last", "1", "--yes")
    claude(stage, repo, bash("rm app.py"))
    repo.run("undo", "--turn", "--yes", *FLAGS)
    allowed = ["--permission-mode", "acceptEdits", "--allowedTools", "Bash"]
    steps = [bash("touch half; sh -c 'kill -9 $CLAUDE_PID'; sleep 1")]
    stage.run([program(), "-p", "go on", *allowed], steps, repo.root, variables_for(stage), code=None)
    repo.run("report", "--output", "../report.html")
    with in_a_browser(repo / "../report.html") as page:
        assert {"rm app.py", "do the task"} <= set(page.locator(".entry .command, .entry .prompt").all_inner_texts())
        steps = page.locator(".steps > li[id]").all_text_contents()
        assert ["has not ended" in steps[0], "half" in steps[0], "have been pruned" in steps[-1]] == [True] * 3
        assert "changed nothing" not in page.text_content("body")


def test_the_repository_is_a_marketplace_whose_plugin_records_calls(stage, repo):
    run(stage, repo, [], "plugin", "validate", "--strict", CHECKOUT)
    run(stage, repo, [], "plugin", "marketplace", "add", CHECKOUT)
    run(stage, repo, [], "plugin", "install", "rollback-hooks@rollback-hooks")
    claude(stage, repo, bash("rm app.py"))
    assert repo.json("undo", "--turn", "--yes")["changed"] == ["app.py"]
    assert repo.json("doctor", env=os.environ | {"PATH": f"{Path(COMMAND).parent}:/usr/bin:/bin"})["protected"]
