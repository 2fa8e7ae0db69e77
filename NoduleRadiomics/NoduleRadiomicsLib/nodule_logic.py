"""The console's calls on one nodule, and the settings that it is computed with. No Qt here."""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nodulekit.cohort.scene_nodules import SCAN, Origin
from nodulekit.cohort.store.study import Study
from nodulekit.cohort.tables.columns import checked_cells
from nodulekit.commands.options.extraction import ENGINE as ENGINES
from nodulekit.commands.options.extraction import EXTRACTION, extraction_settings
from nodulekit.commands.options.reading import as_list, read_options
from nodulekit.errors import InputError, NodulekitError
from nodulekit.features.maps import DEFAULT_RADIUS, map_names
from nodulekit.features.roles import CONFIRMED
from nodulekit.imaging.box import Box
from nodulekit.imaging.point import Mark
from nodulekit.models.model import Model
from nodulekit.phantoms.settings import PhantomSettings
from nodulekit.pipeline import Assessment, ExtractionSettings, Nodule
from nodulekit.progress import Progress, no_progress
from nodulekit.scene import overlay, rois, views
from nodulekit.scene.analysis import assessed, last_outcome, set_outline, up_to_date
from nodulekit.scene.nodules import STUDY, SceneNodule, all_nodules, current_nodule, nodule_input
from nodulekit.scene.scans import scan_of
from nodulekit.scene.state import SceneLogic, read_state, write_state
from nodulekit.scene.volumes import add_volume_node
from nodulekit.segmentation.faults import Fault
from nodulekit.segmentation.regions import snug_box
from NoduleRadiomicsLib import marking, showing

if TYPE_CHECKING:
    from nodulekit.reference.pyradiomics_comparison import Comparison

METHOD, ENGINE, PARAMETER_FILE = "Method", "Engine", "ParameterFile"
FILTERS, MAP_FEATURE, MAP_RADIUS = "Filters", "MapFeature", "MapRadius"
OWN_SETTINGS = "settings"
"""The state that `setSettings` keeps, and the method's name while it is in force."""


class NoduleLogic(SceneLogic):
    def process(self, volumeNode: Any, region: Any, segment: str | None = None) -> SceneNodule:
        """`addNodule`, then `result`. The nodule has the `segmentation` and `table` nodes."""
        nodule = self.addNodule(volumeNode, region, segment)
        self.result(nodule)
        return nodule

    def addNodule(
        self, volumeNode: Any, region: Any = None, segment: str | None = None, asBox: bool = False
    ) -> SceneNodule:
        """From a `Point` or `Box` in LPS mm, the markups node of one, or a segmentation node.

        `segment` is a segment's name or id. With no `region`, the user's next click in a slice
        view marks the nodule, or `asBox` the next two draw a box round it.
        """
        scan_of(volumeNode)
        if region is None:
            marking.ask_for_mark(nodule := marking.blank_nodule(volumeNode), asBox)
        elif isinstance(region, Mark):
            marking.give_mark(nodule := marking.blank_nodule(volumeNode), region)
        elif region.IsA("vtkMRMLSegmentationNode"):
            nodule = marking.nodule_of_segment(volumeNode, region, segment)
        else:
            nodule = marking.nodule_of_markup(volumeNode, region)
        showing.select(self.scene, volumeNode, nodule)
        return nodule

    def result(self, nodule: SceneNodule) -> Nodule:
        """Outline, measurements, flags and features, of the mark or segment as it is now."""
        if nodule.roi and nodule.segmentation is None and nodule.state.own_roles:
            rois.give_depth(nodule.roi)
        is_new = last_outcome(nodule) is None
        result = up_to_date(nodule, self.settings)
        if is_new or nodule.roi is None:
            showing.show_mark(nodule, False)
        return result

    def boxToAdjust(self, nodule: SceneNodule) -> Any:
        """Its ROI node. A point gives way to a box round its outline, and that box is outlined."""
        if nodule.roi is None:
            mark = nodule.mark()
            box = Box(mark.center_mm, np.ptp(mark.corners_mm(), axis=0))
            with contextlib.suppress(InputError):
                box = snug_box(self.result(nodule).outline)
            before = nodule.state
            marking.give_mark(nodule, box)
            if not before.is_unseen:  # Only Accept and Move confirm a match.
                nodule.change(presence=before.presence, note=before.note)
        return nodule.roi

    def confirmNodule(self, nodule: SceneNodule) -> None:
        """You are sure that it is a nodule, so it is outlined and scored whatever it looks like."""
        origin = nodule.state.origin
        review = tuple(flag for flag in origin.review if flag != Fault.DOUBTFUL.flag)
        columns = nodule.state.columns | {CONFIRMED: "yes"}
        nodule.change(origin=replace(origin, review=review), columns=columns)
        if nodule.is_unseen:
            marking.give_mark(nodule, nodule.mark())

    def acceptOutline(self, nodule: SceneNodule) -> None:
        """You found the outline right, and the match if it is one. `addToStudy` tells the study."""
        if any(fault.denies_nodule for fault in self.result(nodule).faults):
            self.confirmNodule(nodule)
        accepted = replace(nodule.state.origin, review=(), is_accepted=True)
        nodule.change(origin=accepted, presence="", note="")

    def outlineAgain(self, nodule: SceneNodule) -> Nodule:
        """Discard a correction, and outline the point or box."""
        if nodule.mark() and nodule.state.is_unseen:
            marking.give_mark(nodule, nodule.mark())
        set_outline(nodule, None, Origin(), self.settings())
        return self.result(nodule)

    def segmentToEdit(self, nodule: SceneNodule) -> tuple[Any, str]:
        """The segmentation node and segment id to correct; an empty one if no outline was found."""
        with contextlib.suppress(InputError):
            self.result(nodule)
        if nodule.segment is None:
            set_outline(nodule, None, Origin(), self.settings())
        return nodule.segmentation, nodule.segment_id

    def nodules(self, volumeNode: Any = None) -> list[SceneNodule]:
        """Those of one scan, or of all."""
        found = [each for each in all_nodules(self.scene) if not each.is_gone]
        # In the order of their numbers, which a follow-up makes the same on all scans.
        found.sort(key=lambda each: (len(each.name), each.name))
        return [each for each in found if volumeNode in (None, each.volume)]

    def currentNodule(self) -> SceneNodule | None:
        return current_nodule(self.scene)

    def currentScan(self) -> Any:
        return self.getParameterNode().GetNodeReference(SCAN)

    def selectScan(self, volumeNode: Any) -> None:
        if volumeNode is not self.currentScan() or self.currentNodule() is None:
            nodules = self.nodules(volumeNode) if volumeNode else []
            showing.select(self.scene, volumeNode, next(iter(nodules), None))

    def showNodule(self, nodule: SceneNodule) -> None:
        """Make it the current one, and zoom the views to it."""
        with contextlib.suppress(NodulekitError):
            if not marking.is_being_drawn(nodule):
                self.result(nodule)
        showing.select(self.scene, nodule.volume, nodule)
        showing.show_scan(nodule.volume)
        showing.zoom_to(nodule)

    def removeNodule(self, nodule: SceneNodule) -> None:
        """From the scene. Its case in a study stays, and so does a mark or segment of your own."""
        nodule.remove()
        self.selectScan(self.currentScan())

    def setColumns(self, nodule: SceneNodule, /, **columns: str) -> None:
        """Ids, label, stage, acquisition parameters, or columns of your own."""
        ids = {"case_id": str(columns.pop("case_id"))} if "case_id" in columns else {}
        nodule.keep_columns(checked_cells(columns) | ids)

    def loadPhantom(self, settings: PhantomSettings = marking.SAMPLE) -> tuple[Any, Box]:
        """A synthetic scan's node, shown at the level of its nodule, and a box round that."""
        from nodulekit.phantoms.scan import make_phantom

        phantom = make_phantom(settings)
        volume = add_volume_node(self.scene, phantom.scan, "NodulePhantom (synthetic)")
        write_state(volume, marking.KNOWN_COLUMNS, phantom.acquisition | {"synthetic": "yes"})
        self.selectScan(volume)
        views.zoom_out(volume)
        showing.show_scan(volume, through_lps_mm=phantom.box.center_mm)
        return volume, phantom.box

    def showFeatureMap(
        self,
        nodule: SceneNodule,
        feature: str | None,
        radius: int = DEFAULT_RADIUS,
        progress: Progress = no_progress,
    ) -> Any:
        """Show a feature such as "glcm_Contrast" over the nodule, and return its volume node.

        The panel then keeps the map on the current nodule. None hides it.
        """
        parameters, node = self.getParameterNode(), None
        if feature:
            feature, *others = map_names(feature)
            if others:
                raise InputError(f"one map is shown at a time; name one feature, such as {feature}")
            node = showing.show_map(nodule, self.result(nodule), feature, radius, progress)
        else:
            overlay.remove_overlay(self.scene)
        parameters.SetParameter(MAP_RADIUS, str(radius))
        parameters.SetParameter(MAP_FEATURE, feature or "")
        return node

    # Scores

    def score(self, nodule: SceneNodule, model: Path | str | None = None) -> Assessment:
        """By a model file, or the ready model. The score is kept nowhere in the scene."""
        return assessed(nodule_input(nodule), Model.load(model))

    def verify(self, source: SceneNodule | Path | str) -> "Comparison":
        """Compare with PyRadiomics: one nodule, a case list, or a study with its own settings."""
        from nodulekit.workflows.verify import verify_cases, verify_loaded

        if not isinstance(source, SceneNodule):
            return verify_cases(source, None if Path(source).is_dir() else self.settings())
        result, scan = self.result(source), scan_of(source.volume).volume
        return verify_loaded(scan, result.outline, result.settings, source.name)

    # Settings

    def settings(self) -> ExtractionSettings:
        """The study's, once it has a case: one table never mixes settings."""
        return self.studySettings() or self._chosenSettings()

    def studySettings(self) -> ExtractionSettings | None:
        study = self.study()
        return study.settings() if study else None

    def setMethod(
        self,
        preset: str = "",
        engine: str = "nodulekit",
        parameterFile: Path | str = "",
        filters: Sequence[str] = (),
    ) -> None:
        """As the command's --preset, --engine, --params and --filters."""
        choices = {METHOD: preset, ENGINE: engine, PARAMETER_FILE: str(parameterFile)}
        self._choose(choices | {FILTERS: " ".join(as_list(filters))})

    def setSettings(self, settings: ExtractionSettings) -> None:
        """Any settings, such as another bin width or your own segmenter."""
        write_state(self.getParameterNode(), OWN_SETTINGS, settings.to_dict())
        self._choose({METHOD: OWN_SETTINGS})

    def _choose(self, choices: dict[str, str]) -> None:
        node = self.getParameterNode()
        before = {name: node.GetParameter(name) for name in choices}
        try:
            for name, value in choices.items():
                node.SetParameter(name, value)
            if self._chosenSettings() != self.settings():
                raise InputError("the study has other settings; choose another study first")
        except NodulekitError:
            for name, value in before.items():
                node.SetParameter(name, value)
            raise

    def _chosenSettings(self) -> ExtractionSettings:
        node = self.getParameterNode()
        method, engine, path = map(node.GetParameter, (METHOD, ENGINE, PARAMETER_FILE))
        if method == OWN_SETTINGS:
            return (
                read_state(node, OWN_SETTINGS, ExtractionSettings.from_dict) or ExtractionSettings()
            )
        content = Path(path).read_bytes() if Path(path).is_file() else None
        return _settings_of(method, engine, path, node.GetParameter(FILTERS), content)

    def setStudy(self, folder: Path | str | None) -> None:
        self.getParameterNode().SetParameter(STUDY, str(Path(folder).absolute()) if folder else "")

    def study(self) -> Study | None:
        folder = self.getParameterNode().GetParameter(STUDY).strip()
        return Study(folder) if folder else None


@functools.lru_cache(maxsize=1)
def _settings_of(
    preset: str, engine: str, path: str, filters: str, _content: bytes | None
) -> ExtractionSettings:
    """Every result asks for its settings, so a parameter file is parsed only when it changes."""
    keywords = {"preset": preset, "engine": engine, "params": path, "filters": filters.split()}
    options = read_options([*EXTRACTION, *ENGINES], keywords)
    return extraction_settings(options) or ExtractionSettings()
