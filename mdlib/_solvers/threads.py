"""Work on blocks of rows, on every core, with results that do not depend on how many there are.

Block boundaries are fixed and BLAS runs each block on one thread. The number of threads is the
number that BLAS was allowed, so threadpoolctl, joblib and OMP_NUM_THREADS all limit it.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController

from mdlib.loss import BLOCK_SCORES


class _Blas:
    """BLAS's thread limit is global, so fits that overlap in threads must share one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users, self._threads = 0, 1
        self._libraries: Any = None
        self._limit: Any = None

    @contextmanager
    def single_threaded(self) -> Iterator[int]:
        """Hold BLAS to one thread, and yield the number that it had."""
        with self._lock:
            if not self._users:
                self._libraries = self._libraries or ThreadpoolController().select(user_api="blas")
                # The most: some packages, SCS for one, load a BLAS that only ever has one thread.
                self._threads = max((i["num_threads"] for i in self._libraries.info()), default=1)
                self._limit = self._libraries.limit(limits=1)
            self._users += 1
        try:
            yield self._threads
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limit.restore_original_limits()


single_threaded_blas = _Blas().single_threaded


def blocks(m: int, width: int) -> list[slice]:
    """Cut `m` rows, each of which needs `width` numbers of scratch space, into slices."""
    size = max(1, BLOCK_SCORES // width)
    return [slice(first, min(m, first + size)) for first in range(0, m, size)]


def for_blocks(work: Callable[[slice], None], m: int, width: int) -> None:
    """Call `work` on each of `blocks`, in parallel."""
    parts = blocks(m, width)
    with single_threaded_blas() as threads:
        if min(threads, len(parts)) <= 1:
            for part in parts:
                work(part)
            return
        pool = ThreadPoolExecutor(threads)
        try:
            list(pool.map(work, parts))
        finally:
            pool.shutdown(cancel_futures=True)  # so that Ctrl-C waits for no more blocks
