"""The methods text of a report: what CLEAR and TRIPOD+AI ask for, as far as the software knows."""

from collections.abc import Callable, Iterable, Sequence

from nodulekit.cohort.tables.columns import first_few
from nodulekit.cohort.tables.harmonized import mapping_notes
from nodulekit.evaluation.auc import WIDENED
from nodulekit.evaluation.outcomes import Outcomes
from nodulekit.evaluation.statistics import BOOTSTRAP_DRAWS
from nodulekit.evaluation.summary import Evaluation
from nodulekit.features.anchored_names import FINE_FEATURES
from nodulekit.features.names import feature_class, is_feature_name, is_steady_feature
from nodulekit.features.parameters.description import described
from nodulekit.harmonization.harmonizer import counted_remarks
from nodulekit.harmonization.robust.correction import Correction
from nodulekit.models import facts
from nodulekit.models.model import Model
from nodulekit.models.training_range import OUTLINE_KINDS
from nodulekit.pipeline import ExtractionSettings, extraction_of
from nodulekit.reports.findings import Findings
from nodulekit.reports.flow import flow_of
from nodulekit.reports.provenance import software_versions

MOST_NAMES = 12
PARTS = (
    "A clinical model (logistic regression on the clinical variables) and a radiomic model (the "
    "same method without them) were trained and tested on the same patients as the combined model."
)
ONE_SCALE = (
    " For AUCs and calibration, each fold's scores were first standardized by the scores that its "
    "model gave to all nodules, without their labels."
)


def methods_paragraphs(findings: Findings, search: str = "") -> dict[str, str]:
    """`search` says how the model's settings were chosen, if a search chose them."""
    model, evaluations, provenance = findings.model, findings.evaluations, findings.provenance
    versions = ", ".join(map(" ".join, software_versions(_libraries(findings)).items()))
    designs = [_design(each, model) for each in reversed(evaluations)]
    new_sites = _said_of(evaluations, lambda each: mapping_notes(each.table))
    parts = [PARTS] * bool(evaluations[-1].parts)
    clinical = model.settings.clinical
    paragraphs = {
        "Selection of nodules": " ".join([*map(str, provenance.filters), _included(findings)]),
        "Outlines and features": _extraction(model),
        "Harmonization": " ".join([_harmonization(model, bool(new_sites)), *new_sites]),
        "Clinical variables": facts.describe(clinical, model.clinical) if clinical else "",
        "Feature selection": _selection(findings),
        "Model": f"{model.classifier.describe(model.settings)} The final model was fitted to "
        f"{model.nodules} nodules of {model.patients} patients, with random seed "
        f"{model.settings.seed}. Classes were not resampled.",
        "Search": search,
        "Evaluation": " ".join([*designs, *parts]),
        "Adjustments": " ".join(_said_of(evaluations, lambda each: counted_remarks(each.remarks))),
        "Statistics": _statistics(evaluations),
        "Software": versions + ".",
    }
    return {heading: text for heading, text in paragraphs.items() if text}


def _included(findings: Findings) -> str:
    return " ".join(
        "The {} had {:,} nodules of {:,} patients ({:,} benign, {:,} malignant).".format(
            each.title.lower(), *each.counts
        )
        for each in flow_of(findings)[1]
    )


def _libraries(findings: Findings) -> list[str]:
    """Scoring needs numpy alone, and the statistics SciPy."""
    model, harmonization = findings.model, findings.model.settings.harmonization
    trained_with = {
        **dict.fromkeys(model.classifier.libraries, True),
        "neuroCombat": harmonization and harmonization.engine == "neurocombat",
    }
    return [
        "numpy",
        "scipy",
        *(n for n, used in trained_with.items() if used and findings.training),
    ]


def _selection(findings: Findings) -> str:
    """Of features. The ICC's source is known only to the run that trained the model."""
    least, training = findings.model.settings.min_icc, findings.training
    if least is None:
        return ""
    text = f"Only features with an ICC(2,1) of at least {least:g} were used"
    if not (training and training.repeats):
        return f"{text}."
    repeats = training.repeats
    kept = repeats.stable(repeats.names, training.case_ids, least)
    return (
        f"{text}, measured on {repeats.source}. The ICC was computed again from the nodules of "
        f"each training fold. On all training nodules, {len(kept):,} of {len(repeats.names):,} "
        "features met it."
    )


def _extraction(model: Model) -> str:
    if model.extraction is None:
        return "Features were read from a table that does not record how they were computed."
    settings, names = extraction_of(model), model.needed_features
    kinds = " and ".join(OUTLINE_KINDS[kind] for kind in model.range.outline_kinds)
    sentences = [f"The model was trained on {kinds or 'outlines of unrecorded origin'}."]
    if "learned" in model.range.outline_kinds:
        sentences.append("The segmenter is a 3D U-Net that starts from a click or a box.")
    if "otsu" in model.range.outline_kinds:
        sentences.append(
            "Each box was enlarged by 15%, thresholded, masked with the lung, and reduced to its "
            "largest component."
        )
    if any(map(is_steady_feature, names)):
        sentences.append(
            "nodulekit's steady features were computed after a Gaussian blur of 1 mm in each "
            "slice. They include estimates of the ratings of LIDC-IDRI's radiologists."
        )
    if any(name in FINE_FEATURES for name in names):
        sentences.append(
            "nodulekit's own features of size, shape, density, margin and surroundings were "
            "computed on the scan's voxels, without resampling or discretization."
        )
    if any(map(feature_class, names)):
        sentences.append(_pyradiomics_features(settings, model.classifier.reads_slices))
    if others := _image_inputs(model, (name for name in names if not is_feature_name(name))):
        sentences.append(f"Inputs from the table's columns were {first_few(others, MOST_NAMES)}.")
    return " ".join(sentences)


def _pyradiomics_features(settings: ExtractionSettings, by_slice: bool) -> str:
    engine = "PyRadiomics" if settings.engine == "pyradiomics" else "nodulekit"
    start = f"Features as PyRadiomics 3.0.1 defines them were computed by {engine}"
    if by_slice:
        slices = settings.slices
        bins = f"{slices.bin_count} bins over the outline's densities"
        if slices.binning == "width":
            bins = f"bins of {slices.bin_width_hu:g} HU from -1024 HU"
        return f"{start} in each axial slice, without resampling, with {bins}."
    return f"{start} {described(settings.features, settings.parameters)}"


def robust_description(correction: Correction) -> str:
    size = correction.baseline.size_column
    kept = f"A smooth function of {size} was kept" if size else "No size was available to keep"
    reference = ", ".join(f"{column} {name}" for column, name in correction.reference.items())
    numeric = [column for column, batch in correction.columns.items() if len(batch.knots) > 1]
    return (
        f"Each feature was mapped to normal scores. {kept}. The protocols' shifts and scales were "
        "estimated together and without labels, shrunk by empirical Bayes across the features, "
        f"and removed to match {reference}."
        + (f" The effect of {' and '.join(numeric)} was a smooth curve." if numeric else "")
    )


def _image_inputs(model: Model, names: Iterable[str]) -> list[str]:
    return [name for name in names if not facts.is_term(name, model.settings.clinical)]


def _said_of(
    evaluations: Sequence[Evaluation], remarks_of: Callable[[Outcomes], Iterable[str]]
) -> list[str]:
    """What was done to the evaluated nodules beyond the model's own fit."""
    said = ((each.title, " ".join(remarks_of(each.outcomes))) for each in evaluations)
    return [f"{title}: {text}" for title, text in said if text]


def _harmonization(model: Model, has_new_sites: bool) -> str:
    if not model.harmonizer:
        return (
            "The model was trained on raw features."
            if has_new_sites
            else "Features were not harmonized."
        )
    used, correction = model.harmonizer.settings, model.harmonizer.correction
    sentences = [
        f"Effects of {', '.join(used.batch)} were removed by optimized permutation nested ComBat "
        f"(parametric empirical Bayes, {used.mode} mode, fitted by {used.engine}). Protocols with "
        "fewer than three training scans were excluded, and held-out scans were harmonized "
        "without their labels."
    ]
    if correction:
        sentences = [
            f"Features were harmonized over {', '.join(used.batch)} by nodulekit's robust method.",
            robust_description(correction),
        ]
        if unchanged := correction.unchanged_columns:
            sentences.append(f"No clear effect of {' or '.join(unchanged)} was found or removed.")
    harmonized = set(model.harmonizer.names)
    if others := _image_inputs(model, (n for n in model.needed_features if n not in harmonized)):
        sentences.append(f"These columns were not harmonized: {first_few(others, MOST_NAMES)}.")
    if used.covariates:
        sentences.append(f"The effects of {', '.join(used.covariates)} were kept.")
    if not correction:
        sentences += [f"The reference {column} was {level}." for column, level in used.reference]
    sentences += [
        f"Values of {column} were grouped at {', '.join(f'{cut:g}' for cut in cuts)}."
        for column, cuts in used.cut_points
    ]
    if model.settings.drop_dependent and not model.classifier.reads_slices:
        sentences.append(
            "Features that still depended on a parameter (Kruskal-Wallis p <= 0.05) were dropped."
        )
    return " ".join(sentences)


def _design(evaluation: Evaluation, model: Model) -> str:
    if evaluation.kind == "cross-validation":
        folds = model.settings.folds
        design = f"stratified {folds}-fold" if folds else "leave-one-out"
        return (
            f"Performance was estimated by {design} cross-validation by patient, with every "
            "learned step repeated inside each training fold and the out-of-fold scores pooled."
            + ("" if model.classifier.reads_slices else ONE_SCALE)
        )
    if evaluation.kind == "nested":
        return (
            "Performance was estimated on patients that the search never saw, by repeating the "
            "whole search inside each training fold."
        )
    return (
        f"The final model was applied unchanged to {evaluation.overall.nodules} nodules of "
        f"{evaluation.overall.patients} patients ({evaluation.title.lower()})."
    )


def _statistics(evaluations: Sequence[Evaluation]) -> str:
    first, draws = evaluations[0], f"{BOOTSTRAP_DRAWS:,} bootstrap samples of patients"
    sentences = ["All 95% intervals allow for several nodules in one patient."]
    if first.outcomes.has_predictions:
        sentences.append("Sensitivity, specificity and accuracy have Korn and Graubard's interval.")
    if any(each.overall.auc for each in evaluations):
        sentences.append(
            "The AUC has a logit interval from DeLong's variance for clustered data (Obuchowski), "
            "widened near 1 to the limit for separated classes."
            + (WIDENED if evaluations[-1].outcomes.is_out_of_fold else "")
        )
    if stated := dict.fromkeys(f"{e.prevalence:.1%}" for e in evaluations if e.ppv or e.npv):
        sentences.append(
            f"Predictive values follow from Bayes' rule at a prevalence of {' and '.join(stated)}, "
            "with Donner and Zou's intervals. Net benefit was shown by decision curves."
        )
    if any(each.overall.size_auc for each in evaluations):
        sentences.append(
            "The largest axial diameter alone was the baseline. AUCs were compared by DeLong's "
            f"test for clustered data, and their difference has an interval from {draws}."
        )
    if first.calibration and first.calibration.intercept:
        sentences.append(
            "The calibration slope and intercept come from logistic regression of the label on "
            "the score's log odds, with cluster-robust intervals. The intercept was fitted with "
            "the slope held at 1."
        )
    return " ".join(sentences)
