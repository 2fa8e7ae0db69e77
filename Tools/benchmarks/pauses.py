"""The longest pause of desktop Slicer's event loop in each step, with a study of 7,000 nodules.

Set SLICER to the program. Testing/desktop/pauses.py does the steps with the mouse.
"""

import json
import os
import tempfile
from pathlib import Path

from nodulekit.cohort.cases import read_cases
from nodulekit.cohort.store.study import Study
from nodulekit.workflows.extract import extract
from Testing.desktop.launch import run_scenario
from Tools.benchmarks.cohort import enlarged
from Tools.benchmarks.timing import Timing


def run(data: Path) -> list[Timing]:
    if not (slicer := os.environ.get("SLICER")):
        return []
    case = read_cases(data / "lidc/cases.csv")[0]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        source = Study(extract(data / "lidc/cases_with_masks.csv", folder / "lidc").study)
        inputs = {"study": enlarged(source, folder / "large").folder, "scan": case.image}
        inputs["center_mm"] = case.box.center_mm.tolist()
        texts = {name: str(each) for name, each in inputs.items()}
        run_scenario(slicer, "pauses.large_study", folder, module="Welcome", **texts)
        steps = json.loads((folder / "pauses.json").read_text("utf-8"))
    note = "{processor:.2f} s of processor time, and {whole:.1f} s for the whole step"
    return [Timing(name, each["clock"], note=note.format(**each)) for name, each in steps.items()]
