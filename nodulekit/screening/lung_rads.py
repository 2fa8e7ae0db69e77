"""Lung-RADS v2022 (American College of Radiology), for nodules found by screening."""

import functools
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, replace

from nodulekit.features.spellings import choices
from nodulekit.screening.description import UNCERTAIN, Description, rounded

GROWTH_MM = 1.5
JUXTAPLEURAL_MM = 10.0
LARGE_NON_SOLID_MM = 30.0
# The next lower category, after how many months, and the fewest days that count as those months.
STEPS_DOWN = {"3": ("2", 6, 150), "4A": ("3", 3, 75)}
NAMES = {
    "1": "negative",
    "2": "benign",
    "3": "probably benign",
    "4A": "suspicious",
    "4B": "very suspicious",
}
NEXT_STEPS = {
    "1": "Screen again with low-dose CT in 12 months.",
    "2": "Screen again with low-dose CT in 12 months.",
    "3": "Repeat the low-dose CT in 6 months.",
    "4A": "Repeat the low-dose CT in 3 months. PET/CT is an option if the solid part is 8 mm "
    "or more.",
    "4B": "Refer for clinical evaluation, with diagnostic CT, tissue sampling, or PET/CT if the "
    "solid part is 8 mm or more.",
}
# The sizes in mm at which the next category begins, and the categories.
_Bands = tuple[tuple[int, ...], tuple[str, ...]]
_SOLID: _Bands = ((6, 8, 15), ("2", "3", "4A", "4B"))
_NEW_SOLID: _Bands = ((4, 6, 8), ("2", "3", "4A", "4B"))
_GROWING_SOLID: _Bands = ((8,), ("4A", "4B"))
_SOLID_PART: _Bands = ((6, 8), ("3", "4A", "4B"))
_GROWING_SOLID_PART: _Bands = ((4,), ("4A", "4B"))
_SMALL_PART_SOLID_MM = 6.0


@dataclass(frozen=True)
class LungRads:
    """Without a `category`, `rule` says why, and `at_least` may give the lowest possible one."""

    category: str
    rule: str
    at_least: str = ""

    @property
    def name(self) -> str:
        return NAMES.get(self.category, "")

    @property
    def next_step(self) -> str:
        return NEXT_STEPS.get(self.category, "")


NOT_FOUND = LungRads("", "The nodule was not found on this scan, so it has no category.")


def lung_rads(nodule: Description) -> LungRads:
    if nodule.change == "not found":
        return NOT_FOUND
    if nodule.benign_calcification:
        return LungRads("1", "The nodule has a benign pattern of calcium, or contains fat.")
    if nodule.mean_diameter_mm is None:
        return LungRads("", "The category needs long_axis_mm.", "2")
    if nodule.change == UNCERTAIN:
        return _whatever_the_change(nodule)
    size_mm = rounded(nodule.mean_diameter_mm)
    if nodule.nodule_type and (nodule.nodule_type != "part-solid" or nodule.solid_size_mm):
        result = _category(nodule, nodule.nodule_type, size_mm, rounded(nodule.solid_mean_mm))
    else:
        result = _whatever_is_unknown(nodule, size_mm)
    if result.category and nodule.short_axis_mm is None:
        return _adding(result, "The long axis stands in for the mean diameter.")
    return result


def scan_lung_rads(nodules: Iterable[LungRads]) -> LungRads:
    """The scan's category, which is the highest of its nodules'."""
    nodules = list(nodules)
    present = [nodule for nodule in nodules if nodule != NOT_FOUND]
    # The categories sort as text: "" < "1" < "2" < "3" < "4A" < "4B".
    highest = max(
        present, key=lambda each: each.category, default=LungRads("1", "No nodule is marked.")
    )
    if highest.category != "4B" and not all(nodule.category for nodule in present):
        least = max(nodule.category or nodule.at_least for nodule in present)
        rule = f"A nodule has no category yet. The scan's category is at least {least}."
        return LungRads("", rule, least)
    if len(present) < len(nodules) and highest.category != "4B":
        return _adding(highest, "This holds only if each nodule that was not found has gone.")
    return highest


def _whatever_the_change(nodule: Description) -> LungRads:
    results = [lung_rads(replace(nodule, change=each)) for each in ("new", "growing", "stable")]
    if len({each.category for each in results}) == 1 and results[0].category:
        return LungRads(results[0].category, "At this size, the category is the same if it is new.")
    least = min(each.category or each.at_least for each in results)
    rule = f"The category depends on whether it is on the earlier scan. It is at least {least}."
    return LungRads("", rule, least)


def _whatever_is_unknown(nodule: Description, size_mm: float) -> LungRads:
    """The category, if it is the same for every type and solid size that the nodule may have."""
    types = [nodule.nodule_type] if nodule.nodule_type else choices("nodule_type")
    solid_sizes_mm = [rounded(nodule.solid_mean_mm)] if nodule.solid_size_mm else [0.0, size_mm]
    results = [_category(nodule, each, size_mm, mm) for each in types for mm in solid_sizes_mm]
    least, *higher = sorted({result.category for result in results})
    missing = "solid_size_mm" if nodule.nodule_type else "nodule_type"
    if higher:
        return LungRads("", f"The category needs {missing}. It is at least {least}.", least)
    if len(set(results)) == 1:
        return results[0]
    return LungRads(least, f"At this size, the category is the same for any {missing}.")


def _category(nodule: Description, kind: str, size_mm: float, solid_mm: float) -> LungRads:
    if nodule.change == "new":
        return _at_first_sight(nodule, kind, size_mm, solid_mm, is_new=True)
    if kind != "non-solid" and nodule.slow_growth:
        return LungRads("4B", f"The {kind} nodule has grown slowly over several scans.")
    if kind == "solid" and (has_grown(nodule) or solid_part_has_grown(nodule)):
        return _by_size("A growing solid nodule", size_mm, _GROWING_SOLID)
    if kind == "part-solid":
        if nodule.solid_growth_mm is None and has_grown(nodule):
            result = _by_size("A growing nodule with a solid part", solid_mm, _GROWING_SOLID_PART)
            return _adding(result, "The solid part is taken to have grown too.")
        if solid_part_has_grown(nodule):
            return _by_size("A new or growing solid part", solid_mm, _GROWING_SOLID_PART)
    by_size = _at_first_sight(nodule, kind, size_mm, solid_mm, is_new=False)
    if not (nodule.change or nodule.earlier_lung_rads or nodule.diameter_growth_mm is not None):
        return by_size
    if kind != "non-solid":
        return _without_growth(nodule, kind, size_mm, solid_mm, by_size)
    if size_mm < LARGE_NON_SOLID_MM or (
        rounded(size_mm - (nodule.diameter_growth_mm or 0)) < LARGE_NON_SOLID_MM
    ):
        return by_size
    if has_grown(nodule):
        return LungRads("3", "A growing non-solid nodule of 30 mm or more, judged like a new one.")
    return LungRads("2", "A non-solid nodule of 30 mm or more that is stable or grows slowly.")


def has_grown(nodule: Description) -> bool:
    """Growth in volume is not enough, and nor is a diameter that the stated change contradicts."""
    if nodule.diameter_growth_mm is None:
        return nodule.change == "growing"
    return nodule.change in ("growing", "") and rounded(nodule.diameter_growth_mm) > GROWTH_MM


def solid_part_has_grown(nodule: Description) -> bool:
    """A solid part can appear or grow while the whole nodule is stable."""
    # To turn solid throughout, a nodule must gain mass. If it has not, only its look has changed.
    if nodule.nodule_type == "solid" and nodule.change in ("stable", "shrinking"):
        return False
    return rounded(nodule.solid_growth_mm or 0) > GROWTH_MM


def _at_first_sight(
    nodule: Description, kind: str, size_mm: float, solid_mm: float, is_new: bool
) -> LungRads:
    subject = f"A new {kind} nodule" if is_new else f"A {kind} nodule"
    if kind == "non-solid":
        return _by_size(subject, size_mm, ((int(LARGE_NON_SOLID_MM),), ("2", "3")))
    if kind == "solid":
        if nodule.juxtapleural and nodule.margin in ("smooth", "") and size_mm < JUXTAPLEURAL_MM:
            return LungRads("2", "A smooth, solid juxtapleural nodule under 10 mm.")
        return _by_size(subject, size_mm, _NEW_SOLID if is_new else _SOLID)
    if size_mm < _SMALL_PART_SOLID_MM:
        return LungRads("3" if is_new else "2", f"{subject} under 6 mm.")
    bands = _GROWING_SOLID_PART if is_new else _SOLID_PART
    return _by_size(f"{subject} of 6 mm or more, with a solid part", solid_mm, bands)


def _without_growth(
    nodule: Description, kind: str, size_mm: float, solid_mm: float, by_size: LungRads
) -> LungRads:
    """A known solid or part-solid nodule goes up by size, stays, or goes down by one step."""
    growth_mm, days = nodule.diameter_growth_mm or 0.0, nodule.days_since_earlier
    earlier_sizes_mm = (
        rounded(size_mm - growth_mm),
        rounded(solid_mm - (nodule.solid_growth_mm or 0)),
    )
    earlier_by_size = _at_first_sight(nodule, kind, *earlier_sizes_mm, is_new=False).category
    # Category 1 came from calcium that is no longer stated, so it says nothing about this nodule.
    is_known = nodule.earlier_lung_rads not in ("", "1")
    earlier = nodule.earlier_lung_rads if is_known else earlier_by_size
    if by_size.category > earlier_by_size and by_size.category >= earlier:
        return _adding(by_size, "It has passed a size limit since the earlier scan.")
    if (
        kind == "solid"
        and rounded(nodule.solid_growth_mm or 0) > GROWTH_MM
        and by_size.category >= earlier
    ):
        return _adding(by_size, "It looked less solid on the earlier scan; compare by eye.")
    if earlier == "4B":
        result = LungRads(
            "4B", "Category 4B stays until a work-up shows that the nodule is benign."
        )
    elif nodule.change == "growing" or rounded(growth_mm) > GROWTH_MM:
        result = LungRads(
            earlier,
            "The nodule may be growing, but not by the rule of more than 1.5 mm in its solid "
            "part, so its category stays. Compare the scans by eye.",
        )
    elif earlier == "2":
        result = LungRads("2", "A nodule of category 2 that has not grown.")
    else:
        lower, months, least_days = STEPS_DOWN[earlier]
        if days is not None and days < least_days:
            rule = f"Category {earlier} stays until the nodule has not grown for {months} months."
            result = LungRads(earlier, rule)
        else:
            rule = f"A nodule of category {earlier} that has not grown for {months} months or more."
            result = LungRads(lower, rule)
            if days is None:
                result = _adding(result, "The time between the scans is assumed.")
    return (
        result if is_known else _adding(result, "The earlier category is inferred from the size.")
    )


@functools.lru_cache(maxsize=4096)
def _by_size(subject: str, size_mm: float, bands: _Bands) -> LungRads:
    limits_mm, categories = bands
    band = bisect_right(limits_mm, size_mm)
    if band == 0:
        sizes = f"under {limits_mm[0]} mm"
    elif band == len(limits_mm):
        sizes = f"of {limits_mm[-1]} mm or more"
    else:
        sizes = f"of {limits_mm[band - 1]} to under {limits_mm[band]} mm"
    return LungRads(categories[band], f"{subject} {sizes}.")


def _adding(result: LungRads, sentence: str) -> LungRads:
    return LungRads(result.category, f"{result.rule} {sentence}", result.at_least)
