import pytest

from Testing.segmentation.trials import phantom_trial


@pytest.fixture(scope="module")
def lobed():
    return phantom_trial(diameter_mm=11, irregularity=0.6)
