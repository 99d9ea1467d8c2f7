"""Random orders that read memory in long strips, so that a step costs the same for any m.

The rows are shuffled once, as they are stored. A pass then shuffles strips of neighbouring rows.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

#: The most strips in a pass. With no more rows than this, every order is equally likely.
STRIPS = 8192


def places(m: int, rng: np.random.RandomState | None) -> NDArray:
    """Return where to store each of `m` rows, shape (m,). Without `rng` they keep their order."""
    return np.arange(m) if rng is None or m <= STRIPS else rng.permutation(m)


def parts(m: int, size: int, rng: np.random.RandomState | None) -> Iterator[NDArray]:
    """Yield the row numbers of one pass, about `size` at a time."""
    length = -(-m // STRIPS)
    firsts = np.arange(0, m, length)
    if rng is not None:
        rng.shuffle(firsts)
    count = max(1, size // length)
    for at in range(0, len(firsts), count):
        part = (firsts[at : at + count, None] + np.arange(length)).ravel()
        yield part[part < m]
