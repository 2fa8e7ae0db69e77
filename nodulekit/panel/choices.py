"""Drop-down lists that show words and hold values, and the ones that every panel has."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from slicer.i18n import tr as _

from nodulekit.settings import PAPER_PRESETS


def fill_choices(combo: Any, labels: Mapping[str, str]) -> None:
    """List `{value: label}` without signalling, and keep the chosen value if it is still there."""
    listed = [(combo.itemData(row) or "", combo.itemText(row)) for row in range(combo.count)]
    if listed == list(labels.items()):
        return
    before, blocked = chosen(combo), combo.blockSignals(True)
    combo.clear()
    for value, label in labels.items():
        combo.addItem(label, value)
    choose(combo, before)
    combo.blockSignals(blocked)


def chosen(combo: Any) -> str:
    return combo.itemData(combo.currentIndex) or ""


def choose(combo: Any, value: str) -> None:
    """Select `value`, or the first entry if the list lacks it."""
    values = [combo.itemData(row) or "" for row in range(combo.count)]
    combo.currentIndex = values.index(value) if value in values else 0


def fill_pairs(
    combo: Any, none: str, values: Mapping[str, Sequence[str]], label: str = "{column}: {value}"
) -> None:
    """List `none`, and then every value of every column."""
    pairs = {
        f"{column}={value}": label.format(column=column, value=value)
        for column, each in values.items()
        for value in each
    }
    fill_choices(combo, {"": none} | pairs)


def chosen_pairs(combo: Any) -> dict[str, str]:
    """`{column: value}` from such a list, or an empty dictionary."""
    column, _equals, value = chosen(combo).partition("=")
    return {column: value} if column else {}


def typed_words(edit: Any) -> list[str]:
    """A typed list of names, which may hold spaces."""
    return [word.strip() for word in re.split("[,;]", edit.text) if word.strip()]


def typed_decimals(edit: Any) -> list[str]:
    """A comma between digits is a decimal comma, unless that word has a point or more commas."""
    text = re.sub(r"(?<![\d.,])(\d+),(\d+)(?![\d.]|,\d)", r"\1.\2", edit.text)
    return re.findall(r"[^\s,;]+", text)


def fill_methods(combo: Any, presets: Sequence[str] = PAPER_PRESETS) -> None:
    """The value is a `--preset`, or "" for the recommended method."""
    screening, harmonization = PAPER_PRESETS
    labels = {
        "": _("Recommended"),
        screening: _("As in the screening paper"),
        harmonization: _("As in the harmonization paper"),
    }
    fill_choices(combo, {value: labels[value] for value in ("", *presets)})
    combo.toolTip = _("Our recommended settings, or every choice as one of the papers made it.")


def fill_feature_engines(combo: Any) -> None:
    fill_choices(combo, {"nodulekit": _("Built in"), "pyradiomics": "PyRadiomics"})
    combo.toolTip = _(
        "The built-in engine is checked against PyRadiomics, and is faster. "
        "PyRadiomics comes with the SlicerRadiomics extension."
    )


def fill_combat_engines(combo: Any) -> None:
    fill_choices(combo, {"nodulekit": _("Built in"), "neurocombat": "neuroCombat"})
    combo.toolTip = _("The built-in ComBat is checked against neuroCombat, and is faster.")
