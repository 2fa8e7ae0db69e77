"""A SEG from a series that Slicer has loaded lies on the voxels of its files, or is refused."""

import pytest

from nodulekit.errors import InputError
from nodulekit.imaging.box import Box
from nodulekit.reports.dicom.writing import write_dicom
from nodulekit.scene.scans import scan_of
from NoduleRadiomicsLib import patients
from Testing.imaging import dicom_builders as dicom
from Testing.imaging.shapes import stored_as, tilted_chest
from Testing.NoduleRadiomics.actions import erase_a_slice, load_series
from Testing.scene.mrml import motion, put_under
from Testing.screening.dicom_checks import assert_same_points, centers_mm, voxels_in

BOX = Box((0, 0, 0), (19, 15, 13))


def written(logic, node, folder):
    found = patients.patient_of([node], logic.result)
    return write_dicom(folder, patients.read(found), {found.exam_of(node): scan_of(node).series})


@pytest.mark.parametrize(("tilt", "flipped"), [(0, (1,)), (20, ())])
def test_a_corrected_outline_under_a_transform_reads_back(logic, tmp_path, tilt, flipped):
    scan = stored_as(tilted_chest(tilt)[0], (0, 1, 2), flipped)
    node = load_series(logic.scene, dicom.save(dicom.slices_of(scan), tmp_path / "ct"))
    put_under(motion((5, 10, 20), (3, 4, 5)), node)
    nodule = logic.process(node, BOX)
    count = erase_a_slice(nodule)
    (found_mm,) = voxels_in(written(logic, node, tmp_path)[0], tmp_path / "ct")
    assert len(found_mm) == count
    assert_same_points(found_mm, centers_mm(logic.result(nodule).outline))


def test_a_hardened_transform_is_refused(logic, tmp_path):
    scan = tilted_chest(0)[0]
    node = load_series(logic.scene, dicom.save(dicom.slices_of(scan), tmp_path / "ct"))
    put_under(motion(shift=(0, 0, scan.spacing_mm[2])), node)
    node.HardenTransform()
    logic.process(node, BOX)
    with pytest.raises(InputError, match="does not lie on the voxels"):
        written(logic, node, tmp_path / "out")
    assert not (tmp_path / "out").exists()
