"""Work on blocks of rows, on every core, with results that do not depend on how many there are.

Block boundaries are fixed and BLAS runs each block on one thread. The number of threads is the
number that BLAS was allowed, so threadpoolctl, joblib and OMP_NUM_THREADS all limit it. Where
threadpoolctl sees no BLAS, as with Apple's Accelerate, it is OMP_NUM_THREADS or all the cores.
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from mdlib.loss import BLOCK_SCORES


class _Blas:
    """BLAS's thread limit is global, so fits that overlap in threads must share one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users: list[int] = []  # a thread is here once for each block that it is inside
        self._threads = 1
        self._libraries: Any = None
        self._limit: Any = None
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget_other_threads)

    @contextmanager
    def single_threaded(self) -> Iterator[int]:
        """Hold BLAS to one thread, and yield the number that it had."""
        with self._lock:
            if not self._users:
                self._libraries = self._libraries or ThreadpoolController().select(user_api="blas")
                # The most: some packages, SCS for one, load a BLAS that only ever has one thread.
                allowed = [library["num_threads"] for library in self._libraries.info()]
                self._threads = max(allowed) if allowed else _cores()
                self._limit = self._libraries.limit(limits=1)
            self._users.append(threading.get_ident())
        try:
            yield self._threads
        finally:
            with self._lock:
                self._users.remove(threading.get_ident())
                self._restore_if_unused()

    def _restore_if_unused(self) -> None:
        if self._limit is not None and not self._users:
            self._limit.restore_original_limits()
            self._limit = None

    def _forget_other_threads(self) -> None:
        """A forked process has only the thread that forked: no other will let go of anything."""
        self._lock = threading.Lock()
        self._users = [user for user in self._users if user == threading.get_ident()]
        self._restore_if_unused()


def _cores() -> int:
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(wanted)) if wanted.isdecimal() else cpu_count()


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
