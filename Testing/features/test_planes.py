"""The quick forms of numpy's and SciPy's functions give what those give."""

import numpy as np
import pytest
from scipy import ndimage

from nodulekit.features import planes
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.small_arrays import grown, percentiles

SPACING_MM = np.array([0.6, 0.9, 2.5])


@pytest.fixture(params=range(12))
def values(request):
    random = np.random.default_rng(request.param)
    return random.random(random.integers((1, 2, 2), (5, 9 + 3 * request.param, 30)))


def test_gradients_and_percentiles(values):
    expected = np.gradient(values, *SPACING_MM[:2], axis=(2, 1))
    np.testing.assert_allclose(planes.gradient(values, SPACING_MM), expected, atol=1e-12)
    percents = (0, 10, 50, 75, 100)
    assert percentiles(values, *percents) == pytest.approx(np.percentile(values, percents))


def test_the_spread_of_weights(values):
    points = np.indices(values.shape)[::-1].reshape(3, -1) * SPACING_MM[:, None]
    centre, covariance = planes.spread(values, SPACING_MM)
    assert centre == pytest.approx(np.average(points, axis=1, weights=values.ravel()))
    expected = np.cov(points, aweights=values.ravel(), bias=True) + np.diag(SPACING_MM**2 / 12)
    np.testing.assert_allclose(covariance, expected, atol=1e-10)


@pytest.mark.parametrize("voxels", [(0, 1, 2), (1, 6, 3), (9, 0, 11)])
def test_growing(values, voxels):
    mask = values >= np.quantile(values, 0.995)
    expected = ndimage.maximum_filter(mask, 2 * np.array(voxels) + 1)
    assert np.array_equal(grown(mask, voxels), expected)


def test_the_part_round_a_mask_holds_all_of_its_blur(values):
    mask = np.pad(values > 0.5, ((0, 0), (12, 1), (0, 15)))
    blurred = planes.blur(mask, 1.2, SPACING_MM)
    part = blurred[planes.around(mask, 1.2, SPACING_MM)]
    assert np.count_nonzero(part) == np.count_nonzero(blurred)
    assert part.size < blurred.size


@pytest.mark.parametrize("shift", [(0, 0, 0), (1, -2, 0), (-3, 1, 1), (40, 0, 0), (0, -60, 0)])
def test_dice_counts_the_shared_voxels(values, shift):
    one, other = Outline.axial(values > 0.3), Outline.axial(values[:, 1:] > 0.2, origin_mm=shift)
    own, others = (
        set(map(tuple, each.to_lps(np.argwhere(each.array)[:, ::-1]))) for each in (one, other)
    )
    assert one.dice(other) == 2 * len(own & others) / (len(own) + len(others))
