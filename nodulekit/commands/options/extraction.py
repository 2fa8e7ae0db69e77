"""The options that say how nodules are outlined and how their features are computed."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from nodulekit.cohort.store.settings import read_extraction
from nodulekit.cohort.tables.files import SETTINGS_FILE
from nodulekit.commands.options.common import PRESET
from nodulekit.commands.options.reading import Option, Options, choice, grouped, switch
from nodulekit.errors import InputError
from nodulekit.features.settings import FILTERS, INTERPOLATORS, SLICE_BINNINGS, FeatureSettings
from nodulekit.pipeline import ENGINES, ExtractionSettings, extraction_preset
from nodulekit.segmentation.settings import METHODS, SegmenterSettings
from nodulekit.workflows.engines import read_parameter_file

EXTRACTION = [
    PRESET,
    Option("settings", Path, "FILE", "start from a study's settings.json"),
    choice("segmenter", METHODS, "the outlining method (default: learned)"),
    Option("segmenter_weights", Path, "FILE", "weights that train-segmenter made"),
    *grouped(
        "3D features",
        Option("voxel_size", float, "MM", "resample to voxels of this size (default: 1)"),
        switch("no_resampling", "keep the scan's grid"),
        choice("interpolator", INTERPOLATORS, "the resampling method (default: lanczos)"),
        Option("bin_width", float, "HU", "the width of a grey-level bin (default: 25)"),
        Option("bin_count", int, "N", "use this number of bins, in place of a bin width"),
        Option(
            "hu_range",
            float,
            ("LOW", "HIGH"),
            "use only voxels in this range (default: -700 500)",
            count=2,
        ),
        switch("no_hu_range", "use every voxel of the outline"),
        Option(
            "filters",
            str.lower,
            "NAME",
            f"add the features of filtered images: {', '.join(FILTERS)}",
            choices=FILTERS,
            count="+",
        ),
        Option(
            "log_sigma", float, "MM", "the widths of the log filter (default: 1 2 3)", count="+"
        ),
        Option("params", Path, "FILE", "a PyRadiomics parameter file, in place of these options"),
    ),
    *grouped(
        "features of each slice",
        choice("slice_binning", SLICE_BINNINGS, "what is fixed for the bins (default: width)"),
        Option("slice_bin_width", float, "HU", "the width of a grey-level bin (default: 31.25)"),
        Option("slice_bin_count", int, "N", "the number of bins (default: 128)"),
    ),
]
ENGINE = [choice("engine", ENGINES, "the software that computes the features (default: nodulekit)")]
_ALTERNATIVES = (
    ("preset", "settings"),
    ("voxel_size", "no_resampling"),
    ("bin_width", "bin_count"),
    ("hu_range", "no_hu_range"),
    ("slice_bin_width", "slice_bin_count"),
)
_VOLUME_FIELDS = {
    "voxel_size": "voxel_mm",
    "interpolator": "interpolator",
    "bin_width": "bin_width_hu",
    "bin_count": "bin_count",
    "hu_range": "range_hu",
    "filters": "filters",
    "log_sigma": "log_sigma_mm",
}
_SWITCHED_OFF = {"no_resampling": "voxel_mm", "no_hu_range": "range_hu"}
_SLICE_FIELDS = {
    "slice_binning": "binning",
    "slice_bin_width": "bin_width_hu",
    "slice_bin_count": "bin_count",
}


def extraction_settings(options: Options, study: Path | None = None) -> ExtractionSettings | None:
    """The options on top of the preset, the file, the `study`'s settings or the defaults.

    None if nothing is given.
    """
    for names in _ALTERNATIVES:
        options.refuse_both(*names)
    volume, slices = _fields(options, _VOLUME_FIELDS), _fields(options, _SLICE_FIELDS)
    volume |= {field: None for name, field in _SWITCHED_OFF.items() if getattr(options, name)}
    if options.bin_width is not None:  # A count in the settings below would win over it.
        volume["bin_count"] = None
    given = options.given(
        "preset", "settings", "segmenter", "segmenter_weights", "engine", "params"
    )
    if not (volume or slices or given):
        return None
    file = options.settings
    if study and Path(study, SETTINGS_FILE).is_file() and not (file or options.preset):
        file = Path(study, SETTINGS_FILE)
    base = read_extraction(file) if file else extraction_preset(options.preset)
    for field, binning in (("bin_width_hu", "width"), ("bin_count", "count")):
        if field in slices and slices.setdefault("binning", binning) != binning:
            raise InputError(f"`slice_bin_{binning}=` needs `slice_binning='{binning}'`")
    params = given.get("params")
    if volume and (params or base.parameters):
        raise InputError(
            f"{params or file} sets the 3D features; put their options in the parameter file"
        )
    if "log_sigma_mm" in volume:
        volume["filters"] = (*volume.get("filters", base.features.filters), "log")
    elif "filters" in volume and "log" not in volume["filters"]:
        volume["log_sigma_mm"] = ()
    engine = given.get("engine", base.engine)
    return replace(
        base,
        segmenter=_segmenter(options, base.segmenter),
        features=FeatureSettings() if params else replace(base.features, **volume),
        slices=replace(base.slices, **slices),
        engine=engine,
        parameters=read_parameter_file(params, engine) if params else base.parameters,
    )


def _fields(options: Options, fields: dict[str, str]) -> dict[str, Any]:
    return {fields[name]: value for name, value in options.given(*fields).items()}


def _segmenter(options: Options, base: SegmenterSettings) -> SegmenterSettings:
    if not options.segmenter_weights:
        return SegmenterSettings(options.segmenter) if options.segmenter else base
    if options.segmenter == "otsu":
        raise InputError(
            "`segmenter_weights=` are for the learned segmenter; drop `segmenter='otsu'`"
        )
    return SegmenterSettings.with_weights(options.segmenter_weights)
