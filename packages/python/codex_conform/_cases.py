import json
import subprocess
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from ._binary import ConformError, Words, binary_path, listed


class Grade(NamedTuple):
    """An expected failure is skipped, and one that passes is a failure."""

    grade: Literal["pass", "skip", "fail"]
    message: str


def list_cases(
    driver: Words,
    *,
    app: bool = False,
    version: str | Sequence[str] = (),
    replay: bool = False,
    args: Words = (),
) -> list[str]:
    """The names of the cases that `check` would run. `args` are any other words for it.

    `version` has the releases of codex; by default it is the newest built-in one. With
    `replay`, recordings are played in place of real codex.
    """
    return list(_check(["--tests", *_flags(app, version, replay)], args, driver))


def run_case(
    name: str,
    driver: Words,
    *,
    app: bool = False,
    version: str | Sequence[str] = (),
    replay: bool = False,
    args: Words = (),
) -> Grade:
    """Runs one of them. Without `replay`, it installs codex if that is missing."""
    flags = [f"--test={name}", *_flags(app, version, replay)]
    return Grade(**_check(flags, args, driver))


def _flags(app: bool, version: str | Sequence[str], replay: bool) -> list[str]:
    versions = [version] if isinstance(version, str) else version
    flags = [f"--codex-version={one}" for one in versions]
    if app:
        flags.append("--app")
    if replay:
        flags.append("--replay")
    return flags


def _check(flags: list[str], args: Words, driver: Words) -> Any:
    words: Words = [
        binary_path(),
        "check",
        *flags,
        *listed(args),
        "--",
        *listed(driver),
    ]
    run = subprocess.run(words, capture_output=True, encoding="utf-8", check=False)
    if run.returncode != 0:
        raise ConformError(run.stderr + run.stdout)
    return json.loads(run.stdout)
