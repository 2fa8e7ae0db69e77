"""What is computed for a nodule. Our own settings and a parameter file both come down to this."""

import functools
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from nodulekit.errors import InputError
from nodulekit.features.names import CLASS_FEATURES, NEVER_COMPUTED, ON_REQUEST
from nodulekit.features.parameters.padding import unmarked
from nodulekit.features.parameters.schema import (
    IMAGE_RULES,
    INTERPOLATOR_NAMES,
    SCAN_RULES,
    Rule,
    check_parameters,
)
from nodulekit.features.settings import FeatureSettings
from nodulekit.features.standard.filters.image_types import IMAGE_TYPES, ImageType
from nodulekit.features.standard.formula_settings import FormulaSettings
from nodulekit.features.standard.interpolation import ITK_INTERPOLATORS

_SHAPES = ("shape", "shape2D")


@dataclass(frozen=True, eq=False)
class Recipe:
    """PyRadiomics' steps in their order: normalize, resample or crop, resegment, filter, describe.

    `normal_scale` is None without normalization, and a 0 in `voxel_mm` keeps that axis.
    `features` has the wanted ones of each class.
    """

    normal_scale: float | None
    normal_limit_sd: float | None
    voxel_mm: tuple[float, ...] | None
    interpolator: str
    padding: int
    is_cropped: bool
    kept_range: tuple[float, ...]
    range_mode: str
    range_cuts_shape: bool
    least_dimensions: int
    too_few_voxels: int
    flat_axis: int | None
    image_types: tuple[ImageType, ...]
    features: dict[str, tuple[str, ...]]

    @classmethod
    def of(cls, parameters: Mapping[str, Any]) -> Self:
        """From the content of a parameter file. What it leaves out has PyRadiomics' default."""
        check_parameters(unmarked(parameters))
        given = parameters.get("setting") or {}
        setting = _with_defaults(given, SCAN_RULES | IMAGE_RULES)
        features = _features(parameters.get("featureClass"), setting["force2D"])
        # An interpolator that is named but left empty turns resampling off.
        spacing = given.get("interpolator", True) and setting["resampledPixelSpacing"]
        recipe = cls(
            normal_scale=setting["normalizeScale"] if setting["normalize"] else None,
            normal_limit_sd=setting["removeOutliers"],
            voxel_mm=tuple(spacing) if spacing else None,
            interpolator=INTERPOLATOR_NAMES[setting["interpolator"]],
            padding=setting["padDistance"],
            is_cropped=setting["preCrop"],
            kept_range=tuple(sorted(setting["resegmentRange"] or ())),
            range_mode=setting["resegmentMode"],
            range_cuts_shape=setting["resegmentShape"],
            least_dimensions=setting["minimumROIDimensions"],
            too_few_voxels=setting["minimumROISize"] or 0,
            flat_axis=_flat_axis(setting),
            image_types=tuple(
                _image_type(kind, _with_defaults(given | (own or {}), IMAGE_RULES), features)
                for kind, own in (parameters.get("imageType") or {"Original": {}}).items()
            ),
            features=features,
        )
        if not recipe.columns:
            raise InputError("it asks for no feature that can be computed; add a feature class")
        return recipe

    @property
    def has_filters(self) -> bool:
        return any(each.kind != "Original" for each in self.image_types)

    @functools.cached_property
    def columns(self) -> tuple[str, ...]:
        """In PyRadiomics' order."""
        images = (name for each in self.image_types for name in each.names)
        intensities = (column for image in images for column in self.columns_of(image))
        return tuple(dict.fromkeys([*self.shape_columns, *intensities]))

    @functools.cached_property
    def shape_columns(self) -> list[str]:
        return [
            f"original_{kind}_{name}" for kind in _SHAPES for name in self.features.get(kind, ())
        ]

    def columns_of(self, image: str) -> list[str]:
        return [
            f"{image}_{kind}_{name}"
            for kind, names in self.features.items()
            if kind not in _SHAPES
            for name in names
        ]


def recipe_for(settings: FeatureSettings, parameters: Mapping[str, Any] | None = None) -> Recipe:
    """`parameters`, the content of a parameter file, take the place of `settings`."""
    return _recipe_of(json.dumps(parameters_for(settings) if parameters is None else parameters))


@functools.lru_cache(maxsize=16)
def _recipe_of(parameters_json: str) -> Recipe:
    return Recipe.of(json.loads(parameters_json))


def parameters_for(settings: FeatureSettings) -> dict[str, Any]:
    """The parameter file with which PyRadiomics gives the values of these settings."""
    setting: dict[str, Any] = {"minimumROIDimensions": 1}
    if settings.voxel_mm is not None:
        setting["resampledPixelSpacing"] = [float(settings.voxel_mm)] * 3
        setting["interpolator"] = ITK_INTERPOLATORS[settings.interpolator]
    if settings.bin_count:
        setting["binCount"] = int(settings.bin_count)
    else:
        setting["binWidth"] = float(settings.bin_width_hu)
    if settings.range_hu:
        setting["resegmentRange"] = list(settings.range_hu)
    return {
        "setting": setting,
        "imageType": {
            kind: {"sigma": list(settings.log_sigma_mm)} if kind == "LoG" else {}
            for kind in IMAGE_TYPES
            if kind.lower() in ("original", *settings.filters)
        },
        "featureClass": {kind: [] for kind in CLASS_FEATURES if kind != "shape2D"},
    }


def _with_defaults(given: Mapping[str, Any], rules: Mapping[str, Rule]) -> dict[str, Any]:
    return {
        name: rule.default if given.get(name) is None else given[name]
        for name, rule in rules.items()
    }


def _flat_axis(setting: Mapping[str, Any]) -> int | None:
    return int(setting["force2Ddimension"]) if setting["force2D"] else None


def _features(classes: Mapping[str, Any] | None, is_2d: bool) -> dict[str, tuple[str, ...]]:
    return {
        kind: tuple(
            name
            for name in dict.fromkeys(names or CLASS_FEATURES[kind])
            if name not in NEVER_COMPUTED.get(kind, ())
        )
        for kind, names in (classes or dict.fromkeys(CLASS_FEATURES)).items()
        if is_2d or kind != "shape2D"
    }


def _image_type(
    kind: str, setting: Mapping[str, Any], features: Mapping[str, tuple[str, ...]]
) -> ImageType:
    formulas = FormulaSettings(
        bin_width=setting["binWidth"],
        bin_count=setting["binCount"],
        classes=tuple(each for each, names in features.items() if names and each not in _SHAPES),
        distances=tuple(setting["distances"]),
        flat_axis=_flat_axis(setting),
        shift=setting["voxelArrayShift"],
        gldm_alpha=setting["gldm_a"],
        symmetric_glcm=setting["symmetricalGLCM"],
        weighting=setting["weightingNorm"],
        skipped=frozenset({"MCC"}.difference(features.get("glcm", ()))),
        extra=frozenset(ON_REQUEST["firstorder"]).intersection(features.get("firstorder", ())),
    )
    return ImageType(
        kind,
        formulas,
        sigmas_mm=tuple(setting["sigma"]),
        wavelet=setting["wavelet"],
        first_level=setting["start_level"],
        levels=setting["level"],
        gradient_per_mm=setting["gradientUseSpacing"],
    )
