import json
import subprocess
from typing import Any, Literal, NamedTuple

from ._binary import ConformError, Words, binary_path, listed


class Grade(NamedTuple):
    """An expected failure is skipped, and one that passes is a failure."""

    grade: Literal["pass", "skip", "fail"]
    message: str


def list_cases(driver: Words, *, app: bool = False, args: Words = ()) -> list[str]:
    """The names of the cases that `check` would run. `args` are any other words for it."""
    return list(_check("--tests", driver, app, args))


def run_case(name: str, driver: Words, *, app: bool = False, args: Words = ()) -> Grade:
    """Runs one of them."""
    return Grade(**_check(f"--test={name}", driver, app, args))


def _check(own: str, driver: Words, app: bool, args: Words) -> Any:
    flags = [own, "--app"] if app else [own]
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
