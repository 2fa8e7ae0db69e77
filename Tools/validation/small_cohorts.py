"""The default model against size alone, over repeated draws of small cohorts.

    python -m Tools.validation.small_cohorts TABLE [--join LABELS]

TABLE is a study or feature table of the LIDC nodules. Each model is tested on all the patients who
were not drawn. Besides the table's labels, two outcomes are made up: one that only size predicts,
and one that size does not predict at all.
"""

import argparse

import numpy as np
from scipy import special, stats

from nodulekit.cohort.feature_tables import TableSource, read_feature_table
from nodulekit.evaluation.metrics import Confusion, auc
from nodulekit.evaluation.outcomes import outcomes_of
from nodulekit.features.table import LABELS
from nodulekit.models.fitting import fit_models
from nodulekit.models.settings import TrainingSettings
from nodulekit.models.training_range import sizes_mm

# The number of nodules, and how many of them are malignant.
COHORTS = ((20, 10), (40, 20), (80, 40), (60, 3), (160, 8))
OTHER_CAUSES = ("nodule_steady_roundness", "original_firstorder_Median")
HEADINGS = (
    *("outcome", "nodules", "malignant", "size alone", "model minus size (SE)"),
    *("sensitivity", "specificity", "balanced: sensitivity", "specificity"),
)


def outcomes(table, random):
    def normal_scores(values):
        return stats.norm.ppf(stats.rankdata(np.nan_to_num(values)) / (len(values) + 1))

    size = normal_scores(sizes_mm(table))
    other = normal_scores(table.numbers(next(n for n in OTHER_CAUSES if n in table.names)))
    other -= size * (other @ size) / (size @ size)
    yield "the labels", table.labels
    for name, log_odds in (("size only", 2 * size), ("not size", 3 * other / other.std())):
        yield name, (random.random(len(table)) < special.expit(log_odds)).astype(int)


def one_draw(table, count, malignant, settings, random):
    drawn = np.concatenate(
        [
            random.choice(np.flatnonzero(table.labels == label), size, replace=False)
            for label, size in enumerate((count - malignant, malignant))
        ]
    )
    model = fit_models([table.rows(drawn)], settings)[0].model
    others = table.rows(~np.isin(table.patient_ids, table.patient_ids[drawn]))
    said = outcomes_of(model, others).scored()
    labels = said.table.labels
    size_auc = auc(labels, sizes_mm(said.table))
    points = (Confusion.of(labels, each) for each in (said.positive, said.balanced_positive))
    rates = [rate for point in points for rate in (point.sensitivity, point.specificity)]
    return size_auc, auc(labels, said.scores) - size_auc, *rates


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("--join")
    parser.add_argument("--model", default="kernel")
    parser.add_argument("--draws", type=int, default=50)
    options = parser.parse_args()
    table = read_feature_table(TableSource(options.table, options.join))
    settings, random = TrainingSettings(options.model), np.random.default_rng(1)
    print("|", " | ".join(HEADINGS), "|\n" + "|---" * len(HEADINGS) + "|")
    for name, labels in outcomes(table, random):
        known = table.with_columns({"label": np.array(LABELS)[labels]}).rows(labels >= 0)
        for cohort in COHORTS:
            draws = np.array(
                [one_draw(known, *cohort, settings, random) for _ in range(options.draws)]
            )
            size_auc, lead, *rates = draws.mean(axis=0)
            error = stats.sem(draws[:, 1])
            cells = [name, *cohort, f"{size_auc:.3f}", f"{lead:+.3f} ({error:.3f})"]
            print("|", *(f"{cell} |" for cell in (*cells, *np.round(rates, 2))), flush=True)


if __name__ == "__main__":
    main()
