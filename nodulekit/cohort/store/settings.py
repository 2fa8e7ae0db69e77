"""The settings that all of a study's cases share."""

import json
from pathlib import Path

from nodulekit.cohort.tables.files import STUDY_FORMAT
from nodulekit.pipeline import ExtractionSettings
from nodulekit.settings import differences
from nodulekit.storage import read_document


def read_extraction(path: Path) -> ExtractionSettings:
    """From a study's settings.json."""
    return read_document(
        path,
        "study",
        STUDY_FORMAT,
        lambda stored: ExtractionSettings.from_dict(stored["extraction"]),
    )


def settings_differences(one: ExtractionSettings, other: ExtractionSettings) -> list[str]:
    """As they would be stored, since a parameter file's tuples come back as lists."""
    stored = (json.dumps(each.to_dict()) for each in (one, other))
    return differences(*(json.loads(each, object_hook=_with_sigma_as_spelt) for each in stored))


def _with_sigma_as_spelt(group: dict[str, object]) -> dict[str, object]:
    """PyRadiomics names a column after it, so 1 and 1.0 give different columns."""
    return {name: str(value) if name == "sigma" else value for name, value in group.items()}
