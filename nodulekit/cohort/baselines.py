"""The Brock and Mayo probabilities of a table's nodules, for models to be compared with."""

import contextlib
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from nodulekit.cohort.described_nodules import described_nodules
from nodulekit.cohort.tables.user_tables import UserTable
from nodulekit.errors import InputError
from nodulekit.features.table import FeatureTable
from nodulekit.imaging.volume import Floats
from nodulekit.models.training_range import sizes_mm
from nodulekit.screening.calculators import brock, mayo

CALCULATORS = {"brock": brock, "mayo": mayo}


def baseline_columns(table: FeatureTable) -> dict[str, Sequence[object]]:
    """What a result keeps beside its scores: the size, and each risk whose inputs the table has."""
    columns: dict[str, Sequence[object]] = {"size_mm": sizes_mm(table).tolist()}
    if table.is_synthetic:
        columns["synthetic"] = table.cells("synthetic").tolist()
    # Both calculators need the lobe. A table that they cannot read must not stop a training.
    if "lobe" in map(str.casefold, table.columns):
        with contextlib.suppress(InputError):
            risks = calculated_risks({name: each.tolist() for name, each in table.columns.items()})
            columns |= {n: each.tolist() for n, each in risks.items() if not isinstance(each, str)}
    return columns


def calculated_risks(columns: Mapping[str, Sequence[str]]) -> dict[str, Floats | str]:
    """For each calculator, a probability or NaN for every row; or why no row has one."""
    if "long_axis_mm" not in columns:
        return dict.fromkeys(CALCULATORS, "The model needs long_axis_mm.")
    rows = range(len(columns["long_axis_mm"]))
    described = described_nodules(UserTable("the table", dict(columns), rows, separator=","))
    risks: dict[str, Floats | str] = {}
    for name, calculator in CALCULATORS.items():
        estimates = list(map(calculator, described.nodules, described.facts))
        values = np.array([each.value for each in estimates], dtype=np.float64)
        values[list(described.problems)] = np.nan
        reasons = Counter(described.problems.get(row) or estimates[row].reason for row in rows)
        risks[name] = reasons.most_common(1)[0][0] if np.isnan(values).all() else values
    return risks
