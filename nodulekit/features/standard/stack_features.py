"""The first-order and texture features of several images that share one mask, in one pass."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodulekit.errors import InputError
from nodulekit.features.limits import require_pairs_within_limit
from nodulekit.features.names import CLASS_FEATURES, ON_REQUEST
from nodulekit.features.standard.first_order import distribution_features, histogram_features
from nodulekit.features.standard.formula_settings import FormulaSettings
from nodulekit.features.standard.texture.glcm import glcm_features
from nodulekit.features.standard.texture.gldm import gldm_features
from nodulekit.features.standard.texture.glrlm import glrlm_features
from nodulekit.features.standard.texture.glszm import glszm_features
from nodulekit.features.standard.texture.grey_levels import (
    GreyLevels,
    levels_by_count,
    levels_by_width,
)
from nodulekit.features.standard.texture.matrices import Features
from nodulekit.features.standard.texture.neighbours import Neighbours
from nodulekit.features.standard.texture.ngtdm import ngtdm_features
from nodulekit.features.values import FeatureValues
from nodulekit.imaging.volume import Floats

ONE_VOXEL = "there is only one voxel"

_PAIRS_IN_A_STACK = 400_000


def stack_features(
    values: Sequence[NDArray[Any]],
    mask: NDArray[np.bool_],
    spacing_mm: Floats,
    settings: FormulaSettings,
    images: Sequence[str] | None = None,
) -> list[FeatureValues]:
    """`values` has `image[mask]` for each image, and `images` their names in the columns.

    The mask must hold a voxel. An image with too many grey levels loses its own columns, or raises
    an InputError if it is the only one.
    """
    images = images or ["original"] * len(values)
    results, levels = {}, {}
    for number, stored in enumerate(values):
        try:
            levels[number] = grey_levels(stored, settings)
        except InputError as error:
            if len(values) == 1:
                raise
            results[number] = FeatureValues.of(_columns(images[number], settings), {}, str(error))

    # Runs and zones are of touching voxels, whatever the distances.
    neighbours = [
        Neighbours(mask, d, settings.flat_axis) for d in dict.fromkeys([(1,), settings.distances])
    ]
    voxels, directions = len(values[0]), len(neighbours[-1].directions)
    require_pairs_within_limit(voxels, directions)
    # Images with like numbers of levels waste the least room when they are counted together.
    order = sorted(levels, key=lambda number: levels[number].max())
    step = max(1, _PAIRS_IN_A_STACK // (voxels * directions))
    for start in range(0, len(order), step):
        batch = order[start : start + step]
        stack = np.array([values[number] for number in batch], np.float64)
        grey = [GreyLevels(each, np.array([levels[n] for n in batch])) for each in neighbours]
        table = _table(stack, grey[0], grey[-1], spacing_mm, settings)
        for number, row in zip(batch, table, strict=True):
            results[number] = _described(_columns(images[number], settings), row, voxels)
    return [results[number] for number in range(len(values))]


def grey_levels(stored: NDArray[Any], settings: FormulaSettings) -> NDArray[np.uint16]:
    """As in PyRadiomics, the last bits of the bin edges depend on the type of the values."""
    if settings.bin_count:
        return levels_by_count(stored, settings.bin_count).astype(np.uint16)
    values, width = stored.astype(np.float64), float(settings.bin_width)
    return levels_by_width(values, width, stored.min()).astype(np.uint16)


def _table(
    values: Floats,
    near: GreyLevels,
    far: GreyLevels,
    spacing_mm: Floats,
    settings: FormulaSettings,
) -> Floats:
    """A row for each image and a column for each feature."""

    def first_order() -> Features:
        features = distribution_features(values, float(spacing_mm.prod()), settings.shift)
        if values.shape[1] == 1:
            del features["Skewness"], features["Kurtosis"]
        return features | histogram_features(near.histogram)

    pair_weights = settings.pair_weights(far.neighbours.directions, spacing_mm)
    run_weights = settings.run_weights(near.neighbours.directions, spacing_mm)
    formulas = {
        "firstorder": first_order,
        "glcm": lambda: glcm_features(
            far, symmetric=settings.symmetric_glcm, weights=pair_weights, skipped=settings.skipped
        ),
        "gldm": lambda: gldm_features(far, settings.gldm_alpha),
        "glrlm": lambda: glrlm_features(near, run_weights),
        "glszm": lambda: glszm_features(near),
        "ngtdm": lambda: ngtdm_features(far),
    }
    classes = {
        kind: formulas[kind]() if values.shape[1] > 1 or kind == "firstorder" else {}
        for kind in settings.classes
    }
    absent = np.full(len(values), np.nan)
    table = [classes[kind].get(name, absent) for kind, name in _features(settings)]
    return np.reshape(table, (-1, len(values))).T


@functools.lru_cache
def _features(settings: FormulaSettings) -> list[tuple[str, str]]:
    """Class and name, in PyRadiomics' order."""
    return [
        (kind, name)
        for kind in settings.classes
        for name in (*CLASS_FEATURES[kind], *settings.extra.intersection(ON_REQUEST.get(kind, ())))
        if name not in settings.skipped
    ]


@functools.lru_cache(maxsize=256)
def _columns(image: str, settings: FormulaSettings) -> list[str]:
    return [f"{image}_{kind}_{name}" for kind, name in _features(settings)]


def _described(columns: list[str], row: Floats, voxels: int) -> FeatureValues:
    values, missing = dict(zip(columns, row.tolist(), strict=True)), {}
    for place in np.flatnonzero(~np.isfinite(row)):
        name = columns[place]
        values[name] = np.nan
        if voxels == 1:
            missing[name] = ONE_VOXEL
        elif "_firstorder_" not in name:
            missing[name] = "no two voxels are neighbours"
        else:
            missing[name] = "there are only two voxels" if voxels == 2 else "the values overflow"
    return FeatureValues(values, missing)
