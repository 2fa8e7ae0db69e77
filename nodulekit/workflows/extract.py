"""Outline, measure and describe every nodule of a case list, into a study."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nodulekit.cohort.case_batches import Failure, run_cases
from nodulekit.cohort.cases import Case, cases_from_table
from nodulekit.cohort.own_columns import fit_to_store
from nodulekit.cohort.store.batch import StudyBatch
from nodulekit.cohort.store.pending import compute
from nodulekit.cohort.store.study import Study
from nodulekit.cohort.store.study_case import StudyCase
from nodulekit.cohort.tables.columns import checked_cells, find_column, first_few
from nodulekit.cohort.tables.files import CONTACT_SHEET_FILE
from nodulekit.cohort.tables.naming import UNNAMED, Naming, read_case_table
from nodulekit.cohort.tables.privacy import is_private, public_columns
from nodulekit.errors import InputError
from nodulekit.parallel.tasks import Workers
from nodulekit.pipeline import ExtractionSettings
from nodulekit.progress import Progress, no_progress
from nodulekit.segmentation.settings import SegmenterSettings
from nodulekit.segmentation.weights import shipped_weights
from nodulekit.workflows.engines import feature_engine


@dataclass(frozen=True)
class ExtractSummary:
    """Of the listed cases, `computed` were new or changed, and `reused` were still good.

    `corrected` kept an outline that a person corrected. `unlisted` are in the study, but not in
    the list. `private_columns` were left out, as they may hold names or birth dates.
    `unnamed_columns` are in the study's records and not in its features.csv. `removed` cases are
    in the list, and were not added again, as the user has removed them from the study.
    `deleted` cases have just left it, as their rows were gone from features.csv.
    """

    study: Path
    computed: int
    reused: int
    failures: tuple[Failure, ...]
    flagged: int
    corrected: int
    unlisted: int
    private_columns: tuple[str, ...]
    unnamed_columns: tuple[str, ...] = ()
    removed: int = 0
    deleted: int = 0

    @property
    def contact_sheet(self) -> Path:
        return self.study / CONTACT_SHEET_FILE


def extract(
    cases: Path | str | Sequence[Case],
    out: Path | str,
    settings: ExtractionSettings | None = None,
    workers: Workers | None = None,
    progress: Progress = no_progress,
    *,
    corrected: Collection[str] = (),
    keep_columns: Collection[str] = (),
    naming: Naming = UNNAMED,
) -> ExtractSummary:
    """Compute what the study at `out` lacks, or holds from a scan or box that has since changed.

    `cases` is a case list, a list of cases, or a study. A study's cases keep their labels and
    corrected outlines, and its settings are the default. `corrected` names the cases whose mask is
    a person's correction. `keep_columns` are columns of your own to store and to show in
    features.csv. Others are stored only if they cannot hold a name or a birth date.
    """
    study = Study(out)
    origin = Path(cases) if isinstance(cases, Path | str) else None
    if origin and origin.is_dir():
        settings = settings or Study(origin).settings()
    settings = _as_begun(study, settings or ExtractionSettings())
    listed = _listed_cases(cases, study, naming)
    engine = feature_engine(settings)
    given = list(dict.fromkeys(name for case in listed.cases for name in case.columns))
    named = [find_column(name, given) for name in keep_columns]
    if absent := [name for name in named if name not in given]:
        raise InputError(
            f"the cases have no column {first_few(absent)}, or it is one of names or birth dates; "
            "correct `keep_columns=`"
        )
    # What a study holds has passed this test, or was named.
    is_study = origin and origin.is_dir()
    stored, left_out = (listed.cases, []) if is_study else fit_to_store(listed.cases, study, named)
    batch = StudyBatch(study, stored, settings, origin, corrected, named, listed.originals)
    pending = batch.plan()
    failures = {}
    try:
        for index, result in run_cases(compute, pending, workers, (settings, engine), progress):
            if failure := batch.keep(pending[index], result):
                failures[index] = failure
    except KeyboardInterrupt:
        study.publish()
        raise
    layout = study.publish(contact_sheet=True)
    shown = public_columns(given, layout.text_names)
    return ExtractSummary(
        study.folder,
        computed=len(pending) - len(failures),
        reused=len(listed.cases) - len(pending) - batch.removed,
        failures=tuple(failures[index] for index in sorted(failures)),
        flagged=len(layout.flags),
        corrected=batch.corrected,
        unlisted=len(set(layout.case_ids) - {case.case_id for case in listed.cases}),
        private_columns=(*listed.private_columns, *left_out),
        unnamed_columns=tuple(name for name in given if name not in (*shown, *left_out)),
        removed=batch.removed,
        deleted=batch.deleted,
    )


@dataclass(frozen=True)
class _Listed:
    cases: list[Case]
    private_columns: tuple[str, ...] = ()
    originals: Sequence[StudyCase] = ()


def _as_begun(study: Study, settings: ExtractionSettings) -> ExtractionSettings:
    """A study keeps the shipped weights and the reading of padding that it was begun with."""
    own = study.settings() if study.store.exists() else None
    if own and own.has_file(settings.parameters):
        settings = replace(settings, parameters=own.parameters)
    is_shipped = own and own.segmenter.weights_sha256 in shipped_weights()
    if own and is_shipped and settings.segmenter == SegmenterSettings():
        return replace(settings, segmenter=own.segmenter)
    return settings


def _listed_cases(cases: Path | str | Sequence[Case], out: Study, naming: Naming) -> _Listed:
    if not isinstance(cases, Path | str):
        return _own_cases(cases)
    path = Path(cases)
    if path.is_dir():
        naming.refuse_for_study(path)
        return _cases_of_study(Study(path), out)
    table = read_case_table(path, naming)
    return _Listed(cases_from_table(table, path.parent), table.private_columns)


def _cases_of_study(source: Study, out: Study) -> _Listed:
    stored = source.cases()
    if source.folder == out.folder:
        return _Listed([each.case for each in stored])
    source.records(strict=True)  # The copy must not drop edits that the study has refused.
    return _Listed([each.outlined if each.corrected else each.case for each in stored], (), stored)


def _own_cases(cases: Sequence[Case]) -> _Listed:
    counts = Counter(case.case_id for case in cases)
    if repeated := [case_id for case_id, count in counts.items() if count > 1]:
        raise InputError(f"the case id {first_few(repeated)} is repeated; give each case its own")
    cells = (pair for case in cases for pair in case.columns.items())
    private = tuple(dict.fromkeys(name for name, cell in cells if is_private(name, [str(cell)])))
    checked = [
        replace(
            case,
            columns=checked_cells({n: case.columns[n] for n in case.columns if n not in private}),
        )
        for case in cases
    ]
    return _Listed(checked, private)
