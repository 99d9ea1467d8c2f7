"""The two loops of a step, as explicit vector code that reads the int16 rows directly.

A row is so short that the checks and the leftovers of a loop that LLVM vectorises by itself cost
as much as the arithmetic. Every array here is C-ordered, and W may be wider than Z.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from mdlib._solvers.compiled import LINE, aligned_zeros, instruction

#: The bits of one vector of weights. A processor with shorter registers uses several.
BITS = 512
FAST = ("fast",)


def aligned(A: NDArray) -> NDArray:
    """Return a copy of a matrix, widened with zeros, in which no vector straddles cache lines."""
    wide = aligned_zeros((len(A), A.shape[1] + -A.shape[1] % (LINE // A.itemsize)), A.dtype)
    wide[:, : A.shape[1]] = A
    return wide


@instruction
def products(context: Any, Z: Any, i: Any, W: Any, classes: Any) -> Any:
    """Return the tuple of ``Z[i] @ W[c]`` for each c in `classes`, a tuple of uint32."""

    def generate(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
        z, width = _row(context, b, Z, *arguments[:2])
        numbers = [b.zext(c, width.type) for c in cgutils.unpack_tuple(b, arguments[3])]
        rows = [_row(context, b, W, arguments[2], c)[0] for c in numbers]
        number = context.get_value_type(W.dtype)
        sums = [ir.VectorType(number, BITS // W.dtype.bitwidth)(None)] * len(rows)
        for kind, *span in _spans(b, width, number, W.dtype.bitwidth):
            totals = [cgutils.alloca_once_value(b, _fold(b, s, kind.count)) for s in sums]
            with cgutils.for_range_slice(b, *span) as (j, _):
                x = _load_int16(b, z, j, kind)
                for w, total in zip(rows, totals, strict=True):
                    b.store(_fused(b, x, b.load(_at(b, w, j, kind), align=1), b.load(total)), total)
            sums = [b.load(total) for total in totals]
        found = [b.extract_element(s, ir.IntType(32)(0)) for s in sums]
        return context.make_tuple(b, signature.return_type, found)

    return types.UniTuple(W.dtype, len(classes))(Z, types.intp, W, classes), generate


@instruction
def add_row(context: Any, W: Any, c: Any, factor: Any, Z: Any, i: Any) -> Any:
    """Do ``W[c] += factor * Z[i]``."""

    def generate(context: Any, b: Any, signature: Any, arguments: Any) -> None:
        w, _ = _row(context, b, W, *arguments[:2])
        z, width = _row(context, b, Z, *arguments[3:])
        for kind, *span in _spans(b, width, arguments[2].type, W.dtype.bitwidth):
            first = b.insert_element(kind(None), arguments[2], ir.IntType(32)(0))
            factors = pick(b, first, [0] * kind.count)
            with cgutils.for_range_slice(b, *span) as (j, _):
                target, x = _at(b, w, j, kind), _load_int16(b, z, j, kind)
                b.store(_fused(b, factors, x, b.load(target, align=1)), target, align=1)

    return types.void(W, types.intp, W.dtype, Z, types.intp), generate


def pick(b: Any, vector: Any, lanes: Any, then: Any = None) -> Any:
    """Emit the given lanes of a vector, or of two vectors end to end."""
    places = ir.VectorType(ir.IntType(32), len(lanes))(list(lanes))
    return b.shuffle_vector(vector, then or vector, places)


def _row(context: Any, b: Any, kind: Any, array: Any, i: Any) -> tuple[Any, Any]:
    """Emit the address of row i, and its length."""
    view = context.make_array(kind)(context, b, array)
    width = b.extract_value(view.shape, 1)
    return b.gep(view.data, [b.mul(i, width)]), width


def _spans(b: Any, width: Any, number: Any, bits: int) -> Iterator[tuple[Any, ...]]:
    """Yield a type, a start, a stop and a stride: for whole vectors, quarters, then numbers."""
    start, index = width.type(0), width.type
    for count in (BITS // bits, BITS // bits // 4, 1):
        stop = b.and_(width, index(-count))
        yield ir.VectorType(number, count), start, stop, index(count)
        start = stop


def _at(b: Any, row: Any, j: Any, kind: Any) -> Any:
    return b.bitcast(b.gep(row, [j]), kind.as_pointer())


def _load_int16(b: Any, row: Any, j: Any, kind: Any) -> Any:
    stored = ir.VectorType(ir.IntType(16), kind.count)
    return b.sitofp(b.load(_at(b, row, j, stored), align=1), kind)


def _fused(b: Any, x: Any, y: Any, total: Any) -> Any:
    return b.fadd(total, b.fmul(x, y, flags=FAST), flags=FAST)


def _fold(b: Any, vector: Any, count: int) -> Any:
    """Add the halves of a vector until it has `count` lanes."""
    while (half := vector.type.count // 2) >= count:
        vector = b.fadd(pick(b, vector, range(half)), pick(b, vector, range(half, 2 * half)))
    return vector
