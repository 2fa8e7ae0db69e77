"""The current nodule's table of features, and a feature's map over the slices."""

import time
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from nodulekit.errors import InputError
from nodulekit.features.maps import MAP_FEATURES
from nodulekit.panel.choices import choose, chosen, fill_choices
from nodulekit.panel.dialogs import as_sentence
from nodulekit.panel.display import say
from nodulekit.panel.waiting import mid_action
from nodulekit.pipeline import Nodule
from nodulekit.scene import overlay
from nodulekit.scene.nodules import SceneNodule
from NoduleRadiomicsLib.nodule_logic import MAP_FEATURE, MAP_RADIUS
from NoduleRadiomicsLib.sections.base import Section

COLUMN_CHARACTERS = (32, 18, 50)
PATIENCE_SECONDS = 0.15


class FeaturesSection(Section):
    def build(self) -> None:
        self._tabled: Nodule | None = None
        self._dialog: Any = None
        self._started = 0.0
        kinds = {"firstorder": _("First order"), "glcm": "GLCM"}
        parts = {name: name.split("_") for name in MAP_FEATURES}
        names = {name: f"{kinds[kind]}: {feature}" for name, (kind, feature) in parts.items()}
        fill_choices(self.ui.mapChoice, {"": _("None")} | names)
        rows = self.ui.featureTable.verticalHeader()
        rows.visible, rows.defaultSectionSize = False, self.ui.mapChoice.sizeHint.height()
        self.panel.bind(self.ui.mapChoice, MAP_FEATURE)
        self.panel.bind(self.ui.mapRadius, MAP_RADIUS)

    def refresh(self) -> None:
        ui, nodule = self.ui, self.logic.currentNodule()
        result = self.panel.follower.result_of(nodule)
        table = nodule.table if nodule and result else None
        if result is not self._tabled:
            self._tabled = result
            ui.featureTable.setMRMLTableNode(table)
            for column, characters in enumerate(COLUMN_CHARACTERS):
                width = ui.featureTable.fontMetrics().averageCharWidth() * characters
                ui.featureTable.setColumnWidth(column, width)
        ui.featuresSection.visible = table is not None

    def follow_map(self, is_editing: bool) -> None:
        """The map is always that of the current outline. It would hide what is being painted."""
        nodule, feature = self.logic.currentNodule(), chosen(self.ui.mapChoice)
        is_wanted = feature and not is_editing and self.panel.follower.result_of(nodule)
        note = self._draw_map(nodule, feature) if nodule and is_wanted else ""
        say(self.ui.mapNote, note)
        if note or not is_wanted:
            overlay.remove_overlay(self.logic.scene)

    def _draw_map(self, nodule: SceneNodule, feature: str) -> str:
        """Returns why there is none, if so."""
        self._started = time.monotonic()
        try:
            self.logic.showFeatureMap(nodule, feature, self.ui.mapRadius.value, self._show_progress)
        except InputError as error:
            return as_sentence(str(error))
        finally:
            if self._dialog is not None:
                self._dialog.deleteLater()
                self._dialog.hide()
            self._dialog = None
        return ""

    def _show_progress(self, done: int, total: int) -> None:
        """The map of a large mass takes seconds."""
        if self._dialog is None:
            if time.monotonic() - self._started < PATIENCE_SECONDS or 2 * done > total:
                return
            self._dialog = qt.QProgressDialog(slicer.util.mainWindow())
            self._dialog.labelText, self._dialog.maximum = _("Computing the map…"), total + 1
            self._dialog.modal = True
            self._dialog.show()
        with mid_action():
            self._dialog.value = done
            slicer.app.processEvents()
        if self._dialog.wasCanceled:
            choose(self.ui.mapChoice, "")
            raise InputError(_("the map was cancelled"))
