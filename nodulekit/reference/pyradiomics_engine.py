"""PyRadiomics itself as the feature engine, with our settings or with a user's parameter file."""

import contextlib
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from nodulekit.errors import InputError
from nodulekit.features.names import SLICE_FEATURES, column, feature_class
from nodulekit.features.parameters.padding import scan_for, unmarked
from nodulekit.features.parameters.recipe import parameters_for, recipe_for
from nodulekit.features.settings import FeatureSettings, SliceSettings
from nodulekit.features.standard.resampling import is_whole
from nodulekit.features.standard.shape import with_axial_slices
from nodulekit.features.standard.slice_features import INTENSITY_PER_HU, axial_slices
from nodulekit.features.values import FeatureValues, SliceValues
from nodulekit.imaging.files.images import to_itk
from nodulekit.imaging.hounsfield import AIR_HU
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.volume import Floats, Volume
from nodulekit.reference.pyradiomics_calls import execute, quiet, radiomics, require_pyradiomics
from nodulekit.reference.pyradiomics_parameters import columns_of

_NO_VALUE = "PyRadiomics gives no value"
_FILTER_TOO_WIDE = f"{_NO_VALUE}, as a filter is wider than the scan or than padDistance allows"


@dataclass(frozen=True)
class PyRadiomicsEngine:
    """`parameters`, the content of a parameter file, take the place of the 3D settings."""

    parameters: dict[str, Any] | None = None
    columns: tuple[str, ...] = field(init=False, default=())

    def __post_init__(self) -> None:
        require_pyradiomics()
        if self.parameters is not None:
            object.__setattr__(self, "columns", columns_of(unmarked(self.parameters)))

    def volume_features(
        self, scan: Volume, outline: Outline, settings: FeatureSettings
    ) -> FeatureValues:
        """PyRadiomics is given the whole scan, on which its grid and its filters depend."""
        _require_sound_spline(scan, self.parameters or parameters_for(settings))
        array = scan_for(self.parameters, scan).array
        if is_whole(array):
            array = array.astype(np.int16, copy=False)
        images = to_itk(Volume(array, scan.ijk_to_lps)), to_itk(outline.on_grid_of(scan))
        if self.parameters is None:
            values, reason = _as_far_as_possible(images, settings)
            names = list(recipe_for(settings).columns)
            return FeatureValues.of(names, with_axial_slices(values, scan), reason)
        try:
            values = execute(images, unmarked(self.parameters))
        except (ValueError, RuntimeError) as error:
            raise InputError(
                f"PyRadiomics refuses this nodule: {error}. Check its outline, and the parameter "
                "file's resegmentRange, minimumROIDimensions and minimumROISize."
            ) from error
        names = list(dict.fromkeys([*self.columns, *values]))
        reason = _NO_VALUE if len(values) == len(names) else _FILTER_TOO_WIDE
        return FeatureValues.of(names, with_axial_slices(values, scan), reason)

    def slice_features(
        self, scan: Volume, outline: Outline, settings: SliceSettings
    ) -> SliceValues:
        """PyRadiomics has no mode for this, so it is called on each slice as a 2D image."""
        slices = axial_slices(scan, outline)
        hu = slices.hu.astype(np.float64)
        binned, width = hu - AIR_HU, settings.bin_width_hu
        if settings.binning == "count":
            bin_image = radiomics("imageoperations").binImage
            binned, width = bin_image(hu, slices.mask, binCount=settings.bin_count)[0], 1.0
        rows = [
            _one_slice(*planes, slices.pixel_mm, width)
            for planes in zip((hu - AIR_HU) * INTENSITY_PER_HU, binned, slices.mask, strict=True)
        ]
        return slices.described_by(
            np.array([[row.get(name, np.nan) for name in SLICE_FEATURES] for row in rows])
        )


def _require_sound_spline(scan: Volume, parameters: dict[str, Any]) -> None:
    setting = parameters.get("setting", {})
    is_spline = setting.get("interpolator", "sitkBSpline") in ("sitkBSpline", sitk.sitkBSpline)
    if is_spline and setting.get("resampledPixelSpacing") and 2 in scan.size:
        raise InputError(
            "PyRadiomics' B-spline gives random values on a scan of two slices; give more of the "
            "scan, or choose another interpolator"
        )


def _as_far_as_possible(
    images: tuple[sitk.Image, sitk.Image], settings: FeatureSettings
) -> tuple[dict[str, float], str]:
    """All features; or shape alone, when too little is in range; or none. Then the reason."""
    try:
        values = execute(images, parameters_for(settings))
        is_complete = len(values) == len(recipe_for(settings).columns)
        return values, _NO_VALUE if is_complete else _FILTER_TOO_WIDE
    except ValueError as error:
        reason = f"{_NO_VALUE} ({error})"
    shape_alone = parameters_for(replace(settings, range_hu=None, filters=(), log_sigma_mm=()))
    shape_alone["featureClass"] = {"shape": []}
    with contextlib.suppress(ValueError):
        return execute(images, shape_alone), reason
    return {}, reason


def _one_slice(
    intensity: Floats, binned: NDArray[Any], mask: NDArray[np.bool_], pixel_mm: Floats, width: float
) -> dict[str, float]:
    def image(array: NDArray[Any]) -> sitk.Image:
        result = sitk.GetImageFromArray(array)
        result.SetSpacing(pixel_mm.tolist())
        return result

    if mask.sum() < 2:
        return {}
    classes, label = radiomics().getFeatureClasses(), image(mask.astype(np.uint8))
    values: dict[str, float] = {}
    with quiet():
        for name in dict.fromkeys(map(str, map(feature_class, SLICE_FEATURES))):
            results = classes[name](image(binned), label, binWidth=width).execute()
            values |= {column(name, feature): float(value) for feature, value in results.items()}
        # Energy alone depends on the paper's scale, which as a float would blur the bins' edges.
        energy = classes["firstorder"](image(intensity), label)
        energy.enableFeatureByName("TotalEnergy")
        values[column("firstorder", "TotalEnergy")] = float(energy.execute()["TotalEnergy"])
    return values
