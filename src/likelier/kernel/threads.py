"""Share jobs that release the interpreter lock among a pool of threads."""

import functools
import itertools
import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import numpy as np

from likelier import settings
from likelier.arrays import Ints

_JOBS_PER_THREAD = 8
"""With several each, a thread that loses its core holds up little."""


@functools.lru_cache(maxsize=1)
def _pool(helpers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(helpers, "likelier")


if hasattr(os, "register_at_fork"):
    # A child inherits the pool but none of its threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)


def share_out(job: Callable[[slice], None], done: Ints, most_jobs: int) -> None:
    """Run `job` on slices that cover some tasks. `done` is the work up to and including each."""
    threads = settings.threads() if most_jobs > 1 else 1
    count = min(most_jobs, _JOBS_PER_THREAD * threads, len(done))
    if threads == 1 or count == 1:
        job(slice(None))
        return
    cuts = np.searchsorted(done, done[-1] * np.arange(1, count) / count, "right").tolist()
    waiting = deque(itertools.starmap(slice, itertools.pairwise([0, *cuts, len(done)])))

    def work() -> None:
        while True:
            try:
                part = waiting.popleft()
            except IndexError:
                return
            job(part)

    helpers = []
    with suppress(RuntimeError):  # No thread can start, as at exit: this one does it all.
        for _ in range(min(threads, count) - 1):
            helpers.append(_pool(threads - 1).submit(work))
    try:
        work()
    finally:
        waiting.clear()
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
