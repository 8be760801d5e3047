#!/bin/sh
# rollback-hooks.sh COMMAND...: any command of rollback-hooks, such as undo, redo, list or regressions explain.
set -e
# shellcheck source-path=SCRIPTDIR
. "$(dirname -- "$0")/common.sh"

hand_over "$@"
