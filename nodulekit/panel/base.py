"""What the three panels share: their `.ui` file, their state in the scene, jobs and errors."""

import logging
import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import qt
import slicer
import vtk
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget
from slicer.util import VTKObservationMixin

from nodulekit.commands.result import Result
from nodulekit.errors import NodulekitError
from nodulekit.panel.binding import Binding
from nodulekit.panel.dialogs import show_error
from nodulekit.panel.display import EMPTY_TICK_BOX, plain_tip
from nodulekit.panel.install import ensure_packages
from nodulekit.panel.job_bar import JobBar
from nodulekit.panel.packages import packages_for
from nodulekit.panel.waiting import IS_MID_ACTION, Background, one_shot_timer, staying_alive
from nodulekit.scene.commands import Job
from nodulekit.scene.result_views import close_charts_and_tables, redraw_after_loading
from nodulekit.scene.state import release_active_markup

LAYOUT_MS = 50


class Panel(ScriptedLoadableModuleWidget, VTKObservationMixin):
    """A subclass makes its logic and connects its controls in `build`, and draws in `refresh`.

    Its form fills the panel's height, and scrolls inside. So the main action, the headline result
    and the form's `jobsHolder` stay in view, however low the window is.
    """

    logic: Any

    def __init__(self, parent: Any = None) -> None:
        VTKObservationMixin.__init__(self)
        self.parameters: Any = None
        """The parameter node; None while a scene is closing or loading."""
        self._bindings: list[Binding] = []
        self._backgrounds: list[Background[Any]] = []
        self._tool_tips: dict[str, str] = {}
        self._scroll_target: Any = None
        self._updating = self._acting = self._on_screen = False
        # Last, because without a parent it calls `setup`.
        ScriptedLoadableModuleWidget.__init__(self, parent)

    def build(self) -> None:
        raise NotImplementedError

    def list_choices(self) -> None:
        """Fill the bound drop-down lists whose entries depend on the state. Precedes `refresh`."""

    def refresh(self) -> None:
        """Show the state. Called after every change of the parameter node, and round each job."""

    def scene_replaced(self) -> None:
        """Drop what was kept of the old scene. Called at set-up, and after a close or a load."""

    def setup(self) -> None:
        ScriptedLoadableModuleWidget.setup(self)
        self.ui = self.add_form(self.resourcePath(f"UI/{self.moduleName}.ui"), self.parent)
        self.jobs = JobBar(self.ui.jobsHolder, self.update)
        self._bodies = [each for each in vars(self.ui).values() if each.inherits("QScrollArea")]
        self._soon, self._scroll_timer = one_shot_timer(self.update), one_shot_timer(self._scroll)
        self._views_timer = one_shot_timer(lambda: redraw_after_loading(slicer.mrmlScene))
        self.build()
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.NodeRemovedEvent, self.update_soon)
        self.addObserver(scene, scene.EndBatchProcessEvent, lambda *_: self._views_timer.start(0))
        self.addObserver(scene, scene.StartCloseEvent, self._on_scene_closing)
        self.addObserver(scene, scene.StartImportEvent, self._let_go)
        self.addObserver(scene, scene.EndCloseEvent, self._take_hold)
        self.addObserver(scene, scene.EndImportEvent, self._take_hold)
        self._take_hold()
        self._views_timer.start(0)
        # After Reload the module is on screen already, and Slicer does not enter it again.
        if self.parent.inherits("qSlicerScriptedLoadableModuleWidget") and self.parent.isEntered:
            self.enter()

    def add_form(self, path: Path | str, holder: Any) -> Any:
        """Load a `.ui` file into the layout of `holder`, and return its controls by name."""
        form = slicer.util.loadUI(str(path))
        controls = slicer.util.childWidgetVariables(form)
        holder.layout().addWidget(form)
        for control in vars(controls).values():
            # A table view that knows the scene empties itself whenever something is loaded.
            if hasattr(control, "setMRMLScene") and not control.inherits("qMRMLTableView"):
                control.setMRMLScene(slicer.mrmlScene)
            # Otherwise the field, and with it the panel, cannot be narrower than its path.
            if control.inherits("ctkPathLineEdit"):
                control.minimumContentsLength = 10
            if control.inherits("QCheckBox"):
                control.styleSheet = EMPTY_TICK_BOX
        return controls

    def enter(self) -> None:
        self._on_screen = True
        self.update()

    def exit(self) -> None:
        self._on_screen = False

    def cleanup(self) -> None:
        self._let_go()
        self.jobs.cancel()
        self.removeObservers()
        for timer in (self._soon, self._scroll_timer, self._views_timer):
            timer.stop()
        for background in self._backgrounds:
            background.drop()

    def background(self) -> Background[Any]:
        """For one kind of slow reading, after which the panel is drawn again."""
        self._backgrounds.append(Background(self.update))
        return self._backgrounds[-1]

    def bind(self, control: Any, name: str) -> None:
        """Keep `control` in the parameter node under `name`. Fill a drop-down list first."""
        binding = Binding(control, name)
        self._bindings.append(binding)

        def store() -> None:
            if self.parameters is not None and not self._updating:
                binding.store(self.parameters)

        for signal in binding.kind.signals:
            control.connect(signal, store)

    def update(self, *_event: object) -> None:
        """Bring the controls in line with the parameter node, then `refresh`."""
        if self.parameters is None or self._updating:
            return
        if IS_MID_ACTION.get():
            self._soon.start(0)
            return
        self._updating = True
        try:
            with staying_alive():
                self._restore()
                self.list_choices()
                self._restore()
                self.refresh()
            self._keep_wide_enough()
        finally:
            self._updating = False

    def update_soon(self, *_event: object) -> None:
        """For events that come in bursts, or before the scene has finished changing."""
        if self._on_screen:
            self._soon.start(0)

    def on_click(self, button: Any, action: Callable[[], object]) -> None:
        """Slicer handles input while it shows a wait cursor, and actions must not nest."""

        def run() -> None:
            if self._acting:
                return
            self._acting = True
            try:
                self.guarded(action)
            finally:
                self._acting = False

        button.connect("clicked()", run)

    def scroll_to(self, control: Any) -> None:
        """Bring it to the top of the panel's scrolling part, once that has been laid out anew."""
        self._scroll_target = control
        self._scroll_timer.start(LAYOUT_MS)

    def guarded(self, action: Callable[[], object]) -> None:
        """Run what the user asked for. If it fails, say why in a plain sentence."""
        try:
            with staying_alive():
                action()
        except NodulekitError as error:
            show_error(str(error))
        except Exception as error:
            logging.exception("%s failed", self.moduleName)
            text = _("Something unexpected went wrong: {error}. Please report the details.")
            show_error(text.format(error=error), details=traceback.format_exc())
        self.update()

    def require(self, button: Any, missing: str, hint_label: Any = None) -> None:
        """Enable `button` if nothing is `missing`; else say what is, in its tip and the label."""
        usual_tip = self._tool_tips.setdefault(button.objectName, button.toolTip)
        button.enabled = not missing
        button.toolTip = plain_tip(missing) or usual_tip
        if hint_label is not None:
            hint_label.text = missing
            hint_label.visible = bool(missing)

    def busy(self) -> str:
        """For `require`, on buttons that start a job."""
        return _("Wait for the running job, or cancel it.") if self.jobs.running else ""

    def run_job(self, title: str, job: Job[Any]) -> None:
        """Offer to install what the command lacks, then run it in a child process."""
        if ensure_packages(packages_for(job.command, job.keywords)):
            guarded = replace(job, finish=lambda result: self.guarded(lambda: job.finish(result)))
            self.jobs.start(title, guarded)

    def start(self, title: str, job: Job[Any], result_section: Any) -> None:
        """Run a logic's job in a child process, and bring its results into view."""

        def finish(result: Result) -> None:
            job.finish(result)
            self.scroll_to(result_section)
            # The user may be reading a scan by now.
            if not self._on_screen:
                close_charts_and_tables(slicer.mrmlScene)

        self.run_job(title, replace(job, finish=finish))

    def _scroll(self) -> None:
        control = self._scroll_target
        for body in (each for each in self._bodies if each.isAncestorOf(control)):
            body.verticalScrollBar().value = control.mapTo(body.widget(), qt.QPoint()).y()

    def _keep_wide_enough(self) -> None:
        """A scroll area would cut off what is too wide for it."""
        for body in self._bodies:
            bar_width = body.verticalScrollBar().sizeHint.width()
            body.minimumWidth = body.widget().minimumSizeHint.width() + bar_width

    def _restore(self) -> None:
        for binding in self._bindings:
            binding.restore(self.parameters)

    def _on_scene_closing(self, *_event: object) -> None:
        """A running job goes on: it works on files, and annotators close a scene per patient."""
        self._let_go()
        release_active_markup(slicer.mrmlScene)
        self.jobs.say("")

    def _let_go(self, *_event: object) -> None:
        if self.parameters is not None:
            self.removeObserver(self.parameters, vtk.vtkCommand.ModifiedEvent, self.update)
        self.parameters = None

    def _take_hold(self, *_event: object) -> None:
        self._let_go()
        self.parameters = self.logic.getParameterNode()
        self.addObserver(self.parameters, vtk.vtkCommand.ModifiedEvent, self.update)
        self.scene_replaced()
        self.update()
