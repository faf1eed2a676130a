import json
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from os import PathLike, fspath
from typing import Literal

from ._binary import ConformError, Words, binary_path, listed

# One thing that the scripted model does, as in a scenario's `model`: {"say": "Hello."}
Action = Mapping[str, object] | Literal["cut"]
_Lane = Sequence[Action | Sequence[Action]]
# Its responses, in order. With sub-agents, a list for each: the first plays "main".
Model = _Lane | Mapping[str, _Lane]


@dataclass(frozen=True)
class Codex:
    """A `codex` for one test. Give `bin` to your client as its path to codex."""

    bin: str


def replayed_codex(
    source: str | PathLike[str], *, version: str | None = None, args: Words = ()
) -> AbstractContextManager[Codex]:
    """A stand-in that plays a recording's file, a scenario's file, or a built-in one.

    `args` are any other flags for `shim`. When the `with` block ends, so does every
    process that was started from it.
    """
    return _borrow(f"--replay={fspath(source)}", "", version, args)


def live_codex(
    model: Model,
    *,
    config: Mapping[str, object] | None = None,
    version: str | None = None,
    args: Words = (),
) -> AbstractContextManager[Codex]:
    """Real codex, with no account, on a model that does what you list.

    The commands that it lists run for real. `config` overrides codex's configuration,
    by dotted key.
    """
    lanes = model if isinstance(model, Mapping) else {"main": model}
    # YAML has no escapes for the halves of a character, as JSON does.
    scenario = json.dumps({"model": lanes, "config": config or {}}, ensure_ascii=False)
    return _borrow("--live=-", scenario, version, args)


@contextmanager
def _borrow(mode: str, line: str, version: str | None, args: Words) -> Iterator[Codex]:
    flags = ["--codex-version", version] if version else []
    words: Words = [binary_path(), "shim", "--lend", mode, *flags, *listed(args)]
    pipe = subprocess.PIPE
    lender = subprocess.Popen(words, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe)
    assert lender.stdin and lender.stdout
    try:
        try:
            lender.stdin.write(line.encode() + b"\n")
        except OSError:
            pass  # it has exited, and says why
        if path := lender.stdout.readline():
            yield Codex(json.loads(path))
    finally:
        complaint = lender.communicate()[1]
    if not path:
        raise ConformError(complaint.decode().strip())
