"""The console examples of the modules' pages run, and the pages name every call of the logics."""

import re

import pytest

from NoduleHarmonizeLib.logic import NoduleHarmonizeLogic
from NoduleTrainLib.logic import NoduleTrainLogic
from Testing.host.host import CHECKOUT
from Testing.NoduleHarmonize.sites import saved, sites

PAGES = {"nodule-harmonize.md": NoduleHarmonizeLogic, "nodule-train.md": NoduleTrainLogic}


def text_of(page):
    return (CHECKOUT / "Docs" / page).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("page", "written"), [*zip(PAGES, ["harmonizer.json", "model/model.json"], strict=True)]
)
def test_the_examples_run(host, tmp_path, monkeypatch, page, written):
    monkeypatch.chdir(tmp_path)
    saved(sites(), tmp_path / "study")
    exec("\n".join(re.findall(r"^```python\n(.*?)^```", text_of(page), re.S | re.M)), {})
    assert (tmp_path / written).is_file()


@pytest.mark.parametrize(("page", "logic"), PAGES.items())
def test_every_call_is_documented(page, logic):
    calls = {name for name in vars(logic) if not name.startswith("_") and not name.endswith("Job")}
    for_the_panel = {"comparison", "comparisonOf", "requiredResult"}
    assert calls - set(re.findall(r"`(\w+)\(", text_of(page))) <= for_the_panel
