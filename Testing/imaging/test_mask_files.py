import re

import numpy as np
import pytest
import SimpleITK as sitk

from nodulekit.errors import InputError, NoNoduleError
from nodulekit.imaging.files.images import read_image, write_image
from nodulekit.imaging.files.masks import read_outline, read_outlined, write_outline
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.scan import read_scan
from nodulekit.imaging.volume import Volume
from Testing.imaging import dicom_builders as dicom
from Testing.imaging.files import list_segments, write_any_image
from Testing.imaging.shapes import assert_same, small_chest, stored_as

SCAN, CUBE = small_chest()


def saved(folder, array, name="mask.nii.gz"):
    write_any_image(Volume(array, SCAN.ijk_to_lps), folder / name)
    return folder / name


@pytest.mark.parametrize(
    "inside", [np.uint8(255), np.float32(0.004), np.float64(1), np.int32(70000)]
)
def test_any_single_value_is_a_mask(tmp_path, inside):
    path = saved(tmp_path, CUBE.on_grid_of(SCAN).array * inside)
    assert_same(read_outline(path, SCAN), CUBE)
    assert_same(read_outline(path, SCAN, *list_segments(path)), CUBE)


def test_a_real_mask_cropped_and_flipped_lands_on_its_dicom_series(real_data, tmp_path):
    mask, scan = read_image(real_data / dicom.MASK), read_scan(real_data / dicom.SERIES)
    write_any_image(stored_as(mask, (2, 0, 1), (0, 2)), tmp_path / "turned.mha")
    volume, outline = read_outlined(tmp_path / "turned.mha", scan)
    crop = read_image(real_data / dicom.MASK.replace("mask", "image"))
    values = outline.with_scan(volume)[0].array[outline.array]
    np.testing.assert_array_equal(values, crop.array[mask.array > 0])


def test_labels_are_picked_by_value_and_never_merged(tmp_path):
    labels = CUBE.on_grid_of(SCAN).array * np.float32(2)
    labels[0, 0, :3] = 17
    path = saved(tmp_path, labels)
    assert list_segments(path) == ["2", "17"]
    assert_same(read_outline(path, SCAN, "2.0"), CUBE)
    with pytest.raises(InputError, match=r"mask\.nii\.gz: it holds 2 segments: '2', '17'"):
        read_outline(path, SCAN)
    with pytest.raises(InputError, match="no single segment '3'"):
        read_outline(path, SCAN, "3")


def test_overlapping_layers_each_give_their_own_outline(real_data):
    scan = read_scan(real_data / "slicer/CTChest4.nrrd").runs[0]
    plain, layered = (real_data / f"slicer/Segmentation{k}.seg.nrrd" for k in ("", "Overlapping"))
    assert list_segments(layered) == [*list_segments(plain), "overlapping sphere"]
    lung = read_outline(plain, scan, "right lung")
    assert lung.array.sum() == (sitk.GetArrayFromImage(sitk.ReadImage(str(plain))) == 5).sum()
    for pick in ("right lung", "Right Lung ", "Segment_5"):
        assert_same(read_outline(layered, scan, pick), lung)
    assert 0 < read_outline(layered, scan, "overlapping sphere").dice(lung) < 1


def test_segments_with_one_name_are_told_apart_by_id(tmp_path):
    labels = CUBE.on_grid_of(SCAN).array.astype(np.uint8)
    fields = {}
    for number in (0, 1):
        own = {"ID": f"S{number}", "Name": "nodule", "Layer": "0", "LabelValue": str(number + 1)}
        fields |= {f"Segment{number}_{key}": value for key, value in own.items()}
    write_image(Volume(labels, SCAN.ijk_to_lps), path := tmp_path / "twins.seg.nrrd", fields)
    assert list_segments(path) == ["S0", "S1"]
    assert_same(read_outline(path, SCAN, "S0"), CUBE)
    with pytest.raises(InputError, match="no single segment 'nodule'"):
        read_outline(path, SCAN, "nodule")
    with pytest.raises(NoNoduleError, match=r"twins\.seg\.nrrd: the outline is empty"):
        read_outline(path, SCAN, "S1")


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (SCAN.array, "not a mask"),
        (np.clip((SCAN.array + 400) / 500, 0, 1), "probability map"),
        (np.where(SCAN.array > -400, SCAN.array, np.nan), "not a mask"),
        (np.nan * SCAN.array, "no nodule found"),
        (0 * SCAN.array, "no nodule found"),
    ],
)
def test_scans_probabilities_and_empty_images_are_not_masks(tmp_path, array, words):
    with pytest.raises(InputError, match=words):
        read_outline(saved(tmp_path, array, "mask.nrrd"), SCAN)


@pytest.mark.parametrize("name", ["mask.nrrd", "mask.nii.gz"])
def test_a_background_of_nan_is_outside_the_outline(tmp_path, name):
    array = np.where(CUBE.on_grid_of(SCAN).array, 1, np.nan)
    assert read_outline(saved(tmp_path, array, name), SCAN).dice(CUBE) == 1


@pytest.mark.parametrize("name", ["nodule", "结节 é", "a\\nb", "x:=1", "two\nlines"])
def test_written_outlines_read_back_whatever_their_name_and_repeat_exactly(tmp_path, name):
    first, second = tmp_path / "1.seg.nrrd", tmp_path / "2.seg.nrrd"
    write_outline(CUBE, first, name)
    write_outline(CUBE.on_grid_of(SCAN), second, name)
    assert first.read_bytes() == second.read_bytes()
    assert list_segments(first) == [name.replace("\n", " ")]
    assert_same(read_outline(first, SCAN), CUBE, within_mm=0)


def test_a_segment_from_an_old_slicer_has_no_label_value(tmp_path):
    write_outline(CUBE, path := tmp_path / "old.seg.nrrd", "nodule")
    path.write_bytes(re.sub(rb"Segment0_(LabelValue|Layer):=\d\n", b"", path.read_bytes()))
    assert_same(read_outline(path, SCAN), CUBE)


def test_on_a_series_with_a_gap_a_mask_must_lie_on_the_true_slices(real_data, tmp_path):
    slices = dicom.real_slices(real_data)
    scan = read_scan(dicom.save([slices[0], *slices[2:]], tmp_path / "gap"))
    volume, outline = read_outlined(real_data / dicom.MASK, scan)
    assert volume.size[2] == 14
    assert outline.array.sum() == read_image(real_data / dicom.MASK).array.sum()

    stretched = dicom.itk_series(tmp_path / "gap")
    drawn = Outline(stretched.array > 0, stretched.ijk_to_lps).crop((80, 70, 6), (99, 99, 9))
    write_outline(drawn, tmp_path / "stretched.seg.nrrd", "nodule")
    with pytest.raises(InputError, match="stretched volume"):
        read_outlined(tmp_path / "stretched.seg.nrrd", scan)
