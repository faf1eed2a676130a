"""The app driver: `codex-conform check --app` runs this, and acts as the user.

It sends a command as a line of JSON, and gets a line back.
"""

import asyncio
import json
import sys

from client import Client


async def main() -> None:
    # Use your own app's store here. It must start $CODEX_BIN as codex, and accept
    # each approval.
    client = Client()
    await client.start()

    # Each word that you add to `can`, such as "messages" or "cards", unlocks more
    # cases. With the wheel, `codex_conform.serve_app` does all of this loop.
    print(json.dumps({"conform": "hello", "version": 1, "can": ["reset"]}), flush=True)

    while line := await asyncio.to_thread(sys.stdin.buffer.readline):
        command = json.loads(line)
        done = {"conform": "done", "id": command["id"]}
        if command["do"] == "send":
            client.run(command["text"])  # never wait for codex here
        elif command["do"] == "look":
            done["view"] = {
                "busy": client.busy,
                "outcome": client.outcome,
                "reply": client.reply,
            }
        elif command["do"] == "reset":
            # The next case begins: end codex, and forget every chat. If you cannot,
            # take "reset" out of `can`.
            await client.close()
            client = Client()
            await client.start()
        print(json.dumps(done), flush=True)
    await client.close()


asyncio.run(main())
