"""The strip at the foot of each panel: a running job with Cancel, or the last message."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from nodulekit.panel.child import Child
from nodulekit.panel.dialogs import confirm, for_panel, show_error, show_text, with_controls
from nodulekit.panel.waiting import IS_MID_ACTION
from nodulekit.scene.commands import Job

POLL_MS = 150
MOST_CHARACTERS = 140


class JobBar:
    """One job at a time. `on_change` is called when a job starts and when it ends, however."""

    def __init__(self, holder: qt.QWidget, on_change: Callable[[], None]) -> None:
        self.widget, self._on_change = holder, on_change
        self._child: Child | None = None
        self._title = self.text = ""
        self._job: Job[Any] | None = None

        self.message = qt.QLabel()
        self.message.textFormat = qt.Qt.PlainText
        self.message.wordWrap = True
        self.message.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Preferred)
        self.progress = qt.QProgressBar()
        self.cancel_button = qt.QPushButton(_("Cancel"))
        self.cancel_button.toolTip = _("Stop this job. No file is left half written.")
        self.cancel_button.connect("clicked()", self.cancel)
        self.more_button, self.close_button = qt.QToolButton(), qt.QToolButton()
        self.more_button.text, self.close_button.text = _("Read all"), _("Close")
        self.more_button.connect("clicked()", lambda: show_text(self.text))
        self.close_button.connect("clicked()", lambda: self.say(""))
        for row in (
            (self.message, self.more_button, self.close_button),
            (self.progress, self.cancel_button),
        ):
            layout = qt.QHBoxLayout()
            holder.layout().addLayout(layout)
            for control in row:
                layout.addWidget(control, int(control is row[0]))

        self._timer = qt.QTimer()
        self._timer.interval = POLL_MS
        self._timer.connect("timeout()", self._poll)
        self.say("")

    @property
    def running(self) -> bool:
        return self._child is not None

    def start(self, title: str, job: Job[Any]) -> None:
        """The job is finished only if its command wrote its results."""
        self.cancel()
        self._child = Child(job.command, job.keywords)
        self._title, self._job = title, job
        self.say("")
        self._timer.start()
        self._on_change()

    def cancel(self) -> None:
        if self._child is not None:
            self._child.cancel()
            self._end(_("{job}: cancelled.").format(job=self._title))

    def say(self, text: str) -> None:
        """The strip never scrolls, so it shows only the start of a long message."""
        self.text = with_controls(text)
        self._draw()

    def _draw(self) -> None:
        start = "\n".join(self.text.splitlines()[:2])[:MOST_CHARACTERS]
        self.message.text = start + "…" * (start != self.text)
        self.more_button.visible = start != self.text
        self.message.visible = self.close_button.visible = bool(self.text)
        self.progress.visible = self.cancel_button.visible = self.running
        self.widget.visible = self.running or bool(self.text)
        if (child := self._child) is not None:
            # Without a maximum the bar would show no text.
            self.progress.maximum, self.progress.value = child.total or 1, child.done
            seconds = child.seconds_left()
            state = "…" if seconds is None else f": {time_left(seconds)}"
            self.progress.format = self._title + state

    def _poll(self) -> None:
        # Results must not enter a scene that is closing or loading.
        is_busy = slicer.mrmlScene.IsBatchProcessing() or IS_MID_ACTION.get()
        if self._child is None or self._job is None or is_busy:
            return
        job, answer = self._job, self._child.poll()
        if answer is None:
            self._draw()
        elif answer.result:
            self._end("")
            job.finish(answer.result)
        elif answer.is_in_the_way:
            self._end(_("{job}: cancelled.").format(job=self._title))
            if confirm(for_panel(answer.error) + " " + _("Replace it?")):
                self.start(self._title, replace(job, keywords=job.keywords | {"overwrite": True}))
        else:
            cause = answer.error or _("it ended unexpectedly, perhaps for lack of memory.")
            text = _("{job} failed: {cause}").format(job=self._title, cause=cause)
            self._end(for_panel(text))
            show_error(text, details=answer.traceback)

    def _end(self, text: str) -> None:
        self._timer.stop()
        self._child = None
        self.say(text)
        self._on_change()


def time_left(seconds: float) -> str:
    if seconds < 5:
        return _("nearly done")
    if seconds < 90:
        return _("about {count} seconds left").format(count=5 * round(seconds / 5))
    if seconds < 90 * 60:
        return _("about {count} minutes left").format(count=round(seconds / 60))
    return _("about {count} hours left").format(count=round(seconds / 3600))
