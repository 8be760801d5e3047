# shellcheck shell=sh
# Sourced by the other scripts: finds the command, which may not be on the agent's PATH.

case "$(uname)" in Darwin) usual="Library/Application Support" ;; *) usual=".local/share" ;; esac
data="${ROLLBACK_HOOKS_HOME:-${XDG_DATA_HOME:-$HOME/$usual}/rollback-hooks}"
scripts="$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)"
PATH="$PATH:$data/venv/bin:$data/bin"

fail() {
  printf 'error: %s\n' "$2" >&2
  exit "$1"
}

hand_over() {
  command -v rollback-hooks >/dev/null || fail 1 "rollback-hooks is not installed. Run: sh '$scripts/setup.sh'"
  exec rollback-hooks "$@"
}
