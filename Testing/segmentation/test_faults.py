import pickle

import pytest

from nodulekit.models.score_warnings import FaultWarning, FlagWarning, without_flags
from nodulekit.segmentation.faults import Fault, faults_cell, faults_in

EVERY = faults_cell(Fault)
OF_THE_SCAN = (Fault.CUT, Fault.CLIPPED)


@pytest.mark.parametrize(
    ("cell", "review", "is_confirmed", "left"),
    [
        (EVERY, "any flag", False, tuple(Fault)),
        (EVERY, None, False, tuple(Fault)),
        (EVERY, "any flag", True, (Fault.SEVERAL, *OF_THE_SCAN)),
        (EVERY, "", False, OF_THE_SCAN),
        ("", "this may not be a nodule; another flag", False, (Fault.DOUBTFUL,)),
        ("", "the outline reaches the box's edge", False, ()),
    ],
)
def test_a_reader_settles_only_what_a_reader_can_know(cell, review, is_confirmed, left):
    assert faults_in(cell, review, is_confirmed) == left


def test_warnings_keep_their_type_between_processes_and_only_shown_flags_are_left_out():
    made = [FaultWarning.of(Fault.CUT), FlagWarning.of("a"), FlagWarning.of("b"), "it ends in a"]
    copies = pickle.loads(pickle.dumps(made))
    assert without_flags(copies, ("a",)) == [Fault.CUT.remedy, "check the outline: b", made[3]]
    assert copies[0].fault is Fault.CUT
