"""How large a region may be. Each limit is checked before the memory is taken."""

import math
from collections.abc import Iterable

from nodulekit.errors import InputError

MAX_GREY_LEVELS = 2048
MAX_OUTLINE_VOXELS = 8_000_000
MAX_BOX_VOXELS = 32_000_000
MAX_NEIGHBOUR_PAIRS = 13 * MAX_OUTLINE_VOXELS

_REMEDY = "check that the outline holds one nodule, or choose larger voxels"


def require_box_within_limit(size: Iterable[int]) -> None:
    edges = [int(edge) for edge in size]
    if math.prod(edges) > MAX_BOX_VOXELS:
        raise InputError(
            f"the outline spans {' x '.join(map(str, edges))} voxels, and features are limited to "
            f"a span of {MAX_BOX_VOXELS:,}; {_REMEDY}"
        )


def require_outline_within_limit(voxels: int) -> None:
    if voxels > MAX_OUTLINE_VOXELS:
        raise InputError(
            f"the outline holds {voxels:,} voxels, and features are limited to "
            f"{MAX_OUTLINE_VOXELS:,}; {_REMEDY}"
        )


def require_pairs_within_limit(voxels: int, directions: int) -> None:
    if voxels * directions > MAX_NEIGHBOUR_PAIRS:
        raise InputError(
            f"these distances give {voxels * directions:,} pairs of voxels in this outline, and "
            f"the limit is {MAX_NEIGHBOUR_PAIRS:,}; choose fewer distances or larger voxels"
        )


def require_levels_within_limit(levels: float, bin_width: float) -> None:
    if not levels <= MAX_GREY_LEVELS:
        raise InputError(
            f"a bin width of {bin_width:g} gives {levels:.0f} grey levels in this outline, and the "
            f"limit is {MAX_GREY_LEVELS}; choose wider bins"
        )
