import datetime
import math
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodulekit.imaging.simulation import SimulatedProtocol, carried_outline
from nodulekit.phantoms.follow_up import follow_up_pair
from nodulekit.phantoms.scan import make_phantom
from nodulekit.phantoms.settings import PhantomSettings
from nodulekit.pipeline import analyze
from nodulekit.screening.growth import Sighting, growth
from nodulekit.screening.tissue import measure_tissue

FIRST = datetime.date(2024, 1, 1)


def seen(ratio=1.0, days=0, size_mm=12.0, **other):
    """A solid ball on thin slices, with that many times the volume of one of `size_mm`."""
    size_mm *= math.cbrt(ratio)
    volume = math.pi / 6 * size_mm**3
    date = None if days is None else FIRST + datetime.timedelta(days)
    ball = Sighting(date, "solid", size_mm, size_mm, size_mm, volume, volume, volume, 0.1, 1.0, 0.7)
    return replace(ball, **other)


@pytest.mark.parametrize(
    ("ratio", "change"),
    [(0.79, "shrinking"), (0.81, "stable"), (1.24, "stable"), (1.26, "growing")],
)
def test_growth_is_more_than_a_quarter_more_volume(ratio, change):
    assert growth(seen(), seen(ratio, 100)).change == change


def test_the_doubling_time_and_its_interval_follow_the_definition():
    found = growth(seen(), seen(4, 300))
    assert (found.days, found.volume_change, found.caveat) == (300, pytest.approx(3), "")
    assert found.doubling_time_days == pytest.approx(150)
    assert found.doubling_time_interval_days == pytest.approx((129.2, 178.8), abs=0.1)
    assert growth(seen(), seen(1.1, 300)).doubling_time_interval_days[1] == math.inf
    assert growth(seen(), seen(0.5, 300)).doubling_time_days is None


@pytest.mark.parametrize("days", [0, None])
def test_there_is_no_doubling_time_without_two_dates(days):
    found = growth(seen(), seen(2, days))
    assert found.doubling_time_days is None
    assert "two different dates" in found.caveat


@given(st.floats(0.1, 10), st.floats(3, 40), st.floats(0.5, 6), st.integers(1, 2000))
def test_the_order_of_the_arguments_does_not_matter(ratio, size_mm, slice_mm, days):
    one, other = seen(size_mm=size_mm), seen(ratio, days, size_mm, slice_mm=slice_mm)
    found = growth(one, other)
    assert found == growth(other, one)
    if found.change == "growing":
        low, high = found.doubling_time_interval_days
        assert 0 < low < found.doubling_time_days < high < math.inf


@pytest.mark.parametrize("harder", [{"size_mm": 4, "slice_mm": 3}, {"crowding": 1.0}])
def test_a_nodule_that_is_hard_to_measure_must_grow_more(harder):
    assert growth(seen(), seen(1.4, 90)).change == "growing"
    assert growth(seen(**harder), seen(1.4, 90, **harder)).change == "stable"


def test_unlike_protocols_are_named_and_only_a_large_change_is_called():
    thin = seen(size_mm=8, kernel="B70f", contrast="no")
    thick = {"size_mm": 8, "slice_mm": 5.0, "kernel": "B30f", "contrast": "yes"}
    found = growth(thin, seen(1.4, 90, **thick))
    assert found.change == "stable"
    for words in ("differ too much", "1 and 5 mm", "B70F and B30F", "contrast"):
        assert words in found.caveat
    assert growth(thin, seen(3, 90, **thick)).change == "growing"
    assert growth(thin, seen(1, 90, 8, kernel="b70f ")).caveat == ""


@pytest.mark.parametrize("nodule_type", ["solid", "part-solid"])
def test_a_blurred_outline_does_not_shorten_the_doubling_time(nodule_type):
    """The volumes of a real nodule that was made 2.2 times as large, on a blurrier scan."""
    small = seen(size_mm=5.1, slice_mm=2.5)
    tissue_mm3 = 2.4 * small.tissue_mm3
    swollen = seen(3.9, 367, 5.1, slice_mm=2.5, tissue_mm3=tissue_mm3, nodule_type=nodule_type)
    found = growth(small, swollen)
    low, high = found.doubling_time_interval_days
    assert low < (true_days := 367 / math.log2(2.2)) < high
    assert found.doubling_time_days == pytest.approx(true_days, rel=0.2)
    assert "corrected" in found.caveat


def test_a_larger_outline_round_the_same_tissue_is_not_growth():
    found = growth(seen(), seen(1.6, 90, tissue_mm3=seen().tissue_mm3))
    assert found.change == "stable"
    assert "compare the outlines" in found.caveat


def test_a_nodule_that_a_scan_cut_off_has_not_grown():
    half = seen(0.5, long_axis_mm=12, short_axis_mm=12, is_cut_off=True)
    found = growth(half, seen(1, 90))
    assert (found.change, found.doubling_time_days) == ("stable", None)


def test_a_subsolid_nodule_goes_by_its_mass_and_by_its_solid_part():
    faint = seen(nodule_type="part-solid", solid_mean_mm=4, mass_mg=400, tissue_mm3=300)
    again = replace(faint, date=FIRST + datetime.timedelta(365))
    denser = growth(faint, replace(again, mass_mg=600, tissue_mm3=500))
    assert (denser.change, denser.judged_by, denser.doubling_time_days) == ("growing", "mass", None)
    core = growth(faint, replace(again, solid_mean_mm=6, mass_mg=445, tissue_mm3=345))
    assert core.change == "growing"
    assert growth(faint, replace(again, solid_mean_mm=6)).change == "stable"


@pytest.mark.parametrize(
    "protocol", [SimulatedProtocol(), SimulatedProtocol(4, blur_mm=0.6, noise_hu=30)]
)
def test_the_tissue_is_a_balls_true_volume_whatever_the_protocol(protocol):
    phantom = make_phantom(PhantomSettings(diameter_mm=8))
    scan = protocol.apply(phantom.scan)
    tissue = measure_tissue(scan, carried_outline(phantom.outline, phantom.scan, scan))
    assert tissue.volume_mm3 == pytest.approx(math.pi / 6 * 8**3, rel=0.06)


def test_the_synthetic_patients_nodules_grow_as_they_were_made_to():
    growing, stable = (
        growth(
            *(
                Sighting.of(analyze(each.scan, each.marks[name]), each.scan, each.date)
                for each in follow_up_pair()
            )
        )
        for name in ("growing", "stable")
    )
    assert (growing.change, stable.change) == ("growing", "stable")
    assert growing.doubling_time_days == pytest.approx(365 / math.log2((11.5 / 8) ** 3), rel=0.15)
