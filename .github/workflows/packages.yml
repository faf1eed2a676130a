# Builds the packages on each system, and tests them there. CI and Release call it.
name: Packages

on:
  workflow_call:
    inputs:
      public:
        description: Whether the packages are for the registries
        type: boolean
        default: false

permissions:
  contents: read

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, macos-15-intel, windows-latest]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - uses: Swatinem/rust-cache@v2
      - uses: actions/setup-node@v7
        with:
          node-version: 22
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: cargo install --locked just
      - run: cargo test --locked --package codex-conform --test cli
      - if: ${{ !inputs.public }}
        run: just test-packages
      - if: inputs.public
        run: just test-packages --public "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - uses: actions/upload-artifact@v7
        with:
          name: dist-${{ matrix.runner }}
          overwrite: true
          path: |
            dist
            !dist/SHA256SUMS
