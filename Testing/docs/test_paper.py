"""Docs/paper.md, run as it is written on every sixth patient of LIDC-IDRI."""

import json
from pathlib import Path

import pandas as pd

from nodulekit.cli.main import main
from Testing.docs.test_examples import CHECKOUT, blocks, commands

PAGE = CHECKOUT / "Docs" / "paper.md"
EVERY = 6


def copy_cohort(lidc, every):
    cases = pd.read_csv(lidc / "cases_with_masks.csv", dtype=str)
    cases = cases[cases.patient_id.isin(cases.patient_id.unique()[::every])]
    for name in (*cases["image"], *cases["mask"], *("readers/" + cases.case_id + ".nii.gz")):
        Path("lidc", name).parent.mkdir(parents=True, exist_ok=True)
        Path("lidc", name).write_bytes((lidc / name).read_bytes())
    cases.to_csv("lidc/cases_with_masks.csv", index=False)


def run_page():
    exec(compile("\n".join(blocks(PAGE, "python")), PAGE.name, "exec"), {})
    for words in commands(PAGE, "sh"):
        assert main(words + ["--jobs=1"] * (words[0] != "compare")) == 0, words


def test_the_page_leads_to_everything_that_a_paper_needs(real_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    copy_cohort(real_data / "lidc", EVERY)
    run_page()

    figures = ("roc", "calibration", "decision_curve", "predictive_values", "flow")
    stems = [
        f"{folder}/{name}" for folder in ("kernel/figures", "scores.figures") for name in figures
    ]
    stems += [f"logistic/figures/{name}" for name in ("nomogram", "odds_ratios", "test_roc")]
    stems += [
        "comparison/figures/roc",
        "agreement/figures/dice",
        "agreement/figures/bland_altman_1",
    ]
    stems += ["lasso/figures/coefficients", "perturbed/figures/icc"]
    files = [stem + suffix for stem in stems for suffix in (".svg", ".png", ".csv")]
    files += [f"{folder}/provenance.json" for folder in ("kernel", "comparison", "agreement")]
    assert [name for name in files if not Path(name).is_file()] == []

    tested = json.loads(Path("kernel/metrics.json").read_text("utf-8"))["test"]
    validated = json.loads(Path("scores.metrics.json").read_text("utf-8"))
    compared = pd.read_csv("comparison/auc.csv", index_col="result")
    assert (validated["evaluation"], validated["auc"]) == ("external", tested["auc"])
    assert round(compared.auc["kernel"], 9) == round(tested["auc"]["value"], 9) > 0.8
    assert {"logistic", "Brock", "Mayo"} <= set(compared.index)
    assert pd.read_csv("agreement/icc.csv").icc.median() > 0.8
    assert "lobe: RUL" in set(pd.read_csv("kernel/figures/table1.csv").Variable)
    page = Path("logistic/report.html").read_text("utf-8")
    assert "ICC(2,1) of at least 0.8 were used, measured on" in page
    assert "What the image adds" in page
