"""A tilted gantry gives slices that do not lie squarely on one another."""

import contextlib
import copy

import numpy as np
import pytest
from hypothesis import given

import nodulekit
from nodulekit.cohort.case_batches import load_case
from nodulekit.cohort.cases import Case
from nodulekit.errors import InputError
from nodulekit.imaging.alignment import align
from nodulekit.imaging.box import Box
from nodulekit.imaging.files.images import write_image
from nodulekit.imaging.files.masks import read_outlined, write_outline
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.point import Point, transformed
from nodulekit.imaging.scan import read_scan
from nodulekit.imaging.shear import squared
from nodulekit.imaging.volume import Volume, shear_of
from Testing.imaging import dicom_builders as dicom
from Testing.imaging.files import square_stack, write_nifti
from Testing.imaging.shapes import assert_same, random_grid, random_outline, seeds, tilted_chest

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@given(seeds)
def test_squaring_keeps_every_voxel_within_half_a_pixel_of_its_place(seed):
    random, slant = np.random.default_rng(seed), np.eye(4)
    slant[[0, 0, 1], [1, 2, 2]] = random.uniform(0.05, 0.3, 3) * random.choice([-1, 1], 3)
    scan = Volume(np.arange(630).reshape(7, 9, 10), slant @ random_grid(random))
    outline = random_outline(random, scan)
    square, moved = squared(scan, outline)
    values = moved.with_scan(square)[0].array[moved.array]
    assert shear_of(square.ijk_to_lps) < 1e-12
    assert square.voxel_mm3 == pytest.approx(scan.voxel_mm3)
    assert sorted(values) == sorted(scan.array[outline.array])
    true_mm = scan.to_lps(np.column_stack(np.unravel_index(values, (7, 9, 10))[::-1]))
    assert np.abs(moved.to_ijk(true_mm) - np.argwhere(moved.array)[:, ::-1]).max() < 0.502


@pytest.mark.parametrize("degrees", [-12, 30])
def test_a_nodule_measures_the_same_at_any_tilt(degrees):
    level, tilted = (nodulekit.assess(*tilted_chest(each)) for each in (0, degrees))
    found, expected = tilted.nodule.features.values, level.nodule.features.values
    assert tilted.nodule.measurements.volume_mm3 == pytest.approx(4 / 3 * np.pi * 240, rel=0.02)
    assert tilted.nodule.measurements.long_axis_mm == pytest.approx(16, abs=0.6)
    assert tilted.nodule.spacing_mm == pytest.approx((0.7, 0.7, 1.25))
    for name in ("MeshVolume", "Sphericity", "Maximum3DDiameter"):
        name = f"original_shape_{name}"
        assert found[name] == pytest.approx(expected[name], rel=0.04)
    assert found["original_shape_Flatness"] == pytest.approx(10 / 16, rel=0.06)
    assert found["original_shape_Elongation"] == pytest.approx(12 / 16, rel=0.06)
    assert tilted.prediction.score == pytest.approx(level.prediction.score, abs=0.03)
    box = Box((0, 0, 0), (19, 15, 13))
    volumes = [nodulekit.analyze(tilted_chest(d)[0], box).measurements for d in (0, degrees)]
    assert volumes[1].volume_mm3 == pytest.approx(volumes[0].volume_mm3, rel=0.08)


def test_every_format_of_a_tilted_scan_goes_with_every_format_of_its_mask(tmp_path):
    scan, nodule = tilted_chest(-25)
    matrix, stacked, slices = scan.ijk_to_lps, square_stack(scan), dicom.slices_of(scan)
    for each in slices:
        each.update(dict.fromkeys(("PatientSex", "AccessionNumber", "StudyID", "StudyDate"), ""))
        each.update({"StudyTime": "", "SliceThickness": 1.25})
    write_image(scan, tmp_path / "ct.nrrd")
    write_outline(nodule, tmp_path / "a.seg.nrrd", "a")
    both = write_nifti(tmp_path / "both.nii", scan.array, matrix, stacked)
    scans = [both, write_nifti(tmp_path / "sform.nii", scan.array, matrix), tmp_path / "ct.nrrd"]
    seg = dicom.segmentation(slices, {"a": nodule.array}, "BINARY")
    structures = dicom.structure_set(slices, {"a": dicom.contours_round(nodule)})
    masks = [
        tmp_path / "a.seg.nrrd",
        write_nifti(tmp_path / "mask.nii", nodule.array, matrix, stacked, sform_code=2),
        dicom.save([seg], tmp_path / "seg"),
        dicom.save([structures], tmp_path / "rtstruct"),
    ]
    for path in (*scans, dicom.save(slices, tmp_path / "series")):
        for mask in masks:
            volume, outline = read_outlined(mask, read_scan(path))
            assert_same(volume, scan, within_mm=1e-4)
            assert_same(outline, nodule.tight(), within_mm=1e-4)
    drawn_in_slicer = write_nifti(tmp_path / "drawn.nii", nodule.array, stacked, stacked)
    assert_same(read_outlined(drawn_in_slicer, read_scan(both))[1], nodule.tight(), within_mm=1e-4)


def test_a_gap_in_a_tilted_series_is_found_across_its_slices(tmp_path):
    scan, nodule = tilted_chest(25)
    slices = dicom.slices_of(scan)
    volume = read_scan(dicom.save(slices[:3] + slices[4:], tmp_path)).volume_for(
        nodule.tight().corners_mm()
    )
    assert_same(volume, scan.crop((0, 0, 4), scan.size), within_mm=1e-4)


def saved_tilted(kind, scan, folder):
    """The file, and the matrix from the true scan to a viewer's square one."""
    stacked = square_stack(scan)
    if kind == "dicom":
        path = dicom.save(dicom.slices_of(scan), folder / "series")
    else:
        path = write_nifti(folder / "ct.nii", scan.array, scan.ijk_to_lps, stacked)
    return path, stacked @ np.linalg.inv(scan.ijk_to_lps)


@pytest.mark.parametrize(("kind", "degrees"), [("nifti", -30), ("dicom", 10)])
def test_a_mark_may_come_from_the_true_scan_or_from_its_square_view(tmp_path, kind, degrees):
    path, to_view = saved_tilted(kind, tilted_chest(degrees)[0], tmp_path)
    for mark in (Box((0, 0, 0), (19, 15, 13)), Point((0, 0, 0))):
        for given_mark in (mark, transformed(mark, to_view)):
            found = load_case(Case("a", path).with_mark(given_mark)).region
            np.testing.assert_allclose(found.corners_mm(), mark.corners_mm(), atol=1e-3)


def test_a_mark_that_meets_one_nodule_in_each_view_is_refused(tmp_path):
    matrix = tilted_chest(30)[0].ijk_to_lps
    grid = Volume(np.zeros((40, 70, 40)), matrix)
    first = grid.to_lps((20, 52, 24))
    second = (square_stack(grid) @ [20, 52, 24, 1])[:3]
    places = grid.to_lps(np.indices(grid.size).T)
    apart_mm = np.minimum(*(np.linalg.norm(places - c, axis=-1) for c in (first, second)))
    hu = -850 + 880 / (1 + np.exp(3 * (apart_mm - 4)))
    path, _ = saved_tilted("nifti", Volume(hu.astype(np.int16), matrix), tmp_path)
    with pytest.raises(InputError, match="not known which is meant"):
        nodulekit.analyze(path, Point(second))


@pytest.mark.parametrize("degrees", [8, -25])
def test_a_mask_on_the_square_stack_of_a_tilted_series(tmp_path, degrees):
    scan, nodule = tilted_chest(degrees)
    series = read_scan(saved_tilted("dicom", scan, tmp_path)[0])
    stack = Volume(scan.array, square_stack(scan))
    write_outline(Outline(nodule.array, stack.ijk_to_lps), tmp_path / "stacked.seg.nrrd", "a")
    assert_same(read_outlined(tmp_path / "stacked.seg.nrrd", series)[1], nodule.tight(), 1e-4)
    write_outline(align(nodule, stack), tmp_path / "resampled.seg.nrrd", "a")
    assert read_outlined(tmp_path / "resampled.seg.nrrd", series)[1].dice(nodule) > 0.9


@pytest.mark.parametrize(("level", "is_in_nodule"), [(37, True), (47, False)])
@pytest.mark.parametrize("cause", ["a gap", "different images"])
def test_a_point_stands_for_its_whole_nodule_where_a_slice_is_wrong(
    tmp_path, cause, level, is_in_nodule
):
    apart_mm = np.linalg.norm(np.indices((52, 50, 50)).T - (24, 25, 25), axis=-1).T
    hu = -850 + 880 / (1 + np.exp(3 * (apart_mm - 15)))
    slices = dicom.slices_of(Volume.axial(hu.astype(np.int16)))
    if cause == "a gap":
        del slices[level]
    else:
        slices.append(other := copy.deepcopy(slices[level]))
        other.SOPInstanceUID, other.PixelData = "1.2.3", slices[20].PixelData
    case = Case("a", dicom.save(slices, tmp_path), point=Point((25, 25, 24)))
    with pytest.raises(InputError, match=cause) if is_in_nodule else contextlib.nullcontext():
        assert load_case(case).scan.size[2] >= level
