"""The command, as each package installs it."""

import os
import re
import shutil
import signal
import subprocess
import sys

import pytest
from conftest import IS_WINDOWS, ROOT, Project, blocks, empty_folder

on_unix = pytest.mark.skipif(IS_WINDOWS, reason="it needs signals or a shell")


def app_driver(project):
    return "app-driver" if project.runtime == "node" else "app_driver"


def test_it_judges_and_passes_on_each_exit_code(project):
    assert ", 0 failed" in project.run(*project.conform, "run", "plain-turn")
    assert "2 pass;" in project.check("approval", "u2028")
    assert "1 pass;" in project.check("--app", "approval", driver=app_driver(project))
    assert "CRASH" in project.check("approval", driver="missing", code=1)
    assert "no-such-case" in project.check("no-such-case", code=2)


def test_slowly_the_starters_pass_every_case(project):
    assert "87 pass," in project.check()
    for driver in (app_driver(project), "app"):
        assert "113 pass," in project.check("--app", driver=driver)


@on_unix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("prelude", ["", "delete process.execve"])
def test_the_launcher_passes_on_signals(node, number, prelude):
    """An older Node has no `execve`, and waits for the program."""
    old_or_new = ["node", "--import", f"data:text/javascript,{prelude}"]
    launcher = [*old_or_new, "node_modules/.bin/codex-conform"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}

    # A recorded server that exits at a signal, and one that dies of it.
    script = 'trap "exit 7" INT TERM; echo up; while :; do sleep 0.1; done'
    for server, status in [(script, 7), ("echo up; exec cat", -number)]:
        record = ["record", "--force", "-o", "s.jsonl", "--", "sh", "-c", server]
        with node.start(*launcher, *record, **pipes) as proxy:
            assert proxy.stdout.readline() == "up\n"
            proxy.send_signal(number)
            assert proxy.wait() == status


@on_unix
def test_a_signal_to_npx_alone_ends_the_program(node):
    record = [
        "record",
        "--force",
        "-o",
        "s.jsonl",
        "--",
        "sh",
        "-c",
        "echo up; exec cat",
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with node.start(*node.conform, *record, **pipes) as npx:
        assert npx.stdout.readline() == "up\n"
        npx.terminate()
        # Its stdin is still open, and its stdout closes when the last of them has gone.
        assert npx.stdout.read() == ""


def test_the_lock_file_is_whole(node):
    # It is the first step of the workflow that `init` writes, whose Node has npm 11.
    manifest = (node.folder / "node_modules/codex-conform/package.json").read_text()
    is_public = "optionalDependencies" in manifest
    node.run(*(["npm"] if is_public else ["npx", "--yes", "npm@11"]), "ci", "--dry-run")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has glibc")
def test_slowly_built_programs_need_no_new_glibc(python):
    symbols = python.run("objdump", "-T", ".venv/bin/codex-conform")
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", symbols))) <= 28


@on_unix
@pytest.mark.parametrize("tool", ["npm install", "pip install"])
def test_slowly_the_readme_leads_to_a_verdict(tmp_path_factory, tool):
    [script] = [block for block in blocks("README.md", "sh") if tool in block]
    project = Project(*empty_folder(tmp_path_factory, "readme"), [], "", "")
    summary = r"\n\d\d pass, \d+ skipped; on real codex 0\.177\.3;"
    printed = project.run("bash", "-ec", script)
    assert re.search(summary, printed), printed


@pytest.mark.skipif(not shutil.which("actionlint"), reason="it needs actionlint")
def test_the_workflows_of_init_are_valid(project):
    workflows = list(project.folder.glob(".github/workflows/*.yml"))
    assert len(workflows) == 2
    subprocess.run(["actionlint", *workflows], check=True)


@on_unix
def test_slowly_the_steps_of_that_workflow_lead_to_a_verdict(project, tmp_path):
    workflow = (project.folder / ".github/workflows/codex-conform.yml").read_text()
    steps = re.findall(r"- run: (.*codex-conform (?:install-codex|check).*)", workflow)
    summary = tmp_path / "summary"
    project.run("bash", "-ec", "\n".join(steps), GITHUB_STEP_SUMMARY=str(summary))
    assert "check: passed" in summary.read_text()
    [cached] = set(re.findall(r"path: (~.*)", workflow))
    codex = project.run(*project.conform, "install-codex").strip()
    assert codex.startswith(os.path.expanduser(cached))


@on_unix
def test_the_action_checks_and_writes_the_summary(project, tmp_path):
    [script] = re.findall(
        r"^ +run: (.*)", (ROOT / "action.yml").read_text(), re.MULTILINE
    )
    summary = tmp_path / "the summary"
    summary.touch()
    github = {
        "GITHUB_ACTION_PATH": os.fspath(ROOT),
        "GITHUB_STEP_SUMMARY": os.fspath(summary),
    }
    for driver, code, row in [
        (
            f"{project.runtime} 'conform/driver.{project.extension}'\n",
            0,
            "| pass | u2028 |",
        ),
        ("true", 1, "| CRASH | plain-turn |"),
    ]:
        inputs = {"DRIVER": driver, "ARGS": "approval\nu2028\n"}
        project.run("bash", "-ec", script, code=code, **inputs, **github)
        assert row in summary.read_text()
    assert "on real codex 0.177.3" in summary.read_text()

    inputs = {"DRIVER": "true", "ARGS": "", "CODEX_VERSIONS": "0.142.5, 0.177.3"}
    printed = project.run(
        "bash", "-ec", script, code=1, REPLAY="true", **inputs, **github
    )
    assert "on a replay of codex 0.142.5 and 0.177.3" in printed
