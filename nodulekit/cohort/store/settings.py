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
    return differences(*(json.loads(json.dumps(each.to_dict())) for each in (one, other)))
