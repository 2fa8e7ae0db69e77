"""nodulekit study: the augmentation and harmonization study."""

from pathlib import Path

from nodulekit.commands.options import common
from nodulekit.commands.options.evaluation import FOLDS, LABEL_MEANING
from nodulekit.commands.options.harmonization import (
    HARMONIZATION,
    harmonization_settings,
    paper_batch,
)
from nodulekit.commands.options.reading import Option, Options, grouped
from nodulekit.commands.result import Figure, Result
from nodulekit.errors import InputError
from nodulekit.evaluation.augmentation.settings import AugmentationSettings
from nodulekit.models.lasso_svm.classifier import LassoSvmSettings
from nodulekit.progress import Progress

_FRACTIONS = "the percentages of later scans to add (default: 5 10 15 20 25 50 75 100)"
OPTIONS = [
    *common.table_options(),
    *common.result_options(),
    *(option for option in HARMONIZATION if option.name not in ("method", "mode", "group")),
    *grouped(
        "the design",
        FOLDS,
        Option("repeats", int, "N", "repetitions of the cross-validation (default: 10)"),
        Option("fractions", int, "PERCENT", _FRACTIONS, count="+"),
        Option(
            "splits", Path, "FILE", "take the folds, repeats and fractions from this splits.csv"
        ),
        Option("alpha", float, "ALPHA", "the LASSO's penalty", default=LassoSvmSettings.alpha),
        LABEL_MEANING,
    ),
    common.PRESET,
    common.SEED,
    *common.RUNNING,
]


def run(options: Options, progress: Progress) -> Result:
    # Imported here, so that the help does not wait for scikit-learn and matplotlib.
    from nodulekit.workflows.study import study

    source, settings = common.table_source(options), settings_of(options)
    workers, protection = common.workers(options), common.protection(options)
    summary = study(
        source,
        options.out,
        settings,
        workers,
        progress,
        options.splits,
        call=options.call,
        **protection,
    )
    headline, figures = ["Mean AUC on early scans, with its 95% interval over patients:"], []
    for arm, means in summary.results.means.items():
        auc = means["auc"]
        figure = f"{auc.bootstrap} in {auc.trials} trials" if auc.bootstrap else "no model"
        headline.append(f"  {arm:<13}{figure}")
        figures += [
            Figure("study", arm, None, name, **vars(mean.bootstrap))
            for name, mean in means.items()
            if mean.bootstrap
        ]
    return Result(
        figures=tuple(figures),
        notes=summary.notes,
        report=str(summary.report),
        models=tuple(sorted(map(str, summary.models.values()))),
        headline=tuple(headline),
    )


def settings_of(options: Options) -> AugmentationSettings:
    given = options.given("folds", "repeats", "fractions")
    if options.fractions:
        given["fractions"] = tuple(sorted(set(options.fractions)))
    if given and options.splits:
        raise InputError(f"`splits=` already fixes the {next(iter(given))}; drop one of the two")
    return AugmentationSettings(
        harmonization_settings(options, paper_batch(options)),
        lasso=LassoSvmSettings(alpha=options.alpha),
        **options.given("seed", "label_meaning", "preset"),
        **given,
    )
