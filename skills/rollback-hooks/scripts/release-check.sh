#!/bin/sh
# release-check.sh [BASE] [--path DIR]
set -e
# shellcheck source-path=SCRIPTDIR
. "$(dirname -- "$0")/common.sh"

# The command checks this skill if it is run in a workspace that has no VERSION.
export ROLLBACK_HOOKS_SKILL="${scripts%/*}"
hand_over release-check "$@"
