"""A reading in plain words, the same in the panel and in the report."""

import math

from nodulekit.screening.description import UNCERTAIN, Description, rounded
from nodulekit.screening.growth import GROWING, STABLE, Growth
from nodulekit.screening.lung_rads import GROWTH_MM
from nodulekit.screening.reading import NEW, NOT_FOUND, Reading
from nodulekit.segmentation.measurements import Measurements

LOBES = {
    "RUL": "right upper lobe",
    "RML": "right middle lobe",
    "RLL": "right lower lobe",
    "LUL": "left upper lobe",
    "LLL": "left lower lobe",
}


def axes(found: Measurements) -> str:
    return f"{rounded(found.long_axis_mm)} x {rounded(found.short_axis_mm)} mm"


def solid_part(described: Description) -> str:
    sizes_mm = filter(None, (described.solid_size_mm, described.solid_short_axis_mm))
    return " x ".join(str(rounded(each)) for each in sizes_mm) + " mm"


def lobe_or_side(reading: Reading) -> str:
    side = reading.location.side if reading.location else ""
    return LOBES.get(reading.description.lobe) or (side and f"{side} lung")


def place(reading: Reading) -> str:
    """Such as "right upper lobe (suggested), slice 54 of 120"."""
    if (location := reading.location) is None:
        return ""
    where = lobe_or_side(reading) + " (suggested)" * reading.is_suggested("lobe")
    return ", ".join(
        filter(None, [where, f"slice {location.slice_number} of {location.slice_count}"])
    )


def change(reading: Reading, brief: bool = False) -> str:
    """Whole sentences, or nothing at baseline. If `brief`, only a real change has numbers."""
    since = reading.before.date if reading.before else None
    sentences = []
    if reading.change == NEW:
        sentences.append(f"New since {since}.")
    elif reading.change == NOT_FOUND:
        sentences.append(f"Not found. It was last seen on {since}.")
    elif reading.change == UNCERTAIN:
        sentences.append(f"It may be new. Check its doubtful match on the scan of {since}.")
    elif (
        brief
        and reading.change == STABLE
        and abs(reading.description.diameter_growth_mm or 0) <= GROWTH_MM
    ):
        sentences.append(f"Stable since {since}.")
    elif found := reading.growth:
        sentences.append(f"{reading.change.capitalize()} since {since}: {_amounts(found)}.")
        if reading.change == GROWING and found.doubling_time_days:
            sentences.append(f"Volume doubling time: {_doubling_time(found)}.")
        elif reading.change == STABLE and not brief:
            limit = f"{found.least_change:.0%} more {found.judged_by}"
            sentences.append(f"Up to {limit} is within the measurement error.")
    if caveat := reading.caveat:
        sentences.append(caveat[0].upper() + caveat[1:].rstrip(".") + ".")
    return " ".join(sentences)


def _amounts(found: Growth) -> str:
    return (
        f"mean diameter {found.diameter_change_mm:+z.1f} mm, "
        f"volume {found.volume_change:+z.0%}, mass {found.mass_change:+z.0%}"
    )


def _doubling_time(found: Growth) -> str:
    days = f"{found.doubling_time_days:,.0f} days"
    if found.doubling_time_interval_days is None:
        return days
    low, high = found.doubling_time_interval_days
    span = f"{low:,.0f} or more" if math.isinf(high) else f"{low:,.0f} to {high:,.0f}"
    return f"{days} (range: {span})"
