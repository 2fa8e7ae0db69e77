import numpy as np
import pandas as pd
import pytest

from nodulekit.cohort.feature_tables import TableSource, read_feature_table
from nodulekit.cohort.tables.columns import id_for_path
from nodulekit.cohort.tables.files import write_feature_table
from nodulekit.errors import InputError
from nodulekit.features.table import FeatureTable, SliceTable

MEAN, CONTRAST = "original_firstorder_Mean", "original_glcm_Contrast"
TABLE = (
    f"case_id,patient_id,age,label,rating,kvp,{MEAN},wavelet-LLH_glcm_Contrast",
    "007,p1,61,1,4.5,120,-75.5,2",
    "008,p1,70,0,1,120.0,10,",
    "009,p2,55,,3,100,20,4",
)


@pytest.fixture
def save(tmp_path):
    def save(*lines, name="table.csv"):
        (tmp_path / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
        return tmp_path / name

    return save


def test_an_id_age_label_or_rating_is_never_taken_for_a_feature(save):
    table = read_feature_table(save(*TABLE))
    assert table.names == (MEAN, "wavelet-LLH_glcm_Contrast")
    np.testing.assert_array_equal(table.values, [[-75.5, 2], [10, np.nan], [20, 4]])
    assert table.labels.tolist() == [1, 0, -1]


def test_a_column_that_the_user_names_is_a_feature_unless_it_is_the_label(save):
    table = read_feature_table(TableSource(save(*TABLE), features=("AGE", MEAN)))
    assert (table.names, table.values[0].tolist()) == (("age", MEAN), [61, -75.5])
    with pytest.raises(InputError, match="Label cannot be a feature"):
        TableSource(save(*TABLE), features=("Label",))


def test_a_pyradiomics_batch_file_loses_its_diagnostics_and_its_label_is_no_diagnosis(save):
    table = read_feature_table(
        save(
            f"Image,Mask,Label,diagnostics_Versions_Numpy,diagnostics_Mask-original_Size,{MEAN}",
            'C:\\a\\ct.nrrd,C:\\a\\m.nrrd,1,1.26,"(1, 2, 3)",5',
            'C:\\b\\ct.nrrd,C:\\b\\m.nrrd,1,1.26,"(1, 2, 3)",6',
        )
    )
    assert table.names == (MEAN,)
    assert table.case_ids.tolist() == [id_for_path("a/m"), id_for_path("b/m")]
    assert table.labels.tolist() == [-1, -1]
    assert not any("diagnostics" in name for name in table.columns)


def test_slicerradiomics_tables_are_turned_and_stack_although_their_segments_share_a_name(save):
    lines = (
        "Image type\tFeature Class\tFeature Name\tSegment_1\tSegment_2",
        "diagnostics\tVersions\tPyRadiomics\tv3.0.1\tv3.0.1",
        "original\tfirstorder\tMean\t-75.5\t10",
        "original\tglcm\tContrast\t1.25\t2",
    )
    paths = save(*lines, name="Doe.tsv"), save(*lines, name="Roe.tsv")
    labels = save("case_id,label", "Roe/Segment_1,1", "Doe/Segment_2,0", name="labels.csv")
    table = read_feature_table(TableSource(paths, join=labels))
    assert table.labels.tolist() == [-1, 0, 1, -1]
    assert len({each for each in table.case_ids.tolist() if "oe" not in each}) == 4
    assert (table.names, table.values[2].tolist()) == ((MEAN, CONTRAST), [-75.5, 1.25])


def test_joined_labels_go_by_id_and_a_gap_keeps_the_tables_own(save):
    labels = save("Case ID;Label;size", "009;Malignant;1,5", "007;;2", "x;benign;3", name="l.csv")
    table = read_feature_table(TableSource(save(*TABLE), join=labels))
    assert table.labels.tolist() == [1, 0, 1]
    np.testing.assert_array_equal(table.numbers("size"), [2, np.nan, 1.5])
    assert "The joined file has no row for 008." in table.notes[-1]


def test_a_file_without_case_ids_is_joined_by_patient(save):
    sites = save("patient_id,site", "p2,B", "p1,A", name="sites.csv")
    assert read_feature_table(TableSource(save(*TABLE), sites)).column("site").tolist() == [*"AAB"]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["case_id,label", "7,1", "8,0"], "007 and 7.*leading zeros"),
        (["case_id,label", "x,1"], "no case_id of .* is in"),
        (["case_id,label", "007,1", "007,0"], r"007 \(rows 2, 3\)"),
        (["case_id,label", "007,yes"], "'yes' in row 2"),
    ],
)
def test_labels_that_cannot_be_joined_safely_are_refused(save, lines, cause):
    with pytest.raises(InputError, match=cause):
        read_feature_table(TableSource(save(*TABLE), join=save(*lines, name="l.csv")))


def test_conditions_take_any_value_of_a_column_and_all_columns(save):
    def ids(*where):
        return read_feature_table(TableSource(save(*TABLE), where=where)).case_ids.tolist()

    assert ids(("KVP", "120.0")) == ["007", "008"]
    assert ids(("kvp", "120"), ("kvp", "100"), ("label", "1")) == ["007"]
    with pytest.raises(InputError, match=r"kvp=80; it has '100', '120'"):
        ids(("kvp", "80"))


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([*TABLE, TABLE[1]], r"007 \(rows 2, 5\)"),
        ([*TABLE, "010,p3,50,1,2,120,4"], "row 5: fewer cells"),
        (["case_id,image,mask", "a,x,m"], "run nodulekit extract on it first"),
        (TABLE[:1], "holds no nodules"),
    ],
)
def test_a_table_that_is_cut_short_repeats_an_id_or_has_no_features_is_refused(save, lines, cause):
    with pytest.raises(InputError, match=cause):
        read_feature_table(save(*lines))


def test_two_tables_may_not_share_an_id_or_differ_in_their_features(save):
    with pytest.raises(InputError, match=r"007 \(table, b\)"):
        read_feature_table(TableSource((save(*TABLE), save(*TABLE, name="b.csv"))))
    other = save(f"case_id,{MEAN}", "x,1", name="c.csv")
    with pytest.raises(InputError, match=r"only one of .* has wavelet"):
        read_feature_table(TableSource((save(*TABLE), other)))


def test_a_written_table_reads_back_with_its_slices_and_remembers_that_it_is_harmonized(tmp_path):
    slices = SliceTable(np.array([0, 0, 1]), np.arange(3.0), (CONTRAST,), np.eye(3)[:, :1] / 3)
    values, ids = np.array([[0.1 + 0.2], [np.nan]]), ["=1+1", "007"]
    table = FeatureTable({"case_id": ids}, (MEAN,), values, slices, None, {"mode": "collective"})
    write_feature_table(table, tmp_path)
    again = read_feature_table(tmp_path / "features.csv")
    assert (again.case_ids.tolist(), again.harmonized_with) == (ids, {"mode": "collective"})
    np.testing.assert_array_equal(again.values, values)
    np.testing.assert_array_equal(again.slices.values, slices.values)


@pytest.mark.parametrize(
    "layout", [{}, {"sep": ";", "decimal": ",", "encoding": "cp1252"}, {"encoding": "utf-16"}]
)
def test_a_real_table_saved_in_another_locale_has_the_same_numbers(real_data, tmp_path, layout):
    frame = pd.read_csv(real_data / "lidc/pyradiomics.csv")[:150]
    frame.to_csv(tmp_path / "t.csv", **layout)
    table = read_feature_table(tmp_path / "t.csv")
    assert len(table.names) == 107
    np.testing.assert_array_equal(table.values, frame[list(table.names)].to_numpy())
    assert table.column("label").tolist() == frame["label"].fillna("").tolist()
