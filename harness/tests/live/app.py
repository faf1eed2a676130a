"""A small app with the habits that $HABITS names. It writes what it learns of codex to $NOTES."""

import itertools
import json
import os
import queue
import subprocess
import sys
import threading

HABITS = os.environ["HABITS"].split()
THREAD_PARAMS = json.loads(os.environ.get("THREAD_PARAMS", "{}"))
CODEX = [os.environ["CODEX_BIN"], *json.loads(os.environ.get("ARGUMENTS", "[]"))]
TITLE = {
    "type": "object",
    "properties": {"title": {"type": "string"}},
    "required": ["title"],
}

view = {"busy": False, "outcome": None, "reply": None}


def note(name, value):
    with open(os.environ["NOTES"], "a") as notes:
        print(json.dumps([name, value]), file=notes)


class Refused(Exception):
    pass


class Server:
    def __init__(self):
        self.process = subprocess.Popen(
            [*CODEX, "app-server"], stdin=-1, stdout=-1, text=True
        )
        self.ids = itertools.count(1)
        self.responses = queue.Queue()
        self.turn_ends = queue.Queue()
        self.thread = None
        threading.Thread(target=self.read, daemon=True).start()
        capabilities = {"experimentalApi": "stable" not in HABITS}
        self.call(
            "initialize",
            clientInfo={"name": "a", "version": "1"},
            capabilities=capabilities,
        )

    def write(self, frame):
        print(json.dumps(frame), file=self.process.stdin, flush=True)

    def read(self):
        text = None
        for frame in map(json.loads, self.process.stdout):
            method, params = frame.get("method"), frame.get("params", {})
            if method is None:
                self.responses.put(frame)
            elif method == "item/permissions/requestApproval":
                self.write(
                    {
                        "id": frame["id"],
                        "result": {"permissions": params["permissions"]},
                    }
                )
            elif method.endswith("/requestApproval"):
                if "ignores-approvals" not in HABITS:
                    self.write({"id": frame["id"], "result": {"decision": "accept"}})
            elif "id" in frame:
                self.write(
                    {"id": frame["id"], "error": {"code": -32601, "message": "unknown"}}
                )
            elif params.get("threadId") != self.thread:
                continue
            elif method == "item/completed" and params["item"]["type"] in (
                "agentMessage",
                "plan",
            ):
                text = params["item"]["text"]
            elif method == "turn/completed":
                self.turn_ends.put((params["turn"]["status"], text))

    def call(self, method, **params):
        self.write({"id": next(self.ids), "method": method, "params": params})
        response = self.responses.get()
        note(method, response)
        if "error" in response:
            raise Refused
        return response["result"]

    def run_turn(self, thread, text, method="turn/start", **params):
        self.thread = thread
        self.call(
            method, threadId=thread, input=[{"type": "text", "text": text}], **params
        )
        return self.turn_ends.get()


class Chat:
    server = None
    thread = None

    def open(self, text):
        self.server = Server()
        if "asks-for-a-title" in HABITS:
            is_ephemeral = "keeps-the-title" not in HABITS
            side = self.server.call("thread/start", ephemeral=is_ephemeral)["thread"][
                "id"
            ]
            note(
                "title",
                self.server.run_turn(side, f"Name this: {text}", outputSchema=TITLE)[1],
            )
        self.thread = self.server.call("thread/start", **THREAD_PARAMS)["thread"]["id"]
        for method, params in json.loads(os.environ.get("REQUESTS", "[]")):
            try:
                self.server.call(method, **params)
            except Refused:
                if "needs-its-requests" in HABITS:
                    raise
        if "primes" in HABITS:
            note("primed", self.server.run_turn(self.thread, "Be brief.")[1])

    def send(self, text):
        if self.server is None:
            self.open(text)
        elif "keeps-old-servers" in HABITS:
            self.server = Server()
            self.server.call("thread/resume", threadId=self.thread)
        if "wraps" in HABITS:
            text = f"<user>\n{text}\n</user>"
        if "queues" in HABITS:
            end = self.server.run_turn(
                self.thread, text, "thread/queue/add", clientUserMessageId=text
            )
        else:
            end = self.server.run_turn(self.thread, text)
        if "unsubscribes" in HABITS:
            self.server.call("thread/unsubscribe", threadId=self.thread)
        return end

    def send_and_show(self, text):
        try:
            outcome, reply = self.send(text)
        except Refused:
            outcome, reply = "error", None
        view.update(busy=False, outcome=outcome, reply=reply)


if "runs-commands" in HABITS:
    for words in (["--version"], ["login", "status"], ["app-server", "--no-such-flag"]):
        ran = subprocess.run(
            [*CODEX, *words],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        note(words[0], [ran.returncode, ran.stdout + ran.stderr])

chat = Chat()
print(json.dumps({"conform": "hello", "version": 1, "can": []}), flush=True)
for command in map(json.loads, sys.stdin):
    if command["do"] == "send":
        view["busy"] = True
        threading.Thread(
            target=chat.send_and_show, args=[command["text"]], daemon=True
        ).start()
    print(
        json.dumps({"conform": "done", "id": command["id"], "view": dict(view)}),
        flush=True,
    )
