#!/bin/sh
# state-checkpoint.sh [--ops-state DIR] [--name LABEL] [--path PATH]... [--profile NAME] [--manifest-only] [--dry-run]
set -e
# shellcheck source-path=SCRIPTDIR
. "$(dirname -- "$0")/common.sh"

hand_over state checkpoint "$@"
