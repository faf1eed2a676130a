name: Nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  fuzz:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        target: [unknown_method, evolved_payload, session, cursor, disorder, bounds, limits, frames, recording, scenario, import, replay, redact, driver_lines, requests]
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v7
      - uses: Swatinem/rust-cache@v2
        with:
          workspaces: |
            .
            fuzz
      - run: cargo install --locked just cargo-fuzz
      # A cache cannot be updated, so each night saves a new one and restores the newest.
      - uses: actions/cache/restore@v6
        with:
          path: fuzz/corpus/${{ matrix.target }}
          key: corpus-${{ matrix.target }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: corpus-${{ matrix.target }}-
      - run: just campaign 1800 "$TARGET"
      - if: ${{ !cancelled() }}
        uses: actions/cache/save@v6
        with:
          path: fuzz/corpus/${{ matrix.target }}
          key: corpus-${{ matrix.target }}-${{ github.run_id }}-${{ github.run_attempt }}
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: crashes-${{ matrix.target }}
          path: fuzz/artifacts/${{ matrix.target }}

  newest-codex:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: Swatinem/rust-cache@v2
      - run: cargo install --locked just
      - run: just newest
      - if: ${{ !cancelled() }}
        run: cat target/newest/summary.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: newest-codex
          path: |
            target/newest
            !target/newest/store/codex

  releases:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: Swatinem/rust-cache@v2
      - run: cargo install --locked just
      - run: just releases

  clients:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: Swatinem/rust-cache@v2
      - uses: actions/setup-node@v7
        with:
          node-version: 22
      - run: cargo install --locked just
      - run: just clients

  live:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        codex: [0.142.5, 0.177.3]
    steps:
      - uses: actions/checkout@v7
      - uses: Swatinem/rust-cache@v2
      - run: cargo install --locked just
      - run: just test-live ${{ matrix.codex }}

  advisories:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
      - run: cargo install --locked just cargo-audit
      - run: just advisories

  windows:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: mamba-org/setup-micromamba@v3
      - run: cargo install --locked just
      - run: just test-windows

  cargo-install:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
      - run: cargo install --locked just
      - run: just test-install

  suite:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        recipe: [test-suite, test-suite-live, test-findings, test-outside]
    steps:
      - uses: actions/checkout@v7
      - uses: Swatinem/rust-cache@v2
      - uses: actions/setup-node@v7
        with:
          node-version: 22
      - run: cargo install --locked just
      - run: WIDE=1 just ${{ matrix.recipe }}

  real-apps:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        app: [acp, acp-v1, tui, hapi, hapi-page, partner]
    steps:
      - uses: actions/checkout@v7
      - uses: Swatinem/rust-cache@v2
      - uses: actions/setup-node@v7
        with:
          node-version: 22
      - run: cargo install --locked just
      # The recipes cut the app off from the network, in a user namespace.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: just check-${{ matrix.app }} --html report.html
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: failures-${{ matrix.app }}
          path: |
            conform-failures
            report.html

  sessions:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        recipe: [fuzz-live --time 600, test-fuzz power, test-fuzz soundness, bugs]
    steps:
      - uses: actions/checkout@v7
      - uses: Swatinem/rust-cache@v2
      - uses: actions/setup-node@v7
        with:
          node-version: 22
      - run: cargo install --locked just cargo-fuzz
      # `fuzz --live` draws a new seed by itself, and prints it.
      - run: SEED=$RANDOM just ${{ matrix.recipe }}
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: findings-${{ strategy.job-index }}
          path: |
            conform-failures
            target/fuzz-findings
