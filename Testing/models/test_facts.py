import json
from dataclasses import replace

import numpy as np
import pytest

from nodulekit.cohort.clinical import with_clinical
from nodulekit.errors import InputError
from nodulekit.features.anchored_names import STEADY_DIAMETER
from nodulekit.features.table import FeatureTable
from nodulekit.harmonization.settings import HarmonizationSettings
from nodulekit.models.facts import Fact, with_terms
from nodulekit.models.fitting import fit_models
from nodulekit.models.model import Model
from nodulekit.models.settings import TrainingSettings
from Testing.models.tables import clinical_table

CLINICAL = ("age", "sex", "smoking")


def column(name, cells):
    ids = np.arange(len(cells)).astype(str)
    columns = {"case_id": ids, "patient_id": ids, name: np.array(cells)}
    return FeatureTable(columns, (), np.empty((len(cells), 0)))


def as_read(name, cells):
    table = column(name, cells * 3)
    fact = Fact.of(table, name)
    rows = fact.read(table)[0][: len(cells)]
    return ["" if np.isnan(row).any() else fact.shown(row) for row in rows]


@pytest.fixture(scope="module")
def model():
    return fit_models([clinical_table(120)], TrainingSettings(clinical=CLINICAL))[0].model


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        ("age", "62|61,5|070Y|55 years|n/a|?|", "62|61.5|70|55|||"),
        ("Gender", "F|female|M|Male |unknown", "female|female|male|male|"),
        ("sex", "1|2|1.0|NA", "1|2|1|"),
        ("sex", "F|M|other", "female|male|other"),
        ("smoking", "Never smoker|ex-smoker|Current|pipe", "never|former|current|pipe"),
        ("smoking", "0|1|2", "0|1|2"),
        ("smoking", "Y|n|yes|NO", "yes|no|yes|no"),
        ("COPD", "TRUE|false|1|0|-", "yes|no|yes|no|"),
        ("emphysema", "none|Mild|mild.|severe", "no|mild|mild|severe"),
        ("blood", "A+|A-|a+", "a+|a-|a+"),
        ("ecog", "0|1|2|3", "0|1|2|3"),
    ],
)
def test_cells_are_read_as_people_type_them(name, typed, meant):
    assert [each.rstrip(".") for each in as_read(name, typed.split("|"))] == meant.split("|")


def test_a_range_is_rounded_beyond_the_youngest_and_the_oldest():
    fact = Fact.of(column("age", ["76", "81", "92"]), "age")
    assert (fact.low, fact.high) == (75, 95)


def test_a_missing_value_takes_the_mean_of_the_rows_that_were_learned_from():
    fact = Fact.of(column("age", ["50", "70", ""]), "age")
    assert with_terms(column("Age", ["", "90"]), [fact]).values.tolist() == [[60], [90]]


@pytest.mark.parametrize(
    ("name", "cells", "said"),
    [
        ("age", ["60", "70", "65", "999"], "age cannot be '999' in case 3"),
        ("Age at scan", ["60", "70", "65", "999"], "Age at scan cannot be '999' in case 3"),
        ("pack_years", ["0", "40", "-99", "15"], "pack_years cannot be '-99' in case 2"),
        ("ecog", ["0", "1", "2", "99"], "ecog cannot be '99' in case 3"),
        ("cea", ["1.5", "2", "7", "<0.5"], "cea cannot be '<0.5' in case 3"),
        ("who", ["Ann Lee", "Bo Ek", "Cy Oh", "Di Wu"], "at least two categories"),
        ("number", ["4411872", "4411990", "5120034"], "looks like an identifier"),
        ("Hospital no.", ["441187", "129900", "512003"], "looks like an identifier"),
        ("chart", ["100231", "100232", "100417"], "looks like an identifier"),
        ("seen", ["19870102", "20041130", "20210719"], "looks like an identifier"),
        ("chart", ["004411", "001299", "051200"], "looks like an identifier"),
        ("record_id", ["1", "2", "3"], "looks like an identifier"),
        ("weight", [f"{60 + row % 20} kg" for row in range(60)], "without their unit"),
        ("sex", ["F", "f", "female"], "at least two categories"),
        ("age", ["", "", ""], "fill it in"),
    ],
)
def test_a_column_that_cannot_be_learned_is_refused_by_name(name, cells, said):
    with pytest.raises(InputError, match=said):
        with_clinical(column(name, cells), [name])


@pytest.mark.parametrize(
    "counts",
    [
        ["151000", "243000", "412000"],
        ["151234", "243917", "412006"],
        ["4500000", "5120000"],
    ],
)
def test_a_large_count_is_a_number_and_no_identifier(counts):
    table, names, _ = with_clinical(column("cells", counts), ["cells"])
    assert set(Fact.of(table, names[0]).read(table)[0][:, 0]) == set(map(float, counts))


@pytest.mark.parametrize("name", ["Patient ID", "label", "scan_date", "original_glcm_Contrast"])
def test_ids_outcomes_and_image_features_are_no_clinical_variables(name):
    with pytest.raises(InputError, match="not a clinical variable"):
        TrainingSettings(clinical=(name,))


def test_a_model_says_which_facts_it_needs(model, tmp_path):
    model.save(tmp_path / "model.json")
    loaded, fresh = Model.load(tmp_path), clinical_table(20, seed=5)
    assert [(each.name, each.kind, each.categories) for each in loaded.needed_facts] == [
        ("age", "number", ()),
        ("sex", "category", ("female", "male")),
        ("smoking", "category", ("never", "former", "current")),
    ]
    assert loaded.predict(fresh) == model.predict(fresh)


def test_each_kind_of_gap_in_the_facts_has_its_answer(model):
    same = clinical_table(1, seed=5).rows([0] * 5)
    table = same.with_columns(
        {
            "case_id": np.array(list("abcde")),
            "age": np.array(["85", "", "620", "45", "45"]),
            "smoking": np.array(["current", "never", "never", "pipe", "never"]),
        }
    )
    old, unknown, slip, unseen, young = model.predict(table)
    assert old.score > unknown.score > young.score
    assert any(each.startswith("Age raises the score: 85") for each in old.reasons)
    assert unknown.word
    assert "age is unknown, so the average of the training data was used" in unknown.warnings
    assert (slip.word, unseen.word) == ("", "")
    assert slip.warnings[0].startswith("age is '620'")
    assert unseen.warnings == ("smoking is 'pipe', and the model knows never, former, current",)
    lacking = model.predict(table.without_columns("sex"))[0]
    assert lacking.score is None
    assert "also needs sex" in lacking.warnings[0]


@pytest.mark.parametrize("family", ["kernel", "logistic", "lasso-svm"])
def test_the_file_holds_no_patients_own_value(family, tmp_path):
    table = clinical_table(80)
    ages = np.round(table.numbers("age") + np.random.default_rng(0).random(80), 5).astype(str)
    jobs = np.where(np.arange(80) < 2, "mayor of leeds", table.column("site"))
    table = table.with_columns({"age": ages, "job": jobs})
    settings = TrainingSettings(family, clinical=("age", "job"))
    fit_models([table], settings)[0].model.save(tmp_path / "model.json")
    text = (tmp_path / "model.json").read_text("utf-8")
    assert "age" in json.loads(text)["settings"]["clinical"]
    assert not [cell for cell in ("mayor", "person-", "case-", *ages) if cell in text]


def test_clinical_variables_are_never_harmonized():
    table = clinical_table(120)
    ages = table.numbers("age") + 10 * (table.column("site") == "north")
    table = table.with_columns({"age": ages.astype(str)})
    as_feature = table.with_features([*table.names, "age"]).without_columns("age")
    by_site = HarmonizationSettings(batch=("site",), mode="collective")
    settings = TrainingSettings("logistic", clinical=("age",), harmonization=by_site)
    model = fit_models([as_feature], settings)[0].model
    assert "age" not in model.harmonizer.names
    assert model.score(as_feature).table.numbers("age").tolist() == ages.tolist()


@pytest.mark.parametrize("typed", [CLINICAL, ("Age (years)", "Gender", "Smoking status")])
def test_the_usual_other_headings_give_the_same_model(model, typed):
    ours = clinical_table(120)
    headings = dict(zip(("Age (years)", "Gender", "Smoking status"), CLINICAL, strict=True))
    theirs = ours.with_columns({a: ours.column(b) for a, b in headings.items()})
    theirs = theirs.without_columns(*CLINICAL)
    table, names, _ = with_clinical(theirs, typed)
    assert names == CLINICAL
    assert "Gender" in table.columns
    assert fit_models([table], model.settings)[0].model.clinical == model.clinical
    assert model.predict(theirs) == model.predict(ours)


def test_sex_and_gender_in_one_table_stay_two_variables():
    table = column("sex", ["F", "M"] * 3).with_columns({"Gender": np.repeat(["F", "M"], 3)})
    read, names, _ = with_clinical(table, ["Gender", "sex"])
    assert names == ("Gender", "sex")
    assert read.column("sex").tolist() == ["F", "M"] * 3


@pytest.mark.parametrize("cells", ["0 20 60 99", "-3 -1 0 2", "-1 0 1 1", "2 400 1200 999"])
def test_a_number_that_fits_its_column_is_not_taken_for_a_code(cells):
    assert with_clinical(column("amount", cells.split()), ["amount"])[1:] == (("amount",), [])


def test_size_as_a_clinical_variable_is_one_term_of_the_default_model():
    table = clinical_table(80)
    table = replace(table, names=(STEADY_DIAMETER, *table.names[1:]))
    plain, named = (
        fit_models([table], TrainingSettings(clinical=clinical))[0].model
        for clinical in (("age",), ("age", "long_axis_mm"))
    )
    assert named.classifier.direct.names == ("long_axis_mm", "age")
    assert named.score(table).scores == pytest.approx(plain.score(table).scores)
