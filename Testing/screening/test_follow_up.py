import functools
from dataclasses import replace

import numpy as np
import pytest

from nodulekit.imaging.outline import Outline
from nodulekit.imaging.point import Point
from nodulekit.imaging.scan import read_scan
from nodulekit.imaging.simulation import SimulatedProtocol
from nodulekit.imaging.volume import Volume
from nodulekit.phantoms.anatomy import NoduleShape, Vessel, filled
from nodulekit.phantoms.follow_up import follow_up_pair
from nodulekit.phantoms.grafts import Graft
from nodulekit.phantoms.later import Visit, later_scan
from nodulekit.phantoms.scan import make_phantom
from nodulekit.phantoms.settings import PhantomSettings
from nodulekit.screening.location import Chest, Location
from nodulekit.screening.matching import find_again, pair_up
from nodulekit.screening.registration import DifferentChestsError, OutsideScanError, register
from nodulekit.screening.sampling import correlation, peak
from nodulekit.screening.warp import Warp
from nodulekit.segmentation.regions import center_and_radius_mm
from nodulekit.segmentation.segment import segment

NOISY = SimulatedProtocol(noise_hu=20)


@pytest.fixture(scope="module")
def earlier():
    return follow_up_pair()[0]


@pytest.fixture(scope="module")
def later():
    return follow_up_pair()[1]


@pytest.fixture(scope="module")
def registration(earlier, later):
    return register(earlier.scan, later.scan)


@functools.cache
def outline_of(phantom, name):
    return segment(phantom.scan, phantom.marks[name]).outline


@functools.cache
def touching(kind):
    return make_phantom(PhantomSettings(kind, 9.0, seed=3))


def off_mm(scan, mark, place_mm):
    return np.linalg.norm(center_and_radius_mm(segment(scan, mark).outline)[0] - place_mm)


def between(scan, low_mm, high_mm):
    return scan.crop(*scan.voxels_round(np.array([low_mm, high_mm], dtype=float), "part"))


def stored_otherwise(scan):
    """Coronal slices, with the head-to-foot axis flipped."""
    matrix = scan.matrix_from((0, 0, scan.size[2] - 1))[:, [0, 2, 1, 3]] * (1, -1, 1, 1)
    return Volume(scan.array[::-1].transpose(1, 0, 2), matrix)


def test_side_lobe_and_slice_do_not_depend_on_how_the_scan_is_stored(earlier):
    for scan in (earlier.scan, stored_otherwise(earlier.scan)):
        places = list(map(Chest.of(scan).locate, earlier.places_mm.values()))
        assert [each.lobe for each in places] == ["RUL", "LLL", "RLL", "LUL"]
        assert [each.side for each in places] == ["right", "left", "right", "left"]
        # The top slice lies at 118 mm, and the first nodule at 48 mm.
        assert (places[0].slice_number, places[0].slice_count) == (36, 120)


def test_the_side_comes_from_the_lungs_and_not_from_the_coordinates(earlier):
    scan, shift_mm = earlier.scan, np.array([400, 0, 0])
    moved = Volume.axial(scan.array, scan.spacing_mm, scan.origin_mm + shift_mm)
    assert Chest.of(moved).locate(earlier.places_mm["growing"] + shift_mm).side == "right"


def test_nothing_is_guessed_that_the_scan_does_not_show(earlier):
    place_mm = earlier.places_mm["growing"]
    one_lung = replace(earlier.scan, array=earlier.scan.array.copy())
    between(one_lung, (0, -90, -200), (135, 90, 200)).array[...] = 40
    assert Chest.of(one_lung).locate(place_mm) == Location("right", "", 36, 120)
    scans = {
        ("right", ""): between(earlier.scan, (-200, -200, 20), (200, 200, 70)),
        ("", ""): between(earlier.scan, place_mm - 40, place_mm + 40),
    }
    for expected, scan in scans.items():
        found = Chest.of(scan).locate(place_mm)
        assert (found.side, found.lobe) == expected


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 300, 300), (3, 4, 200)])
@pytest.mark.parametrize("hu", [-1000, -850, 40])
def test_a_scan_without_anatomy_has_no_side_and_is_not_registered(shape, hu):
    scan = Volume.axial(np.full(shape, hu, dtype=np.int16))
    chest = Chest.of(scan)
    assert chest.locate((0, 0, 0)).side == ""
    assert np.isfinite(chest.overview().picture).all()
    with pytest.raises(DifferentChestsError):
        register(scan, scan)


def test_the_overview_has_the_head_up_and_the_right_lung_on_the_left(registration, earlier):
    overview = registration.source.overview()
    height, width = overview.picture.shape
    column, row = map(round, overview.pixel_of(earlier.places_mm["growing"]))
    assert column < width / 2
    assert row < height / 2
    assert overview.picture[row, column] < 0.4 < overview.picture[row, width // 2]


@pytest.mark.parametrize("name", ["growing", "stable"])
def test_a_nodule_is_found_in_both_directions(registration, earlier, later, name):
    for way, one, other in (
        (registration, earlier, later),
        (registration.reversed(), later, earlier),
    ):
        match = find_again(way, outline_of(one, name))
        assert off_mm(other.scan, match.mark, other.places_mm[name]) < 1


def test_a_vanished_and_a_new_nodule_show_their_empty_places(registration, earlier, later):
    vanished = find_again(registration, outline_of(earlier, "vanished"))
    new = find_again(registration.reversed(), outline_of(later, "new"))
    assert (vanished.mark, vanished.is_outside, new.mark) == (None, False, None)
    assert vanished.expected_mm == pytest.approx(later.places_mm["vanished"], abs=1)
    assert new.expected_mm == pytest.approx(earlier.places_mm["new"], abs=1)


def test_marked_nodules_are_paired_one_to_one(registration, earlier, later):
    before = [outline_of(earlier, name) for name in ("growing", "vanished", "stable", "stable")]
    after = [outline_of(later, name) for name in ("new", "stable", "growing")]
    assert pair_up(registration, before, after) in ([(0, 2), (2, 1)], [(0, 2), (3, 1)])
    assert pair_up(registration, before, []) == []


def test_a_place_beyond_a_short_scan_is_not_a_vanished_nodule(earlier, later):
    short = stored_otherwise(between(later.scan, (-200, -200, 245), (200, 200, 300)))
    registration = register(earlier.scan, short)
    assert find_again(registration, outline_of(earlier, "growing")).mark is not None
    assert find_again(registration, outline_of(earlier, "stable")).is_outside
    with pytest.raises(OutsideScanError, match="outside the other scan"):
        registration.to_target(earlier.places_mm["stable"])


def test_the_same_build_with_other_vessels_is_another_person(earlier):
    slab = between(earlier.scan, (-200, -200, -20), (200, 200, 0))
    with pytest.raises(DifferentChestsError, match="same person"):
        register(slab, replace(slab, array=slab.array[:, :, ::-1]))


@pytest.mark.parametrize("kind", ["wall-attached", "vessel-attached"])
@pytest.mark.parametrize("ratio", [0, 0.4, 1, 6])
def test_what_a_nodule_touched_is_not_taken_for_it(kind, ratio):
    phantom = touching(kind)
    visit = Visit((20, -30, 900), (2, -2, 5), breath_mm=2, protocol=NOISY)
    after = later_scan(phantom.scan, visit, changed=[(phantom.outline, ratio)])
    match = find_again(register(phantom.scan, after.scan), phantom.outline)
    place_mm = after.place_of(center_and_radius_mm(phantom.outline)[0])
    assert np.linalg.norm(match.expected_mm - place_mm) < 2
    assert off_mm(after.scan, match.mark, place_mm) < 3 if ratio else match.mark is None


@pytest.mark.parametrize("intruder", ["vessel through it", "nodule beside it"])
def test_a_gone_nodule_is_not_matched_to_what_stays(earlier, intruder):
    place_mm = earlier.places_mm["new"]
    part = between(earlier.scan, place_mm - 35, place_mm + 35)
    empty = replace(part, array=part.array.astype(np.float32))
    points_mm = part.to_lps(np.moveaxis(np.indices(part.array.shape)[::-1], 0, -1))
    ball = NoduleShape.random(place_mm, 4, 0, np.random.default_rng(0))
    if intruder == "vessel through it":
        shape = Vessel(place_mm - (15, 5, 25), place_mm + np.array([15, 5, 25]), 1.6)
    else:
        shape = replace(ball, center_mm=place_mm + np.array([9, 0, 0]))
    empty.array[...] += filled(shape.distance(points_mm)) * (40 - empty.array)
    after = later_scan(empty, Visit((5, 5, 5), (0, 0, 4), protocol=NOISY))
    Graft.drawn(ball).paint(empty)
    outline = Outline(ball.distance(points_mm) < 0, part.ijk_to_lps)
    assert find_again(register(empty, after.scan), outline).mark is None


@pytest.mark.parametrize(("hu", "is_outside"), [(-1024, True), (30, False)])
def test_padding_is_outside_the_scan_and_consolidation_is_no_match(
    registration, earlier, later, hu, is_outside
):
    covered = replace(later.scan, array=later.scan.array.copy())
    place_mm = later.places_mm["stable"]
    between(covered, place_mm - 60, place_mm + 60).array[...] = hu
    changed = replace(registration, target=replace(registration.target, scan=covered))
    match = find_again(changed, outline_of(earlier, "stable"))
    assert (match.mark, match.is_outside) == (None, is_outside)


def test_real_nodules_are_found_after_another_breath_and_thicker_slices(real_data):
    scan = read_scan(real_data / "dicom/LIDC-IDRI-0001_GE_STANDARD_partial").runs[0]
    scan = between(scan, (-40, -50, -999), (150, 150, 999))
    outline = segment(scan, Point((56.4, 83.4, -115.6))).outline
    protocol = SimulatedProtocol(4, 1, noise_hu=40)
    after = later_scan(scan, Visit((9, 150, -700), (1, 1, 8), 4, 2, protocol=protocol))
    match = find_again(register(scan, after.scan), outline)
    assert off_mm(after.scan, match.mark, after.place_of(center_and_radius_mm(outline)[0])) < 2


@pytest.mark.parametrize("seed", range(5))
def test_the_warp_ignores_wrong_pairs_and_can_be_reversed(seed):
    random = np.random.default_rng(seed)
    from_mm = random.uniform(-100, 100, (150, 3)) * (1, 1, seed % 2)
    true_mm = from_mm @ (np.eye(3) + random.normal(0, 0.05, (3, 3))) + 900
    wrong_mm = random.normal(0, 15, from_mm.shape) * (random.random((150, 1)) < 0.2)
    warp = Warp.without_outliers(from_mm, true_mm + wrong_mm, 1.0)
    assert np.percentile(np.linalg.norm(warp(from_mm) - true_mm, axis=1), 95) < 1
    assert warp.reversed()(warp(warp.from_mm)) == pytest.approx(warp.from_mm, abs=1)


def test_the_correlation_is_pearsons_over_what_both_pictures_show():
    random = np.random.default_rng(0)
    window = random.normal(-700, 150, (11, 11, 11)).astype(np.float32)
    template = window[1:8, 2:9, 4:11] + random.normal(0, 80, (7, 7, 7)).astype(np.float32)
    window[:3] = np.nan
    scores, overlap = correlation(template, np.ones_like(template), window)
    expected = np.corrcoef(template[2:].ravel(), window[3:8, 2:9, 4:11].ravel())[0, 1]
    assert (scores[1, 2, 4], overlap[1, 2, 4]) == pytest.approx((expected, 5 / 7), abs=1e-4)
    assert peak(scores)[0] == pytest.approx((2, 0, -1), abs=0.1)
