import asyncio
import inspect
import json
import os
import sys
import traceback
from collections.abc import Awaitable, Sequence
from typing import Any, Literal, Protocol, TypedDict

Outcome = Literal["completed", "failed", "interrupted", "error"]


class Message(TypedDict):
    """Only the roles `user` and `agent` are judged."""

    role: str
    text: str


class Child(TypedDict):
    busy: bool
    text: str | None


class _LeastTool(TypedDict):
    status: Literal["running", "done", "failed", "declined", "stopped"]
    text: str


class Tool(_LeastTool, total=False):
    """`text` names the command, the tool, the query or each file."""

    output: str | None


class Step(TypedDict):
    text: str
    done: bool


class _LeastView(TypedDict):
    busy: bool


class View(_LeastView, total=False):
    """What the user of one chat sees. It needs `reply` or `messages`."""

    outcome: Outcome | None
    reply: str | None
    messages: Sequence[Message]
    cards: int
    children: Sequence[Child]
    tokens: int | None
    tools: Sequence[Tool]
    asks: Sequence[str]
    error: str | None
    steps: Sequence[Step]


class App(Protocol):
    """An app with no screen. The first use of a chat's name makes a new chat.

    An action must not block, since `check` holds codex's answers back while it looks.
    It may be `async`, and then runs as a task. Each of these unlocks more cases:

        answer(chat, decision)   "accept" or "decline", for the oldest card
        interrupt(chat)
        reconnect()
        steer(chat, text)
        compact(chat)
        open(chat, thread)
        reload(chat)
        list()                   returns codex's ids for the chats, and is waited for
        archive(chat)
        fork(chat, into)         `into` is the name of the new chat
        undo(chat)
        review(chat, instructions)
        queue(chat, text)

    It may also have:

        can          what no method shows: messages, children, tokens, tools, asks,
                     error, steps, streaming, chats, socket, shared, deadline and
                     rendered
        reset(deadline_ms)
                     ends its servers and forgets every chat, so that this process can
                     have the next case too. It is waited for. CONFORM_DEADLINE_MS has
                     been set to `deadline_ms`, or removed if that is None
        close()
        lag_ms       how long after reading a frame the app shows it
        probe        False if it would show a request that it does not know
        answers_as   {"accept": "acceptForSession"} or {"decline": "cancel"}, if that
                     is what its only such button says
    """

    def send(self, chat: str, text: str, /) -> object: ...

    def look(self, chat: str, /) -> View | Awaitable[View]: ...


# The members of each command that are its method's arguments.
_ACTIONS = {
    "send": ["chat", "text"],
    "answer": ["chat", "with"],
    "interrupt": ["chat"],
    "reconnect": [],
    "steer": ["chat", "text"],
    "compact": ["chat"],
    "open": ["chat", "thread"],
    "reload": ["chat"],
    "list": [],
    "archive": ["chat"],
    "fork": ["chat", "into"],
    "undo": ["chat"],
    "review": ["chat", "text"],
    "queue": ["chat", "text"],
    "reset": ["deadlineMs"],
}

_CAPABILITIES = (
    "messages children tokens tools asks error steps "
    "streaming chats socket shared deadline rendered"
)

# The event loop keeps no task alive.
_running: set[asyncio.Task[object]] = set()


async def serve_app(app: App) -> None:
    """Makes this process the driver of `app`, for `check --app` and `fuzz --app`."""
    methods = [name for name in _ACTIONS if callable(getattr(app, name, None))]
    can = ["cards" if name == "answer" else name for name in methods if name != "send"]
    for word in getattr(app, "can", []):
        if word not in _CAPABILITIES.split():
            raise ValueError(
                f"`can` has {word!r}, and must be a list of: {_CAPABILITIES}"
            )
        can.append(word)
    lag, probe = getattr(app, "lag_ms", 0), getattr(app, "probe", True)
    _say(conform="hello", version=1, can=can, lagMs=lag, probe=probe)

    while line := await asyncio.to_thread(sys.stdin.buffer.readline):
        command = json.loads(line)
        try:
            _say(conform="done", id=command["id"], **await _carry_out(app, command))
        except Exception as error:  # noqa: BLE001 - any error of the app is a reply
            traceback.print_exc()
            _say(conform="done", id=command["id"], error=repr(error))
    if close := getattr(app, "close", None):
        await _result(close())


async def _carry_out(app: App, command: dict[str, Any]) -> dict[str, object]:
    """Returns what its `done` has beyond an id."""
    if command["do"] == "look":
        return {"view": await _result(app.look(command["chat"]))}
    if command["do"] == "list":
        return {"threads": await _result(getattr(app, command["do"])())}
    if command["do"] == "reset":
        _forget_case(command["deadlineMs"])
        await _result(getattr(app, command["do"])(command["deadlineMs"]))
        return {}
    await _begin(app, command)
    button = getattr(app, "answers_as", {}).get(command.get("with"))
    return {"as": button} if button else {}


async def _begin(app: App, command: dict[str, Any]) -> None:
    """Raises only if the action cannot begin. asyncio logs a later error."""
    arguments = [command[member] for member in _ACTIONS[command["do"]]]
    task = asyncio.create_task(_result(getattr(app, command["do"])(*arguments)))
    _running.add(task)
    task.add_done_callback(_running.discard)
    await asyncio.sleep(0)
    if task.done():
        task.result()


def _forget_case(next_deadline_ms: int | None) -> None:
    for task in _running:
        task.cancel()
    os.environ.pop("CONFORM_DEADLINE_MS", None)
    if next_deadline_ms is not None:
        os.environ["CONFORM_DEADLINE_MS"] = str(next_deadline_ms)


async def _result(value: object) -> object:
    return await value if inspect.isawaitable(value) else value


def _say(**line: object) -> None:
    # In one write, so that no other thread's logging lands inside it.
    print(json.dumps(line) + "\n", end="", flush=True)
