"""Kill extract, take its room away, and let two programs write to one study at once.

python -m Tools.validation.study_faults CASES.csv [ROWS]

Each study must end up byte for byte as that of an unbroken run. Needs Linux or macOS.
"""

import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from nodulekit.cohort.store.study import Study
from nodulekit.features.roles import PATH_COLUMNS
from nodulekit.workflows.extract import extract
from Testing.cohort.small_cohort import add_ball, read_csv, results_of, run_extract, write_csv


def start(cases, study, **options):
    command = [sys.executable, "-m", "nodulekit", "extract", cases, "--out", study, "--jobs", "1"]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, text=True, **options)


def wait_for_records(process, study, count):
    while process.poll() is None and len(list(study.glob("records/c*.json"))) < count:
        time.sleep(0.002)


def finish_and_compare(cases, study, unbroken):
    """Returns how many cases the rerun found done."""
    expected = results_of(unbroken)
    for name, content in results_of(study).items():
        assert content == expected.get(name, content), f"{name} is half written"
    reused = extract(cases, study).reused
    assert results_of(study) == expected
    shutil.rmtree(study)
    return reused


def check_kills(cases, unbroken, count):
    """Every fourth kill comes after the last case, while the tables are written."""
    chance, study = random.Random(0), unbroken.with_name("killed")
    total, found_done = len(read_csv(cases)), []
    while len(found_done) < count:
        with start(cases, study) as process:
            is_late = len(found_done) % 4 == 3
            wait_for_records(process, study, total if is_late else chance.randrange(1, total))
            time.sleep(chance.uniform(0, 0.05))
            process.kill()
        reused = finish_and_compare(cases, study, unbroken)
        found_done += [reused] * (process.returncode == -signal.SIGKILL)
    return found_done


def check_full_disk(cases, unbroken, limits):
    """The system cuts a write short at the limit and fails the next, as it does on a full disk."""
    study, found_done = unbroken.with_name("full"), []
    for limit in limits:

        def cap(limit=limit):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

        with start(cases, study, stderr=subprocess.PIPE, preexec_fn=cap) as process:
            message = process.communicate()[1]
        assert process.returncode in (1, 2), message
        assert "free space" in message, message
        found_done.append(finish_and_compare(cases, study, unbroken))
    return found_done


def check_two_writers(cases, unbroken, added):
    """Two batches of one list, while this process adds and labels cases as an annotator does."""
    study = Study(unbroken.with_name("shared"))
    ids = [f"added-{number}" for number in range(added)]
    with start(cases, study.folder) as one, start(cases, study.folder) as other:
        wait_for_records(one, study.folder, 1)
        for case_id in ids:
            assert add_ball(study, case_id) == study.set_columns(case_id, label="benign") == ""
    assert (one.returncode, other.returncode) == (0, 0)
    rows = read_csv(study.folder / "features.csv")
    assert [(row["case_id"], row["label"]) for row in rows[-added:]] == [(i, "benign") for i in ids]
    for case_id in ids:
        study.remove(case_id)
    assert results_of(study.folder) == results_of(unbroken)


def first_rows(source, count, path):
    """A copy of the start of a case list that works from any folder."""
    rows = read_csv(source)[:count]
    for row in rows:
        row |= {name: source.resolve().parent / row[name] for name in PATH_COLUMNS if row.get(name)}
    return write_csv(path, rows)


def main(source, rows=40):
    with tempfile.TemporaryDirectory() as scratch:
        cases = first_rows(Path(source), int(rows), Path(scratch, "cases.csv"))
        unbroken = Path(scratch, "unbroken")
        assert run_extract(cases, unbroken) == 0
        print("cases found done after each kill:", check_kills(cases, unbroken, count=20))
        limits = [100, 1000, 10_000, 20_000, 50_000, 100_000]
        print("after each full disk:", check_full_disk(cases, unbroken, limits))
        check_two_writers(cases, unbroken, added=20)
        print("three writers at once lost nothing")


if __name__ == "__main__":
    main(*sys.argv[1:])
