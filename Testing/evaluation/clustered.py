"""One fixed cohort whose patients have several alike nodules, for stored reference values."""

import numpy as np
from scipy import special


def cohort():
    """Labels, risks that are too extreme and too high, and patients."""
    random = np.random.RandomState(0)  # The legacy generator's stream never changes.
    patients = np.repeat(np.arange(80), random.randint(1, 6, 80))
    cause = 1.5 * random.normal(size=80)[patients] + 0.3 * random.normal(size=len(patients))
    labels = cause + random.logistic(size=80)[patients] + random.normal(size=len(patients)) / 2 > 0
    return labels, special.expit(1.4 * cause + 0.5), patients
