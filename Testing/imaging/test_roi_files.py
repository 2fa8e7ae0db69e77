import json

import numpy as np
import pytest
from hypothesis import given

from nodulekit.errors import InputError, NoNoduleError
from nodulekit.imaging.box import Box
from nodulekit.imaging.files.rois import read_mark
from Testing.imaging.files import write_box
from Testing.imaging.shapes import random_grid, seeds

ROI = {"type": "ROI", "coordinateSystem": "LPS", "center": [10, -20, 30], "size": [4, 6, 8]}


def saved(folder, *markups, encoding="utf-8"):
    (folder / "R.mrk.json").write_text(json.dumps({"markups": markups}), encoding)
    return folder / "R.mrk.json"


@given(seeds)
def test_a_rotated_box_reads_back_as_written(tmp_path_factory, seed):
    box = Box.from_matrix(random_grid(np.random.default_rng(seed)), (5, 7, 9))
    write_box(box, path := tmp_path_factory.getbasetemp() / "box.mrk.json")
    np.testing.assert_allclose(read_mark(path).corners_mm(), box.corners_mm(), atol=1e-10)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"coordinateSystem": "RAS", "center": [-10, 20, 30]},
        {
            "coordinateUnits": ["um", "UCUM", "µm"],
            "center": [1e4, -2e4, 3e4],
            "size": [4e3, 6e3, 8e3],
        },
    ],
)
def test_frames_units_and_encodings_give_one_box(tmp_path, changes, encoding):
    box = read_mark(saved(tmp_path, ROI | changes, encoding=encoding))
    np.testing.assert_allclose([box.center_mm, box.size_mm], [ROI["center"], ROI["size"]])


@pytest.mark.parametrize(
    ("markups", "words"),
    [
        ([ROI | {"type": "Line"}], "holds a ruler"),
        ([ROI | {"type": "Fiducial"}], "holds a list of points"),
        ([{"type": "ROI", "controlPoints": [{"position": [1, 2, 3]}]}], "no center.*5.0.3"),
        ([ROI, ROI], "holds 2 boxes"),
        ([], "holds nothing"),
        ([ROI | {"size": [4, 6]}], "damaged"),
        ([ROI | {"coordinateSystem": "IJK"}], "damaged"),
    ],
)
def test_other_markups_are_refused_as_what_they_are(tmp_path, markups, words):
    with pytest.raises(InputError, match=rf"R\.mrk\.json.*{words}"):
        read_mark(saved(tmp_path, *markups))


def test_an_roi_of_size_zero_is_no_nodule(tmp_path):
    with pytest.raises(NoNoduleError, match=r"^no nodule found: .*R\.mrk\.json: the box is empty"):
        read_mark(saved(tmp_path, ROI | {"size": [0, 0, 0]}))


def test_annotation_files_hold_a_ras_centre_and_half_sizes(real_data, tmp_path):
    content = (real_data / "slicer/R.acsv").read_bytes()
    (tmp_path / "R.ACSV").write_bytes(b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"))
    box = read_mark(tmp_path / "R.ACSV")
    np.testing.assert_allclose(box.center_mm, [-164.232, 48.7013, 0])
    np.testing.assert_allclose(box.size_mm, [24.8918, 36.7966, 24.8918])


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("M.acsv", "holds a ruler"),
        ("F.acsv", "holds a point"),
        ("CTChest4.nrrd", "not a Slicer .mrk.json"),
        ("gone.acsv", "check the path"),
    ],
)
def test_other_files_are_refused_as_what_they_are(real_data, name, words):
    with pytest.raises(InputError, match=f"{name}.*{words}"):
        read_mark(real_data / "slicer" / name)
