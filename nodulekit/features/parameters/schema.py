"""What a parameter file may hold. Whatever our engine cannot do is refused by its name."""

import difflib
import math
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from nodulekit.errors import InputError
from nodulekit.features.limits import MAX_GREY_LEVELS
from nodulekit.features.names import CLASS_FEATURES, NEVER_COMPUTED, ON_REQUEST
from nodulekit.features.settings import VOXEL_RANGE_MM
from nodulekit.features.standard.filters.image_types import IMAGE_TYPES
from nodulekit.features.standard.filters.wavelet import low_pass_taps
from nodulekit.features.standard.interpolation import ITK_INTERPOLATORS

INTERPOLATOR_NAMES: dict[object, str] = {itk: name for name, itk in ITK_INTERPOLATORS.items()} | {
    1: "nearest",
    2: "linear",
    3: "bspline",
}
_ONLY_PYRADIOMICS = ("LBP2D", "LBP3D", "sitkLabelGaussian")


class Rule(NamedTuple):
    default: Any
    accepts: Callable[[Any], bool]
    wanted: str


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _switch(default: bool) -> Rule:
    return Rule(default, lambda value: type(value) is bool, "true or false")


def _positive(default: float | None = None) -> Rule:
    return Rule(default, lambda value: _is_number(value) and value > 0, "a positive number")


def _whole(default: int | None, low: int, high: float = math.inf) -> Rule:
    wanted = f"a whole number from {low}" + (f" to {high}" if high < math.inf else "")
    return Rule(default, lambda value: type(value) is int and low <= value <= high, wanted)


def _one_of(default: str | None, *choices: str) -> Rule:
    return Rule(default, lambda value: value in choices, f"one of {', '.join(choices)}")


def _list(default: Any, accepts: Callable[[Any], bool], lengths: range, wanted: str) -> Rule:
    return Rule(
        default,
        lambda value: type(value) is list and len(value) in lengths and all(map(accepts, value)),
        f"a list of {wanted}",
    )


_FINEST, _COARSEST = VOXEL_RANGE_MM
SCAN_RULES = {
    "normalize": _switch(False),
    "normalizeScale": _positive(1),
    "removeOutliers": _positive(),
    "resampledPixelSpacing": _list(
        None,
        lambda mm: _is_number(mm) and (mm == 0 or _FINEST <= mm <= _COARSEST),
        range(3, 4),
        f"three numbers from {_FINEST:g} to {_COARSEST:g} mm, or 0 to keep an axis",
    ),
    "interpolator": Rule(
        "sitkBSpline",
        lambda value: type(value) in (str, int) and value in INTERPOLATOR_NAMES,
        f"one of {', '.join(ITK_INTERPOLATORS.values())}",
    ),
    "padDistance": _whole(5, 0),
    "preCrop": _switch(False),
    "resegmentRange": _list(None, _is_number, range(1, 3), "one or two numbers"),
    "resegmentMode": _one_of("absolute", "absolute", "relative", "sigma"),
    "resegmentShape": _switch(False),
    "minimumROIDimensions": _whole(2, 1, 3),
    "minimumROISize": _whole(None, 1),
    # These four are about mask files, and the outline is chosen and aligned before it comes here.
    "label": _whole(1, 1),
    "label_channel": _whole(0, 0),
    "correctMask": _switch(False),
    "geometryTolerance": _positive(),
    # Its diagnostics are no features.
    "additionalInfo": _switch(True),
}
"""The settings that PyRadiomics reads once for a scan."""
IMAGE_RULES = {
    "binWidth": _positive(25),
    "binCount": _whole(None, 1, MAX_GREY_LEVELS),
    "force2D": _switch(False),
    "force2Ddimension": _whole(0, 0, 2),
    "distances": _list([1], _whole(1, 1, 10).accepts, range(1, 11), "whole numbers from 1 to 10"),
    "voxelArrayShift": Rule(0, _is_number, "a number"),
    "symmetricalGLCM": _switch(True),
    "weightingNorm": _one_of(None, "manhattan", "euclidean", "infinity", "no_weighting"),
    "gldm_a": _whole(0, 0),
    "sigma": _list([], _positive().accepts, range(100), "positive numbers, in mm"),
    "wavelet": Rule(
        "coif1",
        lambda value: type(value) is str and value in low_pass_taps(),
        "a discrete wavelet of PyWavelets, such as coif1, haar, db2, sym4 or bior1.3",
    ),
    "start_level": _whole(0, 0, 5),
    "level": _whole(1, 1, 5),
    "gradientUseSpacing": _switch(True),
}
"""Those that each image type may also set for itself."""
_MAP_SETTINGS = ("kernelRadius", "maskedKernel", "initValue", "voxelBatch")


def check_parameters(parameters: Mapping[str, Any]) -> None:
    _entries(parameters, "section", ("setting", "imageType", "featureClass", "voxelSetting"))
    # PyRadiomics reads these only when it makes feature maps.
    _entries(parameters.get("voxelSetting"), "voxel setting", _MAP_SETTINGS)
    shared = _checked_settings(parameters.get("setting"))
    for kind, own in _entries(parameters.get("imageType"), "image type", IMAGE_TYPES).items():
        settings = _checked_settings(own)
        if misplaced := [name for name in settings if name in SCAN_RULES]:
            raise InputError(
                f"{misplaced[0]} has no effect under {kind}, in PyRadiomics or here; move it to "
                "the section 'setting', or delete it"
            )
        if kind == "LoG" and not (shared | settings).get("sigma"):
            raise InputError("LoG has no sigma; give a list in mm, such as sigma: [1.0, 3.0]")
    classes = _entries(parameters.get("featureClass"), "feature class", CLASS_FEATURES)
    for kind, features in classes.items():
        if not isinstance(features or [], list):
            raise InputError(f"{kind} cannot be {features!r}; give a list of features, or nothing")
        known = (*CLASS_FEATURES[kind], *ON_REQUEST.get(kind, ()), *NEVER_COMPUTED.get(kind, ()))
        _entries(dict.fromkeys(map(str, features or ())), f"{kind} feature", known)


def _checked_settings(section: Any) -> dict[str, Any]:
    rules = SCAN_RULES | IMAGE_RULES
    settings = _entries(section, "setting", rules)
    for name, value in settings.items():
        if value is not None and not rules[name].accepts(value):
            _refuse_if_only_pyradiomics(name, value)
            raise InputError(f"{name} cannot be {value!r}; give {rules[name].wanted}")
    return settings


def _entries(section: Any, what: str, known: Collection[str]) -> dict[str, Any]:
    if not isinstance(section or {}, dict):
        raise InputError(f"{section!r} is no {what} with its value; write each as 'name: value'")
    for name in section or {}:
        if name not in known:
            _refuse_if_only_pyradiomics(what, name)
            close = difflib.get_close_matches(str(name), known, 1)
            remedy = f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}"
            raise InputError(f"there is no {what} {name}; {remedy}")
    return dict(section or {})


def _refuse_if_only_pyradiomics(what: str, name: object) -> None:
    if name in _ONLY_PYRADIOMICS or str(name).startswith(("lbp2D", "lbp3D")):
        raise InputError(
            f"the built-in engine lacks the {what} {name}; delete it, or add `engine='pyradiomics'`"
        )
