"""The files that a researcher brings: a case list, and a table of clinical facts."""

import itertools

import numpy as np

from nodulekit.cohort.tables.csv_files import read_rows, write_rows
from nodulekit.phantoms.cohort import write_cohort

PHANTOMS, REAL_IN_EACH_GROUP = 40, 12
FACTS = ("age", "sex", "smoking")


def write_phantoms(folder):
    _write(folder, read_rows(write_cohort(folder, PHANTOMS)))


def write_real(folder, real_data):
    """LIDC-IDRI nodules of each label and stage. `second.csv` has the radiologists' outlines."""
    lidc, random = real_data / "lidc", np.random.default_rng(0)
    groups = itertools.product(("benign", "malignant"), ("early", "later"))
    rows, chosen = read_rows(lidc / "cases.csv"), []
    for group in groups:
        found = [row for row in rows if (row["label"], row["stage"]) == group]
        chosen += found[:: len(found) // REAL_IN_EACH_GROUP][:REAL_IN_EACH_GROUP]
    for row in chosen:
        row["image"] = str(lidc / row["image"])
        row |= {"age": random.integers(50, 80), "sex": random.choice(["female", "male"])}
    _write(folder, chosen)
    columns = ("case_id", "patient_id", "image", "mask")
    masks = [
        [*(row[name] for name in columns[:3]), lidc / "mask" / f"{row['case_id']}.nii.gz"]
        for row in chosen
    ]
    write_rows(folder / "second.csv", columns, masks)


def _write(folder, rows):
    """Some scans do not say that they have no contrast, as is usual in DICOM."""
    for row in [row for row in rows if row["contrast"] == "no"][::3]:
        row["contrast"] = ""
    for name, columns in (
        ("cases.csv", [name for name in rows[0] if name not in FACTS]),
        ("facts.csv", ["case_id", "age", "sex"]),
    ):
        write_rows(folder / name, columns, [[row[each] for each in columns] for row in rows])
    write_rows(folder / "age.csv", ("case_id", "score"), [(r["case_id"], r["age"]) for r in rows])
