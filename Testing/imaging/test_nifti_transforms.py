"""NIfTI files whose two transforms disagree, and masks that are stored with a slope."""

import struct

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

import nodulekit
from nodulekit.errors import InputError
from nodulekit.imaging.files.images import read_header
from nodulekit.imaging.files.masks import read_outlined, write_outline
from nodulekit.imaging.files.nifti import NiftiHeader
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.scan import read_scan
from nodulekit.imaging.volume import RAS_TO_LPS
from Testing.imaging.files import from_itk, list_segments, square_stack, write_nifti
from Testing.imaging.shapes import assert_same, random_grid, small_chest, tilted_chest

SCAN, CUBE = small_chest(origin_mm=(-20, 31, -7))
MASK, QFORM = CUBE.on_grid_of(SCAN).array, SCAN.ijk_to_lps


def moved(shift=(0, 0, 0), degrees=0, scale=(1, 1, 1)):
    change = np.eye(4)
    change[:3, :3] = Rotation.from_euler("x", degrees, degrees=True).as_matrix() * scale
    change[:3, 3] = shift
    return change @ QFORM


def assert_on_the_cube(scan_path, mask_path, segment=None):
    volume, outline = read_outlined(mask_path, read_scan(scan_path), segment)
    np.testing.assert_array_equal(outline.on_grid_of(volume).array, MASK)


@pytest.mark.parametrize("seed", range(8))
def test_both_transforms_are_read_as_itk_wrote_them(tmp_path, seed):
    matrix = random_grid(np.random.default_rng(seed), oblique=seed > 3)
    found = read_header(write_nifti(tmp_path / "a.nii", SCAN.array, matrix, matrix)).transforms
    np.testing.assert_allclose([found["sform"], found["qform"]], [matrix] * 2, atol=1e-4)


@pytest.mark.parametrize(("code", "unit_mm"), [(1, 1000), (3, 0.001)])
def test_a_cropped_mask_keeps_its_place_in_metres_and_micrometres(tmp_path, code, unit_mm):
    paths = tmp_path / "ct.nii", tmp_path / "mask.nii"
    for path, volume in zip(paths, (SCAN, CUBE), strict=True):
        matrix = np.diag([1 / unit_mm] * 3 + [1]) @ volume.ijk_to_lps
        content = bytearray(write_nifti(path, volume.array, volume.ijk_to_lps, QFORM).read_bytes())
        struct.pack_into("<3f", content, 80, *volume.spacing_mm / unit_mm)
        struct.pack_into("<15f", content, 268, *(ras := RAS_TO_LPS @ matrix)[:3, 3], *ras[:3].flat)
        content[123] = code
        path.write_bytes(content)
    assert read_header(paths[0]).transforms["sform"] == pytest.approx(QFORM, abs=1e-4)
    assert_on_the_cube(*paths)


@pytest.mark.parametrize("code", [1, 2, 4])
@pytest.mark.parametrize(
    "sform", [moved((4, 0, 0)), moved((3.3, 90, 1)), moved(degrees=8), moved(scale=(-1, 1, 1))]
)
def test_a_mask_may_follow_either_transform_of_its_scan(tmp_path, sform, code):
    scan = write_nifti(tmp_path / "ct.nii", SCAN.array, sform, QFORM, code)
    as_in_slicer = from_itk(sitk.ReadImage(str(scan)))
    assert_same(read_scan(scan).runs[0], as_in_slicer, within_mm=0)
    for forms in ((sform, None), (None, QFORM), (sform, QFORM), (QFORM, QFORM), (sform, sform)):
        for mask_code in (1, 2):
            assert_on_the_cube(scan, write_nifti(tmp_path / "mask.nii", MASK, *forms, mask_code))
    assert_on_the_cube(scan, write_nifti(tmp_path / "bare.nii", MASK, np.eye(4), np.eye(4)))
    cropped = Outline(MASK, sform).tight()
    assert_on_the_cube(scan, write_nifti(tmp_path / "cut.nii", cropped.array, cropped.ijk_to_lps))
    write_outline(Outline(MASK, as_in_slicer.ijk_to_lps), tmp_path / "a.seg.nrrd", "a")
    assert_on_the_cube(scan, tmp_path / "a.seg.nrrd")


@pytest.mark.parametrize("code", [1, 2])
def test_of_a_masks_two_transforms_the_one_that_fits_the_scan_counts(tmp_path, code):
    scan = write_nifti(tmp_path / "ct.nii", SCAN.array, QFORM, QFORM)
    for forms in ((QFORM, moved((1.6, 0, 0))), (moved((1.6, 0, 0)), QFORM)):
        assert_on_the_cube(scan, write_nifti(tmp_path / "mask.nii", MASK, *forms, code))


def test_a_simpleitk_mask_stays_on_its_voxels_though_itk_dropped_the_tilt(tmp_path):
    scan, nodule = tilted_chest(20)
    for name, each in (("ct.nii", scan), ("mask.nii", nodule)):
        write_nifti(tmp_path / name, each.array, scan.ijk_to_lps, square_stack(scan))
    found = nodulekit.analyze(tmp_path / "ct.nii", sitk.ReadImage(str(tmp_path / "mask.nii")))
    assert_same(found.outline, nodule.tight(), within_mm=1e-4)


@pytest.mark.parametrize("degrees", [0.001, 0.005, 0.01, 0.1, 1, 25])
def test_an_sform_alone_is_taken_however_far_from_square(tmp_path, degrees):
    sform = moved(degrees=3)
    sform[1, 2] += 2 * np.tan(np.radians(degrees))
    volume = read_scan(write_nifti(tmp_path / "a.nii", SCAN.array, sform, sform_code=2)).runs[0]
    np.testing.assert_allclose(volume.ijk_to_lps, sform, atol=1e-5)


def test_voxel_sizes_that_disagree_are_settled_by_the_codes_or_refused(tmp_path):
    path, bare = tmp_path / "a.nii", np.eye(4)
    write_nifti(path, SCAN.array, QFORM, sform_code=2, edges_mm=(1, 1, 1))
    assert_same(read_scan(path).runs[0], SCAN)
    assert_same(read_scan(write_nifti(path, SCAN.array, QFORM, bare, 1)).runs[0], SCAN)
    assert_same(read_scan(write_nifti(path, SCAN.array, bare, QFORM, 4)).runs[0], SCAN)
    with pytest.raises(InputError, match="sform and the qform, that give its voxels different"):
        read_scan(write_nifti(path, SCAN.array, QFORM, bare, 2))


def test_nifti_2_is_named(tmp_path):
    (tmp_path / "a.nii").write_bytes(b"\x1c\2\0\0n+2\0\r\n\x1a\n" + bytes(600))
    with pytest.raises(InputError, match="is a NIfTI-2 file"):
        read_scan(tmp_path / "a.nii")


@pytest.mark.parametrize("highest", [1, 2, 7])
@pytest.mark.parametrize("how", ["uint8", "int16", "the scan's intercept", "the scan's slope"])
def test_labels_that_are_stored_with_a_slope_are_whole_again(tmp_path, how, highest):
    labels = MASK.astype(np.uint8)
    labels[0, 0, 0] = highest * (highest > 1)
    step = highest / 65535
    stored, scaling = {
        "uint8": (np.rint(labels * (255 / highest)).astype("u1"), (highest / 255, 0)),
        "int16": ((np.rint(labels / step) - 32768).astype("i2"), (step, 32768 * step)),
        "the scan's intercept": (labels, (1, -1024)),
        "the scan's slope": (labels, (0.3, -1000)),
    }[how]
    mask = write_nifti(tmp_path / "mask.nii", stored, QFORM, scaling=scaling)
    assert list_segments(mask) == sorted({"1", str(highest)})
    assert_on_the_cube(write_nifti(tmp_path / "ct.nii", SCAN.array, QFORM), mask, "1")


def test_a_probability_map_with_a_slope_is_still_no_mask(tmp_path):
    stored = (MASK * np.linspace(40, 255, 28)).astype(np.uint8)
    with pytest.raises(InputError, match="probability map"):
        list_segments(write_nifti(tmp_path / "a.nii", stored, QFORM, scaling=(1 / 255, 0)))


@pytest.mark.parametrize("signs", [(1, 1, 1), (-1, -1, 1), (1, -1, 1), (-1, 1, -1), (1, 1, -1)])
@pytest.mark.parametrize("fields", [("sform",), ("qform",), ("sform", "qform")])
def test_the_usual_header_is_read_without_itk_to_the_same_last_bit(tmp_path, signs, fields):
    matrix = np.diag([*np.multiply(signs, (0.6640625, 0.7, 1.3)), 1])
    matrix[:3, 3] = (-103.7, 41.3, -250.1)
    for dtype in ("u1", "i1", "i2", "u2", "i4", "f4", "f8"):
        path = write_nifti(tmp_path / "a.nii", MASK.astype(dtype), **dict.fromkeys(fields, matrix))
        assert NiftiHeader.read(path).plain_layout()
        header, expected = read_header(path), from_itk(sitk.ReadImage(str(path)))
        assert (header.dtype, header.grid.array.shape) == (dtype, MASK.shape)
        np.testing.assert_array_equal(header.grid.ijk_to_lps, expected.ijk_to_lps)
