"""A small chat client of `codex app-server`, on the standard library alone."""

import asyncio
import json
import os
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

APPROVALS = ("item/commandExecution/requestApproval", "item/fileChange/requestApproval")
ROLES = {"userMessage": "user", "agentMessage": "agent", "plan": "plan"}


class CodexError(Exception):
    """Codex has refused a request, or has exited."""


@dataclass
class Thread:
    id: str = ""
    parent: "Thread | None" = None
    # By turn and item, in order. Input that codex has not echoed waits in `typed`.
    rows: dict[tuple[str, str], Json] = field(default_factory=dict)
    typed: list[str] = field(default_factory=list)
    turn: str | None = None
    is_waiting: bool = False
    is_loaded: bool = False
    outcome: str | None = None
    reply: str | None = None

    def is_busy(self) -> bool:
        return self.is_waiting or self.turn is not None

    def root(self) -> "Thread":
        return self.parent.root() if self.parent else self

    def put(self, turn: str, item: Json) -> None:
        role = ROLES.get(item["type"])
        text = item.get("text", "")
        if role == "user":
            text = "".join(part.get("text", "") for part in item["content"])
            if (turn, item["id"]) not in self.rows and text in self.typed:
                self.typed.remove(text)
        elif role and item.get("phase") != "commentary":
            self.reply = text
        if role:
            self.rows[turn, item["id"]] = {"role": role, "text": text}


class Client:
    """No action waits for codex. What comes of it shows in the threads."""

    def __init__(self, accepts_all: bool = False) -> None:
        self.accepts_all = accepts_all
        self.threads: dict[str, Thread] = {}
        self.cards: list[Json] = []
        self._calls: dict[int, asyncio.Future[Json]] = {}
        self._serial = 0
        self._begun: list[asyncio.Task[Any]] = []
        self._ready: asyncio.Task[None] | None = None

    def send(self, chat: Thread, text: str) -> None:
        chat.is_waiting = True
        chat.typed.append(text)
        self._begun.append(asyncio.create_task(self._submit(chat, text)))

    def interrupt(self, chat: Thread) -> None:
        self._begun.append(
            asyncio.create_task(
                self._call("turn/interrupt", threadId=chat.id, turnId=chat.turn)
            )
        )

    def reconnect(self, chat: Thread) -> None:
        self._begun.append(asyncio.create_task(self._load(chat)))

    def answer(self, card: Json, decision: str) -> None:
        self.cards.remove(card)
        self._write({"id": card["id"], "result": {"decision": decision}})

    def cards_of(self, chat: Thread) -> list[Json]:
        return [
            card
            for card in self.cards
            if self._thread(card["params"]["threadId"]).root() is chat
        ]

    async def _submit(self, chat: Thread, text: str) -> None:
        try:
            await self._load(chat)
            await self._call(
                "turn/start", threadId=chat.id, input=[{"type": "text", "text": text}]
            )
        except CodexError:
            if chat.is_waiting:
                chat.is_waiting, chat.outcome = False, "error"

    async def _load(self, chat: Thread) -> None:
        """A new server knows a thread only once it has been resumed."""
        self._ready = self._ready or asyncio.create_task(self._connect())
        await self._ready
        if not chat.id:
            chat.id = (await self._call("thread/start"))["thread"]["id"]
            self.threads[chat.id] = chat
        elif not chat.is_loaded:
            turns = (await self._call("thread/resume", threadId=chat.id))["thread"][
                "turns"
            ]
            # History has other ids than the live items had, so it takes their place.
            chat.rows = {}
            for turn in turns:
                for item in turn["items"]:
                    chat.put(turn["id"], item)
        chat.is_loaded = True

    async def _connect(self) -> None:
        pipe = asyncio.subprocess.PIPE
        self._codex = await asyncio.create_subprocess_exec(
            os.environ["CODEX_BIN"],
            "app-server",
            stdin=pipe,
            stdout=pipe,
            limit=1 << 26,
        )
        self._reader = asyncio.create_task(self._read())
        await self._call(
            "initialize", clientInfo={"name": "example-chat", "version": "1"}
        )
        self._write({"method": "initialized"})

    async def _call(self, method: str, **params: object) -> Json:
        self._serial += 1
        response = self._calls[self._serial] = (
            asyncio.get_running_loop().create_future()
        )
        self._write({"id": self._serial, "method": method, "params": params})
        frame = await response
        if "result" not in frame:
            raise CodexError(frame.get("error", "codex has exited"))
        return dict(frame["result"])

    def _write(self, frame: Json) -> None:
        assert self._codex.stdin
        self._codex.stdin.write(json.dumps(frame).encode() + b"\n")

    async def _read(self) -> None:
        assert self._codex.stdout
        async for line in self._codex.stdout:
            try:
                frame = json.loads(line)
            except ValueError:
                continue
            if "method" not in frame:
                self._calls.pop(frame["id"]).set_result(frame)
            elif "id" not in frame:
                self._notify(frame["method"], frame.get("params") or {})
            elif frame["method"] in APPROVALS:
                self.cards.append(frame)
                if self.accepts_all:
                    self.answer(frame, "accept")
            else:
                self._write(
                    {
                        "id": frame["id"],
                        "error": {"code": -32601, "message": "not handled"},
                    }
                )
        # Turns and requests die with their server.
        self._ready, self.cards = None, []
        for thread in self.threads.values():
            thread.outcome = "error" if thread.is_busy() else thread.outcome
            thread.turn, thread.is_waiting, thread.is_loaded = None, False, False
        while self._calls:
            self._calls.popitem()[1].set_result({})

    def _notify(self, method: str, params: Json) -> None:
        thread = self._thread(params.get("threadId", ""))
        if method == "turn/started":
            thread.turn, thread.is_waiting = params["turn"]["id"], False
        elif method == "turn/completed":
            status = params["turn"]["status"]
            thread.turn, thread.outcome = (
                None,
                status if status in ("completed", "interrupted") else "failed",
            )
            self.cards = [
                card for card in self.cards if card["params"]["threadId"] != thread.id
            ]
        elif method == "serverRequest/resolved":
            self.cards = [
                card for card in self.cards if card["id"] != params["requestId"]
            ]
        elif method == "item/completed":
            item = params["item"]
            thread.put(params["turnId"], item)
            spawned = (
                item["receiverThreadIds"] if item.get("tool") == "spawnAgent" else []
            )
            for child in map(
                self._thread, filter(None, [*spawned, item.get("agentThreadId")])
            ):
                if child is not thread.root():
                    child.parent = child.parent or thread

    def _thread(self, thread_id: str) -> Thread:
        return self.threads.setdefault(thread_id, Thread(thread_id))
