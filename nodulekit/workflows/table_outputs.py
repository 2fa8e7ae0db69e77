"""The protected outputs of a workflow that reads a feature table."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nodulekit.cohort.feature_tables import AnyTable, as_source
from nodulekit.features.table import FeatureTable
from nodulekit.outputs import Outputs
from nodulekit.reports.provenance import Provenance


def files_of(source: AnyTable) -> list[Path]:
    if isinstance(source, FeatureTable):
        return [Path(source.source)]
    source = as_source(source)
    return [Path(path) for path in (*source.paths, source.join) if path]


def table_outputs(
    out: Path,
    names: Iterable[Path | str],
    provenance: Provenance,
    settings: Any,
    overwrite: bool,
    keep: Iterable[Path],
) -> Outputs:
    """The same values and settings are the same run, wherever the table lies by now."""
    files = [*(out / name for name in names), *provenance.files(out)]
    return Outputs(files, (provenance.table, settings), overwrite, keep)
