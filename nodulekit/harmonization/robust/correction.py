"""The fitted robust method: what it subtracts for each protocol, and how it maps a new site."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from nodulekit.features.table import FeatureTable, Texts
from nodulekit.harmonization.chain import covariate_terms, stored_names, stored_numbers
from nodulekit.harmonization.covariates import Covariate
from nodulekit.harmonization.missing import feature_rows
from nodulekit.harmonization.protocols import Mask, count_cells, map_cells
from nodulekit.harmonization.robust.columns import BatchColumn, sizes_of
from nodulekit.harmonization.robust.effects import (
    BY_SIZE_RIDGE,
    RIDGE,
    SHIFT,
    Regression,
    judged_together,
    patterns_of,
    shrunk,
)
from nodulekit.harmonization.robust.scores import NormalScores
from nodulekit.harmonization.robust.shrinkage import Variation
from nodulekit.harmonization.step import Codes
from nodulekit.imaging.volume import Floats

MIN_SITE_SCANS = 15


@dataclass(frozen=True, eq=False)
class Scans:
    """`values` has a row for each scan, or for each slice of the scan that `owner` names."""

    values: Floats
    owner: Codes
    texts: Mapping[str, Texts]
    sizes: Floats
    patients: Codes

    @classmethod
    def of(
        cls,
        table: FeatureTable,
        names: tuple[str, ...],
        slices: bool,
        texts: Mapping[str, Texts],
        size_column: str | None,
    ) -> Self:
        patients = np.unique(table.patient_or_case_ids, return_inverse=True)[1]
        return cls(
            *feature_rows(table, names, slices), texts, sizes_of(table, size_column), patients
        )

    def means(self, values: Floats) -> Floats:
        """For each scan, the mean of its rows."""
        if np.array_equal(self.owner, np.arange(len(self.sizes))):
            return values
        sums, counts = np.zeros((2, len(self.sizes), values.shape[1]))
        np.add.at(sums, self.owner, np.nan_to_num(values))
        np.add.at(counts, self.owner, ~np.isnan(values))
        return sums / np.where(counts, counts, np.nan)


@dataclass(frozen=True, eq=False)
class Baseline:
    """What is biology and is kept: a smooth function of size, and the covariates."""

    size_column: str | None
    size_scores: NormalScores
    covariates: tuple[Covariate, ...]

    def terms(self, scans: Scans) -> Floats:
        """The second is the size's score. A scan without a size counts as one of median size."""
        sizes = np.clip(scans.sizes, *self.size_scores.knots[[0, -1], 0])
        size = np.nan_to_num(self.size_scores.forward(sizes[:, None]))
        covariates = covariate_terms(self.covariates, scans.texts, len(size))
        return np.hstack([size ** np.arange(3), covariates])


@dataclass(frozen=True, eq=False)
class Site:
    """A protocol that the fit never saw, mapped from so many `scans` of its own."""

    scans: int
    effect: Floats


@dataclass(frozen=True, eq=False)
class Correction:
    """`effects` holds, for each column, its protocols' effects against its `reference`.

    `expected` turns the baseline's terms into the reference's scores. `distances` is how far
    scores lie from those on average. With `variations` and `fitted_scans`, it lets a new site be
    judged as a protocol of the fit was. There is a pair of those for each of `judged_together`.
    """

    scores: NormalScores
    baseline: Baseline
    expected: Floats
    columns: dict[str, BatchColumn]
    reference: dict[str, str]
    effects: dict[str, Floats]
    distances: Floats
    variations: list[tuple[Variation, Variation]]
    fitted_scans: int
    sites: dict[str, Site] = field(default_factory=dict)

    @property
    def unchanged_columns(self) -> list[str]:
        return [column for column, effects in self.effects.items() if not effects.any()]

    def unseen(self, texts: Mapping[str, Texts]) -> Texts:
        """For each scan, its protocols without a correction: "kernel B30 and kvp 80", or ""."""
        parts = [
            np.where(batch.knows(texts[column]), "", np.char.add(f"{column} ", texts[column]))
            for column, batch in self.columns.items()
        ]
        joined = [" and ".join(filter(None, row)) for row in np.transpose(parts).tolist()]
        return np.array(joined, dtype=np.str_)

    def apply(self, scans: Scans) -> Floats:
        scores, terms = self.scores.forward(scans.values), self.baseline.terms(scans)
        return self.scores.moved(scans.values, scores, self._change(scores, terms, scans))

    def lacks_size(self, scans: Scans) -> Mask:
        return np.isnan(scans.sizes) & (self.baseline.size_column is not None)

    def remarks(self, scans: Scans) -> Texts:
        """For each scan, how it was not harmonized as a training scan is; mostly empty."""
        unseen = self.unseen(scans.texts)
        protocols = map_cells(unseen, self._remark)
        for column, batch in self.columns.items():
            cells = scans.texts[column]
            beyond = batch.weights(cells).any(axis=1) & ~batch.knows(cells)
            beyond &= ~np.isin(unseen, list(self.sites))
            if beyond.any():
                known = f"{batch.knots[0]:g} to {batch.knots[-1]:g}"
                nearest = f", but for the nearest {column} of the training data ({known})"
                protocols = np.char.add(protocols, np.where(beyond, nearest, ""))
        size = (
            f"harmonized as a nodule of median size, since {self.baseline.size_column} is missing"
        )
        return np.where(self.lacks_size(scans) & (protocols == ""), size, protocols)

    def with_sites_of(self, scans: Scans, names: Sequence[str]) -> Self:
        """Also for the unseen protocols that have enough of these scans to be mapped."""
        unseen = self.unseen(scans.texts)
        if not any(unseen):
            return self
        unseen[np.isnan(scans.means(scans.values)).all(axis=1)] = ""
        sites = {
            name: self._site(scans, unseen == name, names)
            for name, count in count_cells(unseen).items()
            if name and name not in self.sites and count >= MIN_SITE_SCANS
        }
        return replace(self, sites=self.sites | sites) if sites else self

    def _remark(self, unseen: str) -> str:
        if (site := self.sites.get(unseen)) is None:
            return unseen and f"not harmonized for {unseen}, which has too few scans"
        mapped = f"{unseen} was not in the training data, and was mapped onto it"
        nothing = "" if site.effect.any() else ", which showed no clear difference to remove"
        return f"{mapped} from {site.scans} unlabelled scans of its own{nothing}"

    def _change(self, scores: Floats, terms: Floats, scans: Scans) -> Floats:
        weights = [batch.weights(scans.texts[column]) for column, batch in self.columns.items()]
        effects = [*self.effects.values(), *(site.effect[None] for site in self.sites.values())]
        if self.sites:
            weights.append(self.unseen(scans.texts)[:, None] == np.array(list(self.sites)))
        rows, terms = np.hstack(weights)[scans.owner], terms[scans.owner]
        # A stack of products that are not contiguous would be done without BLAS.
        stacked = np.concatenate(effects).swapaxes(0, 1)
        shift, by_size, log_scale = (rows @ np.ascontiguousarray(each) for each in stacked)
        shift += by_size * terms[:, 1:2]
        # Without its size, it is unknown which value a scan's spread is about.
        log_scale[self.lacks_size(scans)[scans.owner]] = 0
        change = scores - terms @ self.expected
        change -= shift
        change *= np.expm1(np.negative(log_scale, out=log_scale), out=log_scale)
        change -= shift
        return change

    def _site(self, scans: Scans, rows: Mask, names: Sequence[str]) -> Site:
        scores, terms = self.scores.forward(scans.values), self.baseline.terms(scans)
        scores = scans.means(scores + self._change(scores, terms, scans))[rows]
        left, line = scores - terms[rows] @ self.expected, terms[rows, :2]
        location = Regression.of(left, line[:, :0], line, np.array([RIDGE, BY_SIZE_RIDGE]))
        count = len(left)
        distances = np.abs(location.residuals).sum(axis=0) / (count - 1)
        ratio = np.where(self.distances > 1e-3, distances / np.maximum(self.distances, 1e-3), 1)
        measured = np.vstack([location.slopes, np.log(np.clip(ratio, 0.1, 10))])
        measured[:, np.isnan(left).all(axis=0)] = 0
        effect, patterns = np.zeros_like(measured), patterns_of(names)
        for part, (usual, of_scale) in zip(judged_together(names), self.variations, strict=True):
            regression = replace(location, residuals=location.residuals[:, part])
            own = regression.chances(usual, scans.patients[rows])
            chances = np.r_[own, max(1 / count, own[SHIFT])] + 1 / self.fitted_scans
            effect[:, part] = shrunk(
                measured[:, part],
                chances.tolist(),
                (usual, usual, of_scale),
                patterns[..., part],
                has_size=bool(line[:, 1].any()),
            )
        return Site(count, effect)

    def to_dict(self) -> dict[str, Any]:
        return {
            "scores": _plain(self.scores, "knots", "scores"),
            "size_column": self.baseline.size_column,
            "size_scores": _plain(self.baseline.size_scores, "knots", "scores"),
            "covariates": {each.column: list(each.levels) for each in self.baseline.covariates},
            "columns": {
                column: {
                    "knots": list(batch.knots),
                    "names": list(batch.names),
                    "reference": self.reference[column],
                    "effects": self.effects[column].tolist(),
                }
                for column, batch in self.columns.items()
            },
            **_plain(self, "expected", "distances", "fitted_scans"),
            "variations": [
                _plain(each, "spread", "axes", "variances")
                for pair in self.variations
                for each in pair
            ],
            "sites": {name: _plain(site, "scans", "effect") for name, site in self.sites.items()},
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any], names: Sequence[str]) -> Self:
        features = len(names)
        covariates = tuple(Covariate(n, stored_names(x)) for n, x in stored["covariates"].items())
        size = stored["size_column"] and stored_names([stored["size_column"]])[0]
        columns, effects = {}, {}
        for column, each in stored["columns"].items():
            knots = _rising(stored_numbers(each, "knots", len(each["knots"])))
            columns[column] = batch = BatchColumn(
                tuple(knots.tolist()), stored_names(each["names"])
            )
            effects[column] = stored_numbers(each, "effects", len(batch.protocols), 3, features)
        pairs = stored["variations"][::2], stored["variations"][1::2]
        variations = [
            (_stored_variation(location, len(part)), _stored_variation(scale, len(part)))
            for part, location, scale in zip(judged_together(names), *pairs, strict=True)
        ]
        if stored["fitted_scans"] < 1:
            raise ValueError("it was fitted to no scans")
        return cls(
            _stored_scores(stored["scores"], features),
            Baseline(size, _stored_scores(stored["size_scores"], 1), covariates),
            stored_numbers(
                stored, "expected", 3 + sum(each.width for each in covariates), features
            ),
            columns,
            {column: str(each["reference"]) for column, each in stored["columns"].items()},
            effects,
            stored_numbers(stored, "distances", features),
            variations,
            int(stored["fitted_scans"]),
            {
                name: Site(int(each["scans"]), stored_numbers(each, "effect", 3, features))
                for name, each in stored["sites"].items()
            },
        )


def _plain(part: object, *names: str) -> dict[str, Any]:
    return {name: np.asarray(getattr(part, name)).tolist() for name in names}


def _stored_scores(stored: dict[str, Any], features: int) -> NormalScores:
    shape = (max(len(stored["knots"]), 2), features)
    return NormalScores(
        *(_rising(stored_numbers(stored, key, *shape)) for key in ("knots", "scores"))
    )


def _stored_variation(stored: dict[str, Any], features: int) -> Variation:
    axes = len(stored["axes"])
    variation = Variation(
        stored_numbers(stored, "spread", features),
        stored_numbers(stored, "axes", axes, features),
        stored_numbers(stored, "variances", axes + 1),
    )
    if min(variation.spread.min(), variation.variances.min()) <= 0:
        raise ValueError("a spread or variance is not positive")
    return variation


def _rising(numbers: Floats) -> Floats:
    if (np.diff(numbers, axis=0) < 0).any():
        raise ValueError("its knots do not rise")
    return numbers
