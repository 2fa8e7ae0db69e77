import gzip
import os
import struct

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given

from nodulekit.cli.main import main
from nodulekit.cohort.cases import Case
from nodulekit.cohort.discovery.folders import places_to_examine
from nodulekit.cohort.store.pending import without_paths
from nodulekit.errors import InputError
from nodulekit.imaging.files.images import read_image, to_itk
from nodulekit.imaging.files.masks import read_segments
from nodulekit.imaging.files.rois import read_mark
from nodulekit.imaging.hounsfield import as_ct
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.scan import read_scan, scan_files
from nodulekit.imaging.volume import Volume
from Testing.imaging.files import from_itk, write_any_image
from Testing.imaging.shapes import assert_same, random_ct, seeds, small_chest

SUFFIXES = (".nrrd", ".nii", ".nii.gz", ".mha")


@pytest.fixture(scope="module")
def chest(real_data):
    return read_image(real_data / "slicer/CTChest4.nrrd")


@pytest.fixture(scope="module")
def crop(real_data):
    return read_image(real_data / "lidc/image/LIDC-IDRI-0001_R_1.nii.gz")


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(seeds)
def test_written_images_read_back_here_as_in_itk(tmp_path_factory, suffix, seed):
    random, path = np.random.default_rng(seed), tmp_path_factory.mktemp("i") / f"é 肺{suffix}"
    scan = random_ct(random)
    scan = Volume(scan.array.astype(random.choice(["i2", "i4", "u2", "f4", "f8"])), scan.ijk_to_lps)
    write_any_image(scan, path, compress=seed % 2)
    assert_same(read_image(path), scan, within_mm=1e-4)
    assert_same(read_image(path), from_itk(sitk.ReadImage(str(path))), within_mm=0)


@pytest.mark.parametrize("name", ["A.NII.GZ", "a.Nrrd", "A.MHA", os.fsdecode(b"caf\xe9.nrrd")])
def test_any_letter_case_and_encoding_of_the_name_will_do(tmp_path, name):
    plain = tmp_path / ("plain." + name.partition(".")[2].lower())
    write_any_image(small_chest()[0], plain)
    assert_same(read_scan(plain.rename(tmp_path / name)).runs[0], small_chest()[0])


def test_a_packed_nifti_is_not_mistaken_for_its_unpacked_neighbour(tmp_path):
    write_any_image(small_chest(1, (5, 5, 5))[0], tmp_path / "a.nii")
    write_any_image(small_chest()[0], tmp_path / "a.nii.gz")
    assert_same(read_image(tmp_path / "a.nii.gz"), small_chest()[0])


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
def test_a_packed_metaimage_of_any_type_is_read(tmp_path, dtype):
    array = np.random.default_rng(0).integers(0, 3, (9, 300, 200)).astype(dtype)
    sitk.WriteImage(sitk.GetImageFromArray(array), str(tmp_path / "a.mha"), True)
    assert_same(read_image(tmp_path / "a.mha"), Volume.axial(array))


@pytest.mark.parametrize("is_packed", [False, True])
@pytest.mark.parametrize("suffix", [".mhd", ".nhdr"])
def test_a_detached_header_brings_its_data_file(tmp_path, suffix, is_packed):
    sitk.WriteImage(to_itk(small_chest()[0]), str(tmp_path / f"scan{suffix}"), is_packed)
    assert_same(read_image(tmp_path / f"scan{suffix}"), small_chest()[0])
    assert sorted(scan_files(tmp_path / f"scan{suffix}")) == sorted(tmp_path.iterdir())


@pytest.mark.parametrize(("slope", "intercept"), [(1, -1024), (0.5, -1500), (0.1, -1100)])
def test_nifti_scaling_is_applied(crop, tmp_path, slope, intercept):
    stored = np.rint((crop.array - intercept) / slope).astype(np.uint16)
    write_any_image(Volume(stored, crop.ijk_to_lps), path := tmp_path / "scaled.nii")
    content = bytearray(path.read_bytes())
    struct.pack_into("<2f", content, 112, slope, intercept)
    path.write_bytes(content)
    assert_same(read_scan(path).runs[0], crop)


@pytest.mark.parametrize("is_packed", [False, True])
@pytest.mark.parametrize("suffix", [".nrrd", ".nii", ".nii.gz", ".mha", ".mhd"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.7, 0.99])
def test_a_file_cut_short_is_refused(tmp_path, suffix, kept, is_packed):
    sitk.WriteImage(to_itk(small_chest()[0]), str(path := tmp_path / f"cut{suffix}"), is_packed)
    data = scan_files(path)[-1]
    data.write_bytes(data.read_bytes()[: int(kept * data.stat().st_size)])
    with pytest.raises(InputError, match=f"cut{suffix} is damaged"):
        read_scan(path)


@pytest.mark.parametrize("suffix", [".nrrd", ".nii.gz", ".mha"])
def test_a_changed_byte_in_packed_voxels_is_noticed(tmp_path, suffix):
    sitk.WriteImage(to_itk(small_chest()[0]), str(path := tmp_path / f"a{suffix}"), True)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read_scan(path)


@pytest.mark.parametrize("dimensions", [b"-1", b"1e9"])
def test_a_metaimage_header_that_would_crash_itk_is_refused(tmp_path, dimensions):
    sitk.WriteImage(to_itk(small_chest()[0]), str(path := tmp_path / "a.mha"), True)
    path.write_bytes(path.read_bytes().replace(b"NDims = 3", b"NDims = " + dimensions))
    with pytest.raises(InputError, match="damaged"):
        read_scan(path)


@pytest.mark.parametrize("packing", ["", ".gz"])
@pytest.mark.parametrize("given", [".hdr", ".img"])
def test_either_file_of_a_nifti_pair_will_do(tmp_path, given, packing):
    write_any_image(small_chest()[0], tmp_path / f"a.img{packing}")
    assert_same(read_scan(tmp_path / f"a{given}{packing}").runs[0], small_chest()[0])
    assert sorted(scan_files(tmp_path / f"a{given}{packing}")) == sorted(tmp_path.iterdir())
    assert places_to_examine(tmp_path) == [tmp_path / f"a.hdr{packing}"]


def test_an_analyze_pair_has_its_voxel_size_and_no_place(tmp_path):
    write_any_image(small_chest(origin_mm=(5, 6, 7))[0], path := tmp_path / "a.hdr")
    path.write_bytes(path.read_bytes()[:344] + bytes(4))
    assert_same(read_scan(path).runs[0], small_chest()[0])


@pytest.mark.parametrize("read", [read_scan, read_segments])
@pytest.mark.parametrize(
    ("given", "lost"), [(".mhd", ".raw"), (".nhdr", ".raw"), (".hdr", ".img"), (".img", ".hdr")]
)
def test_the_missing_half_of_an_image_is_named(tmp_path, read, given, lost):
    write_any_image(small_chest()[0], tmp_path / f"a{given}")
    (tmp_path / f"a{lost}").unlink()
    with pytest.raises(InputError, match=f"the other half, a{lost}, is missing"):
        read(tmp_path / f"a{given}")


@pytest.mark.parametrize(("stem", "shown"), [("ct", "ct.raw"), ("Doe_Jane", "a .raw file")])
def test_a_shared_cause_names_the_missing_half_unless_that_may_name_a_person(tmp_path, stem, shown):
    write_any_image(small_chest()[0], path := tmp_path / f"{stem}.mhd")
    path.with_suffix(".raw").unlink()
    with pytest.raises(InputError) as caught:
        read_scan(path)
    assert f"half, {shown}, is" in without_paths(str(caught.value), Case("a", path), None)


@pytest.mark.parametrize("read", [read_scan, read_segments, read_mark])
@pytest.mark.parametrize("suffix", ["", ".nii.gz", ".img", ".mrk.json"])
def test_a_name_that_is_too_long_is_an_ordinary_refusal(tmp_path, read, suffix):
    with pytest.raises(InputError, match=r"cannot read|not a Slicer"):
        read(tmp_path / ("x" * 300 + suffix))


@pytest.mark.skipif(os.name == "nt", reason="Windows says that there is no such file")
@pytest.mark.parametrize("command", ["extract", "discover"])
def test_a_command_says_that_a_name_is_too_long(tmp_path, capsys, command):
    assert main([command, str(tmp_path / ("x" * 300)), "--out", str(tmp_path / "a.csv")]) == 2
    assert "is too long for this system" in capsys.readouterr().err


def test_missing_and_foreign_files_are_refused_by_name(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*gone\.nrrd"):
        read_scan(tmp_path / "gone.nrrd")
    (tmp_path / "slice.png").write_bytes(b"\x89PNG")
    with pytest.raises(InputError, match=r"slice\.png is not a CT in HU"):
        read_scan(tmp_path / "slice.png")
    (tmp_path / "text.nii.gz").write_bytes(gzip.compress(b"hello" * 200))
    with pytest.raises(InputError, match="not in the format that its name says"):
        read_scan(tmp_path / "text.nii.gz")


@pytest.mark.parametrize("suffix", [".nrrd", ".nii.gz", ".mha"])
@pytest.mark.parametrize("kind", ["2D", "one slice", "4D", "colour"])
def test_flat_colour_and_4d_images_are_refused(chest, tmp_path, suffix, kind):
    image = to_itk(chest.crop((0, 0, 10), (128, 128, 12)))
    image = {
        "2D": image[:, :, 0],
        "one slice": image[:, :, :1],
        "4D": sitk.JoinSeries([image, image]),
        "colour": sitk.Compose([sitk.Cast(image, sitk.sitkUInt8)] * 3),
    }[kind]
    sitk.WriteImage(image, str(tmp_path / f"odd{suffix}"))
    with pytest.raises(InputError, match="not a CT in HU"):
        read_scan(tmp_path / f"odd{suffix}")


NOT_HU = {
    "0-255 export": lambda hu: np.clip((hu + 1350) / 1500 * 255, 0, 255).astype(np.uint8),
    "intercept not applied": lambda hu: hu + 1024,
    "intercept not applied, padded": lambda hu: np.where(hu < -990, -2048, hu) + 1024,
    "intercept applied twice": lambda hu: hu - 1024,
    "scaled to 0-1": lambda hu: (hu - hu.min()) / np.ptp(hu),
    "z-scored": lambda hu: (hu - hu.mean()) / hu.std(),
    "MR-like": lambda hu: np.abs(hu + 900.0),
    "PET-like": lambda hu: np.maximum(hu + 500.0, 0) / 100 - 0.01,
    "a mask": lambda hu: hu > -300,
    "a NaN": lambda hu: np.where(hu == hu.max(), np.nan, hu),
}


@pytest.mark.parametrize("kind", NOT_HU)
def test_values_that_are_not_hu_are_refused_in_scans_and_crops(chest, crop, kind):
    for volume in (chest, crop):
        with pytest.raises(InputError, match="it is not a CT in HU"):
            as_ct(Volume(NOT_HU[kind](volume.array), volume.ijk_to_lps), "it")


def test_no_real_crop_is_refused_however_tight_and_none_passes_without_its_intercept(real_data):
    paths = sorted((real_data / "lidc/image").iterdir())
    assert len(paths) == 707
    for path in paths:
        scan, mask = read_scan(path).runs[0], read_image(real_data / "lidc/mask" / path.name)
        tight, _ = Outline(mask.array, mask.ijk_to_lps).with_scan(scan)
        assert_same(as_ct(tight, path.name), tight)
        with pytest.raises(InputError, match="not a CT in HU"):
            as_ct(Volume(scan.array + 1024, scan.ijk_to_lps), path.name)


@pytest.mark.parametrize("repeats", [1, 8])
@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.float32, np.float64])
def test_the_stored_type_does_not_matter_and_the_source_is_not_changed(chest, dtype, repeats):
    array = np.tile(chest.array, (repeats, 1, 1)).astype(dtype)
    scan = as_ct(Volume(array, chest.ijk_to_lps), "chest")
    assert scan.crop((0, 0, 0), (5, 5, 5)).array.dtype == scan.array.dtype == np.int16
    np.testing.assert_array_equal(scan.array, np.where(array <= -1500, -1024, array))
    assert array.min() == -3024


def test_fractions_of_hu_are_kept(crop):
    assert_same(as_ct(halves := Volume(crop.array + 0.5, crop.ijk_to_lps), "crop"), halves)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (np.diag([1e-3, 1e-3, 1e-3, 1]), "spacing in mm"),
        (np.diag([1e3, 1e3, 1e3, 1]), "spacing in mm"),
        (np.eye(4) + np.diag([0, 2, 0], 1), "sheared"),
    ],
)
def test_grids_in_other_units_or_with_more_shear_than_a_gantry_gives_are_refused(
    tmp_path, change, words
):
    scan, _ = small_chest()
    write_any_image(Volume(scan.array, change @ scan.ijk_to_lps), tmp_path / "a.nrrd")
    with pytest.raises(InputError, match=words):
        read_scan(tmp_path / "a.nrrd")
