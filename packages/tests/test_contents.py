"""What each file of `just package` holds."""

import hashlib
import json
import re
import shutil
import subprocess
import tarfile
import zipfile

import pytest
from conftest import DIST, IS_WINDOWS, ROOT

FILES = sorted(DIST.glob("codex*"))


def read_member(file, name):
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            [path] = [one for one in archive.namelist() if one.endswith(f"/{name}")]
            return archive.read(path)
    with tarfile.open(file) as archive:
        [path] = [one for one in archive.getnames() if one.endswith(f"/{name}")]
        return archive.extractfile(path).read()


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_it_has_our_licence_and_that_of_each_linked_crate(file):
    for name in ["LICENSE", "NOTICE"]:
        assert read_member(file, name) == (ROOT / name).read_bytes()
    is_projection = file.name.startswith("codex-projection")
    package = "codex-projection-wasm" if is_projection else "codex-conform"
    tree = ["cargo", "tree", "-p", package, "-e", "normal,no-proc-macro"]
    printed = subprocess.check_output([*tree, "--prefix", "none"], cwd=ROOT, text=True)
    crates = re.findall(r"^(?!codex-)(\S+) v(\S+)", printed, re.MULTILINE)
    licences = read_member(file, "THIRD-PARTY-LICENSES.txt").decode()
    assert crates and "Apache License" in licences
    assert [one for one in crates if f"- {' '.join(one)} " not in licences] == []


def test_no_npm_package_has_a_script():
    manifests = [read_member(file, "package.json") for file in DIST.glob("*.tgz")]
    assert manifests
    assert not any("scripts" in json.loads(manifest) for manifest in manifests)


def test_every_file_has_a_checksum():
    sums = dict(line.split()[::-1] for line in (DIST / "SHA256SUMS").open())
    assert sums == {
        file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in FILES
    }


def test_the_archive_has_the_program(tmp_path):
    archive = next(DIST.glob("*.zip" if IS_WINDOWS else "*.tar.gz"))
    shutil.unpack_archive(archive, tmp_path)
    [program] = tmp_path.glob("*/codex-conform*")
    subprocess.run([program, "run", "plain-turn"], check=True)
