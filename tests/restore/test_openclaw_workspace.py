"""In an OpenClaw workspace, a rollback takes back the mistake and not the day, and brings back the config."""

import stat

import pytest

from tests.support import ANSWERS, EXPLAINED, Agent, Project, context

CONFIG = "// Mine\n{channels: {$include: './channels.json5'}}\n"
CHANNELS = "{telegram: {botToken: 'my-own-token'}}\n"


@pytest.fixture
def state(home):
    (made := Project(home / ".openclaw")).write({"openclaw.json": CONFIG, "channels.json5": CHANNELS})
    (made / "channels.json5").chmod(0o600)
    return made


@pytest.fixture
def workspace(state):
    with Project(state / "workspace") as made:
        made.write({"notes.md": "good", "MEMORY.md": "old", "memory/monday.md": "monday"})
        made.sh("git init -q; git add -A; git commit -qm first")
        yield made


def checkpoint(project):
    return project.script("checkpoint.sh").stdout.split()[-1]


@pytest.mark.parametrize("target", ["a checkpoint", "a commit", "one step"])
def test_missing_memory_comes_back_and_the_rest_of_it_stays_until_it_is_named(workspace, target):
    saved = workspace.sh("git rev-parse HEAD") if target == "a commit" else checkpoint(workspace)
    workspace.write({"notes.md": "bad", "MEMORY.md": "new", "memory/today.md": "dentist"})
    workspace.sh("rm memory/monday.md")
    result = workspace.store.undo() if target == "one step" else workspace.revert(saved)
    assert (result.changed, result.skipped) == (["memory/monday.md", "notes.md"], [])
    assert (workspace.read("MEMORY.md"), workspace.read("memory/today.md")) == ("new", "dentist")
    advice = next(each for each in result.warnings if "MEMORY.md" in each)
    workspace.sh(advice.rpartition("run: ")[2]) if target == "a commit" else workspace.follow(advice)
    assert workspace.read("MEMORY.md") == "old"


def test_elsewhere_a_folder_named_memory_is_ordinary(repo, state):
    saved = repo.save()
    repo.write({"memory/cache.py": ""})
    state.write({"openclaw.json": "{}"})
    assert repo.revert(saved).changed == ["memory/cache.py"]


@pytest.mark.parametrize("known_by", ["its files", "the config"])
def test_another_agent_s_workspace_stays_without_any_hook(workspace, state, known_by):
    agents = "{agents: {defaults: {workspace: '~/.openclaw/workspace'}, entries: {social: {}}}}"
    workspace.write({"social/SOUL.md": "", "social/MEMORY.md": ""}) if known_by == "its files" else state.write(
        {"openclaw.json": agents}
    )
    saved = checkpoint(workspace)
    workspace.write({"notes.md": "bad", "social/plan.md": "theirs"})
    state.write({"openclaw.json": "{broken"})
    assert "another agent's workspace" in workspace.script("rollback.sh", saved, *ANSWERS).stdout
    assert (workspace.read("notes.md"), workspace.read("social/plan.md")) == ("good", "theirs")


def test_every_chat_whose_files_went_back_is_told(workspace):
    saved, other = workspace.save(), Agent(workspace, "other")
    other.write("draft.md", "theirs")
    workspace.revert(saved, explanation=EXPLAINED)
    assert "draft.md" in context(other.prompt())


def test_the_config_and_its_includes_come_back_and_stay_out_of_git_and_the_log(workspace, state):
    saved = checkpoint(workspace)
    state.sh("echo '{broken' > openclaw.json; rm channels.json5")
    workspace.script("rollback.sh", saved, *ANSWERS)
    assert (state.read("openclaw.json"), state.read("channels.json5")) == (CONFIG, CHANNELS)
    assert stat.S_IMODE((state / "channels.json5").stat().st_mode) == 0o600
    workspace.run("report")
    assert "my-own-token" not in workspace.sh("git log -p") + workspace.log + workspace.read("rollback-report.html")
    workspace.run("redo", "--yes")
    assert state.read("openclaw.json") == "{broken\n"


def test_each_config_gets_a_hash_of_its_own(workspace, state):
    first = checkpoint(workspace)
    assert checkpoint(workspace) == first
    state.write({"openclaw.json": "{second: true}"})
    second = checkpoint(workspace)
    for saved, text in ((first, CONFIG), (second, "{second: true}")):
        workspace.script("rollback.sh", saved, *ANSWERS)
        assert state.read("openclaw.json") == text


def test_an_agent_that_works_in_a_project_gets_its_linked_config_back(repo, state, home, monkeypatch):
    monkeypatch.setenv("OPENCLAW_SHELL", "exec")
    state.sh("mv openclaw.json ../mine.json; ln -s ../mine.json openclaw.json")
    saved = checkpoint(repo)
    state.write({"openclaw.json": "{broken"})
    repo.script("rollback.sh", saved, *ANSWERS)
    assert ((state / "openclaw.json").is_symlink(), (home / "mine.json").read_text()) == (True, CONFIG)


def test_an_include_in_the_workspace_is_not_committed(workspace, state):
    state.write({"openclaw.json": "{$include: 'workspace/mine.json5'}", "workspace/mine.json5": CHANNELS})
    saved = checkpoint(workspace)
    state.write({"openclaw.json": "{broken", "workspace/mine.json5": "{broken"})
    checkpoint(workspace)
    workspace.script("rollback.sh", saved, *ANSWERS)
    workspace.sh("cp ../openclaw.json openclaw.json.bak")
    checkpoint(workspace)
    assert workspace.sh("git status --porcelain").splitlines() == ["?? mine.json5", "?? openclaw.json.bak"]


def test_a_target_without_the_config_says_how_to_get_that_back(workspace, state):
    checkpoint(workspace)
    workspace.sh("git commit -qm step --allow-empty; echo bad > notes.md")
    state.write({"openclaw.json": "{broken"})
    (advice,) = workspace.revert("HEAD").warnings
    workspace.follow(advice)
    assert state.read("openclaw.json") == CONFIG


def test_a_config_from_before_the_install_says_that_protection_ends(workspace):
    saved = checkpoint(workspace)
    workspace.run("install", "openclaw")
    assert "install openclaw" in workspace.script("rollback.sh", saved, *ANSWERS).stdout
