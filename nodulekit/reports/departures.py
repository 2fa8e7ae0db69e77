"""Where a run with a paper's preset differs from that paper: by its settings, or by our reading."""

from nodulekit.models.model import Model
from nodulekit.models.settings import training_preset
from nodulekit.models.training_range import OUTLINE_KINDS
from nodulekit.pipeline import extraction_of, extraction_preset
from nodulekit.settings import departures

SCREENING = "screening-paper"
_OF_OUTLINES = (
    "The lung mask keeps -950 to -300 HU in both lungs. The paper prints 950, and keeps only the "
    "larger component.",
    "Each axial slice of the lung mask is closed with a radius of half the box's longer edge, and "
    "its holes are filled. The paper closes with a size of 5, which cuts large nodules out of "
    "the mask.",
)
_OF_BINS = (
    "Grey levels are bins of {:g} HU from -1024 HU in every nodule. The paper's Eq. 1 divides each "
    "volume's own range into 128 bins, so its levels would not compare between nodules."
)
_OF_NETWORKS = (
    "Each axial slice has its own texture matrix, without resampling and averaged over four "
    "angles. A slice with no two neighbouring pixels is skipped.",
    "Inputs are standardized on the training fold. The paper mentions no scaling.",
    "Training uses the full batch and torch's default initializers. The paper states neither.",
    "Layers follow the lists of Table 4, where those disagree with the counts of Table 6.",
    "A tied vote is malignant. Equal shares of slices are ordered by their mean probability.",
    "The slice index has the factor 2 of a harmonic mean, which Eq. 9 lacks.",
)
_OF_EMBEDDINGS = {
    "t-test": "The t-test is repeated in every training fold, with k as the ratio of the classes' "
    "slices, equal variances and a strict majority. The paper does not state k.",
    "table-3": "The inputs are the 19 features of Table 3, which the paper chose on its own "
    "patients. The t-test was not repeated on these.",
    "reproducibility": "The 14 features of Table 5 are computed for each slice.",
}
SEARCH_READINGS = (
    "A setting that gives every nodule one class ranks after all others, and ties go to the "
    "fewest parameters.",
    "Performance is measured on patients that the search never saw. The paper's section 3.1 "
    "scores the winner on the folds that chose it.",
)
COMBAT_READINGS = (
    "Where several orders of the batch variables tie, the first permutation wins.",
    "A held-out scan is harmonized without its label, and keeps its own covariate level, where "
    "neuroCombat would take the training mean.",
    "Protocols with fewer than three training scans are dropped until none is left. A held-out "
    "scan of an unseen protocol is excluded and counted.",
    "The score is the SVM's decision function, and weighted accuracy is balanced accuracy.",
)


def changed_settings(model: Model) -> list[str]:
    """How the model's settings differ from those of the preset that it names."""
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
    papers_outlines = "otsu" if preset == SCREENING else "given"
    if others := set(model.range.outline_kinds) - {papers_outlines}:
        kinds = " and ".join(OUTLINE_KINDS[kind] for kind in sorted(others))
        lines.append(f"{kinds}, not {OUTLINE_KINDS[papers_outlines]}")
    return lines


def readings(model: Model) -> list[str]:
    """Where the paper is unclear or cannot be followed as printed, for the steps that ran."""
    settings = model.settings
    if settings.preset != SCREENING:
        is_combat = settings.harmonization and not settings.harmonization.is_robust
        return list(COMBAT_READINGS) if settings.preset and is_combat else []
    lines = list(_OF_OUTLINES) if "otsu" in model.range.outline_kinds else []
    if not model.classifier.reads_slices:
        return lines
    if model.extraction and (slices := extraction_of(model).slices).binning == "width":
        lines.append(_OF_BINS.format(slices.bin_width_hu))
    embedding = _OF_EMBEDDINGS.get(settings.network.embedding)
    return [*lines, *filter(None, [embedding]), *_OF_NETWORKS]
