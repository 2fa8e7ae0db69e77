"""What must hold whenever Nodule Radiomics is at rest: the panel, views and study all agree.

It runs on the test host and in desktop Slicer, and measures from the scene's own voxels.
"""

import csv

import numpy as np
import slicer

from nodulekit.cohort.scene_nodules import voxels_key
from nodulekit.imaging.alignment import align
from nodulekit.imaging.outline import Outline
from nodulekit.scene import marks, overlay, views
from nodulekit.scene.scans import scan_of
from nodulekit.scene.state import nodes_of
from nodulekit.scene.volumes import untransformed_volume
from nodulekit.segmentation.given import checked
from nodulekit.segmentation.measurements import measure
from nodulekit.segmentation.regions import center_and_radius_mm


def check(panel):
    logic, ui = panel.logic, panel.ui
    scan, current = logic.currentScan(), logic.currentNodule()
    nodules = logic.nodules(scan) if scan else []
    assert ui.scanSelector.currentNode() is scan
    for view in nodes_of(logic.scene, "vtkMRMLSliceCompositeNode"):
        assert logic.scene.GetNodeByID(view.GetBackgroundVolumeID() or "") is scan, view.GetID()
    assert _column(ui.noduleList, 0) == [each.name for each in nodules]
    selected = [index.row() for index in ui.noduleList.selectionModel().selectedRows()]
    assert selected == ([nodules.index(current)] if nodules else [])
    assert ui.existingSection.collapsed
    for row, nodule in enumerate(nodules):
        _check_nodule(panel, nodule, row)
    _check_parts(panel, nodules)
    _check_map(panel, current)
    _check_marks(panel, [each for each in nodules if each.table])


def _column(table, column):
    return [table.item(row, column).text() for row in range(table.rowCount)]


def _measured(nodule):
    scan = scan_of(nodule.volume).volume
    return measure(scan, checked(scan, nodule.drawn_outline())[0].outline)


def _check_nodule(panel, nodule, row):
    size, status = (_column(panel.ui.noduleList, column)[row] for column in (1, 3))
    if nodule.drawn_outline() is None:
        assert (size, status, nodule.table) == ("", "no outline", None)
        return
    measured = _measured(nodule)
    assert size.split()[::2] == [f"{measured.long_axis_mm:.1f}", f"{measured.short_axis_mm:.1f}"]
    if nodule == panel.logic.currentNodule():
        kind = measured.nodule_type + " mass" * measured.is_mass
        assert panel.ui.headline.text == f"{size} mm, {kind}"
        assert f"{measured.volume_mm3:,.0f} mm³" in panel.ui.measurements.text
        assert panel.ui.featureTable.mrmlTableNode() is nodule.table
    if status.endswith("in the study"):
        study = panel.logic.study()
        assert len(set(outline_keys(study, nodule))) == 1, f"{nodule.name} differs from its case"
        stored = study_rows(study.folder)[nodule.state.columns["case_id"]]
        assert float(stored["mean_hu"]) == measured.mean_hu
        assert stored["patient_id"] == nodule.state.columns["patient_id"]


def _check_map(panel, current):
    """It lies on the current outline and in every view, or is gone from them all."""
    scene = panel.logic.scene
    node = overlay.overlay_node(scene)
    assert bool(node) == bool(panel.ui.mapChoice.currentIndex and current and current.table)
    shown = {view.GetForegroundVolumeID() for view in views.slice_layers(scene)}
    assert shown == {node and node.GetID()}
    if node:
        values = untransformed_volume(node)
        covered = Outline(np.isfinite(values.array), values.ijk_to_lps)
        (here, radius_mm), (there, _) = map(
            center_and_radius_mm, (current.drawn_outline(), covered)
        )
        assert np.linalg.norm(here - there) < radius_mm / 3


def _check_parts(panel, nodules):
    """Nothing of another scan is shown, and nothing is left of what was removed."""
    scene, everyone = panel.logic.scene, panel.logic.nodules()
    outlines = nodes_of(scene, "vtkMRMLSegmentationNode")
    assert set(outlines) == {each.segmentation for each in everyone} - {None}
    shown = {node for node in outlines if node.GetDisplayVisibility()}
    assert shown == {each.segmentation for each in nodules} - {None}
    for nodule in (each for each in nodules if each.segment):
        assert nodule.segmentation.GetDisplayNode().GetSegmentVisibility(nodule.segment_id)
    markups = set(nodes_of(scene, "vtkMRMLMarkupsNode")) - set(marks.mark_nodes(scene).values())
    assert markups == {each.markup for each in everyone} - {None}
    for nodule in (each for each in everyone if each.markup):
        if nodule == panel.logic.currentNodule() and (nodule.roi or nodule.table):
            assert bool(nodule.markup.GetDisplayVisibility()) == panel.ui.adjustButton.checked
        elif nodule.table or nodule not in nodules:
            assert not nodule.markup.GetDisplayVisibility(), nodule.name
    for kind in ("Segmentation", "Markups", "ScalarVolume"):
        displays = nodes_of(scene, f"vtkMRML{kind}DisplayNode")
        assert len(displays) == scene.GetNumberOfNodesByClass(f"vtkMRML{kind}Node"), kind


def _check_marks(panel, outlined):
    found = marks.mark_nodes(panel.logic.scene)
    names = found.get(marks.NAMES)
    count = names.GetNumberOfControlPoints() if names else 0
    texts = (names.GetNthControlPointLabel(index) for index in range(count))
    assert {text.splitlines()[0] for text in texts} == {each.name for each in outlined}
    current, line = panel.logic.currentNodule(), found.get(marks.LONG_AXIS)
    is_measured = current in outlined and not panel.ui.adjustButton.checked
    assert bool(line and line.GetDisplayVisibility()) == is_measured
    if is_measured:
        ends = slicer.util.arrayFromMarkupsControlPoints(line)
        length_mm = np.linalg.norm(ends[0] - ends[1])
        assert abs(length_mm - _measured(current).long_axis_mm) < 1e-3


def outline_keys(study, nodule):
    """Of the outline in the scene, and of its case's outline in the study."""
    scan = scan_of(nodule.volume).volume
    outlines = align(nodule.drawn_outline(), scan), study.outline(nodule.state.link.case_id, scan)
    return [voxels_key(each, scan) for each in outlines]


def study_rows(folder):
    with (folder / "features.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["case_id"]: row for row in csv.DictReader(file)}
