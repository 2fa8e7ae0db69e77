"""A user's table of described nodules, such as findings.csv. A bad cell spoils only its row."""

import contextlib
import datetime
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from nodulekit.cohort.tables.cells import parse_dates, parse_number
from nodulekit.cohort.tables.user_tables import UserTable
from nodulekit.errors import InputError
from nodulekit.features.roles import CLINICAL_HEADINGS, CONFIRMED, column_key
from nodulekit.screening.description import (
    NUMBERS,
    SOLID_PART,
    Description,
    PatientFacts,
    Value,
    text_of,
    value_of,
)
from nodulekit.screening.history import HISTORY_COLUMNS, with_history
from nodulekit.screening.judgement import JUDGEMENT_COLUMNS
from nodulekit.screening.patient import DOUBTFUL_MATCH
from nodulekit.segmentation.faults import FAULTS_COLUMN, faults_in

DESCRIBING_COLUMNS = tuple(each.name for each in (*fields(Description), *fields(PatientFacts)))
IN_BOTH_LUNGS = "its nodule_id is used in both lungs; correct the lobe, or give each nodule its own"
_OTHER_HEADINGS = {
    "long_axis_mm": ("long axis", "long diameter", "long diameter mm"),
    "short_axis_mm": ("short axis", "short diameter", "short diameter mm"),
    "solid_size_mm": ("solid size", "solid component", "solid component mm"),
    "nodule_type": ("type",),
    "margin": ("margins",),
    **{ours: (heading,) for heading, ours in CLINICAL_HEADINGS.items()},
}


@dataclass(frozen=True)
class DescribedNodules:
    """
    table: with our names for the columns that describe a nodule or a patient.
    standard: those columns and scan_date, in standard spelling.
    scans: each row's patient and date, if it has both.
    problems: why a row cannot be judged, by its place. Its description is not to be used.
    """

    table: UserTable
    standard: dict[str, list[str]]
    nodules: list[Description]
    facts: list[PatientFacts]
    scans: list[tuple[str, str] | None]
    problems: dict[int, str]


def described_nodules(table: UserTable) -> DescribedNodules:
    table = _with_readers_words(_with_our_names(table))
    if "long_axis_mm" not in table.columns:
        raise InputError(f"{table.source} has no column long_axis_mm; give its sizes that heading")
    if not len(table):
        raise InputError(f"{table.source} has no rows; add one for each nodule")
    problems: dict[int, str] = {}
    if table.short_rows == [table.rows[-1]] and len(table) > 1:
        problems[len(table) - 1] = "the file may be cut short in this row; copy or save it again"
    problems |= _doubted_rows(table)
    for row, presence in enumerate(table.cells("presence")):
        if presence == DOUBTFUL_MATCH:
            problems[row] = "the match is doubtful; if it is right, write marked under presence"
    values, standard = {}, {}
    for name in filter(table.columns.__contains__, DESCRIBING_COLUMNS):
        values[name], standard[name] = _read_column(table, name, problems)
    nodules, facts = (_built(kind, values, len(table)) for kind in (Description, PatientFacts))
    patients, (dates, bad_dates) = table.text("patient_id"), parse_dates(table.cells("scan_date"))
    standard["scan_date"] = dates
    for rows in _rows_of_each_nodule(patients, table.text("nodule_id")):
        # A bad date matters only where scans are compared.
        problems |= {row: f"scan_date: {bad_dates[row]}" for row in rows if row in bad_dates}
        # Without images, only the side can show that one id was given to two nodules.
        if len({nodules[row].lobe[:1] for row in rows} - {""}) > 1:
            problems |= dict.fromkeys(rows, IN_BOTH_LUNGS)
        rows = [row for row in rows if dates[row] and row not in problems]
        sightings = [(datetime.date.fromisoformat(dates[row]), nodules[row]) for row in rows]
        for row, nodule in zip(rows, with_history(sightings), strict=True):
            nodules[row] = nodule
    for name in standard.keys() & HISTORY_COLUMNS:
        standard[name] = [text_of(getattr(nodule, name)) for nodule in nodules]
    scans = [each if all(each) else None for each in zip(patients, dates, strict=True)]
    return DescribedNodules(table, standard, nodules, facts, scans, problems)


def _with_our_names(table: UserTable) -> UserTable:
    ours: dict[str, str] = {}
    for name in (*DESCRIBING_COLUMNS, *JUDGEMENT_COLUMNS):
        for headings in ((name,), _OTHER_HEADINGS.get(name, ())):
            keys = set(map(column_key, headings))
            typed = [each for each in table.columns if column_key(each) in keys]
            if len(typed) > 1:
                raise InputError(f"{table.source} has {' and '.join(typed)}; rename or delete one")
            if typed:
                ours[typed[0]] = name
                break
    return replace(table, columns={ours.get(n, n): cells for n, cells in table.columns.items()})


def _with_readers_words(table: UserTable) -> UserTable:
    """A study keeps a reader's type and margin beside ours, and the reader's count."""
    columns = dict(table.columns)
    for name in ("nodule_type", "margin"):
        if f"given_{name}" in columns:
            pairs = zip(table.cells(f"given_{name}"), table.cells(name), strict=True)
            columns[name] = [_word_or_nothing(name, given) or ours for given, ours in pairs]
    if {"given_nodule_type", "given_solid_size_mm"} & columns.keys():
        # Our solid part belongs to our type, and our short axis to our long one.
        ours = table.cells("nodule_type")
        is_ours = list(map(str.__eq__, ours, columns.get("nodule_type", ours)))
        for name in SOLID_PART:
            cells = map(table.cells, ("given_solid_size_mm", f"given_{name}", name))
            rows = zip(*cells, is_ours, strict=True)
            columns[name] = [given if typed else mm * fits for typed, given, mm, fits in rows]
    return replace(table, columns=columns)


def _word_or_nothing(name: str, cell: str) -> str:
    """The user's column of that name may hold something else, such as a rating."""
    with contextlib.suppress(InputError):
        return text_of(value_of(name, cell))
    return ""


def _doubted_rows(table: UserTable) -> dict[int, str]:
    """Sizes that we flagged when we measured them, as in a study. A report has judged its own."""
    reviews = table.cells("review") if "review" in table.columns else [None] * len(table)
    columns = table.cells(FAULTS_COLUMN), reviews, table.text(CONFIRMED), table.cells("cancer_risk")
    return {
        row: f"{fault.flag}; {fault.remedy}"
        for row, (cell, review, confirmed, judged) in enumerate(zip(*columns, strict=True))
        for fault in faults_in(cell, review, confirmed == "yes")[::-1]
        if fault.spoils_size and not judged
    }


def _read_column(
    table: UserTable, name: str, problems: dict[int, str]
) -> tuple[list[Value], list[str]]:
    cells = table.cells(name)
    values: dict[str, Value] = {}
    texts, causes = {}, {}
    for cell in set(cells):
        plain = cell
        if name in NUMBERS and (table.mark != "." or "," in cell):
            # The table knows whether 12,345 has decimals. A cell with a unit is read as it is.
            with contextlib.suppress(ValueError):
                plain = text_of(parse_number(cell, table.mark))
        try:
            values[cell] = value_of(name, plain)
            texts[cell] = text_of(values[cell]) or ("" if name in NUMBERS else cell)
        except InputError as error:
            # It is not passed on: a cell in the wrong column may be a name or a date of birth.
            values[cell], texts[cell], causes[cell] = value_of(name, ""), "", str(error)
    for row in itertools.compress(itertools.count(), map(causes.__contains__, cells)):
        problems[row] = ". ".join(filter(None, (problems.get(row), causes[cells[row]])))
    return [values[cell] for cell in cells], [texts[cell] for cell in cells]


def _built(kind: type, values: dict[str, list[Value]], count: int) -> list[Any]:
    """Rows that are alike share one object."""
    columns = [values.get(each.name, [each.default] * count) for each in fields(kind)]
    built: dict[tuple[Any, ...], Any] = {}
    return [
        built.get(row) or built.setdefault(row, kind(*row)) for row in zip(*columns, strict=True)
    ]


def _rows_of_each_nodule(patients: Sequence[str], nodules: Sequence[str]) -> Iterator[list[int]]:
    """Of those that have several. Without a patient, an id such as 1 may be anybody's nodule."""
    rows_of = defaultdict(list)
    for row, ids in enumerate(zip(patients, nodules, strict=True)):
        if all(ids):
            rows_of[ids].append(row)
    return (rows for rows in rows_of.values() if len(rows) > 1)
