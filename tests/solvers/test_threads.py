"""Fits that overlap in threads, forks, and libraries of BLAS that this machine does not have."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba.core.compiler_lock import global_compiler_lock
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

from mdlib import MirrorDescentClassifier
from mdlib._solvers import threads
from mdlib._solvers.threads import for_blocks, single_threaded_blas
from mdlib.loss import BLOCK_SCORES

forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")


def limits():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def weights(X, y):
    return MirrorDescentClassifier(epochs=3, random_state=0).fit(X, y).coef_


def test_one_seed_gives_one_model_in_any_thread(aloi):
    X, y = aloi[0][::8], aloi[1][::8]
    with threadpool_limits(2), ThreadPoolExecutor(3) as pool:
        before, alone = limits(), weights(X, y)
        for found in pool.map(weights, [X] * 4, [y] * 4):
            assert_array_equal(found, alone)
        assert limits() == before


def test_the_limit_holds_until_the_last_thread_leaves():
    first, second = single_threaded_blas(), single_threaded_blas()
    with threadpool_limits(2), ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        before = limits()
        assert one.submit(first.__enter__).result() == 2 and limits() == {1}
        assert other.submit(second.__enter__).result() == 2
        one.submit(first.__exit__, None, None, None).result()
        assert limits() == {1}
        other.submit(second.__exit__, None, None, None).result()
        assert limits() == before != {1}


def test_a_limit_that_each_thread_has_for_itself(monkeypatch):
    class Library(threading.local):
        internal_api, threads = "mkl", 2

        def get_num_threads(self):
            return self.threads

        def set_num_threads(self, threads):
            self.threads = threads

    def visit():
        for_blocks(lambda block: seen.append(library.threads), 4, BLOCK_SCORES)
        return library.threads

    library, seen = Library(), []
    monkeypatch.setattr(threads, "_libraries", lambda: [library])
    with single_threaded_blas(), ThreadPoolExecutor(1) as pool:
        assert (library.threads, pool.submit(visit).result()) == (1, 2)
    assert library.threads == 2 and seen == [1] * 4


@pytest.mark.parametrize(("variable", "expected"), [("", 3), ("2", 2), ("1", 1)])
def test_every_core_is_used_where_no_blas_is_seen(variable, expected, monkeypatch):
    monkeypatch.setattr(threads, "_libraries", list)
    monkeypatch.setattr(threads, "cpu_count", lambda: 3)
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    together, workers = threading.Barrier(expected, timeout=20), set()

    def work(block):
        workers.add(threading.get_ident())
        together.wait()

    for_blocks(work, 6, BLOCK_SCORES)
    assert len(workers) == expected


def child_succeeds(work):
    if not (pid := os.fork()):
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(30)
        try:
            os._exit(0 if work() else 1)
        finally:
            os._exit(2)
    return os.waitpid(pid, 0)[1] == 0


@forks
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_fits_although_it_was_forked_during_a_fit():
    X, y = np.eye(4), np.arange(4)
    expected, fit = weights(X, y), single_threaded_blas()
    with threadpool_limits(2), ThreadPoolExecutor(1) as pool:
        before = limits()
        pool.submit(fit.__enter__).result()
        with single_threaded_blas.__self__._lock:
            fine = child_succeeds(lambda: (weights(X, y) == expected).all() and limits() == before)
        pool.submit(fit.__exit__, None, None, None).result()
    assert fine


@forks
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_compiles_although_it_was_forked_during_a_compilation():
    def compiling():
        with global_compiler_lock:
            began.set()
            threading.Event().wait(0.3)

    began, thread = threading.Event(), threading.Thread(target=compiling)
    thread.start()
    began.wait()
    assert child_succeeds(lambda: global_compiler_lock.acquire() or True)
    thread.join()
