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
from functools import cache
from typing import Any

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from mdlib.loss import BLOCK_SCORES

#: Libraries of threadpoolctl, each with the number of threads that it was allowed.
Limits = list[tuple[Any, int]]


class _Blas:
    """Most libraries have one limit for the process, which fits that overlap must share."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users: dict[int, int] = {}  # for each thread inside, the threads that it may use
        self._shared: Limits = []
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget_other_threads)

    @contextmanager
    def single_threaded(self) -> Iterator[int]:
        """Hold BLAS to one thread, and yield the number that it had."""
        if (me := threading.get_ident()) in self._users:
            yield self._users[me]
            return
        own: Limits = []
        try:
            with self._lock:
                if not self._users:
                    self._shared = _limits(per_thread=False)
                own = _limits(per_thread=True)
                # The most: some packages, SCS for one, load a BLAS that only ever has one thread.
                self._users[me] = max((n for _, n in self._shared + own), default=0) or _cores()
                _limit(self._shared + own)
            yield self._users[me]
        finally:
            _restore(own)
            with self._lock:
                self._users.pop(me, None)
                self._restore_if_unused()

    def _restore_if_unused(self) -> None:
        if not self._users:
            _restore(self._shared)
            self._shared = []

    def _forget_other_threads(self) -> None:
        """A forked process has only the thread that forked: no other will let go of anything."""
        self._lock = threading.Lock()
        self._users = {user: n for user, n in self._users.items() if user == threading.get_ident()}
        self._restore_if_unused()


@cache
def _libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _limits(per_thread: bool) -> Limits:
    """Return the libraries in which each thread has a limit of its own, or else the others."""

    def is_per_thread(library: Any) -> bool:
        kind = library.internal_api
        return kind == "mkl" or (kind == "openblas" and library.threading_layer == "openmp")

    chosen = [library for library in _libraries() if is_per_thread(library) == per_thread]
    return [(library, library.get_num_threads() or 1) for library in chosen]


def _set(library: Any, threads: int) -> None:
    # threadpoolctl ignores OpenBLAS's public setter in every thread but the first that used it,
    # such as one that opened `threadpool_limits` and then started the fits.
    getattr(library, "_real_set_num_threads", library.set_num_threads)(threads)


def _limit(limits: Limits) -> None:
    for library, _ in limits:
        _set(library, 1)


def _restore(limits: Limits) -> None:
    for library, threads in limits:
        if library.get_num_threads() == 1:  # or someone has chosen another limit since
            _set(library, threads)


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
        pool = ThreadPoolExecutor(threads, initializer=lambda: _limit(_limits(per_thread=True)))
        try:
            list(pool.map(work, parts))
        finally:
            pool.shutdown(cancel_futures=True)  # so that Ctrl-C waits for no more blocks
