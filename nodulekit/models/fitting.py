"""The one recipe of `train`, `search` and `study`: harmonize, select, fit, score.

All that is learned is learned here, from the training rows alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nodulekit.errors import InputError
from nodulekit.features.names import is_anchored_feature, is_steady_feature
from nodulekit.features.table import FeatureTable
from nodulekit.harmonization.combat import StepFitter
from nodulekit.harmonization.dependence import Dependence, measure_dependence
from nodulekit.harmonization.fitting import fit_harmonizer
from nodulekit.harmonization.harmonizer import Harmonizer, is_harmonized
from nodulekit.harmonization.robust.columns import with_size_kept
from nodulekit.models.classifier import Classifier, NoFeatureSelectedError
from nodulekit.models.facts import Fact, as_columns, with_terms
from nodulekit.models.model import Model, digest_of
from nodulekit.models.settings import TrainingSettings
from nodulekit.models.training_range import TrainingRange, model_inputs
from nodulekit.threads import one_blas_thread


class AllDependentError(NoFeatureSelectedError):
    """No feature passed the filter for dependence on the scanner."""


@dataclass(frozen=True, eq=False)
class Fit:
    """`excluded` says, by case id, why harmonization left a training row out."""

    model: Model
    excluded: dict[str, str]


@dataclass(frozen=True, eq=False)
class Prepared:
    """Training rows after the first step. `table` is what harmonization made of `raw`."""

    settings: TrainingSettings
    raw: FeatureTable
    table: FeatureTable
    harmonizer: Harmonizer | None
    excluded: dict[str, str]

    @cached_property
    def facts(self) -> tuple[Fact, ...]:
        return tuple(Fact.of(self.table, name) for name in self.settings.clinical)

    @cached_property
    def dependence(self) -> Dependence | None:
        return measure_dependence(self.table, self.harmonizer.settings) if self.harmonizer else None

    def selected(self) -> FeatureTable:
        """What a family is fitted to: the features that are kept, and then the clinical terms."""
        return with_terms(self._independent(), self.facts)

    def _independent(self) -> FeatureTable:
        filters = self.settings.drop_dependent and not self.settings.family.reads_slices
        if not (filters and self.dependence):
            return self.table
        if not (independent := self.dependence.for_filter().independent_names):
            raise AllDependentError(
                f"every feature of {self.raw.source} still depends on the scanner after "
                "harmonization; use another `method=` or `mode=`, fewer batch columns, or "
                "`drop_dependent=False`"
            )
        return self.table.with_features(independent)

    def fit_of(self, classifier: Classifier) -> Fit:
        """A row that lacks the target or the features taught nothing, and is not counted."""
        raw, taught = self.raw, ~np.isnan(classifier.scores(with_terms(self.table, self.facts)))
        if self.settings.target:
            taught &= np.isfinite(self.table.numbers(self.settings.target))
        kept = raw.rows(np.isin(raw.case_ids, self.table.case_ids[taught]))
        used = set(classifier.feature_names)
        facts = tuple(fact for fact in self.facts if used.intersection(fact.terms))
        inputs = model_inputs(classifier, with_terms(kept, facts))
        seen = TrainingRange.of(kept, inputs).with_facts(facts, classifier.feature_names)
        model = Model(
            classifier,
            self.harmonizer,
            raw.extraction,
            seen,
            self.settings,
            nodules=len(kept),
            patients=len(set(kept.patient_ids)),
            patients_digest=digest_of(raw.patient_ids.tolist()),
            synthetic=raw.is_synthetic,
            clinical=facts,
        )
        return Fit(model, self.excluded)


@one_blas_thread()
@one_blas_thread("scipy")
def fit_models(
    tables: Sequence[FeatureTable],
    settings: TrainingSettings,
    step_fitter: StepFitter | None = None,
) -> list[Fit]:
    """A model for each table of raw features. Some families are faster with several at once."""
    prepared = [prepare(table, settings, step_fitter) for table in tables]
    classifiers = settings.family.fit([each.selected() for each in prepared], settings)
    return list(map(Prepared.fit_of, prepared, classifiers))


def prepare(
    raw: FeatureTable, settings: TrainingSettings, step_fitter: StepFitter | None = None
) -> Prepared:
    """Keep the rows and features to learn from, and harmonize them."""
    if is_harmonized(raw):
        raise InputError(
            f"{raw.source} was harmonized as a whole, which leaks into any evaluation; "
            "give the raw features and the batch columns"
        )
    raw = as_columns(training_rows(raw, settings), settings.clinical)
    names = features_to_learn_from(raw, settings)
    if settings.min_icc is not None:
        if not raw.repeats:
            raise InputError("`min_icc=` needs repeated measurements, which only train makes")
        names = raw.repeats.stable(names, raw.case_ids, settings.min_icc)
    table = with_size_kept(raw, names)
    if settings.target and settings.target in raw.names:
        table = table.with_columns({settings.target: raw.numbers(settings.target).astype(np.str_)})
    if not settings.harmonization:
        return Prepared(settings, raw, table, None, {})
    slices = settings.family.reads_slices
    fit = fit_harmonizer(table, settings.harmonization, slices=slices, step_fitter=step_fitter)
    return Prepared(settings, raw, fit.table, fit.harmonizer, fit.excluded)


def training_rows(table: FeatureTable, settings: TrainingSettings) -> FeatureTable:
    """The rows that have something to teach: a label, or a value of the target."""
    rated = np.isfinite(table.numbers(settings.target)) if settings.target else False
    useful = (table.labels >= 0) | rated
    return table if useful.all() else table.rows(useful)


def features_to_learn_from(table: FeatureTable, settings: TrainingSettings) -> Sequence[str]:
    if settings.features:
        return settings.features
    anchored = [name for name in table.names if is_anchored_feature(name)]
    others = [name for name in table.names if name not in (*anchored, settings.target)]
    made = table.extraction or {}
    has_filters = made.get("parameters") or made.get("features", {}).get("filters")
    chose_pyradiomics = has_filters or made.get("engine") == "pyradiomics"
    if settings.family.prefers_anchored_features and not chose_pyradiomics:
        steady = [] if table.predates_steady_features else list(filter(is_steady_feature, anchored))
        return steady or [name for name in anchored if not is_steady_feature(name)] or others
    return others or anchored
