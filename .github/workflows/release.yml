# docs/development.md lists what a release needs.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - name: The tag is the version
        run: grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: cargo package --locked --workspace --exclude codex-projection-wasm

  packages:
    needs: version
    uses: ./.github/workflows/packages.yml
    with:
      public: true

  # A job for each registry, so that one which fails can be run again alone.
  publish:
    needs: packages
    strategy:
      fail-fast: false
      matrix:
        to: [npm, pypi, crates, github]
    runs-on: ubuntu-latest
    environment: release
    permissions:
      actions: read
      contents: write
      id-token: write
    steps:
      - uses: actions/checkout@v7
      # Each system has built `codex-conform` and `codex-projection`. Those of Linux are copied last, and stay.
      - run: |
          mkdir dist
          gh run download "$GITHUB_RUN_ID" --pattern 'dist-*' --dir "$RUNNER_TEMP/built"
          for folder in "$RUNNER_TEMP"/built/* "$RUNNER_TEMP/built/dist-ubuntu-latest"; do cp "$folder"/* dist; done
        env:
          GH_TOKEN: ${{ github.token }}

      # The platforms first, since `codex-conform` depends on them.
      - if: matrix.to == 'npm'
        run: |
          npm config set "$(npm config get registry | sed 's/^https://'):_authToken" "$NPM_TOKEN"
          for tarball in dist/codex-conform-[a-z]*.tgz dist/codex-conform-[0-9]*.tgz dist/codex-projection-*.tgz; do
            npm publish --access public "./$tarball"
          done
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}

      - if: matrix.to == 'pypi'
        run: mkdir wheels && cp dist/*.whl wheels
      - if: matrix.to == 'pypi'
        uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: wheels

      - if: matrix.to == 'crates'
        run: cargo publish --locked --workspace
        env:
          CARGO_REGISTRY_TOKEN: ${{ secrets.CARGO_REGISTRY_TOKEN }}

      - if: matrix.to == 'github'
        working-directory: dist
        run: |
          sha256sum codex* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}
