import math
import re
from dataclasses import replace

import numpy as np
import pytest

from nodulekit.features.anchored_names import BENIGN_CALCIUM, SPICULATION, STEADY_FEATURES
from nodulekit.features.findings.findings import find
from nodulekit.imaging.box import Box
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.point import Point
from nodulekit.imaging.simulation import SimulatedProtocol, interpolated, with_calcium
from nodulekit.imaging.volume import Volume
from nodulekit.models.model import Model
from nodulekit.models.reasons import SHOWN_COLUMNS, reasons
from nodulekit.phantoms.scan import make_phantom
from nodulekit.phantoms.settings import PhantomSettings
from nodulekit.pipeline import assess
from nodulekit.segmentation.measurements import measure
from nodulekit.segmentation.segment import segment
from Tools.ready_model.nodules import scan_and_outline


def ellipsoid(diameters_mm, hu=30, spacing_mm=(0.7, 0.7, 1.0), reach_mm=20):
    """In plain lung, with its centre at the origin."""
    half = np.ceil(reach_mm / np.array(spacing_mm)).astype(int)
    grid = Volume.axial(np.empty(2 * half[::-1] + 1), spacing_mm, -half * spacing_mm)
    places = grid.to_lps(np.indices(grid.array.shape)[::-1].transpose(1, 2, 3, 0))
    inside = ((2 * places / diameters_mm) ** 2).sum(axis=-1) <= 1
    scan = SimulatedProtocol(blur_mm=0.4).apply(replace(grid, array=np.where(inside, hu, -850)))
    return scan, Outline(inside, grid.ijk_to_lps)


def score(scan, region):
    return assess(scan, region).prediction.score


@pytest.mark.parametrize(
    ("balls", "pattern"),
    [
        ([], "none"),
        ([((0, 0, 0), 13)], "diffuse"),
        ([((0, 0, 0), 6)], "central"),
        ([((4.2, 0, 0), 2.5)], "eccentric"),
        ([((0, 0, 4.2), 4.5)], "eccentric"),
        ([((4.2, 0, 0), 4), ((-4.2, 0, 0), 4)], "eccentric"),
        ([((0, 0, 0), 2.2)], "indeterminate"),
    ],
)
def test_only_a_benign_pattern_of_calcium_lowers_the_score(balls, pattern):
    plain, outline = ellipsoid(14)
    scan = plain
    for center_mm, diameter_mm in balls:
        scan = with_calcium(scan, center_mm, diameter_mm, 1000)
    result = assess(scan, outline)
    assert result.nodule.findings.calcification_pattern == pattern
    if pattern in ("diffuse", "central"):
        assert result.prediction.word == "lower suspicion"
        assert result.prediction.reasons[0].startswith(f"{pattern.title()} calcification lowers")
    else:
        assert result.prediction.score == pytest.approx(score(plain, outline), abs=0.02)
        assert not any("calci" in reason for reason in result.prediction.reasons)


@pytest.mark.parametrize("mark", [Box(np.zeros(3), np.full(3, 10.0)), Point(np.zeros(3))])
@pytest.mark.parametrize("hu", [-650, -550])
def test_a_speck_does_not_shrink_the_outline_of_faint_ground_glass(mark, hu):
    plain, _ = ellipsoid(7.5, hu)
    usual, other = (
        segment(scan, mark).outline for scan in (plain, with_calcium(plain, (2.6, 0, 0), 3, 1100))
    )
    assert other.array.sum() == pytest.approx(usual.array.sum(), rel=0.12)


def test_the_blur_round_a_small_calcified_nodule_is_not_taken_for_ground_glass():
    sharp, truth = ellipsoid(4, 900)
    found = segment(SimulatedProtocol(blur_mm=1.0).apply(sharp), Point(np.zeros(3))).outline
    assert found.array.sum() < 2.2 * truth.array.sum()


def test_contrast_is_not_taken_for_calcium(real_data):
    enhanced = assess(*scan_and_outline(real_data / "lidc", "LIDC-IDRI-0011_R_10.nii.gz"))
    assert enhanced.nodule.measurements.core_hu > 200
    assert enhanced.nodule.findings.calcification_pattern == "none"
    assert enhanced.prediction.word == "higher suspicion"


def test_a_vessel_through_ground_glass_is_no_solid_part():
    scan, outline = ellipsoid(18, hu=-650)
    vessel = scan
    for x_mm in range(-9, 10):
        vessel = with_calcium(vessel, (x_mm, 3, 0), 1.8, 30)
    assert measure(vessel, outline).nodule_type == "non-solid"
    with_core = measure(with_calcium(scan, (2, 0, 0), 6, 30), outline)
    assert (with_core.nodule_type, round(with_core.solid_size_mm)) == ("part-solid", 6)


def test_a_change_of_protocol_moves_the_score_little():
    made = make_phantom(PhantomSettings(diameter_mm=7, seed=3))
    changed = [interpolated(made.scan, 1.0)] + [
        SimulatedProtocol(**change).apply(made.scan)
        for change in ({"blur_mm": 0.7}, {"sharpening": 1.2}, {"noise_hu": 50})
    ]
    usual = score(made.scan, made.box)
    assert 0.1 < usual < 0.9  # Where the score is steepest.
    assert [score(scan, made.box) for scan in changed] == pytest.approx([usual] * 4, abs=0.1)


def test_real_nodules_get_their_readers_margin(real_data):
    # Each is of a held-out patient, and its readers agree.
    cases = {"LIDC-IDRI-0001_R_1": "spiculated", "LIDC-IDRI-0003_R_4": "smooth"}
    for case_id, margin in cases.items():
        assert find(*scan_and_outline(real_data / "lidc", f"{case_id}.nii.gz"))[0].margin == margin


@pytest.mark.parametrize(
    ("kind", "touches"), [("wall-attached", True), ("vessel-attached", False), ("solid", False)]
)
def test_pleural_contact_is_with_the_wall_and_not_with_a_vessel(kind, touches):
    made = make_phantom(PhantomSettings(kind, 10))
    assert find(made.scan, made.outline)[0].pleural_contact is touches


def test_findings_cannot_tell_where_the_scan_ends_along_z():
    scan, outline = ellipsoid((9, 12, 22))
    tight, _ = outline.with_scan(scan, np.array([99, 99, 0]))
    assert find(tight, outline) == find(scan, outline)


def test_an_outline_without_surroundings_gets_no_estimates():
    scan = Volume.axial(np.zeros((3, 5, 5)))
    findings, values = find(scan, Outline(np.ones((3, 5, 5)), scan.ijk_to_lps))
    assert findings.margin == ""
    assert list(values) == list(STEADY_FEATURES)
    assert [name for name, value in values.items() if not math.isnan(value)] == [BENIGN_CALCIUM]


@pytest.mark.parametrize("diameters_mm", [(5, 5, 12), (5, 12, 5)])
def test_the_longest_diameter_is_the_same_upright_and_lying(diameters_mm):
    measured = measure(*ellipsoid(diameters_mm, spacing_mm=(0.5, 0.5, 0.5), reach_mm=8))
    assert measured.longest_diameter_mm == pytest.approx(12, abs=0.6)
    assert measured.core_hu == pytest.approx(30, abs=10)


def test_core_density_is_that_of_a_cavitys_wall():
    scan, outline = ellipsoid(24)
    hollow = replace(scan, array=np.where(ellipsoid(14)[1].array, -980, scan.array))
    assert measure(hollow, outline).core_hu == pytest.approx(30, abs=10)


@pytest.mark.parametrize(("diameter_mm", "ending"), [(28, "solid"), (33, "solid mass")])
def test_over_30_mm_it_is_a_mass(diameter_mm, ending):
    result = assess(*ellipsoid(diameter_mm, spacing_mm=(1, 1, 2)))
    assert result.facts()["Size"].endswith(ending)


@pytest.mark.parametrize("model", ["ready-1", "ready-2"])
def test_every_number_in_a_reason_on_size_stands_among_the_facts(model):
    result = assess(*ellipsoid((22, 12, 30)), Model.load(model))
    [reason] = (each for each in result.prediction.reasons if each.startswith("Size"))
    facts = result.nodule.facts()
    numbers = [re.findall(r"\d[\d.,]*", text) for text in (reason, facts["Size"] + facts["Volume"])]
    assert numbers[0] == numbers[1]


@pytest.mark.parametrize(
    ("rating", "push", "said"),
    [
        (3.2, 1, ("Spiculation raises the score: it is estimated at 3.2 of 5",)),
        (1.6, 1, ()),
        (1.1, -1, ("Lack of spiculation lowers the score: it is estimated at 1.1 of 5",)),
    ],
)
def test_a_finding_is_named_only_if_it_is_there(rating, push, said):
    numbers = np.array([[push], [rating], [1.4]])
    assert reasons([SPICULATION], *numbers, dict.fromkeys(SHOWN_COLUMNS, "")) == said
