"""Weights stored by feature, and only for the classes that have one.

Each feature owns a block of slots in one long array. A small block is a hash table of classes,
which doubles as it fills. Once that would save little, the block gets one slot for every class.
The values lie in arrays of shape (slots, 1), beside the keys; an empty slot holds zeros.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from mdlib._solvers.compiled import aligned_zeros, compiled, instruction, lowest_bit

# Columns of `Table.blocks`.
FIRST, SIZE, COUNT = range(3)
# Entries of `Table.ledger`. From FREE on come the lists of abandoned blocks, by log2 of their size.
CLASSES, END, PAIRS, FREE = range(4)
#: The smallest block, and the keys that one vector instruction compares.
SMALLEST, BUCKET = 4, 16
LIMIT = 2**31 - 1


class Table(NamedTuple):
    """The keys of the slots. A solver that stores all k × d weights has no `blocks`."""

    blocks: NDArray  # (d + 1, 3), int32
    keys: NDArray  # (slots,), int32: a class, or k in an empty slot
    ledger: NDArray  # (FREE + 32,), int64


def empty(features: int, k: int) -> Table:
    """Return a table with no weight. Slot 0 stays empty, and stands for every absent pair."""
    ledger = np.zeros(FREE + 32, np.int64)
    ledger[CLASSES], ledger[END] = k, 1
    return Table(np.zeros((features, 3), np.int32), np.full(1 + BUCKET, k, np.int32), ledger)


def grow(owner: Any, *names: str) -> None:
    """Double the room in these arrays of a solver, one by one. One with no rows stays so."""
    used, slots = owner.ledger[END], min(2 * len(owner.keys) + 2**14, LIMIT)
    if len(owner.keys) == LIMIT:
        raise MemoryError(f"the model needs more than {LIMIT:,} stored weights")
    for name in names:
        if len(old := getattr(owner, name)):
            new = aligned_zeros((slots, *old.shape[1:]), old.dtype)  # a page is free until used
            new[:used] = old[:used]
            setattr(owner, name, new)


def trimmed(state: dict[str, NDArray]) -> dict[str, NDArray]:
    """Return a solver's arrays without their spare slots, which need not be stored."""
    if not len(state.get("blocks", ())):
        return state
    slotted = {"V", "U", "H", "S", "keys", "links"}
    return {n: a[: state["ledger"][END] + BUCKET] if n in slotted else a for n, a in state.items()}


@instruction
def _first_of(context: Any, address: Any, one: Any, other: Any) -> Any:
    """Return the first of BUCKET keys that is `one` or `other`, or BUCKET, without a branch."""

    def generate(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
        word, bits = ir.IntType(32), ir.IntType(BUCKET)
        lanes = ir.VectorType(word, BUCKET)
        keys = b.load(b.inttoptr(arguments[0], lanes.as_pointer()), align=4)
        found = bits(0)
        for value in arguments[1:]:
            first = b.insert_element(lanes(None), b.trunc(value, word), word(0))
            equal = b.icmp_signed("==", keys, b.shuffle_vector(first, first, lanes(None)))
            found = b.or_(found, b.bitcast(equal, bits))
        return b.zext(b.cttz(found, ir.IntType(1)(0)), ir.IntType(64))

    return types.int64(types.uintp, types.int64, types.int64), generate


@compiled(leaf=True, inline=True)
def home(size: int, k: int, c: int) -> int:
    """Return where in a block the search for class c begins."""
    return c if size == k else int((np.int64(c) * 2654435761 & 2**32 - 1) * size >> 32 & -BUCKET)


@compiled(leaf=True, inline=True)
def find(keys: NDArray, first: int, size: int, k: int, c: int) -> int:
    """Return the slot of class c in a block, or the empty slot that it would take."""
    if size == k:
        return first + c
    # A block always has an empty slot, so the search never passes the end of a short one.
    at = home(size, k, c)
    while True:
        place = _first_of(keys.ctypes.data + np.uintp(4 * (first + at)), c, k)
        if place < BUCKET:
            return first + at + place
        at = (at + BUCKET) & (size - 1)


@compiled(leaf=True, inline=True)
def _size_for(count: int, size: int, k: int) -> int:
    """Return the size of a block that may hold `count` classes."""
    while size != k and 4 * count > 3 * size:
        size = max(SMALLEST, 2 * size)
        size = k if 2 * size > k else size
    return size


@compiled(leaf=True)
def has_room(table: Table, index: NDArray, count: int, classes: int) -> bool:
    """Return whether the first `count` features in `index` can each take `classes` more."""
    blocks, k, end = table.blocks, table.ledger[CLASSES], table.ledger[END] + BUCKET
    if end + 3 * k * count <= len(table.keys):
        return True
    for at in range(count):
        size = blocks[index[at], SIZE]
        new = _size_for(blocks[index[at], COUNT] + classes, size, k)
        if new != size:
            end += 3 * new  # with the sizes on the way, and the gaps before them
    return end <= len(table.keys)


@compiled(leaf=True, inline=True)
def insert(table: Table, j: int, c: int, V: NDArray, U: NDArray, H: NDArray, S: NDArray) -> int:
    """Return the slot of feature j and class c, made if need be. Unused values are empty."""
    blocks, keys, k = table.blocks, table.keys, table.ledger[CLASSES]
    slot = find(keys, blocks[j, FIRST], blocks[j, SIZE], k, c)
    if keys[slot] == c:
        return slot
    size = _size_for(blocks[j, COUNT] + 1, blocks[j, SIZE], k)
    if size != blocks[j, SIZE]:
        _move_block(table, j, size, V, U, H, S)
        slot = find(keys, blocks[j, FIRST], size, k, c)
    keys[slot] = c
    blocks[j, COUNT] += 1
    table.ledger[PAIRS] += 1
    return slot


@compiled(leaf=True, inline=True)
def _allot(ledger: NDArray, size: int) -> int:
    """Return the first of `size` new slots, such that no bucket straddles two cache lines."""
    first = ledger[END]
    if size != ledger[CLASSES]:
        first += -first & (min(size, BUCKET) - 1)
    ledger[END] = first + size
    return first


@compiled(leaf=True)
def _move_block(
    table: Table, j: int, size: int, V: NDArray, U: NDArray, H: NDArray, S: NDArray
) -> None:
    blocks, keys, ledger = table
    k, old, old_size = ledger[CLASSES], blocks[j, FIRST], blocks[j, SIZE]
    first = 0 if size == k else ledger[FREE + lowest_bit(size)]
    if first:
        ledger[FREE + lowest_bit(size)] = keys[first]
    else:
        first = _allot(ledger, size)
    for slot in range(first, first + size):
        keys[slot] = k
    for slot in range(old, old + old_size):
        if keys[slot] != k:
            new = find(keys, first, size, k, keys[slot])
            keys[new] = keys[slot]
            V[new, 0], V[slot, 0] = V[slot, 0], 0
            if len(U):
                U[new, 0], U[slot, 0] = U[slot, 0], 0
            if len(H):
                H[new, 0], H[slot, 0] = H[slot, 0], 0
            if len(S):
                S[new, 0], S[slot, 0] = S[slot, 0], 0
    if old_size:
        free = FREE + lowest_bit(old_size)
        keys[old], ledger[free] = ledger[free], old
    blocks[j, FIRST], blocks[j, SIZE] = first, size


def matrix(table: Table, V: NDArray, U: NDArray, of_v: NDArray, of_u: float) -> sp.csr_array:
    """Return ``V * of_v[class] + U * of_u`` without its zeros, as CSR of shape (d + 1, k)."""
    data, indices = (np.empty(table.ledger[PAIRS] + 1, kind) for kind in (V.dtype, np.int32))
    ends = np.zeros(len(table.blocks) + 1, np.int32)
    _collect(table, V, U, np.append(of_v, 0), of_u, data, indices, ends)
    shape = len(table.blocks), int(table.ledger[CLASSES])
    return sp.csr_array((data[: ends[-1]], indices[: ends[-1]], ends), shape)


@compiled(leaf=True)
def _collect(
    table: Table,
    V: NDArray,
    U: NDArray,
    of_v: NDArray,
    of_u: float,
    data: NDArray,
    indices: NDArray,
    ends: NDArray,
) -> None:
    blocks, keys, end = table.blocks, table.keys, np.uint64(0)
    for j in range(len(blocks)):
        first = np.uint64(blocks[j, FIRST])
        for slot in range(first, first + np.uint64(blocks[j, SIZE])):
            c = np.uint32(keys[slot])  # an empty slot is written too, and then written over
            value = data.dtype.type(V[slot, 0] * of_v[c] + (U[slot, 0] * of_u if len(U) else 0))
            data[end], indices[end] = value, c
            end += np.uint64(value != 0)
        ends[j + 1] = end


def holding(w: sp.csr_array) -> tuple[Table, NDArray]:
    """Return a table with a slot for each entry of `w`, of shape (d + 1, k), and those slots."""
    table = empty(*w.shape)
    table.blocks[:, COUNT], table.ledger[PAIRS] = np.diff(w.indptr), w.nnz
    _allot_all(table)
    if table.ledger[END] + BUCKET > LIMIT:
        raise MemoryError(f"the model needs more than {LIMIT:,} stored weights")
    table = table._replace(keys=aligned_zeros((table.ledger[END] + BUCKET,), np.int32))
    table.keys[:] = w.shape[1]
    return table, _place(table, w.indices.astype(np.int32, copy=False))


@compiled(leaf=True)
def _allot_all(table: Table) -> None:
    blocks, _, ledger = table
    for j in range(len(blocks)):
        size = _size_for(blocks[j, COUNT], blocks[j, SIZE], ledger[CLASSES])
        if size:
            blocks[j, FIRST], blocks[j, SIZE] = _allot(ledger, size), size


@compiled()
def _place(table: Table, classes: NDArray) -> NDArray:
    blocks, keys, k = table.blocks, table.keys, table.ledger[CLASSES]
    slots, at = np.empty_like(classes), 0
    for j in range(len(blocks)):
        for _ in range(blocks[j, COUNT]):
            slots[at] = find(keys, blocks[j, FIRST], blocks[j, SIZE], k, classes[at])
            keys[slots[at]] = classes[at]
            at += 1
    return slots


def split(w: sp.csr_array, constant: float) -> tuple[sp.csr_array, NDArray]:
    """Return all but the last row of `w`, sharing its arrays, and that row times `constant`."""
    end, (features, k) = w.indptr[-2], w.shape
    intercept = np.zeros(k, w.dtype)
    intercept[w.indices[end:]] = w.data[end:] * constant
    return sp.csr_array(
        (w.data[:end], w.indices[:end], w.indptr[:-1]), (features - 1, k)
    ), intercept


def join(w: sp.csr_array, constant: float) -> sp.csr_array:
    """Return `w` with its last row, the intercepts, as the weights of a feature `constant`."""
    return sp.vstack([w[:-1], w[-1:] / constant], format="csr")
