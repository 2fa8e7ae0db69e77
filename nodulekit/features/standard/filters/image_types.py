"""The images of each type that a parameter file can name, within the box round a nodule."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from nodulekit.features.standard.filters.laplacian import fits, laplacian_of_gaussian
from nodulekit.features.standard.filters.wavelet import band_names, wavelet_bands
from nodulekit.features.standard.formula_settings import FormulaSettings
from nodulekit.features.standard.normalization import slabs
from nodulekit.imaging.volume import Floats, Integers, Volume

# Each maps values x so that the image's largest absolute value, `top`, stays as it is.
_POINTWISE: dict[str, Callable[[Floats, float], Floats]] = {
    "Square": lambda x, top: (1 / np.sqrt(top) * x) ** 2,
    "SquareRoot": lambda x, top: np.sign(x) * np.sqrt(np.abs(x) * top),
    "Logarithm": lambda x, top: np.sign(x) * np.log(np.abs(x) + 1) * (top / np.log(top + 1)),
    "Exponential": lambda x, top: np.exp(np.log(top) / top * x),
}
IMAGE_TYPES = ("Original", "Wavelet", "LoG", *_POINTWISE, "Gradient")


@dataclass(frozen=True, eq=False)
class Surroundings:
    """All that a filter may look at, and the start and stop of the voxels that are wanted."""

    image: Volume
    box: tuple[Integers, Integers]

    @functools.cached_property
    def top(self) -> float:
        return max(max(-float(part.min()), float(part.max())) for part in slabs(self.image))


@dataclass(frozen=True)
class ImageType:
    """A type with its settings. `formulas` say how the features of its images are computed."""

    kind: str
    formulas: FormulaSettings
    sigmas_mm: tuple[float, ...]
    wavelet: str
    first_level: int
    levels: int
    gradient_per_mm: bool

    @functools.cached_property
    def names(self) -> list[str]:
        """How the columns of its images start. A sigma of 1 is named otherwise than one of 1.0."""
        if self.kind == "Wavelet":
            return band_names(len(self._axes), self.levels)
        if self.kind == "LoG":
            return [f"log-sigma-{str(sigma).replace('.', '-')}-mm-3D" for sigma in self.sigmas_mm]
        return [self.kind.lower()]

    def filtered(self, surroundings: Surroundings) -> list[NDArray[Any] | str]:
        """For each of `names`, the image or the reason why there is none."""
        image, box = surroundings.image, surroundings.box
        if self.kind == "Wavelet":
            levels = self.first_level, self.levels
            return [*wavelet_bands(image, box, self.wavelet, self._axes, *levels)]
        if self.kind == "LoG":
            return [
                laplacian_of_gaussian(image, box, sigma)
                if fits(image, sigma)
                else f"the scan or its padded crop is too thin for a LoG filter of {sigma:g} mm"
                for sigma in self.sigmas_mm
            ]
        if self.kind == "Gradient":
            return [_gradient(surroundings, self.gradient_per_mm)]
        if not surroundings.top:
            return ["every voxel is 0"]
        return [_POINTWISE[self.kind](image.crop(*box).array.astype(np.float64), surroundings.top)]

    @property
    def _axes(self) -> list[int]:
        return [axis for axis in (2, 1, 0) if axis != self.formulas.flat_axis]


def _gradient(surroundings: Surroundings, per_mm: bool) -> NDArray[np.float32]:
    start, stop = surroundings.box
    first = np.maximum(start - 1, 0)
    near = sitk.GetImageFromArray(surroundings.image.crop(first, stop + 1).array)
    near.SetSpacing(surroundings.image.spacing_mm.tolist())
    magnitude = sitk.GetArrayFromImage(sitk.GradientMagnitude(near, per_mm))
    return magnitude[tuple(map(slice, start - first, stop - first))[::-1]]
