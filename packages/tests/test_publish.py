"""Publishing, with real npm and a registry on loopback that takes only trusted publishing."""

import base64
import json
import os
import shutil
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import npm
import pytest
from conftest import IS_WINDOWS, ROOT
from workspace import PLATFORMS, VERSION

pytestmark = pytest.mark.skipif(IS_WINDOWS, reason="a release is published from Linux")

REPOSITORY = "https://git.example/owner/project"
PLATFORM_PACKAGES = [f"codex-conform-{platform}" for platform in PLATFORMS.values()]


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path.startswith("/identity"):
            return self.reply(200, {"value": "the-workflow"})
        name, _, file = self.path[1:].partition("/-/")
        package = self.server.packages.get(name)
        if file:
            return self.send(
                200, base64.b64decode(package["_attachments"][file]["data"])
            )
        return self.reply(200, package) if package else self.reply(404, {})

    def do_POST(self):
        if self.headers["authorization"] != "Bearer the-workflow":
            return self.reply(401, {})
        return self.reply(201, {"token": f"for-{self.path.split('/')[-1]}"})

    def do_PUT(self):
        package = json.loads(self.rfile.read(int(self.headers["content-length"])))
        name = package["name"]
        repository = package["versions"][VERSION]["repository"]["url"]
        is_trusted = self.headers["authorization"] == f"Bearer for-{name}"
        is_trusted &= repository == f"git+{REPOSITORY}.git"
        if not is_trusted or name in [self.server.refused, *self.server.packages]:
            return self.reply(403, {})
        self.server.packages[name] = package
        return self.reply(200, {})

    def reply(self, status, body):
        self.send(status, json.dumps(body).encode())

    def send(self, status, content):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def registry():
    with ThreadingHTTPServer(("127.0.0.1", 0), Registry) as server:
        server.packages = {}
        server.refused = None
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """The npm packages of every system, with a script in place of the program."""
    folder = tmp_path_factory.mktemp("release")
    wheel = folder / "any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        script = "#!/bin/sh\necho the program\n"
        archive.writestr("any.data/scripts/codex-conform", script)
    helpers = npm.stage_helpers()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(npm, "stage_helpers", lambda: helpers)
        for target in PLATFORMS:
            npm.build_public(wheel, target, REPOSITORY, folder)
    return folder


@pytest.fixture(scope="module")
def new_npm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("npm")
    install = ["npm", "install", "--silent", "--prefix", folder, "npm@11"]
    subprocess.run(install, check=True)
    return folder / "node_modules/.bin"


@pytest.fixture
def workflow(registry, new_npm, tmp_path):
    """The environment of a job that has an identity and no token."""
    address = f"http://127.0.0.1:{registry.server_port}"
    return {
        "PATH": f"{new_npm}{os.pathsep}{os.environ['PATH']}",
        "HOME": os.fspath(tmp_path),
        "GITHUB_ACTIONS": "true",
        "ACTIONS_ID_TOKEN_REQUEST_URL": f"{address}/identity",
        "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "the-job",
        "npm_config_registry": address,
        "npm_config_update_notifier": "false",
        "npm_config_audit": "false",
    }


def publish(env, *words):
    script = [sys.executable, ROOT / "packages/tools/publish.py", *words]
    return subprocess.run(script, env=env, capture_output=True, text=True, check=False)


def test_slowly_a_release_that_failed_goes_on_and_can_be_installed(
    registry, release, workflow, tmp_path
):
    registry.refused = "codex-conform-linux-x64"
    failed = publish(workflow, "npm", release)
    assert failed.returncode == 1 and "Run this again" in failed.stderr
    assert registry.packages and "codex-conform" not in registry.packages

    registry.refused = None
    again = publish(workflow, "npm", release)
    assert again.returncode == 0, again.stderr
    assert sorted(registry.packages) == sorted(["codex-conform", *PLATFORM_PACKAGES])

    def run(*words):
        return subprocess.run(
            words,
            cwd=tmp_path,
            env=workflow,
            capture_output=True,
            text=True,
            check=False,
        )

    assert run("npm", "install", "--prefix", ".", "codex-conform").returncode == 0
    installed = list(tmp_path.glob("node_modules/codex-conform-*"))
    assert len(installed) == 1
    assert run("node_modules/.bin/codex-conform").stdout == "the program\n"
    shutil.rmtree(installed[0])
    assert "program, is missing" in run("node_modules/.bin/codex-conform").stderr


def test_slowly_nothing_is_published_while_a_system_is_missing(
    registry, release, workflow, tmp_path
):
    skipped = shutil.ignore_patterns("*win32*")
    folder = shutil.copytree(release, tmp_path / "part", ignore=skipped)
    assert "lacks codex-conform-win32-x64" in publish(workflow, "npm", folder).stderr
    assert registry.packages == {}


def test_slowly_a_strangers_package_is_not_taken_for_ours(registry, release, workflow):
    for name in PLATFORM_PACKAGES:
        versions = {VERSION: {"name": name, "version": VERSION}}
        tags = {"latest": VERSION}
        registry.packages[name] = {
            "name": name,
            "versions": versions,
            "dist-tags": tags,
        }
    assert "not from this repository" in publish(workflow, "npm", release).stderr
    assert "codex-conform" not in registry.packages


def test_a_crate_that_is_published_is_left_alone(tmp_path):
    cargo = tmp_path / "cargo"
    script = 'case "$*" in info*projection*) ;; info*) exit 101;; *) echo "$*";; esac'
    cargo.write_text(f"#!/bin/sh\n{script}\n")
    cargo.chmod(0o755)
    assert publish({"PATH": os.fspath(tmp_path)}, "crates").stdout.splitlines() == [
        f"crates.io has codex-projection {VERSION} already",
        "publish --locked --package codex-conform",
    ]
