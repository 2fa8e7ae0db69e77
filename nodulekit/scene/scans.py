"""A volume node as a CT in HU, with what its DICOM files say about it."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from nodulekit.cohort.scene_nodules import (
    GRID_STATE,
    TILT_STATE,
    grid_state,
    on_exact_grid,
    parse_grid,
)
from nodulekit.errors import InputError
from nodulekit.imaging.acquisition import ACQUISITION_COLUMNS
from nodulekit.imaging.dicom.pixels import PixelReader
from nodulekit.imaging.dicom.series import Series, ct_series, frames_of, heights_mm, plane_axes
from nodulekit.imaging.dicom.volumes import MAX_DRIFT_PIXELS, allowed_offset_mm, grid_of
from nodulekit.imaging.files.images import is_image_file, read_header
from nodulekit.imaging.hounsfield import as_ct
from nodulekit.imaging.volume import Volume, shear_of
from nodulekit.scene.frames import drop_loader_warp
from nodulekit.scene.state import has_state, read_state, write_state
from nodulekit.scene.volumes import in_scan_frame, untransformed_volume, volume_from_node

_SQUARE = 5e-4
"""Less shear than this moves no slice of a chest by half a pixel."""


@dataclass(frozen=True, eq=False)
class NodeScan:
    """`stamp` differs whenever the node's voxels or geometry do. `series` has its DICOM files."""

    volume: Volume
    acquisition: dict[str, str]
    stamp: tuple[int, bytes]
    series: Series | None = None


def scan_of(node: Any) -> NodeScan:
    """Checked once for each change of the node, so that moving a box never looks at all of it."""
    drop_loader_warp(node)
    known: NodeScan | None = getattr(node, "nodulekit_scan", None)
    if known is None or known.stamp != _stamp(node):
        series, stored = _dicom_series(node), untransformed_volume(node)
        grids = list(_grids_of_files(node, series))
        if not has_state(node, TILT_STATE):
            _note_tilt(node, stored, grids, series)
        matrices = [grid.ijk_to_lps for grid in grids]
        earlier = read_state(node, GRID_STATE, parse_grid)
        exact = on_exact_grid(stored, matrices if earlier is None else [earlier, *matrices])
        placed = in_scan_frame(exact, node)
        if has_state(node, TILT_STATE):
            placed = on_exact_grid(placed, matrices)
        volume = as_ct(placed, node.GetName())
        if series and _was_evened_out(volume_from_node(node), series):
            raise InputError(
                f"the slices of {node.GetName()} are unevenly spaced, and Slicer has "
                "stacked them evenly, which distorts the nodule. Copy the whole series again; or "
                "load it in the DICOM module, with Acquisition geometry regularization on in "
                "Application Settings > DICOM, and harden its transform."
            )
        unknown = dict.fromkeys(ACQUISITION_COLUMNS, "")
        acquisition = series.details.acquisition if series else unknown
        known = NodeScan(volume, acquisition, _stamp(node), series)
        write_state(node, GRID_STATE, grid_state(exact.ijk_to_lps))
        # Kept on the node, so that all three modules share it and it goes when the node does.
        node.nodulekit_scan = known
    return known


def _stamp(node: Any) -> tuple[int, bytes]:
    matrix = volume_from_node(node).ijk_to_lps
    return node.GetImageData().GetMTime(), matrix.tobytes()


def _grids_of_files(node: Any, series: Series | None) -> Iterator[Volume]:
    """As the command reads them."""
    with contextlib.suppress(InputError):
        if series:
            yield grid_of(series.one_for_each_place())
        for path in filter(is_image_file, _files_in_storage(node)):
            yield read_header(path).grid


def _note_tilt(node: Any, stored: Volume, grids: list[Volume], series: Series | None) -> None:
    """Slicer stacks a tilted NIfTI file squarely, and without the loader's warp a series too.

    It also ignores the voxel size of an sform. The node stays as it is, so that whatever was drawn
    on it stays on its voxels.
    """
    if not grids or (grids[0].size != stored.size).any() or shear_of(stored.ijk_to_lps) > _SQUARE:
        return
    true, is_as_read = grids[0], not (series or node.GetModifiedSinceRead())
    is_resized = is_as_read and not np.allclose(true.spacing_mm, stored.spacing_mm, rtol=0.002)
    if not (is_resized or shear_of(true.ijk_to_lps) > _SQUARE):
        return
    if series and not _was_evened_out(stored, series):  # It has been resampled.
        return
    # Slicer reverses the slices of a scan whose axes are left-handed.
    order = np.eye(4)
    if np.linalg.det(true.ijk_to_lps) * np.linalg.det(stored.ijk_to_lps) < 0:
        order[2, 2:] = -1, true.size[2] - 1
    to_true = true.ijk_to_lps @ order @ np.linalg.inv(stored.ijk_to_lps)
    write_state(node, TILT_STATE, {"to_true_lps": to_true.tolist()})


def _dicom_series(node: Any) -> Series | None:
    found = ct_series(frames_of(_files_in_database(node) or _files_in_storage(node)))
    return found[0] if len(found) == 1 else None


def _files_in_database(node: Any) -> list[Path]:
    database = getattr(slicer, "dicomDatabase", None)
    if database is None or not database.isOpen:
        return []
    uids = dict.fromkeys((node.GetAttribute("DICOM.instanceUIDs") or "").split())
    return [Path(name) for name in map(database.fileForInstance, uids) if name]


def _files_in_storage(node: Any) -> list[Path]:
    """A series that was opened with Add Data is in no database."""
    storage = node.GetStorageNode()
    if storage is None:
        return []
    names = map(storage.GetFullNameFromNthFileName, range(-1, storage.GetNumberOfFileNames()))
    return [Path(name) for name in dict.fromkeys(names) if name]


def _was_evened_out(stored: Volume, series: Series) -> bool:
    """Whether a slice that belongs off the even grid sits on it, with its pixels unchanged."""
    frames, heights = series.frames, heights_mm(series.frames)
    step_mm = np.ptp(heights) / (len(frames) - 1)
    local = np.array([frame.position_mm for frame in frames]) @ plane_axes(frames[0])
    # A sheared node may already hold each slice of a tilted series in its true place.
    along, down, stacked = stored.direction.T
    slant = stacked @ np.column_stack([along, down, np.cross(along, down)])
    slant[:2] *= shear_of(grid_of(frames).ijk_to_lps) > _SQUARE
    off_mm = local - local[0] - np.outer(np.arange(len(frames)), slant / slant[2] * step_mm)
    allowed_mm = [MAX_DRIFT_PIXELS * min(frames[0].pixel_mm)] * 2 + [
        allowed_offset_mm(frames, step_mm)
    ]
    excess = np.abs(off_mm / allowed_mm).max(axis=1)
    if excess.max() <= 1 or len(stored.array) != len(frames):
        return False
    worst = int(excess.argmax())
    frame = frames[worst]
    pixels = PixelReader().stored_values(frame) * frame.slope + frame.intercept
    planes = stored.array[[worst, -1 - worst]]
    return pixels.shape == planes.shape[1:] and any(
        np.allclose(p, pixels, atol=0.5) for p in planes
    )
