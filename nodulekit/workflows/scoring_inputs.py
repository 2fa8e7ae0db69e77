"""Read what is to be scored, and check that it fits the model."""

from dataclasses import replace
from pathlib import Path

from nodulekit.cohort.cases import Case, read_cases
from nodulekit.cohort.feature_tables import (
    TableSource,
    read_feature_table,
)
from nodulekit.cohort.joined_cases import read_joined_cases
from nodulekit.cohort.tables.harmonized import table_to_score
from nodulekit.errors import InputError
from nodulekit.features.names import feature_class, is_anchored_feature
from nodulekit.features.table import FeatureTable
from nodulekit.models.model import Model
from nodulekit.settings import departures, differences


def listed_cases(source: TableSource) -> list[Case]:
    if len(source.paths) > 1 or source.where or source.features:
        raise InputError(
            f"{source.paths[0]} is a case list, which is scored whole and alone. To filter or "
            "combine, run extract first and score the study."
        )
    if source.join:
        return read_joined_cases(Path(source.paths[0]), Path(source.join), source.naming)
    return read_cases(Path(source.paths[0]), source.naming)


def require_facts(model: Model, table: FeatureTable) -> None:
    asked = {fact.name for fact in (model.clinical if table.names else model.needed_facts)}
    if lacking := [name for name in model.lacking_facts(table) if name in asked]:
        raise InputError(
            f"the model also needs {', '.join(lacking)}, which {table.source} lacks; add those "
            "columns, or bring them from another file with `join=`"
        )


def features_to_score(source: TableSource | FeatureTable, model: Model) -> FeatureTable:
    """The table's values, refused if they were made otherwise than the model's."""
    batch = model.harmonizer.settings.batch if model.harmonizer else ()
    if isinstance(source, FeatureTable):
        table = table_to_score(source, [], batch)
    else:
        # Case ids in place of patients' would pass for patients that the model never saw.
        features = source.features or model.settings.features
        source = replace(source, features=features, rows_are_patients=False)
        table = table_to_score(read_feature_table(source), list(map(Path, source.paths)), batch)
    own = set(filter(is_anchored_feature, model.needed_features))
    if own and own.isdisjoint(table.names):
        raise InputError(
            f"{table.source} has none of the nodule_* features that this model reads, which "
            "nodulekit computes from scans. Give the case list or a study from extract, or train "
            "a model on such a table and name it with `model=`."
        )
    if table.extraction and model.extraction:
        parts = ["slices"] if model.classifier.reads_slices else ["features", "parameters"]
        expected = {part: model.extraction[part] for part in parts}
        if "features" in parts and set(model.needed_features) <= set(table.names):
            # A column's name says how it was filtered, and other filters do not change it.
            stated = expected["features"].items()
            expected["features"] = {k: v for k, v in stated if k not in ("filters", "log_sigma_mm")}
        changed = departures(table.extraction, expected)
        if "parameters" in parts and not changed:
            # A parameter file may also hold a setting that the model's file left out.
            changed = differences(table.extraction["parameters"], model.extraction["parameters"])
        if changed and _depends_on_settings(model):
            raise InputError(
                f"the features of {table.source} were not made as the model's were "
                f"({'; '.join(changed)}); give the case list, so that they are made again"
            )
    return table


def may_differ(table: FeatureTable, model: Model) -> bool:
    """Whether the features could have been made otherwise than the model's, unnoticed.

    Where neither says, both came from the user's own program, and there is nothing to compare.
    """
    return bool(model.extraction) != bool(table.extraction) and _depends_on_settings(model)


def _depends_on_settings(model: Model) -> bool:
    return any(map(feature_class, model.needed_features))
