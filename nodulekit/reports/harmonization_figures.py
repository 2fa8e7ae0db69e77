"""Pictures of how features depend on protocols."""

import itertools
import math
import textwrap
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.colors import BoundaryNorm, ListedColormap

from nodulekit.features.names import feature_class
from nodulekit.features.table import FeatureTable, Texts
from nodulekit.harmonization.dependence import ALPHA, Dependence
from nodulekit.harmonization.groups import EVERYONE
from nodulekit.harmonization.protocols import in_reading_order
from nodulekit.reports.figures import BLUE, GREY, PAGE_INCHES, VERMILION, drawing, embed, literal

P_BOUNDS = (0, 0.001, 0.01, math.nextafter(ALPHA, 1), 1.001)
P_COLOURS = ("#7F2704", VERMILION, "#FDBE85", "#DCEAF4")
P_WORDS = ("under 0.001", "to 0.01", "to 0.05", "over 0.05")
MAX_PROTOCOLS_DRAWN = 10
MAX_TESTS_DRAWN = 24


def p_value_map(panels: Mapping[str, Dependence]) -> str:
    """A band for each state of the data: a row a test, a column a feature."""
    rows = [min(max(each.p_values[..., 0].size, 2), MAX_TESTS_DRAWN) for each in panels.values()]
    height = 0.9 + sum(0.4 + 0.16 * count for count in rows)
    colours = ListedColormap(P_COLOURS).with_extremes(bad="white")
    options: dict[str, Any] = {"squeeze": False, "sharex": True, "height_ratios": rows}
    with drawing(height, PAGE_INCHES, len(panels), **options) as axes:
        for plot, (title, dependence) in zip(axes[:, 0], panels.items(), strict=True):
            tests = list(itertools.product(dependence.groups, dependence.columns))[:MAX_TESTS_DRAWN]
            image = plot.imshow(
                dependence.p_values.reshape(-1, len(dependence.names))[: len(tests)],
                cmap=colours,
                norm=BoundaryNorm(P_BOUNDS, len(P_COLOURS)),
                aspect="auto",
                interpolation="nearest",
            )
            labels = [name if group == EVERYONE else f"{group}: {name}" for group, name in tests]
            plot.set_yticks(range(len(tests)), [literal(each[:40]) for each in labels])
            plot.set_title(title, loc="left")
            plot.tick_params(length=0)
        middles, names, edges = _class_spans(dependence.names)
        plot.set_xticks(middles, names)
        for plot in axes[:, 0]:
            plot.vlines(edges, *plot.get_ylim(), color="white", linewidth=1.5)
        bar = plot.figure.colorbar(
            image, ax=axes, location="bottom", aspect=45, shrink=0.7, pad=0.02
        )
        bar.set_ticks([sum(pair) / 2 for pair in itertools.pairwise(P_BOUNDS)], labels=P_WORDS)
        bar.ax.tick_params(length=0, which="both")
        return embed(plot.figure)


def distributions(
    raw: FeatureTable, harmonized: FeatureTable, shown: Mapping[str, tuple[str, Texts]]
) -> str:
    """For each batch column, given (feature, each row's protocol): boxes before and after."""
    across = min(len(shown), 2)
    down = math.ceil(len(shown) / across)
    with drawing(2.3 * down + 0.3, PAGE_INCHES / 2 * across, down, across, squeeze=False) as axes:
        for plot in axes.flat[len(shown) :]:
            plot.set_visible(False)
        for plot, (column, (feature, protocols)) in zip(axes.flat, shown.items(), strict=False):
            common = Counter(protocols[protocols != ""].tolist()).most_common(MAX_PROTOCOLS_DRAWN)
            names = in_reading_order(name for name, _ in common)
            boxes = []
            for table, colour, offset in ((raw, GREY, -0.18), (harmonized, BLUE, 0.18)):
                values = table.numbers(feature)
                samples = [values[(protocols == name) & ~np.isnan(values)] for name in names]
                drawn = plot.boxplot(
                    samples,
                    positions=np.arange(len(names)) + offset,
                    widths=0.3,
                    showfliers=False,
                    patch_artist=True,
                    manage_ticks=False,
                    boxprops={"facecolor": colour, "edgecolor": colour},
                    medianprops={"color": "white"},
                )
                boxes.append(drawn["boxes"][0])
            labels = ["\n".join(textwrap.wrap(name, 12, max_lines=3)) for name in names]
            crowded = {"rotation": 45, "ha": "right"} if len(names) > 5 else {}
            plot.set_xticks(range(len(names)), list(map(literal, labels)), **crowded)
            title = f"{feature.removeprefix('original_')[:40]} by {column[:20]}"
            plot.set_title(literal(title))
        plot.figure.legend(boxes, ("before", "after"), loc="outside lower center", ncols=2)
        return embed(plot.figure)


def _class_spans(names: tuple[str, ...]) -> tuple[list[float], list[str], list[float]]:
    """Where each run of one feature class has its middle, its name, and the borders between."""
    runs = [(kind, len(list(run))) for kind, run in itertools.groupby(names, feature_class)]
    ends = np.cumsum([length for _, length in runs]) - 0.5
    wide = [
        (end - length / 2, kind or "other")
        for (kind, length), end in zip(runs, ends.tolist(), strict=True)
        if length > len(names) / 25
    ]
    return (
        [middle for middle, _ in wide],
        [kind for _, kind in wide],
        ends[:-1].tolist() if wide else [],
    )
