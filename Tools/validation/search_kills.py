"""Kill a search at 20 random moments, run it again each time, and compare with an unbroken run.

python -m Tools.validation.search_kills
"""

import sys
import tempfile
from pathlib import Path

from nodulekit.cohort.tables.files import write_feature_table
from Testing.commands import nodulekit
from Testing.models.slice_tables import slice_table
from Tools.validation.kills import finish, killed_runs

OPTIONS = "--architecture 1 2 --width 6 --embedding t-test --epochs 30 60 --outer-folds 2"


def results_in(folder):
    """All but the dated files, and the hidden draft that a kill can leave."""
    paths = [path for path in folder.rglob("[!.]*.*") if path.stem not in ("report", "provenance")]
    return {path.name: path.read_bytes() for path in paths}


def main(folder):
    def work(out):
        assert nodulekit("search", folder / "study", "--out", out, *OPTIONS.split()) == 0

    write_feature_table(slice_table(16, 20, 150), folder / "study")
    work(folder / "unbroken")
    different = 0
    for out, share in killed_runs(work, folder):
        left = sorted(path.name for path in out.iterdir())
        finish(work, out)
        same = results_in(out) == results_in(folder / "unbroken")
        print(f"killed at {share:4.0%}, leaving {left}: {'same' if same else 'DIFFERENT'}")
        different += not same
    return different


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
