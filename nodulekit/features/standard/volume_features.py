"""The 107 features of a region in 3D."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from nodulekit.features import names
from nodulekit.features.limits import require_outline_within_limit
from nodulekit.features.settings import FeatureSettings
from nodulekit.features.standard.formula_settings import FormulaSettings
from nodulekit.features.standard.resampling import Patch
from nodulekit.features.standard.shape import shape_features
from nodulekit.features.standard.stack_features import stack_features
from nodulekit.features.values import FeatureValues
from nodulekit.imaging.outline import used_bounds

_INTENSITY_FEATURES = names.FIRST_ORDER_FEATURES + names.TEXTURE_FEATURES
_ONE_VOXEL = "there is only one voxel"


def patch_features(patch: Patch, settings: FeatureSettings) -> FeatureValues:
    """Of any array and mask as they are: the settings' voxel size and interpolator play no part."""
    voxels = int(np.count_nonzero(patch.mask))
    require_outline_within_limit(voxels)
    if not voxels:
        reason = "the outline is too small to hold a voxel of the resampled grid"
        return FeatureValues.of(names.VOLUME_FEATURES, {}, reason)
    low, high = settings.range_hu or (-np.inf, np.inf)
    kept = patch.mask & (patch.values >= low) & (patch.values <= high)
    kept_voxels = np.count_nonzero(kept)

    # PyRadiomics measures the shape of the outline only within the bounds of the voxels in range.
    box = _bounds(kept if kept_voxels > 1 else patch.mask)
    shape = _named("shape", shape_features(patch.mask[box], patch.spacing_mm))
    features = FeatureValues.of(names.SHAPE_FEATURES, shape, _ONE_VOXEL)
    if not kept_voxels:
        reason = f"no voxel of the outline lies between {low:g} and {high:g} HU"
        return features | FeatureValues.of(_INTENSITY_FEATURES, {}, reason)
    formulas = FormulaSettings(settings.bin_width_hu, settings.bin_count)
    return features | stack_features([patch.values[kept]], kept[box], patch.spacing_mm, formulas)[0]


def _named(feature_class: str, features: Mapping[str, float]) -> dict[str, float]:
    return {names.column(feature_class, name): value for name, value in features.items()}


def _bounds(mask: NDArray[np.bool_]) -> tuple[slice, ...]:
    return tuple(map(slice, *used_bounds(mask)))[::-1]
