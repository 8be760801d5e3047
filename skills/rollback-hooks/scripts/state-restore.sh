#!/bin/sh
# state-restore.sh ID_OR_LABEL [--only ITEM]... [--ops-state DIR] [--dry-run] [--yes-restore]
set -e
# shellcheck source-path=SCRIPTDIR
. "$(dirname -- "$0")/common.sh"

hand_over state restore "$@"
