# docs/releasing.md has the steps that only the owner can take.
# Each job that publishes leaves alone what is there already, so any job can be run again.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - name: The tag is the version
        run: grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: cargo install --locked just cargo-deny cargo-audit
      - run: just licences advisories
      - run: cargo package --locked --workspace --exclude codex-projection-wasm

  packages:
    needs: checks
    uses: ./.github/workflows/packages.yml
    with:
      public: true

  gather:
    needs: packages
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: dist-*
          path: built
      # Each system has built `codex-conform` and `codex-projection`. Those of Linux are copied last, and stay.
      - run: |
          mkdir release
          for folder in built/* built/dist-ubuntu-latest; do cp "$folder"/* release; done
          cd release
          sha256sum codex* > SHA256SUMS
      - uses: actions/upload-artifact@v7
        with:
          name: release
          path: release
          overwrite: true

  npm:
    needs: gather
    runs-on: ubuntu-latest
    environment: release
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v7
      # Trusted publishing needs npm 11.5.1, which Node 22 lacks.
      - uses: actions/setup-node@v7
        with:
          node-version: 24
          package-manager-cache: false
      - uses: actions/download-artifact@v8
        with:
          name: release
          path: release
      - run: python3 packages/tools/publish.py npm release

  pypi:
    needs: gather
    runs-on: ubuntu-latest
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: release
          path: release
      - run: mkdir wheels && cp release/*.whl wheels
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: wheels
          skip-existing: true

  crates:
    needs: gather
    runs-on: ubuntu-latest
    environment: release
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v7
      - uses: rust-lang/crates-io-auth-action@v1
        id: auth
      - run: python3 packages/tools/publish.py crates
        env:
          CARGO_REGISTRY_TOKEN: ${{ steps.auth.outputs.token }}

  github:
    needs: gather
    runs-on: ubuntu-latest
    environment: release
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: release
          path: release
      # It stays a draft until it has every file.
      - run: |
          gh release view "$TAG" || gh release create "$TAG" --draft --verify-tag --generate-notes
          is_draft=$(gh release view "$TAG" --json isDraft --jq .isDraft)
          if [ "$is_draft" = true ]; then
            gh release upload "$TAG" --clobber release/*
            gh release edit "$TAG" --draft=false
          fi
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          TAG: ${{ github.ref_name }}
