import numpy as np

from sensord.dsp.convert import deinterleave

RAW = np.ones(1 << 23, np.int8)


def test_a_large_block_is_not_reused_while_any_part_of_it_is_held():
    part = deinterleave(RAW, 2, 1)[1, -5:].real
    for _ in range(3):
        assert not np.shares_memory(deinterleave(RAW, 2, 2), part)
    assert part.tolist() == [1] * 5


def test_its_memory_is_reused_afterwards():
    address = deinterleave(RAW, 2, 1).ctypes.data
    in_between = np.empty(4 * RAW.size + 64, np.uint8)
    assert deinterleave(RAW, 2, 1).ctypes.data == address != in_between.ctypes.data
