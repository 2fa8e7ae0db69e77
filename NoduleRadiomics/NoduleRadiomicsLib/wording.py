"""A nodule's measurements, flags and score in the panel's words."""

from slicer.i18n import tr as _

from nodulekit.cohort.scene_nodules import NoduleState
from nodulekit.models.model import Model
from nodulekit.models.score_warnings import FaultWarning, without_flags
from nodulekit.panel import display
from nodulekit.panel.dialogs import as_sentence
from nodulekit.pipeline import Assessment, Nodule
from nodulekit.screening.patient import Presence
from nodulekit.segmentation.faults import Fault
from nodulekit.segmentation.measurements import NODULE_TYPES
from NoduleRadiomicsLib.read_wording import word


def size(result: Nodule) -> str:
    return _axes(result.measurements.long_axis_mm, result.measurements.short_axis_mm)


def _axes(long_mm: float, short_mm: float) -> str:
    return f"{long_mm:.1f} \N{MULTIPLICATION SIGN} {short_mm:.1f}"


def nodule_type(result: Nodule, state: NoduleState) -> str:
    """The reader's choice counts before ours."""
    chosen = state.columns.get("nodule_type", "")
    return word(chosen if chosen in NODULE_TYPES else result.measurements.nodule_type)


def headline(result: Nodule, state: NoduleState) -> str:
    text = _("{size} mm, {type} mass") if result.measurements.is_mass else _("{size} mm, {type}")
    return text.format(size=size(result), type=nodule_type(result, state))


def measurements(result: Nodule) -> str:
    measured = result.measurements
    parts = [
        _("Mean diameter {mean_diameter_mm:.1f} mm"),
        _("longest in any plane {longest_diameter_mm:.1f} mm"),
        _("volume {volume_mm3:,.0f} mm³"),
        _("core density {core_hu:.0f} HU"),
    ]
    if measured.nodule_type == "part-solid":
        size_mm = _axes(measured.solid_size_mm, measured.solid_short_axis_mm)
        parts.append(_("solid part {size} mm").format(size=size_mm))
    return ", ".join(parts).format(**vars(measured)) + ".\n" + _findings(result)


def _findings(result: Nodule) -> str:
    said = result.estimates()
    patterns = {
        "none": _("no calcification"),
        "diffuse": _("diffuse calcification"),
        "central": _("central calcification"),
        "eccentric": _("eccentric calcification"),
        "indeterminate": _("possible calcification"),
    }
    parts = [patterns[said["Calcification"]]]
    if said["Margin"]:
        ratings = _("spiculation {Spiculation}, lobulation {Lobulation}").format(**said)
        parts = [_("{kind} margin").format(kind=word(said["Margin"])), ratings, *parts]
    if result.findings.pleural_contact:
        parts.append(_("pleural contact"))
    return _("Estimated: {findings}.").format(findings=", ".join(parts))


def flags(result: Nodule, state: NoduleState, doubt_of_match: str) -> str:
    lines = [as_sentence(doubt_of_match)] if doubt_of_match else []
    if state.presence == Presence.MATCHED.value:
        lines.append(_("Found automatically. Press Accept if it is the same nodule."))
    if result.review:
        lines.append(_("Please check: {reasons}.").format(reasons="; ".join(result.review)))
    if result.touches_scan_edge and Fault.CUT not in result.faults:
        lines.append(_("The outline touches the edge of the scan, so the nodule may be cut off."))
    if missing := result.why_missing():
        lines.append(_("Not computed: {reasons}.").format(reasons=missing))
    return "\n".join(lines)


def origin(result: Nodule) -> str:
    if result.source == "corrected":
        return _("From your corrected outline, which stays as it is if the box moves.")
    return _("From the segment as it was drawn.") if result.source == "given" else ""


def verdict(assessment: Assessment) -> str:
    return assessment.prediction.word.capitalize() or _("No prediction")


def score_details(assessment: Assessment, model: Model) -> str:
    prediction = assessment.prediction
    if not prediction.word or prediction.score is None:
        return ""
    return display.score_details(
        prediction.score, assessment.score_range, prediction.reasons, model
    )


def score_warnings(assessment: Assessment, shown: Nodule) -> list[str]:
    """Without the flags that stand above the score already."""
    how = _("It is probably a vessel or other anatomy. If you are sure, press It is a nodule.")
    return [
        how
        if isinstance(each, FaultWarning) and each.fault is Fault.DOUBTFUL
        else as_sentence(each)
        for each in without_flags(assessment.prediction.warnings, shown.review)
    ]


def score_note(assessment: Assessment, shown: Nodule) -> str:
    if not assessment.prediction.word:
        return ""
    note = _("The score mimics radiologists' suspicion. It is not a probability of cancer.")
    if assessment.nodule.outline.dice(shown.outline) < 1:
        note += " " + _("It scored its own outline of the box, which differs from the one shown.")
    return note
