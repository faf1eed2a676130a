name: codex-conform ({driver})

on: [push, pull_request]

permissions:
  contents: read

jobs:
  check:
    runs-on: {runner}
    timeout-minutes: 60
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
      # Codex is saved before the check, so that it is cached even while the check fails.
      # For another codex, change its version in each of the next four steps.
      - uses: actions/cache/restore@v6
        id: codex
        with:
          path: {store}
          key: codex-{codex}-{runner}
      - run: codex-conform install-codex {codex}
      - if: steps.codex.outputs.cache-hit != 'true'
        uses: actions/cache/save@v6
        with:
          path: {store}
          key: codex-{codex}-{runner}
      - run: codex-conform check{flags} --markdown "$GITHUB_STEP_SUMMARY" --codex-version {codex} -- {driver}
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: conform-failures
          path: {failures}
