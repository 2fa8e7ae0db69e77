from pathlib import Path

import numpy as np
import pytest

from nodulekit.cli.main import main
from nodulekit.cohort.case_batches import load_case
from nodulekit.cohort.cases import read_cases
from nodulekit.cohort.discovery.patients import guessed_patients
from nodulekit.cohort.tables.csv_files import read_rows
from nodulekit.errors import InputError
from nodulekit.imaging.box import Box
from nodulekit.imaging.files.masks import write_outline
from nodulekit.imaging.volume import Volume
from nodulekit.storage import write_json
from nodulekit.workflows.discover import discover
from Testing.imaging import dicom_builders as dicom
from Testing.imaging.files import write_any_image, write_box
from Testing.imaging.shapes import small_chest

SCAN, CUBE = small_chest()
BOX = Box(CUBE.corners_mm().mean(axis=0), (8, 8, 8))


def discovered(folder, *names):
    """Every scan holds every nodule, so only names and folders can tell them apart."""
    for name in names:
        if name.endswith(".mrk.json"):
            write_box(BOX, folder / name)
        elif name.endswith(".seg.nrrd"):
            write_outline(CUBE, folder / name, "nodule")
        else:
            write_any_image(SCAN, folder / name)
    return read_rows(discover(folder, folder / "cases.csv").case_list)


@pytest.mark.parametrize(
    "pairs",
    [
        {"Doe/R.mrk.json": "Doe/ct.nrrd", "Roe/rois/R_1.mrk.json": "Roe/CT/scan.nrrd"},
        {"rois/Doe_1.mrk.json": "ct/doe.nrrd", "rois/Roe Jane.mrk.json": "ct/jane_roe.nrrd"},
        {"p1_roi2.mrk.json": "p1.nrrd", "p2_roi1.mrk.json": "p2.nrrd", "p12.mrk.json": "p12.nrrd"},
        {"masks/007.seg.nrrd": "images/case_7.nii", "masks/label_010.seg.nrrd": "images/ct_10.nii"},
        {"a/LUNG-01_R_2.mrk.json": "b/LUNG-01.nrrd", "a/LUNG-02_R_1.mrk.json": "b/LUNG-02.nrrd"},
        {"p1/2020/R.mrk.json": "p1/2020/ct.nrrd", "p1/2021/R.mrk.json": "p1/2021/ct.nrrd"},
        {
            "rois/p1_fu.mrk.json": "ct/p1_fu.nrrd",
            "rois/p1_baseline.mrk.json": "ct/p1_baseline.nrrd",
        },
        {"x/p1/R.mrk.json": "y/p1/ct.nrrd", "x/p2/R.mrk.json": "y/p2/ct.nrrd"},
        {"upper lobe.mrk.json": "anything.nrrd"},
    ],
)
def test_names_and_folders_pair_each_nodule_with_its_own_scan(tmp_path, pairs):
    rows = discovered(tmp_path, *pairs, *pairs.values())
    assert {row["roi"] or row["mask"]: row["image"] for row in rows} == pairs


@pytest.mark.parametrize(
    ("orphan", "scans"),
    [
        ("Doe/R.mrk.json", ["Roe/ct.nrrd"]),
        ("Doe_John/R.mrk.json", ["Roe_John/ct.nrrd", "Poe_Ann/ct.nrrd"]),
        ("Doe_2020.mrk.json", ["Roe_2020.nrrd", "Poe_2021.nrrd"]),
        ("site1_Doe.mrk.json", ["site1_Roe.nrrd", "site2_Poe.nrrd"]),
        ("rois/Doe.mrk.json", ["ct/Roe.nrrd", "ct/Poe.nrrd"]),
        ("p3_roi1.mrk.json", ["p1.nrrd"]),
        ("LUNG-03_R_1.mrk.json", ["LUNG-01.nrrd", "LUNG-02.nrrd"]),
        ("Doe/R.mrk.json", ["Doe/ct_1.nrrd", "Doe/ct_2.nrrd"]),
    ],
)
def test_a_nodule_whose_scan_is_missing_or_in_doubt_stays_unpaired(tmp_path, orphan, scans):
    (row,) = discovered(tmp_path, orphan, *scans)
    assert (row["roi"], row["image"], row["patient_id"]) == (orphan, "", "")
    assert row["paired_by"].startswith("not paired")


def test_a_box_outside_its_namesake_does_not_go_to_another_patient(tmp_path):
    write_any_image(small_chest(origin_mm=(0, 0, 500))[0], tmp_path / "Doe.nrrd")
    (row,) = discovered(tmp_path, "Doe.mrk.json", "Roe.nrrd")
    assert "outside the scan" in row["paired_by"]


def test_a_box_and_its_outline_share_a_row_and_each_label_has_its_own(tmp_path):
    labels = CUBE.on_grid_of(SCAN).array.astype(np.uint8)
    labels[0, :2, :2] = 2
    write_any_image(Volume(labels, SCAN.ijk_to_lps), tmp_path / "labels.nii.gz")
    rows = discovered(tmp_path, "ct.nrrd", "R.mrk.json")
    assert [(row["roi"], row["segment"]) for row in rows] == [("R.mrk.json", "1"), ("", "2")]


def test_dicom_is_paired_by_reference_and_no_name_reaches_an_id_or_the_screen(
    real_data, tmp_path, capsys
):
    top, out = tmp_path / "clinic", tmp_path / "lists/cases.csv"
    first, later = dicom.real_slices(real_data), dicom.real_slices(real_data)
    later = dicom.as_other_series(later, 4)
    for each in later:
        each.FrameOfReferenceUID = "1.2.3.4"
    dicom.save([*first, *later], top / "Zymurgy Quenby/CT")
    center = [*dicom.BOX.center_mm[:2], dicom.height(first[7])]
    shapes = {"Zymurgy GTV": [dicom.circle(center, 9)], "Body": [dicom.circle(center, 170)]}
    dicom.save([dicom.structure_set(later, shapes)], top / "export")
    dicom.save(dicom.slices_of(SCAN, "ID-4711"), top / "Roe 1950-01-02/study/series")
    write_box(BOX, top / "Roe 1950-01-02/R.mrk.json")
    (top / "Roe 1950-01-02/M.acsv").write_bytes((real_data / "slicer/M.acsv").read_bytes())

    assert main(["discover", str(top), "--out", str(out), "--prefix", "A", "--jobs", "1"]) == 0
    rows = {row["paired_by"]: row for row in read_rows(out)}
    assert set(rows) == {"DICOM reference, position", "folder, position"}
    assert rows["DICOM reference, position"]["series"] == "4"
    assert sorted(row["case_id"] for row in rows.values()) == ["A-001-N1", "A-002-N1"]
    regions = [load_case(case).region for case in read_cases(out)]
    assert sorted(type(region).__name__ for region in regions) == ["Box", "Outline"]

    shown = "".join(capsys.readouterr())
    for row in rows.values():
        shown += " ".join(row[name] for name in row if name not in ("image", "roi", "mask"))
    assert not any(word in shown for word in ("Zymurgy", "Roe", "1950", "4711", "LIDC"))
    reasons = " ".join(row["reason"] for row in read_rows(out.with_name("cases-left-out.csv")))
    for words in ("a ruler", "too large for a nodule", "CT series 3 with which no mark"):
        assert words in reasons


def test_real_crops_and_masks_with_unrelated_names_pair_by_their_grids(real_data, tmp_path):
    names = sorted(path.name for path in (real_data / "lidc/mask").iterdir())[:10]
    for number, name in enumerate(names):
        (tmp_path / name).write_bytes((real_data / "lidc/image" / name).read_bytes())
        mask = tmp_path / f"{'abcdefghij'[number] * 3}.nii.gz"
        mask.write_bytes((real_data / "lidc/mask" / name).read_bytes())
    rows = sorted(discovered(tmp_path), key=lambda row: row["mask"])
    assert [row["image"] for row in rows] == names
    patients = {(row["patient_id"], row["image"][:14]) for row in rows}
    assert len(patients) == len(dict(patients)) == len({name[:14] for name in names})


@pytest.mark.parametrize(
    ("one", "same", "other"),
    [
        ("Doe/ct_2020.nii", "Doe/ct_2021.nii", "Roe/ct_2020.nii"),
        ("Leeds/p1_a.nii", "Leeds/p1_b.nii", "Leeds/p2_a.nii"),
        ("site1/benign/X-01_R_1.nii", "site1/benign/X-01_R_2.nii", "site1/benign/X-02_R_1.nii"),
        ("images/001/baseline.nii", "images/001/followup.nii", "images/002/baseline.nii"),
        ("T0/1001/ct.nii", "T1/1001/ct.nii", "T0/1002/ct.nii"),
        ("2021/Doe/ct.nii", "2022/Doe/ct.nii", "2021/Roe/ct.nii"),
        ("2021-03-04/Doe.nii", "20220304/Doe.nii", "2021-03-04/Roe.nii"),
        ("baseline/LUNG-001.nii", "month_12/LUNG-001_R_10.nii", "baseline/LUNG-002.nii"),
        ("pre/ct_017.nii", "post/ct_17.nii", "pre/ct_018.nii"),
    ],
)
def test_scans_of_one_patient_share_an_id(one, same, other):
    guess = guessed_patients({name: Path(name) for name in (one, same, other)}, {})
    assert guess[one] == guess[same] != guess[other]


@pytest.mark.parametrize(
    "names",
    [
        ("Leeds/Doe.nii", "Leeds/Roe.nii"),
        ("Doe/arterial.nii", "Doe/venous.nii"),
        ("vorher/1001.nii", "nachher/1001.nii"),
        ("site1/p1.nii", "site2/p1.nii"),
        ("Klinik017/Doe.nii", "Klinik017/Roe.nii"),
        ("Doe_1.nii", "Doe_2.nii"),
        ("LUNG-2001.nii", "LUNG-2002.nii"),
        ("2020/ct.nii", "2021/ct.nii"),
    ],
)
def test_paths_that_may_be_one_patient_or_two_give_no_guess(names):
    assert guessed_patients({name: Path(name) for name in names}, {}) == {}


def test_a_guess_shows_as_one_and_a_doubt_leaves_the_patient_empty(tmp_path):
    folders = ("T0/1001", "T1/1001", "Leeds/Doe", "Leeds/Roe")
    names = [f"{folder}/{name}" for folder in folders for name in ("ct.nrrd", "R.mrk.json")]
    rows = discovered(tmp_path, *names)
    patient = {row["image"].removesuffix("/ct.nrrd"): row["patient_id"] for row in rows}
    assert patient["T0/1001"] == patient["T1/1001"]
    assert patient["T0/1001"].endswith("-unconfirmed")
    assert patient["Leeds/Doe"] == patient["Leeds/Roe"] == ""
    assert len({row["case_id"] for row in rows}) == 4


@pytest.mark.parametrize(
    ("patient_id", "born", "is_one"),
    [
        ("4711", "19500102", True),
        ("ANONYMOUS", "19500102", False),
        ("123456", "19500102", False),
        ("ANON1", "19610304", False),
    ],
)
def test_a_dicom_id_that_everyone_has_joins_no_scans(tmp_path, patient_id, born, is_one):
    for folder, birth_date in (("Doe", "19500102"), ("Roe", born)):
        slices = dicom.slices_of(SCAN, patient_id)
        for each in slices:
            each.PatientBirthDate = birth_date
        dicom.save(slices, tmp_path / folder / "ct")
    ids = {row["patient_id"] for row in discovered(tmp_path, "Doe/R.mrk.json", "Roe/R.mrk.json")}
    assert [each.endswith("-unconfirmed") for each in ids] == ([False] if is_one else [True, True])


def test_two_folders_get_different_ids_and_a_labelled_list_is_never_replaced(tmp_path):
    (one,) = discovered(tmp_path / "a", "ct.nrrd", "R.mrk.json")
    (other,) = discovered(tmp_path / "b", "ct.nrrd", "R.seg.nrrd", "spare/far.nrrd")
    assert one["patient_id"] != other["patient_id"]
    discover(tmp_path / "a", tmp_path / "a/cases.csv")
    with (tmp_path / "a/cases.csv").open("a") as file:
        file.write("my own row\n")
    with pytest.raises(InputError, match="was changed after it was written"):
        discover(tmp_path / "a", tmp_path / "a/cases.csv")
    with pytest.raises(InputError, match="but no point, box or outline"):
        discovered(tmp_path / "c", "ct.nrrd")


def test_a_click_is_a_case_and_shares_a_row_with_the_outline_that_it_lies_in(tmp_path):
    near_corner = 0.9 * CUBE.tight().corners_mm()[0] + 0.1 * BOX.center_mm
    for folder in ("Doe", "Roe"):
        point = {"position": near_corner.tolist()}
        markup = {"type": "Fiducial", "coordinateSystem": "LPS", "controlPoints": [point]}
        write_json(tmp_path / folder / "F.mrk.json", {"markups": [markup]})
    rows = discovered(tmp_path, "Doe/ct.nrrd", "Roe/ct.nrrd", "Roe/a.seg.nrrd")
    assert [(row["image"], row["roi"], row["mask"]) for row in rows] == [
        ("Doe/ct.nrrd", "Doe/F.mrk.json", ""),
        ("Roe/ct.nrrd", "Roe/F.mrk.json", "Roe/a.seg.nrrd"),
    ]
