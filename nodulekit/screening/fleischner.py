"""The Fleischner Society's advice of 2017 (MacMahon et al.), for nodules found by chance."""

from dataclasses import dataclass

from nodulekit.screening.description import (
    LARGEST_NODULE_MM,
    UNCERTAIN,
    Description,
    PatientFacts,
    rounded,
)

LEAST_AGE = 35
GROWTH_MM = 2
SMALL_MM, MEDIUM_MM = 6, 8
# 18 months, and 5 years less the few weeks by which a scan may be early.
DAYS_OF_FOLLOW_UP = {"solid": 545, "part-solid": 1800, "non-solid": 1800}
NO_FOLLOW_UP = "No routine follow-up."
WORK_UP = "Consider PET/CT, biopsy or resection."


@dataclass(frozen=True)
class Fleischner:
    """`advice` is the usual next step. Where there is none, `rule` says why."""

    advice: str
    rule: str


def fleischner(nodule: Description, facts: PatientFacts) -> Fleischner:
    if nodule.change == "not found":
        return Fleischner("", "The nodule was not found on this scan.")
    if facts.age is not None and facts.age < LEAST_AGE:
        return Fleischner("", "The guideline is not for patients under 35.")
    if facts.prior_cancer:
        return Fleischner("", "The guideline is not for patients with a known cancer.")
    if nodule.benign_calcification:
        return Fleischner(NO_FOLLOW_UP, "The nodule has a benign pattern of calcium, or fat.")
    if nodule.mean_diameter_mm is None or not nodule.nodule_type:
        missing = "nodule_type" if nodule.long_axis_mm else "long_axis_mm"
        return Fleischner("", f"The advice needs {missing}.")
    size_mm = rounded(nodule.mean_diameter_mm, 0)
    if size_mm > LARGEST_NODULE_MM:
        return Fleischner("", "Over 30 mm this is a mass, which needs a work-up of its own.")
    if nodule.change == UNCERTAIN:
        return Fleischner("", "The advice depends on whether it is on the earlier scan.")
    if later := _on_a_later_scan(nodule, size_mm):
        return later
    is_multiple = (nodule.nodule_count or 1) > 1
    if nodule.nodule_type == "solid":
        advice, sizes = _solid(nodule, size_mm, is_multiple, _is_at_high_risk(nodule, facts))
    else:
        advice, sizes = _subsolid(nodule, size_mm, is_multiple)
    among = ", among several. The most suspicious one decides." if is_multiple else "."
    alone = "" if nodule.nodule_count else " It is taken to be the only one."
    return Fleischner(advice, f"A {nodule.nodule_type} nodule {sizes}{among}{alone}")


def _is_at_high_risk(nodule: Description, facts: PatientFacts) -> bool | None:
    """The guideline leaves this to the reader, so low risk needs every factor to be absent."""
    has_smoked = facts.smoking != "never" if facts.smoking else None
    factors = (has_smoked, facts.family_history, facts.emphysema)
    if any(factors) or nodule.is_spiculated:
        return True
    return None if None in factors else False


def _solid(
    nodule: Description, size_mm: float, is_multiple: bool, is_at_high_risk: bool | None
) -> tuple[str, str]:
    if nodule.juxtapleural and nodule.margin in ("smooth", "") and size_mm < 10:
        return NO_FOLLOW_UP, "with the place and shape of a lymph node"
    if size_mm < SMALL_MM:
        sizes = "under 6 mm"
        advice = {
            False: NO_FOLLOW_UP,
            True: "CT at 12 months is optional.",
            None: "No routine follow-up at low risk. At high risk, CT at 12 months is optional.",
        }[is_at_high_risk]
    elif size_mm > MEDIUM_MM and not is_multiple:
        return "Consider CT at 3 months, PET/CT or tissue sampling.", "over 8 mm"
    else:
        sizes = "of 6 to 8 mm" if size_mm <= MEDIUM_MM else "over 8 mm"
        advice = (
            f"CT at {'3 to 6' if is_multiple else '6 to 12'} months, then "
            + {
                False: "consider CT at 18 to 24 months.",
                True: "CT at 18 to 24 months.",
                None: "CT at 18 to 24 months, which is optional at low risk.",
            }[is_at_high_risk]
        )
        if size_mm > MEDIUM_MM:
            advice += " If this nodule stands out, consider PET/CT or tissue sampling."
    risk = {False: ", at low risk", True: ", at high risk", None: ""}[is_at_high_risk]
    return advice, sizes + risk


def _subsolid(nodule: Description, size_mm: float, is_multiple: bool) -> tuple[str, str]:
    if size_mm < SMALL_MM:
        several = "CT at 3 to 6 months. If nothing changes, consider CT at 2 and 4 years."
        return several if is_multiple else NO_FOLLOW_UP, "under 6 mm"
    if nodule.nodule_type == "non-solid":
        months = "3 to 6" if is_multiple else "6 to 12"
        advice = f"CT at {months} months. If it persists, CT every 2 years until 5 years."
        return advice, "of 6 mm or more"
    solid_mm = rounded(nodule.solid_size_mm or 0, 0)
    if solid_mm > MEDIUM_MM:
        return WORK_UP, "with a solid part over 8 mm"
    if solid_mm >= SMALL_MM:
        advice = "CT at 3 to 6 months. If it persists, it is highly suspicious."
        return advice, "with a solid part of 6 to 8 mm"
    advice = "CT at 3 to 6 months. If it persists with a solid part under 6 mm, CT every year "
    return advice + "for 5 years.", "of 6 mm or more"


def _on_a_later_scan(nodule: Description, size_mm: float) -> Fleischner | None:
    """The guideline's table is for a nodule's first scan. Its text covers what follows."""
    kind, growth_mm = nodule.nodule_type, nodule.diameter_growth_mm
    if nodule.change == "new" or not (nodule.change or growth_mm is not None):
        return None
    if kind == "part-solid" and rounded(nodule.solid_growth_mm or 0) >= GROWTH_MM:
        return Fleischner(WORK_UP, "The solid part is new or has grown by 2 mm or more.")
    has_grown = nodule.change in ("growing", "") and (
        growth_mm is None or rounded(growth_mm) >= GROWTH_MM
    )
    if has_grown or nodule.slow_growth:
        advice = "Follow it closely, and consider resection." if kind == "non-solid" else WORK_UP
        return Fleischner(advice, f"The {kind} nodule has grown.")
    if kind == "part-solid" and rounded(nodule.solid_size_mm or 0, 0) >= SMALL_MM:
        return Fleischner(WORK_UP, "A solid part of 6 mm or more persists, which is suspicious.")
    if nodule.change == "growing" or size_mm < SMALL_MM:
        return None
    if (nodule.days_stable or 0) >= DAYS_OF_FOLLOW_UP[kind]:
        return Fleischner(NO_FOLLOW_UP, f"The {kind} nodule has completed its follow-up unchanged.")
    advice = {
        "solid": "CT at 18 to 24 months from its first scan. If it is stable then, follow-up can "
        "end.",
        "part-solid": "CT every year until 5 years from its first scan, while its solid part is "
        "under 6 mm.",
        "non-solid": "CT every 2 years until 5 years from its first scan.",
    }[kind]
    return Fleischner(advice, f"A {kind} nodule of 6 mm or more that has not grown by 2 mm.")
