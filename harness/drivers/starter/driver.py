"""The driver: `codex-conform check` runs this once for each case.

It puts one prompt through a client, and writes down what that client's user would
have seen.
"""

import asyncio
import json
import os
from pathlib import Path

from client import Client


async def main() -> None:
    # Use your own client here. It must start $CODEX_BIN as codex, and accept each
    # approval.
    client = Client()
    await client.start()
    await client.run(os.environ["CONFORM_PROMPT"])

    # The status is completed, failed or interrupted. If your client raises, it is
    # error, with the message as the text.
    result = {"status": client.outcome, "text": client.reply or ""}
    Path(os.environ["CONFORM_RESULT"]).write_text(json.dumps(result))
    await client.close()


asyncio.run(main())
