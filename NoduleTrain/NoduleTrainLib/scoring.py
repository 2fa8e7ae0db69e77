"""One nodule's score, with all that the panel shows of it, and what it was computed from."""

import functools
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nodulekit.cohort.scene_nodules import voxels_key
from nodulekit.errors import InputError
from nodulekit.features.roles import CONFIRMED, is_confirmed
from nodulekit.harmonization.protocols import UNKNOWN, protocol_name
from nodulekit.imaging.point import Mark
from nodulekit.models.model import Model, model_file
from nodulekit.pipeline import Assessment
from nodulekit.scene.analysis import SAME_PLACE, assessed
from nodulekit.scene.nodules import NoduleInput
from nodulekit.settings import Settings


@dataclass(frozen=True)
class NoduleScore(Settings):
    """
    word: the prediction; empty where the model declines, and then `warnings` say why.
    score_range: the lowest and highest score from slightly different boxes.
    votes: for a network, each slice's position (S, mm) and its output, which votes from 0.5 up.
    needed: the columns that the model's harmonizer still lacks, with the values that it knows.
    """

    score: float | None
    word: str
    score_range: tuple[float, float] | None
    reasons: tuple[str, ...]
    warnings: tuple[str, ...]
    votes: tuple[tuple[float, float], ...]
    needed: dict[str, list[str]]
    inputs: str
    places: tuple[float, ...]

    def holds_for(self, given: NoduleInput, model_path: str) -> bool:
        return self.inputs == _inputs(given, model_path) and np.allclose(
            self.places, _places(given), rtol=0, atol=SAME_PLACE
        )


def score(given: NoduleInput, model_path: str) -> NoduleScore:
    model = load_model(model_path)
    assessment = assessed(given, model)
    prediction = assessment.prediction
    return NoduleScore(
        prediction.score,
        prediction.word,
        assessment.score_range,
        prediction.reasons,
        prediction.warnings,
        _votes(assessment, given, model),
        _needed(given, model),
        _inputs(given, model_path),
        _places(given),
    )


def load_model(path: str) -> Model:
    """With no `path`, the ready model."""
    return _model_and_digest(path)[0]


def _model_and_digest(path: str) -> tuple[Model, str]:
    file = model_file(path or None)
    if not file.is_file():
        raise InputError(f"the model {file} is not there; load it from where it is now")
    return _read(file, file.stat().st_mtime_ns)


@functools.lru_cache(maxsize=4)
def _read(file: Path, changed_at: int) -> tuple[Model, str]:
    return Model.load(file), hashlib.sha256(file.read_bytes()).hexdigest()


def _votes(
    assessment: Assessment, given: NoduleInput, model: Model
) -> tuple[tuple[float, float], ...]:
    if not model.classifier.reads_slices or assessment.prediction.score is None:
        return ()
    table = model.score(assessment.nodule.as_table(given.columns)).table
    outputs = np.asarray(model.classifier.slice_probabilities(table)).tolist()
    pairs = zip(assessment.nodule.slices.position_mm.tolist(), outputs, strict=True)
    return tuple(pair for pair in pairs if not np.isnan(pair[1]))


def _needed(given: NoduleInput, model: Model) -> dict[str, list[str]]:
    if (harmonizer := model.harmonizer) is None:
        return {}
    cut = dict(harmonizer.settings.cut_points)
    known = {
        column: () if column in cut else harmonizer.known_protocols(column)
        for column in harmonizer.needed_columns
    }
    return {
        column: sorted(values)
        for column, values in known.items()
        if protocol_name(column, given.columns.get(column, "")) == UNKNOWN and UNKNOWN not in values
    }


def _inputs(given: NoduleInput, model_path: str) -> str:
    model, digest = _model_and_digest(model_path)
    read = ("slice_thickness", *(model.harmonizer.needed_columns if model.harmonizer else ()))
    read += tuple(fact.name for fact in model.needed_facts)
    read += (CONFIRMED,) * is_confirmed(given.columns)
    scan, region = given.scan, given.region
    if isinstance(region, Mark):
        crop, shape = scan.crop(*region.voxel_bounds(scan)), ""
    else:
        crop, shape = region.with_scan(scan)[0], voxels_key(region, scan)
    head = json.dumps([digest, shape, [given.columns.get(name, "") for name in read]])
    voxels = crop.in_lps_order().array.astype("<f4")
    return hashlib.sha256(head.encode() + voxels.tobytes()).hexdigest()[:20]


def _places(given: NoduleInput) -> tuple[float, ...]:
    """Compared within a tolerance, as a saved scene rounds them."""
    parts = [given.region.corners_mm(), given.scan.in_lps_order().ijk_to_lps]
    return tuple(np.concatenate([np.ravel(part) for part in parts]).tolist())
