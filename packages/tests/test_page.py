"""The page driver, as it is installed."""

import os
import shutil

from conftest import ROOT


def test_the_starter_has_types_and_playwright_is_optional(node):
    node.run(*node.conform, "init", "--web")
    (node.folder / ".github/workflows/codex-conform-web.yml").unlink()
    assert not (node.folder / "node_modules/playwright-core").exists()
    driver = node.folder / "conform/page-driver.mts"
    starter = driver.read_text()
    own_page = "page: ({ newPage }) => newPage(),"
    driver.write_text(starter.replace("command:", f"{own_page} // command:"))
    printed = node.check("--app", "plain-turn", driver="page-driver", code=2)
    assert "npm install --save-dev playwright-core" in printed

    driver.write_text(starter)
    linked = node.folder / "node_modules/playwright-core"
    shutil.copytree(ROOT / "node_modules/playwright-core", linked)
    try:
        flags = ["--strict", "--noEmit", "--module", "nodenext", "--types", "node"]
        node.run("npx", "tsc", *flags, "--skipLibCheck", os.fspath(driver))
    finally:
        shutil.rmtree(linked)
