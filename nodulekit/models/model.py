"""A trained model with all that a prediction needs, kept as one JSON file. Needs numpy alone."""

import functools
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nodulekit.display import Displayed
from nodulekit.errors import InputError
from nodulekit.features.descriptions import is_in_hu
from nodulekit.features.names import is_feature_name
from nodulekit.features.roles import Role, role_of
from nodulekit.features.table import LABELS, FeatureTable
from nodulekit.harmonization.harmonizer import Harmonized, Harmonizer, is_harmonized
from nodulekit.imaging.volume import Floats
from nodulekit.models.classifier import Classifier
from nodulekit.models.fact_notes import fact_objections, fact_reasons, missing_facts
from nodulekit.models.facts import Fact, cells_of, is_term, with_terms
from nodulekit.models.reasons import SHOWN_COLUMNS, reasons
from nodulekit.models.score_warnings import FaultWarning
from nodulekit.models.settings import FAMILIES, TrainingSettings
from nodulekit.models.training_range import TrainingRange, faults_of, model_inputs
from nodulekit.storage import as_document, read_document, write_json
from nodulekit.threads import one_blas_thread

if TYPE_CHECKING:
    from pandas import DataFrame

KIND, FORMAT_VERSION = "model", 2
# A released model never changes. The first reads the fine features, which every study has.
FIRST_READY_MODEL, READY_MODEL = "ready-1", "ready-2"
READY_MODELS = {
    FIRST_READY_MODEL: Path(__file__).with_name("ready_model.json"),
    READY_MODEL: Path(__file__).with_name("ready_model_2.json"),
}
WORDS = {"diagnosis": LABELS, "suspicion": ("lower suspicion", "higher suspicion")}
FILLED = "{} is unknown, so the average of the training data was used"


@dataclass(frozen=True)
class Prediction:
    """One nodule's result. Where the model declines, `word` is empty and `warnings` says why."""

    case_id: str
    score: float | None
    word: str
    warnings: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Scored:
    """`table` is what the classifier read. `refused` says, by case id, why a score is NaN."""

    table: FeatureTable
    scores: Floats
    refused: dict[str, str]
    remarks: dict[str, str]


@dataclass(frozen=True, eq=False, repr=False)
class Model(Displayed):
    """`extraction` is how the training features were made; None if the table did not say.

    `patients_digest` is one hash of the whole list of training patients. It names nobody, and lets
    a validation confirm that a list kept beside the model is the right one.
    """

    classifier: Classifier
    harmonizer: Harmonizer | None
    extraction: dict[str, Any] | None
    range: TrainingRange
    settings: TrainingSettings
    nodules: int
    patients: int
    patients_digest: str
    synthetic: bool = False
    clinical: tuple[Fact, ...] = ()

    @property
    def words(self) -> tuple[str, str]:
        """What a score below the threshold is called, and one at or above it."""
        return WORDS[self.settings.label_meaning]

    @property
    def needed_features(self) -> tuple[str, ...]:
        harmonized = self.harmonizer.names if self.harmonizer else ()
        terms = {term for fact in self.clinical for term in fact.terms}
        own = (name for name in self.classifier.feature_names if name not in terms)
        return tuple(dict.fromkeys((*harmonized, *own)))

    @property
    def needed_facts(self) -> tuple[Fact, ...]:
        """What to ask a user for, and give as a nodule's columns. An empty cell means unknown."""
        return tuple(each for each in self.clinical if role_of(each.name) is not Role.MEASUREMENT)

    def lacking_facts(self, table: FeatureTable) -> list[str]:
        return [fact.name for fact in self.clinical if cells_of(table, fact.name) is None]

    def facts(self) -> dict[str, str]:
        kind = "synthetic nodules" if self.synthetic else "nodules"
        return {
            "Family": self.settings.model,
            "Trained on": f"{self.nodules} {kind} of {self.patients} patients",
            "Features": str(len(set(self.classifier.feature_names) & set(self.needed_features))),
            "Clinical variables": ", ".join(fact.name for fact in self.clinical),
            "Harmonizes over": ", ".join(self.harmonizer.settings.batch if self.harmonizer else ()),
            "Threshold": f"{self.words[1]} starts at {self.shown(self.classifier.threshold)}",
        }

    def shown(self, score: float) -> str:
        """To two decimals. A calibrated score is never rounded to a certainty."""
        return f"{min(max(score, 0.01), 0.99) if self.classifier.is_calibrated else score:.2f}"

    def with_sites_of(self, table: FeatureTable) -> Self:
        """One that scores any part of this table as it scores the whole, new sites included."""
        harmonizer = self.harmonizer and self.harmonizer.with_sites_of(
            table.without_columns("label")
        )
        return self if harmonizer is self.harmonizer else replace(self, harmonizer=harmonizer)

    @one_blas_thread()
    def score(self, table: "FeatureTable | DataFrame") -> Scored:
        """Harmonize and score raw features, however far they lie from the training data."""
        if is_harmonized(table := _as_table(table)):
            raise InputError(
                f"{table.source} is harmonized already, and a model applies its own harmonizer; "
                "give the raw features"
            )
        cases = as_new_cases(self.harmonizer, table)
        read = with_terms(cases.table, self.clinical)
        scores = cases.blanked(self.classifier.scores(read))
        cause = "features that the model needs could not be computed"
        if lacking := self.lacking_facts(table):
            scores[:] = np.nan
            cause = f"the model also needs {', '.join(lacking)}; give a value, or an empty one"
        unscored = table.case_ids[np.isnan(scores)].tolist()
        refused = {case: cases.refused.get(case, cause) for case in unscored}
        return Scored(read, scores, refused, cases.remarks)

    @one_blas_thread()
    def predict(self, table: "FeatureTable | DataFrame") -> list[Prediction]:
        """A prediction for each row of raw features. No label is read."""
        scored = self.score(table := _as_table(table))
        # Raw values, as harmonized ones are not what a physician sees in the measurements.
        inputs = model_inputs(self.classifier, with_terms(table, self.clinical))
        contributions = self.classifier.contributions(scored.table)
        objections = defaultdict(list, fact_objections(table, self.clinical))
        for row, why in self.range.objections(table, inputs):
            objections[row].append(f"outside the model's range: {why}")
        predictions, names = [], self.classifier.feature_names
        missing = missing_facts(table, self.clinical)
        of_facts = fact_reasons(table, self.clinical, names, contributions)
        inputs[:, [is_term(name, self.settings.clinical) for name in names]] = np.nan
        shown = {name: table.cells(name) for name in SHOWN_COLUMNS}
        typical = self.classifier.typical(self.range.features[1])
        in_hu = is_in_hu(self.extraction)
        rows = zip(table.case_ids.tolist(), faults_of(table), strict=True)
        for row, (case_id, faults) in enumerate(rows):
            if any(fault.denies_nodule for fault in faults):
                predictions.append(
                    Prediction(case_id, None, "", tuple(map(FaultWarning.of, faults)))
                )
                continue
            if case_id in scored.refused:
                predictions.append(Prediction(case_id, None, "", (scored.refused[case_id],)))
                continue
            score = float(scored.scores[row])
            is_high = score >= self.classifier.threshold
            withholding = [fault for fault in faults if fault.withholds(is_high)]
            warnings = (*objections[row], *map(FaultWarning.of, withholding))
            word = "" if warnings else self.words[is_high]
            cells = {name: str(column[row]) for name, column in shown.items()}
            because = reasons(names, contributions[row], inputs[row], typical, cells, in_hu)
            because += tuple(of_facts.get(row, ()))
            warnings += (scored.remarks[case_id],) if case_id in scored.remarks else ()
            warnings += tuple(FILLED.format(name) for name in missing.get(row, ()))
            predictions.append(Prediction(case_id, score, word, warnings, because if word else ()))
        return predictions

    def save(self, path: Path) -> None:
        content = vars(self) | {
            "classifier": {"family": self.classifier.family, **self.classifier.to_dict()},
            "harmonizer": self.harmonizer and self.harmonizer.to_dict(),
            "range": self.range.to_dict(),
            "settings": self.settings.to_dict(),
            "clinical": [fact.to_dict() for fact in self.clinical],
        }
        write_json(Path(path), as_document(KIND, FORMAT_VERSION, content), indent=None)

    @classmethod
    def load(cls, path: Path | str | None = None) -> "Model":
        """Read a model file or its folder, a ready model by its name, or the newest ready model."""
        if is_ready_model(path):
            return _ready_model(model_file(path))
        return read_document(model_file(path), KIND, FORMAT_VERSION, cls._parse)

    @classmethod
    def _parse(cls, stored: dict[str, Any]) -> Self:
        classifier = FAMILIES[stored["classifier"]["family"]].from_dict(stored["classifier"])
        harmonizer = None
        if stored["harmonizer"] is not None:
            harmonizer = Harmonizer.from_dict(stored["harmonizer"], "its harmonizer")
            fits = set(filter(is_feature_name, classifier.feature_names)) <= set(harmonizer.names)
            if not fits or harmonizer.reads_slices != classifier.reads_slices:
                raise ValueError("its harmonizer is for other features")
        settings = TrainingSettings.from_dict(stored["settings"])
        if (settings.harmonization is None) != (harmonizer is None):
            raise ValueError("its harmonizer does not match its settings")
        facts = tuple(map(Fact.from_dict, stored.get("clinical", ())))
        terms = {name for name in classifier.feature_names if is_term(name, settings.clinical)}
        if not terms <= {term for fact in facts for term in fact.terms}:
            raise ValueError("its clinical variables do not match its classifier")
        return cls(
            classifier,
            harmonizer,
            None if stored["extraction"] is None else dict(stored["extraction"].items()),
            TrainingRange.from_dict(stored["range"], len(classifier.feature_names)),
            settings,
            int(stored["nodules"]),
            int(stored["patients"]),
            str(stored["patients_digest"]),
            bool(stored["synthetic"]),
            facts,
        )


def is_ready_model(path: Path | str | None) -> bool:
    """A file or folder of the user's own comes before a ready model of the same name."""
    return path is None or (str(path) in READY_MODELS and not Path(path).exists())


def model_file(path: Path | str | None) -> Path:
    if path is None or is_ready_model(path):
        return READY_MODELS[str(path or READY_MODEL)]
    return Path(path) / "model.json" if Path(path).is_dir() else Path(path)


def as_new_cases(harmonizer: Harmonizer | None, table: FeatureTable) -> Harmonized:
    """What a classifier reads of raw rows. The label is taken away, so nothing can read it."""
    table = table.without_columns("label")
    return harmonizer.apply(table) if harmonizer else Harmonized(table, {})


def _as_table(table: "FeatureTable | DataFrame") -> FeatureTable:
    if isinstance(table, FeatureTable):
        return table
    from nodulekit.harmonization.frames import table_of_cases  # Slicer has no pandas.

    return table_of_cases(table)


def digest_of(patient_ids: Iterable[str]) -> str:
    return hashlib.sha256(json.dumps(sorted(set(patient_ids))).encode()).hexdigest()


@functools.cache
def _ready_model(file: Path) -> Model:
    return Model.load(file)
