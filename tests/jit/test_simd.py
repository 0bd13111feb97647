import numba
import numpy as np
import pytest

from sensord.jit.simd import LANES, interleave, load, splat, store, total, unzip


def test_vectors_agree_with_numpy():
    @numba.njit
    def apply(row, out):
        a, b = load(row, 1), load(row, 1 + LANES)
        for k, vector in enumerate((*unzip(a, b), *interleave(a, b), a * b - a + splat(2))):
            store(out, k * LANES, vector)
        return total(a)

    row, out = np.arange(2 * LANES + 1, dtype=np.float32), np.empty(5 * LANES, np.float32)
    a, b = row[1:].reshape(2, LANES)
    assert apply(row, out) == a.sum()
    expected = [row[1::2], row[2::2], np.column_stack([a, b]).ravel(), a * b - a + 2]
    np.testing.assert_array_equal(out, np.concatenate(expected))


@pytest.mark.parametrize("row", [np.zeros(64), np.zeros(64, np.float32)[::2]])
def test_only_contiguous_float32_rows_compile(row):
    with pytest.raises(numba.TypingError):
        numba.njit(lambda row: total(load(row, 0)))(row)
