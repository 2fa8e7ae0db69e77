"""The features of a region in 3D: its shape, and the intensities of each image that is wanted."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodulekit.errors import InputError
from nodulekit.features.limits import require_outline_within_limit
from nodulekit.features.parameters.recipe import Recipe
from nodulekit.features.standard.filters.image_types import Surroundings
from nodulekit.features.standard.formula_settings import FormulaSettings
from nodulekit.features.standard.normalization import normalized
from nodulekit.features.standard.resampling import Patch, resample
from nodulekit.features.standard.shape import shape_features
from nodulekit.features.standard.shape_2d import shape_2d_features
from nodulekit.features.standard.stack_features import ONE_VOXEL, stack_features
from nodulekit.features.values import FeatureValues
from nodulekit.imaging.outline import Outline, used_bounds
from nodulekit.imaging.volume import Integers, Volume

Mask = NDArray[np.bool_]


def volume_features(scan: Volume, outline: Outline, recipe: Recipe) -> FeatureValues:
    return patch_features(prepared(scan, outline, recipe, recipe.has_filters), recipe)


def prepared(scan: Volume, outline: Outline, recipe: Recipe, for_filters: bool = False) -> Patch:
    if recipe.normal_scale:
        scan = normalized(scan, recipe.normal_scale, recipe.normal_limit_sd)
    # Resampling to the scan's own spacing only crops it.
    voxel_mm = recipe.voxel_mm or ((0.0,) * 3 if recipe.is_cropped else None)
    return resample(
        *(scan, outline, voxel_mm, recipe.interpolator, recipe.padding),
        for_filters=for_filters,
        is_hu=not recipe.normal_scale,
    )


def patch_features(patch: Patch, recipe: Recipe) -> FeatureValues:
    """Of an array and a mask as they are, by the recipe's steps that follow resampling."""
    voxels = int(np.count_nonzero(patch.mask))
    require_outline_within_limit(voxels)
    if not voxels:
        reason = "the outline is too small to hold a voxel of the resampled grid"
        return FeatureValues.of(recipe.columns, {}, reason)
    kept, out_of_range = resegmented(patch, recipe)
    kept_voxels = np.count_nonzero(kept)
    if reason := _why_too_small(kept, recipe):
        return FeatureValues.of(recipe.columns, {}, reason if kept_voxels else out_of_range)

    # PyRadiomics measures the shape of the outline only within the bounds of the voxels in range.
    outline = kept if recipe.range_cuts_shape else patch.mask
    start, stop = used_bounds(kept if kept_voxels > 1 else patch.mask)
    box = tuple(map(slice, start, stop))[::-1]
    parts = list(_shape(outline[box], patch, recipe))
    if kept_voxels:
        parts += _intensities(patch, kept[box], (start, stop), recipe)
    values = dict.fromkeys(recipe.columns, math.nan)
    missing: dict[str, str] = {}
    for part in parts:
        values |= part.values
        missing |= part.missing
    if len(values) > len(recipe.columns):
        # The formulas give whole classes, and a parameter file may want a few of their features.
        values = {name: values[name] for name in recipe.columns}
        missing = {name: why for name, why in missing.items() if name in values}
    if not kept_voxels:
        missing = {n: missing.get(n, out_of_range) for n in values if math.isnan(values[n])}
    return FeatureValues(values, missing)


def resegmented(patch: Patch, recipe: Recipe) -> tuple[Mask, str]:
    """The voxels in range, and what to say if there are none. The filters play no part in it."""
    inside, limits = patch.values[patch.mask], recipe.kept_range or (-math.inf,)
    if recipe.kept_range and recipe.range_mode == "relative":
        limits = tuple(inside.max() * float(share) for share in limits)
    elif recipe.kept_range and recipe.range_mode == "sigma":
        limits = tuple(inside.mean() + inside.std() * count for count in limits)
    low, high, *_ = *limits, math.inf
    kept = patch.mask.copy()
    kept[patch.mask] = (inside >= low) & (inside <= high)
    where = f"between {low:g} and {high:g}" if high < math.inf else f"at or above {low:g}"
    unit = "after normalization" if recipe.normal_scale else "HU"
    return kept, f"no voxel of the outline lies {where} {unit}"


def _why_too_small(mask: Mask, recipe: Recipe) -> str:
    least = recipe.least_dimensions
    if least > 1 and (not mask.any() or (np.diff(used_bounds(mask), axis=0) > 1).sum() < least):
        return f"the outline has fewer than the {least} dimensions of minimumROIDimensions"
    if recipe.too_few_voxels and mask.sum() <= recipe.too_few_voxels:
        return f"the outline has no more than the {recipe.too_few_voxels} voxels of minimumROISize"
    return ""


def _shape(mask: Mask, patch: Patch, recipe: Recipe) -> Iterator[FeatureValues]:
    for kind in filter(recipe.features.get, ("shape", "shape2D")) if mask.any() else ():
        found, reason = {}, ONE_VOXEL
        if kind == "shape":
            found = shape_features(mask, patch.spacing_mm)
        elif recipe.flat_axis is not None and mask.shape[recipe.flat_axis] == 1:
            found = shape_2d_features(mask, patch.spacing_mm, recipe.flat_axis)
        else:
            reason = "shape2D needs an outline in one slice"
        named = {f"original_{kind}_{n}": found.get(n, math.nan) for n in recipe.features[kind]}
        yield FeatureValues.of(list(named), named, reason)


def _intensities(
    patch: Patch, mask: Mask, box: tuple[Integers, Integers], recipe: Recipe
) -> Iterator[FeatureValues]:
    """`mask` spans the box. Images with the same settings go through the formulas together."""
    around = patch.image and Surroundings(patch.image, (patch.start + box[0], patch.start + box[1]))
    original = patch.values[tuple(map(slice, *box))[::-1]]
    stacks: dict[FormulaSettings, dict[str, NDArray[Any]]] = {}
    for each in filter(lambda each: each.formulas.classes, recipe.image_types):
        images = each.filtered(around) if around and each.kind != "Original" else [original]
        for name, image in zip(each.names, images, strict=True):
            if isinstance(image, str):
                yield FeatureValues.of(recipe.columns_of(name), {}, image)
            else:
                stacks.setdefault(each.formulas, {})[name] = image[mask]
    for formulas, stack in stacks.items():
        try:
            yield from stack_features([*stack.values()], mask, patch.spacing_mm, formulas, [*stack])
        except InputError as error:  # One image alone, with too many grey levels.
            if not recipe.has_filters:
                raise
            yield FeatureValues.of(recipe.columns_of(*stack), {}, str(error))
