"""Every dialog that the panels open. Text is plain, so a case id such as `<b>` stays text."""

import re
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from nodulekit.errors import InputError, reworded
from nodulekit.panel.places import remember_place_of, start_folder
from nodulekit.scene.nodules import SceneNodule
from nodulekit.scene.table_choice import without_copy_folders

MOST_LINES = 10


def show_error(text: str, details: str = "") -> None:
    more = {"detailedText": details} if details else {}
    slicer.util.errorDisplay(for_panel(text), textFormat=qt.Qt.PlainText, **more)


def show_text(text: str) -> None:
    """Many lines go under Show Details, which scrolls."""
    lines = text.splitlines()
    more = {"detailedText": text} if lines[MOST_LINES:] else {}
    slicer.util.infoDisplay("\n".join(lines[:MOST_LINES]), textFormat=qt.Qt.PlainText, **more)


def confirm(text: str) -> bool:
    return bool(slicer.util.confirmOkCancelDisplay(text, textFormat=qt.Qt.PlainText))


def for_panel(message: str) -> str:
    """A message from the core as a sentence, with the names of the controls for its settings."""
    return as_sentence(without_copy_folders(message))


def with_controls(message: str) -> str:
    controls = {
        "accept_unknown": _("Treat unknown as a protocol of its own"),
        "batch": _("Acquisition parameters"),
        "clinical": _("Clinical variables"),
        "device": _("Train on"),
        "features": _("Feature columns"),
        "fill": _("Unknown … is …"),
        "group": _("Groups"),
        "id_column": _("Case id column"),
        "join": _("Labels or facts"),
        "join_sheet": _("Sheet of the labels"),
        "label_column": _("Label column"),
        "method": _("Correction"),
        "min_icc": _("Minimum ICC"),
        "mode": _("Correction"),
        "negative_label": _("Benign values"),
        "out": _("Save in"),
        "patient_column": _("Patient id column"),
        "positive_label": _("Malignant values"),
        "prefix_ids": _("Prefix merged ids"),
        "preset": _("Method"),
        "repeats": _("ICC from"),
        "reports": _("Write a report on each nodule"),
        "rows_are_patients": _("Each row is a different patient"),
        "sheet": _("Sheet"),
        "target": _("Learn"),
        "test_where": _("Test set"),
        "trust_features": _("The table has the model's feature settings"),
    }
    entries = {"cpu": _("Processor"), "ffn": _("Small network"), "False": _("Off")}

    def control(name: str, value: str) -> str:
        label = controls.get(name) or name.replace("_", " ").capitalize()
        entry = entries.get(value) or value.capitalize()
        return f"“{label}”" if value in ("", "True") else f"“{label}: {entry}”"

    return reworded(message, control)


def as_sentence(text: str) -> str:
    """The core's messages follow "nodulekit: ", so they lack a capital and a full stop."""
    text = with_controls(text)
    first_word = text.partition(" ")[0]
    start = text[:1].upper() if first_word.isalpha() else text[:1]
    return start + text[1:] + ("" if text.endswith((".", "?")) else ".")


def ask_folder(title: str) -> Path | None:
    return _chosen(qt.QFileDialog.getExistingDirectory(*_opening(title)))


def ask_file(title: str, name_filter: str) -> Path | None:
    return _chosen(qt.QFileDialog.getOpenFileName(*_opening(title), name_filter))


def ask_files(title: str, name_filter: str) -> list[Path]:
    names = qt.QFileDialog.getOpenFileNames(*_opening(title), name_filter)
    return list(filter(None, map(_chosen, names)))


def ask_save_path(title: str, suggested: Path | str, name_filter: str) -> Path | None:
    """`suggested` is a whole path, or a name for a file in the folder that was used last."""
    return _chosen(qt.QFileDialog.getSaveFileName(*_opening(title, suggested), name_filter))


def ask_report_path(nodule: SceneNodule) -> Path | None:
    """Named after the ids that the user gave, so that one report does not replace another."""
    columns = nodule.state.columns
    name = columns.get("case_id") or f"{columns.get('patient_id', '')} {nodule.name}"
    stem = re.sub(r"\W+", "-", name).strip("-")[:80]
    return ask_save_path(_("Save the report"), f"{stem}-report.html", "HTML (*.html)")


def open_file(path: Path) -> None:
    """Show a report or a folder in the program that the user's system has for it."""
    if not path.exists():
        raise InputError(f"{path} is no longer there; it was moved or deleted")
    qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))


def _opening(title: str, suggested: Path | str = "") -> tuple[object, str, str]:
    return slicer.util.mainWindow(), title, str(start_folder() / suggested)


def _chosen(name: str) -> Path | None:
    if not name:
        return None
    remember_place_of(Path(name))
    return Path(name)
