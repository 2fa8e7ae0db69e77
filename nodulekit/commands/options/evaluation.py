"""The options that say what the labels mean, and how a model is evaluated."""

from typing import Any

from nodulekit.commands.options.common import SEED
from nodulekit.commands.options.reading import Option, Options, choice, grouped, row_filter, switch
from nodulekit.models.settings import LABEL_MEANINGS
from nodulekit.reports.findings import Reporting

LABEL_MEANING = choice(
    "label_meaning",
    LABEL_MEANINGS,
    "with 'suspicion', predictions say higher or lower suspicion",
    default=LABEL_MEANINGS[0],
)
FOLDS = Option("folds", int, "N", "the number of folds, split by patient (default: 5)")
EVALUATION = grouped(
    "evaluation",
    LABEL_MEANING,
    SEED,
    FOLDS,
    switch("leave_one_out", "use one fold for each patient"),
    row_filter("test_where", "keep these rows as a test set"),
)


REPORTING = grouped(
    "the report",
    Option(
        "prevalence",
        float,
        "SHARE",
        "the share of malignant nodules at which PPV and NPV are stated (default: the cohort's)",
    ),
    Option("describe", str, "COL", "more variables for Table 1", count="+"),
)


def reporting_of(options: Options) -> Reporting:
    return Reporting(options.call, options.prevalence, options.describe)


def evaluation_choices(options: Options) -> dict[str, Any]:
    """Those options, as fields of `TrainingSettings`."""
    options.refuse_both("folds", "leave_one_out")
    given = options.given("label_meaning", "seed", "folds")
    return given | ({"folds": None} if options.leave_one_out else {})
