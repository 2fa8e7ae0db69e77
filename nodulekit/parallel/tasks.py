"""The one way to run many tasks: in this process, in local workers, or on a Dask cluster."""

import contextlib
import itertools
import math
import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import Any, TypeVar

from nodulekit.errors import InputError, NodulekitError
from nodulekit.parallel.local import local_pool
from nodulekit.parallel.worker import Job, Pool, WorkerDiedError, one_thread_limiter
from nodulekit.progress import Progress

Task = TypeVar("Task")
Result = TypeVar("Result")

# A worker takes about a second to import its libraries, so it needs more work than that.
SECONDS_WORTH_A_WORKER = 2.0
TASKS_AHEAD_PER_WORKER = 2


@dataclass(frozen=True)
class Workers:
    """Up to `jobs` local processes (default: one a core), or the Dask cluster at `scheduler`."""

    jobs: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"`jobs=` cannot be {self.jobs}; give 1 or more, or leave it out")

    @property
    def processes(self) -> int:
        if self.jobs is not None:
            return self.jobs
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1


def run_tasks(
    function: Callable[..., Result],
    tasks: Sequence[Task],
    workers: Workers | None = None,
    shared: Any = None,
    *,
    seconds_each: float = 0.1,
    on_crash: Callable[[Task, str], Result] | None = None,
) -> Iterator[tuple[int, Result]]:
    """Yield (index, result) as the tasks finish, holding only a few results at a time.

    `function(task, shared)`, or `function(task)` if nothing is shared, must be importable by
    name. `shared` is sent once to each worker. `seconds_each` is a rough guess, by which a small
    job stays in this process. An exception in a task is raised here.

    A task whose worker dies is tried again. If it kills that one too, its result is
    `on_crash(task, cause)`; without `on_crash` an error follows the other tasks' results.
    """
    workers = workers or Workers()
    job = Job(function, shared)
    worthwhile = math.ceil(len(tasks) * seconds_each / SECONDS_WORTH_A_WORKER)
    processes = min(workers.processes, len(tasks), worthwhile)
    if workers.scheduler and len(tasks):
        from nodulekit.parallel.cluster import cluster_pool

        with cluster_pool(job, workers.scheduler) as pool:
            yield from _results(pool, tasks, on_crash)
    elif processes > 1:
        with local_pool(job, processes) as pool:
            yield from _results(pool, tasks, on_crash)
    else:
        one_thread = one_thread_limiter() if len(tasks) else contextlib.nullcontext
        for index, task in enumerate(tasks):
            with one_thread():
                result = job(task)
            yield index, result


def results_in_order(
    function: Callable[..., Result],
    tasks: Sequence[Task],
    workers: Workers | None,
    shared: Any,
    progress: Progress,
    seconds_each: float,
    on_crash: Callable[[Task, str], Result] | None = None,
) -> list[Result]:
    """`run_tasks` for results that are small enough to be held together."""
    found: dict[int, Result] = {}
    progress(0, len(tasks))
    for index, result in run_tasks(
        function, tasks, workers, shared, seconds_each=seconds_each, on_crash=on_crash
    ):
        found[index] = result
        progress(len(found), len(tasks))
    return [found[index] for index in range(len(tasks))]


def _results(
    pool: Pool, tasks: Sequence[Task], on_crash: Callable[[Task, str], Result] | None
) -> Iterator[tuple[int, Result]]:
    waiting = iter(range(len(tasks)))
    running: dict[Future[bytes], int] = {}
    crashes: list[str] = []
    suspects: list[int] = []
    is_alone = False
    while True:
        room = max(0, TASKS_AHEAD_PER_WORKER * pool.size() - len(running))
        for index in itertools.islice(waiting, room):
            running[pool.submit(pickle.dumps(tasks[index]))] = index
        if not running and suspects:
            # Only a task that kills its worker with no other task there is known to be the cause.
            index, is_alone = suspects.pop(), True
            running[pool.submit(pickle.dumps(tasks[index]))] = index
        if not running:
            break
        # The timeout lets Ctrl+C through on Windows, and notices workers that join a cluster.
        for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
            index = running.pop(future)
            try:
                result, error = pickle.loads(pool.result(future))
            except WorkerDiedError as death:
                if pool.tasks_share_fate and not is_alone:
                    suspects.append(index)
                    continue
                if on_crash is None:
                    crashes.append(str(death))
                    continue
                result, error = on_crash(tasks[index], str(death)), None
            if error is not None:
                raise error
            yield index, result
    if crashes:
        raise NodulekitError(f"{len(crashes)} of {len(tasks)} tasks did not finish: {crashes[0]}")
