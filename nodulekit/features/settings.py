"""How features are computed. The defaults are those of the two papers."""

import math
from dataclasses import dataclass
from typing import Any

from nodulekit.errors import InputError
from nodulekit.features.limits import MAX_GREY_LEVELS
from nodulekit.settings import Settings, require_choice

INTERPOLATORS = ("lanczos", "bspline", "linear", "nearest")
FILTERS = ("wavelet", "log", "square", "squareroot", "logarithm", "exponential", "gradient")
DEFAULT_LOG_SIGMA_MM = (1.0, 2.0, 3.0)
SLICE_BINNINGS = ("width", "count")

VOXEL_RANGE_MM = (0.1, 10.0)


@dataclass(frozen=True)
class FeatureSettings(Settings):
    """The 3D features, by default as in the harmonization paper.

    `voxel_mm=None` keeps the scan's own grid, a `bin_count` takes the place of `bin_width_hu`, and
    `range_hu=None` keeps every voxel. `filters` add the features of filtered images, and "log"
    gives one image for each of `log_sigma_mm`.
    """

    voxel_mm: float | None = 1.0
    interpolator: str = "lanczos"
    bin_width_hu: float = 25.0
    bin_count: int | None = None
    range_hu: tuple[float, float] | None = (-700.0, 500.0)
    filters: tuple[str, ...] = ()
    log_sigma_mm: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        require_choice("the interpolator", self.interpolator, INTERPOLATORS)
        _require_bins(self.bin_width_hu, self.bin_count)
        finest, coarsest = VOXEL_RANGE_MM
        if self.voxel_mm is not None and not finest <= self.voxel_mm <= coarsest:
            raise InputError(
                f"the voxel size cannot be {self.voxel_mm:g} mm; choose from {finest:g} to "
                f"{coarsest:g} mm"
            )
        if self.range_hu is not None:
            limits = tuple(map(float, self.range_hu))
            if len(limits) != 2 or not -math.inf < limits[0] < limits[1] < math.inf:
                raise InputError(
                    f"the HU range cannot be {self.range_hu}; give the lowest value to keep and "
                    "then the highest"
                )
            object.__setattr__(self, "range_hu", limits)
        self._put_filters_in_order()

    def to_dict(self) -> dict[str, Any]:
        """Without filters it is what earlier releases stored, so their studies still match."""
        return {name: value for name, value in super().to_dict().items() if value != []}

    def _put_filters_in_order(self) -> None:
        """Equal choices then compare equal, and name their columns alike."""
        names = [self.filters] if isinstance(self.filters, str) else self.filters
        for name in names:
            require_choice("a filter", name, FILTERS)
        sigmas = tuple(sorted(set(map(float, self.log_sigma_mm))))
        if wrong := [sigma for sigma in sigmas if not 0 < sigma < math.inf]:
            raise InputError(f"a LoG sigma cannot be {wrong[0]:g} mm; give a positive number")
        if sigmas and "log" not in names:
            raise InputError("a sigma is for the LoG filter; add 'log' to `filters=`")
        object.__setattr__(self, "filters", tuple(name for name in FILTERS if name in names))
        if "log" in names:
            object.__setattr__(self, "log_sigma_mm", sigmas or DEFAULT_LOG_SIGMA_MM)


@dataclass(frozen=True)
class SliceSettings(Settings):
    """The features of each axial slice, as in the screening paper.

    With `binning="width"`, bins of `bin_width_hu` start at air, so that their edges are the same
    in every nodule. With "count", `bin_count` bins span the values of the whole outline.
    """

    binning: str = "width"
    bin_width_hu: float = 31.25
    bin_count: int = 128

    def __post_init__(self) -> None:
        require_choice("the slice binning", self.binning, SLICE_BINNINGS)
        _require_bins(self.bin_width_hu, self.bin_count)


def _require_bins(width_hu: float, count: int | None) -> None:
    if not 0 < width_hu < math.inf:
        raise InputError(f"the bin width cannot be {width_hu:g} HU; give a positive number")
    if count is not None and count not in range(1, MAX_GREY_LEVELS + 1):
        raise InputError(
            f"the bin count cannot be {count}; give a whole number from 1 to {MAX_GREY_LEVELS}"
        )
