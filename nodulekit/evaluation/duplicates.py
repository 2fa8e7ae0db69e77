"""One patient under two ids, who on both sides of a split makes noise look like skill."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from nodulekit.cohort.tables.columns import first_few, patient_key
from nodulekit.cohort.training_patients import STATED_ID
from nodulekit.features.regression import quantiles_of
from nodulekit.features.table import FeatureTable
from nodulekit.imaging.volume import Floats
from nodulekit.threads import one_blas_thread

MOST_COPIES, FEWEST_NEIGHBOURS = 12, 4
FALSE_DISCOVERY_RATE = 0.03
FEW_ROWS = 12
MOST_MISSING = 0.2
_DISTANCES_AT_ONCE = 2_000_000

Indices = NDArray[np.int64]


def with_patients_linked(table: FeatureTable) -> tuple[FeatureTable, list[str]]:
    """Patients whose ids differ only in spelling, or who share a nodule, get one of their ids.

    No label is read. To link two different patients costs nothing but a little freedom in a split.
    """
    stated = table.cells("patient_id")
    if (stated == "").any():
        return table, []
    keys = [patient_key(each) for each in stated.tolist()]
    _, first, patient = np.unique(keys, return_index=True, return_inverse=True)
    copies, notes = _near_copies(table.values, patient), []
    if len(respelt := np.flatnonzero(stated != stated[first[patient]])):
        notes.append(
            "Warning: some patient ids differ only in spelling, and count as one patient: "
            f"{_listed(stated[first[patient[respelt]]], stated[respelt])}. If they are different "
            "people, give them clearly different ids."
        )
    if copies.size:
        notes.append(
            f"Warning: {len(np.unique(copies))} nodules have the same or nearly the same features "
            f"as a nodule of another patient id: {_listed(*table.case_ids[copies])}. Such patients "
            "count as one, so that no copy is on both sides of a split. Delete any repeated rows."
        )
    if not notes:
        return table, []
    links = np.hstack([copies, [np.arange(len(table)), first[patient]]])
    graph = coo_array((np.ones(links.shape[1]), tuple(links)), shape=(len(table), len(table)))
    _, first, group = np.unique(
        connected_components(graph, directed=False)[1], return_index=True, return_inverse=True
    )
    return table.with_columns({"patient_id": stated[first[group]], STATED_ID: stated}), notes


def _listed(some: NDArray[np.str_], others: NDArray[np.str_]) -> str:
    """An id that is a path may hold a name, and a report shows this."""
    pairs = dict.fromkeys(" and ".join(sorted(pair)) for pair in zip(some, others, strict=True))
    return first_few([p if {"/", "\\"}.isdisjoint(p) else "(ids that are paths)" for p in pairs], 3)


def _near_copies(values: Floats, patient: Indices) -> Indices:
    """Two rows of indices: the pairs of other patients' nodules that are too alike for chance.

    Where the data fill m dimensions, one of a row's k nearest neighbours lies within the share r of
    the k-th one's distance with a chance of about k r^m. Farther neighbours give m, after Levina
    and Bickel (2004), but tripled, as features vary in more ways at short range than at long.
    Benjamini and Hochberg's rule allows for the number of rows.

    Among 707 LIDC nodules, each repeated, this finds 99% of copies with 1% of noise, 94% with 3%
    and none with 5%. It misses more than MOST_COPIES copies of one nodule, and copies in a table of
    one feature. Rows that vary in only one or two ways, as simple phantoms do, can pass for copies.
    """
    rows, points, grain = _points(values)
    k = min(MOST_COPIES, len(set(patient[rows].tolist())) // 3)
    if k < 2 or not points.size:
        return np.empty((2, 0), dtype=np.int64)
    neighbours, distances = _nearest(points, patient[rows], 2 * k)
    is_exact, distances = distances[:, : k - 1] == 0, np.hypot(distances, grain)
    far = np.log(distances[:, -1:] / distances[:, k - 1 : -1]).mean(axis=1)
    # Nodules of one kind, such as small round ones, may vary in fewer ways than the others do.
    local = np.median(far[neighbours[:, :k]], axis=1, keepdims=True)
    far = np.maximum(np.where(is_exact[:, :1], 0, local), np.median(far))
    dimensions = 1 / np.maximum(far, 1 / points.shape[1])
    # A small group far from the rest, such as a rare scanner, is not a set of copies.
    reach = np.minimum(distances[:, k - 1 : k], np.median(distances[:, k - 1]))
    chances = k * np.minimum(distances[:, : k - 1] / reach, 1) ** dimensions
    if k < FEWEST_NEIGHBOURS:  # Too few to tell m, so only exact copies count.
        chances = np.where(is_exact, chances, 1.0)
    nearest = np.sort(chances[:, 0])
    found = np.arange(1, len(rows) + 1)
    # The plain rule would find a pair or two in 3% of clean tables, so a few need more proof.
    limits = FALSE_DISCOVERY_RATE * found / len(rows) * np.minimum(found / FEW_ROWS, 1)
    row, place = np.nonzero(chances <= limits[nearest <= limits].max(initial=-1))
    return rows[np.stack([row, neighbours[row, place]])]


def _points(values: Floats) -> tuple[Indices, Floats, float]:
    """The usable rows, on one scale, and the distance that rounding can hide."""
    values = values[:, np.isnan(values).mean(axis=0) <= MOST_MISSING]
    rows = np.flatnonzero(np.isnan(values).sum(axis=1) <= MOST_MISSING * values.shape[1])
    if len(rows) < 2 or not values.size:
        return rows, np.empty((len(rows), 0)), 0
    low, middle, high = quantiles_of(values[rows], (0.1, 0.5, 0.9))
    varies = high > low
    points = np.nan_to_num((values[rows] - middle)[:, varies] / (high - low)[varies])
    steps = np.diff(np.sort(np.ascontiguousarray(points.T)))
    smallest = np.where(steps > 0, steps, np.inf).min(axis=1)
    return rows, np.ascontiguousarray(points), float(_distance(smallest)) if varies.any() else 0


def _distance(differences: Floats) -> Floats:
    """Square roots are averaged, so a few features that differ a lot do not hide a copy."""
    roots = np.sqrt(np.abs(differences), dtype=np.float32)
    return np.asarray(roots.mean(axis=-1) ** 2, dtype=np.float64)


@one_blas_thread()
def _nearest(points: Floats, patient: Indices, count: int) -> tuple[Indices, Floats]:
    """Each row's nearest rows of other patients, with their distances, the nearest first."""
    # Candidates come from a product of matrices, in which long tails must not drown the rest.
    tamed = np.arcsinh(points.astype(np.float32))
    halves, found = (tamed**2).sum(axis=1) / 2, []
    for part in np.array_split(np.arange(len(points)), len(points) ** 2 // _DISTANCES_AT_ONCE + 1):
        rough = halves - tamed[part] @ tamed.T
        rough[patient[part, None] == patient] = np.inf
        found.append(np.argpartition(rough, count - 1, axis=1)[:, :count])
    near = np.vstack(found)
    # Row by row, the differences stay in the processor's cache.
    exact = np.array([_distance(points[near[row]] - own) for row, own in enumerate(points)])
    return np.take_along_axis(near, exact.argsort(axis=1), axis=1), np.sort(exact, axis=1)
