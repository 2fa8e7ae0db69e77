"""One nodule_id on two scans is believed only if the scans bear it out."""

from dataclasses import replace

import numpy as np
import pytest

from nodulekit.imaging.outline import Outline
from nodulekit.screening import registration
from nodulekit.screening.ties import UNLIKE_CROP, false_ties
from Tools.validation import crops


def causes(*exams):
    return [cause for _exam, _finding, cause in false_ties(list(exams))]


@pytest.mark.parametrize("patient", ["0005", "0008"])
def test_real_crops_of_two_nodules_are_not_taken_for_one(real_data, monkeypatch, patient):
    random = np.random.default_rng(0)
    (one, later), (_, other) = (crops.two_years(f"LIDC-IDRI-{patient}_R_{n}", random) for n in "12")
    other.date = later.date
    assert list(false_ties([one, later, other])) == [(other, other.findings[0], UNLIKE_CROP)]
    monkeypatch.setattr(registration, "have_same_vessels", lambda *_: True)
    assert causes(replace(one), other) == [], "this pair is no longer alike at a coarse scale"


def test_a_close_neighbour_is_not_the_nodule_until_the_reader_says_so(real_data):
    one, later = crops.two_years("LIDC-IDRI-0005_R_1", np.random.default_rng(0))
    [finding] = later.findings
    outline = finding.nodule.outline
    moved = outline.matrix_from(np.array([10, 0, 0]) / outline.spacing_mm)
    finding.nodule.outline = Outline(outline.array, moved)
    [cause] = causes(one, later)
    assert float(cause.split()[2]) == pytest.approx(10, abs=2)
    finding.cells = {"confirmed_match": "yes"}
    assert causes(one, later) == []
