"""What nodulekit itself says of a finding, in the terms that the guidelines use."""

from nodulekit.features.roles import is_confirmed
from nodulekit.pipeline import Nodule
from nodulekit.screening.description import SOLID_PART
from nodulekit.screening.location import Location
from nodulekit.screening.patient import Finding, Presence
from nodulekit.segmentation.faults import Fault, unsettled

OVERRULED = ("lobe", "nodule_type", "margin", "benign_calcification", "juxtapleural")
"""The columns in which a reader's word counts before ours."""


def suggestions(nodule: Nodule | None, location: Location | None) -> dict[str, str]:
    """Of what lowers a category, only calcium throughout is sure enough to be suggested."""
    cells = {"lobe": location.lobe if location else ""}
    if nodule is None:
        return cells
    if nodule.findings.calcification_pattern == "diffuse":
        cells["benign_calcification"] = "yes"
    sizes = ("long_axis_mm", "short_axis_mm", *SOLID_PART)
    cells |= {name: repr(float(getattr(nodule.measurements, name))) for name in sizes}
    return cells | {
        "nodule_type": nodule.measurements.nodule_type,
        "margin": nodule.findings.margin,
    }


def why_unfit(finding: Finding) -> str:
    """Why no category, risk or change may rest on this finding; empty if they may."""
    if finding.presence is Presence.UNKNOWN:
        return f"Nothing is known of the nodule on this scan: {finding.note}."
    if finding.is_doubtful_match:
        is_marked = finding.presence is Presence.MARKED
        other = "give it another nodule_id" if is_marked else "mark the nodule yourself"
        return f"The match is doubtful, as {finding.note}. Confirm it, or {other}."
    if (nodule := finding.nodule) is None:
        return ""
    faults = unsettled(nodule.faults, is_confirmed=is_confirmed(finding.cells))
    if Fault.DOUBTFUL in faults:
        return "This may not be a nodule. Confirm it, or remove it."
    unfit = [fault for fault in faults if fault.spoils_size]
    return f"The outline cannot be used: {unfit[0].remedy}." if unfit else ""
