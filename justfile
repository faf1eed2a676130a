set positional-arguments

pinned := "0.142.5"
conform := "cargo run --quiet --locked --"
fuzzer := "cargo run --quiet --locked --example fuzzer --"

# List the recipes
default:
    @just --list

# Run the tests that need no codex
test:
    cargo test --locked

# Run the scenarios, the reference client and the proxy on real codex
test-live version=pinned:
    {{ conform }} run --live --codex-version "$1"
    CODEX_VERSION="$1" cargo test --locked --features codex-conform/live-tests --test live

# Record the corpus from real codex: just record [VERSION] [NAME…]
record *args:
    version={{ pinned }}; case "${1-}" in [0-9]*.*) version=$1; shift;; esac; \
    {{ conform }} run --live --save --codex-version "$version" "$@"

# Vendor a schema, and regenerate the method tables: just surface [VERSION] [--from DIR --commit ID]
surface *args:
    {{ conform }} surface "$@"

# Compare two versions of the schema
drift old=pinned new="0.177.3" *flags:
    {{ conform }} drift "$@"

# Check formatting and lints, of the fuzz targets too
lint:
    cargo fmt --all --check
    cargo fmt --manifest-path fuzz/Cargo.toml --check
    cargo clippy --locked --all-targets --all-features -- -D warnings
    cargo clippy --locked --manifest-path fuzz/Cargo.toml --all-targets -- -D warnings

# Fuzz one target, or `all`, on stable Rust
fuzz target="unknown_method" seconds="60":
    {{ fuzzer }} run "$1" "$2"

# Fuzz every target, minimise each corpus, and print a summary
campaign seconds="600" target="all":
    {{ fuzzer }} run --minimise "$2" "$1"

# Shrink a crash to a minimal recording, and keep it in fuzz/findings as a test
finding target crash name:
    {{ fuzzer }} keep "$@"

# Mutation-test the reducer. It takes hours, so CI does not run it
mutants *args:
    FAIL_FAST=1 cargo mutants --package codex-projection "$@"
