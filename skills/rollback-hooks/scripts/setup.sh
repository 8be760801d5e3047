#!/bin/sh
# setup.sh [PATH_OR_GIT_URL]: install the package if it is missing, and create the regression log.
set -e
# shellcheck source-path=SCRIPTDIR
. "$(dirname -- "$0")/common.sh"

if ! rollback-hooks --version >/dev/null 2>&1; then
  origin="${1:-}"
  if [ -z "$origin" ] && grep -qs '^name = "rollback-hooks"' "$scripts/../../../pyproject.toml"; then
    origin="$scripts/../../.."
  fi
  # Never by name alone: on a package index, that name may be a stranger's.
  case "$origin" in
    "") fail 1 "rollback-hooks is not installed. Run this again with the path or git URL of its repository." ;;
    git+*) ;;
    *://*) origin="git+$origin" ;;
    *)
      if [ -e "$origin" ]; then
        origin="$(CDPATH='' cd -- "$(dirname -- "$origin")" && pwd)/$(basename -- "$origin")"
      elif [ "${origin#*@*:}" != "$origin" ]; then
        origin="git+ssh://${origin%%:*}/${origin#*:}"
      else
        fail 1 "There is no $origin. Give the path or git URL of the rollback-hooks repository."
      fi
      ;;
  esac
  for python in python3 python3.14 python3.13 python3.12 python3.11 ""; do
    [ -n "$python" ] || fail 1 "rollback-hooks needs Python 3.11 or newer. Install that, then run this again."
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then break; fi
  done
  (umask 077 && mkdir -p "$data")
  "$python" -m venv --clear "$data/venv"
  "$data/venv/bin/python" -m pip install --quiet --disable-pip-version-check "$origin" >&2
  PATH="$data/venv/bin:$PATH"
  echo "Installed $data/venv/bin/rollback-hooks"
fi
hand_over init
