"""A nodule's change, categories and risks in the panel's words."""

import functools
from collections import Counter

from slicer.i18n import tr as _

from nodulekit.screening.patient import Presence
from nodulekit.screening.reading import PatientRead, Reading


@functools.cache
def word(value: str) -> str:
    words = {
        "solid": _("solid"),
        "part-solid": _("part-solid"),
        "non-solid": _("non-solid"),
        "smooth": _("smooth"),
        "lobulated": _("lobulated"),
        "spiculated": _("spiculated"),
        "ill-defined": _("ill-defined"),
        "new": _("new"),
        "growing": _("growing"),
        "stable": _("stable"),
        "shrinking": _("shrinking"),
        "not found": _("not found"),
        "uncertain": _("may be new"),
    }
    words |= {"yes": _("yes"), "no": _("no"), "female": _("female"), "male": _("male")}
    words |= {"never": _("never"), "former": _("former"), "current": _("current")}
    words |= {"benign": _("benign"), "malignant": _("malignant")}
    words |= {"early": _("early"), "later": _("later")}
    return words.get(value, value)


def change(reading: Reading) -> str:
    if reading.finding.presence is Presence.UNKNOWN:
        return _("not compared")
    if reading.finding.is_doubtful_match:
        return _("doubtful match")
    is_open = reading.finding.presence is Presence.MATCHED
    return ", ".join(filter(None, [word(reading.change), _("unconfirmed") * is_open]))


def follow_up_summary(read: PatientRead) -> str:
    latest = read.patient.exams[-1]
    counts = Counter(word(each.change) or _("not compared") for each in read.on(latest))
    listed = ", ".join(f"{count} {kind}" for kind, count in counts.items())
    return _("On {date}: {counts}.").format(date=latest.date, counts=listed)


def lung_rads(read: PatientRead, reading: Reading) -> str:
    own, scans = reading.judgement.lung_rads, read.lung_rads(reading.exam)
    text = f"Lung-RADS {own.category}: {own.name}" if own.category else _("No Lung-RADS category")
    if scans.category and scans.category != own.category:
        text += " " + _("(the scan: {category})").format(category=scans.category)
    return text


def fleischner(reading: Reading) -> str:
    found = reading.judgement.fleischner
    text = _("If it is an incidental finding (Fleischner 2017): {rule} {advice}")
    return text.format(rule=found.rule, advice=found.advice) if found.advice else ""


def risks(reading: Reading) -> str:
    judgement = reading.judgement
    estimates = {
        _("Cancer within two years, in screening"): judgement.cancer_risk,
        _("Brock model"): judgement.brock,
        _("Mayo model"): judgement.mayo,
    }
    return "\n".join(
        f"• {name}: {each.text}"
        + (f". {each.note}" if each.value is not None and each.note else "")
        for name, each in estimates.items()
    ).replace("_", " ")
