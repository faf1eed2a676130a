"""Runs the commands of the manual, and follows its links.

Each page gets a new project with the starters of `init`, and its `sh` blocks run there in order.
A command must exit 0, unless a comment after it says `# exits N`. A block of another language
whose first line is a comment with a file's name is saved as that file.
"""

import json
import os
import re
import shlex
import shutil
import textwrap
from dataclasses import replace

import pytest
from conftest import IS_WINDOWS, ROOT

on_unix = pytest.mark.skipif(IS_WINDOWS, reason="the commands are for a Unix shell")

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
# These need real codex or a browser, or copy the installed packages.
SLOW_PAGES = [
    "docs/acp.md",
    "docs/apps.md",
    "docs/ci.md",
    "docs/clients.md",
    "docs/development.md",
    "docs/findings.md",
    "docs/fuzzing.md",
    "docs/install.md",
    "docs/pages.md",
    "docs/scenarios.md",
    "docs/typescript.md",
]

CHECKOUT = "it needs a checkout and Rust"
QUICK_START = "test_command.py runs this block, in an empty project"
DOWNLOAD = "it needs another release of codex, which takes 450 MB"
SERVER = "it serves a fixed port until it is stopped"

# A page, a part of one of its blocks, and why that block is not run.
NOT_RUN = [
    ("README.md", "cargo test", CHECKOUT),
    ("README.md", "npm install", QUICK_START),
    ("README.md", "pip install", QUICK_START),
    ("docs/architecture.md", "just record", CHECKOUT),
    ("docs/development.md", "just record", CHECKOUT),
    ("docs/development.md", "just fuzz", CHECKOUT),
    ("docs/development.md", "just mutants", CHECKOUT),
    ("docs/releases.md", "corpus add", DOWNLOAD),
    ("docs/replay.md", "--listen", SERVER),
]

EXAMPLE_APP = ROOT / "harness/drivers/app"
FENCE = re.compile(r"^( *)```(\S*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def fenced(page):
    """The language and the text of each block, also of one that is indented in a list."""
    return [(one[2], textwrap.dedent(one[3])) for one in FENCE.finditer(read(page))]


def scripts(page):
    return [text for language, text in fenced(page) if language == "sh"]


def is_run(page, script):
    return not any(page == where and part in script for where, part, _ in NOT_RUN)


def commands(script):
    return script.replace("\\\n", " ").splitlines()


def pages_that_run(slowly):
    pages = [page for page in PAGES if (page in SLOW_PAGES) == slowly]
    return [page for page in pages if any(is_run(page, one) for one in scripts(page))]


def a_recorded_session(project):
    (project.folder / "sessions").mkdir()
    recording = ROOT / "corpora/0.142.5/plain-turn.jsonl"
    shutil.copy(recording, project.folder / "sessions/session-1.jsonl")


def a_log(project):
    lines = read("corpora/0.142.5/retry-then-success.jsonl").splitlines()
    frames = [one["frame"] for one in map(json.loads, lines) if "frame" in one]
    project.write("client.log", "".join(f"{json.dumps(one)}\n" for one in frames))


def an_agent(project):
    (project.folder / "dist").mkdir()
    project.write("dist/agent.js", f'import("{EXAMPLE_APP.as_uri()}/agent.ts");')


def an_app_with_a_bug(project):
    project.env["APP_SWITCHES"] = "spinner-stays-on-failure"
    driver = f'import "{EXAMPLE_APP.as_uri()}/driver.ts";'
    project.write("conform/app-driver.mts", driver)


def a_web_app(project):
    """The example's files are copied, so that they import the installed packages."""
    if not shutil.which(os.environ.get("CHROMIUM", "chromium")):
        pytest.skip("it needs Chromium")
    for folder in ["harness/drivers/app/page", "packages/projection/example"]:
        shutil.copytree(ROOT / folder, project.folder / folder)
    project.write("harness/package.json", '{"type": "module"}')
    driver = 'import "../harness/drivers/app/page/driver.ts";'
    project.write("conform/page-driver.mts", driver)


def no_app_driver(project):
    (project.folder / "conform/app-driver.mts").unlink()


def no_starters(project):
    shutil.rmtree(project.folder / "conform")


# What a page takes its reader to have, where that is not just the starters.
READER_HAS = {
    "docs/acp.md": an_agent,
    "docs/apps.md": no_app_driver,
    "docs/bug-to-test.md": a_log,
    "docs/clients.md": no_starters,
    "docs/drift.md": a_recorded_session,
    "docs/findings.md": an_app_with_a_bug,
    "docs/pages.md": a_web_app,
    "docs/reading.md": a_recorded_session,
    "docs/replay.md": a_recorded_session,
}


@pytest.fixture(scope="module")
def starters(node, tmp_path_factory):
    """Other tests add files to the folder of `node`, so this is another."""
    folder = tmp_path_factory.mktemp("starters")
    for name in ["package.json", "package-lock.json"]:
        shutil.copy(node.folder / name, folder)
    for name in ["node_modules", "vendor"]:
        (folder / name).symlink_to(node.folder / name)
    project = replace(node, folder=folder)
    project.run(*node.conform, "init")
    project.run(*node.conform, "init", "--app")

    # A bare `codex` must never be the real one, with the account of whoever runs this.
    (folder / "stand-in").mkdir()
    replay = '#!/bin/sh\nexec codex-conform replay plain-turn "$@"\n'
    project.write("stand-in/codex", replay)
    (folder / "stand-in/codex").chmod(0o755)
    return project


def new_project(starters, folder, page):
    """It shares the installed packages, unless the page installs more."""
    shutil.copytree(starters.folder, folder, symlinks=True, dirs_exist_ok=True)
    if any("npm install" in script for script in scripts(page)):
        for name in ["node_modules", "vendor"]:
            (folder / name).unlink()
            shutil.copytree(starters.folder / name, folder / name, symlinks=True)

    path = [folder / "stand-in", folder / "node_modules/.bin", starters.env["PATH"]]
    env = {**starters.env, "PATH": os.pathsep.join(map(os.fspath, path))}
    project = replace(starters, folder=folder, env=env)
    if page in READER_HAS:
        READER_HAS[page](project)
    return project


def follow(page, project):
    for language, text in fenced(page):
        if language == "sh":
            if is_run(page, text):
                run_script(text, project)
        elif file := re.match(r"(?:#|//) (\S+\.\w+)\n", text):
            project.write(file[1], text)


def run_script(script, project):
    for command in commands(script):
        print("$", command)
        status = re.search(r"# exits (\d+)", command)
        project.run("bash", "-ec", command, code=int(status[1]) if status else 0)


@on_unix
@pytest.mark.parametrize("page", pages_that_run(slowly=False))
def test_the_commands_of_a_page_run(starters, tmp_path, page):
    follow(page, new_project(starters, tmp_path, page))


@on_unix
@pytest.mark.parametrize("page", pages_that_run(slowly=True))
def test_slowly_the_commands_of_a_page_run(starters, tmp_path, page):
    follow(page, new_project(starters, tmp_path, page))


def test_no_exemption_is_stale():
    for page, part, reason in NOT_RUN:
        found = [script for script in scripts(page) if part in script]
        assert len(found) == 1, f"{len(found)} blocks of {page} have {part}: {reason}"
    assert sorted(SLOW_PAGES) == pages_that_run(slowly=True)


def test_no_block_of_commands_goes_by_another_name():
    known = ["sh", "text", "json", "yaml", "python", "ts", "tsx", "js", "rust,no_run"]
    for page in PAGES:
        for language, text in fenced(page):
            assert language in known, f"{page} has a block of {language!r}:\n{text}"


def test_each_recipe_exists():
    recipes = re.findall(r"^([a-z][\w-]*)[^\n]*:(?!=)", read("justfile"), re.MULTILINE)
    for page in PAGES:
        in_prose = re.findall(r"`just ([a-z][\w-]*)", read(page))
        in_blocks = re.findall(r"\bjust ([a-z][\w-]*)", "".join(scripts(page)))
        for recipe in in_prose + in_blocks:
            assert recipe in recipes, f"{page} names `just {recipe}`"


@on_unix
def test_a_command_that_is_not_run_has_flags_that_exist(node):
    not_run = [one for page in PAGES for one in scripts(page) if not is_run(page, one)]
    for command in commands("".join(not_run)):
        ours = re.match(r"(?:npx )?(?:codex-conform|cargo run --) (.*)", command)
        if not ours:
            continue
        words = shlex.split(ours[1].split(" -- ")[0], comments=True)
        subcommand = words[:2] if words[0] == "corpus" else words[:1]
        program = node.folder / "node_modules/.bin/codex-conform"
        described = node.run(program, "help", *subcommand)
        flags = re.findall(r"^ +(?:(-\w), )?(--[\w-]+)", described, re.MULTILINE)
        for flag in [word for word in words if word.startswith("-")]:
            assert any(flag in names for names in flags), f"no {flag} for: {command}"


def prose(file):
    return FENCE.sub("", file.read_text(encoding="utf-8"))


def anchors(file):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(file), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]


def test_each_link_resolves():
    broken = []
    for page in [*PAGES, "CHANGELOG.md", "packages/README.md"]:
        file = ROOT / page
        inline = re.findall(r"\]\(([^)\s]+)\)", prose(file))
        defined = re.findall(r"^\[[^]]+\]: (\S+)", prose(file), re.MULTILINE)
        for link in inline + defined:
            if "://" in link:
                continue
            path, _, anchor = link.partition("#")
            target = file.parent / path if path else file
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page}: {link}")
    assert not broken, "\n".join(broken)


def test_the_readme_leads_to_every_page():
    for page in PAGES[1:]:
        assert f"]({page}" in read("README.md"), f"the README has no link to {page}"
