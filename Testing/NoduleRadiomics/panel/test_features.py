"""Filters, parameter files and feature maps in the panel."""

import json

import numpy as np
import pytest
import slicer

from nodulekit.errors import InputError
from nodulekit.features.maps import feature_maps
from nodulekit.panel.waiting import one_shot_timer
from nodulekit.scene import overlay
from nodulekit.scene.scans import scan_of
from NoduleRadiomicsLib.sections import features
from Testing.NoduleRadiomics.actions import add_scan, erase_a_slice
from Testing.walk import agreement


def standard_features(user, nodule):
    return [name for name in user.logic.result(nodule).features.values if "nodule_" not in name]


def test_filters_and_a_parameter_file_choose_the_features(user, nodule, tmp_path):
    user.pick(user.ui.filterChoice, "wavelet log")
    assert len(standard_features(user, nodule)) == 1130
    user.logic.setMethod(filters=["square"])
    user.wait()
    assert user.ui.filterChoice.currentText == "square"
    assert len(standard_features(user, nodule)) == 200

    (path := tmp_path / "own.json").write_text(json.dumps({"featureClass": {"glcm": ["Id"]}}))
    user.ui.parameterFile.currentPath = str(path)
    user.wait()
    assert standard_features(user, nodule) == ["original_glcm_Id"]
    assert not user.ui.filterChoice.enabled


def test_a_map_has_the_cores_values_and_follows_a_correction(user, nodule):
    user.pick(user.ui.mapChoice, "glcm_Contrast")
    for _ in range(2):
        agreement.check(user.panel)
        scan, outline = scan_of(nodule.volume).volume, user.logic.result(nodule).outline
        [wanted] = feature_maps(scan, outline, "glcm_Contrast").values()
        node = overlay.overlay_node(user.scene)
        np.testing.assert_array_equal(slicer.util.arrayFromVolume(node), wanted.array)
        legend = slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(node)
        assert (legend.GetTitleText(), legend.GetVisibility()) == ("Contrast", 1)
        erase_a_slice(nodule)
        user.wait()


def test_a_map_stays_off_another_scan_and_gives_the_foreground_back(user, nodule):
    pet = add_scan(user.scene, seed=1)
    user.red.SetForegroundVolumeID(pet.GetID())
    user.red.SetForegroundOpacity(0.3)
    node = user.logic.showFeatureMap(nodule, "original_firstorder_entropy", radius=1)
    user.wait()
    assert (user.ui.mapChoice.currentText, user.ui.mapRadius.value) == ("First order: Entropy", 1)
    assert user.red.GetForegroundVolumeID() == node.GetID()
    user.look_at(add_scan(user.scene, seed=2))
    assert overlay.overlay_node(user.scene) is None
    assert (user.red.GetForegroundVolumeID(), user.red.GetForegroundOpacity()) == (pet.GetID(), 0.3)


def test_a_class_of_features_is_not_one_map(user, nodule):
    with pytest.raises(InputError, match="one map is shown at a time"):
        user.logic.showFeatureMap(nodule, "glcm")


def test_a_scene_saved_with_a_map_keeps_its_own_foreground(user, nodule, tmp_path):
    user.red.SetForegroundVolumeID(add_scan(user.scene, seed=1, name="PET").GetID())
    user.red.SetForegroundOpacity(0.3)
    user.pick(user.ui.mapChoice, "firstorder_Mean")
    user.save_scene(tmp_path / "scene.mrb")
    user.close_scene()
    user.open_scene(tmp_path / "scene.mrb")
    user.wait()
    assert user.red.GetForegroundVolumeID() == overlay.overlay_node(user.scene).GetID()
    user.pick(user.ui.mapChoice, "")
    pet = user.scene.GetFirstNodeByName("PET")
    assert (user.red.GetForegroundVolumeID(), user.red.GetForegroundOpacity()) == (pet.GetID(), 0.3)


def test_a_parameter_file_cannot_colour_what_lies_outside_the_nodule(user, nodule, tmp_path):
    (path := tmp_path / "own.json").write_text(json.dumps({"voxelSetting": {"initValue": 0}}))
    user.ui.parameterFile.currentPath = str(path)
    user.pick(user.ui.mapChoice, "firstorder_Mean")
    assert np.isnan(slicer.util.arrayFromVolume(overlay.overlay_node(user.scene))[0, 0, 0])


def test_no_timer_acts_while_the_progress_of_a_map_is_shown(user, monkeypatch):
    monkeypatch.setattr(features, "PATIENCE_SECONDS", 0)
    acted = []
    timer = one_shot_timer(lambda: acted.append(True))
    timer.start(0)
    user.panel.features._show_progress(1, 10)
    user.panel.features._dialog.hide()
    assert not acted
    user.host.wait_until(lambda: acted)


def test_a_parameter_file_is_parsed_once_for_each_change_and_can_be_taken_away(
    user, nodule, tmp_path
):
    def features():
        return {name for name in user.logic.result(nodule).features.values if "original" in name}

    usual, path = features(), tmp_path / "own.json"
    user.pick(user.ui.filterChoice, "log")
    for name in ("Mean", "Energy"):
        path.write_text(json.dumps({"featureClass": {"firstorder": [name]}}))
        user.ui.parameterFile.currentPath = str(path)
        assert features() == {f"original_firstorder_{name}"}
        assert user.logic.settings() is user.logic.settings()
    user.ui.parameterFile.currentPath = ""
    assert (features(), user.ui.filterChoice.enabled) == (usual, True)
