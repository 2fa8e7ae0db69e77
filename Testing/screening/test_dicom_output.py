"""The SEG and SR files of a read."""

import errno
import logging
import warnings
from dataclasses import replace
from pathlib import Path

import highdicom
import numpy as np
import pydicom
import pytest
from scipy.spatial.transform import Rotation

from nodulekit.cli.main import main
from nodulekit.errors import InputError, NodulekitError, ResultExistsError
from nodulekit.imaging.dicom.outlines import dicom_segments
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.scan import read_scan
from nodulekit.imaging.volume import Volume
from nodulekit.pipeline import analyze
from nodulekit.reports.dicom.writing import dicom_files, without_source, write_dicom
from nodulekit.screening.patient import Finding, Presence
from nodulekit.segmentation.faults import Fault
from Testing.imaging import dicom_builders as build
from Testing.screening.dicom_checks import (
    assert_same_points,
    centers_mm,
    groups_in,
    read_of,
    validator_errors,
    values_in,
    voxels_in,
)

# An odd number of pixels in a frame, so that frames do not start on a byte.
SHAPE, SPACING_MM = (30, 37, 43), (0.7, 0.8, 1.25)
LOW, HIGH = (14, 17, 7), (27, 20, 22)
AXES = {
    "axial": np.eye(3),
    "flipped": np.diag([-1, 1, 1]),
    "reversed": np.diag([1, 1, -1]),
    "coronal": [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
    "oblique": Rotation.from_rotvec([0.3, -0.2, 0.5]).as_matrix(),
    "tilted": [[1, 0, 0], [0, np.cos(0.3), 0], [0, -np.sin(0.3), 1]],
}


def ball(center, radius_mm):
    offsets = (np.moveaxis(np.indices(SHAPE)[::-1], 0, -1) - center) * SPACING_MM
    return np.linalg.norm(offsets - (0.2, 0.1, 0.3), axis=-1) < radius_mm


def slices_with(*masks, axes=AXES["axial"], **header):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = np.multiply(axes, SPACING_MM), (40.25, -31.5, -203)
    hu = np.random.default_rng(0).normal(-850, 20, SHAPE) + 880 * np.any(masks, axis=0)
    slices = build.slices_of(Volume(hu.astype(np.int16), matrix))
    for each in slices:
        each.update({"StudyDate": "20240301", **header})
    return slices, [Outline(mask, matrix).tight() for mask in masks]


def findings_on(scan, outlines):
    findings = []
    for number, outline in enumerate(outlines, start=1):
        volume = scan.volume_for(outline.corners_mm())
        ijk = np.rint(volume.to_ijk(centers_mm(outline))).astype(int)
        mask = np.zeros(volume.size[::-1], bool)
        mask[tuple(ijk.T[::-1])] = True
        findings.append(Finding(analyze(volume, Outline(mask, volume.ijk_to_lps)), f"N{number}"))
    return findings


def scanned(folder, *masks, **header):
    slices, outlines = slices_with(*masks, **header)
    scan = read_scan(build.save(slices, folder))
    return scan, findings_on(scan, outlines)


def assert_reads_back(folder, slices, outlines):
    scan = read_scan(build.save(slices, folder / "ct"))
    seg, sr = write_dicom(folder, *read_of((scan, findings_on(scan, outlines))))
    for found_mm, outline in zip(voxels_in(seg, folder / "ct"), outlines, strict=True):
        assert_same_points(found_mm, centers_mm(outline))
    assert validator_errors(seg) == validator_errors(sr) == []
    for segment, outline in zip(dicom_segments(seg), outlines, strict=True):
        again = segment.read()
        assert_same_points(centers_mm(again), centers_mm(outline))
        assert again.voxel_mm3 == pytest.approx(outline.voxel_mm3, rel=1e-4)
    return highdicom.seg.segread(seg)


@pytest.mark.parametrize("axes", AXES)
def test_the_seg_reads_back_voxel_for_voxel_in_any_orientation(tmp_path, axes):
    masks = ball(LOW, 4), ball(HIGH, 3), ball(np.add(LOW, (3, 0, 1)), 3)
    slices, outlines = slices_with(*masks, axes=AXES[axes])
    seg = assert_reads_back(tmp_path, slices, outlines)
    assert seg.SegmentsOverlap == "YES"
    pixels = seg.get_pixels_by_source_instance(
        [each.SOPInstanceUID for each in slices], assert_missing_frames_are_empty=True
    )
    assert np.array_equal(pixels, np.stack(masks, axis=-1))


def test_a_doubtful_outline_is_written_without_numbers(tmp_path):
    scan, (finding,) = scanned(tmp_path / "ct", ball(LOW, 4))
    doubted = replace(finding.nodule.segmentation, review=(Fault.DOUBTFUL.flag,))
    finding.nodule = replace(finding.nodule, segmentation=doubted)
    unknown = Finding(None, "N2", presence=Presence.UNKNOWN, note="the scan ends above it")
    seg, sr = write_dicom(tmp_path, *read_of((scan, [finding, unknown])))
    assert "may not be a nodule" in pydicom.dcmread(seg).SegmentSequence[0].SegmentDescription
    groups = groups_in(sr)
    assert "the scan ends above it" in groups["N2"]["Comment"]
    for group in groups.values():
        assert group["Presence of the nodule"] == "Undetermined"
        assert not {"Long axis", "Lung-RADS assessment", "Probability of cancer"} & group.keys()
    assert validator_errors(sr) == []


def test_the_sr_gives_the_solid_parts_size_that_decides_the_category(tmp_path):
    scan, (finding,) = scanned(tmp_path / "ct", ball(LOW, 5))
    finding.cells = {"nodule_type": "part-solid", "solid_size_mm": "9", "solid_short_axis_mm": "2"}
    _seg, sr = write_dicom(tmp_path, *read_of((scan, [finding])))
    group = groups_in(sr)["N1"]
    assert group["Size of the solid part"] == (9, "mm")
    assert group["Mean diameter of the solid part"] == (5.5, "mm")
    assert group["Lung-RADS assessment"] == "Lung-RADS 3"
    assert validator_errors(sr) == []


def test_a_real_anonymized_series_gives_valid_files(tmp_path, real_data):
    scan = read_scan(real_data / build.SERIES)
    nodule = analyze(scan.runs[0], build.BOX)
    seg, sr = write_dicom(tmp_path, *read_of((scan, [Finding(nodule)])))
    assert_same_points(voxels_in(seg, real_data / build.SERIES)[0], centers_mm(nodule.outline))
    assert validator_errors(seg) == validator_errors(sr) == []
    assert "SpecificCharacterSet" not in pydicom.dcmread(sr)


def test_a_series_with_a_gap_or_two_spacings_keeps_each_nodules_own(tmp_path):
    slices, outlines = slices_with(ball(LOW, 4), ball(HIGH, 4.5))
    seg = assert_reads_back(tmp_path / "gap", slices[:14] + slices[16:], outlines)
    assert seg.SegmentsOverlap == "NO"
    coarse = Outline(ball(HIGH, 4.5)[::2], outlines[1].matrix_from((0, 0, 0)) * (1, 1, 2, 1))
    coarse.ijk_to_lps[:3, 3] = slices[0].ImagePositionPatient
    assert_reads_back(tmp_path / "two", slices[:14] + slices[14::2], [outlines[0], coarse.tight()])


def test_the_command_writes_one_pair_for_a_series_with_a_gap(tmp_path):
    slices, outlines = slices_with(ball(LOW, 2.5), ball(HIGH, 4.6))
    build.save(slices[:13] + slices[16:], tmp_path / "ct")

    def written(*case_ids):
        rows = [
            "case_id,patient_id,nodule_id,image,center_l,center_p,center_s,size_l,size_p,size_s"
        ]
        for n, (case_id, outline) in enumerate(zip(case_ids, outlines, strict=True), start=1):
            box = [*centers_mm(outline).mean(axis=0), *np.ptp(outline.corners_mm(), axis=0) + 1]
            rows.append(",".join([case_id, "P", f"N{n}", "ct", *map(str, box)]))
        (cases := tmp_path / "cases.csv").write_text("\n".join(rows), encoding="utf-8")
        out = tmp_path / case_ids[0]
        assert main(["report", str(cases), "--out", str(out), "--dicom", "--jobs", "1"]) == 0
        return sorted(out.rglob("*.dcm"))

    seg, sr = written("a", "b")
    assert len(voxels_in(seg, tmp_path / "ct")) == 2
    groups = groups_in(sr)
    assert [each["Lung-RADS assessment"][10:] for each in groups.values()] == ["2", "4A"]
    of_scan = values_in(values_in(pydicom.dcmread(sr))["Qualitative Evaluations"])
    assert of_scan["Lung-RADS assessment"] == "Lung-RADS 4A"
    # Other case ids give the same tracking UIDs.
    again = groups_in(written("c", "d")[1])
    assert again["N1"]["Tracking Unique Identifier"] == groups["N1"]["Tracking Unique Identifier"]


@pytest.mark.parametrize("files", [1, 2])
def test_frames_of_an_enhanced_source_are_referred_to_by_number(tmp_path, files):
    slices, outlines = slices_with(ball(LOW, 4), ball(HIGH, 3))
    shuffled = [slices[n] for n in np.random.default_rng(1).permutation(len(slices))]
    parts = [build.enhanced(shuffled[n::files]) for n in range(files)]
    for part in parts:
        part.StudyInstanceUID = slices[0].StudyInstanceUID
    assert_reads_back(tmp_path, parts, outlines)


def test_slices_that_each_have_a_series_uid_of_their_own_are_referred_to_by_it(tmp_path):
    slices, outlines = slices_with(ball(LOW, 4))
    for each in slices:
        each.SeriesInstanceUID = pydicom.uid.generate_uid()
    series_of = {each.SOPInstanceUID: each.SeriesInstanceUID for each in slices}
    for item in assert_reads_back(tmp_path, slices, outlines).ReferencedSeriesSequence:
        (image,) = item.ReferencedInstanceSequence
        assert item.SeriesInstanceUID == series_of[image.ReferencedSOPInstanceUID]


@pytest.fixture(scope="module")
def two_years(tmp_path_factory):
    """N1 doubles its diameter, N2 goes, and N3 is new."""
    folder = tmp_path_factory.mktemp("ct")
    first, before = scanned(folder / "1", ball(LOW, 2.5), ball(HIGH, 3))
    second, after = scanned(
        folder / "2", ball(LOW, 5), ball((30, 8, 20), 2.6), StudyDate="20250301"
    )
    after[0] = replace(after[0], presence=Presence.MATCHED, cells={"lobe": "LUL"})
    after[1] = replace(after[1], nodule_id="N3", cells={"margin": "spiculated", "lobe": "RML"})
    after.append(Finding(None, "N2", presence=Presence.ABSENT, expected_mm=before[1].center_mm))
    before.append(Finding(None, "N3", presence=Presence.ABSENT, expected_mm=after[1].center_mm))
    return (first, before), (second, after)


def test_the_sr_says_what_the_read_says(tmp_path, two_years):
    facts = {"age": "66", "sex": "f", "family_history": "no", "emphysema": "no"}
    read, sources = read_of(*two_years, cells=facts | {"smoking": "former", "prior_cancer": "no"})
    paths = write_dicom(tmp_path, read, sources)
    assert paths == dicom_files(tmp_path, 2) == sorted(tmp_path.iterdir())
    assert [validator_errors(path) for path in paths] == [[]] * 4
    grown, gone, new = groups_in(paths[3]).values()
    reading = read.of("N1")[1]
    found, said = reading.finding.nodule.measurements, reading.judgement
    earlier_mm3 = ball(LOW, 2.5).sum() * np.prod(SPACING_MM)
    volume_mm3 = ball(LOW, 5).sum() * np.prod(SPACING_MM)
    for name, value, unit in [
        ("Long axis", found.long_axis_mm, "mm"),
        ("Short axis", found.short_axis_mm, "mm"),
        ("Volume", volume_mm3, "mm3"),
        ("Attenuation Coefficient", found.mean_hu, "[hnsf'U]"),
        ("Change in volume", 100 * (volume_mm3 / earlier_mm3 - 1), "%"),
        ("Time since the earlier scan", 365, "d"),
        ("Volume doubling time", round(reading.growth.doubling_time_days), "d"),
        ("Probability of cancer", 100 * said.cancer_risk.value, "%"),
        ("Probability of cancer by the Mayo model", 100 * said.mayo.value, "%"),
    ]:
        assert grown[name] == (pytest.approx(value, abs=0.051), unit), name
    assert (grown["Finding Site"], grown["Laterality"]) == ("Upper lobe of lung", "Left")
    assert grown["Nodule type"] == "solid pulmonary nodule"
    assert grown["Change since the earlier scan"] == "Increase in size"
    assert grown["Lung-RADS assessment"] == "Lung-RADS 4B"
    assert "no reader has confirmed the match" in grown["Comment"]
    assert (new["Change since the earlier scan"], new["Margins"]) == ("New", "Spiculated")
    assert new["Laterality"] == "Right"
    assert "match" not in new["Comment"]
    assert gone["Presence of the nodule"] == "Absent"
    assert gone["Change since the earlier scan"] == "Not found"
    assert not {"Volume", "Lung-RADS assessment", "Probability of cancer"} & gone.keys()
    assert groups_in(paths[1])["N3"]["Presence of the nodule"] == "Absent"

    seg, sr = highdicom.seg.segread(paths[2]), highdicom.sr.srread(paths[3])
    assert (sr.VerificationFlag, sr.PreliminaryFlag) == ("UNVERIFIED", "PRELIMINARY")
    of_scan = values_in(values_in(sr)["Qualitative Evaluations"])
    assert of_scan["Lung-RADS assessment"] == "Lung-RADS 4B"
    assert of_scan["Comment"].startswith("Unverified research output")
    groups = sr.content.get_volumetric_roi_measurement_groups()
    for group, segment in zip(groups, seg.SegmentSequence, strict=True):
        assert group.referenced_segment.referenced_sop_instance_uid == seg.SOPInstanceUID
        assert group.referenced_segment.referenced_segment_numbers == [segment.SegmentNumber]
        assert group.tracking_uid == segment.TrackingUID
        assert group.tracking_identifier == segment.TrackingID


def test_a_nodule_keeps_its_tracking_uid_and_no_other_has_it(tmp_path, two_years):
    def uids(name, *scans, **patient):
        paths = write_dicom(tmp_path / name, *read_of(*scans, **patient))
        return [
            {name: group["Tracking Unique Identifier"] for name, group in groups_in(sr).items()}
            for sr in paths[1::2]
        ]

    first, second = uids("both", *two_years)
    assert first == second
    assert len(set(first.values())) == 3
    scan, findings = two_years[1]
    # In another scene, N1 is the first mark again, whichever nodule that is.
    (anew,) = uids("anew", (scan, [replace(findings[1], nodule_id="N1")]))
    assert anew["N1"] == first["N3"]
    named = [(scan, [replace(findings[0], nodule_id="A")]) for scan, findings in two_years]
    assert uids("named", *named) == uids("later alone", named[1]) * 2
    other = uids("other", *two_years, patient_id="P2")[0]
    assert not set(other.values()) & set(first.values())


def test_reordered_rows_do_not_pass_a_tracking_uid_to_another_nodule(tmp_path, two_years):
    scan, findings = two_years[0]

    def uids_by_volume(order):
        rows = [Finding(findings[n].nodule, case_id=f"case {n}") for n in order]
        sr = write_dicom(tmp_path, *read_of((scan, rows)), overwrite=True)[1]
        return {g["Volume"]: g["Tracking Unique Identifier"] for g in groups_in(sr).values()}

    assert uids_by_volume([0, 1]) == uids_by_volume([1, 0])


def test_the_series_of_one_day_give_one_category(tmp_path):
    small, (large, (finding,)) = (scanned(tmp_path / f"{r}", ball(LOW, r)) for r in (2.5, 5))
    paths = write_dicom(tmp_path, *read_of(small, (large, [replace(finding, nodule_id="N2")])))
    for sr in paths[1::2]:
        of_scan = values_in(values_in(pydicom.dcmread(sr))["Qualitative Evaluations"])
        assert of_scan["Lung-RADS assessment"] == "Lung-RADS 4A"


def test_a_scan_without_nodules_has_an_sr_and_loses_its_former_seg(tmp_path, two_years):
    scan, findings = two_years[0]
    write_dicom(tmp_path, *read_of((scan, findings)))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(ResultExistsError):
        write_dicom(tmp_path, *read_of((scan, [])))
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}
    (sr,) = write_dicom(tmp_path, *read_of((scan, [])), overwrite=True)
    assert list(tmp_path.iterdir()) == [sr]
    assert validator_errors(sr) == []
    root = values_in(pydicom.dcmread(sr))
    assert "Imaging Measurements" not in root
    assert "Lung-RADS assessment" not in values_in(root["Qualitative Evaluations"])


@pytest.mark.parametrize(
    ("characters", "name"),
    [
        ("ISO_IR 100", "Müller^Zoë"),
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎=やまだ^たろう"),
        ("ISO_IR 144", "Иванов"),
    ],
)
def test_the_identity_is_in_the_files_and_nowhere_else(tmp_path, caplog, capfd, characters, name):
    header = {"SpecificCharacterSet": characters, "PatientName": name, "AccessionNumber": "A17"}
    scan, findings = scanned(tmp_path / "ct", ball(LOW, 4), **header)
    findings[0].nodule_id = "结节\\" + "é" * 40
    with warnings.catch_warnings(record=True) as warned, caplog.at_level(logging.DEBUG):
        warnings.simplefilter("always")
        paths = write_dicom(tmp_path, *read_of((scan, findings)))
    assert name[:4] not in f"{paths}{caplog.text}{capfd.readouterr()}{list(map(str, warned))}"
    image = pydicom.dcmread(tmp_path / "ct" / "000.dcm")
    for path in paths:
        written = pydicom.dcmread(path)
        assert written.PatientName == name
        for keyword in ("PatientID", "PatientBirthDate", "StudyInstanceUID", "AccessionNumber"):
            assert written.get(keyword) == image.get(keyword)
        assert written.SeriesInstanceUID != image.SeriesInstanceUID
        assert validator_errors(path) == []
    assert list(groups_in(paths[1])) == [findings[0].nodule_id]


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_what_an_anonymizer_left_in_dates_and_codes_is_not_copied(tmp_path):
    slices, outlines = slices_with(
        ball(LOW, 4), PatientBirthDate="ANON", PatientSex="0000", StudyTime="09:30:05"
    )
    for each in slices:
        del each.FrameOfReferenceUID
    seg = assert_reads_back(tmp_path, slices, outlines)
    assert (seg.PatientBirthDate, seg.PatientSex, seg.StudyTime) == ("", "", "093005")


def test_no_identity_is_invented(tmp_path, two_years):
    read, sources = read_of(*two_years)
    del sources[read.patient.exams[0]]
    assert write_dicom(tmp_path / "one", read, sources) == dicom_files(tmp_path / "one", 2)[2:]
    (message,) = without_source(read, sources)
    assert "CT of 2024-03-01 was not read from DICOM" in message
    with pytest.raises(InputError, match="not read from DICOM"):
        write_dicom(tmp_path / "none", read, {})
    bare = scanned(tmp_path / "ct", ball(LOW, 4), StudyInstanceUID="", StudyDate="20260301")
    with pytest.raises(InputError, match="CT of 2026-03-01 have no StudyInstanceUID"):
        write_dicom(tmp_path / "none", *read_of(two_years[0], bare))
    assert not (tmp_path / "none").exists()


def test_a_full_disk_leaves_no_file(tmp_path, two_years, monkeypatch):
    write_bytes = Path.write_bytes

    def fill_up(path, content):
        if len(list(tmp_path.iterdir())) == 3:
            raise OSError(errno.ENOSPC, "No space left on device")
        write_bytes(path, content)

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(NodulekitError, match=r"scan-2\.sr\.dcm"):
        write_dicom(tmp_path, *read_of(*two_years))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("shift", [(0.4, 0, 0), (1, 0, 0), (0, 0, -1), (0, 0, 100)])
def test_an_outline_on_a_moved_volume_is_refused(tmp_path, two_years, shift):
    scan = two_years[0][0]
    moved = Volume(scan.runs[0].array, scan.runs[0].matrix_from(shift))
    nodule = analyze(moved, Outline(ball(LOW, 2.5), moved.ijk_to_lps))
    with pytest.raises(InputError, match="N1 does not lie on the voxels"):
        write_dicom(tmp_path, *read_of((replace(scan, runs=(moved,)), [Finding(nodule)])))
    assert not list(tmp_path.iterdir())
