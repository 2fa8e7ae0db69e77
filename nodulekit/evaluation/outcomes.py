"""What a model said of each labelled nodule: all that an evaluation is made from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodulekit.features.table import FeatureTable
from nodulekit.imaging.volume import Floats
from nodulekit.models.fact_notes import fact_remarks
from nodulekit.models.model import Model


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What models said of the rows of `table`, which holds raw features.

    A score is NaN where there is none, and `unscored` says why, by case id. `slice_shares` is the
    share of slices that a network called malignant. `remarks` are by case id too.
    """

    table: FeatureTable
    scores: Floats
    positive: NDArray[np.bool_]
    unscored: dict[str, str]
    slice_shares: Floats | None = None
    remarks: dict[str, str] = field(default_factory=dict)
    balanced_positive: NDArray[np.bool_] | None = None
    """The predictions at the balanced threshold, if the model has one."""
    fold_scores: Floats | None = None
    """In a cross-validation, each fold's own scores. `scores` has them on one scale."""
    has_predictions: bool = True
    """False if they were withheld, so that no figure may rest on `positive`."""

    @property
    def is_out_of_fold(self) -> bool:
        return self.fold_scores is not None

    @property
    def own_scores(self) -> Floats:
        """As a new nodule would get them, for the figures that judge each score by itself."""
        return self.scores if self.fold_scores is None else self.fold_scores

    @classmethod
    def unscored_for(cls, table: FeatureTable, cause: str) -> "Outcomes":
        nothing = np.full(len(table), np.nan)
        return cls(table, nothing, nothing > 0, dict.fromkeys(table.case_ids.tolist(), cause))

    def rows(self, which: NDArray[np.bool_]) -> "Outcomes":
        table = self.table.rows(which)
        unscored = {case: self.unscored[case] for case in table.case_ids if case in self.unscored}
        remarks = {case: self.remarks[case] for case in table.case_ids if case in self.remarks}
        arrays: dict[str, Any] = {
            n: a[which] for n, a in vars(self).items() if isinstance(a, np.ndarray)
        }
        return replace(self, table=table, unscored=unscored, remarks=remarks, **arrays)

    def scored(self) -> "Outcomes":
        return self.rows(~np.isnan(self.scores))


def pooled(
    table: FeatureTable, folds: NDArray[np.int64], parts: Mapping[int, Outcomes]
) -> Outcomes:
    """The outcomes of each fold's rows, put back in the order of `table`."""
    scores, shares, balanced = np.full((3, len(table)), np.nan)
    positive, causes = np.zeros(len(table), dtype=bool), dict[str, str]()
    for fold, part in parts.items():
        scores[folds == fold], positive[folds == fold] = part.scores, part.positive
        if part.slice_shares is not None:
            shares[folds == fold] = part.slice_shares
        if part.balanced_positive is not None:
            balanced[folds == fold] = part.balanced_positive
        causes |= part.unscored
    unscored = {case: causes[case] for case in table.case_ids.tolist() if case in causes}
    remarks = {case: text for fold in sorted(parts) for case, text in parts[fold].remarks.items()}
    by_slice = None if np.isnan(shares).all() else shares
    at_balanced = None if np.isnan(balanced).all() else balanced == 1
    return Outcomes(table, scores, positive, unscored, by_slice, remarks, at_balanced, scores)


def outcomes_of(model: Model, table: FeatureTable) -> Outcomes:
    """Every row counts, also one outside the model's range."""
    scored = model.score(table)
    shares = model.classifier.slice_shares(scored.table)
    positive = scored.scores >= model.classifier.threshold
    remarks = dict(scored.remarks)
    for row, remark in fact_remarks(table, model.clinical).items():
        case = str(table.case_ids[row])
        remarks[case] = f"{remarks[case]}; {remark}" if case in remarks else remark
    balanced = model.classifier.balanced_threshold
    at_balanced = None if balanced is None else scored.scores >= balanced
    return Outcomes(table, scored.scores, positive, scored.refused, shares, remarks, at_balanced)
