"""NumPy's ``.npz`` archives, read without unpickling anything."""

import io
import math
import zipfile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlib.data._formats import text
from mdlib.data._formats.libsvm import MAX_VALUE
from mdlib.data._formats.text import listing, quoted

_FEATURES = ("x", "x_train", "train_x", "data", "features", "images", "arr_0")
_LABELS = ("y", "y_train", "train_y", "target", "targets", "label", "labels", "arr_1")


def parse(content: bytes, name: str, label: str | None) -> list[tuple[NDArray, list[str]]]:
    """Return the features and labels, then those of the test set if the archive has one."""
    arrays = _arrays(content, name)
    if label is not None and label.lower() not in arrays:
        raise ValueError(f"{name} has no array {quoted(label)}; it has {listing(arrays)}")
    features = next((key for key in _FEATURES if key in arrays), None)
    labels = label.lower() if label else next((key for key in _LABELS if key in arrays), None)
    if features is None or labels is None:
        raise ValueError(f"{name} must hold arrays named 'X' and 'y'; it has {listing(arrays)}")
    pairs = [(features, labels)]
    pairs += [p for p in (("x_test", "y_test"), ("test_x", "test_y")) if set(p) <= set(arrays)][:1]
    return [_pair(_load(arrays[x], name, x), _load(arrays[y], name, y), name) for x, y in pairs]


def _arrays(content: bytes, name: str) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > text.MAX_BYTES:
                raise text.too_large(name)
            return {n.removesuffix(".npy").lower(): archive.read(n) for n in archive.namelist()}
    except text.DAMAGE as error:
        raise ValueError(f"{name}: the archive is truncated or damaged ({error})") from None


def _load(content: bytes, name: str, key: str) -> NDArray:
    stream, npy = io.BytesIO(content), np.lib.format
    try:
        old = npy.read_magic(stream) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(stream)
        if dtype.hasobject:
            raise ValueError("it holds pickled objects; save it with .astype(str) or as numbers")
        # NumPy would allocate whatever the header claims.
        if math.prod(shape) * max(dtype.itemsize, 1) > len(content):
            raise ValueError(f"it is too short for its shape {shape}")
        return np.load(io.BytesIO(content), allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise ValueError(f"{name}: the array {quoted(key)} cannot be read: {error}") from None


def _pair(X: NDArray, y: Any, name: str) -> tuple[NDArray, list[str]]:
    y = y[:, 0] if y.ndim == 2 and y.shape[1] == 1 else y
    if X.ndim < 2 or y.ndim != 1 or len(X) != len(y) or not X.size:
        raise ValueError(
            f"{name}: expected features of shape (m, d) and labels of shape (m,), "
            f"not {X.shape} and {y.shape}"
        )
    if X.dtype.kind not in "biuf":
        raise ValueError(f"{name}: the features must be real numbers, not {X.dtype}")
    with np.errstate(over="ignore"):
        X = X.reshape(len(X), -1).astype(np.float32)
    if (huge := np.argwhere(np.abs(X) > MAX_VALUE)).size:
        row, column = huge[0]
        raise ValueError(f"{name}: X[{row}, {column}] is infinite or beyond {MAX_VALUE:g}")
    if y.dtype.kind == "S":
        return X, [value.decode(errors="replace") for value in y]
    if y.dtype.kind == "f":
        return X, ["" if np.isnan(value) else str(value).removesuffix(".0") for value in y]
    return X, [str(value) for value in y]
