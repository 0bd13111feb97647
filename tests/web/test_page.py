"""What the page is given, with no browser."""

import json
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from sensord.frames import Findings, IQBlock
from sensord.messages import AntennaStatus, ChannelStatus, SourceStatus, Status
from sensord.sinks.vitals import STALE_S, Vitals
from sensord.web import journal as journals
from sensord.web import live as snapshots
from sensord.web import page as web
from sensord.web.advice import HOLD_S, GainAdvisor, list_faults
from sensord.web.journal import Journal
from sensord.web.shared import Shared
from sensord.web.trace import SpectrumTrace
from tests.support.findings import signal


def noise(*deviations, bits=None):
    """The deviations are of I and of Q. With ``bits`` they are in a converter's steps."""
    values = np.random.default_rng(0).standard_normal((len(deviations), 8192))
    values *= np.array(deviations)[:, None]
    if bits:
        values = (np.floor(values) + 0.5) / 2 ** (bits - 1)
    return values.astype("f4").view("c8")


def status_of(samples):
    powers = 10 * np.log10(np.mean(abs(samples) ** 2, axis=1))
    antennas = [AntennaStatus(power, 0.0, False) for power in powers.tolist()]
    channels = [ChannelStatus("band", 1e6, 1e5, "idle")]
    source = SourceStatus("rtlsdr", "streaming", center_hz=1e6, sample_rate_hz=1e5)
    return Status(1, "roof", 0, 0, True, "", source, antennas=antennas, channels=channels)


@pytest.mark.parametrize(
    ("samples", "verdicts", "words"),
    [
        (noise(0.03, 0.02), ["good", "good"], ""),
        (noise(2, bits=8), ["good"], ""),
        (noise(4, bits=16), ["good"], ""),
        (noise(0.4, bits=8), ["too low"], "too low on the antenna"),
        (noise(1e-5, 1e-5), ["too low", "too low"], "too low on every antenna"),
        (noise(0.03, 0.005), ["good", "weak"], "antenna 1 is over 10 dB below"),
    ],
)
def test_verdicts(samples, verdicts, words):
    assert GainAdvisor().judge(status_of(samples), samples, {}, 0) == verdicts
    advice = [text for text, _ in list_faults(status_of(samples), verdicts, {}, {}, 0)]
    assert len(advice) == bool(words) and words in "".join(advice)


def test_a_transmission_does_not_hide_a_low_gain():
    advisor, quiet, loud = GainAdvisor(), noise(0.4, bits=8), noise(20, bits=8)
    moments = [(0, quiet), (1, loud), (HOLD_S + 1, loud)]
    verdicts = [advisor.judge(status_of(x), x, {}, now_s) for now_s, x in moments]
    assert verdicts == [["too low"], ["too low"], ["good"]]


def test_clipping_is_held_until_the_gain_changes():
    journal, samples = Journal(), noise(0.03)
    fine = status_of(samples)
    journal.status(replace(fine, antennas=[AntennaStatus(-27.0, 0.0, dead=False, clipping=True)]))
    journal.status(fine)

    def verdict(later_s):
        return GainAdvisor().judge(fine, samples, journal.clipped_s, time.monotonic() + later_s)[0]

    assert [verdict(10), verdict(HOLD_S + 1)] == ["clipping", "good"]
    journal.status(replace(fine, source=replace(fine.source, gain_db=10)))
    assert verdict(0) == "good"


def test_only_a_fitful_problem_outlasts_its_cause():
    journal, fine = Journal(), status_of(noise(0.03))
    journal.status(replace(fine, problems={"overload": "too slow", "mqtt": "no broker"}))
    held, cleared = (
        list_faults(fine, ["good"], {}, journal.struck, time.monotonic() + later_s)
        for later_s in (10, HOLD_S + 1)
    )
    assert (held, cleared) == ([("too slow", pytest.approx(10, abs=5))], [])


def test_totals_count_from_the_first_observation_and_again_with_a_new_plan():
    journal, status, counted = Journal(), status_of(noise(1)), []
    for second, observed_s in enumerate([0, 0.1, 1.1, 1.1, 0.2, 1.2]):
        channels = [replace(status.channels[0], observed_s=observed_s)]
        journal.status(replace(status, time_ns=second * 10**9, channels=channels))
        counted.append(journal.counted_s)
    assert counted == [None, 1, 1, 1, 4, 4]


@given(st.lists(st.integers(0, 5) | st.none(), max_size=60))
def test_a_page_knows_what_is_on_the_air_however_seldom_it_asks(steps):
    """A number starts or ends that signal, and None is a question from the page."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(journals, "MAX_ENTRIES", 4)
        journal, serial, on_air, known = Journal(), 0, set(), {}
    for step in [*steps, None]:
        if step is not None:
            report = signal(0, 5 if step in on_air else None, center_hz=step)
            journal.write(Findings(report.tuning, signals=[report]))
            on_air ^= {step}
            continue
        serial, joined, entries = journal.since(serial, time.monotonic())
        known = (known if joined else {}) | {e.start_serial: e.heard for e in entries}
        assert sorted(h.center_hz for h in known.values() if not h.duration_s) == sorted(on_air)


def test_a_transmission_is_placed_by_its_samples_and_not_by_when_it_was_reported():
    journal, report = Journal(), signal(1_000_000, 1_500_000)
    journal.samples(IQBlock(np.zeros((1, 0), np.complex64), 21_000_000))
    journal.write(Findings(report.tuning, signals=[report]))
    (entry,) = journal.since(0, time.monotonic())[2]
    assert time.monotonic() - entry.began_s == pytest.approx(20, abs=2)
    assert journal.since(0, time.monotonic() + 12)[2] == []


@given(st.integers(0, 9999), st.floats(-1e4, 0), st.floats(0, 1e4), st.integers(1, 500))
def test_a_lone_peak_keeps_its_level_and_place_in_any_part(column, below, above, most):
    levels = np.full(10_000, np.nan)
    levels[column], peak_hz = -20, 1e6 + column + 0.5
    part = SpectrumTrace(1e6, 1.01e6, levels).part(peak_hz + below, peak_hz + above, most)
    place = (peak_hz - part.low_hz) / (part.high_hz - part.low_hz)
    assert len(part.dbfs) <= most and part.dbfs[int(place * len(part.dbfs))] == -20


def live(vitals, **query):
    return json.loads(web.routes(vitals, Journal())["/live.json"](query).body)


@pytest.mark.parametrize("wrong", ["", "nan", "inf", "1e400", "1; DROP TABLE runs"])
def test_what_is_not_a_number_is_refused(wrong):
    routes = web.routes(Vitals(status_of(noise(1))), Journal())
    for path, name in ("/live.json", "after"), ("/past.json", "center_hz"):
        response = routes[path]({name: wrong, "bandwidth_hz": "1"})
        assert (response.status, response.body) == (400, f"{name} must be a number\n".encode())


def test_a_stuck_processing_thread_gives_no_spectrum_and_no_verdict():
    samples = noise(0.03)
    vitals = Vitals(status_of(samples), samples=samples)
    assert live(vitals)["sensor"]["spectrum"]
    vitals.updated_s -= STALE_S + 1
    sensor = live(vitals)["sensor"]
    assert "no progress" in sensor["trouble"]
    assert (sensor["spectrum"], sensor["verdicts"]) == (None, ["unknown"])


def test_the_matrix_is_scaled_and_survives_nan():
    matrix = np.array([[4, 2j, np.nan], [-2j, 1, np.nan], [np.nan] * 3], np.complex64)
    vitals = Vitals(status_of(noise(1, 1, 1)), covariance=lambda _: matrix)
    assert live(vitals, channel="band")["covariance"][:2] == [[1, 0.5, None], [0.5, 0.25, None]]
    assert live(vitals, channel="other")["covariance"] is None


def test_pages_share_one_snapshot(monkeypatch):
    made = []
    monkeypatch.setattr(snapshots, "SNAPSHOT_S", 3600)
    monkeypatch.setattr(snapshots, "spectrum_dbfs", made.append)
    route = web.routes(Vitals(status_of(noise(1)), samples=noise(1)), Journal())["/live.json"]
    assert len({str(json.loads(route({}).body)["sensor"]) for _ in range(10)}) == len(made) == 1


def test_a_costly_answer_is_made_less_often():
    cheap, costly = (Shared(time.thread_time_ns, 0, max_load) for max_load in (np.inf, 1e-12))
    assert cheap.get() != cheap.get() and costly.get() == costly.get()
