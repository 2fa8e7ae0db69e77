"""Every choice that training makes, and those choices as each paper made them."""

from dataclasses import dataclass, field, replace

from nodulekit.errors import InputError
from nodulekit.features.roles import Role, column_key, role_of
from nodulekit.harmonization.paper import PAPER_SETTINGS
from nodulekit.harmonization.settings import HarmonizationSettings
from nodulekit.models.classifier import Classifier
from nodulekit.models.inner import ThresholdSettings
from nodulekit.models.kernel.classifier import KernelClassifier
from nodulekit.models.lasso_svm.classifier import LassoSvmSettings, LinearClassifier
from nodulekit.models.logistic.classifier import LogisticClassifier
from nodulekit.models.network.classifier import NetworkClassifier
from nodulekit.models.network.settings import NETWORK_PRESETS, NetworkSettings
from nodulekit.settings import DEFAULT_SEED, PAPER_PRESETS, Settings, require_choice

# A new family is a folder, an entry here, and a field for its settings below.
FAMILIES: dict[str, type[Classifier]] = {
    each.family: each
    for each in (KernelClassifier, NetworkClassifier, LinearClassifier, LogisticClassifier)
}
MODEL_FAMILIES = tuple(FAMILIES)
LABEL_MEANINGS = ("diagnosis", "suspicion")
_NEVER_CLINICAL = (Role.IDENTIFIER, Role.OUTCOME, Role.PRIVATE, Role.FEATURE)


@dataclass(frozen=True)
class TrainingSettings(Settings):
    """
    model: the family. It reads only its own of `kernel`, `network`, `lasso` and `logistic`.
    features: the columns to learn from; by default those that suit the family.
    clinical: columns such as age and sex, which join the features and are never harmonized.
    drop_dependent: leave out features that still depend on the scanner after harmonization.
    min_icc: leave out features whose ICC among the training rows' repeats is lower.
    target: a numeric column, such as a mean rating, for the kernel model to learn, not labels.
    label_meaning: with "suspicion", predictions never say benign or malignant.
    folds: for cross-validation by patient; None leaves one patient out.
    """

    model: str = MODEL_FAMILIES[0]
    kernel: ThresholdSettings = field(default_factory=ThresholdSettings)
    network: NetworkSettings = field(default_factory=NetworkSettings)
    lasso: LassoSvmSettings = field(default_factory=LassoSvmSettings)
    features: tuple[str, ...] = ()
    harmonization: HarmonizationSettings | None = None
    drop_dependent: bool = False
    target: str | None = None
    label_meaning: str = LABEL_MEANINGS[0]
    folds: int | None = 5
    seed: int = DEFAULT_SEED
    preset: str | None = None
    min_icc: float | None = None
    logistic: ThresholdSettings = field(default_factory=ThresholdSettings)
    clinical: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require_choice("the model", self.model, MODEL_FAMILIES)
        require_choice("the meaning of the labels", self.label_meaning, LABEL_MEANINGS)
        require_choice("the preset", self.preset, (None, *PAPER_PRESETS))
        if self.target and not self.family.learns_numbers:
            raise InputError(f"{self.model} learns from labels alone; drop `target=` or `model=`")
        if self.target and self.target in self.features:
            raise InputError(f"{self.target} cannot be both the target and a feature")
        if self.clinical and self.family.reads_slices:
            raise InputError(
                f"{self.model} classifies slices, and cannot use `clinical=`; choose another "
                "`model=`"
            )
        for name in self.clinical:
            is_target = column_key(name) == column_key(self.target or "label")
            if is_target or role_of(name) in _NEVER_CLINICAL:
                role = "target" if is_target else role_of(name).value
                raise InputError(
                    f"{name} is not a clinical variable (its role: {role}); leave it out of "
                    "`clinical=`"
                )
        if self.harmonization and self.target:
            used = self.harmonization
            columns = (*used.batch, *used.covariates, used.group or "")
            if self.target.casefold() in map(str.casefold, columns):
                raise InputError(f"harmonizing by the target {self.target} would leak it")
        if self.min_icc is not None and not 0 <= self.min_icc <= 1:
            raise InputError(f"`min_icc=` must be from 0 to 1, not {self.min_icc}")
        if self.min_icc is not None and self.family.reads_slices:
            raise InputError("a network reads the features of its `embedding=`; drop `min_icc=`")
        if self.folds is not None and self.folds < 2:
            raise InputError(f"cross-validation needs at least 2 folds, not {self.folds}")
        if not 0 <= self.seed < 2**32:
            raise InputError(f"the seed must be from 0 to {2**32 - 1}, not {self.seed}")

    @property
    def family(self) -> type[Classifier]:
        return FAMILIES[self.model]


def training_preset(name: str | None) -> TrainingSettings:
    """A paper's choices or one of its networks, or with None the recommended choices."""
    if name in NETWORK_PRESETS:
        return TrainingSettings(model="ffn", network=NETWORK_PRESETS[name])
    settings = TrainingSettings(preset=name)
    if name == "screening-paper":
        return replace(settings, model="ffn", network=NETWORK_PRESETS["model-3"], folds=None)
    if name == "harmonization-paper":
        return replace(
            settings, model="lasso-svm", harmonization=PAPER_SETTINGS, drop_dependent=True
        )
    return settings
