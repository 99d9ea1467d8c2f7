"""Compile functions with numba, and the instructions that numba does not offer."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

# Untyped, because numba supplies the first argument and callers do not.
instruction: Any = intrinsic
DOUBLE, WHOLE = ir.DoubleType(), ir.IntType(64)


class _Cache(FunctionCache):
    """numba's cache, which by itself notices neither an edit in another file nor damage."""

    SOURCES = hashlib.sha256(
        b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    ).hexdigest()

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = self.SOURCES

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            self.flush()
            return None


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
