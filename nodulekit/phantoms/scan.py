"""One synthetic scan, with its nodule's true outline and a box round it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from nodulekit.imaging.box import Box
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.volume import Floats, Volume
from nodulekit.phantoms import anatomy
from nodulekit.phantoms.anatomy import NoduleShape, Vessel, filled
from nodulekit.phantoms.settings import SCANNERS, PhantomSettings, Scanner
from nodulekit.screening.sampling import voxel_indices

GROUND_GLASS_HU, CALCIUM_HU, ENHANCEMENT_HU = -520.0, 800.0, 35.0
SURROUNDINGS_MM = np.array([26.0, 26.0, 14.0])
VESSELS_PER_LITRE = 260


@dataclass(frozen=True)
class Phantom:
    scan: Volume
    outline: Outline
    box: Box
    acquisition: dict[str, str]


def make_phantom(settings: PhantomSettings | None = None) -> Phantom:
    settings = settings or PhantomSettings()
    random, scanner = np.random.default_rng(settings.seed), SCANNERS[settings.scanner]
    radius = settings.diameter_mm / 2
    shape = NoduleShape.random(_place(settings, random), radius, settings.irregularity, random)

    # Thin samples are averaged into slices, which gives thick slices their partial volume.
    samples = int(np.ceil(settings.thickness_mm / 0.85))
    spacing = np.array([scanner.pixel_mm, scanner.pixel_mm, settings.thickness_mm])
    fine = _empty_chest(settings, shape, spacing, samples)
    solid_hu = anatomy.TISSUE_HU + ENHANCEMENT_HU * settings.contrast
    for vessel in _vessels(settings, shape, fine, random):
        ends = np.array([vessel.start_mm, vessel.end_mm])
        reach_mm = vessel.radius_mm + anatomy.EDGE_MM / 2
        part, points = _part(fine, ends.min(axis=0) - reach_mm, ends.max(axis=0) + reach_mm)
        _paint(part, points, vessel.distance(points), solid_hu)
    _paint_nodule(fine, shape, settings, solid_hu)

    slices = fine.array.reshape(-1, samples, *fine.array.shape[1:]).mean(axis=1)
    origin = fine.to_lps([0, 0, (samples - 1) / 2])
    scan = Volume.axial(_imaged(slices, scanner, random), spacing, origin)
    outline = _true_outline(scan, shape)
    corners = outline.corners_mm()
    box = Box(corners.mean(axis=0), np.ptp(corners, axis=0) * random.uniform(1.1, 1.3, 3) + 1)
    acquisition = {
        "manufacturer": f"SYNTHETIC {settings.scanner}",
        "model": "PHANTOM",
        "kvp": str(scanner.kvp),
        "focal_spot": f"{scanner.focal_spot_mm:g}",
        "kernel": scanner.kernel.upper(),
        "slice_thickness": f"{settings.thickness_mm:g}",
        "contrast": "yes" if settings.contrast else "no",
    }
    return Phantom(scan, outline, box, acquisition)


def _place(settings: PhantomSettings, random: np.random.Generator) -> Floats:
    radius, angle = settings.diameter_mm / 2, random.uniform(-0.9, 0.9)
    depth = 0.75 * radius if settings.kind == "wall-attached" else 1.6 * radius + 12
    reach = np.maximum(np.array(anatomy.LUNG_RADII_MM) - depth, 0)
    x, y = anatomy.LUNG_CENTER_MM + reach * [np.cos(angle), np.sin(angle)]
    return np.array([x * random.choice([-1, 1]), y, random.uniform(-180, -120)])


def _empty_chest(
    settings: PhantomSettings, shape: NoduleShape, spacing: Floats, samples: int
) -> Volume:
    center, half = shape.center_mm.copy(), SURROUNDINGS_MM + 1.6 * shape.radius_mm
    if settings.whole_chest:
        center[:2], half = 0, np.r_[np.array(anatomy.BODY_RADII_MM) + 10, half[2] + 12]
    size = np.ceil(2 * half / spacing).astype(int)
    origin = np.round(center - half, 1)
    x, y = (origin[axis] + spacing[axis] * np.arange(size[axis]) for axis in (0, 1))
    plane = anatomy.chest_slice(x[None], y[:, None]).astype(np.float32)
    array = np.repeat(plane[None], size[2] * samples, axis=0)
    return Volume.axial(array, spacing / [1, 1, samples], origin)


def _vessels(
    settings: PhantomSettings, shape: NoduleShape, fine: Volume, random: np.random.Generator
) -> list[Vessel]:
    corners = fine.corners_mm()
    count = int(np.ptp(corners, axis=0).prod() / 1e6 * VESSELS_PER_LITRE)
    vessels = []
    for middle in random.uniform(corners.min(axis=0), corners.max(axis=0), (count, 3)):
        half = random.normal(size=3) * 6
        vessel = Vessel(middle - half, middle + half, 0.4 + random.exponential(0.35) % 1.6)
        if vessel.distance(shape.center_mm) > 1.6 * shape.radius_mm + 2:
            vessels.append(vessel)
    if settings.kind == "vessel-attached":
        angle = random.uniform(0, 2 * np.pi)
        touch = shape.center_mm + shape.radius_mm * np.array([np.cos(angle), np.sin(angle), 0])
        half = (shape.radius_mm + 20) * np.array([-np.sin(angle), np.cos(angle), 0.3])
        vessels.append(Vessel(touch - half, touch + half, min(1.6, shape.radius_mm / 2.5)))
    return vessels


def _paint_nodule(
    fine: Volume, shape: NoduleShape, settings: PhantomSettings, solid_hu: float
) -> None:
    part, points = _round_nodule(fine, shape)
    distance = shape.distance(points)
    if settings.kind == "part-solid":
        _paint(part, points, distance, GROUND_GLASS_HU)
        distance = distance + 0.55 * shape.radius_mm
    _paint(part, points, distance, solid_hu)
    if settings.calcified:
        _paint(part, points, shape.distance(points) + 0.4 * shape.radius_mm, CALCIUM_HU)


def _true_outline(scan: Volume, shape: NoduleShape) -> Outline:
    part, points = _round_nodule(scan, shape)
    distance = np.maximum(shape.distance(points), _lung_distance(points))
    return Outline(distance <= max(0, distance.min()), part.ijk_to_lps).tight()


def _imaged(slices: Floats, scanner: Scanner, random: np.random.Generator) -> np.ndarray:
    sigma = scanner.blur_mm / scanner.pixel_mm
    noise = random.standard_normal(slices.shape, dtype=np.float32)
    noise = ndimage.gaussian_filter(noise, sigma, axes=(1, 2))
    hu = ndimage.gaussian_filter(slices, sigma, axes=(1, 2)) + scanner.offset_hu
    hu += noise * (np.float32(scanner.noise_hu) / noise.std())
    return np.rint(np.maximum(hu, -1024)).astype(np.int16)


def _round_nodule(volume: Volume, shape: NoduleShape) -> tuple[Volume, Floats]:
    reach = shape.radius_mm * (1.6 if shape.heights.any() else 1) + 1
    return _part(volume, shape.center_mm - reach, shape.center_mm + reach)


def _part(volume: Volume, low_mm: Floats, high_mm: Floats) -> tuple[Volume, Floats]:
    """A view of the voxels between two corners, and where each lies."""
    start, stop = np.floor(volume.to_ijk(low_mm)), np.ceil(volume.to_ijk(high_mm)) + 1
    part = volume.crop(start.astype(int), stop.astype(int))
    return part, part.to_lps(voxel_indices(part.size))


def _paint(part: Volume, points: Floats, distance: Floats, hu: float) -> None:
    # Reaching a little into the wall leaves no seam of lung where a shape touches it.
    share = filled(np.maximum(distance, _lung_distance(points) - anatomy.EDGE_MM))
    part.array[...] += share * (hu - part.array)


def _lung_distance(points: Floats) -> Floats:
    return anatomy.lung_distance(points[0, ..., 0], points[0, ..., 1])
