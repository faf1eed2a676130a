name: codex-conform
description: Checks a client of codex app-server against recordings of real codex, and puts the table in the job's summary

inputs:
  driver:
    description: The driver's command line, such as `node conform/driver.mts`
    required: true
  args:
    description: Any other words for `codex-conform check`, such as `--app --expected-failures known.txt`
    default: ""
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
