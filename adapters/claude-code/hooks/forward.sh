#!/bin/sh
# Any exit code above 1 could block the tool.
case "$(uname)" in Darwin) usual="Library/Application Support" ;; *) usual=".local/share" ;; esac
PATH="$PATH:${ROLLBACK_HOOKS_HOME:-${XDG_DATA_HOME:-$HOME/$usual}/rollback-hooks}/bin"
if ! command -v rollback-hooks >/dev/null; then
  missing='rollback-hooks is not on the PATH, so nothing is protected. To get it, run `pipx install .` in a clone of its repository.'
  echo "$missing" >&2
  # Once for a session is enough, and a failure would be shown for every event.
  if grep -q '"hook_event_name": *"SessionStart"'; then
    printf '{"systemMessage": "%s"}\n' "$missing"
  fi
  exit 0
fi
rollback-hooks hook claude-code || exit 1
