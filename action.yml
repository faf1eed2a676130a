name: codex-conform
description: Checks a client of codex app-server on real codex, and puts the table in the job's summary

inputs:
  driver:
    description: The driver's command line, such as `node conform/driver.mts`
    required: true
  args:
    description: Any other words for `codex-conform check`, such as `--app --expected-failures known.txt`
    default: ""
  codex-version:
    description: The releases of codex, such as `0.142.5,latest`. By default it is the newest built-in one
    default: ""
  replay:
    description: With `true`, recordings are played, and no codex is installed
    default: "false"
  working-directory:
    description: The folder to run in
    default: .

runs:
  using: composite
  steps:
    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: bash "$GITHUB_ACTION_PATH/packages/action.sh"
      env:
        DRIVER: ${{ inputs.driver }}
        ARGS: ${{ inputs.args }}
        CODEX_VERSIONS: ${{ inputs.codex-version }}
        REPLAY: ${{ inputs.replay }}
