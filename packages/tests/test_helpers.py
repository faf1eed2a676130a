"""The helpers, in the examples of docs/testing.md and in each runner."""

import json
import subprocess

import pytest

VITEST = ["npx", "vitest", "run", "--reporter=verbose"]
NODE_TEST = ["node", "--test", "--test-reporter=tap"]

# It takes every turn for a success.
HOPEFUL = {
    "mts": """import { writeFileSync } from "node:fs";
import { Client } from "./client.mts";
const client = new Client();
await client.run(process.env.CONFORM_PROMPT!);
writeFileSync(process.env.CONFORM_RESULT!, JSON.stringify({ status: "completed", text: client.reply }));
""",
    "py": """import asyncio, json, os
from client import Client
async def main():
    client = Client()
    await client.start()
    await client.run(os.environ["CONFORM_PROMPT"])
    with open(os.environ["CONFORM_RESULT"], "w") as file:
        json.dump({"status": "completed", "text": client.reply or ""}, file)
asyncio.run(main())
""",
}

# Each method says on stderr how it was called.
ECHO = {
    "mts": """import { serveApp } from "codex-conform";
const told = (name: string) => (...words: string[]) => console.error(name, ...words);
await serveApp({
  can: ["messages"], lagMs: 70,
  send: () => new Promise(() => {}),
  look: async (chat) => ({ busy: true, outcome: null, reply: chat }),
  answer: told("answer"), reconnect: told("reconnect"), steer: told("steer"), open: told("open"), close: told("close"),
  fork: told("fork"), list: async () => ["h"], ...{ queue: [] as never },
  async interrupt() { throw new Error("no turn"); },
});
""",
    "py": """import asyncio, sys
from codex_conform import serve_app
told = lambda name: lambda _, *words: print(name, *words, file=sys.stderr)
class App:
    can, lag_ms = ["messages"], 70
    async def send(self, chat, text): await asyncio.Future()
    async def look(self, chat): return {"busy": True, "outcome": None, "reply": chat}
    answer, reconnect, steer, open, close = map(told, ["answer", "reconnect", "steer", "open", "close"])
    fork, queue = told("fork"), ["no method"]
    async def list(self): return ["h"]
    async def interrupt(self, chat): raise ValueError("no turn")
asyncio.run(serve_app(App()))
""",
}


def for_node_test(project, name):
    text = (project.folder / f"conform/{name}.test.mts").read_text(encoding="utf-8")
    project.write(f"conform/{name}.node.mts", text.replace('"vitest"', '"node:test"'))
    return f"conform/{name}.node.mts"


def test_the_examples_have_the_right_types(node):
    flags = "--strict --noEmit --skipLibCheck --module nodenext --allowImportingTsExtensions"
    names = ["app", "app-driver", "driver", "cases.test", "chat.test"]
    files = [f"conform/{name}.mts" for name in names]
    files += [for_node_test(node, name) for name in ("cases", "chat")]
    node.run("npx", "tsc", *flags.split(), *files)
    node.write(
        "wrong.mts",
        'import { liveCodex } from "codex-conform"; liveCodex([{ sya: "" }]);',
    )
    assert "sya" in node.run("npx", "tsc", *flags.split(), "wrong.mts", code=2)


def test_an_object_is_an_app_driver(project):
    cases = ["approval", "app-closes", "child-approval"]
    assert "3 pass;" in project.check("--app", *cases, driver="app")


def test_each_command_reaches_its_method_and_none_is_waited_for(project):
    file = f"conform/echo.{project.extension}"
    project.write(file, ECHO[project.extension])
    members = {"chat": "c", "text": "t", "with": "decline", "thread": "h", "into": "i"}
    verbs = ["send", "answer", "reconnect", "steer", "open", "interrupt", "look"]
    verbs += ["list", "fork"]
    commands = [
        json.dumps({"id": id, "do": do, **members}) for id, do in enumerate(verbs)
    ]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    out, log = project.start(project.runtime, file, **pipes).communicate(
        "\n".join(commands)
    )

    hello, *replies = map(json.loads, out.splitlines())
    can = ["cards", "interrupt", "reconnect", "steer", "open", "list", "fork"]
    can.append("messages")
    assert (hello["can"], hello["lagMs"]) == (can, 70)
    assert replies[:5] == [{"conform": "done", "id": id} for id in range(5)]
    assert "no turn" in replies[5]["error"]
    assert replies[6]["view"] == {"busy": True, "outcome": None, "reply": "c"}
    assert replies[7]["threads"] == ["h"]
    lines = log.splitlines()
    assert lines[:4] + lines[-2:] == [
        "answer c decline",
        "reconnect",
        "steer c t",
        "open c h",
        "fork c i",
        "close",
    ]


@pytest.mark.parametrize("runner", ["vitest", "node:test", "pytest"])
def test_a_case_passes_fails_or_is_skipped_in_each_runner(request, runner):
    project = request.getfixturevalue("python" if runner == "pytest" else "node")
    end = project.extension
    project.write(f"conform/hopeful.{end}", HOPEFUL[end])
    name = "test_{}.py" if runner == "pytest" else "{}.test.mts"
    example = (project.folder / "conform" / name.format("cases")).read_text()
    project.write(
        "conform/" + name.format("hopeful"), example.replace("/driver.", "/hopeful.")
    )

    names = ["u2028", "stop-before-turn-begins", "failed-turn"]
    pattern = f"\\b({'|'.join(names)})$"
    if runner == "vitest":
        words = [*VITEST, "conform/hopeful.test.mts", "-t", pattern]
        wanted = ["1 failed | 1 passed", "needs --can interrupt"]
    elif runner == "node:test":
        words = [
            *NODE_TEST,
            "--test-name-pattern",
            pattern,
            for_node_test(project, "hopeful"),
        ]
        wanted = ["# pass 1\n# fail 1\n", "# SKIP it needs --can interrupt"]
    else:
        tests = [f"conform/test_hopeful.py::test_codex[{name}]" for name in names]
        words = ["pytest", "-rs", *tests]
        wanted = ["1 failed, 1 passed, 1 skipped", "needs --can interrupt"]
    printed = project.run(*words, code=1)
    for text in [*wanted, "breaks TURN-2", "repeat: codex-conform check failed-turn"]:
        assert text in printed
    assert "failed-turn --codex-version 0.177.3" in printed


@pytest.mark.parametrize("runner", ["node:test", "pytest"])
def test_the_tests_of_a_file_share_one_driver_that_has_reset(request, runner):
    project = request.getfixturevalue("python" if runner == "pytest" else "node")
    app = f"echo >> starts-{runner}; exec {project.runtime} conform/app.{project.extension}"
    driver = json.dumps(["sh", "-c", app])
    args = json.dumps(["-j", "1", "failed-turn", "two-messages", "u2028"])
    if runner == "pytest":
        project.write(
            "conform/test_kept.py",
            "from codex_conform.testing import case_tests\n"
            f"test_codex = case_tests({driver}, app=True, replay=True, args={args})",
        )
        assert "3 passed" in project.run("pytest", "conform/test_kept.py")
    else:
        project.write(
            "conform/kept.mts",
            'import { test } from "node:test"; import { testCases } from "codex-conform";'
            f"testCases(test, {{ driver: {driver}, app: true, replay: true, args: {args} }});",
        )
        assert "# pass 3\n" in project.run(*NODE_TEST, "conform/kept.mts")
    assert (project.folder / f"starts-{runner}").read_text() == "\n"


def test_a_case_takes_the_replay_and_a_version(node, python):
    script = """const { runCase } = require("codex-conform");
const options = { driver: ["node", "-v"], replay: true, version: ["0.142.5"] };
runCase("u2028", options).then(({ message }) => console.log(message));"""
    node.write("options.cjs", script)
    assert "--replay --codex-version 0.142.5" in node.run("node", "options.cjs")
    script = """from codex_conform import run_case
print(run_case("u2028", ["python", "-V"], replay=True, version="0.142.5").message)"""
    assert "--replay --codex-version 0.142.5" in python.run("python", "-c", script)


@pytest.mark.parametrize("runner", ["vitest", "node:test", "pytest"])
def test_a_fixture_gives_either_codex_and_leaves_nothing(request, runner, tmp_path):
    project = request.getfixturevalue("python" if runner == "pytest" else "node")
    # In TypeScript the example never closes its client, and Node would wait for that codex.
    if runner == "vitest":
        words, wanted = [*VITEST, "conform/chat.test.mts"], "2 passed"
    elif runner == "node:test":
        words, wanted = [*NODE_TEST, for_node_test(project, "chat")], "# pass 2\n"
    else:
        words, wanted = ["pytest", "conform/test_chat.py"], "2 passed"
    scratch = dict.fromkeys(["TMPDIR", "TMP"], str(tmp_path))
    assert wanted in project.run(*words, **scratch)
    assert list(tmp_path.glob("codex-conform-*")) == []


def test_an_app_may_say_that_its_server_is_shared(project):
    file = f"conform/shared.{project.extension}"
    project.write(file, ECHO[project.extension].replace('"messages"', '"shared"'))
    assert '"shared"' in project.run(project.runtime, file)


def test_an_app_may_say_what_its_screen_and_its_buttons_are_like(project):
    file = f"conform/screen.{project.extension}"
    old, new = {
        "mts": ("lagMs: 70,", 'probe: false, answersAs: { decline: "cancel" },'),
        "py": (
            "class App:",
            'class App:\n    probe, answers_as = False, {"decline": "cancel"}',
        ),
    }[project.extension]
    text = ECHO[project.extension].replace('"messages"', '"rendered"')
    project.write(file, text.replace(old, new))
    answer = {"do": "answer", "chat": "main"}
    commands = [{**answer, "id": 1, "with": word} for word in ["accept", "decline"]]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = project.start(project.runtime, file, env=project.env, **pipes)
    printed = process.communicate("\n".join(map(json.dumps, commands)) + "\n")[0]
    hello, accepted, declined = map(json.loads, printed.splitlines())
    assert "rendered" in hello["can"] and hello["probe"] is False
    assert [accepted.get("as"), declined["as"]] == [None, "cancel"]


def test_a_misspelt_capability_is_an_error_and_not_a_wrong_verdict(project):
    file = f"conform/misspelt.{project.extension}"
    project.write(file, ECHO[project.extension].replace('"messages"', '"mesages"'))
    assert "must be a list of: messages" in project.run(project.runtime, file, code=1)


def test_slowly_jest_runs_a_case(node):
    node.run("npm", "install", "--no-save", "jest@30")
    node.copy_examples("js")
    assert "1 passed" in node.run("npx", "jest", "conform/cases.test.js", "-t", "u2028")


def test_a_mistake_in_a_fixture_is_an_error_that_names_it(node, python):
    script = 'const { liveCodex } = await import("codex-conform"); await liveCodex([{ sya: "" }])'
    assert (
        "sya"
        in node.run("node", "--input-type=module", "-e", script, code=1).split(
            "Error:"
        )[1]
    )
    script = "import codex_conform; codex_conform.replayed_codex('no-such').__enter__()"
    assert (
        "no-such"
        in python.run("python", "-c", script, code=1).split("ConformError:")[1]
    )
