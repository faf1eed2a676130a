"""The app driver of chat.py: `codex-conform check --app -- python app_driver.py`."""

import asyncio
import json
import sys
from collections import defaultdict

from chat import Client, Json, Thread


def look(client: Client, chat: Thread) -> Json:
    return {
        "busy": chat.is_busy(),
        "outcome": chat.outcome,
        "messages": [
            *chat.rows.values(),
            *({"role": "user", "text": text} for text in chat.typed),
        ],
        "cards": len(client.cards_of(chat)),
    }


async def main() -> None:
    client, chats = Client(), defaultdict[str, Thread](Thread)
    can = ["messages", "cards", "interrupt", "reconnect", "chats"]
    print(json.dumps({"conform": "hello", "version": 1, "can": can}), flush=True)
    while line := await asyncio.to_thread(sys.stdin.readline):
        command = json.loads(line)
        done = {"conform": "done", "id": command["id"]}
        if command["do"] == "reconnect":
            for chat in chats.values():
                client.reconnect(chat)
        elif command["do"] == "look":
            done["view"] = look(client, chats[command["chat"]])
        elif command["do"] == "send":
            client.send(chats[command["chat"]], command["text"])
        elif command["do"] == "interrupt":
            client.interrupt(chats[command["chat"]])
        elif command["do"] == "answer":
            client.answer(client.cards_of(chats[command["chat"]])[0], command["with"])
        print(json.dumps(done), flush=True)


asyncio.run(main())
