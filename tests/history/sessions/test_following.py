"""One turn in several roots is one piece of work."""

import shlex

import pytest

from rollback_hooks import Store
from rollback_hooks.hooks.service import client
from tests import faults
from tests.support import (
    COMMAND,
    EXPLAINED,
    FLAGS,
    Agent,
    InstalledAgent,
    Project,
    context,
    denial,
    describe,
    make_repository,
)

GIT_FACTS = "git rev-parse HEAD; git branch --show-current; git status --porcelain -- . :!ops"


@pytest.fixture
def tree(app):
    app.sh("echo /.claude >> .git/info/exclude; git worktree add -q .claude/worktrees/w -b w")
    with Project(app / ".claude/worktrees/w") as made:
        made.sh("echo c > c; git add c; git commit -qm unpushed; echo draft > draft")
        yield made


def damage_everything(agent, tree):
    agent.prompt("tidy up")
    agent.bash("echo bad > app.py; rm ../lib/.env")
    agent.cwd = tree.root
    agent.bash("rm draft; echo bad > ~/.zshrc")
    agent.cwd = agent.project.root
    agent.stop()


@pytest.mark.parametrize("asked_in", ["code/app", "code/lib", "code/app/.claude/worktrees/w", "."])
def test_one_undo_and_one_redo_cover_all_roots_from_any_of_them(app, lib, tree, home, asked_in):
    agent = Agent(app)
    agent.prompt()
    agent.bash("echo good > good")
    before = describe(home)
    damage_everything(agent, tree)
    after = describe(home)
    changed = app.json("undo", "--turn", "--yes", cwd=home / asked_in)["changed"]
    assert (describe(home), len(changed)) == (before, 4)
    assert len(list(home.rglob("regressions.md"))) == 1
    app.run("redo", "--yes", cwd=home / asked_in)
    assert describe(home) == after
    assert not any(
        "pending" in each.read_text() or "explained" in each.read_text() for each in home.rglob("regressions.md")
    )


def test_the_plan_groups_the_roots_and_each_history_knows_the_prompt(app, lib, tree):
    damage_everything(Agent(app), tree)
    assert app.run("undo", "--turn", "--dry-run").stdout.splitlines()[1:] == [
        "  restore  app.py",
        "In ~/code/app/.claude/worktrees/w:",
        "  bring back  draft",
        "In ~/code/lib:",
        "  Files that git ignores:",
        "  bring back  .env",
        "Outside any project:",
        "  restore  ~/.zshrc",
    ]
    assert [lib.store.history(".env")[0].prompt, tree.store.history("draft")[0].prompt] == ["tidy up"] * 2


def test_a_call_and_a_session_are_found_in_every_root(app, lib, tree, home):
    before, agent = describe(home), Agent(app)
    damage_everything(agent, tree)
    assert app.store.undo_call().changed == [str(tree / "draft"), str(home / ".zshrc")]
    app.store.undo_session()
    assert describe(home) == before


def test_a_whole_revert_stays_in_its_root(app, lib, tree):
    saved = app.save()
    damage_everything(Agent(app), tree)
    assert app.revert(saved).changed == ["app.py"]


def test_the_work_of_a_session_that_never_stood_here_is_not_this_root_s_last_turn(app, lib, tree):
    mine, visitor = Agent(app), Agent(lib, "visitor")
    mine.bash("touch mine")
    Agent(tree, "independent").bash("touch theirs")
    visitor.bash("(cd ../app && sh -c 'exec ./missing'); touch theirs")
    assert app.store.undo_turn().changed == ["mine"]


def test_a_call_that_ends_in_another_root_is_pinned_to_where_it_began(app, tree):
    agent = Agent(app)
    with agent.calling("mcp__tool", {}):
        app.write({"app.py": "bad"})
        agent.cwd = tree.root
    assert app.store.undo_call().changed == ["app.py"]


def test_an_opaque_program_protects_the_root_that_it_runs_in_or_names(app, lib, tree):
    app.write({"fix.sh": 'rm "$1"/app.py'})
    agent = Agent(app)
    agent.bash("sh fix.sh .claude/worktrees/w; cd ../lib && sh ../app/fix.sh .")
    assert sorted(app.store.undo_call().changed) == [str(tree / "app.py"), str(lib / "app.py")]


@pytest.mark.parametrize(
    "command",
    ["git worktree remove --force w && git branch -qD w", "rm -rf .claude", "git clean -ffdxq; git worktree prune"],
)
def test_a_removed_worktree_comes_back_working_and_goes_again(app, tree, command):
    facts, files, agent = tree.sh(GIT_FACTS), tree.state(), Agent(app)
    agent.prompt()
    agent.bash(command)
    for _ in range(2):
        assert not app.store.undo_turn().skipped
        assert (tree.sh(GIT_FACTS), tree.state()) == (facts, files)
        assert not app.store.redo().skipped
        assert not tree.root.exists()
        assert "worktrees/w" not in app.sh("git worktree list")


@pytest.mark.parametrize("command", ["rm -rf ../lib", "rm -rf ~/code"])
def test_a_removed_repository_comes_back_with_its_history(app, lib, tree, home, command):
    agent, facts, before = Agent(app), [each.sh(GIT_FACTS) for each in (app, lib, tree)], describe(home)
    agent.prompt()
    agent.bash(command)
    Project(home).run("--cwd", app.root, "undo", "--turn", "--yes")
    assert ([each.sh(GIT_FACTS) for each in (app, lib, tree)], describe(home)) == (facts, before)


@pytest.mark.parametrize("folder", [".", "code"])
def test_an_agent_above_its_repositories_is_protected_in_those_it_touches(app, lib, home, folder):
    make_repository(home / "code/untouched")
    before, agent = describe(home), Agent(Project(home / folder))
    assert "Only the repositories and files that a call names" in agent.prompt()["systemMessage"]
    agent.bash("rm ~/code/app/.env; git -C ~/code/lib clean -fdxq; echo x > new")
    agent.stop()
    assert sorted(each["workspace"] for each in app.json("workspaces")) == ["/", str(app.root), str(lib.root)]
    assert [each["agent"] for each in lib.json("list")] == ["claude-code"] * 2
    lib.run("undo", "--turn", "--yes")
    assert describe(home) == before
    agent.prompt()
    agent.begin("Bash", {"command": "touch ~/code/lib/x"})
    command = denial(agent.said).partition("run:\n")[2].partition(" --what")[0]
    agent.bash(f"{command} --what a --why b --principle c")
    assert agent.ran.returncode == 0


def test_a_mistake_outside_the_workspace_is_stopped_the_next_time(app):
    agent = Agent(app)
    agent.prompt()
    agent.bash("echo x > ~/.zshrc")
    agent.bash(f"rollback-hooks undo --turn --yes {shlex.join(FLAGS)}")
    assert "~/.zshrc" in context(agent.said_after)
    agent.begin("Bash", {"command": "echo x > ~/.zshrc"})
    assert EXPLAINED.principle in denial(agent.said)


def test_a_nested_repository_s_commands_find_the_outer_agent_s_work(app):
    inner, agent = make_repository(app / "vendor/inner"), Agent(app)
    agent.prompt()
    agent.bash("rm vendor/inner/.env")
    agent.prompt()
    agent.bash("touch elsewhere")
    assert inner.json("undo", "--turn", "--yes")["changed"] == [".env"]
    assert inner.json("redo", "--yes")["changed"] == [".env"]


def test_what_an_agent_of_a_nested_repository_did_is_left_alone_and_named(app):
    inner, outer = make_repository(app / "vendor/inner"), Agent(app)
    saved = app.save()
    outer.prompt()
    with outer.calling("Bash", {"command": "make"}):
        app.write({"app.py": "bad", "vendor/inner/app.py": "bad"})
        Agent(inner, "inner").write("theirs", "work")
    turn = app.store.undo_turn(dry_run=True)
    assert (turn.changed, "vendor/inner/theirs" in turn.warnings[0]) == (["app.py", "vendor/inner/app.py"], True)
    whole = app.revert(saved)
    assert (whole.changed, inner.read("theirs")) == (turn.changed, "work")
    app.follow(whole.skipped[0].detail)
    assert not (inner / "theirs").exists()


def test_an_undo_says_so_if_another_root_s_store_is_gone(app, lib):
    Agent(app).bash("rm app.py ../lib/.env")
    lib.run("workspaces", "remove", lib.root, "--yes")
    assert [each["path"] for each in app.json("undo", "--turn", "--yes", code=3)["skipped"]] == [str(lib.root)]


def test_one_service_serves_the_worktrees_and_reaches_the_rest(app, lib, tree, home, service):
    app.sh("git worktree add -q ../beside")
    agent = InstalledAgent(app)
    before = describe(home)
    damage_everything(agent, tree)
    agent.cwd = home / "code/beside"
    agent.bash("rm app.py")
    assert client.all_served() == [app.root]
    app.run("undo", "--turn", "--yes")
    assert describe(home) == before


@pytest.mark.parametrize("next_command_in", ["code/app", "code/lib"])
@pytest.mark.parametrize("action", ["undo_turn", "redo"])
def test_after_a_kill_at_any_write_all_roots_are_old_or_all_are_new(
    app, lib, tree, home, tmp_path, action, next_command_in
):
    states = [describe(home)]
    damage_everything(Agent(app), tree)
    states.append(describe(home))
    if action == "redo":
        app.run("undo", "--turn", "--yes")
    old, new = states if action == "redo" else states[::-1]
    scene, outcomes = faults.Scene(app, [home, tmp_path / "data"]), set()
    for _ in scene.each_fault(lambda store: getattr(store, action)(), "kill", every=3):
        with Store(home / next_command_in) as store:
            store.list_checkpoints()
        assert describe(home) in (old, new)
        outcomes.add(is_done := describe(home) == new)
        if not is_done:
            scene.act(lambda store: getattr(store, action)())
        assert describe(home) == new
        scene.act(lambda store: outcomes.add(len(store.list_regressions()) + 2))
    assert outcomes == {False, True, 2 if action == "redo" else 3}


def test_work_in_a_sibling_s_nested_repository_and_its_removal_are_one_undo(app, lib, home):
    make_repository(lib / "inner")
    before, agent = describe(home), Agent(app)
    agent.prompt()
    agent.bash("echo bad > ../lib/inner/app.py")
    agent.bash("rm -rf ../lib")
    assert not app.store.undo_turn().skipped
    assert (describe(home), (lib / "inner/.git").exists()) == (before, True)


def test_a_repository_that_was_removed_and_cloned_anew_gets_its_commits_back(app, lib):
    lib.sh("git clone -q . ../origin; git switch -qc feature; echo c > c; git add c; git commit -qm unpushed")
    facts, agent = lib.sh(GIT_FACTS), Agent(app)
    agent.prompt()
    agent.bash("rm -rf ../lib")
    agent.bash("git clone -q ../origin ../lib")
    app.run("undo", "--turn", "--git", "--yes")
    assert lib.sh(GIT_FACTS) == facts


def test_an_undo_works_from_a_shell_whose_folder_is_gone(app):
    Agent(app).bash("rm -rf ~/code")
    app.root.mkdir(parents=True)
    app.sh(f"rmdir $PWD; {COMMAND} undo --turn --yes")
    assert app.read(".env") == "KEY=1\n"
