"""A driver for the Python SDK `openai-codex`. Its default handler accepts approvals."""

import json
import os
from pathlib import Path

from openai_codex import Codex, CodexConfig


def run() -> dict[str, str]:
    with Codex(CodexConfig(codex_bin=os.environ["CODEX_BIN"])) as codex:
        turn = codex.thread_start().run(os.environ["CONFORM_PROMPT"])
        return {"status": turn.status.value, "text": turn.final_response or ""}


try:
    result = run()
except Exception as error:  # noqa: BLE001 - whatever the SDK raises is its report of an error
    result = {"status": "error", "text": repr(error)}
Path(os.environ["CONFORM_RESULT"]).write_text(json.dumps(result))
