"""An agent's call does not end the protection in silence."""

import json

import pytest

from rollback_hooks.hooks.service import client
from tests.support import Agent, InstalledAgent, Project, context, wait_for

LOCAL = ".claude/settings.local.json"


@pytest.fixture
def agent(repo):
    return InstalledAgent(repo)


def hooks_in(file):
    return json.loads(file.read_text()).get("hooks") if file.exists() else None


@pytest.mark.parametrize("host", ["claude-code", "codex", "gemini"])
def test_git_passes_over_the_hooks_until_they_are_uninstalled(repo, host):
    repo.write({".git/info/exclude": "mine\n"})
    (path,) = repo.json("install", host)[0]["paths"]
    repo.sh("touch junk; git stash -uq; git clean -fdq; git add -A")
    assert (repo.sh("git status --porcelain"), (repo / path).exists()) == ("", True)
    repo.run("uninstall", host)
    assert repo.read(".git/info/exclude") == "mine\n"


def test_an_uninstall_in_one_worktree_leaves_the_other_s_hooks_hidden(repo, worktree):
    for project in (repo, worktree):
        project.run("install", "gemini")
    worktree.run("uninstall", "gemini")
    assert repo.sh("git status --porcelain") == ""


@pytest.mark.parametrize(
    "command",
    ["git clean -fdx", "git stash -a", "rm -rf .claude", f"echo {{}} > {LOCAL}", f": > {LOCAL}", "mv .claude old"],
)
def test_without_the_service_the_end_of_the_call_puts_them_back(repo, agent, command):
    hooks = hooks_in(repo / LOCAL)
    agent.bash(command)
    assert hooks_in(repo / LOCAL) == hooks
    assert "they have been put back" in agent.said_after["systemMessage"]
    assert "they have been put back" in context(agent.said_after)
    agent.bash("touch more")
    assert agent.said_after == {}


def test_the_service_puts_them_back_while_the_call_runs(repo, service, agent):
    hooks = hooks_in(repo / LOCAL)
    agent.bash("true")
    wait_for(client.all_served)
    with agent.calling("Bash", {"command": "sh clean.sh"}):
        for _ in range(2):
            repo.sh("git clean -fdxq")
            wait_for(lambda: hooks_in(repo / LOCAL) == hooks)
    assert context(agent.said_after).count("they have been put back") == 1


def test_what_the_agent_wrote_stays_beside_them(repo, agent):
    hooks = hooks_in(repo / LOCAL)
    agent.write(LOCAL, '{"model": "opus"}')
    assert json.loads(repo.read(LOCAL)) == {"model": "opus", "hooks": hooks}


def test_the_rest_of_the_file_is_named_and_an_undo_brings_it_back(repo):
    repo.write({LOCAL: '{"permissions": {"deny": ["Bash(rm *)"]}}'})
    agent = InstalledAgent(repo)
    whole = repo.read(LOCAL)
    agent.bash("git clean -fdx")
    assert "The rest of that file is gone" in agent.said_after["systemMessage"]
    repo.run("undo", "--call", "--yes")
    assert repo.read(LOCAL) == whole


def test_the_user_s_hooks_are_kept_too(repo, home, agent):
    repo.run("install", "claude-code", "--user")
    hooks = hooks_in(home / ".claude/settings.json")
    agent.bash("rm ~/.claude/settings.json")
    assert hooks_in(home / ".claude/settings.json") == hooks


@pytest.mark.parametrize("with_the_service", [False, True])
@pytest.mark.parametrize("way", ["uninstall in a call", "between calls", "during a call that only looks"])
def test_a_removal_on_purpose_stands(repo, request, way, with_the_service):
    if with_the_service:
        request.getfixturevalue("service")
    agent = InstalledAgent(repo)
    agent.bash("touch first")
    if way == "uninstall in a call":
        agent.bash("rollback-hooks uninstall claude-code; sleep 0.3")
    elif way == "between calls":
        (repo / LOCAL).unlink()
    else:
        with agent.calling("Bash", {"command": "ls"}):
            (repo / LOCAL).unlink()
    agent.bash("sh -c 'sleep 0.3' > out; python3 -c pass")
    assert (hooks_in(repo / LOCAL), agent.said_after) == (None, {})


def test_where_they_cannot_be_put_back_the_end_of_protection_is_said(repo, agent):
    agent.bash(f"echo '{{ broken' > {LOCAL}")
    said = agent.said_after["systemMessage"]
    assert ("protection has ended" in said, "install claude-code" in said) == (True, True)
    assert repo.read(LOCAL) == "{ broken\n"


def test_a_file_that_git_tracks_is_not_changed_under_git(repo):
    repo.write({LOCAL: "{}"})
    repo.sh("git add -A && git commit -qm settings")
    assert "Do not commit them" in repo.run("install", "claude-code").stdout
    agent = InstalledAgent(repo)
    agent.bash("git stash")
    assert "install claude-code --user" in agent.said_after["systemMessage"]
    repo.sh("git stash pop")
    assert hooks_in(repo / LOCAL)


def test_the_end_of_protection_is_foretold_where_it_could_not_be_told_later(repo):
    repo.sh("mkdir .claude; echo {} > .claude/settings.local.json; git add -A; git commit -qm settings")
    agent = InstalledAgent(repo)
    agent.begin("Bash", {"command": "git stash; make; git stash pop"})
    assert "protection ends" in context(agent.said)
    assert "Git tracks its hooks" in repo.run("doctor").stdout


@pytest.mark.parametrize("file", [LOCAL, ".claude/settings.json"])
def test_a_call_that_turns_hooks_off_is_told(repo, agent, file):
    values = json.loads(repo.read(LOCAL)) if file == LOCAL else {}
    agent.write(file, json.dumps(values | {"disableAllHooks": True}))
    assert f"protection ends. {repo / file} has disableAllHooks" in agent.said_after["systemMessage"]


@pytest.mark.parametrize(
    "command",
    [
        "mv .claude ../kept; sleep 0.4; mv ../kept .claude",
        f"cp {LOCAL} ../kept; rm {LOCAL}; sleep 0.4; ln -s ../../kept {LOCAL}",
    ],
)
def test_they_are_not_put_in_the_way_of_a_call_that_replaces_them(repo, service, agent, command):
    agent.bash("true")
    wait_for(client.all_served)
    agent.bash(command)
    assert (agent.ran.stderr, repo.sh("ls -A .claude").split()) == ("", ["commands", "settings.local.json", "skills"])


def test_a_link_into_a_repository_of_dotfiles_is_not_changed_under_git(repo, home):
    repo.sh("echo {} > mine.json; git add -A; git commit -qm mine")
    repo.sh("mkdir ~/.claude; ln -s $PWD/mine.json ~/.claude/settings.json")
    repo.run("install", "claude-code", "--user")
    Agent(repo).bash("git stash")
    repo.sh("git stash pop")
    assert hooks_in(home / ".claude/settings.json")


def test_a_clean_that_goes_on_in_the_background_is_mended_and_told_with_the_next_call(repo, service, agent):
    agent.bash("true")
    wait_for(client.all_served)
    with agent.calling("Bash", {"command": "(sleep 1; git clean -fdx) &"}):
        pass
    repo.sh("git clean -fdxq")
    wait_for(lambda: hooks_in(repo / LOCAL))
    agent.bash("ls")
    assert "A command took the hooks" in context(agent.said_after)


@pytest.mark.parametrize("is_saved", [True, False])
def test_an_undo_is_promised_only_for_a_file_that_was_saved(repo, home, is_saved):
    # A file of over a megabyte is saved only if the script spells out its path.
    settings = json.dumps({"model": "opus", "note": "x" * 1_100_000})
    script = "rm ~/.claude/settings.json" if is_saved else "rm $HOME/$(echo nosj.sgnittes/edualc. | rev)"
    Project(home).write({".claude/settings.json": settings})
    repo.write({"tidy.sh": script})
    repo.run("install", "claude-code", "--user")
    (agent := Agent(repo)).bash("sh tidy.sh")
    said = agent.said_after["systemMessage"]
    assert ("The rest of that file is gone" in said, "undo --call` brings it back" in said) == (True, is_saved)
    repo.run("undo", "--call", "--yes", code=None)
    assert ("opus" in (home / ".claude/settings.json").read_text()) == is_saved


def test_a_linked_folder_of_settings_is_hidden_from_git_too(repo):
    repo.sh("mkdir -p tools/claude; ln -s tools/claude .claude; git add -A; git commit -qm link")
    repo.run("install", "claude-code")
    assert repo.sh("git status --porcelain") == ""
