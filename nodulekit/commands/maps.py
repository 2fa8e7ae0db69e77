"""nodulekit maps: feature maps of each nodule, as NRRD files."""

from nodulekit.commands.options.common import (
    NAMING,
    RUNNING,
    naming,
    protection,
    result_options,
    workers,
)
from nodulekit.commands.options.extraction import ENGINE, EXTRACTION, extraction_settings
from nodulekit.commands.options.reading import Option, Options, inputs
from nodulekit.commands.result import Result
from nodulekit.features.maps import DEFAULT_MAPS, DEFAULT_RADIUS
from nodulekit.progress import Progress
from nodulekit.workflows.maps import save_maps

_FEATURES = f"features, 'firstorder', 'glcm' or 'all' (default: {' '.join(DEFAULT_MAPS)})"
_NOT_FOR_MAPS = ("slice_", "filters", "log_sigma", "engine")

OPTIONS = [
    inputs("cases", "CASES", "a study, or a case list"),
    *result_options("DIR", "the folder for the maps, with a subfolder per case"),
    Option("features", str, "NAME", _FEATURES, count="+"),
    Option("radius", int, "N", f"the window's radius in voxels (default: {DEFAULT_RADIUS})"),
    Option("only", str, "ID", "map only these cases", count="+"),
    *(option for option in EXTRACTION + ENGINE if not option.name.startswith(_NOT_FOR_MAPS)),
    *RUNNING,
    *NAMING,
]


def run(options: Options, progress: Progress) -> Result:
    summary = save_maps(
        *(options.cases, options.out, options.features, options.radius),
        *(extraction_settings(options, options.cases), workers(options), progress),
        only=options.only,
        naming=naming(options),
        **protection(options),
    )
    counts = {"mapped": len(summary.folders), "failed": len(summary.failures)}
    outcome = ", ".join(f"{count} {word}" for word, count in counts.items())
    return Result(
        counts=counts,
        headline=(f"{options.out}: {outcome}; maps per nodule: {len(summary.features)}",),
        failures=tuple((each.case_id, each.cause) for each in summary.failures),
        is_clean=not summary.failures,
    )
