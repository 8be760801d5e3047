"""Around an opaque call, a short list in the home folder is saved, and keys and the entries at its top are watched."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from rollback_hooks.base.model.own_files import LOG
from rollback_hooks.base.system.locations import LOOSE
from tests.support import FLAGS, Agent, Project, alarm, describe, heed, user_settings

KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nb3BlbnNzaC1rZXktdjEAAAAABG5vbmU\n"
MEMORY = ".claude/projects/-code-app/memory/MEMORY.md"
FILES = {
    ".claude/CLAUDE.md": "Be brief.\n",
    ".claude/skills/mine/SKILL.md": "my skill\n",
    MEMORY: "one fact\n",
    ".codex/config.toml": "model = 'a'\n",
    ".openclaw/openclaw.json": json.dumps({"gateway": {"port": 1, "mode": "local"}}, indent=2),
    ".openclaw/workspace/SOUL.md": "who I am\n",
    ".openclaw/workspace/memory/day.md": "what happened\n",
    ".ssh/id_ed25519": KEY,
    ".ssh/known_hosts": "one\n",
    ".aws/credentials": "[default]\naws_secret_access_key = wJalrXUtnFEMI\n",
    ".bash_history": "ls\n" * 50,
    "Documents/thesis.txt": "years of work\n",
}


@pytest.fixture
def agent(app, home):
    Project(home).write(FILES)
    agent = Agent(app)
    agent.prompt()
    return agent


def hidden(agent, script):
    """Run a script in the home folder, as a program does of which nothing can be read."""
    with agent.calling("Bash", {"command": "make tidy"}):
        agent.project.sh(f"cd; {script}")
    return agent.said | agent.said_after


@pytest.mark.parametrize(
    ("script", "named"),
    [
        (": > .zshrc", "~/.zshrc"),
        ("rm .gitconfig .codex/config.toml", "~/.codex/config.toml"),
        ("rm -r .claude/skills", "~/.claude/skills"),
        (f"rm {MEMORY}", "MEMORY.md"),
        ("rm -r .openclaw/workspace", "~/.openclaw/workspace"),
        ("sed -i s/1/2/ .openclaw/openclaw.json", None),
        ("echo 'export PATH=/x' >> .zshrc", None),
        ("chmod 666 .zshrc", None),
    ],
)
def test_a_listed_file_comes_back(agent, home, script, named):
    before = describe(home)
    said = hidden(agent, script)
    assert (named in alarm(said)[0]) if named else said == {}
    after = describe(home)
    agent.project.run("undo", "--turn", "--yes")
    assert describe(home) == before
    agent.project.run("redo", "--yes")
    assert describe(home) == after


def test_the_alarm_s_command_brings_back_the_version_from_just_before(agent, home):
    hidden(agent, "true")
    (home / ".zshrc").write_text("edited by hand\n")
    hidden(agent, "rm .zshrc")
    heed(agent)
    assert (home / ".zshrc").read_text() == "edited by hand\n"


def test_a_dotfile_that_is_a_link_is_saved_where_it_lies(agent, home):
    agent.project.sh("cd; mkdir dotfiles; mv .zshrc dotfiles/zshrc; ln -s dotfiles/zshrc .zshrc")
    hidden(agent, ": > .zshrc")
    agent.project.run("undo", "--turn", "--yes")
    assert ((home / ".zshrc").is_symlink(), (home / ".zshrc").read_text()) == (True, "precious\n")


def test_a_call_that_also_names_a_loose_file_is_undone_whole(agent, home):
    before = describe(home)
    with agent.calling("Bash", {"command": "echo x > ~/notes/a.txt; make tidy"}):
        agent.project.sh("cd; echo x > notes/a.txt; : > .zshrc")
    agent.project.run("undo", "--call", "--yes")
    assert describe(home) == before


def test_routine_writes_raise_no_alarm_and_stay(agent, home):
    said = hidden(
        agent,
        f"""echo more >> {MEMORY}; echo today > .openclaw/workspace/memory/new.md; echo two >> .ssh/known_hosts
        echo ls > .bash_history; mkdir .cache made; mv Documents Papers; mv notes Papers; touch code/app/made""",
    )
    assert (said, hidden(agent, "rmdir .cache made")) == ({}, {})
    assert agent.project.json("undo", "--turn", "--yes")["changed"] == ["made"]
    assert (home / MEMORY).read_text() == "one fact\nmore\n"


@pytest.mark.parametrize(
    ("script", "said", "lost"),
    [
        ("rm -r Documents", "destroyed ~/Documents", "Documents"),
        ("rm Documents/*", "emptied ~/Documents", "Documents"),
        ("rm -r .ssh", "destroyed ~/.ssh", ".ssh"),
        ("echo other > .ssh/id_ed25519", "changed ~/.ssh/id_ed25519", ".ssh/id_ed25519"),
        ("rm .aws/credentials", "destroyed ~/.aws/credentials", ".aws/credentials"),
    ],
)
def test_what_is_only_watched_is_named_at_once_and_by_the_undo(agent, home, script, said, lost):
    told = hidden(agent, f"touch code/app/made; {script}")["systemMessage"]
    assert f"{said}, which no checkpoint holds" in told
    result = agent.project.json("undo", "--turn", "--yes", code=3)
    assert (result["changed"], [each["path"] for each in result["lost"]]) == (["made"], [str(home / lost)])


def test_what_the_person_edits_during_a_test_run_stays(agent, home):
    with agent.calling("Bash", {"command": "pytest"}):
        agent.project.sh("touch made; cd; echo mine >> .zshrc; echo Host a >> .ssh/config; rm .claude/CLAUDE.md")
    assert "The agent, or something else meanwhile, deleted ~/.claude/CLAUDE.md" in alarm(agent.said_after)[0]
    agent.project.run("undo", "--turn", "--yes")
    assert ((home / ".zshrc").read_text(), (home / ".claude/CLAUDE.md").exists()) == ("precious\nmine\n", True)


def test_the_alarm_s_command_brings_back_only_what_it_names(agent, home):
    agent.project.write({"only.csv": "a,b\n"})
    hidden(agent, "rm code/app/only.csv; echo mine >> .zshrc")
    heed(agent)
    assert (agent.project.read("only.csv"), (home / ".zshrc").read_text()) == ("a,b\n", "precious\nmine\n")


def test_an_older_copy_of_what_was_only_watched_is_named_with_its_command(agent, lib, home):
    lib.save()
    before = describe(home)
    agent.bash(f"{sys.executable} -c pass ~/notes")
    told = hidden(agent, "rm -rf notes code/lib")["systemMessage"]
    assert ("no checkpoint holds" in told, "Only a checkpoint" in agent.project.run("turns").stdout) == (False, False)
    assert "revert latest --git" in agent.project.run("undo", "--turn", "--yes", code=None).stdout + told
    for advice in told.splitlines()[1:]:
        agent.project.follow(advice)
    assert describe(home) == before


def test_no_key_is_copied_even_where_a_call_mentions_it(agent, home):
    Project(home).write({"Downloads/id_rsa": KEY, ".vault-token": "hvs.a"})
    agent.bash(f"{sys.executable} -c pass ~/.ssh/id_ed25519 ~/.aws ~/.claude ~/notes ~/Downloads ~/.vault-token")
    hidden(agent, ": > .zshrc")
    with agent.project.internals() as workspace:
        store = workspace.pool.loose().store
        rows = store.database.rows("SELECT tree FROM checkpoints")
        saved = {LOOSE / path for (tree,) in rows for path, _ in store.trees.walk(tree)}
    assert {home / "notes/a.txt", home / ".zshrc"} <= saved
    assert not [path for path in saved if {".ssh", ".aws", "id_rsa", ".vault-token"} & set(path.parts)]


def test_only_the_user_s_own_settings_extend_the_lists(agent, home):
    Project(home).write({".config/tool/rc": "a\n", ".config/vault/token": "b\n"})
    lists = '[home]\nsave = ["~/.config/*"]\nwatch = ["~/.config/vault"]\n'
    agent.project.settings(lists)
    assert "tool/rc" not in json.dumps(hidden(agent, ": > .config/tool/rc"))
    user_settings(lists)
    Project(home).write({".config/tool/rc": "a\n"})
    agent.prompt()
    hidden(agent, "rm .config/tool/rc .config/vault/token")
    result = agent.project.json("undo", "--turn", "--yes", code=3)
    assert ([Path(path).name for path in result["changed"]], len(result["lost"])) == (["rc"], 1)


def test_the_default_profile_of_ops_state_holds_the_same_files(agent, home):
    Project(home).write({f".openclaw/workspace/{LOG}": "# Regressions\n"})
    agent.project.run("state", "init")
    printed = agent.project.run("state", "checkpoint", "--dry-run").stdout
    names = (".zshrc", "CLAUDE.md", "SOUL.md", "id_ed25519", "regressions.md")
    assert [name for name in names if name in printed] == [".zshrc", "CLAUDE.md", "SOUL.md"]


@pytest.mark.parametrize("command", ["make tidy", "echo x > ~/notes/a.txt; make tidy"])
def test_a_call_that_was_cut_off_is_undone_from_a_terminal(agent, home, command):
    before = describe(home)
    agent.begin("Bash", {"command": command})
    agent.project.sh(": > ~/.zshrc")
    agent.project.run("undo", "--turn", "--yes")
    assert ("systemMessage" in agent.prompt(), describe(home)) == (False, before)


def test_an_undo_is_not_the_work_of_the_call_that_runs_it(agent, home):
    hidden(agent, "echo more >> .zshrc")
    agent.bash(f"rollback-hooks undo --call --yes {shlex.join(FLAGS)} && make")
    assert ((home / ".zshrc").read_text(), "systemMessage" in agent.said_after) == ("precious\n", False)
    agent.project.run("undo", "--turn", "--yes", code=None)
    assert (home / ".zshrc").read_text() == "precious\n"
