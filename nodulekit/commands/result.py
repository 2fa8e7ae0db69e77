"""What a command did, as plain data: printed, returned to the console, or sent on as JSON."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from nodulekit.settings import Settings

if TYPE_CHECKING:
    from nodulekit.evaluation.summary import Evaluation

FIGURES = (
    *("auc", "size_auc", "sensitivity", "specificity"),
    *("balanced_sensitivity", "balanced_specificity"),
)
OUTSIDE, FAILED = "outside", "failed"
FAILURES_SHOWN = 5


@dataclass(frozen=True)
class Figure(Settings):
    """One figure with its 95% interval.

    `evaluation` is as metrics.json names it, or "study". `rows` is "early" or "all", or an arm of
    the study, whose figures are means over trials and have no count of `nodules`. In a comparison,
    `rows` names a result, and `minus` the one that a difference subtracts from it.
    """

    evaluation: str
    rows: str
    nodules: int | None
    name: str
    value: float
    low: float
    high: float
    minus: str = ""

    @property
    def title(self) -> str:
        return f"{self.rows} minus {self.minus}" if self.minus else self.rows

    def to_dict(self) -> dict[str, Any]:
        """Only a comparison's table has the column `minus`."""
        return {name: value for name, value in vars(self).items() if name != "minus" or value}


@dataclass(frozen=True)
class Result(Settings):
    """
    out: the command's folder or file.
    notes: sentences that the user should read.
    report: the path of the report, if there is one.
    models: the files that a training made, or the one that scored ("" for the ready model).
    counts: the cases by outcome.
    headline: the main figures, laid out as text.
    dependence: by batch column, the headline's shares of tests that reject, before and after.
    failures: (case id, cause) pairs. `failure_list` is the file that has them all.
    is_clean: false if a case failed, or a check found a difference.

    A scene keeps only the fields that are compared. The others may name the user's files.
    """

    command: str = ""
    out: str = ""
    figures: tuple[Figure, ...] = ()
    notes: tuple[str, ...] = ()
    report: str = ""
    models: tuple[str, ...] = ()
    counts: dict[str, int] = field(default_factory=dict)
    headline: tuple[str, ...] = field(default=(), compare=False)
    dependence: dict[str, list[float]] = field(default_factory=dict, compare=False)
    warnings: tuple[str, ...] = field(default=(), compare=False)
    failures: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    failure_list: str = field(default="", compare=False)
    is_clean: bool = field(default=True, compare=False)

    def lines(self) -> Iterator[str]:
        yield from (*self.headline, *self.notes)
        if self.command != "predict":
            yield from (f"Model: {path}" for path in self.models)
        if self.report:
            yield f"Report: {self.report}"

    def problem_lines(self) -> Iterator[str]:
        yield from (f"Warning: {warning}" for warning in self.warnings)
        shown = self.failures[: FAILURES_SHOWN if self.failure_list else None]
        yield from (f"{case_id}: {cause}" for case_id, cause in shown)
        if self.failures and self.failure_list:
            yield f"Left out: {len(self.failures)}. {self.failure_list} lists them all."


def evaluated(*evaluations: "Evaluation | None") -> Result:
    """The figures of those evaluations that were made, with their cautions as notes."""
    made = list(filter(None, evaluations))
    figures = (
        Figure(each.kind, rows, performance.nodules, name, **vars(estimate))
        for each in made
        for rows, performance in (("early", each.early), ("all", each.overall))
        for name in FIGURES
        if performance and (estimate := getattr(performance, name))
    )
    of_parts = (
        Figure(each.kind, "all", part.performance.nodules, name, *found.three)
        for each in made
        for key, part in each.parts.items()
        for name, found in ((f"{key}_auc", part.performance.auc), (f"auc_minus_{key}", part.gain))
        if found
    )
    return Result(
        figures=(*figures, *of_parts),
        headline=tuple(line for each in made for line in each.lines()),
        notes=tuple(dict.fromkeys(caution for each in made for caution in each.cautions())),
    )
