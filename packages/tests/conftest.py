"""Empty projects, with the packages installed from their files and no Rust on PATH."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DIST = ROOT / os.environ.get("DIST", "dist")
IS_WINDOWS = sys.platform == "win32"
REPLAY = ["--replay", "--codex-version", "0.142.5"]

# Some tests call the scripts that build the packages.
sys.path.append(os.fspath(ROOT / "packages/tools"))


def blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


@dataclass
class Project:
    folder: Path
    env: dict
    # What starts the command, and what runs a driver.
    conform: list
    runtime: str
    extension: str

    def command(self, words):
        return [shutil.which(words[0], path=self.env["PATH"]), *words[1:]]

    def start(self, *words, **options):
        options = {"cwd": self.folder, "env": self.env, **options}
        return subprocess.Popen(self.command(words), encoding="utf-8", **options)

    def run(self, *words, code=0, **variables):
        """All that it prints."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        env = {**self.env, **variables}
        process = self.start(*words, stdin=subprocess.DEVNULL, env=env, **pipes)
        printed = process.communicate()[0]
        assert process.returncode == code, printed
        return printed

    def check(self, *flags, driver="driver", code=0):
        """A client is judged on a replay, whose counts are the same on every system."""
        file = f"conform/{driver}.{self.extension}"
        if "--reducer" not in flags:
            flags = (*REPLAY, *flags)
        return self.run(
            *self.conform, "check", *flags, "--", self.runtime, file, code=code
        )

    def write(self, name, text):
        (self.folder / name).write_text(text, encoding="utf-8")

    def copy_examples(self, language):
        """Each example of the guide has its file's name in its first line."""
        for block in blocks("docs/testing.md", language):
            self.write(block.split()[1], block)


def empty_folder(factory, name):
    folder = factory.mktemp(name) / "a project"
    shutil.copytree(DIST, folder / "vendor")
    has_rust = lambda place: shutil.which("cargo", path=place)
    path = [one for one in os.environ["PATH"].split(os.pathsep) if not has_rust(one)]
    env = {**os.environ, "PATH": os.pathsep.join(path), "NO_COLOR": "1"}
    return folder, env


@pytest.fixture(scope="session")
def node(tmp_path_factory):
    folder, env = empty_folder(tmp_path_factory, "node")
    project = Project(folder, env, ["npx", "codex-conform"], "node", "mts")
    project.run("npm", "init", "--yes")
    tarballs = [f"./vendor/{file.name}" for file in DIST.glob("*.tgz")]
    tools = ["vitest@5.1.2", "typescript@5.9.3", "@types/node@22.20.8"]
    project.run("npm", "install", "--save-dev", "--ignore-scripts", *tarballs, *tools)
    project.run(*project.conform, "init")
    project.run(*project.conform, "init", "--app")
    project.copy_examples("ts")
    return project


@pytest.fixture(scope="session")
def python(tmp_path_factory):
    folder, env = empty_folder(tmp_path_factory, "python")
    subprocess.run([sys.executable, "-m", "venv", folder / ".venv"], check=True)
    programs = folder / ".venv" / ("Scripts" if IS_WINDOWS else "bin")
    env["PATH"] = f"{programs}{os.pathsep}{env['PATH']}"
    project = Project(folder, env, ["codex-conform"], "python", "py")
    install = ["python", "-m", "pip", "install"]
    project.run(*install, "--no-index", "--find-links", "vendor", "codex-conform")
    project.run(*install, "pytest==9.2.0")
    project.run(*project.conform, "init")
    project.run(*project.conform, "init", "--app")
    project.copy_examples("python")
    return project


@pytest.fixture(params=["node", "python"])
def project(request):
    return request.getfixturevalue(request.param)
