from dataclasses import replace

import numpy as np
import pytest

from nodulekit.errors import InputError, NoNoduleError
from nodulekit.imaging.box import Box
from nodulekit.imaging.lazy_volume import LazyVolume
from nodulekit.imaging.point import Point
from nodulekit.imaging.volume import Volume
from nodulekit.phantoms.settings import KINDS
from nodulekit.segmentation.measurements import measure
from nodulekit.segmentation.segment import AT_BOX_EDGE, segment, touches_scan_edge
from nodulekit.segmentation.settings import METHODS, SegmenterSettings
from nodulekit.segmentation.weights import CLICK_WEIGHTS
from Testing.held_out import is_held_out
from Testing.segmentation import trials as made
from Testing.segmentation.anatomy import anatomy_places


def mean_dice(trials):
    return np.mean([trial.dice(trial.segmented()) for trial in trials])


@pytest.fixture(scope="module")
def held_out(real_data):
    return made.lidc_trials(real_data, is_held_out)


@pytest.fixture(scope="module")
def whole(real_data):
    return made.whole_scan_trials(real_data)


def test_unseen_patients_are_outlined_like_the_radiologists_consensus(held_out):
    dice = np.array([trial.dice(trial.segmented()) for trial in held_out])
    assert dice.mean() >= 0.875
    assert dice.min() >= 0.5


def test_loose_boxes_do_about_as_well(held_out):
    random = np.random.default_rng(0)
    assert mean_dice(made.with_faces_out(t, 0.2, 0.5, random) for t in held_out[::3]) >= 0.86


def test_whole_scans_give_the_outlines_of_their_crops(whole, held_out):
    crops = {trial.case_id: trial for trial in held_out}
    pairs = [(trial, crops[trial.case_id]) for trial in whole if trial.truth]
    assert len(pairs) == 10
    assert np.mean([a.segmented().outline.dice(b.segmented().outline) for a, b in pairs]) >= 0.9


def test_the_masses_are_outlined_at_their_size(whole):
    for mass in whole[-2:]:
        found = measure(mass.scan, mass.segmented().outline)
        assert 55 < found.long_axis_mm < 90
        assert found.nodule_type == "solid"


def test_marks_on_other_anatomy_are_refused_or_doubted(whole):
    chest = [trial for trial in whole if trial.case_id.startswith("LIDC-IDRI-0012")]
    places = anatomy_places(chest[0].scan, [t.box for t in chest], 2, np.random.default_rng(1))
    places_mm = np.concatenate(list(places.values()))
    marks = [*map(Point, places_mm), *(Box(place, np.full(3, 20.0)) for place in places_mm)]
    newest = SegmenterSettings.with_weights(CLICK_WEIGHTS)
    found = [replace(chest[0], box=mark).segmented(newest) for mark in marks]
    assert len(found) == 32
    assert sum(each is not None and not each.is_doubtful for each in found) <= 2


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("thickness_mm", [0.6, 5])
def test_phantoms_are_outlined_from_loose_boxes(kind, thickness_mm):
    trial = made.phantom_trial(kind=kind, diameter_mm=16, slice_thickness_mm=thickness_mm)
    assert mean_dice([made.with_faces_out(trial, 0.2, 0.5, np.random.default_rng(0))]) > 0.8


def test_the_outline_hardly_depends_on_how_the_box_was_drawn(lobed):
    random, usual = np.random.default_rng(0), lobed.segmented()
    assert usual.review == ()
    for other in (
        made.with_faces_out(lobed, 0, 0.05, random),
        made.with_faces_out(lobed, 0.4, 0.5, random),
        made.off_centre(lobed, random),
        made.rotated(lobed, random),
        made.cut_along_z(lobed, 0),
    ):
        assert other.segmented().outline.dice(usual.outline) > 0.92


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("order", "flips"), [((0, 1, 2), (1, 1, 0)), ((1, 0, 2), (0, 0, 1)), ((2, 0, 1), (1, 0, 1))]
)
def test_the_way_a_scan_is_stored_changes_no_voxel(lobed, method, order, flips):
    settings, stored = SegmenterSettings(method), made.stored_otherwise(lobed.scan, order, flips)
    usual, other = (segment(scan, lobed.box, settings).outline for scan in (lobed.scan, stored))
    assert np.allclose(other.direction, stored.direction)
    assert other.in_lps_order().dice(usual) == 1


@pytest.mark.parametrize("method", METHODS)
def test_only_the_surroundings_of_the_box_are_read(lobed, method):
    sizes = []

    def read(region):
        sizes.append(np.prod([axis.stop - axis.start for axis in region]))
        ends = zip(region, lobed.scan.array.shape, strict=True)
        return lobed.scan.array[np.ix_(*(np.minimum(np.r_[axis], n - 1) for axis, n in ends))]

    huge = LazyVolume((2048, 2048, 4000), lobed.scan.ijk_to_lps, read)
    settings = SegmenterSettings(method)
    assert segment(huge, lobed.box, settings).outline.dice(lobed.segmented(settings).outline) == 1
    assert max(sizes) < 500_000  # The spotter looks widest.


def test_of_two_nodules_in_a_box_the_central_one_is_outlined(lobed):
    assert mean_dice([made.with_second_nodule(lobed)]) > 0.85


def test_a_box_that_cuts_the_nodule_is_flagged(lobed):
    found = made.with_faces_out(lobed, -0.15, -0.15, np.random.default_rng(0)).segmented()
    assert AT_BOX_EDGE in found.review


def test_the_scans_edge_is_a_flag_of_its_own(lobed):
    cut = made.cut_along_z(lobed, 0)
    assert touches_scan_edge(cut.scan, cut.truth)
    assert cut.segmented().review == ()
    assert not touches_scan_edge(made.cut_along_z(lobed, 1).scan, lobed.truth)


@pytest.mark.parametrize(
    ("hu", "cause"), [(-1000, "only air"), (-850, "only aerated lung"), (40, "solid tissue")]
)
def test_a_refusal_says_what_the_box_holds(hu, cause):
    scan = Volume.axial(np.random.default_rng(0).normal(hu, 20, (30, 50, 50)), (0.7, 0.7, 1.25))
    with pytest.raises(NoNoduleError, match=f"no nodule found: the box holds {cause}"):
        segment(scan, Box(np.full(3, 17.0), np.full(3, 12.0)))


def odd_box(scan, nodule_mm, random):
    size_mm = np.exp(random.uniform(np.log(0.05), np.log(80), 3))
    return Box(nodule_mm + random.normal(0, random.choice((1, 20)), 3), size_mm)


def odd_click(scan, nodule_mm, random):
    ijk = random.choice((0, 0.5, 0.5, 1), 3) * (scan.size - 0.02) - 0.49
    return Point(scan.to_lps(ijk), random.choice((None, 0.01, 300)))


@pytest.mark.parametrize(
    ("method", "odd_mark", "refusal"),
    [*((method, odd_box, InputError) for method in METHODS), ("learned", odd_click, NoNoduleError)],
)
def test_odd_marks_and_scans_give_an_outline_or_a_sentence(lobed, method, odd_mark, refusal):
    random, settings, outcomes = np.random.default_rng(0), SegmenterSettings(method), set()
    middle = np.rint(lobed.scan.to_ijk(lobed.box.center_mm)).astype(int)
    slab = lobed.scan.crop((0, 0, middle[2]), (99, 99, middle[2] + 1))
    for scan in [lobed.scan, slab, lobed.scan.crop(middle, middle + 1)] * 6:
        try:
            outline = segment(scan, odd_mark(scan, lobed.box.center_mm, random), settings).outline
            assert outline.on_grid_of(scan).array.sum() == outline.array.sum()
            outcomes.add("outlined")
        except refusal:
            outcomes.add("refused")
    assert outcomes == {"outlined", "refused"}
