"""Slow work in another thread, so that Slicer's window stays alive.

Slicer holds Python's lock while it waits for the user, and other threads then starve. So the main
thread lends them its time, in slices too short to be felt.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextvars import ContextVar
from typing import Any, Generic, TypeVar

import qt
import slicer

from nodulekit.progress import STEP_RUNNER

Outcome = TypeVar("Outcome")

UNNOTICED_SECONDS: float | None = 0.05
SLICE_SECONDS = 0.02
SLICES_BEFORE_CURSOR = 15
RETRY_MS = 30

IS_MID_ACTION = ContextVar("is mid action", default=False)
unfinished: set["Background[Any]"] = set()


def one_shot_timer(action: Callable[[], object]) -> Any:
    timer = qt.QTimer()
    timer.setSingleShot(True)
    timer.connect("timeout()", lambda: timer.start(RETRY_MS) if IS_MID_ACTION.get() else action())
    return timer


@contextlib.contextmanager
def staying_alive() -> Iterator[None]:
    """In this block, each `long_step` is done `patiently`."""
    before = STEP_RUNNER.set(patiently)
    try:
        yield
    finally:
        STEP_RUNNER.reset(before)


def patiently(work: Callable[[], Outcome]) -> Outcome:
    """The window is drawn meanwhile. Clicks and keys wait, as the action is not over."""
    future, slices = _started(work), 0
    while not future.done():
        if (slices := slices + 1) == SLICES_BEFORE_CURSOR:
            qt.QApplication.setOverrideCursor(qt.Qt.WaitCursor)
        draw_window()
        wait([future], SLICE_SECONDS)
    if slices >= SLICES_BEFORE_CURSOR:
        qt.QApplication.restoreOverrideCursor()
    return future.result()


def draw_window() -> None:
    with mid_action():
        slicer.app.processEvents(qt.QEventLoop.ExcludeUserInputEvents)


@contextlib.contextmanager
def mid_action() -> Iterator[None]:
    """Our own timers hold back while Qt handles events, as the scene may be half changed."""
    before = IS_MID_ACTION.set(True)
    try:
        yield
    finally:
        IS_MID_ACTION.reset(before)


class Background(Generic[Outcome]):
    """Reading that nobody waits for: the user works on, and `on_done` redraws the panel."""

    def __init__(self, on_done: Callable[[], object]) -> None:
        self._on_done, self._timer = on_done, one_shot_timer(self._lend_time)
        self._future: Future[Outcome] | None = None
        self._key: object = None

    def outcome(self, key: object, work: Callable[[], Outcome]) -> Future[Outcome] | None:
        """None until the work for `key` is done; ask again then. It is handed over only once.

        Earlier work ends first, so that quick changes of mind do not pile up large tables.
        """
        if self._future is None or (self._future.done() and key != self._key):
            self._future, self._key = _started(work), key
        if key != self._key or not self._future.done():
            unfinished.add(self)
            self._timer.start(0)
            return None
        finished, self._future, self._key = self._future, None, None
        return finished

    def drop(self) -> None:
        """The work runs on unseen, and its outcome is never handed over."""
        self._timer.stop()
        self._future = self._key = None
        unfinished.discard(self)

    def _lend_time(self) -> None:
        if self._future and wait([self._future], SLICE_SECONDS).not_done:
            self._timer.start(0)
        else:
            unfinished.discard(self)
            self._on_done()


def _started(work: Callable[[], Outcome]) -> Future[Outcome]:
    """Quick work is done when this returns. Slow work does not keep Slicer from closing."""
    future = Future[Outcome]()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:  # Raised again in the thread that asks for the result.
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    wait([future], UNNOTICED_SECONDS)
    return future
