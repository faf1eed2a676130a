"""The npm package `codex-projection`, as it is installed."""

import gzip
import os
import shutil

import pytest
from conftest import REPLAY, ROOT, blocks

SOURCE = ROOT / "packages/projection"


@pytest.fixture(scope="module")
def app(node):
    for file in [*SOURCE.glob("example/*"), SOURCE / "tests/store.test.mts"]:
        shutil.copy(file, node.folder / "conform")
    return node


def test_the_store(app):
    corpus = os.fspath(ROOT / "corpora/0.142.5")
    app.run("node", "conform/store.test.mts", CORPUS=corpus)


def test_it_is_at_most_300_kb_gzipped(app):
    scripts = app.folder.glob("node_modules/codex-projection/lib/*.js")
    size = len(gzip.compress(b"".join(file.read_bytes() for file in scripts)))
    assert 100_000 < size <= 300_000


@pytest.mark.skipif(
    not shutil.which(os.environ.get("CHROMIUM", "chromium")), reason="it needs Chromium"
)
def test_it_loads_in_a_browser(app):
    package = os.fspath(app.folder / "node_modules/codex-projection")
    app.run("node", SOURCE / "tests/browser.test.mts", PACKAGE=package)


def test_the_guide_leads_to_a_transcript(app):
    app.write("transcript.mts", blocks("docs/typescript.md", "ts")[0])
    flags = ["--strict", "--noEmit", "--module", "nodenext", "--types", "node"]
    flags += ["--allowImportingTsExtensions"]
    app.run("npx", "tsc", *flags, "transcript.mts", "conform/chat.mts")
    codex = app.run(*app.conform, "shim", "bin", "--replay", "plain-turn").strip()
    printed = app.run("node", "transcript.mts", CODEX_BIN=codex)
    assert printed.endswith(blocks("docs/typescript.md", "text")[0])


def test_the_hard_cases_pass(app):
    chat = b"".join(
        (SOURCE / "example" / name).read_bytes() for name in ["chat.mts", "view.mts"]
    )
    assert len(chat.splitlines()) < 200
    assert b"onNotification" not in chat
    cases = [
        "concurrent-children",
        "reconnect-interrupted-approval",
        "resumed-twice",
        "steer",
    ]
    assert "4 pass;" in app.check("--app", *cases, driver="chat")
    assert "5 pass;" in app.check("--reducer", *cases, "older-pages", driver="reduce")


@pytest.mark.parametrize("version", ["0.142.5", "0.177.3"])
def test_slowly_the_reducer_passes_every_scenario(app, version):
    assert " pass" in app.check(
        "--reducer", "--codex-version", version, driver="reduce"
    )


def test_slowly_the_chat_passes_every_case_and_the_fuzzer(app):
    """The newer version and a socket let more cases apply."""
    chat = ["--", "node", "conform/chat.mts"]
    newer = ["--app", "--replay", "--codex-version", "0.177.3"]
    older = ["--app", *REPLAY]
    assert "\n250 pass," in app.run(*app.conform, "check", *newer, *chat, "--socket")
    assert "\n233 pass," in app.run(*app.conform, "check", *older, *chat)
    fuzz = [*app.conform, "fuzz", "--seed", "1", "--runs", "100"]
    assert "findings: 0" in app.run(*fuzz, *newer, *chat, "--socket")
    assert "findings: 0" in app.run(*fuzz, *older, *chat)
