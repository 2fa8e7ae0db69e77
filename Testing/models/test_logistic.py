import csv
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from nodulekit.evaluation.metrics import auc
from nodulekit.evaluation.odds_ratios import odds_ratios
from nodulekit.features.table import LABELS
from nodulekit.models.fitting import fit_models
from nodulekit.models.model import Model
from nodulekit.models.penalized import fit_lasso, fit_logistic
from nodulekit.models.settings import TrainingSettings
from nodulekit.reports.nomogram import Nomogram, write_nomogram
from Testing.models.tables import clinical_table, risk_table

SETTINGS = TrainingSettings("logistic", clinical=("age", "sex", "smoking"))


@pytest.fixture(scope="module")
def table():
    return clinical_table(300).with_columns({"patient_id": (np.arange(300) // 2).astype(str)})


@pytest.fixture(scope="module")
def model(table):
    return fit_models([table], SETTINGS)[0].model


def rows_of(model, table):
    return model.score(table).table.with_columns({"label": table.column("label")})


@pytest.mark.parametrize("lasso", [0, 2, 15])
def test_the_weights_are_scikit_learns_elastic_net(lasso):
    random = np.random.default_rng(lasso)
    values = random.normal(size=(150, 25)) + random.normal(size=(150, 1))
    labels = (random.random(150) < expit(values[:, 0] - values[:, 1] + 0.5)).astype(int)
    columns, ridges = np.column_stack([np.ones(150), values]), np.r_[0, np.ones(25)]
    ours = fit_lasso(columns, labels, ridges, 1, lasso, np.zeros(26))
    theirs = LogisticRegression(
        l1_ratio=lasso / (lasso + 1), solver="saga", tol=1e-9, max_iter=9999
    )
    theirs.fit(values, labels, np.full(150, 1 / (lasso + 1)))
    np.testing.assert_allclose(ours, np.r_[theirs.intercept_, theirs.coef_[0]], atol=1e-5)
    assert (ours[1:] == 0).tolist() == (theirs.coef_[0] == 0).tolist()


def test_a_prior_holds_without_data_and_a_bounded_weight_stops_at_zero():
    columns, labels = np.array([[0, -1.0], [0, 1.0]]), np.array([1, 0])
    assert fit_logistic(columns, labels, 1, centres=[2, 0], bounded=1).tolist() == [2, 0]


def test_it_finds_the_one_feature_among_a_thousand_and_is_calibrated():
    fitted = fit_models([risk_table(200, 1000)], TrainingSettings("logistic"))[0].model.classifier
    coefficients, fresh = fitted.lasso_coefficients(), risk_table(500, 1000, seed=9)
    assert max(coefficients, key=coefficients.get) == "original_glcm_Feature0"
    scores, risks = fitted.scores(fresh), fresh.numbers("risk")
    assert auc(fresh.labels, scores) > auc(fresh.labels, risks) - 0.03
    assert scores.mean() == pytest.approx(risks.mean(), abs=0.05)


def test_a_saved_model_gives_the_same_predictions(model, table, tmp_path):
    model.save(tmp_path / "model.json")
    assert Model.load(tmp_path).predict(table) == model.predict(table)


def test_clinical_variables_do_not_stand_in_for_a_missing_image(table):
    table = table.with_features(table.names[:1])
    model = fit_models([table], SETTINGS)[0].model
    assert np.isnan(model.score(replace(table, values=table.values * np.nan)).scores).all()


def test_an_odds_ratio_is_what_that_change_does_to_the_score(model, table):
    ratios = odds_ratios(model.classifier.terms, model.clinical, rows_of(model, table))
    by_name = {each.name: each for each in ratios}
    cells = {
        "age": np.array(["60", "61", "60"]),
        "smoking": np.array(["never", "never", "current"]),
    }
    log_odds = logit(model.score(table.rows([0, 0, 0]).with_columns(cells)).scores)
    assert by_name["age"].in_model == pytest.approx(np.exp(log_odds[1] - log_odds[0]))
    assert by_name["smoking=current"].in_model == pytest.approx(np.exp(log_odds[2] - log_odds[0]))
    assert by_name["smoking=current"].per == "against never"


@pytest.mark.parametrize(("factor", "per"), [(1e-5, "0.0001"), (1000, "10000")])
def test_a_very_small_or_large_unit_gets_a_readable_odds_ratio(model, table, factor, per):
    per_year = odds_ratios(model.classifier.terms, model.clinical, rows_of(model, table))[0]
    table = table.with_columns({"marker": (table.numbers("age") * factor).astype(str)})
    settings = TrainingSettings("logistic", clinical=("marker", "sex", "smoking"))
    other = fit_models([table], settings)[0].model
    ratio = odds_ratios(other.classifier.terms, other.clinical, rows_of(other, table))[0]
    assert ratio.per == f"per {per} units"
    assert ratio.in_model == pytest.approx(per_year.in_model**10)
    assert ratio.refitted.low == pytest.approx(per_year.refitted.low**10)


def test_the_intervals_are_those_of_statsmodels(table):
    """From Logit(label, [1, age, male, former, current]).fit(cov_type="cluster") in 0.15."""
    model = fit_models([table.with_features([])], SETTINGS)[0].model
    ratios = odds_ratios(model.classifier.terms, model.clinical, rows_of(model, table))
    expected = [
        [1.107357, 1.070131, 1.145879],
        [1.004368, 0.620655, 1.625306],
        [2.88826, 1.557174, 5.35717],
        [4.626847, 2.291049, 9.344064],
    ]
    np.testing.assert_allclose([[*vars(r.refitted).values()] for r in ratios], expected, rtol=1e-5)


def test_separated_classes_give_a_finite_model_and_no_interval(table):
    table = table.with_columns({"label": np.array(LABELS)[(table.numbers("age") > 62) * 1]})
    model = fit_models([table], SETTINGS)[0].model
    ratios = odds_ratios(model.classifier.terms, model.clinical, rows_of(model, table))
    assert all(each.refitted is None and np.isfinite(each.in_model) for each in ratios)


def test_the_nomograms_points_give_the_models_score(model, table, tmp_path):
    """It is read from its CSV file, as a reader would read the picture."""
    nomogram = Nomogram.of(*model.classifier.log_odds(), model.clinical, rows_of(model, table))
    write_nomogram(tmp_path / "nomogram", nomogram)
    lines = {}
    with (tmp_path / "nomogram.csv").open(encoding="utf-8-sig") as file:
        for row in csv.DictReader(file):
            lines.setdefault((row["variable"], row["scale"]), {})[row["value"]] = float(
                row["points"]
            )
    scores = lines.pop(("score", "logit"))
    assert {scale for _, scale in lines} == {"linear", "log", "category"}
    words = {"F": "female", "M": "male", "ex-smoker": "former"}
    table = table.with_columns({"age": np.where(np.arange(300) % 9, table.column("age"), "")})
    totals = np.zeros(len(table))
    for (name, scale), points in lines.items():
        unknown = points.pop("unknown")
        if scale == "category":
            totals += [points[words.get(cell, cell.lower())] for cell in table.column(name)]
        else:
            along = np.log if scale == "log" else np.asarray
            ticks = along(list(map(float, points)))
            read = np.interp(along(table.numbers(name)), ticks, list(points.values()))
            totals += np.where(np.isnan(read), unknown, read)
    assert max(max(points.values()) for points in lines.values()) == pytest.approx(100)
    log_odds = logit(list(map(float, scores)))
    read = expit(np.interp(totals, list(scores.values()), log_odds))
    np.testing.assert_allclose(read, model.score(table).scores.clip(0.001, 0.999), atol=1e-9)
