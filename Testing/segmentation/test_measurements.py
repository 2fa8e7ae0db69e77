import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from nodulekit.imaging.outline import Outline
from nodulekit.imaging.simulation import SimulatedProtocol, carried_outline
from nodulekit.imaging.volume import Volume
from nodulekit.phantoms.scan import make_phantom
from nodulekit.phantoms.settings import PhantomSettings
from nodulekit.segmentation.measurements import axial_axes_mm, calipers_mm, measure
from Testing.held_out import is_held_out
from Testing.segmentation.trials import lidc_trials, stored_otherwise


def ellipsoid(edges_mm, turn_degrees=0.0, scan_tilt_degrees=0.0, hu=20.0):
    matrix = np.diag([0.5, 0.6, 0.8, 1.0])
    matrix[:3] = Rotation.from_euler("x", scan_tilt_degrees, degrees=True).as_matrix() @ matrix[:3]
    grid = Volume(np.zeros((64, 80, 64)), matrix)
    points = grid.to_lps(np.moveaxis(np.indices(grid.array.shape)[::-1], 0, -1) - grid.size / 2.03)
    own = points @ Rotation.from_euler("z", turn_degrees, degrees=True).as_matrix()
    mask = np.linalg.norm(2 * own / edges_mm, axis=-1) <= 1
    return Volume(np.where(mask, hu, -850.0), matrix), Outline(mask, matrix)


def measured(**settings):
    phantom = make_phantom(PhantomSettings(**settings))
    return measure(phantom.scan, phantom.outline)


@pytest.mark.parametrize(("turn", "tilt"), [(0, 0), (35, 0), (90, 30)])
def test_the_axes_are_axial_even_if_the_nodule_is_longest_along_z(turn, tilt):
    found = measure(*ellipsoid((20, 12, 30), turn, tilt))
    assert found.long_axis_mm == pytest.approx(20, abs=0.7)
    assert found.short_axis_mm == pytest.approx(12, abs=0.7)
    assert found.mean_diameter_mm == pytest.approx(16, abs=0.6)
    assert found.volume_mm3 == pytest.approx(np.pi / 6 * 20 * 12 * 30, rel=0.01)
    assert (found.mean_hu, found.nodule_type, found.calcified_share) == (20, "solid", 0)
    assert found.solid_size_mm == found.long_axis_mm


@given(st.integers(0, 10_000), st.floats(0.01, 0.5))
def test_the_long_axis_is_the_longest_chord_of_any_slice_with_gaps_or_without(seed, share):
    mask = np.random.default_rng(seed).random((6, 9, 12)) < share
    mask[2], mask[4, 3, 3] = False, True
    edges = np.array([(0.5, 0), (-0.5, 0), (0, 0.5), (0, -0.5)])
    points = [(np.argwhere(plane)[:, None] + edges).reshape(-1, 2) * (0.9, 0.6) for plane in mask]
    longest = max(pdist(each).max() for each in points if len(each))
    assert axial_axes_mm(Outline.axial(mask, (0.6, 0.9, 2)))[0] == pytest.approx(longest, abs=1e-5)


@given(st.floats(0, 180), st.sampled_from([0, 1.5, 30]), st.floats(4, 20))
def test_the_calipers_are_the_measured_axes_and_cross_at_right_angles(turn, tilt, width_mm):
    scan, outline = ellipsoid((20, width_mm, 15), turn, tilt)
    found, ends = (
        measure(scan, outline),
        calipers_mm(stored_otherwise(outline, (2, 0, 1), (1, 0, 1))),
    )
    long, short = ends[:, 1] - ends[:, 0]
    lengths_mm = np.linalg.norm([long, short], axis=1)
    assert lengths_mm == pytest.approx([found.long_axis_mm, found.short_axis_mm], abs=1e-5)
    assert long @ short == pytest.approx(0, abs=1e-6)
    center_mm = outline.to_lps(np.argwhere(outline.array).mean(axis=0)[::-1])
    assert np.abs(ends.mean(axis=1) - center_mm).max() < 3


def test_the_way_a_scan_is_stored_changes_no_measurement():
    phantom = make_phantom(PhantomSettings("part-solid", 15, irregularity=0.8))
    turned = [stored_otherwise(v, (2, 0, 1), (1, 0, 1)) for v in (phantom.scan, phantom.outline)]
    assert measure(*turned) == measure(phantom.scan, phantom.outline)


@pytest.mark.parametrize("scanner", "ABC")
@pytest.mark.parametrize("diameter_mm", [10, 22])
def test_a_part_solid_phantom_gives_the_size_of_its_core(scanner, diameter_mm):
    found = measured(kind="part-solid", diameter_mm=diameter_mm, scanner=scanner)
    assert found.nodule_type == "part-solid"
    assert found.long_axis_mm == pytest.approx(diameter_mm, abs=0.8)
    assert found.solid_size_mm == pytest.approx(0.45 * diameter_mm, abs=1.3)


def test_a_small_solid_nodule_on_thick_slices_is_still_solid():
    assert measured(diameter_mm=5, scanner="C").nodule_type == "solid"


@pytest.mark.parametrize(("hu", "kind"), [(-100, "solid"), (-600, "non-solid")])
def test_the_type_is_the_same_wherever_5_mm_slices_cut_a_6_mm_nodule(hu, kind):
    scan, outline = ellipsoid((6, 6, 6), hu=hu)
    for seed in range(8):
        thick = SimulatedProtocol(thickness_mm=5, blur_mm=0.9).apply(scan, seed)
        assert measure(thick, carried_outline(outline, scan, thick)).nodule_type == kind


@pytest.mark.parametrize("hu", [-650, -400])
def test_faint_and_dense_ground_glass_have_no_solid_part(hu):
    found = measure(*ellipsoid((14, 14, 14), hu=hu))
    assert (found.nodule_type, found.solid_size_mm) == ("non-solid", 0)


def test_the_calcified_share_is_that_of_the_calcified_core():
    # The core is 0.6 of the diameter, and blur carries dense calcium a little further.
    assert 0.6**3 <= measured(diameter_mm=24, calcified=True).calcified_share <= 0.65**3
    assert measured(diameter_mm=24, contrast=True).calcified_share == 0


def test_types_and_calcium_agree_with_the_radiologists(real_data):
    trials = lidc_trials(real_data, is_held_out)
    found = pd.DataFrame([measure(t.scan, t.truth) for t in trials], [t.case_id for t in trials])
    ratings = pd.read_csv(real_data / "lidc" / "readers.csv").groupby("case_id")
    texture = ratings.texture.mean()[found.index]
    calcified = ratings.calcification.agg(lambda each: (each < 6).mean() >= 0.5)[found.index]
    assert (found.nodule_type[texture > 11 / 3] == "solid").mean() > 0.9
    assert (found.nodule_type[texture <= 7 / 3] != "solid").mean() > 0.8
    assert ((found.calcified_share >= 0.1) == calcified).mean() > 0.9
