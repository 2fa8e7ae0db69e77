import json
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import slicer
from scipy.integrate import trapezoid

from NoduleHarmonizeLib.logic import NoduleHarmonizeLogic
from nodulekit.cli.main import main
from nodulekit.cohort.tables.csv_files import read_rows
from nodulekit.errors import InputError
from nodulekit.models.model import Model
from nodulekit.scene.segments import write_outline_to_segment
from nodulekit.scene.tables import rows_from_node, write_table_to_node
from NoduleTrainLib.logic import NoduleTrainLogic
from Testing.NoduleHarmonize.sites import command, results_in, saved, sites
from Testing.NoduleTrain.cohorts import add_nodule, commands_row
from Testing.scene.mrml import motion, new_scene, put_under, saved_and_reopened

pytestmark = pytest.mark.usefixtures("undrawn_figures")


@pytest.fixture
def logic():
    return NoduleTrainLogic(new_scene())


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """From the node that Nodule Harmonize leaves in the scene, which is the natural order."""
    scene, folder = new_scene(), tmp_path_factory.mktemp("é trained")
    harmonizing, logic = NoduleHarmonizeLogic(scene), NoduleTrainLogic(scene)
    harmonizing.harmonize(saved(sites(), folder / "raw"), folder / "h", batch=["manufacturer"])
    node = harmonizing.harmonizedTable()
    logic.train(node, folder / "model", model="lasso-svm", test_where={"kvp": 100})
    return logic, folder


def area_under(series):
    table = series.GetTableNode().GetTable()
    return trapezoid(np.array(table.GetColumnByName("y")), np.array(table.GetColumnByName("x")))


def test_the_ready_model_gives_the_commands_score_range_and_reasons(logic, tmp_path):
    nodule, expected = add_nodule(logic.scene), commands_row(tmp_path)
    for score in (logic.scoreNodule(), logic.scoreBox(nodule.volume, nodule.roi)):
        numbers = [float(expected[name]) for name in ("score", "score_low", "score_high")]
        assert [score.score, *score.score_range] == numbers
        assert (score.word, "; ".join(score.reasons)) == (
            expected["prediction"],
            expected["reasons"],
        )
        assert score.word.endswith("suspicion")
        assert score.reasons


def test_a_scan_and_box_that_are_turned_together_keep_their_score(logic):
    nodule = add_nodule(logic.scene)
    before = logic.scoreNodule().score
    put_under(motion((20, 5, 40), (7, 8, 9)), nodule.volume, nodule.roi, nodule.segmentation)
    assert logic.scoreNodule().score == pytest.approx(before, abs=1e-9)


def move_box(nodule, logic, folder):
    nodule.roi.SetCenter(np.add(nodule.roi.GetCenter(), 0.5))


def change_voxels(nodule, logic, folder):
    slicer.util.arrayFromVolume(nodule.volume)[:] += 5
    slicer.util.arrayFromVolumeModified(nodule.volume)


def erase_a_slice(nodule, logic, folder):
    outline = nodule.drawn_outline().tight()
    rest = replace(
        outline, array=outline.array * (np.arange(len(outline.array)) > 0)[:, None, None]
    )
    write_outline_to_segment(nodule.segmentation, nodule.segment_id, rest, nodule.volume)


def change_model(nodule, logic, folder):
    replace(Model.load(), nodules=1).save(folder / "model.json")
    logic.setModel(folder)


def delete_scan(nodule, logic, folder):
    logic.scene.RemoveNode(nodule.volume)


@pytest.mark.parametrize(
    "change", [move_box, change_voxels, erase_a_slice, change_model, delete_scan]
)
def test_a_score_goes_when_what_it_came_from_changes(logic, tmp_path, change):
    nodule = add_nodule(logic.scene)
    assert logic.scoreNodule() == logic.currentScore()
    change(nodule, logic, tmp_path)
    assert logic.currentScore() is None


def test_a_reopened_scene_keeps_the_score_with_every_digit(logic, tmp_path):
    add_nodule(logic.scene)
    score = logic.scoreNodule()
    assert (
        NoduleTrainLogic(saved_and_reopened(logic.scene, tmp_path / "s.mrb")).currentScore()
        == score
    )


def test_without_a_nodule_or_with_a_wrong_file_the_error_says_what_to_do(logic, tmp_path):
    with pytest.raises(InputError, match="mark one in Nodule Radiomics"):
        logic.scoreNodule()
    (tmp_path / "other.json").write_text("{}")
    with pytest.raises(InputError, match="not a nodulekit model file"):
        logic.setModel(tmp_path / "other.json")
    assert logic.modelPath() == ""


def test_a_harmonized_node_trains_as_the_raw_table_does_on_the_command_line(trained, tmp_path):
    logic, folder = trained
    words = ["--batch", "manufacturer", "--model", "lasso-svm", "--test-where", "kvp=100"]
    command("train", folder / "raw", *words, "--out", tmp_path)
    for name in ("cv_predictions.csv", "test_predictions.csv", "metrics.json"):
        assert (folder / "model" / name).read_text("utf-8") == (tmp_path / name).read_text("utf-8")
    assert any("inside each fold" in note for note in logic.trainingResult().notes)


def test_a_rating_reaches_training_through_harmonize_and_a_filled_in_copy(logic, tmp_path):
    table = sites()
    rated = table.with_columns({"rating": (1.5 + 3 * table.labels.clip(0)).astype(str)})
    harmonizing = NoduleHarmonizeLogic(logic.scene)
    harmonizing.harmonize(saved(rated, tmp_path / "raw"), tmp_path / "h", batch=["manufacturer"])
    logic.train(tmp_path / "h", tmp_path / "model", target="rating", fill={"contrast": "no"})
    assert Model.load(tmp_path / "model").settings.target == "rating"


def test_the_figures_and_the_curve_are_those_of_the_metrics_file(trained, tmp_path):
    logic = NoduleTrainLogic(saved_and_reopened(trained[0].scene, tmp_path / "scene.mrb"))
    metrics = json.loads((trained[1] / "model" / "metrics.json").read_bytes())
    auc = {
        (f.evaluation, f.rows): f.value for f in logic.trainingResult().figures if f.name == "auc"
    }
    assert auc == {
        ("test", "early"): metrics["test"]["by_stage"]["early"]["auc"]["value"],
        ("test", "all"): metrics["test"]["auc"]["value"],
        ("cross-validation", "early"): metrics["by_stage"]["early"]["auc"]["value"],
        ("cross-validation", "all"): metrics["auc"]["value"],
    }
    assert str(metrics["auc"]["low"]) in [row[5] for row in rows_from_node(logic.figuresTable())]
    curve = logic.plotRoc().GetNthPlotSeriesNode(0)
    assert area_under(curve) == pytest.approx(auc["test", "all"], abs=1e-5)


def test_a_labelled_cohort_is_scored_and_validated_and_an_unlabelled_one_only_scored(
    trained, logic, tmp_path
):
    logic.setModel(trained[1] / "model")
    node = write_table_to_node(logic.scene.AddNewNodeByClass("vtkMRMLTableNode"), sites(1))
    result = logic.predict(node, tmp_path / "scores.csv")
    assert {figure.evaluation for figure in result.figures} == {"external"}
    assert sum(result.counts.values()) == 96
    rows = [list(row.values()) for row in read_rows(tmp_path / "scores.csv")]
    assert rows_from_node(logic.scoresTable())[1:] == rows

    unlabelled = saved(sites(2, label=None), tmp_path / "new")
    result = logic.predict(unlabelled, tmp_path / "scores.csv", overwrite=True)
    assert not any([result.figures, result.report])
    logic.setModel()
    assert logic.predictionResult() is None
    assert results_in(logic.scene) == [node.GetName()]


def test_a_training_on_a_table_node_stores_a_command_that_repeats_it(trained, monkeypatch):
    monkeypatch.chdir(trained[1] / "model")
    words = shlex.split(json.loads(Path("provenance.json").read_bytes())["command"])
    assert main([*words[1:], "--jobs=1"]) == 0
    assert Path("repeated/model.json").read_bytes() == Path("model.json").read_bytes()
