"""What is peculiar to one agent stays with its `Host`."""

import re
from pathlib import Path

import rollback_hooks

PACKAGE = Path(rollback_hooks.__file__).parent
MAY_NAME_AGENTS = ("hosts", "ops", "cli")
# "cursor" is also an ordinary word, so it counts only as a proper name, a host's name or a folder's.
AGENT = re.compile(r"""(?i:claude|codex|copilot|gemini|openclaw|opencode|vs ?code|aider)|\bCursor\b|["']\.?cursor""")


def test_only_the_hosts_ops_and_the_commands_name_an_agent():
    sources = [path for path in PACKAGE.rglob("*.py") if path.relative_to(PACKAGE).parts[0] not in MAY_NAME_AGENTS]
    found = {(str(path.relative_to(PACKAGE)), name) for path in sources for name in AGENT.findall(path.read_text())}

    # The list of secret files' names also serves code that has no hosts to ask.
    assert found == {("base/secrets.py", "openclaw")}
