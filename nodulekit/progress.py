"""How long jobs tell a terminal or a panel how far they are."""

import functools
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")

SECONDS_BETWEEN_LINES = 0.2

Progress = Callable[[int, int], None]
"""Called with the number of steps done and the number in all."""

STEP_RUNNER = ContextVar[Callable[[Callable[[], Any]], Any] | None]("step runner", default=None)
"""Set by a panel, which keeps its window drawn while another thread does a `long_step`."""


def long_step(step: Callable[Arguments, Outcome]) -> Callable[Arguments, Outcome]:
    """Marks a function that may take seconds, and that touches neither the scene nor Qt."""

    @functools.wraps(step)
    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Outcome:
        work, runner = functools.partial(step, *arguments, **keywords), STEP_RUNNER.get()
        return runner(work) if runner else work()

    return run


def no_progress(done: int, total: int) -> None:
    """The default, for callers that do not watch."""


def progress_lines() -> Progress:
    """Prints "progress DONE TOTAL", for another program to read."""
    last_printed = -SECONDS_BETWEEN_LINES

    def update(done: int, total: int) -> None:
        nonlocal last_printed
        if done == total or time.monotonic() - last_printed >= SECONDS_BETWEEN_LINES:
            print(f"progress {done} {total}", flush=True)
            last_printed = time.monotonic()

    return update
