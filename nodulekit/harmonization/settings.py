"""What to harmonize over, and how."""

import itertools
import math
from dataclasses import dataclass

from nodulekit.errors import InputError
from nodulekit.settings import Settings, require_choice

METHODS = ROBUST, COMBAT = ("robust", "combat")
MODES = ("collective", "covariate", "separate")
ENGINES = ("nodulekit", "neurocombat")
PAPER_BATCH = ("kvp", "focal_spot", "manufacturer", "contrast")
# ComBat tries every order of the batch columns: 720 for six, and 5,040 for seven.
MAX_BATCH_COLUMNS = 6


@dataclass(frozen=True)
class HarmonizationSettings(Settings):
    """
    batch: the acquisition columns. Their order breaks ties between ComBat's step orders.
    mode: ComBat's. None chooses covariate where there are groups, and otherwise collective.
    group: the column of groups; ComBat's by default follow from `stage` and `label`.
    covariates: further columns, such as age, whose effect on the features is kept.
    reference: (column, protocol) pairs; that column's other protocols are mapped onto this one.
    cut_points: (column, rising numbers) pairs that group a numeric batch column.
    accept_unknown: treat an unknown batch value as a protocol of its own.
    method: None is robust, unless a mode or the neuroCombat engine asks for ComBat.
    """

    batch: tuple[str, ...]
    mode: str | None = None
    group: str | None = None
    covariates: tuple[str, ...] = ()
    reference: tuple[tuple[str, str], ...] = ()
    cut_points: tuple[tuple[str, tuple[float, ...]], ...] = ()
    accept_unknown: bool = False
    engine: str = "nodulekit"
    method: str | None = None

    def __post_init__(self) -> None:
        if self.mode is not None:
            require_choice("the harmonization mode", self.mode, MODES)
        require_choice("the harmonization engine", self.engine, ENGINES)
        self._settle_method()
        self._check_columns()
        self._check_pairs("a reference", [column for column, _ in self.reference])
        self._check_pairs("cut points", [column for column, _ in self.cut_points])
        for column, cuts in self.cut_points:
            rising = all(low < high for low, high in itertools.pairwise(cuts))
            if not (cuts and rising and all(map(math.isfinite, cuts))):
                raise InputError(f"the cut points of {column} must be rising numbers, not {cuts}")

    @property
    def is_robust(self) -> bool:
        return self.method != COMBAT

    @property
    def method_name(self) -> str:
        return "the robust method" if self.is_robust else f"{self.mode} ComBat"

    def _settle_method(self) -> None:
        if self.method is not None:
            require_choice("the harmonization method", self.method, METHODS)
        if own := "mode" if self.mode else "engine" if self.engine != ENGINES[0] else "":
            if self.method == ROBUST:
                raise InputError(f"`{own}=` is a setting of ComBat; drop it or `method='robust'`")
            object.__setattr__(self, "method", COMBAT)

    def _check_columns(self) -> None:
        if isinstance(self.batch, str) or isinstance(self.covariates, str):
            raise InputError("batch and covariates are lists of column names, not one text")
        if not self.batch:
            raise InputError("name at least one acquisition column to harmonize over (`batch=`)")
        if not self.is_robust and len(self.batch) > MAX_BATCH_COLUMNS:
            raise InputError(
                f"{len(self.batch)} batch columns have {math.factorial(len(self.batch)):,} orders "
                f"to try; ComBat's limit is {MAX_BATCH_COLUMNS} columns. Leave some out."
            )
        named = [*self.batch, *self.covariates, *([self.group] if self.group else [])]
        if "label" in map(str.casefold, named):
            raise InputError(
                "label cannot be a batch column, group or covariate: a new case's diagnosis is "
                "unknown, so it would leak into the features. A stage column gives groups safely."
            )
        for column in named:
            if named.count(column) > 1:
                raise InputError(
                    f"{column} is named twice; use it as a batch column, group or covariate only"
                )

    def _check_pairs(self, what: str, columns: list[str]) -> None:
        for column in columns:
            if column not in self.batch:
                raise InputError(f"{column} has {what} but is not a batch column; add it to them")
            if columns.count(column) > 1:
                raise InputError(f"{column} is given {what} twice; keep one")
