"""Every release must give these scores, from models with a robust harmonizer of simulated rows."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from nodulekit.features.table import FeatureTable
from nodulekit.models.model import Model

FOLDER = Path(__file__).with_name("model-v2")


@pytest.mark.parametrize("family", ["kernel", "lasso-svm"])
def test_the_second_model_format_still_harmonizes_and_gives_its_scores(family):
    model = Model.load(FOLDER / f"{family}.json")
    cases = json.loads((FOLDER / "cases.json").read_text("utf-8"))
    table = FeatureTable(cases["columns"], tuple(cases["names"]), np.array(cases["raw"]))
    expected = pytest.approx(cases["scores"][family], abs=1e-9)
    assert [each.score for each in model.predict(table)] == expected
    assert replace(model, harmonizer=None).score(table).scores.tolist() != expected


@pytest.mark.parametrize("family", ["kernel", "logistic"])
def test_a_model_with_clinical_variables_still_reads_them_and_gives_its_scores(family):
    model = Model.load(FOLDER / f"clinical-{family}.json")
    cases = json.loads((FOLDER / "clinical-cases.json").read_text("utf-8"))
    table = FeatureTable(cases["columns"], tuple(cases["names"]), np.array(cases["raw"]))
    assert model.score(table).scores.tolist() == pytest.approx(cases["scores"][family], abs=1e-9)
