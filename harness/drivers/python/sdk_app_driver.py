"""The Python SDK `openai-codex` as an app, in a driver that is kept from case to case.

Importing the SDK takes far longer than a case does.
"""

import json
import os
import sys
from threading import Thread as Worker

from openai_codex import Codex, CodexConfig, Thread


class Chat:
    """Its default handler accepts approvals."""

    def __init__(self) -> None:
        self.view: dict[str, object] = {"busy": False, "outcome": None, "reply": None}
        self._codex: Codex | None = None
        self._thread: Thread | None = None

    def send(self, text: str) -> None:
        self.view = {"busy": True, "reply": None}
        Worker(target=self._run, args=[text], daemon=True).start()

    def close(self) -> None:
        if self._codex:
            self._codex.close()

    def _run(self, text: str) -> None:
        try:
            config = CodexConfig(codex_bin=os.environ["CODEX_BIN"])
            self._codex = self._codex or Codex(config)
            self._thread = self._thread or self._codex.thread_start()
            turn = self._thread.run(text)
            outcome, reply = turn.status.value, turn.final_response
        except Exception as error:  # noqa: BLE001 - whatever the SDK raises is its report of an error
            print(repr(error), file=sys.stderr)
            outcome, reply = "error", None
        self.view = {"busy": False, "outcome": outcome, "reply": reply}


chat = Chat()
print(json.dumps({"conform": "hello", "version": 1, "can": ["reset"]}), flush=True)
for line in sys.stdin:
    command = json.loads(line)
    done = {"conform": "done", "id": command["id"]}
    if command["do"] == "send":
        chat.send(command["text"])
    elif command["do"] == "look":
        done["view"] = chat.view
    elif command["do"] == "reset":
        chat.close()
        chat = Chat()
    print(json.dumps(done), flush=True)
chat.close()
