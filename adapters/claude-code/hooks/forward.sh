#!/bin/sh
# Any exit code above 1 could block the tool.
case "$(uname)" in Darwin) usual="Library/Application Support" ;; *) usual=".local/share" ;; esac
PATH="$PATH:${ROLLBACK_HOOKS_HOME:-${XDG_DATA_HOME:-$HOME/$usual}/rollback-hooks}/bin"
if ! command -v rollback-hooks >/dev/null; then
  echo "rollback-hooks is not on the PATH, so nothing is protected. Install it, or remove its plugin." >&2
  exit 1
fi
rollback-hooks hook claude-code || exit 1
