#!/bin/sh
# setup.sh [PATH_OR_GIT_URL]: install the package if it is missing, and create the regression log.
set -e
# shellcheck source-path=SCRIPTDIR
. "$(dirname -- "$0")/common.sh"

origin="${1:-}"
case "$origin" in
  "" | git+*) ;;
  *://*) origin="git+$origin" ;;
  *)
    if [ -e "$origin" ]; then
      origin="$(CDPATH='' cd -- "$(dirname -- "$origin")" && pwd)/$(basename -- "$origin")"
    elif [ "${origin#*@*:}" != "$origin" ]; then
      origin="git+ssh://${origin%%:*}/${origin#*:}"
    else
      fail 1 "There is no $origin. Give the path or git URL of the rollback-hooks repository."
    fi
    ;;
esac
hand_over init
