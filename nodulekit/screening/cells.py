"""Which of a case's columns the screening read uses. No other one can reach a report."""

from collections.abc import Mapping
from dataclasses import fields

from nodulekit.features.roles import CLINICAL_HEADINGS, CONFIRMED, column_key
from nodulekit.imaging.acquisition import ACQUISITION_COLUMNS
from nodulekit.screening.description import SOLID_PART, Description, PatientFacts, text_of, value_of
from nodulekit.screening.suggestions import OVERRULED

FACT_COLUMNS = tuple(each.name for each in fields(PatientFacts))
EXAM_COLUMNS = (*ACQUISITION_COLUMNS, *FACT_COLUMNS, "synthetic")
CONFIRMED_MATCH = "confirmed_match"
FINDING_COLUMNS = (*OVERRULED, *SOLID_PART, "nodule_count", CONFIRMED, CONFIRMED_MATCH)
_NAMES = {column_key(name): name for name in (*EXAM_COLUMNS, *FINDING_COLUMNS)}
_NAMES |= CLINICAL_HEADINGS | {"margins": "margin"}


def read_cells(columns: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """The filled cells of the scan and of the finding, in our spelling. A bad one is refused."""
    cells = {_NAMES.get(column_key(name), ""): cell for name, cell in columns.items() if cell}
    of_finding = {name: cells[name] for name in FINDING_COLUMNS if name in cells}
    for standard in (PatientFacts.from_cells(cells), Description.from_cells(of_finding)):
        cells |= standard.cells()
    if cell := cells.get(CONFIRMED_MATCH):
        cells[CONFIRMED_MATCH] = text_of(value_of(CONFIRMED_MATCH, cell))
    of_exam, of_finding = (
        {name: cells[name] for name in names if cells.get(name)}
        for names in (EXAM_COLUMNS, FINDING_COLUMNS)
    )
    return of_exam, of_finding
