"""Made-up feature tables whose truth is known."""

import numpy as np
from scipy.special import expit, logit

from nodulekit.cohort.tables.csv_files import write_rows
from nodulekit.features.table import LABELS, FeatureTable


def risk_table(count=200, features=8, signal=2.0, seed=0, nodules_a_patient=2):
    """The log odds of a malignant label are `signal` times the first feature's cause.

    `risk` holds the true probability, and `rating` a noisy reading of the cause.
    """
    random = np.random.default_rng(seed)
    causes = random.normal(size=(count, features))
    risk = 1 / (1 + np.exp(-signal * causes[:, 0]))
    columns = {
        "case_id": [f"case-{seed}-{row}" for row in range(count)],
        "patient_id": [f"person-{seed}-{row // nodules_a_patient}" for row in range(count)],
        "label": np.array(LABELS)[(random.random(count) < risk).astype(int)],
        "risk": risk.astype(str),
        "rating": (3 + causes[:, 0] + random.normal(scale=0.3, size=count)).astype(str),
        "long_axis_mm": np.round(10 * np.exp(0.1 * causes[:, :2].sum(axis=1)), 1).astype(str),
        "site": np.array(["north", "south"])[np.arange(count) // nodules_a_patient % 2],
    }
    names = tuple(f"original_glcm_Feature{index}" for index in range(features))
    return FeatureTable(columns, names, np.exp(causes / 2) * np.logspace(-3, 6, features))


def saved(table, path):
    """Write the table as a user's CSV file."""
    rows = zip(*table.columns.values(), *table.values.T, strict=True)
    write_rows(path, [*table.columns, *table.names], rows)
    return path


def clinical_table(count=200, signal=1.5, clinical_signal=1.0, seed=0, features=8):
    """Age and smoking add to the image's log odds, by `clinical_signal`. Sex adds nothing."""
    table = risk_table(count, features, signal, seed, nodules_a_patient=1)
    random = np.random.default_rng([seed, 1])
    age, smoking = np.round(random.normal(62, 8, count)), random.integers(3, size=count)
    added = clinical_signal * ((age - 62) / 8 + smoking - 1)
    risk = expit(logit(table.numbers("risk")) + added)
    return table.with_columns(
        {
            "age": age.astype(str),
            "sex": random.choice(["F", "female", "M", "Male"], count),
            "smoking": np.array(["never", "ex-smoker", "Current"])[smoking],
            "risk": risk.astype(str),
            "label": np.array(LABELS)[(random.random(count) < risk).astype(int)],
        }
    )
