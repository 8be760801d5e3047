#!/bin/sh
# init-ops-state.sh [--ops-state DIR] [--dry-run]
set -e
# shellcheck source-path=SCRIPTDIR
. "$(dirname -- "$0")/common.sh"

hand_over state init "$@"
