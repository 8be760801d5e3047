#!/usr/bin/env bash
# Install the pinned agents that `make test-hosts` drives, into a folder of their own. Needs npm.
set -euo pipefail

python="$(command -v "${PYTHON:-python3}")"
python="$(cd "$(dirname "$python")" && pwd)/$(basename "$python")"
mkdir -p "$1"
cd "$1"

# OpenClaw needs a newer Node.js than most machines have.
node="node-$(node -p 'process.platform + "-" + process.arch' | sed 's/^darwin-arm64/bin-&/')@24.23.0"
packages=("$node" @anthropic-ai/claude-code@2.1.358 openclaw@2026.9.6 @google/gemini-cli@0.72.0 @openai/codex@0.177.3)
packages+=(@github/copilot@1.0.102 opencode-ai@1.19.5)
# The oldest Claude Code that is supported.
packages+=(oldest-claude-code@npm:@anthropic-ai/claude-code@2.1.0)
aider="aider-chat==0.86.2"

if [ "$(cat installed 2>/dev/null)" != "${packages[*]} $aider" ]; then
  npm install --prefix . --ignore-scripts --no-package-lock --no-audit --no-fund --loglevel error "${packages[@]}"
  # Aider runs on Python 3.12 at most.
  if ! "$python" -c 'import sys; sys.exit(sys.version_info >= (3, 13))'; then
    python="$(command -v python3.12 || command -v python3.11)"
  fi
  "$python" -m venv aider
  aider/bin/pip install --quiet "$aider"
  echo "${packages[*]} $aider" >installed
fi
