import itertools
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensord.overlap import overlapped


def running_sum(pauses):
    """A stage with state, which is wrong if two threads are in it or if it is out of turn."""
    total = 0

    def stage(value):
        nonlocal total
        before = total
        time.sleep(1e-4 * next(pauses))
        total = before + value
        return total

    return stage


@given(st.lists(st.integers(), max_size=12), st.lists(st.integers(0, 3), min_size=1))
def test_each_stage_takes_the_items_in_order(items, pauses):
    stages = [running_sum(itertools.cycle(pauses[n:] or [0])) for n in range(2)]
    expected = itertools.accumulate(itertools.accumulate(items))
    assert list(overlapped(items, *stages)) == list(zip(items, expected, strict=True))


def test_two_items_are_in_the_stages_at_once():
    both = threading.Barrier(2, timeout=30)
    stages = (lambda n: both.wait() * 0 if n == 1 else 1), (lambda n: n and both.wait() * 0)
    assert list(overlapped([0, 1], *stages)) == [(0, 0), (1, 0)]


@pytest.mark.parametrize("in_source", [True, False])
def test_an_error_comes_after_the_items_before_it(in_source):
    def invert(n):
        return 1 / n

    numbers, got = [4, 2, 0, 1], []
    results = overlapped(map(invert, numbers), abs) if in_source else overlapped(numbers, invert)
    with pytest.raises(ZeroDivisionError):
        got.extend(result for _, result in results)
    assert got == [0.25, 0.5]


def test_ctrl_c_in_a_stage_leaves_no_thread_waiting():
    def interrupted(n):
        if threading.current_thread() is caller:
            raise KeyboardInterrupt
        return n

    caller, threads = threading.current_thread(), set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        list(overlapped(itertools.count(), abs, interrupted, abs))
    assert set(threading.enumerate()) <= threads


def test_closing_it_ends_the_threads_and_the_reading():
    source, threads = itertools.count(), set(threading.enumerate())
    results = overlapped(source, abs)
    next(results)
    results.close()
    assert set(threading.enumerate()) <= threads
    assert next(source) < 9
