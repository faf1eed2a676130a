#!/usr/bin/env bash
# What action.yml runs. DRIVER and ARGS are its inputs, which a workflow's author writes as for a shell.
set -euo pipefail

PATH=$PWD/node_modules/.bin:$PATH
if ! command -v codex-conform >/dev/null; then
  echo "codex-conform is not installed, so it is built from this action's source. That takes some minutes."
  cargo install --quiet --locked --path "$GITHUB_ACTION_PATH/harness" --root "$RUNNER_TEMP/codex-conform"
  PATH=$(cd "$RUNNER_TEMP/codex-conform/bin" && pwd):$PATH
fi

# An input of several lines is still one command.
eval "exec codex-conform check ${ARGS//$'\n'/ } --markdown \"\$GITHUB_STEP_SUMMARY\" -- ${DRIVER//$'\n'/ }"
