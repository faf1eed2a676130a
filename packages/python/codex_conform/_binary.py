from importlib.metadata import files
from pathlib import Path


class ConformError(Exception):
    """`codex-conform` could not do what it was asked to. The message is its own."""


def binary_path() -> Path:
    """The executable that came with this package, whether or not it is on PATH."""
    for file in files("codex-conform") or []:
        if file.name in ("codex-conform", "codex-conform.exe"):
            return Path(file.locate()).resolve()
    raise ConformError("this installation of codex-conform lacks the executable")
