"""A vendored copy, on a system for which it was not built."""

import json
import os
import subprocess
import sys
import zipfile

import npm
import pack
import pytest
import wheels
from conftest import DIST, IS_WINDOWS, Project, empty_folder

pytestmark = pytest.mark.skipif(
    not any(DIST.glob("*-any.whl")), reason="these packages are for the registries"
)

# The tests that play this system do not run on it.
OTHER_TARGET = "x86_64-pc-windows-msvc"
AS_OTHER = (
    "data:text/javascript,Object.defineProperties(process,"
    "{platform:{value:'win32'},arch:{value:'x64'}})"
)
LAUNCHER = "node_modules/codex-conform/lib/launcher.js"
INSTALL = ["npm", "install", "--save-dev", f"./vendor/{npm.VENDORED}"]


@pytest.fixture
def team(tmp_path_factory):
    if IS_WINDOWS:
        pytest.skip("the other system is Windows")
    project = Project(*empty_folder(tmp_path_factory, "team"), [], "", "")
    project.run("npm", "init", "--yes")
    project.run(*INSTALL)
    return project


def add_other_system(vendor):
    """What `just package --out vendor` does there, but for compiling."""
    wheel = vendor.parent / "other.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        script = "#!/bin/sh\necho the other program\n"
        archive.writestr("other.data/scripts/codex-conform.exe", script)
    words = ["pack.py", "--target", OTHER_TARGET, "--out", os.fspath(vendor)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", words)
        patch.setattr(wheels, "build", lambda *_: wheel)
        patch.setattr(wheels, "build_for_other_systems", lambda *_: None)
        pack.main()


def test_npm_installs_it_and_adding_the_system_as_advised_serves_both(team):
    team.run("npm", "ci", "--os", "win32", "--cpu", "x64")
    printed = team.run("node", "--import", AS_OTHER, LAUNCHER, "--version", code=2)
    assert "has no program for win32-x64" in printed
    assert "just package --out" in printed and " ".join(INSTALL) in printed
    assert npm.commit() is None or "at the commit " in printed

    with pytest.MonkeyPatch.context() as patch:
        built_from = npm.manifest_in(DIST / npm.VENDORED)["gitHead"]
        patch.setattr(npm, "commit", lambda: built_from)
        add_other_system(team.folder / "vendor")
    [reducer] = DIST.glob("codex-projection-*")
    assert (team.folder / "vendor" / reducer.name).read_bytes() == reducer.read_bytes()
    team.run(*INSTALL)
    team.run("npm", "ci")
    assert team.run("node", "--import", AS_OTHER, LAUNCHER) == "the other program\n"
    assert ", 0 failed" in team.run("npx", "codex-conform", "run", "plain-turn")


def test_programs_of_two_commits_are_not_mixed(team, monkeypatch):
    tarball = team.folder / "vendor" / npm.VENDORED
    before = tarball.read_bytes()
    monkeypatch.setattr(npm, "commit", lambda: "another")
    with pytest.raises(SystemExit, match="To add this system, check that commit out"):
        add_other_system(tarball.parent)
    assert tarball.read_bytes() == before


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has glibc")
def test_a_system_without_glibc_is_told_so(node):
    script = "const fs = require('fs'), real = fs.existsSync;"
    script += "fs.existsSync = (path) => !path.includes('/ld-linux') && real(path);"
    script += f"require({json.dumps('./' + LAUNCHER)})"
    assert "needs glibc" in node.run("node", "-e", script, code=2)


def test_pip_installs_it_and_its_command_says_what_to_do(tmp_path):
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--target", tmp_path]
    install += ["--platform", "linux_riscv64", "--only-binary", ":all:"]
    install += ["--no-index", "--find-links", DIST, "codex-conform"]
    subprocess.run(install, check=True)
    [command] = tmp_path.glob("bin/codex-conform*")
    project = Project(tmp_path, {**os.environ, "PYTHONPATH": "."}, [], "", "")
    printed = project.run(str(command), "check", code=2)
    assert "has no program for" in printed and "just package --out" in printed
