"""The repeats by which `train` judges `min_icc`, and the file in which `robustness` keeps them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from nodulekit.cohort.feature_tables import AnyTable, TableSource, as_source
from nodulekit.cohort.tables.columns import first_few
from nodulekit.cohort.tables.csv_files import csv_line, line_writer, number_line
from nodulekit.cohort.tables.harmonized import read_training_table
from nodulekit.cohort.tables.naming import Naming
from nodulekit.cohort.tables.user_tables import read_user_table
from nodulekit.errors import InputError
from nodulekit.evaluation.robustness.perturbation import Perturbation
from nodulekit.evaluation.robustness.readers import Reading, matching_rows
from nodulekit.features.names import is_feature_name
from nodulekit.features.repeats import Repeats
from nodulekit.features.roles import image_features
from nodulekit.features.table import FeatureTable
from nodulekit.models.fitting import features_to_learn_from
from nodulekit.models.settings import TrainingSettings
from nodulekit.outputs import sha256_of
from nodulekit.parallel.tasks import Workers
from nodulekit.progress import Progress
from nodulekit.reports.provenance import Private
from nodulekit.storage import as_document, read_document, write_json
from nodulekit.workflows.repeats import (
    between_readers,
    by_perturbation,
    reading_of,
    require_same_settings,
)

REPEATS_FILE, ABOUT_FILE = "repeats.csv", "repeats.json"
KIND, FORMAT_VERSION = "repeats", 1


def with_repeats(
    table: FeatureTable,
    source: AnyTable,
    named: Sequence[Path],
    settings: TrainingSettings,
    workers: Workers | None,
    progress: Progress,
) -> tuple[FeatureTable, list[str]]:
    """The training rows with their repeats, from which each fold works out its own ICCs; and notes.

    `named` are readers' studies, one more reader beside the table, a folder from `robustness`, or
    the study that the table came from. Without any, the table's own study is perturbed.
    """
    if settings.min_icc is None:
        if named:
            raise InputError("`repeats=` has no effect without `min_icc=`; add that, or drop it")
        return table, []
    of_image = set(image_features(table))
    names = [name for name in features_to_learn_from(table, settings) if name in of_image]
    given = as_source(table.source if isinstance(source, FeatureTable) else source)
    perturbation = Perturbation(seed=settings.seed)
    if not named:
        repeats = by_perturbation(
            table, given.paths, names, perturbation, workers, progress
        ).repeats
    elif len(named) == 1 and (named[0] / ABOUT_FILE).is_file():
        repeats = read_repeats(named[0], table, names)
    else:
        own = reading_of(table, given.paths)
        readers = [_reader(path, names, given.naming) for path in named]
        if len(named) == 1 and _holds_the_same(own, readers[0], names):
            repeats = by_perturbation(table, named, names, perturbation, workers, progress).repeats
        else:
            repeats = between_readers(own, readers if named[1:] else [own, *readers], names).repeats
    kept = repeats.stable(names, table.case_ids, settings.min_icc)
    note = (
        f"{len(kept)} of {len(names)} features have an ICC of {settings.min_icc:g} or more in "
        f"{len(repeats.case_ids)} training nodules. Each fold chose again from its own."
    )
    if dropped := [name for name in names if name not in kept]:
        note += f" Left out: {first_few(dropped, 3)}."
    return replace(table, repeats=repeats), [note]


def hashes_of(named: Sequence[Path]) -> list[str]:
    """Other repeats make another result, which a rerun must not replace unasked."""
    return [sha256_of(file) for path in named for file in Private("", path).files()]


def write_repeats(folder: Path, repeats: Repeats, table: FeatureTable) -> None:
    """One row per nodule and repeat. `table` is the one whose case ids the repeats have."""
    patients = dict(zip(table.case_ids, table.cells("patient_id"), strict=True))
    header = ["case_id", "patient_id", "repeat", *repeats.names]
    with line_writer(folder / REPEATS_FILE, header) as write_line:
        for case, rows in zip(repeats.case_ids.tolist(), repeats.values, strict=True):
            for number, row in enumerate(rows.tolist(), start=1):
                write_line(f"{csv_line([case, patients[case], number])},{number_line(row)}")
    about = {"source": repeats.source, "extraction": table.extraction}
    write_json(folder / ABOUT_FILE, as_document(KIND, FORMAT_VERSION, about))


def read_repeats(folder: Path, table: FeatureTable, names: Sequence[str]) -> Repeats:
    """Those of the table's nodules."""
    source, extraction = read_document(
        folder / ABOUT_FILE, KIND, FORMAT_VERSION, lambda d: (str(d["source"]), d["extraction"])
    )
    require_same_settings(table, extraction, str(folder))
    stored = read_user_table(folder / REPEATS_FILE)
    if absent := [name for name in ("case_id", "repeat", *names) if name not in stored.columns]:
        raise InputError(f"{stored.source} lacks {first_few(absent)}; run robustness again")
    case_ids, rows = np.unique(stored.text("case_id"), return_inverse=True)
    repeats, columns = np.unique(stored.numbers("repeat"), return_inverse=True)
    values = np.full((len(case_ids), len(repeats), len(names)), np.nan)
    values[rows, columns] = np.column_stack([stored.numbers(name) for name in names])
    patients = np.array(stored.text("patient_id"))[np.unique(rows, return_index=True)[1]]
    ids = FeatureTable({"case_id": case_ids, "patient_id": patients}, (), values[:, 0, :0])
    found = matching_rows(Reading(table), Reading(ids))
    return Repeats(table.case_ids[found >= 0], tuple(names), values[found[found >= 0]], source)


def _reader(path: Path, names: Sequence[str], naming: Naming) -> Reading:
    features = () if all(map(is_feature_name, names)) else tuple(names)
    # A reader's table need not have the labels, or be a workbook like the training table.
    ids = Naming(id_column=naming.id_column)
    table, _ = read_training_table(TableSource((str(path),), features=features, naming=ids))
    return reading_of(table, [path])


def _holds_the_same(own: Reading, other: Reading, names: Sequence[str]) -> bool:
    rows = matching_rows(own, other)
    ours, theirs = own.table.matrix(names)[rows >= 0], other.table.matrix(names)[rows[rows >= 0]]
    return bool(ours.size) and np.allclose(ours, theirs, rtol=1e-9, atol=0, equal_nan=True)
