"""A trained network classifies each axial slice, and the slices vote. Needs numpy alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, final

import numpy as np
from numpy.typing import NDArray

from nodulekit.errors import InputError
from nodulekit.features.table import FeatureTable, SliceTable
from nodulekit.imaging.volume import Floats
from nodulekit.models.classifier import Classifier, nodule_means, stored_numbers
from nodulekit.models.network.settings import CLASSES

if TYPE_CHECKING:
    from nodulekit.models.settings import TrainingSettings

Layer = tuple[Floats, Floats]
"""Weights (outputs by inputs, as torch has them) and biases."""

# The paper calls a tie malignant, for a slice and for the vote.
MAJORITY = 0.5
# Two different shares of up to 2,000 slices each lie further apart than this.
TIE_BREAK = 1e-7


@final
@dataclass(frozen=True, eq=False)
class NetworkClassifier(Classifier):
    family, title, settings_field = "ffn", "slice network", "network"
    reads_slices, libraries = True, ("torch",)
    fits_at_once, seconds_a_row = 8, 0.002
    threshold = MAJORITY

    feature_names: tuple[str, ...]
    mean: Floats
    scale: Floats
    layers: tuple[Layer, ...]

    @classmethod
    def fit(cls, tables: Sequence[FeatureTable], settings: "TrainingSettings") -> list[Self]:
        from nodulekit.models.network.fitting import fit_networks

        return fit_networks(tables, settings.network, settings.seed, settings.features)

    def slice_probabilities(self, table: FeatureTable) -> Floats:
        """One for each row of `table.slices`; NaN for a slice that lacks a feature."""
        return probabilities(self.layers, self._standardized(table))

    def slice_shares(self, table: FeatureTable) -> Floats:
        return malignant_share(self.slice_probabilities(table), slices_of(table).owner, len(table))

    def scores(self, table: FeatureTable) -> Floats:
        """The share of slices called malignant, with ties broken by their mean probability."""
        return vote(self.slice_probabilities(table), slices_of(table).owner, len(table))

    def contributions(self, table: FeatureTable) -> Floats:
        """How far the mean slice probability falls when a feature is set to its training mean."""
        inputs = self._standardized(table)
        actual = probabilities(self.layers, inputs)
        drops = [
            actual - probabilities(self.layers, inputs * others)
            for others in 1 - np.eye(len(self.feature_names))
        ]
        owner = slices_of(table).owner
        return np.column_stack([nodule_means(drop, owner, len(table)) for drop in drops])

    def typical(self, medians: Floats) -> Floats:
        return self.mean

    def describe(self, settings: "TrainingSettings") -> str:
        return (
            f"A feed-forward network classified each axial slice from {len(self.feature_names)} "
            f"standardized features: {settings.network.describe()}, on the full batch, with cross "
            "entropy weighted by inverse class frequency. The score is the share of slices called "
            "malignant, with a threshold of one half."
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "feature_names": list(self.feature_names),
            "mean": self.mean.tolist(),
            "scale": self.scale.tolist(),
            "layers": [
                {"weights": weights.tolist(), "biases": biases.tolist()}
                for weights, biases in self.layers
            ],
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        names = tuple(map(str, stored["feature_names"]))
        layers, inputs = [], len(names)
        for position, layer in enumerate(stored["layers"], start=1):
            outputs = CLASSES if position == len(stored["layers"]) else len(layer["biases"])
            weights = stored_numbers(layer, "weights", outputs, inputs)
            layers.append((weights, stored_numbers(layer, "biases", outputs)))
            inputs = outputs
        if not (layers and names):
            raise InputError("its network has no layers or no inputs")
        return cls(
            names,
            stored_numbers(stored, "mean", len(names)),
            stored_numbers(stored, "scale", len(names), positive=True),
            tuple(layers),
        )

    def _standardized(self, table: FeatureTable) -> Floats:
        return (slices_of(table).matrix(self.feature_names) - self.mean) / self.scale


def slices_of(table: FeatureTable) -> SliceTable:
    if table.slices is None:
        raise InputError(
            f"{table.source} has no features by slice, which the network reads; give a study "
            "folder made by extract (it holds slices.csv), or choose another model"
        )
    return table.slices


def probabilities(layers: Sequence[Layer], inputs: Floats) -> Floats:
    """The softmax's malignant output for each row of standardized inputs."""
    values = inputs
    for weights, biases in layers[:-1]:
        values = np.maximum(values @ weights.T + biases, 0)
    weights, biases = layers[-1]
    benign, malignant = (values @ weights.T + biases).T
    return (1 + np.tanh((malignant - benign) / 2)) / 2


def malignant_share(slice_probabilities: Floats, owner: NDArray[np.int64], nodules: int) -> Floats:
    return nodule_means(np.heaviside(slice_probabilities - MAJORITY, 1), owner, nodules)


def vote(slice_probabilities: Floats, owner: NDArray[np.int64], nodules: int) -> Floats:
    """Scores from 0 to 1, at or above a half exactly when half of the slices are malignant."""
    share = malignant_share(slice_probabilities, owner, nodules)
    mean_probability = nodule_means(slice_probabilities, owner, nodules)
    return share + TIE_BREAK * (mean_probability - (share == 1))
