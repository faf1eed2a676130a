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
      - uses: actions/setup-node@v7
        with:
          node-version: 24
      # codex-conform is not on npm yet, so commit the tarballs that you installed.
      - run: {install}
      # It keeps the codex that `check` installs. Change the key when you change --codex-version.
      - uses: actions/cache@v6
        with:
          path: {store}
          key: codex-conform-{version}-{runner}
      - run: npx --no -- codex-conform check{flags} --markdown "$GITHUB_STEP_SUMMARY" -- {driver}
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: conform-failures
          path: {failures}
