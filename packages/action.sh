#!/usr/bin/env bash
# What action.yml runs. Its inputs come as variables. A workflow's author writes DRIVER and ARGS as for a shell.
set -euo pipefail

PATH=$PWD/node_modules/.bin:$PATH
if ! command -v codex-conform >/dev/null; then
  echo "codex-conform is not installed, so it is built from this action's source. That takes some minutes."
  cargo install --quiet --locked --path "$GITHUB_ACTION_PATH/harness" --root "$RUNNER_TEMP/codex-conform"
  PATH=$(cd "$RUNNER_TEMP/codex-conform/bin" && pwd):$PATH
fi

case ${REPLAY:-false} in
  true) set -- --replay ;;
  false) set -- ;;
  *) echo "error: the input replay is true or false, and not $REPLAY" >&2 && exit 2 ;;
esac
if [ -n "${CODEX_VERSIONS-}" ]; then
  set -- "$@" --codex-version "$CODEX_VERSIONS"
fi

# An input of several lines is still one command.
eval "exec codex-conform check \"\$@\" ${ARGS//$'\n'/ } --markdown \"\$GITHUB_STEP_SUMMARY\" -- ${DRIVER//$'\n'/ }"
