"""Damage files at random, and check that each is read or refused, within 2 GB and 10 s of CPU.

    python -m Tools.validation.fuzz_readers [--trials N] [--first SEED] [KIND...]

A traceback, a crash, a hang, a warning, or a patient's name in a message is a fault. Needs Linux.
None is found in 10,000 files of each kind. The tests run the first 40.
"""

import argparse
import os
import resource
import signal
import tempfile
import warnings
from pathlib import Path

import numpy as np

from Testing.imaging.damage import damaged, fault_of, targets

MEMORY_BYTES, CPU_SECONDS = 2 << 30, 10


def run_trials(kind, path, read, good, seeds, state):
    """In a child, up to the first fault. Each seed is noted first, to trace a crash to it."""
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    warnings.simplefilter("error")
    for seed in seeds:
        state.write_text(str(seed), "utf-8")
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        path.write_bytes(damaged(good, np.random.default_rng(seed)))
        if fault := fault_of(path, read):
            print(f"{kind}, seed {seed}: {fault}", flush=True)
            return 1
    return 0


def count_faults(kind, path, read, seeds, state):
    read(path)
    good, faults = path.read_bytes(), 0
    while seeds:
        if not os.fork():
            os._exit(run_trials(kind, path, read, good, seeds, state))
        status, last = os.waitstatus_to_exitcode(os.wait()[1]), int(state.read_text("utf-8"))
        if status < 0:
            print(f"{kind}, seed {last}: ended by {signal.Signals(-status).name}", flush=True)
        faults, seeds = faults + bool(status), range(last + 1, seeds.stop)
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*")
    parser.add_argument("--trials", type=int, default=3000)
    parser.add_argument("--first", type=int, default=0)
    arguments = parser.parse_args()
    seeds, total = range(arguments.first, arguments.first + arguments.trials), 0
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        tempfile.tempdir = folder
        found = targets(Path(folder))
        for kind in arguments.kinds or found:
            faults = count_faults(kind, *found[kind], seeds, Path(folder, "seed"))
            print(f"{kind}: {faults} faults in {len(seeds)} files", flush=True)
            total += faults
    return int(total > 0)


if __name__ == "__main__":
    raise SystemExit(main())
