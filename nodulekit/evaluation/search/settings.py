"""What a search tries, and how it judges."""

import itertools
import math
from dataclasses import dataclass, field, fields, replace

from nodulekit.errors import InputError
from nodulekit.evaluation.search.ranking import RANKINGS
from nodulekit.features.settings import SliceSettings
from nodulekit.models.network.settings import (
    ARCHITECTURES,
    INITIALIZERS,
    OPTIMIZERS,
    NetworkSettings,
)
from nodulekit.models.settings import TrainingSettings, training_preset
from nodulekit.settings import Settings, require_choice

# The paper's grid has 15,552.
MAX_SETTINGS = 200_000
MAX_VALUES_AN_AXIS = 256
MAX_BINNINGS = 32
MAX_OUTER_FOLDS = 10


@dataclass(frozen=True)
class Grid(Settings):
    """The values to try for each field of `NetworkSettings`. The defaults are the paper's."""

    architecture: tuple[int, ...] = ARCHITECTURES
    width: tuple[int, ...] = tuple(range(6, 18))
    embedding: tuple[str, ...] = ("none", "reproducibility", "t-test")
    initializer: tuple[str, ...] = INITIALIZERS
    optimizer: tuple[str, ...] = OPTIMIZERS
    learning_rate: tuple[float, ...] = (0.0001, 0.001, 0.01)
    epochs: tuple[int, ...] = (500, 1000, 1500)

    def __post_init__(self) -> None:
        for axis in fields(self):
            values = getattr(self, axis.name)
            if isinstance(values, str | int | float) or not len(values):
                raise InputError(f"the grid's {axis.name} must be a list of at least one value")
            if len(values) > MAX_VALUES_AN_AXIS:
                raise InputError(
                    f"the grid's {axis.name} has {len(values):,} values, and the limit is "
                    f"{MAX_VALUES_AN_AXIS}; give fewer"
                )
        _require_within_limit(self.size)
        # One order, so that the same grid breaks ties alike however it was typed.
        for axis in fields(self):
            object.__setattr__(self, axis.name, tuple(sorted(set(getattr(self, axis.name)))))
        for architecture, width in itertools.product(self.architecture, self.width):
            NetworkSettings(architecture, width)
        for axis in fields(self)[2:]:
            for value in getattr(self, axis.name):
                NetworkSettings(**{axis.name: value})

    @property
    def size(self) -> int:
        return math.prod(len(getattr(self, axis.name)) for axis in fields(self))

    def runs(self, device: str) -> list[NetworkSettings]:
        """Every combination at the most epochs; the other epoch counts are its checkpoints."""
        longest = replace(self, epochs=self.epochs[-1:]).to_dict()
        return [
            NetworkSettings(**dict(zip(longest, values, strict=True)), device=device)
            for values in itertools.product(*longest.values())
        ]


@dataclass(frozen=True)
class SearchSettings(Settings):
    """
    binnings: the grey-level binnings to try with each point of the grid; by default the study's.
    training: the folds that choose the winner, harmonization, seed, and the network's device.
    exhaustive: run every setting in full, and drop none early.
    outer_folds: the folds that measure performance, each with a search of its own.
    test_where: conditions that pick a test set, which replaces the outer folds.
    rank_by: "auc", or "cascade", the paper's rule, which puts sensitivity first.
    """

    grid: Grid = field(default_factory=Grid)
    binnings: tuple[SliceSettings, ...] = ()
    training: TrainingSettings = field(default_factory=TrainingSettings)
    exhaustive: bool = False
    outer_folds: int = 5
    test_where: tuple[tuple[str, ...], ...] = ()
    rank_by: str = "auc"

    def __post_init__(self) -> None:
        object.__setattr__(self, "training", replace(self.training, model="ffn"))
        object.__setattr__(self, "binnings", tuple(dict.fromkeys(self.binnings)))
        _require_within_limit(self.size)
        require_choice("the ranking", self.rank_by, tuple(RANKINGS))
        if self.outer_folds < 2:
            raise InputError(f"`outer_folds=` cannot be {self.outer_folds}; give 2 or more")
        if len(self.binnings) > MAX_BINNINGS or self.outer_folds > MAX_OUTER_FOLDS:
            raise InputError(
                f"a search takes at most {MAX_BINNINGS} binnings and {MAX_OUTER_FOLDS} outer "
                "folds; give fewer"
            )

    @property
    def size(self) -> int:
        return self.grid.size * max(len(self.binnings), 1)


def search_preset(name: str | None) -> SearchSettings:
    """The screening paper's search, or with None the recommended one."""
    require_choice("the preset of a search", name, (None, "screening-paper"))
    if name is None:
        return SearchSettings()
    return SearchSettings(training=training_preset(name), exhaustive=True, rank_by="cascade")


def _require_within_limit(settings: int) -> None:
    if settings > MAX_SETTINGS:
        raise InputError(
            f"the grid has {settings:,} settings, and the limit is {MAX_SETTINGS:,}; "
            "give fewer values, or split it into several searches"
        )
