"""A case of the detection benchmark as a test."""

from benchmarks.detection.bench import Bench


def check(case, size):
    figures = case(Bench(size, seed=2))
    assert figures
    assert all(figure.holds for figure in figures), "\n".join(map(str, figures))
