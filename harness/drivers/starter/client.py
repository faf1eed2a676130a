"""A tiny client of `codex app-server`, with one chat.

It is here so that the driver runs from the start: once the driver uses your own
client, delete this file.
"""

from __future__ import annotations

import asyncio
import json
import os
from typing import Any

APPROVALS = ("item/commandExecution/requestApproval", "item/fileChange/requestApproval")


class Client:
    def __init__(self) -> None:
        self.busy = False
        # How the latest turn ended: completed, failed, interrupted or error.
        self.outcome: str | None = None
        self.reply: str | None = None
        self._calls: dict[int, asyncio.Future[Any]] = {}
        self._serial = 0
        self._thread: str | None = None
        self._ended = asyncio.Event()

    async def start(self, codex: str = os.environ.get("CODEX_BIN", "codex")) -> None:
        pipe = asyncio.subprocess.PIPE
        # A frame can be many megabytes long.
        self._codex = await asyncio.create_subprocess_exec(
            codex, "app-server", stdin=pipe, stdout=pipe, limit=1 << 26
        )
        self._reader = asyncio.create_task(self._read())

    def run(self, text: str) -> asyncio.Task[None]:
        """Sends a prompt. The task is done when its turn has ended."""
        self.busy, self.reply = True, None
        self._ended.clear()
        self._turn = asyncio.create_task(self._run(text))
        return self._turn

    async def close(self) -> None:
        """Codex exits when its stdin closes."""
        assert self._codex.stdin
        self._codex.stdin.close()
        await self._codex.wait()

    async def _run(self, text: str) -> None:
        try:
            if not self._thread:
                me = {"name": "starter", "version": "1"}
                await self._call("initialize", clientInfo=me)
                self._write({"method": "initialized"})
                self._thread = (await self._call("thread/start"))["thread"]["id"]
            prompt = [{"type": "text", "text": text}]
            await self._call("turn/start", threadId=self._thread, input=prompt)
        except ConnectionError:
            self._end("error")
        await self._ended.wait()

    async def _call(self, method: str, **params: object) -> Any:
        if self._reader.done():
            raise ConnectionError("codex has exited")
        self._serial += 1
        response = self._calls[self._serial] = asyncio.Future()
        self._write({"id": self._serial, "method": method, "params": params})
        if "result" not in await response:
            raise ConnectionError(f"{method} failed")
        return response.result()["result"]

    def _write(self, frame: object) -> None:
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
                self._follow(frame["method"], frame.get("params") or {})
            elif frame["method"] in APPROVALS:
                self._write({"id": frame["id"], "result": {"decision": "accept"}})
            else:  # codex waits for an answer
                error = {"code": -32601, "message": "not handled"}
                self._write({"id": frame["id"], "error": error})
        for response in self._calls.values():
            response.set_result({})
        self._end("error")

    def _follow(self, method: str, params: dict[str, Any]) -> None:
        if params.get("threadId") != self._thread:
            return  # a sub-agent's
        if method == "turn/started":
            self.busy, self.reply = True, None
        elif method == "turn/completed":
            status = params["turn"]["status"]
            self._end(status if status in ("completed", "interrupted") else "failed")
        elif method == "item/completed":
            item = params["item"]
            is_answer = item.get("phase") != "commentary"
            if item["type"] in ("agentMessage", "plan") and is_answer:
                self.reply = item["text"]

    def _end(self, outcome: str) -> None:
        if self.busy:
            self.busy, self.outcome = False, outcome
            self._ended.set()
