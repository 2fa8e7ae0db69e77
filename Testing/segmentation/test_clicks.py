from dataclasses import replace

import numpy as np
import pytest

from nodulekit.errors import InputError, NoNoduleError
from nodulekit.imaging.box import Box
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.point import Point
from nodulekit.imaging.volume import Volume
from nodulekit.segmentation.faults import Fault
from nodulekit.segmentation.measurements import measure
from nodulekit.segmentation.plausibility import find_waist, lies_on_the_skin
from nodulekit.segmentation.regions import snug_box, voxels_in
from nodulekit.segmentation.segment import TWO_NODULES, segment
from nodulekit.segmentation.settings import SegmenterSettings
from nodulekit.segmentation.weights import CLICK_WEIGHTS, SHIPPED_FOLDER
from Testing.held_out import is_held_out
from Testing.segmentation import trials as made

LIDC_1 = SegmenterSettings.with_weights(SHIPPED_FOLDER / "lidc-1.npz")
LIDC_2 = SegmenterSettings.with_weights(CLICK_WEIGHTS)


def balls(shape, *centers_and_radii):
    places = np.moveaxis(np.indices(shape), 0, -1)
    inside = [np.linalg.norm(places - at, axis=-1) <= radius for at, radius in centers_and_radii]
    return np.any(inside, axis=0)


@pytest.fixture(scope="module")
def whole(real_data):
    return {trial.case_id: trial for trial in made.whole_scan_trials(real_data)}


@pytest.mark.parametrize("settings", [LIDC_1, LIDC_2, SegmenterSettings("otsu")])
def test_every_segmenter_takes_a_click(lobed, settings):
    found = made.clicked(lobed, np.random.default_rng(0)).segmented(settings)
    assert lobed.dice(found) > 0.8
    assert not found.is_doubtful


@pytest.mark.parametrize(
    ("kind", "diameter_mm", "scanner"),
    [
        ("solid", 3, "A"),
        ("wall-attached", 8, "B"),
        ("vessel-attached", 8, "C"),
        ("part-solid", 20, "C"),
        ("wall-attached", 70, "C"),
    ],
)
def test_a_click_needs_no_size(kind, diameter_mm, scanner):
    trial = made.phantom_trial(kind=kind, diameter_mm=diameter_mm, scanner=scanner)
    found = made.clicked(trial, np.random.default_rng(0)).segmented(LIDC_2)
    assert trial.dice(found) > (0.75 if diameter_mm < 4 else 0.85)
    assert not found.is_doubtful


def test_the_volume_hardly_depends_on_the_click_or_a_rough_size(lobed):
    random = np.random.default_rng(0)
    points = [made.click_in(lobed.truth, random, share=1) for _ in range(3)]
    points += [made.clicked_beside(lobed, random).box]
    points += [replace(points[0], diameter_mm=hint) for hint in (6, 25)]
    sizes = [segment(lobed.scan, point, LIDC_2).outline.array.sum() for point in points]
    assert np.ptp(sizes) < 0.05 * np.mean(sizes)


@pytest.mark.parametrize(("order", "flips"), [((0, 1, 2), (1, 1, 0)), ((2, 0, 1), (1, 0, 1))])
def test_the_way_a_scan_is_stored_changes_no_voxel(lobed, order, flips):
    point = Point(lobed.scan.to_lps(np.rint(lobed.scan.to_ijk(lobed.box.center_mm)) + 0.5))
    stored = made.stored_otherwise(lobed.scan, order, flips)
    usual, other = (segment(scan, point, LIDC_2).outline for scan in (lobed.scan, stored))
    assert other.in_lps_order().dice(usual) == 1


def test_of_two_touching_nodules_the_clicked_one_is_outlined_or_it_is_flagged():
    pair = made.with_touching_nodule(made.phantom_trial(diameter_mm=10))
    found = made.clicked(pair, np.random.default_rng(0)).segmented(LIDC_2)
    assert pair.dice(found) > 0.85 or TWO_NODULES in found.review


def test_two_bodies_are_parted_at_their_waist_and_a_long_one_has_none():
    first, second = (balls((20, 20, 32), ball) for ball in (((10, 10, 10), 6), ((10, 10, 20), 5)))
    rod = balls((20, 20, 32), *(((10, 10, at), 5) for at in range(8, 24)))
    scan, pair = Volume.axial(np.zeros(rod.shape)), Outline.axial(first | second)
    waist = find_waist(scan, pair)
    assert waist.is_clear
    assert waist.side_of(pair, np.array([20, 10, 10])).dice(Outline.axial(second)) > 0.95
    assert find_waist(scan, Outline.axial(rod)) is None


def test_a_lump_is_on_the_skin_only_in_a_scan_wide_enough_to_tell():
    shape = (9, 300, 300)
    body, lung = (balls(shape, ((4, 150, 150), radius)) for radius in (100, 80))
    outer, inner = (balls(shape, ((4, 150, at), 4)) for at in (252, 227))
    # The lung is as dark as in the worst emphysema.
    scan = Volume.axial(np.where(body & ~lung | outer | inner, 30, -1000))
    assert lies_on_the_skin(scan, Outline.axial(outer).tight())
    assert not lies_on_the_skin(scan, Outline.axial(inner).tight())
    crop = scan.crop((200, 125, 0), (245, 175, 9))
    assert not lies_on_the_skin(crop, Outline.axial(inner).tight())


def test_the_snug_box_holds_the_outline_and_gives_it_again(lobed):
    outline = lobed.segmented(LIDC_2).outline
    box = snug_box(outline)
    assert voxels_in(box, outline)[outline.array].all()
    assert segment(lobed.scan, box, LIDC_2).outline.dice(outline) > 0.97


def test_tissue_is_outlined_and_doubted_and_air_is_refused():
    noise = np.random.default_rng(0).normal(0, 20, (30, 50, 50))
    tissue, lung = (Volume.axial(noise + hu, (0.7, 0.7, 1.25)) for hu in (40, -850))
    point = Point(np.full(3, 17.0))
    found = segment(tissue, point, LIDC_2)
    assert found.is_doubtful
    assert Fault.DOUBTFUL.flag in found.review
    assert not segment(tissue, point, LIDC_2, confirmed=True).is_doubtful
    with pytest.raises(NoNoduleError, match="only air or aerated lung at the point"):
        segment(lung, point, LIDC_2)
    with pytest.raises(InputError, match="the point lies outside the scan"):
        segment(lung, Point(np.full(3, -17.0)), LIDC_2)


def test_clicks_on_unseen_patients_are_outlined_and_not_doubted(real_data):
    random = np.random.default_rng(0)
    trials = [made.clicked(each, random) for each in made.lidc_trials(real_data, is_held_out)[::4]]
    found = [trial.segmented(LIDC_2) for trial in trials]
    assert np.mean(list(map(made.Trial.dice, trials, found))) > 0.86
    assert sum(each.is_doubtful for each in found) <= 1


@pytest.mark.parametrize("case_id", ["Lung_Dx-A0001", "Lung_Dx-A0002"])
def test_a_click_outlines_a_real_mass(whole, case_id):
    mass = whole[case_id]
    point = made.click_in(mass.segmented(LIDC_2).outline, np.random.default_rng(0))
    found = segment(mass.scan, point, LIDC_2)
    assert 55 < measure(mass.scan, found.outline).long_axis_mm < 95
    assert not found.is_doubtful


def test_a_nipple_is_doubted(whole):
    place_mm = np.array([120.0, -106, -140])
    for mark in (Point(place_mm), Box(place_mm, np.full(3, 20.0))):
        assert segment(whole["LIDC-IDRI-0012_R_4"].scan, mark, LIDC_2).is_doubtful
