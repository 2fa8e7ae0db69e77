"""Scores to compare: the results of train, search and predict, and other tools' tables."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nodulekit.cohort.tables.columns import find_column, first_few
from nodulekit.cohort.tables.ids import by_heading, with_patient_ids
from nodulekit.cohort.tables.naming import UNNAMED, Naming, as_named_cases
from nodulekit.cohort.tables.user_tables import UserTable, read_user_table
from nodulekit.errors import InputError
from nodulekit.features.roles import column_key
from nodulekit.imaging.volume import Floats

TEST_FILE, VALIDATION_FILE, SCORES_FILE = "test_predictions.csv", "cv_predictions.csv", "scores.csv"
IN_TRAINING = "in_training"
SCORE_HEADINGS = (
    *("score", "probability", "prob", "proba", "yscore", "yprob", "yproba"),
    *("predictedprobability", "cancerrisk", "risk"),
)


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """`kind` is the evaluation that nodulekit recorded beside the file; empty for other tables."""

    table: UserTable
    scores: dict[str, Floats]
    kind: str

    @property
    def case_ids(self) -> list[str]:
        return self.table.text("case_id")


def score_files(path: Path) -> list[Path]:
    """The file itself, or those of a result's folder, with the test set's first."""
    if not path.is_dir():
        return [path]
    names = (TEST_FILE, VALIDATION_FILE, SCORES_FILE)
    if not (files := [path / name for name in names if (path / name).is_file()]):
        raise InputError(
            f"{path} holds no scores; give a folder from train or search, a file from predict, "
            "or a table with the columns case_id and score"
        )
    return files


def read_scores(path: Path, score_columns: Sequence[str], naming: Naming) -> ScoreTable:
    """Each of `score_columns` that the table has is a score. Without any, its usual one is."""
    table = read_keyed(path, naming)
    if "case_id" not in table.columns:
        raise InputError(f"{path} has no column case_id; name the column of ids with `id_column=`")
    table.require_case_ids()
    named = [find_column(name, table.columns) for name in score_columns]
    by_key = {column_key(name): name for name in table.columns}
    usual = [by_key[key] for key in SCORE_HEADINGS if key in by_key]
    if not (columns := [name for name in named if name in table.columns] or usual[:1]):
        raise InputError(
            f"{path} has no column score; it has {first_few(list(table.columns), 12)}. "
            "Name the column of its scores with `score_column=`."
        )
    if table.short_rows:
        raise InputError(f"{path} is cut short in row {table.short_rows[0]}; copy or save it again")
    scores = {name: table.numbers(name) for name in columns}
    if empty := [name for name, each in scores.items() if np.isnan(each).all()]:
        raise InputError(f"{path} has no number under {empty[0]}; give a table with scores")
    return ScoreTable(table, scores, _kind(path))


def read_keyed(path: Path, naming: Naming) -> UserTable:
    """With our names for ids and labels. The user's names hold for the tables that have them."""
    table = read_user_table(path, naming.sheet if path.suffix.lower().startswith(".xls") else "")
    present = (*table.columns, *table.codes)
    options = ("id_column", "patient_column", "label_column")
    absent = [o for o in options if find_column(getattr(naming, o), present) not in present]
    own = replace(naming, **dict.fromkeys(absent, ""))  # type: ignore[arg-type]
    is_ours = set(table.cells("label")) <= {"", "benign", "malignant"}
    if not own.label_column and (naming.label_column or is_ours):
        own = replace(UNNAMED, id_column=own.id_column, patient_column=own.patient_column)
    table = with_patient_ids(as_named_cases(table, own))
    # The order of the rows is never an id here: it would pair the scores of different nodules.
    ids = next((ids for _, ids in by_heading(table) if any(ids)), None)
    if "case_id" in table.columns or ids is None:
        return table
    return replace(table, columns={"case_id": ids, **table.columns})


def metrics_beside(scores: Path) -> Path:
    is_training = scores.name in (TEST_FILE, VALIDATION_FILE)
    return scores.with_name("metrics.json") if is_training else scores.with_suffix(".metrics.json")


def _kind(path: Path) -> str:
    if path.name == TEST_FILE:
        return "test"
    try:
        return str(json.loads(metrics_beside(path).read_bytes())["evaluation"])
    except (OSError, ValueError, LookupError, TypeError):
        return ""
