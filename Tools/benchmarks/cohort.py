"""Reading tables, and working with a study of 7,000 nodules, in processor time.

The study holds ten slightly different copies of each LIDC nodule. The wide one also has made-up
values under the names of the wavelet and LoG features.
"""

import copy
import itertools
import shutil
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from nodulekit.cohort.cases import Case, read_cases
from nodulekit.cohort.feature_tables import read_feature_table
from nodulekit.cohort.store.study import Study
from nodulekit.cohort.tables.csv_files import number_line
from nodulekit.features.names import FIRST_ORDER_FEATURES, TEXTURE_FEATURES
from nodulekit.pipeline import analyze
from nodulekit.workflows.extract import extract
from Testing.cohort.small_cohort import ball, ball_scan, read_csv, write_csv
from Tools.benchmarks.timing import Timing, processor_seconds, run_command
from Tools.validation.study_scale import repeated

LARGE = 7000
GERMAN = {"sep": ";", "decimal": ","}
FILTERED = FIRST_ORDER_FEATURES + TEXTURE_FEATURES
IMAGES = [f"wavelet-{''.join(bands)}" for bands in itertools.product("LH", repeat=3)]
IMAGES += [f"log-sigma-{sigma}-0-mm-3D" for sigma in (1, 2, 3)]


def run(data: Path) -> list[Timing]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, rows = Path(scratch), list(table_timings(data, Path(scratch)))
        source = Study(extract(data / "lidc/cases_with_masks.csv", folder / "lidc").study)
        for kind in ("default", "wide"):
            study = enlarged(source, folder / kind, is_wide=kind == "wide")
            rows += study_timings(study, f"a {kind} study of {LARGE:,}")
        return rows


def enlarged(source, folder, is_wide=False):
    study, random = Study(folder), np.random.default_rng(0)
    originals = sorted(source.records(), key=lambda record: record.place)
    with study.store.locked():
        study.store.adopt_settings(source.settings())
        for number, original in zip(range(LARGE), itertools.cycle(originals)):
            record, suffix = copy.deepcopy(original), f"_{number // len(originals)}"
            record.case_id += suffix
            record.columns["patient_id"] += suffix
            record.position, record.mask, record.revisions = number, "", []
            names, cells = record.values.names.split(","), record.values.features.split(",")
            values = {name: float(cell or "nan") for name, cell in zip(names, cells, strict=True)}
            for image, name in itertools.product(IMAGES * is_wide, FILTERED):
                values[name.replace("original", image)] = values[name] * random.normal(1, 0.2)
            noisy = np.multiply([*values.values()], random.normal(1, 0.02, len(values)))
            record.values.names, record.values.features = (
                ",".join(values),
                number_line(noisy.tolist()),
            )
            study.store.save(record, source.store.masks / original.mask)
    study.publish()
    return study


def study_timings(study, size):
    folder, settings, scan = study.folder, study.settings(), ball_scan(4)
    table = shutil.copy(folder / "features.csv", folder.with_suffix(".csv"))
    yield reading(f"the features.csv of {size}", table, read_feature_table)
    out, batch = folder.with_name(f"{folder.name}-results"), ("--batch", "manufacturer", "contrast")
    for name, options in {
        "harmonize": (*batch, "--out", out / "harmonized"),
        "train": ("--out", out / "model"),
        "predict": ("--out", out / "scores.csv"),
        "merge": ("--out", out / "merged"),
    }.items():
        seconds = processor_seconds(partial(run_command, name, folder, *options), 1)
        yield Timing(f"{size}: `nodulekit {name}`", seconds)
    nodule, ids = analyze(scan, ball(4), settings), map(str, itertools.count())
    # A new `Study` each time, as in the panel.
    for task, work in {
        "add a nodule": lambda: Study(folder).add(Case(next(ids)), nodule, settings, scan),
        "change a label": lambda: Study(folder).set_columns("0", patient_id=next(ids)),
    }.items():
        yield Timing(f"{size}: {task}", processor_seconds(work))
    yield Timing(f"{size}: read its features", processor_seconds(study.table, 1))
    yield Timing(f"{size}: write its tables anew", processor_seconds(study.publish, 1))


def table_timings(data, folder):
    features, cases = (read_csv(data / "lidc" / n) for n in ("pyradiomics.csv", "cases.csv"))
    plain, german = write_csv(folder / "plain.csv", repeated(features, LARGE)), folder / "de.csv"
    pd.read_csv(plain).to_csv(german, **GERMAN, index=False)
    yield reading(f"107 features of {LARGE:,} nodules", plain, read_feature_table)
    yield reading("the same with decimal commas", german, read_feature_table, **GERMAN)
    cases = write_csv(folder / "cases.csv", repeated(cases, LARGE))
    yield reading(f"a case list of {LARGE:,} boxes", cases, read_cases)


def reading(what, path, ours, **layout):
    tracemalloc.start()
    ours(path)
    peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return Timing(
        f"read {what}",
        processor_seconds(partial(ours, path)),
        "pandas.read_csv",
        processor_seconds(partial(pd.read_csv, path, **layout)),
        f"ours needs {peak_mb:.0f} MB for a file of {path.stat().st_size / 1e6:.0f} MB",
    )
