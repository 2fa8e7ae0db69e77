"""The current nodule's table of features, and a feature's map over the slices."""

from slicer.i18n import tr as _

from nodulekit.errors import InputError
from nodulekit.features.maps import MAP_FEATURES
from nodulekit.panel.choices import chosen, fill_choices
from nodulekit.panel.dialogs import as_sentence
from nodulekit.panel.display import say
from nodulekit.pipeline import Nodule
from nodulekit.scene import overlay
from NoduleRadiomicsLib.nodule_logic import MAP_FEATURE, MAP_RADIUS
from NoduleRadiomicsLib.sections.base import Section

COLUMN_CHARACTERS = (32, 18, 50)


class FeaturesSection(Section):
    def build(self) -> None:
        self._tabled: Nodule | None = None
        names = {name: name.replace("_", " ") for name in MAP_FEATURES}
        fill_choices(self.ui.mapChoice, {"": _("None")} | names)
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
        result = None if is_editing else self.panel.follower.result_of(nodule)
        note = ""
        if nodule and result and feature:
            try:
                self.logic.showFeatureMap(nodule, feature, self.ui.mapRadius.value)
            except InputError as error:
                note = as_sentence(str(error))
        if note or not (result and feature):
            overlay.remove_overlay(self.logic.scene)
        say(self.ui.mapNote, note)
