from collections.abc import Sequence
from importlib.metadata import files
from os import PathLike
from pathlib import Path

Words = Sequence[str | PathLike[str]]


class ConformError(Exception):
    """`codex-conform` could not do what it was asked to. The message is its own."""


def listed(words: Words) -> Words:
    """To a type checker, a string is a sequence of strings too."""
    if isinstance(words, str):
        raise TypeError(f"give a list of words, and not the one string {words!r}")
    return words


def binary_path() -> Path:
    """The executable that came with this package, whether or not it is on PATH."""
    for file in files("codex-conform") or []:
        if file.name in ("codex-conform", "codex-conform.exe"):
            return Path(file.locate()).resolve()
    raise ConformError("this installation of codex-conform lacks the executable")
