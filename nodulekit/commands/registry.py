"""The commands, and the one way to run them."""

import errno
import importlib
from collections.abc import Mapping
from dataclasses import replace
from types import ModuleType
from typing import Any

from nodulekit.commands.options.reading import read_options
from nodulekit.commands.result import Result
from nodulekit.errors import name_too_long
from nodulekit.progress import Progress, no_progress

# Each lives in commands/<name>.py, with `OPTIONS` and `run(options, progress) -> Result`.
COMMANDS = {
    "discover": "pair the scans, marks and outlines in a folder into a case list",
    "extract": "outline, measure and describe every nodule of a case list",
    "scenes": "extract every nodule of a folder of saved Slicer scenes",
    "maps": "save maps of first-order and texture features inside each nodule",
    "merge": "combine several studies into one",
    "harmonize": "remove scanner effects from features, or apply a saved harmonizer",
    "train": "train a model and evaluate it by patient",
    "search": "search the grid of small networks",
    "study": "run the augmentation and harmonization study",
    "compare": "compare the AUCs of several results on the same nodules",
    "robustness": "measure each feature's ICC, between readers or by perturbing one study",
    "predict": "score nodules with a model",
    "report": "follow each patient's nodules over time, and write a report on them",
    "risk": "give Lung-RADS, Fleischner's advice and cancer risks for described nodules",
    "verify": "compare our values with PyRadiomics and neuroCombat on your data",
    "train-segmenter": "train the segmenter on your own outlines",
}


def command_module(command: str) -> ModuleType:
    return importlib.import_module(f"nodulekit.commands.{command.replace('-', '_')}")


def run_command(
    command: str, keywords: Mapping[str, Any], progress: Progress = no_progress
) -> Result:
    # Imported here, so that the help does not wait for numpy.
    from nodulekit.commands.options.call import call_of

    module = command_module(command)
    try:
        options = read_options(module.OPTIONS, keywords)
        options.call = call_of(command, module.OPTIONS, options)
        result = module.run(options, progress)
    except OSError as error:
        # Even asking whether such a file exists is an error, wherever a command first does so.
        if error.errno == errno.ENAMETOOLONG:
            raise name_too_long(error.filename) from None
        raise
    return replace(result, command=command, out=str(keywords.get("out", "")))
