"""Save the feature maps of a study's or a case list's nodules as NRRD files."""

import contextlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from nodulekit.cohort.case_batches import Failure, LoadedCase, run_cases
from nodulekit.cohort.cases import Case, read_cases
from nodulekit.cohort.store.study import Study
from nodulekit.cohort.tables.columns import first_few
from nodulekit.cohort.tables.naming import UNNAMED, Naming
from nodulekit.errors import InputError
from nodulekit.features.maps import DEFAULT_MAPS, MAP_FEATURES, map_names, window_of
from nodulekit.imaging.files.images import write_image
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.volume import Volume
from nodulekit.outputs import Outputs
from nodulekit.parallel.tasks import Workers
from nodulekit.pipeline import ExtractionSettings, maps_of
from nodulekit.progress import Progress, no_progress
from nodulekit.segmentation.segment import Segmentation
from nodulekit.storage import remove_stale
from nodulekit.workflows.drafts import page_name


@dataclass(frozen=True)
class MapsSummary:
    """`folders` has the folder of each case that was mapped."""

    features: tuple[str, ...]
    folders: dict[str, Path]
    failures: tuple[Failure, ...]


def save_maps(
    cases: Path | str,
    out: Path | str,
    features: Iterable[str] | str = DEFAULT_MAPS,
    radius: int | None = None,
    settings: ExtractionSettings | None = None,
    workers: Workers | None = None,
    progress: Progress = no_progress,
    *,
    only: Collection[str] = (),
    naming: Naming = UNNAMED,
    overwrite: bool = False,
    keep: Iterable[Path] = (),
) -> MapsSummary:
    """One folder per case and one file per feature. A study gives its outlines and settings."""
    source, names = Path(cases), map_names(features)
    if source.is_dir():
        naming.refuse_for_study(source)
        study = Study(source)
        listed = [each.outlined for each in study.cases()]
        settings = settings or study.settings()
    else:
        listed = read_cases(source, naming)
    chosen, settings = _chosen(listed, only, source), settings or ExtractionSettings()
    radius, _ = window_of(radius, settings.parameters)

    folders = [_folder(out, case) for case in chosen]
    files = [{name: folder / f"{name}.nrrd" for name in names} for folder in folders]
    inputs = [source, *keep, *filter(None, (p for c in chosen for p in (c.image, c.mask)))]
    run = (str(source.resolve()), settings.to_dict(), radius)
    # The receipt lies beside the first name, which must not depend on the cases that are chosen.
    first, wanted = Path(out) / "maps.nrrd", [path for each in files for path in each.values()]
    not_chosen = {_folder(out, case) for case in listed} - set(folders)
    stale = _stale(Outputs([first], run, overwrite), Path(out), not_chosen, overwrite)
    failures, job = {}, (source.is_dir(), names, radius, settings)
    with Outputs([first, *wanted, *stale], run, overwrite, inputs).writing():
        remove_stale(*stale)
        for folder in {path.parent for path in stale}:
            with contextlib.suppress(OSError):  # It stays if it holds anything else.
                folder.rmdir()
        for index, result in run_cases(_maps, chosen, workers, job, progress):
            if isinstance(result, Failure):
                failures[index] = result
                remove_stale(*files[index].values())
                continue
            for name, volume in result.items():
                write_image(volume, files[index][name])
    mapped = {case.case_id: folders[n] for n, case in enumerate(chosen) if n not in failures}
    return MapsSummary(names, mapped, tuple(failures[index] for index in sorted(failures)))


def _folder(out: Path | str, case: Case) -> Path:
    return Path(out) / page_name(case.case_id, suffix="")


def _stale(outputs: Outputs, out: Path, not_chosen: set[Path], overwrite: bool) -> list[Path]:
    """Our earlier maps that cannot stay. A run with the same settings may add to them."""
    is_same = outputs.repeats_last_run
    if is_same and not overwrite:
        return []
    maps = (path for path in out.glob("*/*.nrrd") if path.stem in MAP_FEATURES)
    return outputs.written_earlier(p for p in maps if not (is_same and p.parent in not_chosen))


def _chosen(cases: list[Case], only: Collection[str], source: Path) -> list[Case]:
    known = {case.case_id for case in cases}
    if absent := [case_id for case_id in only if case_id not in known]:
        raise InputError(f"{source} has no case {first_few(absent)}; correct `only=`")
    return [case for case in cases if not only or case.case_id in only]


def _maps(
    loaded: LoadedCase, job: tuple[bool, tuple[str, ...], int, ExtractionSettings]
) -> dict[str, Volume]:
    (is_study, names, radius, settings), region = job, loaded.region
    # A study's outline is final, so it is not checked and trimmed again.
    final = Segmentation(region, ()) if is_study and isinstance(region, Outline) else region
    return maps_of(loaded.scan, final, names, radius, settings)
