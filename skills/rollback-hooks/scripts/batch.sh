#!/bin/sh
# batch.sh start NAME --items FILE -- CMD... | status [NAME] | resume NAME | stop NAME
set -e
# shellcheck source-path=SCRIPTDIR
. "$(dirname -- "$0")/common.sh"

hand_over batch "$@"
