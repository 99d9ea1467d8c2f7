"""Score a few examples against a few classes in 8-bit integers, as explicit vector code.

LLVM does not reliably find x86's multiply-add of pairs of bytes, so it is named where the
processor has it. Elsewhere plain products give the same sums. After editing, clear numba's cache.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from mdlib._solvers.compiled import instruction

#: A tile's sums, for this many examples and classes, fill half of AVX2's registers.
ROWS, LANES = 4, 16
#: The features that one instruction takes from an example: a word of bytes.
DEPTH = 4
LOWEST = -(2**31)

WORD = ir.IntType(32)
KEYS = ir.VectorType(WORD, LANES)
BYTES = ir.VectorType(ir.IntType(8), DEPTH * LANES)
# Each class has two sums, side by side in one word.
SUMS = ir.VectorType(ir.IntType(16), 2 * LANES)


@instruction
def keep_best(
    context: Any,
    best: Any,
    at: Any,
    group: Any,
    batch: Any,
    own: Any,
    panels: Any,
    offsets: Any,
    panel: Any,
    mask: Any,
) -> Any:
    """Raise ``best[at : at + ROWS, group : group + LANES]`` to the keys of a panel of classes.

    A key has a score, modulo 2**16, in its upper half. Its bits in `mask` give way to the class,
    so one maximum finds both.

    Parameters
    ----------
    best : ndarray of shape (b, groups), int32
    at, group : int
    batch : ndarray of shape (b, DEPTH * words), uint8
        The examples.
    own : ndarray of shape (b,), int32
        Their classes, which get the lowest score.
    panels : ndarray of shape (count, words, LANES, DEPTH), int8
        The weights of LANES classes in each panel. A pair of products must fit in 16 bits.
    offsets : ndarray of shape (count, LANES), int32
        Added to the keys.
    panel : int
    mask : int
        It covers at least the lower half.
    """

    def generate(context: Any, b: Any, signature: Any, arguments: Any) -> None:
        best, at, group, batch, own, panels, offsets, panel, mask = arguments
        kinds, index = dict(zip(arguments, signature.args, strict=True)), at.type

        def pointer(array: Any, kind: Any, *indices: Any) -> Any:
            view = context.make_array(kinds[array])(context, b, array)
            return b.bitcast(
                cgutils.get_item_pointer(context, b, kinds[array], view, indices), kind.as_pointer()
            )

        def spread(word: Any) -> Any:
            return _pick(b, b.insert_element(KEYS(None), b.trunc(word, WORD), WORD(0)), [0] * LANES)

        features = context.codegen().magic_tuple()[2].split(",")
        rows = [b.add(at, index(row)) for row in range(ROWS)]
        totals = [cgutils.alloca_once_value(b, SUMS(None)) for _ in rows]
        words = b.extract_value(context.make_array(kinds[panels])(context, b, panels).shape, 1)
        with cgutils.for_range(b, words) as loop:
            w = b.load(pointer(panels, BYTES, panel, loop.index, index(0), index(0)), align=1)
            for row, total in zip(rows, totals, strict=True):
                word = b.load(pointer(batch, WORD, row, b.mul(loop.index, index(DEPTH))), align=1)
                pairs = _multiply_pairs(b, features, b.bitcast(spread(word), BYTES), w)
                b.store(b.add(b.load(total), pairs), total)

        classes = b.add(spread(b.mul(panel, index(LANES))), KEYS(list(range(LANES))))
        offset = b.load(pointer(offsets, KEYS, panel, index(0)), align=4)
        for row, total in zip(rows, totals, strict=True):
            halves = b.bitcast(b.load(total), KEYS)
            score = b.add(b.add(halves, b.shl(halves, KEYS(16))), offset)
            rival = b.icmp_signed("!=", classes, spread(b.load(pointer(own, WORD, row))))
            # Selecting between whole keys would compile to a masked store, which is slow on AMD.
            key = b.or_(b.select(rival, b.and_(score, spread(b.not_(mask))), KEYS(LOWEST)), classes)
            target = pointer(best, KEYS, row, group)
            best_key = _call(b, f"llvm.smax.v{LANES}i32", KEYS, key, b.load(target, align=4))
            b.store(best_key, target, align=4)

    size = types.intp
    return types.void(best, size, size, batch, own, panels, offsets, size, size), generate


def _multiply_pairs(b: Any, features: list[str], z: Any, w: Any) -> Any:
    """Emit ``z[0::2] * w[0::2] + z[1::2] * w[1::2]``, for unsigned z and signed w."""
    count = BYTES.count
    if "+avx512bw" in features:
        return _call(b, "llvm.x86.avx512.pmaddubs.w.512", SUMS, z, w)
    if "+avx2" in features:
        half = ir.VectorType(SUMS.element, LANES)
        low, high = (
            _call(b, "llvm.x86.avx2.pmadd.ub.sw", half, _pick(b, z, lanes), _pick(b, w, lanes))
            for lanes in (range(count // 2), range(count // 2, count))
        )
        return _pick(b, low, range(SUMS.count), high)
    z, w, byte = b.bitcast(z, SUMS), b.bitcast(w, SUMS), SUMS(8)
    upper = b.mul(b.lshr(z, byte), b.ashr(w, byte))
    return b.add(upper, b.mul(b.and_(z, SUMS(255)), b.ashr(b.shl(w, byte), byte)))


def _pick(b: Any, vector: Any, lanes: Any, then: Any = None) -> Any:
    """Emit the given lanes of a vector, or of two vectors end to end."""
    return b.shuffle_vector(vector, then or vector, ir.VectorType(WORD, len(lanes))(list(lanes)))


def _call(b: Any, name: str, result: Any, x: Any, y: Any) -> Any:
    kind = ir.FunctionType(result, [x.type, y.type])
    return b.call(cgutils.get_or_insert_function(b.module, kind, name), [x, y])
