"""Learn the robust method's patterns: the main ways in which protocols move the features.

Filtered features get no patterns, as a study may have any filters with any settings.

python -m Tools.harmonization_patterns CACHE nodulekit/harmonization/robust/patterns.json
"""

import json
import os
import sys
from pathlib import Path

import numpy as np

from nodulekit.harmonization.robust.effects import Measured
from nodulekit.harmonization.robust.scores import NormalScores
from Testing.held_out import is_held_out
from Tools.validation.paired_nodules import AS_IT_IS, FOR_PATTERNS, described, lidc_cases

PATTERNS = 12
CREDIT = "From LIDC-IDRI (Armato et al. 2011, doi:10.7937/K9/TCIA.2015.LO9QL9SX), CC BY 3.0"


def effect(names, before, after):
    """Measured as a fit does, but with the same nodules under both protocols."""
    values = np.vstack([before, after])
    scores = NormalScores.of(values).forward(values)
    size = np.nan_to_num(scores[:, names.index("original_shape_MeshVolume")])
    is_after = np.repeat([[0.0], [1.0]], len(before), axis=0)
    return Measured.of(scores, size[:, None] ** np.arange(3), is_after, size).effects.ravel()


if __name__ == "__main__":
    cache, out = map(Path, sys.argv[1:])
    cases = lidc_cases(Path(os.environ["NODULEKIT_TEST_DATA"]))
    cases = [case for case in cases if not is_held_out(case.columns["patient_id"])]
    names, before = described(cases, AS_IT_IS, False, cache)
    effects = [effect(names, before, described(cases, p, False, cache)[1]) for p in FOR_PATTERNS]
    _, sizes, axes = np.linalg.svd(effects, full_matrices=False)
    patterns = (axes * sizes[:, None] / len(effects) ** 0.5)[:PATTERNS].reshape(PATTERNS, 3, -1)
    features = {name: patterns[..., at].round(3).tolist() for at, name in enumerate(names)}
    text = json.dumps({"credit": CREDIT, "features": features}, separators=(",", ":"))
    out.write_text(text + "\n", encoding="utf-8")
