"""A panel that keeps every nodule's result true to the scene. Its sections draw on it."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import slicer

from nodulekit.errors import NodulekitError
from nodulekit.panel.base import LAYOUT_MS, Panel
from nodulekit.panel.dialogs import as_sentence
from nodulekit.panel.keys import Keys
from nodulekit.panel.waiting import one_shot_timer, staying_alive
from nodulekit.scene.editor import edited_segmentation
from NoduleRadiomicsLib.follower import Follower
from NoduleRadiomicsLib.logic import NoduleRadiomicsLogic
from NoduleRadiomicsLib.patient_view import PatientView

ACCEPT_KEYS = ("Ctrl+Return", "Ctrl+Enter")
# Nothing is computed until the scene has been still for this long, so that dragging stays smooth.
STILL_MS = 120
STILL_WHILE_PAINTING_MS = 1000


class FollowingPanel(Panel):
    logic: NoduleRadiomicsLogic

    def build(self) -> None:
        self.logic = NoduleRadiomicsLogic()
        self.keys = Keys(self.ui)
        self.timer = one_shot_timer(self.catch_up)
        self.follower = Follower(self.logic, self._catch_up_soon)
        self.patient = PatientView(self.logic)
        self._told = ""
        self._reveal_timer = one_shot_timer(self._scroll_if_hidden)

    def follow_scene(self) -> None:
        """Called by `catch_up`, before the panel is drawn."""
        raise NotImplementedError

    def cleanup(self) -> None:
        super().cleanup()
        self.follower.let_go()
        self.keys.let_go()
        self._reveal_timer.stop()
        self.timer.stop()

    def scene_replaced(self) -> None:
        self.follower.let_go()
        self.follower = Follower(self.logic, self._catch_up_soon)
        self._catch_up_soon()

    def _on_scene_closing(self, *event: object) -> None:
        super()._on_scene_closing(*event)
        self.follower.side_by_side.end()

    def catch_up(self) -> None:
        if self.parameters is not None:
            with self.saying_why_not(), staying_alive(), slicer.util.RenderBlocker():
                self.follow_scene()
            self.timer.stop()
            self.update()

    def act(self, control: object, action: Callable[[], object]) -> None:
        """Connect a button. Results are made current before its action, and again after it."""

        def run() -> None:
            if self._told and self.jobs.text == self._told:
                self.jobs.say("")
            self.catch_up()
            try:
                action()
            finally:
                self.catch_up()

        self.on_click(control, run)

    def tell(self, text: str) -> None:
        """A message that holds only until the user's next action."""
        self.jobs.say(text)
        self._told = self.jobs.text

    def reveal(self, control: Any, top: Any = None) -> None:
        """Scroll to it, or to `top`, unless all of it is in view once it has been laid out."""
        self._to_reveal = control, top or control
        self._reveal_timer.start(LAYOUT_MS)

    def _scroll_if_hidden(self) -> None:
        control, top = self._to_reveal
        if control.visibleRegion().boundingRect().height() < control.height:
            self.scroll_to(top)

    @contextlib.contextmanager
    def saying_why_not(self) -> Iterator[None]:
        """For what nobody clicked on, such as a scene from a newer release: no dialog."""
        try:
            yield
        except NodulekitError as error:
            self.jobs.say(as_sentence(str(error)))

    def _catch_up_soon(self) -> None:
        is_painting = not self._on_screen and edited_segmentation(self.logic.scene)
        self.timer.start(STILL_WHILE_PAINTING_MS if is_painting else STILL_MS)
