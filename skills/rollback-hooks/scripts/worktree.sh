#!/bin/sh
# worktree.sh create BRANCH [BASE] | list | path BRANCH | remove BRANCH | cleanup
set -e
# shellcheck source-path=SCRIPTDIR
. "$(dirname -- "$0")/common.sh"

hand_over worktree "$@"
