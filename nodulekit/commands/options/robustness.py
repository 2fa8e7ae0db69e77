"""The options that keep only the features which can be measured again."""

from pathlib import Path

from nodulekit.commands.options.reading import Option, grouped

STABLE_FEATURES = grouped(
    "robust features",
    Option("min_icc", float, "X", "use only features with at least this ICC, such as 0.8"),
    Option(
        "repeats",
        Path,
        "STUDY",
        "for the ICC: readers' studies, or a folder from robustness "
        "(default: perturb the training nodules)",
        count="+",
    ),
)
