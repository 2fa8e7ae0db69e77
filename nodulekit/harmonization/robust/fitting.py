"""Fit the robust method to training scans. No label is read."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from nodulekit.errors import InputError
from nodulekit.features.table import Texts
from nodulekit.harmonization.covariates import Covariate
from nodulekit.harmonization.protocols import MIN_SCANS, rare_reference_error, reference_protocols
from nodulekit.harmonization.robust.columns import BatchColumn
from nodulekit.harmonization.robust.correction import Baseline, Correction, Scans
from nodulekit.harmonization.robust.effects import (
    BY_SIZE,
    LOG_SCALE,
    SHIFT,
    Measured,
    Regression,
    judged_together,
    patterns_of,
    shrunk,
)
from nodulekit.harmonization.robust.scores import NormalScores
from nodulekit.harmonization.robust.shrinkage import Variation
from nodulekit.harmonization.settings import HarmonizationSettings
from nodulekit.harmonization.step import Codes
from nodulekit.imaging.volume import Floats


def fit_correction(
    scans: Scans,
    names: Sequence[str],
    settings: HarmonizationSettings,
    size_column: str | None,
    covariates: tuple[Covariate, ...] = (),
) -> Correction:
    """All batch columns are fitted together, on the scans whose protocols are not rare."""
    columns = {column: BatchColumn.of(column, scans.texts[column]) for column in settings.batch}
    rows = np.all([batch.knows(scans.texts[column]) for column, batch in columns.items()], axis=0)
    if rows.sum() < MIN_SCANS:
        raise InputError(
            f"too few scans to fit: {rows.sum()} have features and protocols that are not rare. "
            "Add scans, or name fewer batch columns."
        )
    cells = {column: scans.texts[column][rows] for column in columns}
    reference = _reference(columns, cells, reference_protocols(settings))
    weights = {column: batch.weights(cells[column]) for column, batch in columns.items()}
    contrasts = {
        column: batch.contrasts(weights[column].sum(axis=0), reference[column])
        for column, batch in columns.items()
    }
    by_column = [weights[column] @ contrasts[column] for column in columns]
    terms = np.hstack(by_column)

    baseline = Baseline(size_column, NormalScores.of(scans.sizes[rows, None]), covariates)
    normal = NormalScores.of(scans.values[rows[scans.owner]])
    scores, kept = scans.means(normal.forward(scans.values))[rows], baseline.terms(scans)[rows]
    effects, variations = np.zeros((terms.shape[1], 3, len(names))), []
    patients, patterns = scans.patients[rows], patterns_of(names)
    for part in judged_together(names):
        own = scores.take(part, axis=1)
        effects[..., part], pair = _effects(own, kept, by_column, patients, patterns[..., part])
        variations.append(pair)
    if size_column in names:
        effects[..., names.index(str(size_column))] = 0

    rest = Regression.of(scores - _shifts(effects, terms, kept), kept, terms[:, :0])
    ends = np.cumsum([each.shape[1] for each in contrasts.values()])
    parts = zip(contrasts.items(), np.split(effects, ends[:-1]), strict=True)
    return Correction(
        normal,
        baseline,
        rest.baseline,
        columns,
        reference,
        {column: np.tensordot(own, part, 1) for (column, own), part in parts},
        np.abs(rest.residuals * np.exp(-terms @ effects[:, LOG_SCALE])).mean(axis=0),
        variations,
        max(int((np.abs(terms) < 0.25).all(axis=1).sum()), len(terms) // 4, 1),
    )


def _effects(
    scores: Floats, kept: Floats, by_column: Sequence[Floats], patients: Codes, patterns: Floats
) -> tuple[Floats, tuple[Variation, Variation]]:
    """Each term's effect, and the variation that it was judged by.

    Columns that nearly coincide, as maker and kernel do, hide each other's effect when they are
    measured together. So a term that showed none is then measured on what is left, with its own
    column alone.
    """
    terms, size = np.hstack(by_column), kept[:, 1]
    column_of = np.repeat(range(len(by_column)), [each.shape[1] for each in by_column])
    together = Measured.of(scores, kept, terms, size)
    usual, of_scale = together.location.variation(), together.scale.variation()
    effects = np.zeros_like(together.effects)

    def fill(measured: Measured, places: Codes) -> None:
        chances = np.r_[
            measured.location.chances(usual, patients), measured.scale.chances(of_scale, patients)
        ].reshape(3, -1)
        for place, effect, chance in zip(places, measured.effects, chances.T.tolist(), strict=True):
            if not effects[place].any():
                effects[place] = shrunk(
                    effect, chance, (usual, usual, of_scale), patterns, bool(size.any())
                )

    fill(together, np.arange(len(effects)))
    for column, own in enumerate(by_column if len(by_column) > 1 else ()):
        if not effects[column_of == column].any(axis=(1, 2)).all():
            left = scores - _shifts(effects, terms, kept)
            fill(Measured.of(left, kept, own, size), np.flatnonzero(column_of == column))
    return effects, (usual, of_scale)


def _shifts(effects: Floats, terms: Floats, kept: Floats) -> Floats:
    return terms @ effects[:, SHIFT] + (terms * kept[:, 1:2]) @ effects[:, BY_SIZE]


def _reference(
    columns: Mapping[str, BatchColumn], cells: Mapping[str, Texts], named: Mapping[str, str]
) -> dict[str, str]:
    """The protocols that were named, and otherwise those of the commonest kind of scan."""
    for column, name in named.items():
        if not columns[column].knows(np.array([name]))[0]:
            raise rare_reference_error(column, name, columns[column].protocols)
    nearest = [
        np.take(batch.protocols, batch.weights(cells[column]).argmax(axis=1)).tolist()
        for column, batch in columns.items()
    ]
    kinds = Counter(sorted(zip(*nearest, strict=True)))
    return dict(zip(columns, kinds.most_common(1)[0][0], strict=True)) | dict(named)
