"""`compare`, on results of our own and on other tools' tables."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import nodulekit
from nodulekit.cli.main import main
from nodulekit.cohort.tables.naming import UNNAMED, Naming
from nodulekit.errors import InputError
from nodulekit.evaluation.comparison import Scores, compare_scores
from nodulekit.screening.calculators import brock, mayo
from nodulekit.screening.description import Description, PatientFacts
from nodulekit.workflows.same_cases import same_cases
from Testing.models.tables import risk_table, saved

COUNT = 60
FACTS = {"sex": "F", "smoking": "former", "family_history": "no", "emphysema": "yes"}
FACTS |= {"prior_cancer": "no", "nodule_type": "solid", "margin": "smooth", "lobe": "RUL"}


@pytest.fixture
def cases():
    random, malignant = np.random.default_rng(0), np.arange(COUNT) % 3 == 0
    return pd.DataFrame(
        {
            "case_id": [f"{number:03d}" for number in range(COUNT)],
            "patient_id": [f"P{number // 2}" for number in range(COUNT)],
            "label": np.where(malignant, "malignant", "benign"),
            "score": random.normal(2 * malignant),
            "other": random.normal(malignant * 1.0),
            "long_axis_mm": np.exp(random.normal(2 + malignant, 0.5)).round(1),
        }
    )


@pytest.fixture
def lined_up(tmp_path):
    def run(*frames, join=(), columns=(), naming=UNNAMED):
        paths = [tmp_path / f"{name}.csv" for name in "abcde"[: len(frames) + len(join)]]
        for frame, path in zip((*frames, *join), paths, strict=True):
            frame.to_csv(path, index=False)
        return same_cases(paths[: len(frames)], (), paths[len(frames) :], columns, naming)

    return run


def test_scores_are_paired_by_id_and_agree_with_scikit_learn(cases, tmp_path):
    cases.to_csv(tmp_path / "ours.csv", index=False)
    theirs = cases[5:].rename(columns={"case_id": "ID", "other": "Probability"})[::-1]
    theirs[["ID", "Probability"]].to_csv(tmp_path / "A&B $.csv", index=False, sep=";", decimal=",")
    results = [str(tmp_path / name) for name in ("ours.csv", "A&B $.csv")]
    out = tmp_path / "out"
    assert main(["compare", *results, "--out", str(out)]) == 0

    shared = cases[5:]
    truth, columns = shared.label == "malignant", ("score", "other", "long_axis_mm")
    expected = [roc_auc_score(truth, shared[name]) for name in columns]
    assert pd.read_csv(out / "auc.csv").auc.tolist() == pytest.approx(expected)
    first = pd.read_csv(out / "differences.csv").iloc[0]
    assert first.difference == pytest.approx(expected[0] - expected[1])
    rows, random = list(shared.reset_index().groupby("patient_id").indices.values()), np.random
    beats = [shared[name].to_numpy()[:, None] > shared[name].to_numpy() for name in columns[:2]]
    gain, draws = beats[0] * 1.0 - beats[1], []
    for picked in random.default_rng(1).integers(len(rows), size=(2000, len(rows))):
        drawn = np.concatenate([rows[each] for each in picked])
        side = truth.to_numpy()[drawn]
        draws.append(gain[np.ix_(drawn[side], drawn[~side])].mean())
    assert [first.low, first.high] == pytest.approx(np.quantile(draws, [0.025, 0.975]), abs=0.02)
    assert len(pd.read_csv(out / "left_out.csv")) == 5
    page = (out / "report.html").read_text("utf-8")
    assert "5 with no score from A&amp;B $" in page
    assert str(tmp_path) not in page
    assert set(pd.read_csv(out / "figures" / "roc.csv").result) == {"ours", "A&B $", "Size alone"}


def test_labels_that_differ_are_refused_until_a_joined_table_settles_them(cases, lined_up):
    other = cases.assign(label=["benign", *cases.label[1:]])
    with pytest.raises(InputError, match=r"1 nodules different labels \(000\)"):
        lined_up(cases, other)
    found = lined_up(other, cases, join=[cases[["case_id", "label"]]])
    assert found.table.labels[0] == 1
    assert any("label replaced" in note for note in found.notes)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda rows: rows.assign(case_id="x" + rows.case_id), "no case id is in every result"),
        (lambda rows: rows.assign(case_id=[*rows.case_id[:-1], "59"]), "spell ids differently"),
        (lambda rows: rows[["score", "label"]], "no column case_id"),
        (lambda rows: rows.drop(columns="score"), "`score_column=`"),
        (lambda rows: pd.concat([rows, rows[:1]]), "000"),
        (lambda rows: rows[rows.label == "benign"], "both benign and malignant"),
    ],
)
def test_a_table_that_cannot_be_paired_is_refused(cases, lined_up, spoil, cause):
    with pytest.raises(InputError, match=cause):
        lined_up(cases, spoil(cases))


def test_a_tools_own_names_apply_only_to_the_table_that_has_them(cases, lined_up):
    theirs = cases[["score", "other"]].assign(Lesion=cases.case_id, Dx=cases.label.str[0])
    theirs["stage"] = "IA"
    naming = Naming(id_column="lesion", label_column="dx", positive_label=("m",))
    found = lined_up(cases.drop(columns="other"), theirs, columns=["score", "other"], naming=naming)
    assert [each.name for each in found.scores[:3]] == ["a", "b (score)", "b (other)"]
    assert found.scores[2].values == pytest.approx(cases.other)


def test_brock_and_mayo_are_baselines_on_the_nodules_that_they_cover(cases, lined_up):
    assert any("Mayo needs" in note for note in lined_up(cases).notes)
    patients = pd.DataFrame({"patient_id": cases.patient_id.unique(), "age": range(50, 80)})
    found = lined_up(cases, join=[patients, cases[["case_id"]].assign(nodule_count=1, **FACTS)])
    nodule = Description.from_cells({**FACTS, **cases.iloc[4], "nodule_count": 1})
    facts = PatientFacts.from_cells({**FACTS, "age": 52})
    risks = [each.values[4] for each in found.scores[2:]]
    assert risks == pytest.approx([brock(nodule, facts).value, mayo(nodule, facts).value])
    comparison = compare_scores(found.table.labels, found.table.patient_ids, found.scores, 0)
    covered = cases[cases.long_axis_mm.between(4, 30)]
    assert [pair.nodules for pair in comparison.pairs] == [COUNT, COUNT, len(covered)]
    expected = roc_auc_score(covered.label == "malignant", covered.score)
    assert comparison.pairs[2].first_auc == pytest.approx(expected)


def test_noise_is_at_chance_and_differs_from_other_noise_in_one_of_twenty():
    random, aucs, differs = np.random.default_rng(0), [], []
    for _ in range(60):
        # A patient's three nodules are nearly alike, which tempts an interval to be too narrow.
        labels, patients = (np.repeat(each, 3) for each in (np.arange(30) % 2, np.arange(30)))
        noise = np.repeat(random.normal(size=(2, 30)), 3, axis=1) + random.normal(0, 0.1, (2, 90))
        scores = [Scores(name, each, "") for name, each in zip("ab", noise, strict=True)]
        [pair] = compare_scores(labels, patients, scores, 0).pairs
        aucs.append(pair.first_auc)
        differs.append(not pair.difference.low < 0 < pair.difference.high)
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.04)
    assert np.mean(differs) < 0.13


@pytest.mark.usefixtures("undrawn_figures")
def test_trainings_and_predictions_bring_their_labels_baselines_and_cautions(tmp_path):
    rows = pd.read_csv(saved(risk_table(COUNT, 3), tmp_path / "rows.csv"))
    rows = rows.assign(long_axis_mm=np.linspace(5, 25, COUNT), age=60, nodule_count=1, **FACTS)
    rows["site"] = np.repeat(["A", "B"], [40, 20])
    training = nodulekit.train(rows, test_where={"site": "B"}, folds=2, jobs=1)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        again = nodulekit.predict(rows, training.model)
        found = nodulekit.compare({"held out": training, "again": again})
        assert not [each for each in said if "trained on" in str(each.message)]
        nodulekit.compare({"again": again})
    assert any("again scored patients that it was trained on" in str(each.message) for each in said)
    assert found.second.tolist()[:4] == ["again", "Size alone", "Brock", "Mayo"]
    assert (found.nodules[0], found.difference[0]) == (20, 0)
    assert found.first_auc[0] == pytest.approx(training.figures.value[0])
