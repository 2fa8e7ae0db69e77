"""The segments of a label image or of Slicer's .seg.nrrd."""

import functools
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodulekit.errors import InputError, NoNoduleError
from nodulekit.imaging.files.images import ImageHeader, read_header, read_voxels
from nodulekit.imaging.outline import Outline, used_bounds
from nodulekit.imaging.segments import Segment
from nodulekit.imaging.volume import Volume

MAX_LABELS = 200
_HIGHEST_STORED_LABEL = 32
"""Higher stored values under a slope may be a probability map's."""


class _NotLabelsError(InputError):
    pass


def label_segments(path: Path, header: ImageHeader | None = None) -> list[Segment]:
    header = header or read_header(path)
    read = _slicer_segments if "Segment0_ID" in header.fields else _plain_segments
    return [replace(each, header=header) for each in read(path, header)]


def _plain_segments(path: Path, header: ImageHeader) -> list[Segment]:
    if header.layers > 1:
        raise InputError(f"{path} is a colour or 4D image, not a mask; save it as a 3D label image")
    matrix = header.grid.ijk_to_lps
    try:
        return segments_of_labels(Volume(read_voxels(path, header), matrix), path)
    except _NotLabelsError:
        # A mask that was given its scan's header also has the scan's slope and intercept.
        stored = read_voxels(path, header, rescale=False)
        if stored.min() != 0 or stored.max() > _HIGHEST_STORED_LABEL:
            raise
        return segments_of_labels(Volume(stored, matrix), path)


def segments_of_labels(image: Volume, path: Path | str) -> list[Segment]:
    try:
        labels = image.crop(*used_bounds(image.array))
    except NoNoduleError:
        return []
    # Some scripts write NaN where nothing was marked.
    if labels.array.dtype.kind == "f" and (is_blank := np.isnan(labels.array)).any():
        marked = Volume(np.where(is_blank, 0, labels.array), labels.ijk_to_lps)
        return segments_of_labels(marked, path)
    values = _distinct_values(labels.array)
    if _are_rounded_labels(values):
        return segments_of_labels(Volume(np.rint(labels.array), labels.ijk_to_lps), path)
    # One value of any size is a mask. Several must be whole numbers, each a segment.
    is_whole = len(values) == 1 or np.array_equal(values, np.rint(values))
    if len(values) > MAX_LABELS or not is_whole or not (np.isfinite(values) & (values > 0)).all():
        raise _NotLabelsError(
            f"{path} is not a mask: it holds many, fractional or negative values, as a scan or a "
            "probability map does. Give an image that is 0 outside and one value inside."
        )
    names = [f"{value:.10g}" for value in values]
    return [
        Segment(name, name, functools.partial(_outline, labels, value), name)
        for name, value in zip(names, values, strict=True)
    ]


def _distinct_values(array: NDArray[Any]) -> NDArray[Any]:
    found: set[Any] = set()
    for plane in np.array_split(array, 1 + min(array.size >> 20, len(array) - 1)):
        found.update(np.unique(plane[plane != 0]))
        if len(found) > MAX_LABELS:
            break
    return np.array(sorted(found))


def _are_rounded_labels(values: NDArray[Any]) -> bool:
    """Stored in 8 or 16 bits with a slope, as nibabel does, labels are up to half a step off."""
    if not (1 < len(values) <= MAX_LABELS and np.isfinite(values).all() and values.max() > 0.5):
        return False
    labels = np.rint(values)
    is_near = 0 < np.abs(values - labels).max() <= min(values.max() / 500, 0.4)
    return bool(is_near and len(np.unique(labels)) == len(values))


def _slicer_segments(path: Path, header: ImageHeader) -> list[Segment]:
    fields = header.fields

    @functools.cache
    def layers() -> NDArray[Any]:
        return read_voxels(path, header).reshape(*header.grid.array.shape, header.layers)

    def read(number: str) -> Outline:
        # Before Slicer 4.11, each segment had a layer to itself, and no label value.
        layer = fields.get(f"Segment{number}_Layer", number).strip()
        label = fields.get(f"Segment{number}_LabelValue", "0").strip()
        if not (layer.isdecimal() and label.isdecimal() and int(layer) < header.layers):
            raise InputError("the segment's layer or label is damaged; save the file again")
        return _outline(_used_part(layers()[..., int(layer)], header), int(label) or None)

    numbers = [match[1] for key in fields if (match := re.fullmatch(r"Segment(\d+)_ID", key))]
    return [
        Segment(
            _text(fields[f"Segment{number}_ID"]) or number,
            _text(fields.get(f"Segment{number}_Name", "")),
            functools.partial(read, number),
            fields.get(f"Segment{number}_LabelValue", ""),
        )
        for number in sorted(numbers, key=int)
    ]


def _used_part(array: NDArray[Any], header: ImageHeader) -> Volume:
    return Volume(array, header.grid.ijk_to_lps).crop(*used_bounds(array))


def _outline(labels: Volume, value: Any) -> Outline:
    array = labels.array != 0 if value is None else labels.array == value
    return Outline(array, labels.ijk_to_lps).tight()


def _text(value: str) -> str:
    """SimpleITK keeps bytes that are not UTF-8 as surrogates, which no file could be given."""
    return value.encode(errors="replace").decode().strip()
