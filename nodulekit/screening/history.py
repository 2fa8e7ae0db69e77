"""What a nodule's earlier scans add to its description."""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from nodulekit.screening.description import UNCERTAIN, Description, rounded
from nodulekit.screening.lung_rads import GROWTH_MM, has_grown, lung_rads, solid_part_has_grown

# A yearly screen is often some weeks late.
DAYS_IN_A_SCREENING_YEAR = 400
# A run of slow growth may hold a step down of this much, which is only the error of measuring.
LARGEST_DIP_MM = 0.5
HISTORY_COLUMNS = (
    "diameter_growth_mm",
    "solid_growth_mm",
    "days_since_earlier",
    "days_stable",
    "earlier_lung_rads",
    "slow_growth",
)


class _Seen(NamedTuple):
    date: datetime.date
    nodule: Description
    category: str


def with_history(sightings: Sequence[tuple[datetime.date, Description]]) -> list[Description]:
    """One nodule's descriptions, in the given order, each completed from the scans before it.

    The scans count before a stated history, which may date from before a size was corrected. The
    stated `change` is kept, unless small steps add up to growth. Scans of one day are not compared.
    """
    completed = [nodule for _date, nodule in sightings]
    absent_on = [date for date, nodule in sightings if nodule.change == "not found"]
    seen: list[_Seen] = []
    last_date = max((date for date, _nodule in sightings), default=None)
    for index in sorted(range(len(sightings)), key=lambda each: sightings[each][0]):
        date, nodule = sightings[index]
        if nodule.change == "not found" or nodule.long_axis_mm is None:
            continue
        earlier = [each for each in seen if each.date < date]
        if earlier and nodule.change not in ("new", UNCERTAIN):
            nodule = _completed(nodule, date, earlier)
        elif not nodule.change and min(absent_on, default=date) < date:
            nodule = replace(nodule, change="new")
        completed[index] = nodule
        if date != last_date:
            seen.append(_Seen(date, nodule, lung_rads(nodule).category))
    return completed


def _completed(nodule: Description, date: datetime.date, earlier: list[_Seen]) -> Description:
    last = earlier[-1]
    changed_on = max((e.date for e in earlier if _has_changed(e.nodule)), default=earlier[0].date)
    in_category_since = last.date
    for each in reversed(earlier):
        if each.category != last.category or each.date < changed_on:
            break
        in_category_since = each.date
    solid_mm, last_solid_mm = _solid_sizes_mm(nodule, last.nodule)
    found: dict[str, Any] = {
        "diameter_growth_mm": _growth_mm(last.nodule, nodule),
        "days_since_earlier": (date - in_category_since).days,
        "days_stable": (date - changed_on).days,
        "earlier_lung_rads": last.category,
        "solid_growth_mm": None,
    }
    stays_solid = nodule.nodule_type == last.nodule.nodule_type == "solid"
    if solid_mm is not None and last_solid_mm is not None and not stays_solid:
        found["solid_growth_mm"] = rounded(solid_mm - last_solid_mm - (nodule.solid_bias_mm or 0))
    if len(earlier) > 1:
        found |= _creeping_growth(nodule, date, earlier)
    return Description(**vars(nodule) | found)


def _creeping_growth(
    nodule: Description, date: datetime.date, earlier: list[_Seen]
) -> dict[str, Any]:
    """Growth that no two scans in a row show, but a run of small steps does."""
    later, bias_mm = nodule, 0.0
    for each in reversed(earlier):
        step_mm = _growth_mm(each.nodule, later)
        if not -LARGEST_DIP_MM <= step_mm <= GROWTH_MM or later.change == "shrinking":
            break
        if (growth_mm := rounded(_growth_mm(each.nodule, nodule) - bias_mm)) > GROWTH_MM:
            if (date - each.date).days > DAYS_IN_A_SCREENING_YEAR:
                return {"slow_growth": True}
            return {"change": "growing", "diameter_growth_mm": growth_mm}
        # Growth counts once, so a run begins no earlier than the scan that last showed it.
        if each.nodule.change == "new" or each.nodule.slow_growth or has_grown(each.nodule):
            break
        later = each.nodule
        bias_mm += later.diameter_bias_mm or 0
    return {}


def _has_changed(nodule: Description) -> bool:
    return (
        nodule.change in ("new", "growing")
        or bool(nodule.slow_growth)
        or has_grown(nodule)
        or solid_part_has_grown(nodule)
    )


def _growth_mm(earlier: Description, later: Description) -> float:
    """Between the diameters as they are reported. Like is compared with like."""
    is_alike = (earlier.short_axis_mm is None) == (later.short_axis_mm is None)
    before_mm, now_mm = (
        rounded((each.mean_diameter_mm if is_alike else each.longest_mm) or 0)
        for each in (earlier, later)
    )
    return rounded(now_mm - before_mm - (later.diameter_bias_mm or 0))


def _solid_sizes_mm(*nodules: Description) -> list[float | None]:
    """Mean diameters, or long axes if one solid part has no short axis, so that they compare."""
    by_mean = all(each.solid_short_axis_mm for each in nodules if each.nodule_type == "part-solid")

    def size_mm(nodule: Description) -> float | None:
        if nodule.nodule_type == "non-solid":
            return 0.0
        found_mm = {
            "solid": nodule.mean_diameter_mm if by_mean else nodule.longest_mm,
            "part-solid": nodule.solid_mean_mm if by_mean else nodule.solid_size_mm,
        }.get(nodule.nodule_type)
        return rounded(found_mm) if found_mm else None

    return list(map(size_mm, nodules))
