"""The columns that nodulekit knows, however their names are typed, and the role of each."""

import enum
import functools
import itertools
import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import fields

import numpy as np

from nodulekit.features.anchored_names import ANCHORED_FEATURES
from nodulekit.features.columns import Columns
from nodulekit.features.findings.findings import Findings
from nodulekit.features.names import VOLUME_FEATURES, is_feature_name, pyradiomics_spelling
from nodulekit.features.table import FeatureTable
from nodulekit.imaging.acquisition import ACQUISITION_COLUMNS
from nodulekit.imaging.volume import Floats
from nodulekit.segmentation.measurements import Measurements

ID_COLUMNS = ("case_id", "patient_id", "nodule_id")
FILE_COLUMNS = ("image", "series", "roi", "mask", "segment")
PATH_COLUMNS = ("image", "roi", "mask")
BOX_COLUMNS = tuple(f"{part}_{axis}" for part in ("center", "size") for axis in "lps")
SOURCE_COLUMNS = (*FILE_COLUMNS, *BOX_COLUMNS, "center_r", "center_a", "size_r", "size_a")
"""Where a case's scan and nodule are."""
CLINICAL_COLUMNS = ("age", "sex", "smoking", "family_history", "emphysema", "prior_cancer")
CLINICAL_HEADINGS = {"gender": "sex", "ageyears": "age", "smokingstatus": "smoking"}
"""Other usual headings of those, by their `column_key`."""
ROW_KEY = "study_row"
"""Ties a row of a study's features.csv to its case, after a spreadsheet has turned 007 into 7."""
SLICE_POSITION = "position_mm"
CONFIRMED = "confirmed_nodule"
"""Says yes where a person is sure that the mark is on a nodule."""


class Role(enum.Enum):
    IDENTIFIER = "identifier"
    ACQUISITION = "acquisition"
    CLINICAL = "clinical"
    FEATURE = "image feature"
    MEASUREMENT = "measurement"
    """What nodulekit says of a nodule beside its features, and the mark that it started from."""
    OUTCOME = "outcome"
    PRIVATE = "private"
    """Paths and DICOM references, which often hold a person's name."""
    CARRIED = "carried along"
    """Any column that we do not know. It may hold anything, so it leaves only if it is named."""


_MEASURED = tuple(field.name for field in fields(Measurements))
_COLUMNS_OF_ROLE = {
    Role.IDENTIFIER: (*ID_COLUMNS, "scan_date", "segment", "mask_label", ROW_KEY),
    Role.ACQUISITION: (
        *ACQUISITION_COLUMNS,
        *("pixel_mm", "slice_spacing_mm", "scan_quality_rule", "synthetic", "phantom_kind"),
    ),
    Role.CLINICAL: CLINICAL_COLUMNS,
    Role.MEASUREMENT: (
        *_MEASURED,
        *(field.name for field in fields(Findings)),
        *(name for name in SOURCE_COLUMNS if name not in FILE_COLUMNS),
        *("outline_source", "review", CONFIRMED, "touches_scan_edge", "skipped_slices", "missing"),
        *("faults", "harmonized_with", "extracted_with", SLICE_POSITION),
    ),
    Role.OUTCOME: ("label", "stage"),
    Role.PRIVATE: (*PATH_COLUMNS, "series"),
}


@functools.lru_cache(maxsize=2**15)
def column_key(name: str) -> str:
    """What is left of a name without letter case, accents, spaces and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))


def clinical_key(name: str) -> str:
    """As `column_key`, and the same for Gender as for sex."""
    return CLINICAL_HEADINGS.get(column_key(name), column_key(name))


_KNOWN = {
    column_key(name): name
    for name in (
        *ID_COLUMNS,
        *SOURCE_COLUMNS,
        *ACQUISITION_COLUMNS,
        *VOLUME_FEATURES,
        *ANCHORED_FEATURES,
        *_COLUMNS_OF_ROLE[Role.OUTCOME],
        *(CONFIRMED, "scan_date", ROW_KEY, SLICE_POSITION),
        *("Image type", "Feature Class", "Feature Name"),
    )
} | {f"centre{axis}": f"center_{axis}" for axis in "lpsra"}


def known_name(name: str) -> str | None:
    """Our spelling of a column that we know, such as patient_id for "Patient ID"."""
    spelt = _KNOWN.get(column_key(name)) or pyradiomics_spelling(name)
    return spelt or (name if is_feature_name(name) else None)


_ROLES = {column_key(name): role for role, names in _COLUMNS_OF_ROLE.items() for name in names}


def is_confirmed(cells: Mapping[str, str]) -> bool:
    return cells.get(CONFIRMED) == "yes"


def role_of(name: str) -> Role:
    """A study's given_volume_mm3, the user's own value beside ours, has the role of volume_mm3."""
    if is_feature_name(name):
        return Role.FEATURE
    return _ROLES.get(column_key(name.removeprefix("given_")), Role.CARRIED)


_STAYS_TEXT = (Role.IDENTIFIER, Role.OUTCOME, Role.PRIVATE)
_CODE = re.compile(r"^(0\d|\d{16,}$)|_", re.MULTILINE)


def numbers_in(columns: Columns, name: str) -> Floats | None:
    """The column if it is one of numbers. Ids stay text, and so do codes such as 007."""
    numbers = None if role_of(name) in _STAYS_TEXT else columns.numbers(name)
    if numbers is None or np.isnan(numbers).all():
        return None
    return None if _CODE.search("\n".join(columns[name].tolist())) else numbers


def numbers_of(table: FeatureTable, name: str) -> Floats | None:
    """The same for any feature or column of a table."""
    if name in table.columns:
        return numbers_in(table.typed, name)
    return table.numbers(name) if name in table.names else None


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_CLINICAL_WORD = re.compile(
    r"age|years?|yrs?|sex|gender|(fe)?male|race|ethnicity|education|bmi|weight|height|smok\w*"
    r"|pack(s|y\w*)?|cigarettes?|family|history|prior|emphysema|copd|fev|fvc|dlco|cea|cyfra|crp"
    r"|ecog|clinical|stage|rating|label|id|date|spacing"
)
OLDEST_YEARS = 120


def image_features(table: FeatureTable, covariates: Collection[str] = ()) -> tuple[str, ...]:
    """The features that a scanner changes: PyRadiomics' and ours, with the measurements.

    An unknown name beside those may be anything, and is not among them. Only a table that has
    none of them is taken to hold image features under names of the user's own.
    """
    has_known = any(map(is_feature_name, table.names))
    clinical = set(map(column_key, covariates))

    def is_of_image(name: str, values: Floats) -> bool:
        if is_feature_name(name):
            return True
        if column_key(name) in clinical:
            return False
        is_own = role_of(name) is Role.CARRIED and not has_known
        return name in _MEASURED or (is_own and not _seems_clinical(name, values))

    return tuple(itertools.compress(table.names, map(is_of_image, table.names, table.values.T)))


def _seems_clinical(name: str, values: Floats) -> bool:
    """No list of names is complete, but ages, codes and counts are small whole numbers."""
    if any(_CLINICAL_WORD.fullmatch(word.lower()) for word in _WORD.findall(name)):
        return True
    return bool(np.isin(values[~np.isnan(values)], range(OLDEST_YEARS + 1)).all())
