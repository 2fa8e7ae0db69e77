"""nodulekit train: a model, and the evaluation of its method."""

from dataclasses import replace

from nodulekit.commands.options import common
from nodulekit.commands.options.evaluation import (
    EVALUATION,
    REPORTING,
    evaluation_choices,
    reporting_of,
)
from nodulekit.commands.options.harmonization import HARMONIZATION, harmonization_settings
from nodulekit.commands.options.network import AXES, DEVICE
from nodulekit.commands.options.reading import Option, Options, choice, grouped, switch
from nodulekit.commands.options.robustness import STABLE_FEATURES
from nodulekit.commands.result import Result, evaluated
from nodulekit.errors import InputError
from nodulekit.harmonization.paper import as_in_paper
from nodulekit.models.network.settings import NETWORK_PRESETS
from nodulekit.models.settings import FAMILIES, MODEL_FAMILIES, TrainingSettings, training_preset
from nodulekit.progress import Progress
from nodulekit.settings import PAPER_PRESETS

OPTIONS = [
    *common.table_options(),
    *common.result_options(),
    choice("model", MODEL_FAMILIES, "the model family (default: kernel)"),
    Option(
        "preset",
        str,
        "NAME",
        "screening-paper or harmonization-paper: every choice as that paper made it; "
        "model-1 to model-12: the screening paper's networks",
        choices=(*PAPER_PRESETS, *NETWORK_PRESETS),
    ),
    Option(
        "clinical",
        str,
        "COL",
        "clinical variables that join the image features, such as age sex smoking",
        count="+",
    ),
    *EVALUATION,
    *grouped(
        "the kernel and logistic models",
        Option("target", str, "COL", "kernel only: learn this number in place of the label"),
        Option("sensitivity", float, "SHARE", "the target sensitivity (default: 0.95)"),
    ),
    *grouped(
        "LASSO-SVM",
        Option("alpha", float, "ALPHA", "the LASSO's penalty (default: 0.05)"),
        Option("svm_c", float, "C", "the SVM's C (default: 1)"),
    ),
    *grouped("the network", *AXES, DEVICE),
    *STABLE_FEATURES,
    *HARMONIZATION,
    switch(
        "drop_dependent",
        "drop features that depend on the scanner even after harmonization "
        "(default: only with the harmonization paper's preset)",
        default=None,
    ),
    *REPORTING,
    *common.RUNNING,
]


def run(options: Options, progress: Progress) -> Result:
    # Imported here, so that the help does not wait for scikit-learn and matplotlib.
    from nodulekit.workflows.results import MODEL_FILE
    from nodulekit.workflows.train import train

    settings, source = settings_of(options), common.table_source(options)
    out, workers, protection = options.out, common.workers(options), common.protection(options)
    protection |= options.given("repeats")
    protection["reporting"] = reporting_of(options)
    summary = train(source, out, settings, options.test_where, workers, progress, **protection)
    result = evaluated(summary.test, summary.cross_validation)
    notes, models = result.notes + summary.notes, (str(out / MODEL_FILE),)
    return replace(result, notes=notes, report=str(summary.report), models=models)


def settings_of(options: Options) -> TrainingSettings:
    """The preset or the defaults, with the options that the user gave."""
    base = training_preset(options.preset)
    model = options.model or base.model
    field = FAMILIES[model].settings_field
    own = getattr(base, field)
    for name, family in FAMILIES.items():
        for option in options.given(*vars(getattr(base, family.settings_field))):
            if option not in vars(own):
                raise InputError(
                    f"`{option}=` is a setting of `model='{name}'`; add that, or drop it"
                )
    base = replace(base, **{field: replace(own, **options.given(*vars(own)))})
    paper = base.harmonization
    harmonization = harmonization_settings(options, paper.batch if paper else ())
    if paper and harmonization:
        harmonization = as_in_paper(harmonization)
    return replace(
        base,
        model=model,
        harmonization=harmonization,
        **options.given("target", "clinical", "drop_dependent", "min_icc"),
        **evaluation_choices(options),
    )
