"""A patient's scans to a read, on the synthetic pair."""

import datetime
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
from scipy import ndimage

from nodulekit.cohort.tables.csv_files import read_rows, write_rows
from nodulekit.errors import InputError
from nodulekit.imaging.outline import Outline
from nodulekit.phantoms.follow_up import follow_up_pair
from nodulekit.pipeline import ExtractionSettings, analyze
from nodulekit.screening import sentences
from nodulekit.screening.description import Description
from nodulekit.screening.following import Following
from nodulekit.screening.like_with_like import REDRAWN
from nodulekit.screening.location import Chest
from nodulekit.screening.lung_rads import lung_rads
from nodulekit.screening.matching import UNSURE_MATCH, UNSURE_NOT_FOUND
from nodulekit.screening.patient import Exam, Finding, Patient, Presence
from nodulekit.screening.reading import UNCOMPARED, UNDATED, facts_at, read_patient
from nodulekit.segmentation.faults import Fault
from nodulekit.workflows.risk import risk


@cache
def outlined(visit, name):
    phantom = follow_up_pair()[visit]
    return analyze(phantom.scan, phantom.marks[name])


@cache
def chest(visit):
    return Chest.of(follow_up_pair()[visit].scan)


def exam(visit, *names, **changes):
    """A name such as "stable=A" also gives the nodule's id."""
    phantom, parts = follow_up_pair()[visit], [name.partition("=") for name in names]
    findings = [Finding(outlined(visit, name), given, name) for name, _, given in parts]
    made = replace(Exam(phantom.scan, phantom.date, phantom.acquisition, findings), **changes)
    made.chest = chest(visit)  # So that the two scans are mapped and aligned only once.
    return made


def followed(*exams):
    return read_patient(Following(Patient("P", list(exams)), ExtractionSettings()).run())


def assert_risk_agrees(read, folder):
    rows = [each.cells() | {"patient_id": "P"} for each in read.readings]
    names = list(dict.fromkeys(name for row in rows for name in row))
    write_rows(folder / "in.csv", names, ([row.get(n, "") for n in names] for row in rows))
    risk(folder / "in.csv", folder / "out.csv")
    for ours, again in zip(rows, read_rows(folder / "out.csv"), strict=True):
        for name in ("lung_rads", "fleischner", "cancer_risk", "diameter_growth_mm"):
            assert again[name] == ours[name], name


@pytest.fixture(scope="module")
def read():
    return followed(exam(1, "new", "stable"), exam(0, "growing", "stable", "vanished"))


def test_each_nodule_is_followed_to_its_place_with_its_change_and_category(read):
    later, truth = read.on(read.patient.exams[1]), follow_up_pair()[1].places_mm
    said = {}
    for reading in later:
        [name] = (n for n in truth if np.linalg.norm(truth[n] - reading.finding.center_mm) < 3)
        row = reading.cells()
        said[name] = tuple(row[n] for n in ("nodule_id", "presence", "change", "lobe"))
    assert said == {
        "growing": ("N1", "matched", "growing", "RUL"),
        "stable": ("N2", "marked", "stable", "LLL"),
        "vanished": ("N3", "absent", "not found", "RLL"),
        "new": ("N4", "marked", "new", "LUL"),
    }
    assert read.lung_rads(read.patient.exams[1]).category == "4B"
    baseline, stable = (each.judgement.lung_rads.category for each in read.of("N2"))
    assert (baseline, stable) in [("3", "2"), ("4A", "3")]
    assert [each.change for each in read.on(read.patient.exams[0])] == [""] * 3


def test_only_a_growing_nodule_has_a_doubling_time_and_a_new_one_its_earlier_place(read):
    days = {r.finding.nodule_id: r.cells()["doubling_time_days"] for r in read.readings[3:]}
    assert float(days.pop("N1")) == pytest.approx(365 / np.log2((11.5 / 8) ** 3), rel=0.2)
    assert set(days.values()) == {""}
    [new] = read.of("N4")
    assert np.linalg.norm(new.earlier.center_mm - follow_up_pair()[0].places_mm["new"]) < 3


def test_a_given_id_spreads_and_two_given_ids_are_never_joined():
    read = followed(exam(0, "growing", "stable=A"), exam(1, "growing=G", "stable=B"))
    assert [each.change for each in read.of("G")] == ["", "growing"]
    assert [each.finding.presence for each in read.of("A")] == [Presence.MARKED, Presence.UNKNOWN]
    assert [each.change for each in read.of("B")] == [""]


@pytest.mark.parametrize(("name", "change"), [("stable", "stable"), ("growing", "growing")])
def test_a_generous_given_outline_neither_fakes_nor_hides_a_change(name, change, tmp_path):
    first = exam(0, f"{name}=A")
    outline = outlined(0, name).outline.with_scan(first.scan, 3)[1]
    wider = Outline(ndimage.binary_dilation(outline.array), outline.ijk_to_lps)
    first.findings[0].nodule = analyze(first.scan, wider)
    read = read_patient(Patient("P", [first, exam(1, f"{name}=A")]))
    later = read.readings[1]
    assert_risk_agrees(read, tmp_path)
    assert (later.change, later.caveat) == (change, REDRAWN)
    assert (later.description.diameter_growth_mm > 1.5) == (change == "growing")
    assert (later.judgement.lung_rads.category == "4B") == (change == "growing")


@pytest.mark.parametrize(("visit", "changes"), [(0, ["", "uncertain"]), (1, ["", ""])])
def test_nothing_rests_on_a_doubtful_match(visit, changes, tmp_path):
    exams = [exam(0, "stable=A"), exam(1, "stable=A")]
    [match] = exams[visit].findings
    match.presence, match.note = Presence.MATCHED, UNSURE_MATCH
    read = read_patient(Patient("P", exams))
    assert [each.change for each in read.readings] == changes
    later = read.readings[1].cells()
    assert (later["lung_rads"], later["cancer_risk"], later["fleischner"]) == ("", "", "")
    assert (read.lung_rads(exams[1]).category, read.readings[1].growth) == ("", None)
    assert read.readings[visit].cells()["presence"] == "doubtful"
    assert_risk_agrees(read, tmp_path)


def test_a_nodule_is_not_followed_from_a_doubtful_match():
    first = exam(0, "stable=A")
    first.findings[0].presence, first.findings[0].note = Presence.MATCHED, UNSURE_MATCH
    assert followed(first, exam(1)).patient.exams[1].findings == []


def test_a_large_nodule_keeps_its_category_whether_it_is_new_or_not():
    assert lung_rads(Description(16, 16, nodule_type="solid", change="uncertain")).category == "4B"


def test_a_nodule_that_was_not_looked_for_is_neither_new_nor_gone():
    read = read_patient(Patient("P", [exam(0, "vanished"), exam(1, "new")]))
    unseen, unmatched = read.on(read.patient.exams[1])
    assert (unseen.change, unmatched.change, unmatched.caveat) == ("", "", UNCOMPARED)
    assert read.lung_rads(read.patient.exams[1]).category == ""


def year(number, *names, absent=None):
    """A scan of the first visit's chest. With `absent`, that note is all that it has of A."""
    scan = exam(number % 2 if "growing=A" in names else 0, *names)
    scan.date = datetime.date(2020 + number, 1, 1)
    if absent is not None:
        place_mm = follow_up_pair()[0].places_mm["stable"]
        scan.findings.append(Finding(None, "A", "", Presence.ABSENT, {}, place_mm, note=absent))
    return scan


@pytest.mark.parametrize(("name", "change"), [("stable=A", "new"), ("growing=A", "growing")])
def test_a_nodule_that_goes_and_returns_is_never_stable(name, change):
    read = read_patient(Patient("P", [year(0, name), year(1, absent=""), year(3, name)]))
    assert [each.change for each in read.readings] == ["", "not found", change]
    assert "not found on 2021-01-01" in read.readings[2].caveat


def test_an_unsure_absence_says_so():
    unsure = partial(year, absent=UNSURE_NOT_FOUND)
    read = read_patient(Patient("P", [unsure(0), year(1, "stable=A"), unsure(2)]))
    assert [each.change for each in read.readings] == ["new", "not found"]
    assert all("told from a vessel" in sentences.change(each) for each in read.readings)


def test_a_cut_nodule_has_no_category_though_confirmed_and_its_absence_is_not_new():
    first = year(0, "stable=A")
    [finding] = first.findings
    finding.nodule = replace(finding.nodule, faults=(Fault.CUT,))
    finding.cells = {"confirmed_nodule": "yes"}
    read = read_patient(Patient("P", [first, year(1, absent=""), year(2, absent="")]))
    assert read.lung_rads(first).category == ""
    assert [each.change for each in read.readings] == ["", "not found", "not found"]


def test_scans_without_dates_are_not_compared():
    read = read_patient(Patient("P", [exam(0, "growing=A"), exam(1, "growing=A", date=None)]))
    assert [(each.change, each.caveat) for each in read.readings] == [("", UNDATED)] * 2


def test_the_readers_words_count_before_ours():
    first, second = exam(0, "stable=A"), exam(1, "stable=A")
    first.findings[0].cells = {"lobe": "lingula", "nodule_type": "ground glass"}
    before, after = read_patient(Patient("P", [first, second])).readings
    assert (before.description.lobe, after.description.lobe) == ("LUL", "LUL")
    assert (before.judgement.lung_rads.category, before.is_suggested("lobe")) == ("2", False)
    assert after.is_suggested("nodule_type")


@pytest.mark.parametrize("confirmed", ["", "yes"])
def test_what_may_be_no_nodule_gets_no_category_or_risk(confirmed):
    nodule, scan = outlined(0, "stable"), exam(0)
    doubted = replace(
        nodule, segmentation=replace(nodule.segmentation, review=(Fault.DOUBTFUL.flag,))
    )
    scan.findings.append(Finding(doubted, cells={"confirmed_nodule": confirmed}))
    [row] = (each.cells() for each in read_patient(Patient("P", [scan])).readings)
    assert bool(row["lung_rads"]) == bool(row["cancer_risk"]) == bool(confirmed)


@pytest.mark.parametrize(
    ("pattern", "said", "is_negative"),
    [
        ("diffuse", "", True),
        ("diffuse", "no", False),
        ("central", "", False),
        ("central", "yes", True),
    ],
)
def test_only_calcium_throughout_clears_a_nodule_without_the_reader(pattern, said, is_negative):
    scan = exam(0, "stable")
    [finding] = scan.findings
    findings = replace(finding.nodule.findings, calcification_pattern=pattern)
    finding.nodule = replace(finding.nodule, findings=findings)
    finding.cells = {"benign_calcification": said}
    assert (read_patient(Patient("P", [scan])).lung_rads(scan).category == "1") == is_negative


def test_facts_hold_for_every_scan_and_the_age_moves():
    first = exam(0, cells={"age": "61", "sex": "F", "smoking": "current"})
    second = exam(1, cells={"smoking": "former"}, date=first.date + datetime.timedelta(730))
    facts = facts_at(Patient("P", [first, second]), second)
    assert (facts.age, facts.sex, facts.smoking) == (63, "female", "former")


def test_one_id_for_two_nodules_of_a_scan_is_refused():
    with pytest.raises(InputError, match="two nodules on one scan have the nodule_id A"):
        read_patient(Patient("P", [exam(0, "stable=A", "growing=A")]))
