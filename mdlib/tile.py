"""Score a few examples against a few classes in 8-bit integers, as explicit vector code.

LLVM finds the multiply-add of pairs of bytes (x86's ``pmaddubsw``) only in this form, and not in a
loop that numba writes. The code names no processor. After editing it, clear numba's cache.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from mdlib.compiled import instruction

#: A tile's sums, for this many examples and classes, fill half of AVX2's registers.
ROWS, LANES = 4, 16
#: The features that one instruction takes from an example: a word of bytes.
DEPTH = 4
LOWEST = -(2**31)

WORD = ir.IntType(32)
KEYS = ir.VectorType(WORD, LANES)
BYTES = ir.VectorType(ir.IntType(8), DEPTH * LANES)
# Each class has two sums, side by side in one word.
SUMS, WIDE_SUMS = (ir.VectorType(kind, 2 * LANES) for kind in (ir.IntType(16), WORD))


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

        def pick(vector: Any, lanes: Any) -> Any:
            return b.shuffle_vector(vector, vector, ir.VectorType(WORD, len(lanes))(list(lanes)))

        def spread(word: Any) -> Any:
            return pick(b.insert_element(KEYS(None), b.trunc(word, WORD), WORD(0)), [0] * LANES)

        def extreme(name: str, x: Any, y: Any) -> Any:
            kind = ir.FunctionType(x.type, [x.type] * 2)
            name = f"llvm.{name}.v{x.type.count}i32"
            return b.call(cgutils.get_or_insert_function(b.module, kind, name), [x, y])

        rows = [b.add(at, index(row)) for row in range(ROWS)]
        totals = [cgutils.alloca_once_value(b, SUMS(None)) for _ in rows]
        words = b.extract_value(context.make_array(kinds[panels])(context, b, panels).shape, 1)
        with cgutils.for_range(b, words) as loop:
            w = b.load(pointer(panels, BYTES, panel, loop.index, index(0), index(0)), align=1)
            for row, total in zip(rows, totals, strict=True):
                word = b.load(pointer(batch, WORD, row, b.mul(loop.index, index(DEPTH))), align=1)
                z = b.bitcast(spread(word), BYTES)
                even, odd = (
                    b.mul(b.zext(pick(z, half), WIDE_SUMS), b.sext(pick(w, half), WIDE_SUMS))
                    for half in (range(first, DEPTH * LANES, 2) for first in (0, 1))
                )
                # The instruction saturates, so LLVM has to be told to, though no pair needs it.
                pairs = extreme("smax", b.add(even, odd), WIDE_SUMS(-(2**15)))
                pairs = extreme("smin", pairs, WIDE_SUMS(2**15 - 1))
                b.store(b.add(b.load(total), b.trunc(pairs, SUMS)), total)

        classes = b.add(spread(b.mul(panel, index(LANES))), KEYS(list(range(LANES))))
        offset = b.load(pointer(offsets, KEYS, panel, index(0)), align=4)
        for row, total in zip(rows, totals, strict=True):
            halves = b.bitcast(b.load(total), KEYS)
            score = b.add(b.add(halves, b.shl(halves, KEYS(16))), offset)
            rival = b.icmp_signed("!=", classes, spread(b.load(pointer(own, WORD, row))))
            # Selecting between whole keys would compile to a masked store, which is slow on AMD.
            key = b.or_(b.select(rival, b.and_(score, spread(b.not_(mask))), KEYS(LOWEST)), classes)
            target = pointer(best, KEYS, row, group)
            b.store(extreme("smax", key, b.load(target, align=4)), target, align=4)

    size = types.intp
    return types.void(best, size, size, batch, own, panels, offsets, size, size), generate
