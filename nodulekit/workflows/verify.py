"""Check our values against PyRadiomics on the user's own nodules."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nodulekit.cohort.case_batches import Failure, LoadedCase, run_cases
from nodulekit.cohort.cases import Case, read_cases
from nodulekit.cohort.store.study import Study
from nodulekit.imaging.alignment import align
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.point import Mark
from nodulekit.imaging.shear import squared
from nodulekit.imaging.volume import Volume
from nodulekit.parallel.tasks import Workers
from nodulekit.pipeline import ENGINES, ExtractionSettings
from nodulekit.progress import Progress, no_progress
from nodulekit.reference.pyradiomics_calls import require_pyradiomics
from nodulekit.reference.pyradiomics_comparison import (
    Comparison,
    combined,
    compare_with_pyradiomics,
)
from nodulekit.segmentation.segment import segment
from nodulekit.workflows.engines import feature_engine

_SECONDS_A_NODULE = 0.3


def verify_loaded(
    scan: Volume,
    region: Mark | Outline,
    settings: ExtractionSettings | None = None,
    case_id: str = "the nodule",
) -> Comparison:
    """One nodule. A mark is outlined once, and both engines describe that outline."""
    settings = _comparable(settings)
    if isinstance(region, Mark):
        outline = segment(scan, region, settings.segmenter).outline
    else:
        outline = align(region, scan)
    scan, outline = squared(scan, outline)
    return compare_with_pyradiomics(
        scan, outline, settings.features, settings.slices, case_id, settings.parameters
    )


def verify_cases(
    cases: Path | str | Sequence[Case],
    settings: ExtractionSettings | None = None,
    workers: Workers | None = None,
    progress: Progress = no_progress,
) -> Comparison:
    """A case list, a list of cases, or a study with its outlines and by default its settings."""
    if isinstance(cases, Path | str) and Path(cases).is_dir():
        study = Study(cases)
        study.require_study()
        settings = settings or study.settings()
        cases = [each.outlined for each in study.cases() if not each.failure]
    elif isinstance(cases, Path | str):
        cases = read_cases(Path(cases))
    settings = _comparable(settings)
    results = dict(run_cases(_verify, cases, workers, settings, progress, _SECONDS_A_NODULE))
    return combined(
        Comparison(failures=((each.case_id, each.cause),)) if isinstance(each, Failure) else each
        for _, each in sorted(results.items())
    )


def _verify(loaded: LoadedCase, settings: ExtractionSettings) -> Comparison:
    return verify_loaded(loaded.scan, loaded.region, settings, loaded.case.case_id)


def _comparable(settings: ExtractionSettings | None) -> ExtractionSettings:
    require_pyradiomics()
    settings = settings or ExtractionSettings()
    # Parameters that only PyRadiomics can run are refused here, before any scan is read.
    feature_engine(replace(settings, engine=ENGINES[0]))
    return settings
