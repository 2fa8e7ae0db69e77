"""Comparing results, and comparing repeated measurements."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from nodulekit.api.cohort import Training
from nodulekit.api.frames import read_frame, write_joined
from nodulekit.api.running import Out, Run, Table, Tables, with_failures, with_figures
from nodulekit.cohort.score_tables import TEST_FILE, VALIDATION_FILE, metrics_beside
from nodulekit.storage import write_json

AnyResult: TypeAlias = Table | Training


def compare(
    *results: AnyResult | Sequence[AnyResult] | Mapping[str, AnyResult],
    out: Out = None,
    **options: Any,
) -> pd.DataFrame:
    """Compare AUCs on the nodules that all results scored. Returns one row per paired difference.

    A result is what `train`, `search` or `predict` returned or wrote, or any table with `case_id`
    and `score`. A dictionary gives them names. `attrs["figures"]` also has each AUC's interval.
    """
    if len(results) == 1 and isinstance(named := results[0], Mapping):
        options, results = {"names": list(named)} | options, tuple(named.values())
    each = _flat(results)
    with Run.started(options) as run:
        paths = [_written(one, run, f"Result {number}") for number, one in enumerate(each, start=1)]
        result = run.command("compare", out, options, results=paths)
        return with_figures(read_frame(Path(result.out, "differences.csv")), result)


def robustness(*studies: Tables, out: Out = None, **options: Any) -> pd.DataFrame:
    """Each feature's ICC(2,1) with its 95% interval. Returns one row per feature.

    Several studies or tables are one reader each. The nodules of a single study are perturbed.
    `attrs["figures"]` has the mean Dice. With `out`, the report and its plots are kept there.
    """
    with Run.started(options) as run:
        result = run.command("robustness", out, options, tables=run.paths(_flat(studies)))
        frame = read_frame(Path(result.out, "icc.csv")).astype({"nodules": int})
        return with_failures(with_figures(frame, result), result)


def _flat(given: Sequence[Any]) -> list[Any]:
    return [one for each in given for one in (each if isinstance(each, list | tuple) else [each])]


def _written(result: Any, run: Run, name: str) -> Path | str:
    """With the kind of its evaluation beside it, which says whether its patients were unseen."""
    if isinstance(result, pd.DataFrame):
        frames, kinds = {f"{name}.csv": result}, result.attrs.get("figures", [])
    elif isinstance(result, Training):
        files = (file for file in (TEST_FILE, VALIDATION_FILE) if Path(file).stem in result.tables)
        frames = {file: result.tables[Path(file).stem] for file in files}
        kinds = result.figures.to_dict("records")
    else:
        return Path(result)
    (folder := run.new_folder() / name).mkdir(parents=True)
    for file, frame in frames.items():
        write_joined(frame, run.new_folder()).rename(folder / file)
        if kinds:
            write_json(metrics_beside(folder / file), {"evaluation": kinds[-1]["evaluation"]})
    return folder if isinstance(result, Training) else folder / f"{name}.csv"
