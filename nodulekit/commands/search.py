"""nodulekit search: the best of a grid of small networks."""

from dataclasses import replace

from nodulekit.commands.options import common
from nodulekit.commands.options.evaluation import (
    EVALUATION,
    REPORTING,
    evaluation_choices,
    reporting_of,
)
from nodulekit.commands.options.harmonization import HARMONIZATION, harmonization_settings
from nodulekit.commands.options.network import AXES, AXIS_NAMES, DEVICE
from nodulekit.commands.options.reading import Option, Options, choice, grouped, switch
from nodulekit.commands.result import Result, evaluated
from nodulekit.errors import InputError
from nodulekit.evaluation.search.ranking import RANKINGS
from nodulekit.evaluation.search.settings import SearchSettings, search_preset
from nodulekit.features.settings import SliceSettings
from nodulekit.progress import Progress

_RANK_BY = (
    "auc (default), or cascade: sensitivity, then specificity, then slice index, which is the "
    "default of the paper's preset"
)
_OUTER_FOLDS = "folds that measure performance, each with a search of its own (default: 5)"
OPTIONS = [
    *common.table_options("STUDY"),
    *common.result_options(),
    choice(
        "preset",
        ["screening-paper"],
        "as in that paper: every setting, leave-one-out, and the cascade",
    ),
    switch("exhaustive", "run every setting in full (default: drop poor ones early)", default=None),
    choice("rank_by", RANKINGS, _RANK_BY),
    *EVALUATION,
    *grouped("evaluation", Option("outer_folds", int, "N", _OUTER_FOLDS)),
    *grouped(
        "the grid (default: the screening paper's)",
        *(replace(axis, count="+") for axis in AXES),
        DEVICE,
    ),
    *grouped(
        "grey-level binnings to try (default: the study's)",
        Option("slice_bin_width", float, "HU", "the bin widths to try", count="+"),
        Option("slice_bin_count", int, "N", "the numbers of bins to try", count="+"),
    ),
    *HARMONIZATION,
    *REPORTING,
    *common.RUNNING,
]


def run(options: Options, progress: Progress) -> Result:
    settings, source, out = settings_of(options), common.table_source(options), options.out
    # Imported here, so that the help and a refused grid do not wait for scikit-learn.
    from nodulekit.workflows.results import MODEL_FILE
    from nodulekit.workflows.search import search

    workers = common.workers(options)
    summary = search(
        source,
        out,
        settings,
        workers,
        progress,
        reporting=reporting_of(options),
        **common.protection(options),
    )
    result, winner = evaluated(summary.evaluation), summary.model.settings.network.describe()
    return replace(
        result,
        headline=(f"Best of {settings.size:,} settings:", *result.headline),
        notes=(f"The winner has {winner}.", *result.notes, *summary.notes),
        report=str(summary.report),
        models=(str(out / MODEL_FILE),),
    )


def settings_of(options: Options) -> SearchSettings:
    """The preset or the defaults, with the options that the user gave."""
    if options.test_where and options.outer_folds is not None:
        raise InputError(
            "a test set replaces the outer folds; drop `test_where=` or `outer_folds=`"
        )
    base = search_preset(options.preset)
    training = replace(
        base.training,
        network=replace(base.training.network, **options.given("device")),
        harmonization=harmonization_settings(options),
        **evaluation_choices(options),
    )
    binnings = [SliceSettings("width", bin_width_hu=width) for width in options.slice_bin_width]
    binnings += [SliceSettings("count", bin_count=count) for count in options.slice_bin_count]
    return replace(
        base,
        grid=replace(base.grid, **options.given(*AXIS_NAMES)),
        binnings=tuple(binnings),
        training=training,
        **options.given("exhaustive", "outer_folds", "test_where", "rank_by"),
    )
