"""One nodule, from whatever the caller has. Needs only what Slicer bundles."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias, cast

import numpy as np
import SimpleITK as sitk

from nodulekit import pipeline
from nodulekit.cohort.tables.columns import checked_cells
from nodulekit.errors import InputError
from nodulekit.features.maps import DEFAULT_MAPS
from nodulekit.imaging.files.images import from_itk, write_image
from nodulekit.imaging.files.label_images import segments_of_labels
from nodulekit.imaging.files.masks import read_outlined
from nodulekit.imaging.files.placement import in_frame_of
from nodulekit.imaging.files.rois import MARK_SUFFIXES, read_mark
from nodulekit.imaging.hounsfield import as_ct
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.point import Mark, Point
from nodulekit.imaging.scan import Scan, read_scan
from nodulekit.imaging.segments import choose_segment
from nodulekit.imaging.volume import Floats, Volume
from nodulekit.models.model import Model
from nodulekit.outputs import single_file
from nodulekit.pipeline import Assessment, ExtractionSettings, Nodule
from nodulekit.segmentation.marks import placed
from nodulekit.segmentation.pictures import thumbnail
from nodulekit.workflows.engines import feature_engine

AnyScan: TypeAlias = Path | str | sitk.Image | Volume | Scan
AnyRegion: TypeAlias = Path | str | sitk.Image | Mark | Outline | Sequence[float] | Floats


def analyze(
    scan: AnyScan,
    region: AnyRegion,
    settings: ExtractionSettings | None = None,
    *,
    series: str | None = None,
    segment: str | int | None = None,
    confirmed_nodule: bool = False,
) -> Nodule:
    """Outline, measure and describe one nodule.

    scan: a CT in HU. It is a DICOM folder, an image file, a SimpleITK image or a `Volume`.
    region: a mark, which is outlined, or a mask, which is checked. A mark is a `Point` or
        its three coordinates (LPS mm), a `Box`, or a Slicer markups file. A mask is a file, a
        SimpleITK label image or an `Outline`.
    series, segment: choose one, where the folder or the mask holds several.
    confirmed_nodule: you are sure that the mark is on a nodule, whatever it looks like.

    The result has `outline`, `measurements`, `features.values` and the flags `review`.
    """
    settings = settings or ExtractionSettings()
    volume, marked = _marked(_as_scan(scan, series), region, segment)
    engine = feature_engine(settings)
    return _pictured(
        pipeline.analyze(volume, marked, settings, engine, False, confirmed_nodule), volume
    )


def assess(
    scan: AnyScan,
    region: AnyRegion,
    model: Model | Path | str | None = None,
    *,
    series: str | None = None,
    segment: str | int | None = None,
    **columns: object,
) -> Assessment:
    """Analyze one nodule as the model's training nodules were, and score it.

    `scan`, `region`, `series` and `segment` are as for `analyze`. With no `model`, the ready model
    scores. `columns` give what the scan's file does not say, such as `contrast="no"`.
    What is probably not a nodule gets no prediction, unless you pass `confirmed_nodule=True`.

    The result has `prediction`, `score_range` and `nodule`.
    """
    model = model if isinstance(model, Model) else Model.load(model)
    read, engine = _as_scan(scan, series), feature_engine(pipeline.extraction_of(model))
    volume, marked = _marked(read, region, segment)
    found = pipeline.assess(
        volume, marked, model, read.acquisition | checked_cells(columns), engine
    )
    return replace(found, nodule=_pictured(found.nodule, volume))


def feature_maps(
    scan: AnyScan,
    region: AnyRegion,
    features: Sequence[str] | str = DEFAULT_MAPS,
    radius: int | None = None,
    settings: ExtractionSettings | None = None,
    *,
    series: str | None = None,
    segment: str | int | None = None,
    out: Path | str | None = None,
    overwrite: bool = False,
) -> dict[str, Volume]:
    """First-order and GLCM features in a window round each voxel of one nodule.

    `scan`, `region`, `series` and `segment` are as for `analyze`. `features` are names such as
    "glcm_Contrast", a class, or "all". The window reaches `radius` voxels, by default 2.

    Each map has an `array`, which is NaN outside the nodule, and its matrix `ijk_to_lps`. With
    `out`, the maps are also saved in that folder as NRRD files.
    """
    volume, marked = _marked(_as_scan(scan, series), region, segment)
    maps = pipeline.maps_of(volume, marked, features, radius, settings or ExtractionSettings())
    for name in maps if out else ():
        with single_file(Path(out or "", f"{name}.nrrd"), overwrite) as draft:
            write_image(maps[name], draft)
    return maps


def _as_scan(scan: AnyScan, series: str | None) -> Scan:
    if isinstance(scan, Scan):
        return scan
    if isinstance(scan, Path | str):
        return read_scan(Path(scan), series)
    if not isinstance(scan, sitk.Image | Volume):
        raise InputError(
            f"a scan cannot be a {type(scan).__name__}, which has no geometry; give a path, a "
            "SimpleITK image, or Volume.axial(array, spacing_mm)"
        )
    volume = scan if isinstance(scan, Volume) else from_itk(scan, "the scan")
    return Scan(Path("the scan"), (as_ct(volume, "the scan"),), {})


def _marked(
    scan: Scan, region: AnyRegion, segment: str | int | None
) -> tuple[Volume, Mark | Outline]:
    name = None if segment is None else str(segment)
    if isinstance(region, Path | str):
        if not str(region).lower().endswith(MARK_SUFFIXES):
            return read_outlined(Path(region), scan, name)
        region = read_mark(Path(region))
    elif isinstance(region, sitk.Image):
        image = from_itk(region, "the mask")
        drawn = choose_segment(segments_of_labels(image, "the mask"), name).read()
        region = in_frame_of(scan, cast(Outline, drawn), image, {})
    elif isinstance(region, Sequence | np.ndarray) and np.shape(region) == (3,):
        region = Point(np.asarray(region))
    elif not isinstance(region, Mark | Outline):
        raise InputError(
            f"a region cannot be a {type(region).__name__}; give Point(center_mm), "
            "Box(center_mm, size_mm), an ROI or mask file, a SimpleITK label image, or an Outline"
        )
    if isinstance(region, Outline):
        return scan.volume_for(region.corners_mm()), region
    return placed(scan, region)


def _pictured(nodule: Nodule, scan: Volume) -> Nodule:
    return replace(nodule, thumbnail=thumbnail(scan, nodule.outline))
