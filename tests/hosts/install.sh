#!/usr/bin/env bash
# Install the pinned agents that `make test-hosts` drives, into a folder of their own. Needs npm.
set -euo pipefail

mkdir -p "$1"
cd "$1"

packages="@anthropic-ai/claude-code@2.1.358"
if [ "$(cat installed 2>/dev/null)" != "$packages" ]; then
  # shellcheck disable=SC2086
  npm install --prefix . --ignore-scripts --no-package-lock --no-audit --no-fund --loglevel error $packages
  echo "$packages" >installed
fi
