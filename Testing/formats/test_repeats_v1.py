"""The folder that `robustness` writes, here with Shrout and Fleiss's ratings."""

from pathlib import Path

import numpy as np
import pytest

from nodulekit.features.repeats import MeanSquares
from nodulekit.features.table import FeatureTable
from nodulekit.workflows.stable_features import read_repeats


def test_stored_repeats_give_their_old_icc_in_any_order_of_the_rows():
    names = ("original_firstorder_Mean",)
    table = FeatureTable({"case_id": np.array(list("fedcbaz"))}, names, np.zeros((7, 1)))
    repeats = read_repeats(Path(__file__).with_name("repeats-v1"), table, names)
    assert repeats.case_ids.tolist() == list("fedcba")
    assert repeats.values[0, :, 0].tolist() == [6, 2, 4, 7]
    assert MeanSquares.of(repeats.values).icc == pytest.approx([0.289763779528])
