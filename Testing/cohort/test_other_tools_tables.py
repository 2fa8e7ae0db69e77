"""Tables as other programs write them give the values of the clean table."""

import json
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest

import nodulekit
from nodulekit.cohort.cases import read_cases
from nodulekit.cohort.feature_tables import TableSource, read_feature_table
from nodulekit.cohort.tables.naming import Naming
from nodulekit.errors import InputError
from nodulekit.features.names import VOLUME_FEATURES
from nodulekit.features.roles import known_name
from Testing import commands
from Testing.models.tables import risk_table, saved

pytestmark = pytest.mark.usefixtures("undrawn_figures")

NAMES = ("original_glcm_Id", "wavelet-LLH_glcm_MCC", "log-sigma-3-0-mm-3D_firstorder_Mean")
VALUES = np.array([[0.5, 0.25, -70.5], [1.5, 0.75, 12], [2.5, 0.125, 3]])
IDS = ["007", "n2", "n3"]
FRAME = pd.DataFrame(VALUES, IDS, NAMES)
CASES = FRAME.rename_axis("case_id").reset_index()


@pytest.fixture
def read(tmp_path):
    def read(text, join=None, features=(), **naming):
        (tmp_path / "table.csv").write_text(text, "utf-8")
        (tmp_path / "join.csv").write_text(join or "", "utf-8")
        source = (tmp_path / "table.csv", join and tmp_path / "join.csv")
        return read_feature_table(TableSource(*source, features=features, naming=Naming(**naming)))

    return read


def csv(frame):
    return frame.to_csv(index=False)


@pytest.mark.parametrize(
    "mangled",
    [
        lambda name: name.replace("-", "."),
        lambda name: name.replace("-", "_").upper(),
        lambda name: re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower(),
        lambda name: name.replace("-", ""),
        lambda name: re.sub("[-_]", " ", name),
    ],
)
def test_a_mangled_name_is_pyradiomics_name(mangled):
    images = ("wavelet-HLH", "wavelet2-LL", "log-sigma-0-5-mm-3D", "squareroot", "lbp-3D-m1")
    for image in ("original", "square", "lbp-2D", *images):
        names = [name.replace("original", image) for name in VOLUME_FEATURES]
        assert [known_name(mangled(name)) for name in names] == names


def test_a_whole_sigma_stays_whole():
    for name in ("log-sigma-10-mm-3D_glcm_Id", "log-sigma-3-mm-3D_glcm_Id"):
        assert known_name(name) == known_name(name.replace("-", ".")) == name


def test_a_model_may_know_a_feature_by_its_mangled_name(read):
    table = read(csv(CASES))
    assert table.matrix(["wavelet.LLH_glcm_MCC"]).tolist() == VALUES[:, 1:2].tolist()


def test_a_column_that_only_resembles_a_feature_is_named(read):
    table = read(csv(CASES.assign(**{"original_glcm_Id.1": 1, "CT_original_glcm_Id": 2})))
    assert table.names == NAMES
    assert "original_glcm_Id.1, CT_original_glcm_Id" in table.notes[0]


LONG = CASES.melt("case_id", var_name="feature")
LAYOUTS = {
    "unnamed index": FRAME.to_csv(),
    "index saved twice": FRAME.rename_axis("Unnamed: 0").to_csv(),
    "row numbers and ids": CASES.rename(columns={"case_id": "Lesion No."}).to_csv(),
    "subjects": FRAME.to_csv(index_label="SubjectID"),
    "any first column": FRAME.to_csv(index_label="Herd"),
    "turned": FRAME.T.to_csv(),
    "turned with a corner": "My study\n\n" + FRAME.T.to_csv(index_label="Feature Name", sep=";"),
    "turned with numbers": CASES.T.to_csv(),
    "melted": LONG.to_csv(),
    "longer": csv(LONG.set_axis(["Patient", "name", "value"], axis=1)),
    "with a class": csv(LONG.assign(kind=LONG.feature.str[-3:], site="A")),
    "in parts": csv(
        LONG.feature.str.split("_", expand=True)
        .set_axis(["Image type", "Feature Class", "Feature Name"], axis=1)
        .assign(Case=LONG.case_id, Value=LONG.value)
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_clean_table(read, layout):
    table = read(LAYOUTS[layout])
    assert (table.case_ids.tolist(), table.names) == (IDS, NAMES)
    assert table.values.tolist() == VALUES.tolist()


def test_pyradiomics_text_and_one_nodules_list_are_read(read):
    lines = (f"Case-{n + 1}_{k}: {v}" for n in range(3) for k, v in FRAME.iloc[n].items())
    assert read("\n".join(lines)).values.tolist() == VALUES.tolist()
    one = "diagnostics_Versions_Numpy,1.26.4\n" + FRAME.iloc[0].to_csv(header=False)
    assert (read(one).names, read(one).values.tolist()) == (NAMES, VALUES[:1].tolist())


def test_two_values_for_one_nodule_and_feature_are_refused(read):
    with pytest.raises(InputError, match="row 11, original_glcm_Id: one nodule has it twice"):
        read(csv(LONG) + "n2,original_glcm_Id,9\n")


def test_row_numbers_are_never_joined_as_ids(read):
    for text in (FRAME.reset_index(drop=True).to_csv(), csv(FRAME)):
        assert read(text).case_ids.tolist() == ["row-1", "row-2", "row-3"]
        with pytest.raises(InputError, match="use the same ids"):
            read(text, "case_id,label\n1,1\n2,0\n")
    with pytest.raises(InputError, match="no column case_id"):
        read(csv(CASES.assign(case_id=[0, 1, 2])), ",label\n0,1\n1,0\n")
    with pytest.raises(InputError, match="ID repeats values"):
        read(csv(FRAME.assign(ID=["a1", "a1", "a2"])))


def test_a_row_without_an_id_is_refused_and_a_title_is_no_header(read):
    with pytest.raises(InputError, match="row 3, case_id: empty"):
        read(FRAME.to_csv().replace("n2", ""))
    assert read(csv(CASES), "Values,\nLesion,label\nn2,1\n").labels.tolist() == [-1, 1, -1]


def test_captks_two_layouts_are_one_table(read):
    wide = read("SubjectID,CT_N_Intensity_Mean,CT_N_GLCM_Bins-16_Energy\ns1,1.5,2\ns2,3,-nan(ind)")
    long = read(
        "SubjectID,Modality,ROILabel,FeatureFamily,Feature,Value,Parameters\n"
        "s1,CT,N,Intensity,Mean,1.5,N.A.\ns1,CT,N,GLCM_Bins-16,Energy,2,Bins=16;Radius=1\n"
        "s2,CT,N,Intensity,Mean,3,N.A.\n",
        "SubjectID,label\ns2,1\ns1,0\n",
    )
    for table in (wide, long):
        assert table.names == ("CT_N_Intensity_Mean", "CT_N_GLCM_Bins-16_Energy")
        assert table.patient_ids.tolist() == ["s1", "s2"]
        np.testing.assert_array_equal(table.values, [[1.5, 2], [3, np.nan]])
    assert long.labels.tolist() == [0, 1]


@pytest.mark.parametrize("heading", ["INFO_PatientName", "Patient"])
def test_lifexs_rows_keep_their_patients_and_lose_their_names(read, heading):
    names = ("MORPHOLOGICAL_Volume(IBSI:RNU0)[mm3]", "INTENSITY-BASED_Mean(HU)IBSI:Q4LE")
    text = (
        f"{heading},INFO_NameOfRoi,PARAMS_BinSize,MORPHOLOGICAL_Centroid[vx],{','.join(names)}\n"
        "Jane Doe,R1,10,1|2|3,50,-3\nJane Doe,R2,10,4|5|6,60,NaN\nJo Roe,R1,10,7|8|9,70,5\n"
    )
    table = read(text, f"{heading},label\nJo Roe,1\nJane Doe,0\n")
    first, second, third = table.patient_ids
    assert (table.names, table.labels.tolist()) == (names, [0, 0, 1])
    assert first == second != third
    assert "oe" not in "".join([*table.case_ids, first, third, *table.notes])
    assert read(text, features=("MORPH*", "*(HU)*")).names == names


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *(("(0.75+0j)", 0.75), ("0.75-1e-17i", 0.75), ("[0.75]", 0.75), ("array(0.75)", 0.75)),
        *((cell, np.nan) for cell in ("(0.7+0.2j)", "#NAME?", "#DIV/0!", "#WERT!", "-1.#IND")),
    ],
)
def test_a_programs_odd_cell_is_its_number_or_is_missing_and_named(read, cell, value):
    table = read(csv(CASES).replace("0.75", cell))
    np.testing.assert_array_equal(table.values[:, 1], [0.25, value, 0.125])
    assert (f"{cell} in {NAMES[1]}, row 3" in "".join(table.notes)) == np.isnan(value)


@pytest.mark.parametrize("cell", ["(5)", "5 mm", "[1 2]", "<5", "i", "Hi"])
def test_any_other_cell_is_refused(read, cell):
    with pytest.raises(InputError, match="row 3"):
        read(csv(CASES).replace("0.75", cell))


@pytest.mark.parametrize(
    ("column", "cells", "naming", "labels"),
    [
        ("label", [True, False, None], {}, [1, 0, -1]),
        ("Cancer", ["TRUE", "FALSE", "NA"], {}, [1, 0, -1]),
        ("label", [1, 2, 2], {"positive_label": ("2",)}, [0, 1, 1]),
        ("label", [1, 0, None], {"positive_label": ("0",)}, [0, 1, -1]),
        ("is_benign", [True, False, False], {"positive_label": ("false",)}, [0, 1, 1]),
        ("Dx", ["ADC", "scc", "scar"], {"positive_label": ("adc", "SCC")}, [1, 1, 0]),
        ("Dx", ["ADC", "scar", "scar"], {"negative_label": ("scar",)}, [1, 0, 0]),
        ("rating", [1, 3, 5], {"positive_label": ("4", "5"), "negative_label": ("1",)}, [0, -1, 1]),
        ("label", [1, 2, 2], {}, "positive_label"),
        ("is_benign", [True, False, False], {}, "positive_label"),
        ("Dx", ["cancer", "scar", "unclear"], {"positive_label": ("cancer",)}, "negative_label"),
        ("Dx", ["cancer", "cancer", "cancer"], {"positive_label": ("cancr",)}, "among those"),
    ],
)
def test_labels_are_read_as_the_user_names_them(read, column, cells, naming, labels):
    naming = naming | ({} if column == "label" else {"label_column": column})
    joined = csv(pd.DataFrame({"case_id": IDS, column: cells}))
    for given in ((csv(CASES.assign(**{column: cells})), None), (csv(CASES), joined)):
        if isinstance(labels, str):
            with pytest.raises(InputError, match=labels):
                read(*given, ("*",), **naming)
        else:
            table = read(*given, ("*",), **naming)
            assert (table.labels.tolist(), table.names) == (labels, NAMES)


def test_wildcards_take_no_id_label_protocol_or_text(read):
    text = csv(CASES.assign(MRN=[1, 1, 2], label=[0, 1, 0], kvp=120, note="x", age=60))
    assert read(text, features=("*",), patient_column="mrn").names == (*NAMES, "age")
    assert read(text, features=("*_GLCM_??", "log.sigma*")).names == (NAMES[0], NAMES[2])
    with pytest.raises(InputError, match=r"no column \*_glrlm_\*"):
        read(text, features=("*_glcm_*", "*_glrlm_*"))
    with pytest.raises(InputError, match="no column Key"):
        read(text, id_column="Key")


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, frame in sheets.items():
        sheet = book.create_sheet(title)
        for row in (frame.columns, *frame.to_numpy()):
            sheet.append(list(row))
    book.save(path)
    return path


@pytest.mark.parametrize(
    "other",
    [CASES.iloc[:, :2], CASES.assign(label=1), FRAME.set_axis(["a", "b", "c"], axis=1)],
)
def test_of_two_sheets_that_could_be_the_table_the_user_names_one(tmp_path, other):
    path = workbook(tmp_path / "book.xlsx", Old=other, New=CASES)
    with pytest.raises(InputError, match=r"\(Old, New\); name yours with `sheet=`"):
        read_feature_table(path)
    assert nodulekit.read_table(path, sheet="new")[list(NAMES)].equals(CASES[list(NAMES)])
    with pytest.raises(InputError, match=r"no sheet Newer; choose from .*Old, New"):
        nodulekit.read_table(path, sheet="Newer")


def test_a_list_of_column_names_is_no_second_table(tmp_path):
    key = pd.DataFrame({"column": ["case_id", *NAMES], "meaning": "see the paper"})
    assert read_feature_table(workbook(tmp_path / "b.xlsx", Key=key, Data=CASES)).names == NAMES


def test_a_case_list_takes_the_same_names(tmp_path):
    listed = pd.DataFrame({"Nr": ["07", "08"], "image": "a", "mask": "m", "Dx": ["ca", "scar"]})
    path = workbook(tmp_path / "book.xlsx", First=CASES, Cases=listed)
    naming = Naming("Cases", id_column="Nr", label_column="Dx", positive_label=("ca",))
    found = [(case.case_id, case.columns) for case in read_cases(path, naming)]
    assert found == [("07", {"label": "malignant"}), ("08", {"label": "benign"})]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_command_and_python_train_on_a_renamed_table_as_on_ours(tmp_path):
    ours = nodulekit.read_table(saved(risk_table(40, 3), tmp_path / "ours.csv"))
    expected = nodulekit.train(ours, folds=2, jobs=1).figures.value[0]
    theirs = ours.rename(columns={"case_id": "Key", "patient_id": "MRN"}).drop(columns="label")
    labels = pd.DataFrame({"Key": theirs.Key, "ok": ours.label == "benign"})
    path = workbook(tmp_path / "book.xlsx", A=theirs, B=labels)
    names = {
        "id_column": "Key",
        "patient_column": "MRN",
        "label_column": "ok",
        "features": "*glcm*",
    }
    found = nodulekit.train(theirs, join=labels, positive_label=False, folds=2, jobs=1, **names)
    assert found.figures.value[0] == expected
    words = [f"--{name.replace('_', '-')}={value}" for name, value in names.items()]
    words += ["--sheet=A", "--join-sheet=B", "--positive-label=false", "--folds=2"]
    assert commands.nodulekit("train", path, "--join", path, *words, "--out", tmp_path / "m") == 0
    assert json.loads((tmp_path / "m" / "metrics.json").read_text())["auc"]["value"] == expected
    scores = nodulekit.predict(theirs[::-1], found.model, id_column="Key")
    assert scores.case_id.sort_index().tolist() == theirs.Key.tolist()


@pytest.mark.parametrize("is_turned", [False, True])
@pytest.mark.parametrize(("separator", "quoting"), [(" ", 2), (",", 2), ("\t", 2), ("\t", 0)])
def test_write_table_of_r_gives_its_row_names_no_heading(read, separator, quoting, is_turned):
    frame = FRAME.T if is_turned else FRAME
    table = read(frame.to_csv(sep=separator, quoting=quoting, index_label=False))
    assert (table.case_ids.tolist(), table.names) == (IDS, NAMES)
    np.testing.assert_array_equal(table.values, VALUES)


@pytest.mark.parametrize(
    "text",
    [
        "case_id,{}\n1,0,5\n2,1,5\n",
        "case_id\t{}\na\t0.5\t7\nb\t1.5\t8\n",
        "site\t{}\na\t1\t7\nb\t2\n",
    ],
)
def test_another_cell_too_many_does_not_shift_the_columns(read, text):
    with pytest.raises(InputError, match="more cells than the header"):
        read(text.format(NAMES[0]))


def test_a_table_of_r_that_a_spreadsheet_padded_is_not_read_one_column_off(read):
    with pytest.raises(InputError, match="one column too far left"):
        read(f"{NAMES[0]},{NAMES[1]},\n1,0.5,0.25\n2,1.5,0.75\n")


def test_label_words_without_their_column_ask_for_it(read):
    with pytest.raises(InputError, match="`label_column=`"):
        read(csv(CASES.assign(Dx=["a", "b", "a"])), positive_label=("a",))
