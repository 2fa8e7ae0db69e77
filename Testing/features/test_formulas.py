"""The formulas under every setting that reaches inside them, against PyRadiomics' own classes."""

import numpy as np
import pytest
import radiomics
import SimpleITK as sitk

from nodulekit.errors import InputError
from nodulekit.features.standard import stack_features as stacks
from nodulekit.features.standard.formula_settings import FormulaSettings
from nodulekit.features.standard.shape import shape_features
from nodulekit.features.standard.shape_2d import shape_2d_features
from nodulekit.features.standard.stack_features import stack_features
from nodulekit.features.standard.texture import neighbours
from Testing.features.agreement import SHAPE, SPACING_MM, lump, noise

SPACING = np.array(SPACING_MM)
IMAGES = {
    "noisy": noise(1, low=-300),
    "ramp": (np.indices(SHAPE).sum(axis=0) * 9.3 + noise(2) / 50).astype(np.float32),
    "two-levels": noise(3, low=-20, high=20).astype(np.float64),
    "flat": np.full(SHAPE, 40.1),
}
KNOBS = {
    "defaults": ({}, {}),
    "count": ({"bin_count": 12}, {"binCount": 12}),
    "distances": ({"distances": (1, 2)}, {"distances": [1, 2]}),
    "far": ({"distances": (3,)}, {"distances": [3]}),
    "axial": ({"flat_axis": 0}, {"force2D": True}),
    "sagittal": ({"flat_axis": 2}, {"force2D": True, "force2Ddimension": 2}),
    "shift and alpha": ({"shift": 1e3, "gldm_alpha": 2}, {"voxelArrayShift": 1e3, "gldm_a": 2}),
    "asymmetric": ({"symmetric_glcm": False}, {"symmetricalGLCM": False}),
    **{
        norm: ({"weighting": norm}, {"weightingNorm": norm})
        for norm in ("manhattan", "euclidean", "infinity", "no_weighting")
    },
}


def from_pyradiomics(kind, values, mask, extra=(), **settings):
    images = [sitk.GetImageFromArray(array) for array in (values, mask.astype(np.uint8))]
    for image in images:
        image.SetSpacing(SPACING_MM)
    features = radiomics.getFeatureClasses()[kind](*images, **settings)
    features.enableAllFeatures()
    for name in extra:
        features.enableFeatureByName(name)
    return {name: float(value) for name, value in features.execute().items()}


def of_stack(mask, settings, images=IMAGES):
    values = [image[mask] for image in images.values()]
    return stack_features(values, mask, SPACING, settings, list(images))


@pytest.mark.parametrize(("ours", "theirs"), KNOBS.values(), ids=KNOBS)
def test_each_image_of_a_stack_has_pyradiomics_columns_and_values(ours, theirs):
    mask, settings = lump() & (noise(4) < 200), FormulaSettings(**ours)
    for (name, image), result in zip(IMAGES.items(), of_stack(mask, settings), strict=True):
        expected = {
            f"{name}_{kind}_{feature}": value
            for kind in settings.classes
            for feature, value in from_pyradiomics(kind, image, mask, **theirs).items()
        }
        if name == "flat":
            # PyRadiomics divides the rounding errors of the mean by each other.
            expected |= {"flat_firstorder_Skewness": 0.0, "flat_firstorder_Kurtosis": 0.0}
        assert list(result.values) == list(expected)
        assert result.values == pytest.approx(expected, rel=1e-7, abs=2e-7)


@pytest.mark.parametrize("weighting", [None, "euclidean"])
def test_a_mass_that_is_counted_in_pieces_gives_the_same_values(monkeypatch, weighting):
    settings = FormulaSettings(weighting=weighting)
    whole = of_stack(lump(), settings)
    monkeypatch.setattr(neighbours, "_PAIRS_AT_ONCE", 3000)
    monkeypatch.setattr(stacks, "_PAIRS_IN_A_STACK", 3 * 13 * lump().sum())
    for one, other in zip(whole, of_stack(lump(), settings), strict=True):
        assert other.values == pytest.approx(one.values, rel=1e-10, abs=1e-12)


def test_an_image_with_too_many_levels_loses_only_its_own_columns():
    wide = {"wide": noise() * 1000.0}
    lost, kept = of_stack(lump(), FormulaSettings(), wide | {"noisy": IMAGES["noisy"]})
    assert set(lost.missing) == set(lost.values)
    assert "grey levels" in lost.missing["wide_glcm_Id"]
    assert kept.values == pytest.approx(of_stack(lump(), FormulaSettings())[0].values)
    with pytest.raises(InputError, match="grey levels"):
        of_stack(lump(), FormulaSettings(), wide)


def test_distances_that_would_fill_the_memory_are_refused():
    mask = np.ones((60, 60, 60), bool)
    with pytest.raises(InputError, match="fewer distances"):
        stack_features([mask[mask] * 1.0], mask, SPACING, FormulaSettings(distances=(7,)))


def test_classes_and_features_can_be_chosen():
    chosen = FormulaSettings(
        classes=("glcm", "firstorder"),
        extra=frozenset({"StandardDeviation"}),
        skipped=frozenset({"MCC"}),
    )
    values = of_stack(lump(), chosen)[0].values
    assert len(values) == 23 + 19
    assert next(iter(values)) == "noisy_glcm_Autocorrelation"
    spread = IMAGES["noisy"][lump()].std()
    assert values["noisy_firstorder_StandardDeviation"] == pytest.approx(spread)


def test_the_deprecated_shape_features_are_pyradiomics():
    extra = ("Compactness1", "Compactness2", "SphericalDisproportion")
    expected = from_pyradiomics("shape", noise(), lump(), extra)
    assert shape_features(lump(), SPACING) == pytest.approx(expected)


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("seed", range(3))
def test_the_shape_of_one_plane_is_pyradiomics(axis, seed):
    mask = (noise(seed) > -400 + 250 * seed).take([4], axis)
    settings = {"force2D": True, "force2Ddimension": axis}
    expected = from_pyradiomics("shape2D", mask * 1.0, mask, ["SphericalDisproportion"], **settings)
    assert shape_2d_features(mask, SPACING, axis) == pytest.approx(expected)
