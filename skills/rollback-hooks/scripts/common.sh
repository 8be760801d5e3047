# shellcheck shell=sh
# Sourced by the other scripts: answers --help, and finds the command, which may not be on the agent's PATH.

case "$(uname)" in Darwin) usual="Library/Application Support" ;; *) usual=".local/share" ;; esac
data="${ROLLBACK_HOOKS_HOME:-${XDG_DATA_HOME:-$HOME/$usual}/rollback-hooks}"
scripts="$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd -P)"
origin=""

fail() {
  printf 'error: %s\n' "$2" >&2
  exit "$1"
}

find_program() {
  # The PATH itself stays as it is, so that the program gives its full path in the commands that it advises.
  program="$(PATH="$PATH:$data/venv/bin:$data/bin" command -v rollback-hooks)" || program=""
}

find_origin() {
  for wheel in "$scripts"/../package/rollback_hooks-*.whl; do
    if [ -f "$wheel" ]; then origin="$wheel"; fi
  done
  if grep -qs '^name = "rollback-hooks"' "$scripts/../../../pyproject.toml"; then origin="$scripts/../../.."; fi
}

install_package() {
  case "$(uname)" in MINGW* | MSYS*)
    fail 1 "rollback-hooks does not run on native Windows, so install it and your agent in WSL: https://aka.ms/wsl" ;;
  esac
  # Never by name alone: on a package index, that name may be a stranger's.
  [ -n "$origin" ] || fail 1 "This copy of the skill lacks the rollback-hooks package. Replace it with the folder that\
 \`make skill\` builds, or clone the repository into skills/. setup.sh also takes that repository's path or git URL."
  for python in python3 python3.14 python3.13 python3.12 python3.11 ""; do
    [ -n "$python" ] || fail 1 "rollback-hooks needs Python 3.11 or newer. Install that, then run this again."
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then break; fi
  done
  "$python" -I "$scripts/install_package.py" "$data" "$origin" "$version" </dev/null
  program="$data/venv/bin/rollback-hooks"
}

hand_over() {
  find_program
  [ -n "$origin" ] || find_origin
  version="$(tr -cd '0-9.' <"$scripts/../VERSION")"
  # A venv stops working when its Python is removed.
  if [ -z "$program" ] || { [ "$program" = "$data/venv/bin/rollback-hooks" ] && [ ! -x "$data/venv/bin/python" ]; }; then
    install_package
  elif [ "$program" = "$data/venv/bin/rollback-hooks" ] && [ -n "$origin" ] && [ ! -e "$data/venv/skill-$version" ]; then
    install_package
  fi
  exec "$program" "$@"
}

for argument do
  case "$argument" in
    --) break ;;
    -h | --help)
      find_program
      case "$0" in *rollback-hooks.sh) [ -z "$program" ] || exec "$program" "$@" ;; esac
      sed -n '2,/^[^#]/s/^# *//p' "$0"
      exit 0
      ;;
  esac
done
