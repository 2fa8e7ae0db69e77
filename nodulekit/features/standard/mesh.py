"""The marching-cubes surface of a mask: its area, volume and longest chords.

The surface is never built. Each cube of eight voxels is one of 256 kinds, and the triangles of each
kind are known, so counting the kinds is enough. Arrays and vectors here are in k, j, i order.
"""

import functools
import itertools
import json
import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nodulekit.imaging.volume import Floats, Integers

CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))
"""Bit n of a cube's kind says whether corner n is in the mask."""

EDGES = [(a, b) for a, b in itertools.combinations(range(8), 2) if (a ^ b).bit_count() == 1]
EDGE_MIDDLES = CORNERS[np.array(EDGES)].mean(axis=1)

TRIANGLES_FILE = Path(__file__).with_name("cube_triangles.json")
"""For each kind, its triangles as numbers of `EDGES`. Tools.validation.mesh writes it."""

_DISTANCES_AT_ONCE = 2**16


def area_and_volume(padded: NDArray[np.uint8], edges_mm: Floats) -> tuple[float, float]:
    """`padded` is the mask with a rim of zeros."""
    kind = padded[:, :, :-1] + 2 * padded[:, :, 1:]
    kind = kind[:, :-1] + 4 * kind[:, 1:]
    kind = kind[:-1] + 16 * kind[1:]
    cubes = np.nonzero((kind != 0) & (kind != 255))
    kinds = kind[cubes]
    counts = np.bincount(kinds, minlength=256)

    owner, normals, cones, summed_normals = _triangles()
    voxel_mm3 = edges_mm.prod()
    areas = np.sqrt(normals**2 @ (voxel_mm3 / edges_mm) ** 2) / 2
    # Each triangle adds the cone from the origin to it, which grows with its cube's position.
    volume = counts[owner] @ cones + np.vdot(summed_normals.take(kinds, axis=1), cubes)
    return float(counts[owner] @ areas), float(volume * voxel_mm3 / 6)


def vertices(padded: NDArray[np.uint8]) -> Integers:
    """The middle of each face between mask and background, in half voxels, a column each."""
    _, height, width = padded.shape
    cells = padded.reshape(-1)
    faces = [np.flatnonzero(cells[:-step] != cells[step:]) for step in (height * width, width, 1)]
    before = np.array(np.unravel_index(np.concatenate(faces), padded.shape))
    return 2 * before + np.eye(3, dtype=np.int64).repeat([len(axis) for axis in faces], axis=1)


def longest_chord(points: Floats, plane: Integers) -> float:
    """The greatest distance between two points (columns) that have the same `plane`."""
    members = np.maximum(np.bincount(plane), 1)
    centres = np.array([np.bincount(plane, axis) for axis in points]) / members
    offsets = points - centres.take(plane, axis=1)
    radius = np.sqrt(np.einsum("ij,ij->j", offsets, offsets))
    reach = np.zeros(len(members))
    np.maximum.at(reach, plane, radius)

    # No chord from a point is longer than its radius plus its plane's largest, so once a long
    # chord is known, few points remain to be compared in pairs.
    outermost = radius.argmax(keepdims=True)
    known = _longest_from(outermost, points, plane)
    hopeful = np.flatnonzero(radius + reach[plane] >= known * (1 - 1e-9))
    hopeful = hopeful[np.argsort(-(radius + reach[plane])[hopeful])]
    while len(hopeful):
        batch = np.arange(min(len(hopeful), max(1, _DISTANCES_AT_ONCE // len(hopeful))))
        known = max(known, _longest_from(batch, points.take(hopeful, axis=1), plane[hopeful]))
        hopeful = hopeful[len(batch) :]
        hopeful = hopeful[radius[hopeful] + reach[plane[hopeful]] >= known * (1 - 1e-9)]
    return known


def _longest_from(starts: Integers, points: Floats, plane: Integers) -> float:
    # One matrix product gives all squared distances, as |a|^2 - 2 a.b + |b|^2.
    lengths, ones = np.einsum("ij,ij->j", points, points), np.ones(len(plane))
    from_start = np.array([*(-2 * points), lengths, ones]).T[starts]
    squared = from_start @ np.array([*points, ones, lengths])
    squared *= plane[starts, None] == plane
    start, end = divmod(int(squared.argmax()), len(plane))
    return math.dist(points[:, starts[start]], points[:, end]) if squared[start, end] else 0.0


@functools.cache
def _triangles() -> tuple[Integers, Floats, Floats, Floats]:
    """Each triangle's kind, normal (twice its area) and cone (times six); each kind's normal."""
    kinds = json.loads(TRIANGLES_FILE.read_bytes())
    owner = np.repeat(np.arange(256), [len(triangles) for triangles in kinds])
    a, b, c = EDGE_MIDDLES[np.array(list(itertools.chain.from_iterable(kinds))).T]
    normals = np.cross(b - a, c - a)
    summed = np.array([np.bincount(owner, axis, 256) for axis in normals.T], np.float64)
    return owner, normals, (a * normals).sum(axis=1), summed
