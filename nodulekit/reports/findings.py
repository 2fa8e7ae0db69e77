"""What an evaluation report is made from, and the names of its files. Needs numpy alone."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from nodulekit.cohort.store.tables import FAILURES_FILE
from nodulekit.cohort.tables.csv_files import read_rows
from nodulekit.errors import InputError
from nodulekit.features.roles import Role, role_of
from nodulekit.features.table import FeatureTable
from nodulekit.models.facts import cells_of
from nodulekit.models.model import Model
from nodulekit.reports.provenance import Call, Provenance

if TYPE_CHECKING:
    from nodulekit.evaluation.summary import Evaluation

FIGURES_FOLDER, RANKING_FILE = "figures", "results.csv"
TABLE_ONE_FILE, CHECKLISTS_FILE = "table1.csv", "checklists.csv"
EVALUATION_FIGURES = ("roc", "calibration", "decision_curve", "predictive_values")
TEST_PREFIX, FLOW_FIGURE, SELECTION_FIGURE = "test_", "flow", "selection"
TRAINING_SET = "Training set"
MODEL_FIGURES = ("coefficients", "odds_ratios", "nomogram")


@dataclass(frozen=True)
class Reporting:
    """
    call: the command that was run, if one was.
    prevalence: at which predictive values are stated; by default the cohort's own.
    describe: columns for Table 1, beside those that it always shows.
    """

    call: Call | None = None
    prevalence: float | None = None
    describe: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.prevalence is not None and not 0 < self.prevalence < 1:
            raise InputError(
                f"`prevalence=` cannot be {self.prevalence:g}; give a share, such as 0.05 for 5%"
            )

    def require_columns(self, table: FeatureTable) -> None:
        for name in self.describe:
            if role_of(name) in (Role.IDENTIFIER, Role.PRIVATE):
                raise InputError(f"{name} identifies a case; leave it out of `describe=`")
            if cells_of(table, name) is None:
                raise InputError(
                    f"{table.source} has no column {name}; correct `describe=`, or bring the "
                    "column from another file with `join=`"
                )


PLAIN_REPORTING = Reporting()


@dataclass(frozen=True, eq=False)
class Basis:
    """What is known before anything is computed. `table` has every row that was read."""

    table: FeatureTable
    reporting: Reporting
    provenance: Provenance

    def __post_init__(self) -> None:
        self.reporting.require_columns(self.table)

    @property
    def failed(self) -> int:
        """The cases of the studies that were read whose extraction failed."""
        call = self.reporting.call
        tables = (
            [each.path for each in call.inputs if each.name.startswith("TABLE")] if call else []
        )
        lists = (Path(path or "", FAILURES_FILE) for path in tables or [Path(self.table.source)])
        return sum(len(read_rows(path)) for path in lists if path.is_file())

    @classmethod
    def of(cls, table: FeatureTable, reporting: Reporting = PLAIN_REPORTING) -> Self:
        return cls(table, reporting, Provenance.of(reporting.call, table))


@dataclass(frozen=True, eq=False)
class Findings:
    """
    evaluations: that of a test set first.
    training: the rows that the model learned from; None in a validation.
    notes: stand at the top of the report.
    left_out: by case id, why a case took no part.
    """

    model: Model
    evaluations: Sequence["Evaluation"]
    basis: Basis
    training: FeatureTable | None
    notes: Sequence[str]
    left_out: Mapping[str, str]

    @property
    def sets(self) -> dict[str, FeatureTable]:
        """The training set and then the test set, or the validation set."""
        sets = {set_title(each.kind): each.outcomes.table for each in self.evaluations}
        if not self.training:
            return sets
        sets.pop(TRAINING_SET, None)
        return {TRAINING_SET: self.training, **sets}

    @property
    def provenance(self) -> Provenance:
        """With the definition of the test set, which is made after the table is read."""
        filters = self.evaluations[0].outcomes.table.filters
        return replace(self.basis.provenance, filters=filters)


def set_title(kind: str) -> str:
    """What a paper calls the nodules of an evaluation of that kind."""
    titles = {"cross-validation": TRAINING_SET, "nested": TRAINING_SET, "test": "Test set"}
    return titles.get(kind, "Validation set")


def figure_files(folder: Path, names: Iterable[str]) -> list[Path]:
    return [folder / f"{name}{suffix}" for name in names for suffix in (".svg", ".png", ".csv")]


def journal_files(folder: Path) -> list[Path]:
    """All that a report may write, so that no earlier run's figure outlives its model."""
    of_test = (TEST_PREFIX + name for name in EVALUATION_FIGURES)
    names = (*EVALUATION_FIGURES, *of_test, FLOW_FIGURE, SELECTION_FIGURE, *MODEL_FIGURES)
    return [*figure_files(folder, names), folder / TABLE_ONE_FILE, folder / CHECKLISTS_FILE]


def validation_files(scores: Path) -> list[Path]:
    """What lies beside the scores of labelled nodules: the report, its numbers and its figures."""
    names = (".report.html", ".metrics.json", f".{FIGURES_FOLDER}")
    report, metrics, folder = map(scores.with_suffix, names)
    return [report, metrics, *journal_files(folder)]
