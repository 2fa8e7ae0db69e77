"""nodulekit scenes: from saved Slicer scenes to a study."""

from nodulekit.commands.extract import STUDY_OPTIONS, result_of
from nodulekit.commands.options.common import OVERWRITE, workers
from nodulekit.commands.options.extraction import extraction_settings
from nodulekit.commands.options.reading import Options, inputs
from nodulekit.commands.result import Result
from nodulekit.progress import Progress
from nodulekit.workflows.scenes import extract_scenes, scene_list_of

OPTIONS = [inputs("folder", "FOLDER", "the folder with the .mrb files"), *STUDY_OPTIONS, OVERWRITE]


def run(options: Options, progress: Progress) -> Result:
    out, settings = options.out, extraction_settings(options)
    named = options.given("keep_columns")
    summary = extract_scenes(
        options.folder, out, settings, workers(options), progress, options.overwrite, **named
    )
    note = f"{scene_list_of(out)} names each case's scene, and so perhaps its patient."
    return result_of(summary, note)
