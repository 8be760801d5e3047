"""For each way of turning hooks off, and for some that only seem to, `doctor` agrees with what the host then does."""

import json
import shlex
import sys

import pytest

from tests.hosts.real import test_claude_code, test_codex, test_gemini, test_openclaw
from tests.hosts.real.conftest import INSTALLED, tool
from tests.support import COMMAND

pytestmark = pytest.mark.hosts

MERGE = """
import json, pathlib, sys
file = pathlib.Path(sys.argv[1])
file.parent.mkdir(exist_ok=True)
file.write_text(json.dumps(json.loads(file.read_text() if file.exists() else "{}") | json.loads(sys.argv[2])))
"""


def merge(path, **values):
    return f"{shlex.join([sys.executable, '-c', MERGE])} {path} {shlex.quote(json.dumps(values))}"


def assert_agreement(stage, repo, host, set_up, command, step, variables, words, before=()):
    """`set_up` is a line of shell, which may change the folder and the variables. `words` are None if the hooks run."""
    repo.write({"src/keep": ""})
    script = f"""{set_up}
    {COMMAND} doctor --json > ~/before.json
    {shlex.join(map(str, command))} </dev/null >/dev/null 2>&1
    {COMMAND} doctor --json > ~/after.json; echo $? > ~/code; {COMMAND} list --json"""
    listed = json.loads(stage.run([*before, "sh", "-c", script], [step], repo.root, variables).stdout)
    home = repo.root.with_name("home")
    first, last = (
        next(finding for finding in json.loads((home / name).read_text())["hosts"] if finding["host"] == host)
        for name in ("before.json", "after.json")
    )
    with repo.database() as database:
        befores = database.execute("SELECT before FROM calls WHERE before IS NOT NULL").fetchall()
    # OpenClaw sends the end of a call even to a plugin that is not on its allow list, which protects nothing.
    was_heard = any(checkpoint["agent"] == host and checkpoint["phase"] == "after" for checkpoint in listed)
    has_run = was_heard and bool(befores)
    assert (has_run, first["status"], first["last_event_at"]) == (
        words is None,
        "broken" if words else "protected",
        None,
    )
    assert (words or "") in first["advice"]
    assert (last["last_event_at"] is not None, int((home / "code").read_text())) == (was_heard, not has_run)
    # With settings that it cannot read, Gemini CLI does not even tell its version.
    assert first["version"] or words == "It cannot start"


LOCAL, USER = ".claude/settings.local.json", "~/.claude/settings.json"
WORKTREE = "git worktree add -q ../side; cd ../side"
CLAUDE_CODE = {
    "as installed": ("", None),
    "off for the user": (merge(USER, disableAllHooks=True), "~/.claude/settings.json has disableAllHooks"),
    "off for the team": (merge(".claude/settings.json", disableAllHooks=True), "disableAllHooks"),
    "off and on again": (f"{merge(USER, disableAllHooks=True)}; {merge(LOCAL, disableAllHooks=False)}", None),
    "off in a file that is not read": (f"{merge('.claude/settings.json', disableAllHooks=True)}; cd src", None),
    "off in the start folder": (f"cd src; {merge(LOCAL, disableAllHooks=True)}", "disableAllHooks"),
    "a subfolder without git": ("rm -rf .git; cd src", "does not read"),
    "a worktree": (WORKTREE, None),
    "a comment": (f"sed -i '1a // mine' {LOCAL}", "not valid JSON"),
    "a broken file beside ours": (f"mkdir -p ~/.claude; echo '{{' > {USER}", None),
    "a value of the wrong type": (merge(LOCAL, model=3), "It ignores all of"),
    "a rule that it only skips": (merge(LOCAL, permissions={"allow": ["Bash(("]}), None),
    "safe mode": (merge(USER, env={"CLAUDE_CODE_SAFE_MODE": "1"}), "CLAUDE_CODE_SAFE_MODE"),
    "simple mode": ("export CLAUDE_CODE_SIMPLE=1", "CLAUDE_CODE_SIMPLE"),
    "managed hooks only": (merge("/etc/claude-code/managed-settings.json", allowManagedHooksOnly=True), "organization"),
}
OWN_ETC = ["unshare", "--mount", "--map-root-user", "sh", "-c", 'mount -t tmpfs none /etc && exec "$@"', "sh"]


@pytest.mark.parametrize("way", CLAUDE_CODE)
def test_on_claude_code(stage, repo, way):
    set_up, words = CLAUDE_CODE[way]
    stage.put_on_the_path("claude", test_claude_code.program())
    command = ["claude", "-p", "do the task", "--allowedTools", "Bash"]
    set_up, step = f"{COMMAND} install claude-code >/dev/null; {set_up}", test_claude_code.bash("touch made")
    variables = test_claude_code.variables_for(stage)
    assert_agreement(
        stage, repo, "claude-code", set_up, command, step, variables, words, OWN_ETC if "/etc" in set_up else ()
    )


CONFIG = "~/.codex/config.toml"
CODEX = {
    "as installed": ("", None),
    "a subfolder": ("cd src", None),
    "hooks that are not trusted": (f"sed -i '/hooks.state/,$d' {CONFIG}", "until you trust them"),
    "a hook that has changed since": ("sed -i 's/exit 1/exit  1/' .codex/hooks.json", "until you trust them"),
    "a project that is not trusted": (f"sed -i s/.trusted.$/'\"untrusted\"'/ {CONFIG}", "It does not load"),
    "hooks that are turned off": (f"sed -i '/trusted_hash/a enabled = false' {CONFIG}", "is turned off"),
    "the feature off": (f"printf '[features]\\nhooks = false\\n' >> {CONFIG}", "[features]"),
    "the feature off in the project": ("printf '[features]\\nhooks = false\\n' > .codex/config.toml", "[features]"),
    "a comment": ("sed -i '1a // mine' .codex/hooks.json", "not valid JSON"),
    "a new worktree": (WORKTREE, "does not read"),
    "a worktree with an install": (f"{WORKTREE}; {COMMAND} install codex >/dev/null", None),
}


@pytest.mark.parametrize("way", CODEX)
def test_on_codex(stage, repo, home, way):
    codex, (set_up, words) = test_codex.Codex(stage, repo, home), CODEX[way]
    repo.run("install", "codex")
    codex.trust()
    step = test_codex.shell("touch made")
    assert_agreement(stage, repo, "codex", set_up, ["codex", "exec", "do the task"], step, {"MOCK_KEY": "dummy"}, words)


MINE, TRUSTED = "~/.gemini/settings.json", "~/.gemini/trustedFolders.json"
GEMINI = {
    "comments": (f"sed -i '1i // mine' {MINE} .gemini/settings.json", None),
    "a trailing comma": (f"sed -i 's/}}$/,}}/' {MINE}", "It cannot start"),
    "a subfolder": ("cd src", "does not read"),
    "a subfolder with the user's hooks": (f"{COMMAND} install gemini --user >/dev/null; cd src", None),
    "a worktree": (f"{WORKTREE}; export GEMINI_CLI_TRUST_WORKSPACE=true", "does not read"),
    "a folder that is not trusted": (f"rm {TRUSTED}", "until you trust"),
    "off for the user": (merge(MINE, hooksConfig={"enabled": False}), "hooksConfig.enabled"),
    "off by name": (merge(MINE, hooksConfig={"disabled": ["rollback-hooks"]}), "hooksConfig.disabled"),
}


@pytest.mark.parametrize("way", GEMINI)
def test_on_gemini(stage, repo, home, way):
    set_up, words = GEMINI[way]
    stage.put_on_the_path("gemini", INSTALLED / "node_modules/.bin/gemini")
    command, variables = test_gemini.set_up(stage, repo, home)
    assert_agreement(
        stage, repo, "gemini", set_up, command, tool("run_shell_command", command="touch made"), variables, words
    )


def plugins(**values):
    """Adds to the table of that name in OpenClaw's config."""
    script = f"""
import json, pathlib
file = pathlib.Path.home() / ".openclaw/openclaw.json"
config = json.loads(file.read_text())
config["plugins"] |= {values!r}
file.write_text(json.dumps(config))"""
    return shlex.join([sys.executable, "-c", script])


INCLUDED = plugins(**{"$include": "more.json5"})
OPENCLAW = {
    "all plugins off": (plugins(enabled=False), "plugins.enabled"),
    "our entry off": (plugins(entries={"rollback-hooks": {"enabled": False}}), "plugins enable"),
    "no load path": (plugins(load={}), "plugins.load.paths"),
    "denied in an include": (f"echo '{{deny: [\"rollback-hooks\"]}}' > ~/.openclaw/more.json5; {INCLUDED}", "deny"),
    "an included allow list": (f"echo '{{allow: [\"memory-core\"]}}' > ~/.openclaw/more.json5; {INCLUDED}", "allow"),
    "an allow list, and another install": (f"{plugins(allow=['memory-core'])}; {COMMAND} install openclaw >&2", None),
}


@pytest.mark.parametrize("way", OPENCLAW)
def test_on_openclaw(stage, repo, home, way):
    set_up, words = OPENCLAW[way]
    stage.put_on_the_path("openclaw", test_openclaw.PROGRAM)
    config = test_openclaw.config_for(stage)
    config["agents"]["defaults"]["workspace"] = str(repo.root)
    test_openclaw.write_config(home, config)
    repo.run("install", "openclaw")
    command = ["openclaw", *test_openclaw.AGENT]
    assert_agreement(stage, repo, "openclaw", set_up, command, tool("exec", command="touch made"), {}, words)
