"""For pytest, which loads the fixtures here by itself."""

import atexit
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from os import PathLike
from typing import Any

import pytest

from ._binary import Words
from ._cases import Grader, check_words, list_cases
from ._codex import Codex, Model, live_codex, replayed_codex


def case_tests(
    driver: Words,
    *,
    app: bool = False,
    version: str | Sequence[str] = (),
    replay: bool = False,
    args: Words = (),
) -> Callable[[str], None]:
    """A test for each case of `check`. Assign it to a name that starts with `test_`.

    They share one `check`, which runs ahead while they come in order.
    """
    names = list_cases(driver, app=app, version=version, replay=replay, args=args)
    grader = Grader(check_words("--test=-", driver, app, version, replay, args))
    atexit.register(grader.close)

    @pytest.mark.parametrize("case", names)
    def test(case: str) -> None:
        grade, message = grader.grade(case)
        if case == names[-1]:
            grader.close()
        if grade == "fail":
            pytest.fail(message, pytrace=False)
        if grade == "skip":
            pytest.skip(message)

    return test


class CodexLender:
    """What the fixture `conform_codex` gives. Each codex is closed when the test ends."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack

    def replayed(self, source: str | PathLike[str], **options: Any) -> Codex:
        """Takes what `replayed_codex` takes."""
        return self._stack.enter_context(replayed_codex(source, **options))

    def live(self, model: Model, **options: Any) -> Codex:
        """Takes what `live_codex` takes."""
        return self._stack.enter_context(live_codex(model, **options))


@pytest.fixture
def conform_codex() -> Iterator[CodexLender]:
    """A replayed codex, or real codex on a scripted model, for one test."""
    with ExitStack() as stack:
        yield CodexLender(stack)
