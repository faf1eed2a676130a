name: codex-conform check{flags}

on: [push, pull_request]

permissions:
  contents: read

jobs:
  check:
    runs-on: {runner}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
        working-directory: {folder}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      # codex-conform is not on PyPI yet, so commit its wheel in vendor/. Install your own project here too.
      - run: pip install --no-index --find-links vendor codex-conform=={version}
      # It keeps the codex that `check` installs. Change the key when you change --codex-version.
      - uses: actions/cache@v6
        with:
          path: {store}
          key: codex-conform-{version}-{runner}
      - run: codex-conform check{flags} --markdown "$GITHUB_STEP_SUMMARY" -- {driver}
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: conform-failures
          path: {failures}
