"""The harmonization options of harmonize, train, search, study and verify."""

from nodulekit.commands.options.reading import Option, Options, choice, conditions, grouped, switch
from nodulekit.errors import InputError
from nodulekit.features.roles import known_name
from nodulekit.harmonization.paper import PRESET
from nodulekit.harmonization.settings import (
    ENGINES,
    METHODS,
    MODES,
    PAPER_BATCH,
    HarmonizationSettings,
)

HARMONIZATION = grouped(
    "harmonization",
    Option("batch", str, "COL", "the acquisition columns whose effect is removed", count="+"),
    choice("method", METHODS, "default: robust, unless a mode, engine or preset needs combat"),
    choice("mode", MODES, "for ComBat (default: covariate with groups or stages, else collective)"),
    Option(
        "group",
        str,
        "COL",
        "the column of groups whose differences are kept (ComBat's default: from stage and label)",
    ),
    Option("covariates", str, "COL", "columns whose effect is kept, such as age", count="+"),
    conditions("reference", "map that column's other protocols onto this one"),
    conditions("cut_points", "group a numeric column, as in slice_thickness=1.25,2.5", "COL=N,N"),
    switch("accept_unknown", "treat an unknown acquisition value as a protocol of its own"),
    choice("engine", ENGINES, "the software that fits ComBat (default: nodulekit)"),
)


def harmonization_settings(
    options: Options, default_batch: tuple[str, ...] = ()
) -> HarmonizationSettings | None:
    """None if no harmonization is asked for. `default_batch` is a preset's columns."""
    given = options.given(*(option.name for option in HARMONIZATION))
    if not (batch := options.batch or default_batch):
        for name in filter(given.get, given):
            raise InputError(f"`{name}=` has no effect without `batch=`; add that, or drop it")
        return None
    return HarmonizationSettings(
        batch=tuple(map(column_name, batch)),
        group=column_name(given["group"]) if "group" in given else None,
        covariates=tuple(map(column_name, options.covariates)),
        reference=tuple((column_name(name), value) for name, value in options.reference),
        cut_points=tuple((column_name(name), _numbers(text)) for name, text in options.cut_points),
        **options.given("method", "mode", "accept_unknown", "engine"),
    )


def paper_batch(options: Options) -> tuple[str, ...]:
    """The batch columns that the preset implies, for commands that always harmonize."""
    if options.preset not in (None, PRESET):
        raise InputError(f"the {options.preset} preset does not harmonize; drop `preset=`")
    return PAPER_BATCH if options.preset else ()


def column_name(typed: str) -> str:
    """Tables are read with our spelling of the columns that we know, so KVP means kvp."""
    return known_name(typed) or typed


def _numbers(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.split(",")))
    except ValueError:
        raise InputError(f"`cut_points=` cannot be {text!r}; write it as COL=1.25,2.5") from None
