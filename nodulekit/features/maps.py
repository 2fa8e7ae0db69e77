"""Feature maps: a feature's value in a small window round each voxel of a nodule."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from nodulekit.errors import InputError
from nodulekit.features.limits import require_outline_within_limit
from nodulekit.features.names import CLASS_FEATURES
from nodulekit.features.parameters.padding import scan_for
from nodulekit.features.parameters.recipe import recipe_for
from nodulekit.features.settings import FeatureSettings
from nodulekit.features.standard.volume_features import prepared, resegmented
from nodulekit.features.standard.window_features import window_features
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.shear import squared
from nodulekit.imaging.volume import Volume
from nodulekit.progress import Progress, no_progress

MAP_FEATURES = tuple(f"{kind}_{n}" for kind in ("firstorder", "glcm") for n in CLASS_FEATURES[kind])
DEFAULT_MAPS = ("firstorder_Mean", "firstorder_Entropy", "glcm_Contrast", "glcm_JointEntropy")
DEFAULT_RADIUS, MAX_RADIUS = 2, 5


def feature_maps(
    scan: Volume,
    outline: Outline,
    features: Iterable[str] | str = DEFAULT_MAPS,
    radius: int | None = None,
    settings: FeatureSettings | None = None,
    parameters: Mapping[str, Any] | None = None,
    progress: Progress = no_progress,
    *,
    outside: float | None = None,
) -> dict[str, Volume]:
    """Maps of the unfiltered scan, on the grid that the features use, and NaN outside the nodule.

    A window reaches `radius` voxels to each side. `parameters`, the content of a parameter file,
    take the place of `settings`, and may give the radius and the value `outside`, unless
    those are given here.
    """
    names = map_names(features)
    radius, stated_outside = window_of(radius, parameters)
    outside = stated_outside if outside is None else outside
    recipe = recipe_for(settings or FeatureSettings(), parameters)
    scan, outline = squared(scan_for(parameters, scan), outline)
    patch = prepared(scan, outline, recipe)
    require_outline_within_limit(int(np.count_nonzero(patch.mask)))
    if not patch.mask.any():
        raise InputError("the outline holds no voxel of the resampled grid; choose smaller voxels")
    kept, out_of_range = resegmented(patch, recipe)
    if not kept.any():
        raise InputError(f"{out_of_range}; choose a wider range")

    formulas = min(recipe.image_types, key=lambda each: each.kind != "Original").formulas
    maps = {name: np.full(kept.shape, outside, np.float32) for name in names}
    voxels, done = np.flatnonzero(kept), 0
    values = patch.values[kept]
    for piece in window_features(values, kept, patch.spacing_mm, formulas, names, radius):
        place = voxels[done : done + len(piece[names[0]])]
        for name, array in maps.items():
            array.put(place, piece[name])
        progress(done := done + len(place), len(voxels))

    matrix = scan.matrix_from(patch.first_ijk)
    matrix[:3, :3] = scan.direction * patch.spacing_mm
    return {name: Volume(array, matrix) for name, array in maps.items()}


def map_names(features: Iterable[str] | str) -> tuple[str, ...]:
    """From names as in MAP_FEATURES or in a table, a class such as "glcm", or "all"."""
    names: list[str] = []
    for given in [features] if isinstance(features, str) else features:
        word = given.casefold().removeprefix("original_")
        found = [
            name
            for name in MAP_FEATURES
            if word in ("all", name.casefold(), *name.casefold().split("_"))
        ]
        if not found:
            raise InputError(
                f"there is no map of {given!r}; give a first-order or GLCM feature such as "
                "firstorder_Entropy or glcm_Contrast, or 'firstorder', 'glcm' or 'all'"
            )
        names += found
    return tuple(dict.fromkeys(names)) or DEFAULT_MAPS


def window_of(radius: int | None, parameters: Mapping[str, Any] | None) -> tuple[int, float]:
    """The radius, and the value outside the nodule."""
    stated = (parameters or {}).get("voxelSetting") or {}
    if not stated.get("maskedKernel", True):
        raise InputError("a window holds only the nodule's voxels; set maskedKernel to true")
    radius = stated.get("kernelRadius", DEFAULT_RADIUS) if radius is None else radius
    if radius not in range(1, MAX_RADIUS + 1):
        raise InputError(
            f"the radius cannot be {radius}; give a whole number of voxels from 1 to {MAX_RADIUS}"
        )
    try:
        return int(radius), float(stated.get("initValue", np.nan))
    except (TypeError, ValueError):
        raise InputError(f"initValue cannot be {stated['initValue']!r}; give a number") from None
