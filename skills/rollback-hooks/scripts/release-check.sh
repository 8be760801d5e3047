#!/bin/sh
# release-check.sh [BASE] [--path DIR]
set -e
# shellcheck source-path=SCRIPTDIR
. "$(dirname -- "$0")/common.sh"

hand_over release-check "$@"
