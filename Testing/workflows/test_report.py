"""nodulekit report, from lists and studies to findings.csv and the pages."""

import html
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import nodulekit as api
from nodulekit.cohort.store.study import Study
from nodulekit.cohort.tables.csv_files import read_rows
from nodulekit.imaging.files.images import write_image
from nodulekit.imaging.volume import Volume
from nodulekit.phantoms.follow_up import follow_up_pair, write_follow_up
from nodulekit.pipeline import ExtractionSettings, analyze
from nodulekit.screening import location, ties
from nodulekit.screening.judgement import ESTIMATES
from nodulekit.screening.registration import DifferentChestsError
from nodulekit.workflows import report as workflow
from nodulekit.workflows.risk import risk
from Testing.cohort.small_cohort import ball, ball_scan, read_csv, write_cohort, write_csv
from Testing.commands import nodulekit
from Testing.imaging.dicom_builders import save, slices_of
from Testing.workflows.test_no_names import files_with

NAME = "Zymurgy"
YEARS = ["2023-01-10", "2024-01-10"]
WITH_ONLY_WHAT_SLICER_BUNDLES = """
import sys
absent = "sklearn pandas matplotlib joblib jinja2 markupsafe tqdm openpyxl torch yaml threadpoolctl"
sys.modules.update(dict.fromkeys([*absent.split(), "radiomics", "highdicom", "distributed"]))
from nodulekit.cli.main import main
sys.exit(main(["report", *sys.argv[1:]]))
"""


def run(cases, out, *more):
    status = nodulekit("report", cases, "--out", out, *more)
    return status, read_rows(out / "findings.csv") if (out / "findings.csv").exists() else []


def cells(rows, *names):
    return [tuple(row[name] for name in names) if names[1:] else row[names[0]] for row in rows]


def text_of(page):
    body = page.read_text(encoding="utf-8").partition("<body>")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def assert_risk_agrees(out):
    risk(out / "findings.csv", again := out.with_name("again.csv"), overwrite=True)
    names = ("lung_rads", "fleischner", *ESTIMATES)
    assert cells(read_rows(again), *names) == cells(read_rows(out / "findings.csv"), *names)


@pytest.fixture
def unaligned(monkeypatch):
    def refuse(*_):
        raise DifferentChestsError("the vessels do not match")

    monkeypatch.setattr(ties, "register", refuse)


@pytest.fixture(scope="module")
def follow_up(tmp_path_factory):
    """The demo's patient, reported by a process that can import nothing that Slicer lacks."""
    folder = tmp_path_factory.mktemp(NAME)
    rows = read_csv(cases := write_follow_up(folder))
    write_csv(cases, [row | {"Forename": NAME, "remark": "born 1931-07-04"} for row in rows])
    words = [cases, "--out", folder / "out"]
    subprocess.run([sys.executable, "-c", WITH_ONLY_WHAT_SLICER_BUNDLES, *words], check=True)
    return folder


def test_nodules_are_followed_and_risk_gives_the_same_answers(follow_up):
    rows, truth = read_rows(follow_up / "out/findings.csv"), follow_up_pair()[1].places_mm
    later = dict(zip(["growing", "stable", "vanished", "new"], rows[3:], strict=True))
    assert cells(later.values(), "nodule_id", "presence", "change", "lobe", "age") == [
        ("N1", "matched", "growing", "RUL", "65"),
        ("N2", "matched", "stable", "LLL", "65"),
        ("N3", "absent", "not found", "RLL", "65"),
        ("N4", "marked", "new", "LUL", "65"),
    ]
    for name, row in later.items():
        assert np.linalg.norm([float(row[f"center_{a}"]) for a in "lps"] - truth[name]) < 3
    assert len(set(cells(rows, "case_id")) - {""}) == len(rows)
    assert all(later["growing"][name] for name in (*ESTIMATES, "image_score"))
    assert_risk_agrees(follow_up / "out")


def test_the_page_leads_with_the_category_and_names_each_result_once(follow_up):
    [page] = (follow_up / "out").glob("*.html")
    text = text_of(page)
    assert re.match(
        r"Lung nodule report: synthetic These scans are synthetic.*?s\. Lung-RADS 4B", text
    )
    assert text.index("Usual next step") < text.index("IMPRESSION") < text.index("N1: ")
    for name in ("Cancer risk", "Brock", "Mayo", "Image score", "Fleischner"):
        assert page.read_text(encoding="utf-8").count(f"<th>{name}</th>") == 3
    assert "right upper lobe (suggested)" in text
    assert text.count("match not confirmed") == 2
    for empty_on in ("2024-03-04", "2025-03-04"):
        assert text.count(f"{empty_on} Empty place, lung") == 1
    for file in (follow_up / "out").iterdir():
        assert not re.search(f"{NAME}|1931-07|nrrd", file.read_text(encoding="utf-8"))


def test_a_row_without_a_mark_is_a_scan_to_look_on_also_from_a_study(follow_up, tmp_path):
    first, *_, last = read_csv(follow_up / "cases.csv")
    bare = {name: last[name] for name in ("patient_id", "scan_date", "image")}
    cases = write_csv(follow_up / "bare.csv", [bare, first])
    status, rows = run(cases, tmp_path / "listed")
    assert (status, cells(rows, "presence", "change")) == (
        0,
        [("marked", ""), ("matched", "growing")],
    )
    nodulekit("extract", cases, "--out", tmp_path / "study")
    assert run(tmp_path / "study", tmp_path / "stored") == (0, [
        row | {"review": other["review"]}
        for row, other in zip(rows, read_rows(tmp_path / "stored/findings.csv"), strict=True)
    ])  # fmt: skip


def test_one_nodule_id_on_two_different_nodules_shows_no_growth(follow_up, tmp_path):
    _, stable, _, new = read_csv(follow_up / "cases.csv")
    cases = write_csv(follow_up / "ids.csv", [row | {"nodule_id": "1"} for row in (stable, new)])
    status, rows = run(cases, tmp_path)
    assert (status, cells(rows, "change")) == (1, ["", "stable", ""])
    assert "same nodule_id" in rows[2]["problem"]
    assert rows[2]["scan_lung_rads"] == ""


@pytest.mark.parametrize(
    ("spoilt", "cause"),
    [
        ({"mask": f"{NAME}.nrrd"}, "the mask"),
        ({"image": f"{NAME}/ct.nrrd"}, "the scan"),
        ({"image": ""}, "image: empty"),
        ({"lobe": "top"}, "lobe cannot be"),
        ({"image": "scan0.nrrd", "mask": "mask0.nrrd"}, "very same voxels"),
    ],
)
def test_a_failed_row_stops_nothing_and_leaves_its_scan_without_a_category(
    tmp_path, unaligned, spoilt, cause
):
    cases = write_cohort(tmp_path, patient_id="PPQ", scan_date=[*YEARS, ""], nodule_id="AAA")
    first, second, third = read_csv(cases)
    status, rows = run(write_csv(cases, [first, second | spoilt, third]), out := tmp_path / "out")
    assert status == 1
    assert [bool(cell) for cell in cells(rows, "scan_lung_rads")] == [True, False, True]
    assert cause in rows[1]["problem"]
    assert files_with(out, NAME, tmp_path.name) == []
    assert text_of(out / rows[0]["report"]).startswith("Lung nodule report: P No Lung-RADS")
    assert_risk_agrees(out)


def test_a_nodule_that_failed_earlier_keeps_the_later_scan_from_looking_clear(tmp_path):
    cases = write_cohort(tmp_path, "ab", patient_id="PP", scan_date=YEARS, mask=["gone.nrrd", ""])
    status, rows = run(cases, tmp_path / "out")
    assert (status, set(cells(rows, "scan_lung_rads"))) == (1, {""})
    assert "No Lung-RADS category" in text_of(tmp_path / "out" / rows[0]["report"])


def test_a_missing_earlier_scan_without_marks_invents_no_nodule(tmp_path):
    rows = read_csv(cases := write_cohort(tmp_path, "ab", patient_id="PP", scan_date=YEARS))
    write_csv(cases, [rows[0] | {"image": "gone.nrrd", "mask": ""}, rows[1]])
    status, rows = run(cases, tmp_path / "out")
    assert (status, cells(rows, "case_id", "nodule_id")) == (1, [("b", "N1"), ("a", "")])
    text = text_of(tmp_path / "out" / rows[0]["report"])
    assert "Lung-RADS 3" in text
    assert "2023-01-10, no nodule could be looked for" in text
    assert "not been compared with the earlier scan" in text


def test_a_scan_that_does_not_register_is_reported_and_not_matched(tmp_path, unaligned):
    cases = write_cohort(tmp_path, "ab", patient_id="PP", scan_date=YEARS, mask=["mask0.nrrd", ""])
    status, [_, later, row] = run(cases, tmp_path / "out")
    assert row["problem"] == "the vessels do not match"
    assert (status, later["presence"], later["scan_lung_rads"]) == (1, "unknown", "")
    assert "the vessels do not match" in text_of(tmp_path / "out" / later["report"])


@pytest.mark.parametrize(
    ("patient_id", "confirmed", "pages", "change"),
    [("P", "yes", 1, "growing"), ("P", "", 1, ""), ("P-unconfirmed", "", 2, ""), ("", "", 2, "")],
)
def test_crops_without_vessels_are_compared_only_for_a_sure_patient_and_a_confirmed_match(
    tmp_path, patient_id, confirmed, pages, change
):
    columns = {"patient_id": [patient_id] * 5, "scan_date": YEARS[:1] * 4 + YEARS[1:]}
    rows = read_csv(cases := write_cohort(tmp_path, "abcde", nodule_id="11111", **columns))
    write_csv(cases, [rows[0] | {"sex": "F"}, rows[4] | {"confirmed_match": confirmed}])
    _, later = run(cases, out := tmp_path / "out")[1]
    assert (len(list(out.glob("*.html"))), later["change"]) == (pages, change)
    assert later["sex"] == ("female" if pages == 1 else "")
    is_doubtful = pages == 1 and not confirmed
    assert (later["presence"] == "doubtful") == is_doubtful
    assert ("write yes under confirmed_match" in text_of(out / later["report"])) == is_doubtful
    for name in ("lung_rads", "scan_lung_rads", "fleischner", "cancer_risk", "image_score"):
        assert bool(later[name]) != is_doubtful
    assert (bool(later["volume_mm3"]), bool(later["doubling_time_days"])) == (True, bool(change))
    assert_risk_agrees(out)
    if is_doubtful:
        write_csv(cases, [rows[0] | {"sex": "F"}, rows[4] | {"confirmed_match": "yes"}])
        assert run(cases, out)[1][1]["change"] == "growing"


@pytest.mark.parametrize(("confirmed", "change"), [("", ""), ("Y", "growing")])
def test_whole_chests_that_do_not_register_are_compared_only_on_the_readers_word(
    tmp_path, unaligned, monkeypatch, confirmed, change
):
    monkeypatch.setattr(location, "NARROWEST_CHEST_MM", 0)
    columns = {"patient_id": "PPPPP", "scan_date": YEARS[:1] * 4 + YEARS[1:], "nodule_id": "11111"}
    rows = read_csv(cases := write_cohort(tmp_path, "abcde", **columns))
    write_csv(cases, [row | {"confirmed_match": confirmed} for row in (rows[0], rows[4])])
    status, [_, *later] = run(cases, out := tmp_path / "out")
    assert (status, later[0]["change"], bool(later[0]["lung_rads"])) == (
        not change,
        change,
        bool(change),
    )
    assert any("same chest" in row["problem"] for row in later) == (not change)
    assert_risk_agrees(out)


@pytest.mark.parametrize(("date", "count"), [("", "1"), (YEARS[0], "3")])
def test_crops_of_one_patient_share_a_page_with_the_highest_category(tmp_path, date, count):
    cases = write_cohort(tmp_path, patient_id="PPP", scan_date=[date] * 3)
    status, rows = run(cases, tmp_path / "out")
    assert (status, cells(rows, "nodule_count", "change")) == (0, [(count, "")] * 3)
    highest = max(cells(rows, "lung_rads"))
    assert min(cells(rows, "lung_rads")) < highest
    assert text_of(tmp_path / "out" / rows[0]["report"]).split()[5] == highest


def test_a_study_gives_its_corrections_and_loads_only_on_its_own_scans(tmp_path):
    cases = write_cohort(
        tmp_path, "abcd", mask=["mask0.nrrd", "mask1.nrrd", "mask2.nrrd", "no.nrrd"]
    )
    nodulekit("extract", cases, "--out", tmp_path / "study")
    study, scan = Study(tmp_path / "study"), ball_scan(3)
    study.correct("a", analyze(scan, ball(2.5), ExtractionSettings(), corrected=True), scan)
    sheet = read_csv(study.folder / "features.csv")
    sheet[1]["nodule_type"] = "non-solid"
    write_csv(study.folder / "features.csv", sheet)
    shutil.copy(tmp_path / "scan1.nrrd", tmp_path / "scan2.nrrd")
    status, (a, b, c, d) = run(study.folder, tmp_path / "out")
    assert (a["outline_source"], float(a["volume_mm3"])) == ("corrected", ball(2.5).array.sum())
    assert (b["nodule_type"], b["lung_rads"], "type" in b["suggested"]) == ("non-solid", "2", False)
    assert (status, c["lung_rads"], d["lung_rads"], d["patient_id"]) == (1, "", "", "p3")
    assert "is not the scan that c was outlined on" in c["problem"]


def test_an_outline_on_no_nodule_has_no_category_until_it_is_accepted(tmp_path):
    cases = write_cohort(tmp_path, "a")
    write_image(ball_scan(0), tmp_path / "scan0.nrrd")
    nodulekit("extract", cases, "--out", tmp_path / "study")
    [row] = run(tmp_path / "study", out := tmp_path / "out")[1]
    assert (
        row["lung_rads"],
        bool(row["long_axis_mm"]),
        "outline cannot be used" in row["lung_rads_rule"],
    ) == (
        "",
        True,
        True,
    )
    assert_risk_agrees(out)
    Study(tmp_path / "study").accept("a")
    [row] = run(tmp_path / "study", out, "--overwrite")[1]
    assert (row["lung_rads"], row["review"]) == ("2", "")


def test_dicom_gives_the_date_and_the_slice_number_also_past_a_gap(tmp_path):
    hu = np.pad(ball_scan(4).array, ((12, 12), (0, 0), (0, 0)), constant_values=-850)
    slices = slices_of(Volume(hu, np.eye(4)))
    for each in slices:
        each.StudyDate, each.PatientName = "20220131", f"{NAME}^Ann"
    save(slices[:38] + slices[40:], tmp_path / "ct")
    row = {"case_id": "a", "image": "ct", "center_l": 10, "center_p": 10, "center_s": 22}
    [row] = run(write_csv(tmp_path / "cases.csv", [row]), tmp_path / "out")[1]
    assert (row["scan_date"], row["slice_number"]) == ("2022-01-31", "21")
    assert "slice 21 of 43" in (text := text_of(tmp_path / "out" / row["report"]))
    assert NAME not in text


def test_dicom_is_written_only_on_request_and_a_scan_without_a_study_costs_nothing(
    tmp_path, capsys
):
    rows = read_csv(cases := write_cohort(tmp_path, "ab"))
    slices = slices_of(ball_scan(3))
    for each in slices:
        each.PatientName = f"{NAME}^Ann"
    save(slices, tmp_path / "ct")
    write_csv(cases, [rows[0] | {"image": "ct"}, rows[1]])
    status, before = run(cases, out := tmp_path / "out")
    assert (status, files_with(out, NAME)) == (0, [])
    for _again in range(2):
        assert run(cases, out, "--dicom") == (1, before)
    folder = out / "dicom" / before[0]["report"].removesuffix(".html")
    assert sorted(files_with(out, NAME)) == [folder / "scan-1.seg.dcm", folder / "scan-1.sr.dcm"]
    assert "p1: no DICOM output" in capsys.readouterr().err


def test_users_text_stays_text(tmp_path):
    typed = '=<script>"&'
    cases = write_cohort(
        tmp_path, "a", **{n: [typed] for n in ("patient_id", "nodule_id", "kernel")}
    )
    [row] = run(cases, out := tmp_path / "out")[1]
    assert (row["patient_id"], row["nodule_id"]) == (typed, typed)
    assert '"=' not in (out / "findings.csv").read_text().replace("'=", "")
    assert "<script" not in (out / row["report"]).read_text(encoding="utf-8")
    assert f"kernel {typed}" in text_of(out / row["report"]).lower()


def test_a_rerun_may_add_and_mend_but_replaces_no_other_result(tmp_path):
    rows, out = read_csv(cases := write_cohort(tmp_path, "ab")), tmp_path / "out"
    assert run(write_csv(cases, [rows[0], rows[1] | {"mask": "no.nrrd"}]), out)[0] == 1
    status, before = run(write_csv(cases, rows), out)
    assert status == 0
    for changed in (rows[:1], [rows[0] | {"nodule_type": "non-solid"}, rows[1]]):
        assert run(write_csv(cases, changed), out) == (2, before)
    assert run(cases, out, "--overwrite")[1] != before
    assert [path.name for path in out.iterdir() if path.is_dir()] == []
    assert run(cases.rename(cases.with_name("findings.csv")), tmp_path, "--overwrite")[0] == 2


def test_a_patient_whose_page_fails_leaves_no_stale_page_and_the_others_go_on(
    tmp_path, monkeypatch
):
    cases, write = write_cohort(tmp_path, "ab"), workflow.write_patient_report
    run(cases, out := tmp_path / "out")
    monkeypatch.setattr(
        workflow,
        "write_patient_report",
        lambda path, *more: write(path, *more) if "p1" in path.name else 1 / 0,
    )
    status, rows = run(cases, out, "--overwrite")
    assert (status, [bool(cell) for cell in cells(rows, "lung_rads")]) == (1, [False, True])
    assert [page.name for page in out.glob("*.html")] == [rows[1]["report"]]


def test_python_takes_and_gives_a_frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = api.report(pd.read_csv(write_cohort(tmp_path, "ab")).assign(patient_id=["007", "008"]))
    assert frame["patient_id"].tolist() == ["007", "008"]
    assert frame["lung_rads"].tolist() == ["3", "3"]
    assert frame["cancer_risk"].between(0, 0.2).all()
    assert list(tmp_path.rglob("*.html")) == []
