from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensord.emitters import grouping as module
from sensord.emitters.grouping import SIGNAL, Emitters, Observed
from sensord.frames import Tuning
from tests.support.findings import batch, findings, signal


def bursts(rng, count, center_hz, width_hz, scatter=1.0, snr_db=20.0, length_s=0.01):
    """At a ``scatter`` of 1, standard deviations of a tenth in centre and a quarter in width."""
    signals = np.zeros(count, SIGNAL)
    signals["bearing_deg"] = np.nan
    signals["center_hz"] = center_hz + 0.1 * scatter * width_hz * rng.normal(size=count)
    signals["bandwidth_hz"] = width_hz * np.exp(0.25 * scatter * rng.normal(size=count))
    signals["start_s"] = rng.uniform(0, 100, count)
    signals["end_s"], signals["on_air_s"] = signals["start_s"] + length_s, length_s
    signals["snr_db"], signals["sample_rate_hz"] = snr_db, 2.4e6
    return signals


def grouped(*parts):
    emitters = Emitters()
    for part in parts:
        emitters.add_signals(part)
    return emitters.result([Observed(0, 2e9, 100)])


def by_frequency(found):
    return sorted(found.emitters, key=lambda emitter: emitter.center_hz)


def test_a_row_has_the_figures_of_its_signals():
    emitters, block = Emitters(), findings([batch([[1, 1]] * 800 + [[0, 0]] * 200)])
    block.omitted_signals = 3
    block.signals = [
        signal(1000),
        signal(1000, 11_000, level_dbfs=-30.0),
        signal(500_000, 540_000, level_dbfs=-40.0),
        signal(0, 800_000, 1.002e8, 300.0, steady_line=True),
        signal(900_000, center_hz=1.003e8),
    ]
    emitters.add(block)
    found = emitters.result()
    burst, line = found.emitters
    assert (burst.count, burst.level_db, burst.first_s, burst.last_s) == (2, -35, 0.001, 0.54)
    assert (burst.center_hz, burst.bandwidth_hz) == pytest.approx((1e8, 1e4))
    assert (burst.duty_cycle, burst.length_s) == pytest.approx((0.05 / 0.8, 0.02))
    assert (line.steady_line, line.duty_cycle, line.level_db) == (True, 1, None)
    assert not burst.steady_line and found.omitted_signals == 3


def test_a_duty_cycle_counts_only_the_tunings_that_heard_its_frequency():
    emitters = Emitters()
    for center_hz in (1e8, 1.004e8, 1.02e8):
        emitters.add(findings([batch([[1, 1]] * 100)], tuning=Tuning(center_hz, 1e6)))
    heard = [signal(0, 10_000, hz) for hz in (0.996e8, 1.002e8, 1.05e8)]
    emitters.add(replace(findings(), signals=heard))
    duty_cycles = [emitter.duty_cycle for emitter in by_frequency(emitters.result())]
    assert duty_cycles == [pytest.approx(0.1), pytest.approx(0.05), None]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("count", "scatter", "snr_db"), [(5, 0.5, 20), (2000, 1, 20), (10, 1, 0), (2000, 2, 0)]
)
def test_adjacent_channels_are_one_row_each(seed, count, scatter, snr_db):
    rng, centers = np.random.default_rng(seed), 446.00625e6 + 12_500 * np.arange(16)
    found = grouped(*(bursts(rng, count, hz, 10e3, scatter, snr_db) for hz in centers))
    rows = [emitter for emitter in by_frequency(found) if emitter.count > count / 100]
    assert [emitter.center_hz for emitter in rows] == pytest.approx(centers, abs=1500)
    assert [emitter.count for emitter in rows] == pytest.approx([count] * 16, rel=0.1)
    assert len(found.emitters) <= 18


def test_faint_sightings_join_the_strong_ones_and_hardly_move_them():
    rng = np.random.default_rng(0)
    faint = bursts(rng, 50, 868e6, 60e3, 1.5, snr_db=-3)
    (emitter,) = grouped(faint, bursts(rng, 50, 868e6, 100e3, 0.3)).emitters
    assert emitter.bandwidth_hz == pytest.approx(100e3, rel=0.1)


def test_a_rare_width_beside_a_common_one_keeps_its_row():
    rng, counts = np.random.default_rng(0), {125e3: 5000, 250e3: 20, 10e3: 3}
    found = grouped(*(bursts(rng, n, 868.1e6, width, 0.2) for width, n in counts.items()))
    assert [emitter.count for emitter in found.emitters] == [*counts.values()]


def test_a_drifting_carrier_is_one_row_whatever_the_resolution():
    rng = np.random.default_rng(0)
    carriers = bursts(rng, 400, 433.92e6, 1)
    carriers["center_hz"] += np.tile(np.linspace(-800, 800, 200), 2) + np.repeat([0, 6250], 200)
    carriers["bandwidth_hz"] = rng.choice([0, 40, 600, 2400], 400)
    assert [emitter.count for emitter in grouped(carriers).emitters] == [200, 200]


def test_a_flood_is_bounded_and_counted_and_hides_no_emitter(monkeypatch):
    monkeypatch.setattr(module, "MAX_CELLS", 2000)
    monkeypatch.setattr(module, "MAX_EMITTERS", 50)
    rng = np.random.default_rng(0)
    parts = [bursts(rng, 1, 150e6, 500, length_s=100)]
    for part in range(20):
        parts.append(bursts(rng, 1000, rng.uniform(2e8, 1e9, 1000), 10e3))
        parts.append(bursts(rng, 20 * (part >= 10), 100e6, 10e3, 0.3))
    found = grouped(*parts)
    assert len(found.emitters) == 50
    assert [(e.count, round(e.center_hz, -5)) for e in found.emitters[:2]] == [
        (pytest.approx(200, abs=10), 100e6),
        (1, 150e6),
    ]
    assert sum(e.count for e in found.emitters) + found.omitted_signals == 20_201


@given(st.integers(0, 300), st.integers(0, 300), st.integers(0, 1000))
def test_every_signal_counts_once_however_they_are_cut(count, cut, seed):
    rng = np.random.default_rng(seed)
    centers, widths = rng.uniform(-1e5, 1e5, count), 10 ** rng.uniform(2, 6, count)
    signals = bursts(rng, count, centers, widths, snr_db=rng.uniform(-10, 30, count))
    whole, parts = grouped(signals), grouped(signals[cut:], signals[:cut])
    assert sum(emitter.count for emitter in whole.emitters) == count
    assert sorted(e.count for e in whole.emitters) == sorted(e.count for e in parts.emitters)
