"""From a case list with outlines to weights for the learned segmenter."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from nodulekit.cohort.case_batches import Failure, LoadedCase, load_cases
from nodulekit.cohort.cases import Case
from nodulekit.errors import InputError, ResultExistsError
from nodulekit.imaging.box import Box
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.point import Mark, Point
from nodulekit.imaging.scan import read_scan
from nodulekit.imaging.volume import Volume
from nodulekit.models.network.fitting import require_torch
from nodulekit.outputs import Outputs
from nodulekit.progress import Progress, no_progress
from nodulekit.segmentation.network import Singles
from nodulekit.segmentation.regions import snug_box
from nodulekit.segmentation.settings import SegmenterSettings, shipped_spotter
from nodulekit.segmentation.training.anatomy import Chest, whole_chest
from nodulekit.segmentation.training.examples import (
    NoduleExample,
    nodule_example,
)
from nodulekit.segmentation.weights import save_weights
from nodulekit.settings import DEFAULT_SEED
from nodulekit.storage import remove_stale

DEFAULT_STEPS = 13_000
MOST_CHESTS = 12
CONTEXT_MM = 25.0
UNKNOWN_DIAMETER_MM = 40.0


@dataclass
class Material:
    """`in_context` holds the nodules again, with the wider surroundings that the spotter sees."""

    nodules: list[NoduleExample] = field(default_factory=list)
    in_context: list[NoduleExample] = field(default_factory=list)
    chests: list[Chest] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)


def train_segmenter(
    cases: Sequence[Case],
    out: Path,
    steps: int = DEFAULT_STEPS,
    seed: int = DEFAULT_SEED,
    progress: Progress = no_progress,
    overwrite: bool = False,
    start: Path | None = None,
    normal_scans: Sequence[Path] = (),
) -> Material:
    """Write the weights `out`. Until they are done, a file beside it holds the weights so far.

    The outliner learns from nothing, or goes on from the weights `start`. The spotter needs whole
    chests to learn from; without any, it stays as it is in `start` or in the shipped weights.
    """
    out = Path(out)
    if out.suffix.lower() != ".npz":
        raise InputError(f"{out} must be a .npz file, such as segmenter.npz")
    # Also for the same run: a study names its weights by their hash, and one digit changes that.
    if out.exists() and not overwrite:
        raise ResultExistsError(f"{out} exists, and a study may have been made with it")
    draft = out.with_suffix(".unfinished.npz")
    run = ([case.case_id for case in cases], steps, seed, str(start), list(map(str, normal_scans)))
    outputs = Outputs([out, draft], run, overwrite)
    if steps < 1 or seed < 0:
        raise InputError("the number of steps must be at least 1, and the seed at least 0")
    require_torch()
    from nodulekit.segmentation.training.fitting import Run, fit_outliner, fit_spotter

    given = SegmenterSettings.with_weights(start).networks() if start else None
    material = training_material(cases, seed, normal_scans)
    if not material.nodules:
        cause = f" ({material.failures[0].cause})" if material.failures else ""
        raise InputError(f"no case has an outline to learn from{cause}; give each nodule a mask")
    spotter: Mapping[str, Singles] = ((given and given.spotter) or shipped_spotter()).arrays
    total = steps * (2 if material.chests else 1)
    with outputs.writing():
        outliner = fit_outliner(
            material.nodules,
            Run(
                steps,
                seed,
                given.outliner.arrays if given else None,
                lambda done, _: progress(done, total),
                lambda arrays: save_weights(arrays, spotter, draft),
            ),
        )
        if material.chests:
            spotter = fit_spotter(
                material.in_context,
                material.chests,
                Run(
                    steps,
                    seed,
                    given.outliner.arrays if given and not given.spotter else spotter,
                    lambda done, _: progress(steps + done, total),
                    lambda arrays: save_weights(outliner, arrays, draft),
                ),
            )
        save_weights(outliner, spotter, out)
        remove_stale(draft)
    return material


def training_material(
    cases: Sequence[Case], seed: int, normal_scans: Sequence[Path] = ()
) -> Material:
    """Every outline is an example, and the rest of its scan shows what is not a nodule.

    A row with a point or a box and no mask only marks a nodule that is to be kept out of that rest.
    """
    random, material = np.random.default_rng(seed), Material()

    def add_chest(scan: Volume, nodules: list[Box]) -> None:
        if len(material.chests) < MOST_CHESTS and (chest := whole_chest(scan, nodules, random)):
            material.chests.append(chest)

    for path in normal_scans:
        add_chest(max(read_scan(path).runs, key=lambda run: run.size[2]), [])
    by_scan = itertools.groupby(load_cases(cases), lambda pair: cases[pair[0]].image)
    for _, group in by_scan:
        results = [result for _, result in group]
        loaded = [each for each in results if isinstance(each, LoadedCase)]
        material.failures += [each for each in results if isinstance(each, Failure)]
        for each in loaded:
            if isinstance(each.region, Outline):
                material.nodules.append(nodule_example(each.scan, each.region, random))
                material.in_context.append(
                    nodule_example(each.scan, each.region, random, CONTEXT_MM)
                )
        # Where a nodule's row failed, its place is unknown, and it could pass for other anatomy.
        if len(loaded) == len(results):
            add_chest(loaded[0].scan, [_box_of(each.region) for each in loaded])
    return material


def _box_of(region: Mark | Outline) -> Box:
    if isinstance(region, Point):
        return Box(region.center_mm, np.full(3, region.diameter_mm or UNKNOWN_DIAMETER_MM))
    return snug_box(region) if isinstance(region, Outline) else region
