"""What computes features: our own code, or PyRadiomics in its place."""

from dataclasses import dataclass
from typing import Any, Protocol

from nodulekit.features.parameters.padding import scan_for
from nodulekit.features.parameters.recipe import recipe_for
from nodulekit.features.settings import FeatureSettings, SliceSettings
from nodulekit.features.standard.shape import with_axial_slices
from nodulekit.features.standard.slice_features import axial_slices, describe_slices
from nodulekit.features.standard.volume_features import volume_features
from nodulekit.features.values import FeatureValues, SliceValues
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.volume import Volume


class FeatureEngine(Protocol):
    """`scan` is the whole scan in HU, and `outline` lies on its grid."""

    def volume_features(
        self, scan: Volume, outline: Outline, settings: FeatureSettings
    ) -> FeatureValues: ...

    def slice_features(
        self, scan: Volume, outline: Outline, settings: SliceSettings
    ) -> SliceValues: ...


@dataclass(frozen=True)
class OwnEngine:
    """PyRadiomics' values, from numpy.

    `parameters`, the content of a parameter file, take the place of the 3D settings.
    """

    parameters: dict[str, Any] | None = None

    def volume_features(
        self, scan: Volume, outline: Outline, settings: FeatureSettings
    ) -> FeatureValues:
        scan = scan_for(self.parameters, scan)
        features = volume_features(scan, outline, recipe_for(settings, self.parameters))
        return FeatureValues(with_axial_slices(features.values, scan), features.missing)

    def slice_features(
        self, scan: Volume, outline: Outline, settings: SliceSettings
    ) -> SliceValues:
        return describe_slices(axial_slices(scan, outline), settings)
