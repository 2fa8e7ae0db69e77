"""What drove a score, in a radiologist's terms and with the numbers that stand beside it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from nodulekit.features.anchored_names import BENIGN_CALCIUM, LOBULATION, SOLIDITY, SPICULATION
from nodulekit.features.descriptions import describe_feature
from nodulekit.imaging.volume import Floats

MOST_REASONS = 3
SMALLEST_SHARE = 0.12
# A rating under this reads as "none", and cannot be named as a finding.
PRESENT_FROM = 1.95
# The numbers of these would mean nothing to a reader.
IN_WORDS = {
    "nodule_steady_roundness": "round",
    "nodule_steady_flatness": "spherical",
    "nodule_steady_three_lobes": "triangular",
    "nodule_steady_four_lobes": "angular",
    "nodule_steady_irregularity": "irregular",
}
SHOWN_COLUMNS = (
    *("long_axis_mm", "short_axis_mm", "volume_mm3"),
    *("core_hu", "nodule_type", "calcification_pattern"),
)


def reasons(
    names: Sequence[str],
    contributions: Floats,
    values: Floats,
    typical: Floats,
    shown: Mapping[str, str],
    in_hu: bool = True,
) -> tuple[str, ...]:
    """A sentence for each of the main themes of one nodule, the strongest first.

    Related features share their effect between them, so they are added up by theme. `shown` has
    the nodule's SHOWN_COLUMNS, which may be empty.
    """
    pushes, members = np.nan_to_num(contributions), defaultdict(list)
    for index, name in enumerate(names):
        feature, value = describe_feature(name, in_hu), values[index]
        # A value that is missing, or reads the same as the typical one, explains nothing.
        if not np.isnan(value) and feature.shown(value) != feature.shown(typical[index]):
            members[feature.theme].append(index)
    totals = {theme: pushes[indices].sum() for theme, indices in members.items()}
    smallest = SMALLEST_SHARE * sum(map(abs, totals.values()))
    sentences = []
    for theme in sorted(totals, key=lambda each: -abs(totals[each])):
        if abs(totals[theme]) > smallest:
            leader = max(members[theme], key=lambda index: pushes[index] * totals[theme])
            if said := _finding(names[leader], values[leader], typical[leader], shown, in_hu):
                verb = "raises" if totals[theme] > 0 else "lowers"
                sentences.append(f"{said[0]} {verb} the score: {said[1]}")
    return tuple(sentences[:MOST_REASONS])


def _finding(
    name: str, value: float, typical: float, shown: Mapping[str, str], in_hu: bool
) -> tuple[str, str] | None:
    """What moves the score, and the evidence for it."""
    feature = describe_feature(name, in_hu)
    if name in (SPICULATION, LOBULATION):
        evidence = f"it is estimated at {feature.shown(value)}"
        if value >= PRESENT_FROM:
            return feature.theme if value > typical else f"Little {feature.theme.lower()}", evidence
        return (f"Lack of {feature.theme.lower()}", evidence) if value < typical else None
    if name == BENIGN_CALCIUM:
        if not value:
            return "Lack of diffuse or central calcification", "those patterns are reassuring"
        pattern = shown["calcification_pattern"] or "diffuse or central"
        return f"{pattern.capitalize()} calcification", "that pattern is reassuring"
    if words := IN_WORDS.get(name):
        return (
            feature.theme,
            f"it is {'more' if value > typical else 'less'} {words} than is typical",
        )
    try:
        if feature.theme == "Size":
            long, short, volume = (float(shown[column]) for column in SHOWN_COLUMNS[:3])
            return "Size", f"it measures {long:.1f} x {short:.1f} mm and {volume:,.0f} mm³"
        if name in (SOLIDITY, "nodule_core_hu") and shown["nodule_type"]:
            core = f"a core density of {float(shown['core_hu']):.0f} HU"
            subject = "Low density" if value < typical else "Density"
            return subject, f"it is {shown['nodule_type']}, with {core}"
    except ValueError:
        pass  # A table without our measurements shows no number that the feature could contradict.
    evidence = f"{feature.label} is {feature.shown(value)} (typical: {feature.shown(typical)})"
    return feature.theme, evidence
