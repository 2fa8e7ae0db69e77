from dataclasses import replace

from nodulekit.evaluation.search.settings import SearchSettings, search_preset
from nodulekit.features.settings import SliceSettings
from nodulekit.models.model import Model
from nodulekit.models.network.classifier import NetworkClassifier
from nodulekit.models.settings import training_preset
from nodulekit.pipeline import extraction_preset
from nodulekit.reports.departures import changed_settings, readings

PRESET = "screening-paper"


def test_only_the_papers_preset_ranks_by_the_cascade():
    assert (SearchSettings().rank_by, search_preset(None).rank_by) == ("auc", "auc")
    assert search_preset(PRESET).rank_by == "cascade"


def test_the_screening_preset_lists_our_reading_of_the_steps_that_ran():
    ready, extraction = Model.load(), extraction_preset(PRESET)
    model = replace(
        ready,
        classifier=object.__new__(NetworkClassifier),
        settings=training_preset(PRESET),
        extraction=extraction.to_dict(),
        range=replace(ready.range, outline_kinds=("otsu",)),
    )
    assert changed_settings(model) == []
    text = " ".join(readings(model))
    assert all(each in text for each in ("size of 5", "31.25 HU", "Eq. 1", "19 features"))

    as_printed = replace(extraction, slices=SliceSettings("count")).to_dict()
    given = replace(ready.range, outline_kinds=("given",))
    text = " ".join(readings(replace(model, extraction=as_printed, range=given)))
    assert not any(each in text for each in ("size of 5", "Eq. 1"))
    assert readings(ready) == []
