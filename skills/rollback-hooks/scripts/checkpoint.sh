#!/bin/sh
# checkpoint.sh [REASON]: checkpoint and commit everything, and save OpenClaw's config outside git.
# The last line is what rollback.sh takes.
set -e
# shellcheck source-path=SCRIPTDIR
. "$(dirname -- "$0")/common.sh"

hand_over checkpoint --commit -- "$*"
