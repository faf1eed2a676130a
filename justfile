set positional-arguments

pinned := "0.142.5"
sdk := "0.167.0"
# The same build as that of `cargo test`, so that nothing is compiled twice.
build := "cargo build --quiet --locked --profile test --bins --examples"
conform := build + " && target/debug/codex-conform"
python := if os_family() == "windows" { "python" } else { "python3" }
packer := "target/python/package/" + if os_family() == "windows" { "Scripts/python" } else { "bin/python" }
just := quote(just_executable())
fuzzer := "cargo run --quiet --locked --profile test --example fuzzer --"

# List the recipes
default:
    @just --list

# Run the tests that need no codex
test:
    cargo test --locked

# Build the wheel, the npm tarballs and an archive into dist/: just package [--out DIR] [--target TRIPLE]. It needs Python 3.11 and Node
package *flags: (_npm ".")
    bash .ci/wasm
    {{ python }} -m venv target/python/package
    {{ packer }} -m pip install --quiet --requirement packages/requirements.txt
    {{ packer }} packages/tools/pack.py "$@"

# Install the packages in empty projects, and follow the docs there. It needs Node 22.18
test-packages *flags:
    {{ just }} package "$@"
    {{ packer }} -m pytest -p no:cacheprovider packages/tests

# The same on a debug build, and without the slow tests
test-packages-quickly: _quick-packages
    DIST=target/dist {{ packer }} -m pytest -p no:cacheprovider packages/tests -k "not slowly"

# Test `cargo install`, from the crates as they would be published and from git. It installs what is committed
test-install:
    #!/usr/bin/env bash
    set -euo pipefail
    out=$(mktemp -d) && trap 'rm -rf "$out"' EXIT
    export CARGO_TARGET_DIR=$PWD/target/install
    rm -rf "$CARGO_TARGET_DIR/package"
    cargo package --locked --workspace --exclude codex-projection-wasm --no-verify --allow-dirty
    for crate in "$CARGO_TARGET_DIR"/package/*.crate; do tar -xzf "$crate" -C "$out"; done
    # Until the library is published, its package stands in for the registry's.
    cargo install --debug --root "$out/package" --path "$out"/codex-conform-* \
        --config "patch.crates-io.codex-projection.path='$(echo "$out"/codex-projection-*)'"
    cargo install --debug --locked --root "$out/git" --git "file://$PWD" codex-conform
    for root in package git; do
        (cd "$out/$root" && bin/codex-conform run >/dev/null && bin/codex-conform init && bin/codex-conform check --replay approval -- bin/codex-conform driver)
    done

# Check the licence and the source of each crate, and the lists that the packages carry. It needs cargo-deny
licences:
    cargo deny --locked --workspace check licenses bans sources
    {{ python }} packages/tools/licences.py

# Write those lists again, after a change of Cargo.lock. It installs cargo-about
write-licences:
    cargo install --locked --features cli --root target/tools/cargo-about cargo-about@0.9.3
    cargo fetch --locked
    PATH="$PWD/target/tools/cargo-about/bin:$PATH" {{ python }} packages/tools/licences.py --write

# Check the crates against RustSec's advisories. It needs cargo-audit, and fetches them from GitHub
advisories:
    cargo audit --deny yanked

# The part of that which needs only the registry: that no crate has been yanked
advisories-offline:
    mkdir -p target/no-advisories/crates target/no-advisories/rust
    cargo audit --deny yanked --no-fetch --db target/no-advisories

# Build for Windows, and under Wine run the portable tests and every case. It installs what it needs
test-windows:
    # Wine is slow to start a process, so these would take minutes each. The two runs below have every case.
    .ci/wine test --test cli -- --skip ::the_reference_ --skip nothing_in_the_reference --skip every_must_rule --skip the_stand_in_takes --skip every_recording_replays
    .ci/wine run check --replay --can all --repeat 1 -- target/cross/x86_64-pc-windows-gnu/debug/codex-conform.exe driver
    .ci/wine run check --replay --app -- target/cross/x86_64-pc-windows-gnu/debug/codex-conform.exe driver --app

# Run the scenarios, the reference client and the proxy on real codex
test-live version=pinned:
    {{ conform }} run --live --codex-version "$1"
    CODEX_VERSION="$1" cargo test --locked --test live

# The same without the scenarios, the comparisons with the replay and the generator, and the downloads
test-live-quickly:
    CODEX_VERSION={{ pinned }} cargo test --locked --test live -- --skip differential:: --skip each_verdict --skip generator:: --skip install::

# Run the scenarios on other releases: just releases [VERSION…]. Each takes some minutes
releases *versions:
    status=0; for version in ${*:-0.143.0 0.146.1 0.150.1 0.153.4 0.156.1 0.160.1 0.165.0 0.172.0}; do \
        {{ conform }} run --live --codex-version "$version" || status=1; \
    done; exit $status

# Add a release to a scratch store, try everything on it, and say what to read. It needs jq
newest wanted="latest":
    .ci/newest "$1"

# Test the HTML pages. It needs Node 22.18 and Chromium
test-pages: (_npm ".")
    {{ build }}
    npm test --silent

# Test `check --app` on the example apps, and on each bug of one. It needs Node 22.18 and Python
test-apps:
    {{ build }}
    node --test --test-concurrency 1 harness/tests/apps/suite.test.ts harness/tests/apps/habits.test.ts harness/tests/apps/failure.test.ts harness/tests/apps/findings.test.ts harness/tests/apps/plans.test.ts

# Test `--acp` and the page driver on the example app: a few cases and bugs, or with WIDE=1 all. It needs Node 22.18 and Chromium
test-outside *flags: _packages
    {{ build }}
    node --test --test-concurrency 1 "$@" harness/tests/apps/agent.test.ts harness/tests/apps/page.test.ts

# Test the findings of the example app with two and three bugs, on every case. It takes about an hour
test-findings *flags:
    {{ build }}
    WIDE=1 node --test "$@" harness/tests/apps/findings.test.ts

# Test that no case is empty, no variation fails and no verdict is flaky. It takes most of an hour
test-suite *flags:
    {{ build }}
    node --test "$@" harness/tests/apps/thorough.test.ts

# The same on real codex: each bug, the variations, and $RUNS runs (20) with every core busy. It takes an hour
test-suite-live *flags:
    {{ build }}
    node --test "$@" harness/tests/apps/codex.test.ts

# Measure `fuzz` on the example app: `power`, `soundness` or both, from $SEED. Each takes a quarter of an hour
test-fuzz part="":
    cargo build --quiet --locked --release
    node --test-name-pattern "$1" harness/tests/apps/fuzz.test.ts

# Compare generated sessions with real codex, on each version: just fuzz-live [--seed N]
fuzz-live *flags:
    {{ conform }} fuzz --live "$@"

# Check the Python SDK `openai-codex` against its expected failures
check-python version=sdk: (_python version)
    {{ conform }} check --replay --codex-version {{ pinned }} --expected-failures "harness/drivers/python/expected-$1.txt" \
        -- "target/python/$1/bin/python" harness/drivers/python/driver.py

# The same as an app, in a driver that is kept
check-python-app: (_python sdk)
    {{ conform }} check --app --replay --codex-version {{ pinned }} --expected-failures harness/drivers/python/expected-app-{{ sdk }}.txt \
        -- target/python/{{ sdk }}/bin/python harness/drivers/python/sdk_app_driver.py

# Check two releases of that SDK, and that real codex gives it the same verdicts
clients: (check-python "0.144.4") check-python check-python-app
    for driver in "'$PWD/target/python/0.144.4/bin/python' '$PWD/harness/drivers/python/driver.py'" \
        "'$PWD/target/python/{{ sdk }}/bin/python' '$PWD/harness/drivers/python/driver.py'"; do \
        DRIVER=$driver cargo test --locked --test live each_verdict || exit; \
    done

# Check codex-acp over ACP v2, against its expected failures. Like the next five, it needs Linux and Node 22.18
check-acp *flags: (_acp "2" flags)

# The same over ACP v1
check-acp-v1 *flags: (_acp "1" flags)

# Check codex's terminal UI
check-tui *flags:
    npm ci --silent --prefix harness/drivers/tui
    .ci/real-app --expected-failures harness/drivers/tui/expected.txt "$@" \
        -- node "$PWD/harness/drivers/tui/driver.ts" "$({{ conform }} install-codex)"

# Check hapi, which is slow to start
check-hapi *flags:
    npm ci --silent --ignore-scripts --prefix harness/drivers/hapi
    .ci/real-app --expected-failures harness/drivers/hapi/expected.txt --timeout 20 "$@" -- node "$PWD/harness/drivers/hapi/driver.ts"

# Check hapi's page, in Chromium
check-hapi-page *flags: _packages
    npm ci --silent --ignore-scripts --prefix harness/drivers/hapi
    .ci/real-app --expected-failures harness/drivers/hapi/expected-page.txt -j 3 --timeout 15 "$@" -- node "$PWD/harness/drivers/hapi/page-driver.ts"

# Check codex-partner's page, in Chromium. In the case that is left out, a race in the app decides the verdict
check-partner *flags: _packages
    python3 -m venv target/python/partner
    target/python/partner/bin/pip install --quiet codex-partner==0.0.19
    .ci/real-app --expected-failures harness/drivers/partner/expected.txt --skip stop-races-turn-end -j 3 "$@" \
        -- node "$PWD/harness/drivers/partner/driver.ts" "$PWD/target/python/partner/bin/codex-partner"

# Check the example app's page: APP_SWITCHES=never-idle just check-page --html report.html
check-page *flags: _packages
    {{ conform }} check --app "$@" -- node harness/drivers/app/page/driver.ts

# Measure speed beside the baselines: just bench [PART…]. It needs Linux, jq, GNU time, Node 22.18 and Chromium
bench *parts: (_python sdk) _quick-packages
    python3 -m venv target/python/bench
    target/python/bench/bin/pip install --quiet mcp-rec==0.1.1
    rm -rf target/runners && python3 -m venv target/runners/venv
    target/runners/venv/bin/pip install --quiet pytest target/dist/*linux*.whl
    npm install --silent --prefix target/runners vitest ./target/dist/codex-conform-*.tgz
    SDK="$PWD/target/python/{{ sdk }}/bin/python" SDK_VERSION={{ sdk }} RUNNERS="$PWD/target/runners" \
        PATH="$PWD/target/python/bench/bin:$PATH" cargo bench --quiet --locked -p codex-conform --bench speed -- "$@"

# Record the corpus from real codex: just record [VERSION] [NAME…]
record *args:
    version={{ pinned }}; case "${1-}" in [0-9]*.*) version=$1; shift;; esac; \
    {{ conform }} run --live --save --codex-version "$version" "$@"

# Vendor a schema, and regenerate the method tables: just surface [VERSION] [--from DIR --commit ID]
surface *args:
    {{ conform }} surface "$@"

# Ask a vendored version what it accepts, refuses and answers. It takes some minutes
survey version=pinned:
    {{ conform }} survey "$1"

# Compare two versions of codex
drift old=pinned new="0.177.3" *flags:
    {{ conform }} drift "$@"

# Check formatting, lints and types, in every language
lint: (_python sdk) (_npm ".") (_npm "harness/drivers/tui")
    cargo fmt --all --check
    cargo fmt --manifest-path fuzz/Cargo.toml --check
    cargo clippy --locked --all-targets --all-features -- -D warnings
    cargo clippy --locked --test live --all-features -- -D warnings
    cargo clippy --locked --manifest-path fuzz/Cargo.toml --all-targets -- -D warnings
    target/python/{{ sdk }}/bin/ruff check --no-cache harness/drivers harness/tests packages
    target/python/{{ sdk }}/bin/ruff format --no-cache --check harness/drivers harness/tests packages
    target/python/{{ sdk }}/bin/mypy --strict --cache-dir target/mypy harness/drivers/python
    target/python/{{ sdk }}/bin/mypy --strict --cache-dir target/mypy harness/drivers/starter packages/tools packages/python/codex_conform
    npm run --silent lint

# Fuzz one target, or `all`, on stable Rust
fuzz target="unknown_method" seconds="60":
    {{ fuzzer }} run "$1" "$2"

# Fuzz every target, minimise each corpus, and print a summary
campaign seconds="600" target="all":
    {{ fuzzer }} run --minimise "$2" "$1"

# Break the reducer with each patch of fuzz/bugs, and time its target: just bugs [NAME…]
bugs *names:
    {{ fuzzer }} bugs "$@"

# Shrink a crash to a minimal recording, and keep it in fuzz/findings as a test
finding target crash name:
    {{ fuzzer }} keep "$@"

# Mutation-test the reducer. It takes hours, so CI does not run it
mutants *args:
    FAIL_FAST=1 cargo mutants --package codex-projection "$@"

# The SDK depends on a codex binary, which a replay does not need.
_python version:
    python3 -m venv "target/python/$1"
    "target/python/$1/bin/pip" install --quiet pydantic packaging mypy ruff pytest --no-warn-conflicts
    "target/python/$1/bin/pip" install --quiet --no-deps "openai-codex==$1"

_acp version *flags: (_npm "harness/drivers/acp")
    .ci/real-app --acp --acp-version "$1" --expected-failures "harness/drivers/acp/expected-v$1.txt" {{ flags }} \
        -- node "$PWD/harness/drivers/acp/node_modules/.bin/codex-acp"

_quick-packages:
    rm -rf target/dist
    {{ just }} package --quick --out target/dist

# The page drivers in this checkout import the two npm packages, as a user's would.
_packages: (_npm ".")
    bash .ci/wasm
    {{ python }} packages/tools/pack.py --into node_modules

_npm folder:
    npm ci --silent --omit=optional --prefix "$1"
