"""nodulekit verify: our features against PyRadiomics, or our ComBat against neuroCombat."""

from nodulekit.cohort.cases import read_cases
from nodulekit.cohort.feature_tables import is_case_list
from nodulekit.cohort.tables.harmonized import read_training_table
from nodulekit.commands.options.common import RUNNING, naming, table_options, table_source, workers
from nodulekit.commands.options.extraction import EXTRACTION, extraction_settings
from nodulekit.commands.options.harmonization import HARMONIZATION, harmonization_settings
from nodulekit.commands.options.reading import Options
from nodulekit.commands.result import Result
from nodulekit.errors import InputError
from nodulekit.harmonization.settings import HarmonizationSettings
from nodulekit.progress import Progress
from nodulekit.reference.neurocombat import TOLERANCE_SD, compare_with_neurocombat
from nodulekit.workflows.verify import verify_cases

EPILOG = (
    "A case list or a study is compared with PyRadiomics. With `batch=`, a study or a feature "
    "table is compared with neuroCombat. The exit status is 0 if everything agrees, and 1 if "
    "a value differs or a case fails."
)
OPTIONS = [
    *table_options("CASES|TABLE"),
    *EXTRACTION,
    *(option for option in HARMONIZATION if option.name not in ("method", "engine")),
    *RUNNING,
]


def run(options: Options, progress: Progress) -> Result:
    if harmonization := harmonization_settings(options):
        return _harmonized(options, harmonization)
    cases, *others = options.tables
    if others or options.given("join", "where", "features"):
        raise InputError(
            "several tables, `join=`, `where=` and `features=` are for the check against "
            "neuroCombat; add `batch=`, or give one case list or study alone"
        )
    if not (cases.is_dir() or is_case_list(cases, sheet=options.sheet or "")):
        raise InputError(
            f"{cases} lists no scans to compare with PyRadiomics. Give a case list or a study; or, "
            "to compare a feature table's harmonization with neuroCombat, add `batch=`."
        )
    listed = cases if cases.is_dir() else read_cases(cases, naming(options))
    comparison = verify_cases(
        listed, extraction_settings(options, cases), workers(options), progress
    )
    return Result(
        headline=tuple(comparison.lines()),
        failures=tuple((case, f"not compared: {cause}") for case, cause in comparison.failures),
        is_clean=comparison.agrees and not comparison.failures,
    )


def _harmonized(options: Options, settings: HarmonizationSettings) -> Result:
    """The figures are the headline, and the verdict is the note."""
    if extraction_settings(options):
        raise InputError("`batch=` checks harmonization alone; drop the options for extraction")
    table, _ = read_training_table(table_source(options))
    agreement = compare_with_neurocombat(table, settings)
    worst = max(agreement.difference_sd, key=agreement.difference_sd.__getitem__)
    left_out = f" ({agreement.rows_left_out} left out)" if agreement.rows_left_out else ""
    lines = [
        f"Largest difference from neuroCombat, over {agreement.rows_compared} rows{left_out}:",
        f"  {agreement.largest_difference_sd:.2g} standard deviations, in {worst}",
    ]
    for group, ours in agreement.our_orders.items():
        theirs, whose = agreement.their_orders.get(group, ()), f" for {group}" if group else ""
        other = "the same" if ours == theirs else ", ".join(theirs)
        lines.append(f"  order{whose}: {', '.join(ours)}; neuroCombat: {other}")
    verdict = "The values agree to" if agreement.agrees else "The values DIFFER by more than"
    note = f"{verdict} {TOLERANCE_SD:g} standard deviations."
    return Result(headline=tuple(lines), notes=(note,), is_clean=agreement.agrees)
