#!/bin/sh
# rollback.sh HASH WHAT WHY PRINCIPLE [--prompted]: restore, log, and commit both going forward.
set -e
# shellcheck source-path=SCRIPTDIR
. "$(dirname -- "$0")/common.sh"

# The flag may stand anywhere, and an answer may start with a dash.
prompted=""
for argument do
  shift
  if [ "$argument" = --prompted ]; then prompted=yes; else set -- "$@" "$argument"; fi
done
[ $# -eq 4 ] || fail 4 "A rollback needs all of: rollback.sh HASH WHAT WHY PRINCIPLE [--prompted]"
hand_over rollback --commit ${prompted:+--prompted} -- "$@"
