"""The methods text of a report: what CLEAR and TRIPOD+AI ask for, as far as the software knows."""

from collections.abc import Sequence

from nodulekit.cohort.tables.harmonized import mapping_notes
from nodulekit.evaluation.statistics import BOOTSTRAP_DRAWS
from nodulekit.evaluation.summary import Evaluation
from nodulekit.features.anchored_names import FINE_FEATURES
from nodulekit.features.names import feature_class, is_feature_name, is_steady_feature
from nodulekit.features.parameters.description import described
from nodulekit.harmonization.harmonizer import counted_remarks
from nodulekit.harmonization.robust.correction import Correction
from nodulekit.models.model import Model
from nodulekit.models.settings import training_preset
from nodulekit.models.training_range import OUTLINE_KINDS
from nodulekit.pipeline import ExtractionSettings, extraction_of, extraction_preset
from nodulekit.reports.provenance import software_versions
from nodulekit.settings import departures


def methods_paragraphs(model: Model, evaluations: Sequence[Evaluation]) -> dict[str, str]:
    versions = ", ".join(f"{name} {version}" for name, version in software_versions().items())
    designs = [_design(each, model) for each in evaluations]
    new_sites = list(filter(None, map(_new_sites, evaluations)))
    paragraphs = {
        "Selection of nodules": " ".join(map(str, evaluations[-1].outcomes.table.filters)),
        "Outlines and features": _extraction(model),
        "Harmonization": " ".join([_harmonization(model, bool(new_sites)), *new_sites]),
        "Model": f"{model.classifier.describe(model.settings)} The final model was fitted to "
        f"{model.nodules} nodules of {model.patients} patients, with random seed "
        f"{model.settings.seed}. Classes were not resampled.",
        "Evaluation": " ".join([*designs, _statistics(evaluations)]),
        "Software": versions + ".",
    }
    return {heading: text for heading, text in paragraphs.items() if text}


def preset_departures(model: Model) -> list[str]:
    """How the model differs from the paper whose preset it names."""
    used, preset = model.settings, model.settings.preset
    if preset is None:
        return []
    paper = training_preset(preset).to_dict()
    for free_choice in ("seed", "label_meaning"):
        del paper[free_choice]
    lines = departures(used.to_dict(), paper)
    if model.extraction is None:
        return [*lines, "feature settings: unknown"]
    extraction = extraction_preset(preset).to_dict()
    relevant = ["slices"] if model.classifier.reads_slices else ["features", "parameters"]
    lines += departures(model.extraction, {key: extraction[key] for key in relevant})
    papers_outlines = "otsu" if preset == "screening-paper" else "given"
    if others := set(model.range.outline_kinds) - {papers_outlines}:
        kinds = " and ".join(OUTLINE_KINDS[kind] for kind in sorted(others))
        lines.append(f"{kinds}, not {OUTLINE_KINDS[papers_outlines]}")
    return lines


def _extraction(model: Model) -> str:
    if model.extraction is None:
        return "Features were read from a table that does not record how they were computed."
    settings, names = extraction_of(model), model.needed_features
    kinds = " and ".join(OUTLINE_KINDS[kind] for kind in model.range.outline_kinds)
    sentences = [f"The model was trained on {kinds or 'outlines of unrecorded origin'}."]
    if "learned" in model.range.outline_kinds:
        sentences.append("The segmenter is a 3D U-Net that starts from a box round the nodule.")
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
    if others := [name for name in names if not is_feature_name(name)]:
        sentences.append(f"The table's {', '.join(others)} served as features.")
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


def _new_sites(evaluation: Evaluation) -> str:
    """What was done to the evaluated nodules beyond the model's own fit."""
    outcomes = evaluation.outcomes
    remarks = [*mapping_notes(outcomes.table), *counted_remarks(outcomes.remarks)]
    return " ".join([f"{evaluation.title}:", *remarks]) if remarks else ""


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
    if others := [name for name in model.needed_features if name not in model.harmonizer.names]:
        sentences.append(f"These columns were not harmonized: {', '.join(others)}.")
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
    text = (
        "Sensitivity, specificity and accuracy have exact (Clopper-Pearson) 95% intervals, and "
        f"the other figures percentile intervals from {BOOTSTRAP_DRAWS:,} bootstrap samples of "
        "patients."
    )
    if any(each.overall.size_auc for each in evaluations):
        text += " The largest axial diameter alone was the baseline, compared by DeLong's test."
    return text
