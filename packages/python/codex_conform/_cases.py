import json
import os
import subprocess
import tempfile
import warnings
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Literal, NamedTuple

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
    words = check_words("--tests", driver, app, version, replay, args)
    run = subprocess.run(words, capture_output=True, encoding="utf-8", check=False)
    if run.returncode != 0:
        raise ConformError(run.stderr + run.stdout)
    return list(json.loads(run.stdout))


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
    grader = Grader(check_words(f"--test={name}", driver, app, version, replay, args))
    try:
        return grader.grade(name)
    finally:
        grader.close()


def check_words(
    own: str,
    driver: Words,
    app: bool,
    version: str | Sequence[str],
    replay: bool,
    args: Words,
) -> Words:
    versions = [version] if isinstance(version, str) else version
    flags = [f"--codex-version={one}" for one in versions]
    if app:
        flags.append("--app")
    if replay:
        flags.append("--replay")
    return [binary_path(), "check", own, *flags, *listed(args), "--", *listed(driver)]


class Grader:
    """A `check --test`, which takes a case's name on its stdin and prints the grade.

    It is started when it is needed, and ends at `close` or with this process.
    """

    def __init__(self, words: Words) -> None:
        self._words = words
        self._stack = ExitStack()
        self._check: subprocess.Popen[bytes] | None = None

    def grade(self, name: str) -> Grade:
        check = self._check or self._start()
        assert check.stdin and check.stdout
        try:
            # One that has ended says why on its stderr.
            with suppress(OSError):
                os.write(check.stdin.fileno(), f"{name}\n".encode())
            if line := check.stdout.readline():
                return Grade(**json.loads(line))
            check.wait()
            raise ConformError(self._printed())
        except BaseException:
            # After a test's time-out, its grade would pass for that of the next.
            check.terminate()
            self.close()
            raise

    def close(self) -> None:
        check, self._check = self._check, None
        with self._stack:
            if not check:
                return
            check.communicate()
            _, _, warning = self._printed().partition("warning: ")
        if warning and check.returncode == 0:
            warnings.warn(warning, stacklevel=2)

    def _printed(self) -> str:
        self._stderr.seek(0)
        return self._stderr.read().decode(errors="replace")

    def _start(self) -> "subprocess.Popen[bytes]":
        file = tempfile.TemporaryFile()  # noqa: SIM115 - the stack closes it
        self._stderr = self._stack.enter_context(file)
        pipe = subprocess.PIPE
        self._check = self._stack.enter_context(
            subprocess.Popen(self._words, stdin=pipe, stdout=pipe, stderr=self._stderr)
        )
        return self._check
