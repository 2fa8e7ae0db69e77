"""One row of the benchmark table, and the clock that fills it."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Timing:
    task: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    note: str = ""


def best_seconds(work, repeats=3, clock=time.perf_counter):
    """The shortest wall-clock time of several runs, which is the least disturbed one."""
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def processor_seconds(work, repeats=3):
    """The same for processor time, with that of child processes. Other programs do not count."""

    def used():
        return time.process_time() + os.times().children_user + os.times().children_system

    return best_seconds(work, repeats, used)


def run_command(*words):
    """A `nodulekit` command in a new process, so that its start-up counts."""
    command = [sys.executable, "-m", "nodulekit", *map(str, words)]
    subprocess.run(command, check=True, capture_output=True)


def command_seconds(*words, repeats=2):
    return best_seconds(lambda: run_command(*words), repeats)
