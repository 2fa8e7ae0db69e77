"""Whether a nodule has grown between two scans by more than the error of measuring it."""

import datetime
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from nodulekit.harmonization.protocols import as_number
from nodulekit.imaging.acquisition import normalize_protocol
from nodulekit.imaging.volume import Volume
from nodulekit.pipeline import Nodule
from nodulekit.screening.tissue import measure_tissue

GROWING, STABLE, SHRINKING = "growing", "stable", "shrinking"
# Two scans on one day differ by up to this much, so the British Thoracic Society asks for more.
LEAST_RATIO = 1.25
SOLID_GROWTH_MM = 1.5
SOLID_PART_SHARE = 0.3
# The parts of the error, as log ratios, chosen on the development pairs of Tools/validation. The
# second is for slices as thick as the nodule is wide.
BASE_ERROR, SLICE_ERROR, PROTOCOL_ERROR, CROWDING_ERROR = 0.12, 0.45, 0.1, 0.35
SUBSOLID_FACTOR = 1.2
# How far the log ratio of the volumes may differ from that of the tissue in a doubling time.
OUTLINE_LEEWAY = 0.1
ALIKE_SLICES_MM, COMPARABLE_SLICES_MM = 0.55, 1.9

CORRECTED = "the doubling time is corrected for partial volume"
CUT_OFF = "the nodule touches the edge of a scan, so part of it may be missing"
OUTLINE_ONLY = (
    "the outline changed more than the nodule itself seems to have, so compare the outlines"
)
UNDATED = "without two different dates there is no doubling time"


@dataclass(frozen=True)
class Sighting:
    """A nodule on one scan, in plain numbers. `slice_mm` is the thickness or, if more, the spacing.

    `tissue_mm3` and `crowding` are those of `tissue.Tissue`.
    `kernel` and `contrast` are as in a study's columns, and empty if unknown.
    """

    date: datetime.date | None
    nodule_type: str
    long_axis_mm: float
    short_axis_mm: float
    solid_mean_mm: float
    volume_mm3: float
    mass_mg: float
    tissue_mm3: float
    crowding: float
    slice_mm: float
    pixel_mm: float
    kernel: str = ""
    contrast: str = ""
    is_cut_off: bool = False

    @classmethod
    def of(
        cls,
        nodule: Nodule,
        scan: Volume,
        date: datetime.date | None = None,
        acquisition: Mapping[str, str] | None = None,
    ) -> Self:
        found, acquisition = nodule.measurements, acquisition or {}
        stated_mm = as_number(acquisition.get("slice_thickness", "")) or 0.0
        return cls(
            date,
            found.nodule_type,
            found.long_axis_mm,
            found.short_axis_mm,
            (found.solid_size_mm + found.solid_short_axis_mm) / 2,
            found.volume_mm3,
            found.volume_mm3 * max(1 + found.mean_hu / 1000, 0.01),
            *measure_tissue(scan, nodule.outline),
            max(stated_mm, nodule.spacing_mm[2]),
            max(nodule.spacing_mm[:2]),
            acquisition.get("kernel", ""),
            acquisition.get("contrast", ""),
            nodule.touches_scan_edge,
        )

    @property
    def mean_diameter_mm(self) -> float:
        return (self.long_axis_mm + self.short_axis_mm) / 2


@dataclass(frozen=True)
class Growth:
    """Changes are later minus earlier, and those of volume and mass are shares: 0.25 is 25% more.

    `judged_by` is "volume" or "mass", and `least_change` the increase in it that counts as growth.
    A doubling time is None without two different dates or without an increase. Its interval spans
    the measurement error, and ends at infinity if that error could explain the increase.
    A subsolid nodule is also a growing one if only its solid part has grown.
    """

    change: str
    days: int | None
    diameter_change_mm: float
    volume_change: float
    mass_change: float
    judged_by: str
    least_change: float
    doubling_time_days: float | None
    doubling_time_interval_days: tuple[float, float] | None
    solid_change_mm: float
    caveat: str


def growth(earlier: Sighting, later: Sighting) -> Growth:
    """The dates decide which is the earlier. Without two different ones, the order given does."""
    days = (later.date - earlier.date).days if earlier.date and later.date else None
    if days is not None and days < 0:
        return growth(later, earlier)
    by_volume = math.log(later.volume_mm3 / earlier.volume_mm3)
    by_mass = math.log(later.mass_mg / earlier.mass_mg)
    by_tissue = math.log(later.tissue_mm3 / earlier.tissue_mm3)
    is_solid = earlier.nodule_type == later.nodule_type == "solid"
    judged, limit = by_volume if is_solid else by_mass, _error(earlier, later, is_solid)
    differences = _differences(earlier, later)
    is_comparable = abs(later.slice_mm - earlier.slice_mm) <= COMPARABLE_SLICES_MM

    # An outline can change where the nodule has not, so every witness must agree.
    witnesses = [judged, by_tissue]
    if earlier.is_cut_off or later.is_cut_off:
        witnesses.append(3 * math.log(later.mean_diameter_mm / earlier.mean_diameter_mm))
    change = GROWING if min(witnesses) > limit else SHRINKING if max(witnesses) < -limit else STABLE

    # A core can grow much and add little to the whole, but one protocol cannot fake even that.
    solid_change_mm = later.solid_mean_mm - earlier.solid_mean_mm
    is_denser = min(witnesses) > (limit if differences else SOLID_PART_SHARE * limit)
    solid_part_grew = not is_solid and is_denser and solid_change_mm > SOLID_GROWTH_MM

    # Blur swells a small nodule's outline, and no header tells of all blur. The tissue stays, but
    # it sets no lower limit for a subsolid nodule, which can gain it by becoming denser.
    least = by_tissue - OUTLINE_LEEWAY if is_solid else -math.inf
    by_size = min(max(by_volume, least), by_tissue + OUTLINE_LEEWAY)
    timed_days = days if earlier.is_cut_off == later.is_cut_off else None
    doubling_days, interval = _doubling_days(timed_days, by_size), None
    if doubling_days:
        error = math.hypot(limit, (by_volume - by_tissue) / 2)
        fastest, slowest = (_doubling_days(days, by_size + side * error) for side in (1, -1))
        interval = (fastest or math.inf, slowest or math.inf)

    named = ", ".join(differences)
    caveats = {
        f"the protocols differ too much to compare small changes ({named})": not is_comparable,
        f"the protocols differ ({named}), which widens the error": is_comparable and differences,
        CORRECTED: by_size != by_volume and doubling_days and change == GROWING,
        CUT_OFF: earlier.is_cut_off or later.is_cut_off,
        OUTLINE_ONLY: change == STABLE and not solid_part_grew and abs(judged) > limit,
        UNDATED: not days,
    }
    return Growth(
        change=GROWING if solid_part_grew else change,
        days=days,
        diameter_change_mm=later.mean_diameter_mm - earlier.mean_diameter_mm,
        volume_change=math.expm1(by_volume),
        mass_change=math.expm1(by_mass),
        judged_by="volume" if is_solid else "mass",
        least_change=math.expm1(limit),
        doubling_time_days=doubling_days,
        doubling_time_interval_days=interval,
        solid_change_mm=solid_change_mm,
        caveat="; ".join(text for text, applies in caveats.items() if applies),
    )


def _error(earlier: Sighting, later: Sighting, is_solid: bool) -> float:
    """The largest log ratio that measuring an unchanged nodule twice can be expected to give."""
    size_mm = math.cbrt(6 * math.sqrt(earlier.volume_mm3 * later.volume_mm3) / math.pi)
    coarsest_mm = max(earlier.slice_mm, later.slice_mm, earlier.pixel_mm, later.pixel_mm)
    error = math.hypot(
        BASE_ERROR,
        SLICE_ERROR * coarsest_mm / size_mm,
        SLICE_ERROR * (later.slice_mm - earlier.slice_mm) / size_mm,
        CROWDING_ERROR * (earlier.crowding + later.crowding) / 2,
        PROTOCOL_ERROR * bool(_differences(earlier, later)),
    )
    return max(error if is_solid else SUBSOLID_FACTOR * error, math.log(LEAST_RATIO))


def _differences(earlier: Sighting, later: Sighting) -> list[str]:
    """What is unknown on either scan does not count as a difference."""
    slices = f"slices of {round(earlier.slice_mm, 2):g} and {round(later.slice_mm, 2):g} mm"
    kernels = [normalize_protocol("kernel", each.kernel) for each in (earlier, later)]
    contrasts = {normalize_protocol("contrast", each.contrast) for each in (earlier, later)}
    differences = {
        slices: abs(later.slice_mm - earlier.slice_mm) > ALIKE_SLICES_MM,
        f"kernels {' and '.join(kernels)}": all(kernels) and kernels[0] != kernels[1],
        "contrast on one scan only": contrasts == {"yes", "no"},
    }
    return [text for text, applies in differences.items() if applies]


def _doubling_days(days: int | None, log_ratio: float) -> float | None:
    return days * math.log(2) / log_ratio if days and log_ratio > 1e-6 else None
