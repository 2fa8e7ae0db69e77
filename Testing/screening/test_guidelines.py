"""Every boundary of Lung-RADS v2022 and of Fleischner 2017."""

import datetime
import random

import pytest

from nodulekit.screening.description import Description, PatientFacts
from nodulekit.screening.fleischner import NO_FOLLOW_UP, WORK_UP, fleischner
from nodulekit.screening.history import with_history
from nodulekit.screening.lung_rads import lung_rads, scan_lung_rads

SOLID, PART, GLASS = "solid", "part-solid", "non-solid"
LOW_RISK = PatientFacts(60, "male", False, False, "never", False)
HIGH_RISK = PatientFacts(smoking="former")


def nodule(kind, size_mm, solid_mm=None, **more):
    return Description(size_mm, size_mm, solid_mm, kind, **more)


def course(*scans):
    """The categories of one nodule, from (day, description) pairs."""
    dated = [(datetime.date(2020, 1, 1) + datetime.timedelta(day), each) for day, each in scans]
    return " ".join(lung_rads(each).category or "-" for each in with_history(dated))


@pytest.mark.parametrize(
    ("kind", "change", "limit_mm", "below", "at"),
    [
        (SOLID, "", 6, "2", "3"),
        (SOLID, "", 8, "3", "4A"),
        (SOLID, "", 15, "4A", "4B"),
        (SOLID, "", 30.1, "4B", "4B"),
        (SOLID, "new", 4, "2", "3"),
        (SOLID, "new", 6, "3", "4A"),
        (SOLID, "new", 8, "4A", "4B"),
        (SOLID, "growing", 4, "4A", "4A"),
        (SOLID, "growing", 8, "4A", "4B"),
        (SOLID, "stable", 6, "2", "2"),
        (SOLID, "stable", 8, "2", "3"),
        (SOLID, "stable", 15, "3", "4B"),
        (SOLID, "shrinking", 8, "2", "3"),
        (PART, "", 6, "2", "3"),
        (PART, "new", 6, "3", "4A"),
        (PART, "growing", 6, "4A", "4A"),
        (PART, "stable", 6, "2", "2"),
        (GLASS, "", 30, "2", "3"),
        (GLASS, "new", 30, "2", "3"),
        (GLASS, "growing", 30, "2", "3"),
        (GLASS, "stable", 30, "2", "2"),
    ],
)
def test_lung_rads_by_mean_diameter(kind, change, limit_mm, below, at):
    sizes_mm = (limit_mm - 0.1, limit_mm - 0.051, limit_mm - 0.05, limit_mm)
    found = [lung_rads(nodule(kind, mm, 3, change=change)).category for mm in sizes_mm]
    assert found == [below, below, at, at]


@pytest.mark.parametrize(
    ("change", "limit_mm", "below", "at"),
    [
        ("", 6, "3", "4A"),
        ("", 8, "4A", "4B"),
        ("new", 4, "4A", "4B"),
        ("growing", 4, "4A", "4B"),
        ("stable", 6, "2", "3"),
        ("stable", 8, "3", "4B"),
    ],
)
def test_lung_rads_by_solid_part(change, limit_mm, below, at):
    found = [lung_rads(nodule(PART, 20, limit_mm - less, change=change)) for less in (0.1, 0)]
    assert [each.category for each in found] == [below, at]


def test_the_size_is_the_mean_of_both_axes_in_either_order():
    assert lung_rads(Description(9.9, 5.9, None, SOLID)).category == "3"
    assert lung_rads(Description(5.9, 10.0, None, SOLID)).category == "4A"
    alone = lung_rads(Description(8, None, None, SOLID))
    assert (alone.category, "long axis stands in" in alone.rule) == ("4A", True)


@pytest.mark.parametrize(
    ("kind", "size_mm", "more", "category"),
    [
        (SOLID, 9.9, {}, "2"),
        (SOLID, 10, {}, "4A"),
        (SOLID, 9.9, {"change": "new"}, "2"),
        (SOLID, 10, {"change": "new"}, "4B"),
        (SOLID, 9.9, {"change": "stable"}, "2"),
        (SOLID, 7, {"change": "growing"}, "4A"),
        (SOLID, 9, {"margin": "spiculated"}, "4A"),
        (PART, 9, {}, "3"),
    ],
)
def test_juxtapleural_nodules(kind, size_mm, more, category):
    assert lung_rads(nodule(kind, size_mm, 3, juxtapleural=True, **more)).category == category


def test_benign_calcium_is_category_1_at_any_size():
    assert lung_rads(nodule(SOLID, 25, benign_calcification=True)).category == "1"


def test_an_unknown_input_gives_a_category_only_where_it_cannot_matter():
    assert lung_rads(nodule("", 5.9)).category == lung_rads(nodule(PART, 5.9)).category == "2"
    for unknown, column, least in [
        (nodule("", 6), "nodule_type", "2"),
        (nodule(PART, 12), "solid_size_mm", "3"),
        (nodule(PART, 12, 0), "solid_size_mm", "3"),
        (nodule(SOLID, None), "long_axis_mm", "2"),
    ]:
        result = lung_rads(unknown)
        assert (result.category, result.at_least, column in result.rule) == ("", least, True)


@pytest.mark.parametrize(
    ("sizes_by_day", "categories"),
    [
        ({0: 4.0, 365: 5.5}, "2 2"),
        ({0: 4.0, 365: 5.6}, "2 4A"),
        ({0: 2.9, 365: 4.4}, "2 2"),
        ({0: 6.3, 365: 7.9}, "3 4A"),
        ({0: 6.4, 365: 8.0}, "3 4B"),
        ({0: 5.8, 365: 6.0}, "2 3"),
        ({0: 7.5, 180: 8.0}, "3 4A"),
        ({0: 7, 149: 7}, "3 3"),
        ({0: 7, 150: 7}, "3 2"),
        ({0: 7, 90: 7, 180: 7}, "3 3 2"),
        ({0: 10, 74: 10}, "4A 4A"),
        ({0: 10, 75: 10}, "4A 3"),
        ({0: 10, 90: 10, 180: 10, 270: 10, 635: 10}, "4A 3 3 2 2"),
        ({0: 10, 90: 5}, "4A 3"),
        ({0: 20, 365: 20, 730: 12}, "4B 4B 4B"),
        ({0: 4, 365: 6, 455: 6, 635: 6}, "2 4A 3 2"),
        ({0: 4, 365: 4.8, 730: 5.5}, "2 2 2"),
        ({0: 4, 365: 4.8, 730: 5.6}, "2 2 4B"),
        ({0: 3, 365: 4, 730: 4, 1095: 5}, "2 2 2 4B"),
        ({0: 4, 365: 5, 730: 3.9, 1095: 5}, "2 2 2 2"),
        ({0: 4, 180: 4.8, 360: 5.6, 450: 5.6}, "2 2 4A 3"),
    ],
)
def test_a_solid_nodule_over_time(sizes_by_day, categories):
    scans = [(day, nodule(SOLID, size_mm)) for day, size_mm in sizes_by_day.items()]
    assert course(*scans) == categories
    assert course(*scans[::-1]).split()[::-1] == categories.split()


@pytest.mark.parametrize(
    ("earlier", "later", "categories"),
    [
        (nodule(SOLID, 6.2), nodule(SOLID, 7.2, change="growing"), "3 3"),
        (nodule(SOLID, 9), nodule(SOLID, 11, change="stable"), "4A 4A"),
        (nodule(SOLID, 5, change="new"), nodule(SOLID, 5, change="stable"), "3 2"),
        (nodule(SOLID, 9, change="new"), nodule(SOLID, 9, change="stable"), "4B 4B"),
        (nodule(SOLID, 9), Description(change="not found"), "4A -"),
        (Description(change="not found"), nodule(SOLID, 6), "- 4A"),
        (nodule(SOLID, 20, benign_calcification=True), nodule(SOLID, 20), "1 4B"),
        (nodule(GLASS, 12), nodule(PART, 12, 3.9, change="stable"), "2 4A"),
        (nodule(GLASS, 12), nodule(PART, 12, 4.0, change="stable"), "2 4B"),
        (nodule(GLASS, 12), nodule(GLASS, 20, change="growing"), "2 2"),
        (nodule(GLASS, 32), nodule(GLASS, 33), "3 2"),
        (nodule(GLASS, 29.5), nodule(GLASS, 30), "2 3"),
        (nodule(GLASS, 9), nodule(SOLID, 9, change="stable"), "2 4A"),
        (nodule(GLASS, 9), nodule(SOLID, 9, change="growing"), "2 4B"),
        (nodule(PART, 12, 3), nodule(PART, 12, 4.5), "3 2"),
        (nodule(PART, 12, 3), nodule(PART, 12, 4.6), "3 4B"),
        (nodule(PART, 12, 5.5), nodule(PART, 12, 6), "3 4A"),
        (nodule(PART, 12, 3), nodule(PART, 15, 3, change="growing"), "3 3"),
    ],
)
def test_two_scans_a_year_apart(earlier, later, categories):
    assert course((0, earlier), (365, later)) == categories


def test_slow_growth_is_4b_unless_the_nodule_is_non_solid():
    for kind, categories in ((PART, "3 2 4B"), (GLASS, "2 2 2")):
        assert course(*((365 * n, nodule(kind, 10 + n, 3)) for n in range(3))) == categories


def test_scans_of_one_day_are_not_compared():
    assert course((0, nodule(SOLID, 5)), (0, nodule(SOLID, 7))) == "2 3"


def test_lung_rads_takes_a_solid_parts_mean_diameter_and_fleischner_its_long_axis():
    narrow = nodule(PART, 15, 9, solid_short_axis_mm=2.8)
    assert (lung_rads(narrow).category, lung_rads(nodule(PART, 15, 9)).category) == ("3", "4B")
    assert fleischner(narrow, LOW_RISK) == fleischner(nodule(PART, 15, 9), LOW_RISK)
    wider = nodule(PART, 15, 9, solid_short_axis_mm=6.2)
    assert course((0, narrow), (200, wider)) == "3 4B"
    # A mean against an earlier long axis would hide this growth.
    assert course((0, nodule(PART, 15, 5)), (200, narrow)) == "3 4B"


def test_a_larger_solid_nodule_never_has_a_lower_category():
    chance = random.Random(0)
    for _ in range(300):
        earlier, day = nodule(SOLID, chance.uniform(3, 18)), chance.randint(30, 800)
        change = chance.choice(["", "stable", "growing"])
        later = [
            nodule(SOLID, mm, change=change) for mm in sorted(chance.uniform(3, 18) for _ in "abcd")
        ]
        categories = [course((0, earlier), (day, each)).split()[1] for each in later]
        assert categories == sorted(categories)


def test_a_scan_has_the_highest_category_of_its_nodules():
    small, large, mass, vague = (
        lung_rads(nodule(*each)) for each in ((SOLID, 4), (SOLID, 9), (SOLID, 40), (PART, 12))
    )
    gone = lung_rads(Description(change="not found"))
    assert scan_lung_rads([small, large, small]) == large
    assert scan_lung_rads([vague, mass]) == mass
    assert scan_lung_rads([]).category == "1"
    unsure = scan_lung_rads([vague, large])
    assert (unsure.category, unsure.at_least) == ("", "4A")
    assert scan_lung_rads([gone, small]).category == "2"
    assert "not found has gone" in scan_lung_rads([gone]).rule
    assert "3 months" in large.next_step


@pytest.mark.parametrize(
    ("described", "at_low_risk", "at_high_risk"),
    [
        (nodule(SOLID, 5.4), NO_FOLLOW_UP, "CT at 12 months is optional"),
        (nodule(SOLID, 5.5), "6 to 12 months, then consider CT at 18", "6 to 12 months, then CT"),
        (nodule(SOLID, 8.4), "6 to 12 months, then consider CT at 18", "6 to 12 months, then CT"),
        (nodule(SOLID, 8.5), "CT at 3 months, PET/CT", None),
        (nodule(SOLID, 30.4), "CT at 3 months, PET/CT", None),
        (nodule(SOLID, 5.4, nodule_count=2), NO_FOLLOW_UP, "CT at 12 months is optional"),
        (nodule(SOLID, 5.5, nodule_count=2), "3 to 6 months, then consider", "6 months, then CT"),
        (nodule(SOLID, 8.5, nodule_count=2), "3 to 6 months, then consider", "6 months, then CT"),
        (nodule(SOLID, 7, juxtapleural=True), NO_FOLLOW_UP, None),
        (nodule(SOLID, 20, benign_calcification=True), NO_FOLLOW_UP, None),
        (nodule(GLASS, 5.4), NO_FOLLOW_UP, None),
        (nodule(GLASS, 5.5), "6 to 12 months. If it persists, CT every 2 years", None),
        (nodule(GLASS, 5.4, nodule_count=2), "consider CT at 2 and 4 years", None),
        (nodule(GLASS, 5.5, nodule_count=2), "3 to 6 months. If it persists", None),
        (nodule(PART, 5.4, 3), NO_FOLLOW_UP, None),
        (nodule(PART, 5.5, 3), "CT every year for 5 years", None),
        (nodule(PART, 15, 5.4), "CT every year for 5 years", None),
        (nodule(PART, 15, 5.5), "highly suspicious", None),
        (nodule(PART, 15, 8.4), "highly suspicious", None),
        (nodule(PART, 15, 8.5), WORK_UP, None),
        (nodule(PART, 15, 6, change="stable"), WORK_UP, None),
        (nodule(PART, 15, 4, change="stable", solid_growth_mm=2), WORK_UP, None),
        (nodule(PART, 15, 4, change="stable", solid_growth_mm=1.9), "CT every year", None),
        (nodule(SOLID, 8, change="growing", diameter_growth_mm=2), WORK_UP, None),
        (nodule(SOLID, 8, change="growing", diameter_growth_mm=1.9), "6 to 12 months", None),
        (nodule(SOLID, 8, change="stable", days_stable=544), "CT at 18 to 24 months from", None),
        (nodule(SOLID, 8, change="stable", days_stable=545), NO_FOLLOW_UP, None),
        (nodule(GLASS, 8, change="stable", days_stable=1799), "every 2 years", None),
        (nodule(GLASS, 8, change="stable", days_stable=1800), NO_FOLLOW_UP, None),
    ],
)
def test_fleischner(described, at_low_risk, at_high_risk):
    assert at_low_risk in fleischner(described, LOW_RISK).advice
    assert (at_high_risk or at_low_risk) in fleischner(described, HIGH_RISK).advice


def test_fleischner_gives_both_answers_if_the_risk_is_unknown():
    advice = fleischner(nodule(SOLID, 4), PatientFacts(smoking="never")).advice
    assert "at low risk" in advice
    assert "At high risk" in advice


@pytest.mark.parametrize(
    ("described", "facts", "reason"),
    [
        (nodule(SOLID, 7), PatientFacts(age=34), "under 35"),
        (nodule(SOLID, 7), PatientFacts(prior_cancer=True), "known cancer"),
        (nodule(SOLID, 30.5), LOW_RISK, "mass"),
        (nodule("", 7), LOW_RISK, "nodule_type"),
        (nodule(SOLID, 7, change="not found"), LOW_RISK, "not found"),
    ],
)
def test_where_fleischner_does_not_apply(described, facts, reason):
    result = fleischner(described, facts)
    assert (result.advice, reason in result.rule) == ("", True)
    assert fleischner(nodule(SOLID, 7), PatientFacts(age=35)).advice
