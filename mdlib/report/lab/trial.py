"""Time one fit in a process of its own, on one thread, with a time limit and its peak memory."""

import contextlib
import ctypes
import json
import math
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.base import clone

ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)
MEASURES = ("error", "seconds", "megabytes", "warm_up_seconds")
#: Allowed for starting Python, loading the data, compiling and predicting.
OVERHEAD_SECONDS = 20


def trial(
    model: Any, data: tuple[Any, ...], limit: float = 3600, cold: bool = False
) -> dict[str, float]:
    """Fit `model` and score it.

    Parameters
    ----------
    model : estimator
        It has to pickle.
    data : tuple
        ``X, y, X_eval, y_eval``.
    limit : float
        The CPU seconds that the fit may take.
    cold : bool
        Start with no compiled code, so that the warm-up measures compilation.

    Returns
    -------
    dict
        The ``error``, the CPU ``seconds`` of the fit, the ``megabytes`` that it added at its peak
        (on Linux), and the ``warm_up_seconds``. All are NaN if the limit was passed.
    """
    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder) / "job.joblib"
        joblib.dump((model, data), job)
        env = os.environ | ONE_THREAD | ({"NUMBA_CACHE_DIR": folder} if cold else {})
        command = [sys.executable, "-m", __name__, str(job)]
        try:
            done = subprocess.run(
                command, env=env, capture_output=True, text=True, timeout=limit + OVERHEAD_SECONDS
            )
        except subprocess.TimeoutExpired:
            return dict.fromkeys(MEASURES, math.nan)
        if done.returncode:
            raise RuntimeError(f"{model} failed: {done.stderr[-2000:]}")
        result = json.loads(job.with_suffix(".json").read_text())
    return result if result["seconds"] <= limit else dict.fromkeys(MEASURES, math.nan)


def _megabytes(field: str) -> float:
    status = Path("/proc/self/status")
    lines = status.read_text().splitlines() if status.exists() else []
    return next((int(s.split()[1]) * 1024 / 1e6 for s in lines if s.startswith(field)), math.nan)


def _run(job: Path) -> None:
    warnings.simplefilter("ignore")  # solvers stopped early on purpose say so
    model, (X, y, X_eval, y_eval) = joblib.load(job)
    began = time.process_time()
    last = model[-1] if hasattr(model, "steps") else model
    if hasattr(last, "rivals"):  # only our estimator compiles
        spare = clone(last).set_params(epochs=1)
        rows = np.arange(300)
        spare.fit(X[rows], rows % min(150, len(np.unique(y))))
    warm_up = time.process_time() - began
    with contextlib.suppress(OSError, AttributeError):
        ctypes.CDLL("libc.so.6").malloc_trim(0)  # or the fit would reuse freed pages unseen
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, began = _megabytes("VmRSS"), time.process_time()
    model.fit(X, y)
    seconds, added = time.process_time() - began, _megabytes("VmHWM") - before
    parts = [model.predict(X_eval[i : i + 2000]) for i in range(0, len(y_eval), 2000)]
    values = float(np.mean(np.concatenate(parts) != y_eval)), seconds, added, warm_up
    job.with_suffix(".json").write_text(json.dumps(dict(zip(MEASURES, values, strict=True))))


if __name__ == "__main__":
    _run(Path(sys.argv[1]))
