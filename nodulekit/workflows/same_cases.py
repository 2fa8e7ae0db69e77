"""Line up several results on the nodules that they share, with labels, patients and baselines."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nodulekit.cohort.baselines import CALCULATORS, calculated_risks
from nodulekit.cohort.feature_tables import read_feature_table
from nodulekit.cohort.score_tables import (
    IN_TRAINING,
    SCORES_FILE,
    TEST_FILE,
    VALIDATION_FILE,
    ScoreTable,
    read_keyed,
    read_scores,
    score_files,
)
from nodulekit.cohort.tables.columns import find_column, first_few
from nodulekit.cohort.tables.csv_files import cell_text
from nodulekit.cohort.tables.files import refuse_near_misses
from nodulekit.cohort.tables.joins import joined
from nodulekit.cohort.tables.naming import Naming
from nodulekit.cohort.tables.user_tables import UserTable
from nodulekit.errors import InputError
from nodulekit.evaluation.comparison import Scores
from nodulekit.evaluation.summary import TITLES
from nodulekit.features.table import FeatureTable, Texts
from nodulekit.imaging.volume import Floats
from nodulekit.models.training_range import sizes_mm

SIZE_ALONE = "Size alone"
BASELINES = (SIZE_ALONE, *map(str.capitalize, CALCULATORS))


@dataclass(frozen=True, eq=False)
class SameCases:
    """`table` has the labelled nodules that every result scored, and `left_out` all others."""

    table: FeatureTable
    scores: list[Scores]
    left_out: dict[str, str]
    notes: list[str]


def same_cases(
    paths: Sequence[Path],
    names: Sequence[str],
    joins: Sequence[Path],
    score_columns: Sequence[str],
    naming: Naming,
) -> SameCases:
    read = _overlapping(
        [[read_scores(f, score_columns, naming) for f in score_files(p)] for p in paths]
    )
    used = [column for each in read for column in each.scores]
    if absent := [name for name in score_columns if find_column(name, used) not in used]:
        raise InputError(f"no result has a column {first_few(absent)}; correct `score_column=`")
    case_ids = list(dict.fromkeys(case for each in read for case in each.case_ids))
    rows = [_rows(each.case_ids, case_ids) for each in read]
    entries = [
        (np.append(values, np.nan)[at], each, at)
        for each, at in zip(read, rows, strict=True)
        for values in each.scores.values()
    ]
    names = _names(paths, read, names)
    scored = np.isfinite([values for values, _, _ in entries])
    notes = [note for each in read for note in each.table.remarks()]
    is_shared = np.logical_and.reduce(scored)
    table = _described(case_ids, read, rows, joins, naming, is_shared, notes)

    kept = is_shared & (table.labels >= 0)
    if len(set(table.labels[kept])) < 2:
        raise InputError(
            f"the {is_shared.sum()} nodules that every result scored do not include both "
            "benign and malignant ones. Name the labels' column with `label_column=`, or give "
            "them with `join=`."
        )
    left_out = {
        case: f"no score from {', '.join(np.array(names)[~has])}" if not has.all() else "no label"
        for case, has, is_kept in zip(case_ids, scored.T, kept, strict=True)
        if not is_kept
    }
    if left_out:
        counted = "; ".join(f"{n} with {why}" for why, n in Counter(left_out.values()).items())
        notes.append(
            f"Only the {kept.sum()} labelled nodules that every result scored are compared, so an "
            f"AUC can differ from that in the result's own report. Left out: {counted}."
        )
    scores = []
    for name, (values, each, at) in zip(names, entries, strict=True):
        kind = _kind_among(each, np.array(at)[kept])
        origin, out_of_fold = TITLES.get(kind, "Scores as given"), "fold" in each.table.columns
        scores.append(Scores(name, values[kept], origin, is_out_of_fold=out_of_fold))
        if kind == "overlapping":
            notes.append(f"{name} scored patients that it was trained on, so its AUC is too good.")
        elif kind == "unchecked":
            notes.append(f"It is unknown whether {name} was trained on these patients.")
    table = table.rows(kept)
    if (table.cells("patient_id") == "").any():
        notes.append("The intervals take each nodule without a patient id for another patient.")
    return SameCases(table, scores + _baselines(table, notes), left_out, notes)


def _kind_among(read: ScoreTable, rows: NDArray[np.int64]) -> str:
    """A validation may hold training patients, of whom none is among the compared `rows`."""
    if read.kind != "overlapping" or IN_TRAINING not in read.table.columns:
        return read.kind
    found = set(np.array(read.table.text(IN_TRAINING))[rows])
    return "overlapping" if "yes" in found else "unchecked" if "" in found else "external"


def _overlapping(choices: Sequence[Sequence[ScoreTable]]) -> list[ScoreTable]:
    """A result's test set counts, unless the others scored only its training nodules."""
    for pick in (0, -1):
        read = [each[pick] for each in choices]
        if set.intersection(*(set(each.case_ids) for each in read)):
            for other in read[1:]:
                ids, sources = (read[0].case_ids, other.case_ids), (read[0].table, other.table)
                refuse_near_misses(*ids, *(each.source for each in sources))
            return read
    starts = "; ".join(f"{c[0].table.source} starts with {c[0].case_ids[0]}" for c in choices)
    raise InputError(
        f"no case id is in every result ({starts}). Score the same nodules with each model, "
        "under the same ids."
    )


def _rows(own_ids: Sequence[str], case_ids: Sequence[str]) -> list[int]:
    """-1 for a case that is not there, which picks an empty cell that is added at the end."""
    row_of = {case: row for row, case in enumerate(own_ids)}
    return [row_of.get(case, -1) for case in case_ids]


def _names(paths: Sequence[Path], read: Sequence[ScoreTable], given: Sequence[str]) -> list[str]:
    """By default each result is called as its folder or file is."""
    names = []
    for path, each in zip((path.resolve() for path in paths), read, strict=True):
        is_in_result = path.name in (TEST_FILE, VALIDATION_FILE)
        is_usual = path.name == SCORES_FILE and sum(p.name == SCORES_FILE for p in paths) > 1
        own = path.name if path.is_dir() else path.parent.name if is_in_result or is_usual else ""
        names += [
            (own or path.stem) + f" ({column})" * (len(each.scores) > 1) for column in each.scores
        ]
    if given and not len(names) == len(given) == len(set(given) - set(BASELINES)):
        raise InputError(
            f"`names=` needs {len(names)} different names, one for each score, "
            f"other than {', '.join(BASELINES)}"
        )
    counts = Counter([*names, *BASELINES])
    return list(given) or [
        name if counts[name] == 1 else f"{name} ({number})"
        for number, name in enumerate(names, start=1)
    ]


def _described(
    case_ids: Sequence[str],
    read: Sequence[ScoreTable],
    rows: Sequence[Sequence[int]],
    joins: Sequence[Path],
    naming: Naming,
    is_shared: NDArray[np.bool_],
    notes: list[str],
) -> FeatureTable:
    """All that is known of the cases. Of two results the first counts, and a joined table wins."""
    columns: dict[str, Texts] = {"case_id": np.array(case_ids)}
    disputed = {name: np.zeros(len(case_ids), dtype=bool) for name in ("label", "patient_id")}
    for each, at in zip(read, rows, strict=True):
        # Another tool may mean something else by a stage or a date, and neither is needed.
        unread = (*each.scores, "stage", "scan_date")
        for name in (name for name in each.table.columns if name not in unread):
            cells = np.array([*each.table.text(name), ""])[at]
            earlier = columns.get(name, cells)
            if name in disputed:
                disputed[name] |= is_shared & (earlier != "") & (cells != "") & (earlier != cells)
            columns[name] = np.where(earlier == "", cells, earlier)
    own = FeatureTable(columns, (), np.empty((len(case_ids), 0)), source="the results")
    table = own.with_columns({"label": np.where(disputed["label"], "", own.cells("label"))})
    for path in joins:
        table = joined(table, _joinable(path, naming, table))
    if len(cases := own.case_ids[disputed["label"] & (table.labels < 0)]):
        raise InputError(
            f"the results give {len(cases)} nodules different labels ({first_few(cases.tolist())})"
            ". Check that these ids mean the same nodules, and give the right labels with `join=`."
        )
    is_changed = is_shared & (own.labels >= 0) & (own.labels != table.labels)
    if changed := (is_changed | disputed["label"]).sum():
        notes.append(f"For {changed} nodules, the joined table's label replaced a result's own.")
    if len(cases := own.case_ids[disputed["patient_id"]]):
        notes.append(
            f"The results give {len(cases)} nodules different patient ids "
            f"({first_few(cases.tolist(), 3)}). Check that these ids mean the same nodules."
        )
    notes += table.notes
    return table


def _joinable(path: Path, naming: Naming, cases: FeatureTable) -> UserTable:
    if path.is_dir():
        study = read_feature_table(path)
        columns = {name: cells.tolist() for name, cells in study.columns.items()}
        columns["size_mm"] = list(map(cell_text, sizes_mm(study)))
        return UserTable(str(path), dict(columns), range(len(study)), separator=",")
    table = read_keyed(path, naming)
    if table.cells("case_id") == table.cells("patient_id") and "patient_id" in cases.columns:
        del table.columns["case_id"]
    return table


def _baselines(table: FeatureTable, notes: list[str]) -> list[Scores]:
    sizes = _first_known(sizes_mm(table), _numbers(table, "size_mm"))
    columns = {name: cells.tolist() for name, cells in table.columns.items()}
    columns.setdefault("long_axis_mm", list(map(cell_text, sizes)))
    scores, lacking = [Scores(SIZE_ALONE, sizes, "Largest axial diameter", True)], []
    if np.isnan(sizes).all():
        lacking.append(f"{SIZE_ALONE} needs long_axis_mm.")
    for name, risks in calculated_risks(columns).items():
        values = _numbers(table, name)
        values = values if isinstance(risks, str) else _first_known(risks, values)
        scores.append(Scores(name.capitalize(), values, "Published calculator", True))
        if np.isnan(values).all():
            lacking.append(f"{name.capitalize()}: {risks}".replace(": The model needs", " needs"))
    if lacking:
        notes.append(
            f"To add the missing baselines, give their inputs with `join=`. {' '.join(lacking)}"
        )
    return scores


def _numbers(table: FeatureTable, name: str) -> Floats:
    numbers = table.typed.numbers(name) if name in table.columns else None
    return np.full(len(table), np.nan) if numbers is None else numbers


def _first_known(first: Floats, second: Floats) -> Floats:
    return np.where(np.isnan(first), second, first)
