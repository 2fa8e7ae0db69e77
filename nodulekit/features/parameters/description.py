"""How the 3D features were computed, in words for a Methods section."""

from collections.abc import Iterable, Mapping
from typing import Any

from nodulekit.errors import InputError
from nodulekit.features.parameters.recipe import Recipe, recipe_for
from nodulekit.features.settings import FeatureSettings
from nodulekit.features.standard.filters.image_types import ImageType
from nodulekit.features.standard.formula_settings import FormulaSettings

_PLANES = ("slice", "plane of constant row", "plane of constant column")
_WORDS = {"bspline": "B-spline", "nearest": "nearest-neighbour", "linear": "linear"}


def described(settings: FeatureSettings, parameters: Mapping[str, Any] | None) -> str:
    """The end of the sentence "Features were computed ...", and what else there is to say."""
    try:
        recipe = recipe_for(settings, parameters)
    except InputError:  # PyRadiomics itself ran something that we lack.
        return f"with these parameters: {parameters}."
    unit = "" if recipe.normal_scale else " HU"
    usual = recipe.image_types[0].formulas
    steps = [_plane(usual), _grid(recipe), f"with {_formulas(usual, unit)}", _kept(recipe, unit)]
    sentences = [f"{', '.join(steps)}."]
    if recipe.normal_scale:
        limit = f", cut off at {recipe.normal_limit_sd:g}," if recipe.normal_limit_sd else ""
        sentences.append(
            f"The whole scan was first converted to z-scores{limit} and multiplied by "
            f"{recipe.normal_scale:g}."
        )
    if recipe.has_filters:
        images = "; ".join(_images(each, usual, unit) for each in recipe.image_types)
        seen = "the whole scan"
        if recipe.voxel_mm or recipe.is_cropped:
            seen = f"the outline's bounding box and {recipe.padding} more voxels on each side"
        sentences.append(
            f"The {len(recipe.columns):,} features came from these images: {images}. The filters "
            f"were applied to {seen}."
        )
    return " ".join(sentences)


def _plane(formulas: FormulaSettings) -> str:
    axis = formulas.flat_axis
    return "in 3D" if axis is None else f"with texture within each {_PLANES[axis]}"


def _grid(recipe: Recipe) -> str:
    if not recipe.voxel_mm or not any(recipe.voxel_mm):
        return "on the scan's own voxels"
    edges = [f"{edge:g} mm" if edge else "the scan's own spacing" for edge in recipe.voxel_mm]
    interpolator = _WORDS.get(recipe.interpolator, recipe.interpolator.capitalize())
    size = edges[0] if len(set(edges)) == 1 else " by ".join(edges)
    return f"after {interpolator} resampling to {size}"


def _formulas(used: FormulaSettings, unit: str) -> str:
    parts = {
        f"{used.bin_count} bins" if used.bin_count else f"bins of {used.bin_width:g}{unit}": True,
        f"neighbours at {_listed(used.distances)} voxels": used.distances != (1,),
        f"a shift of {used.shift:g}{unit} for the energy features": used.shift,
        f"a GLDM tolerance of {used.gldm_alpha}": used.gldm_alpha,
        "an asymmetric GLCM": not used.symmetric_glcm,
        f"directions merged (weightingNorm {used.weighting})": used.weighting,
    }
    return ", ".join(part for part, applies in parts.items() if applies)


def _kept(recipe: Recipe, unit: str) -> str:
    if not recipe.kept_range:
        return "on all voxels"
    low, *high = recipe.kept_range
    unit = {
        "absolute": unit,
        "relative": " times the outline's highest value",
        "sigma": " standard deviations from the outline's mean",
    }[recipe.range_mode]
    span = f"from {low:g} to {high[0]:g}" if high else f"of at least {low:g}"
    return f"on voxels {span}{unit}" + " (also for shape)" * recipe.range_cuts_shape


def _images(image_type: ImageType, usual: FormulaSettings, unit: str) -> str:
    words = image_type.kind.replace("Root", " root").lower()
    if image_type.kind == "Wavelet":
        first, last = image_type.first_level + 1, image_type.first_level + image_type.levels
        levels = f"level {last}" if first == last else f"levels {first} to {last}"
        count = len(image_type.names)
        words = f"{count} undecimated {image_type.wavelet} wavelet bands ({levels})"
    elif image_type.kind == "LoG":
        words = f"Laplacian of Gaussian (sigma {_listed(image_type.sigmas_mm)} mm)"
    elif image_type.kind == "Gradient":
        words = f"gradient magnitude per {'mm' if image_type.gradient_per_mm else 'voxel'}"
    own = image_type.formulas
    return words if own == usual else f"{words}, {_plane(own)}, with {_formulas(own, unit)}"


def _listed(numbers: Iterable[float]) -> str:
    return ", ".join(f"{number:g}" for number in numbers)
