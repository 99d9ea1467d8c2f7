"""Score a few examples against a few classes in 8-bit integers, as explicit vector code.

LLVM does not reliably find x86's multiply-adds of two or four bytes, so they are named where the
processor has them. Elsewhere plain products give the same sums.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from mdlib._solvers.compiled import instruction
from mdlib._solvers.whitened.vectors import pick

#: The sums of this many examples against a panel of this many classes fill half of AVX2's
#: registers, and those against this many panels fill half of AVX-512's.
ROWS, LANES, PANELS = 4, 16, 4
#: The features that one instruction takes from an example: a word of bytes.
DEPTH = 4
LOWEST = -(2**31)
VNNI = "+avx512vnni"

WORD = ir.IntType(32)
KEYS = ir.VectorType(WORD, LANES)
BYTES = ir.VectorType(ir.IntType(8), DEPTH * LANES)
# Without VNNI, the instruction for four bytes, each class has two sums, side by side in one word.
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
    """Raise ROWS rows of `best` from ``[at, group]`` on to the keys of PANELS panels of classes.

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
    panels : ndarray of shape (count, words, LANES), int32
        The weights of LANES classes in each panel, as words of signed bytes.
        A pair of products must fit in 16 bits.
    offsets : ndarray of shape (count, LANES), int32
        Added to the keys.
    panel : int
        The first one.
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
            return pick(b, b.insert_element(KEYS(None), b.trunc(word, WORD), WORD(0)), [0] * LANES)

        def keep(row: Any, part: int, sums: Any) -> None:
            number, score = b.add(panel, index(part)), b.shl(sums, KEYS(16))
            offset = b.load(pointer(offsets, KEYS, number, index(0)), align=4)
            score = b.add(score if VNNI in features else b.add(score, sums), offset)
            classes = b.add(spread(b.mul(number, index(LANES))), KEYS(list(range(LANES))))
            rival = b.icmp_signed("!=", classes, spread(b.load(pointer(own, WORD, row))))
            # Selecting between whole keys would compile to a masked store, which is slow on AMD.
            key = b.or_(b.select(rival, b.and_(score, spread(b.not_(mask))), KEYS(LOWEST)), classes)
            target = pointer(best, KEYS, row, b.add(group, index(part * LANES)))
            best_key = _call(b, f"llvm.smax.v{LANES}i32", KEYS, key, b.load(target, align=4))
            b.store(best_key, target, align=4)

        features = context.codegen().magic_tuple()[2].split(",")
        rows = [b.add(at, index(row)) for row in range(ROWS)]
        words = b.extract_value(context.make_array(kinds[panels])(context, b, panels).shape, 1)
        # Loads are the limit, so a word of an example serves as many panels as there is room for.
        together = PANELS if "+avx512bw" in features else 1
        for parts in (range(first, first + together) for first in range(0, PANELS, together)):
            totals = {(r, p): cgutils.alloca_once_value(b, KEYS(None)) for r in rows for p in parts}
            with cgutils.for_range(b, words) as loop:
                place = loop.index, index(0)
                starts = {p: pointer(panels, KEYS, b.add(panel, index(p)), *place) for p in parts}
                weights = {part: b.load(start, align=1) for part, start in starts.items()}
                for row in rows:
                    z = b.load(pointer(batch, WORD, row, b.mul(loop.index, index(DEPTH))), align=1)
                    for part, w in weights.items():
                        total = totals[row, part]
                        b.store(_add_products(b, features, b.load(total), spread(z), w), total)
            for (row, part), total in totals.items():
                keep(row, part, b.load(total))

    size = types.intp
    return types.void(best, size, size, batch, own, panels, offsets, size, size), generate


def _add_products(b: Any, features: list[str], total: Any, z: Any, w: Any) -> Any:
    """Emit the sum of `total` and each word's four products: whole, or two in each half."""
    if VNNI in features:
        return _call(b, "llvm.x86.avx512.vpdpbusd.512", KEYS, total, z, w)
    pairs = _multiply_pairs(b, features, b.bitcast(z, BYTES), b.bitcast(w, BYTES))
    return b.bitcast(b.add(b.bitcast(total, SUMS), pairs), KEYS)


def _multiply_pairs(b: Any, features: list[str], z: Any, w: Any) -> Any:
    """Emit ``z[0::2] * w[0::2] + z[1::2] * w[1::2]``, for unsigned z and signed w."""
    count = BYTES.count
    if "+avx512bw" in features:
        return _call(b, "llvm.x86.avx512.pmaddubs.w.512", SUMS, z, w)
    if "+avx2" in features:
        half = ir.VectorType(SUMS.element, LANES)
        low, high = (
            _call(b, "llvm.x86.avx2.pmadd.ub.sw", half, pick(b, z, lanes), pick(b, w, lanes))
            for lanes in (range(count // 2), range(count // 2, count))
        )
        return pick(b, low, range(SUMS.count), high)
    z, w, byte = b.bitcast(z, SUMS), b.bitcast(w, SUMS), SUMS(8)
    upper = b.mul(b.lshr(z, byte), b.ashr(w, byte))
    return b.add(upper, b.mul(b.and_(z, SUMS(255)), b.ashr(b.shl(w, byte), byte)))


def _call(b: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [x.type for x in arguments])
    return b.call(cgutils.get_or_insert_function(b.module, kind, name), arguments)
