"""Compile functions with numba, and the instructions that numba does not offer."""

import hashlib
import math
import os
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic
from numpy.typing import NDArray

# Untyped, because numba supplies the first argument and callers do not.
instruction: Any = intrinsic
DOUBLE, WHOLE = ir.DoubleType(), ir.IntType(64)
#: The bytes of a cache line.
LINE = 64
#: The numbers that `at_least` compares at once.
MASK_BITS = 64

if hasattr(os, "register_at_fork"):
    # A fork waits for a compilation in another thread, whose lock the child could never take.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


class _CheckedFiles(IndexDataCacheFile):
    """Machine code with a checksum: a changed byte may still unpickle, and then crash."""

    def save(self, key: Any, data: Any) -> None:
        content = self._dump((self._source_stamp, key, data))
        super().save(key, (hashlib.sha256(content).digest(), content))

    def load(self, key: Any) -> Any:
        checksum, content = super().load(key) or (None, b"")
        if hashlib.sha256(content).digest() != checksum:
            return None
        # Processes that compile at once can leave the index pointing to each other's files.
        stamp, saved_key, data = pickle.loads(content)
        return data if (stamp, saved_key) == (self._source_stamp, key) else None


class _Cache(FunctionCache):
    """numba's cache, which by itself notices neither an edit in another file nor damage."""

    SOURCES = hashlib.sha256(
        b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    ).hexdigest()

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, self.SOURCES)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # a full disk, or damage that could not be cleared
            super().save_overload(sig, data)


def compiled(
    vector: bool = False, leaf: bool = False, inline: bool = False
) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator that compiles a function, and caches it where that is possible.

    Parameters
    ----------
    vector : bool
        Allow sums to be reordered, which vector instructions need.
    leaf : bool
        The function makes no array, so it need not count references, which is slow in a loop.
    inline : bool
        Copy it into its callers.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        options: dict[str, Any] = {"nogil": True, "fastmath": vector, "error_model": "numpy"}
        options |= {"_nrt": not leaf, "forceinline": inline}
        dispatcher: Any = numba.njit(**options)(function)
        try:  # noqa: SIM105
            dispatcher._cache = _Cache(function)
        except RuntimeError:  # a read-only install with no writable home
            pass
        return dispatcher

    return decorate


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> NDArray:
    """Start on a cache line: from NumPy's usual address, vector loads often straddle two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    space = np.zeros(size + LINE, np.uint8)
    return space[-space.ctypes.data % LINE :][:size].view(dtype).reshape(shape)


@instruction
def prefetch(context: Any, address: Any) -> Any:
    """Ask the processor to load a cache line: shuffled rows defeat its own guesses."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(function, [builder.inttoptr(arguments[0], pointer), word(0), word(3), word(1)])

    return types.void(types.uintp), generate


@instruction
def larger(context: Any, a: Any, b: Any) -> Any:
    """LLVM's own maximum. It vectorises a loop over this, but not one over Python's `max`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        number = arguments[0].type
        kind = ir.FunctionType(number, [number, number])
        function = builder.module.declare_intrinsic("llvm.maxnum", [number], kind)
        return builder.call(function, arguments, fastmath=["nnan", "nsz", "reassoc"])

    return a(a, a), generate


@instruction
def at_least(context: Any, address: Any, least: Any) -> Any:
    """Return a bit for each of `MASK_BITS` float32 at `address`, set if it reaches `least`."""

    def generate(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
        lanes, word = ir.VectorType(ir.FloatType(), MASK_BITS), ir.IntType(32)
        values = b.load(b.inttoptr(arguments[0], lanes.as_pointer()), align=4)
        first = b.insert_element(lanes(None), arguments[1], word(0))
        bound = b.shuffle_vector(first, first, ir.VectorType(word, MASK_BITS)(None))
        return b.bitcast(b.fcmp_ordered(">=", values, bound), WHOLE)

    return types.int64(types.uintp, types.float32), generate


@instruction
def lowest_bit(context: Any, bits: Any) -> Any:
    """Return the place of the lowest bit that is set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate


@instruction
def call_number(context: Any, address: Any, x: Any) -> Any:
    """Call the C function of one number at `address`, so that a kernel is compiled only once."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(DOUBLE, [DOUBLE])
        return builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), arguments[1:])

    return types.float64(types.int64, types.float64), generate


@instruction
def call_loss(context: Any, address: Any, scores: Any, count: Any, y: Any, rho: Any) -> Any:
    """Call the loss at `address`, which turns the `count` float64 at `scores` into its slopes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(DOUBLE, [DOUBLE.as_pointer(), WHOLE, WHOLE, DOUBLE])
        function = builder.inttoptr(arguments[0], kind.as_pointer())
        return builder.call(
            function, [builder.inttoptr(arguments[1], kind.args[0]), *arguments[2:]]
        )

    whole = types.int64
    return types.float64(whole, types.uintp, whole, whole, types.float64), generate


@compiled(vector=True, leaf=True)
def largest(values: Any) -> float:
    """Return the largest entry of a vector that is not empty."""
    top = values[0]
    for at in range(len(values)):
        top = larger(top, values[at])
    return top
