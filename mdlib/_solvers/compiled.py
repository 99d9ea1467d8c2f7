"""Compile a function with numba, and two instructions that numba does not offer."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

# Untyped, because numba supplies the first argument and callers do not.
instruction: Any = intrinsic


def compiled(vector: bool = False) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator that compiles a function, and caches it where that is possible.

    numba's cache does not notice edits in other files, so a compiled function calls only
    compiled functions of its own module. After editing an instruction below, clear the cache.

    Parameters
    ----------
    vector : bool
        Allow sums to be reordered, which vector instructions need.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        options: dict[str, Any] = {"nogil": True, "fastmath": vector, "error_model": "numpy"}
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # a read-only install with no writable home
            return numba.njit(**options)(function)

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
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * 2)
        function = builder.module.declare_intrinsic("llvm.maxnum", [ir.DoubleType()], kind)
        return builder.call(function, arguments, fastmath=["fast"])

    return types.float64(types.float64, types.float64), generate
