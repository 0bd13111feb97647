"""What the page is given, with no browser."""

import json

import numpy as np
import pytest

from sensord.messages import AntennaStatus, ChannelStatus, SourceStatus, Status
from sensord.outputs.vitals import STALE_S, Vitals
from sensord.outputs.web import page as web
from sensord.outputs.web.advice import HOLD_S, GainAdvisor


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
    source = SourceStatus("rtlsdr", "streaming")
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
    given, advice = GainAdvisor().judge(status_of(samples), samples, 0)
    assert given == verdicts
    assert len(advice) == bool(words) and words in "".join(advice)


def test_a_transmission_does_not_hide_a_low_gain():
    advisor, quiet, loud = GainAdvisor(), noise(0.4, bits=8), noise(20, bits=8)
    moments = [(0, quiet), (1, loud), (HOLD_S + 1, loud)]
    verdicts = [advisor.judge(status_of(x), x, now_s)[0] for now_s, x in moments]
    assert verdicts == [["too low"], ["too low"], ["good"]]


def test_clipping_that_only_the_radio_reports_is_shown_and_held():
    advisor, samples = GainAdvisor(), noise(0.03)
    hot, fine = status_of(samples), status_of(samples)
    hot.antennas = [AntennaStatus(-27.0, 0.0, dead=False, clipping=True)]
    moments = [(0, hot), (1, fine), (HOLD_S + 1, fine)]
    verdicts = [advisor.judge(status, samples, now_s)[0] for now_s, status in moments]
    assert verdicts == [["clipping"], ["clipping"], ["good"]]


def live(vitals, **query):
    return json.loads(web.routes(vitals)["/live.json"](query).body)


def test_a_stuck_processing_thread_gives_no_spectrum_and_no_verdict():
    samples = noise(0.03)
    vitals = Vitals(status_of(samples), samples=samples)
    assert live(vitals)["sensor"]["spectrum_dbfs"]
    vitals.updated_s -= STALE_S + 1
    sensor = live(vitals)["sensor"]
    assert "no progress" in sensor["trouble"]
    assert (sensor["spectrum_dbfs"], sensor["verdicts"]) == (None, ["unknown"])


def test_the_matrix_is_scaled_and_survives_nan():
    matrix = np.array([[4, 2j, np.nan], [-2j, 1, np.nan], [np.nan] * 3], np.complex64)
    vitals = Vitals(status_of(noise(1, 1, 1)), covariance=lambda _: matrix)
    assert live(vitals, channel="band")["covariance"][:2] == [[1, 0.5, None], [0.5, 0.25, None]]
    assert live(vitals, channel="other")["covariance"] is None


def test_pages_share_one_snapshot(monkeypatch):
    made = []
    monkeypatch.setattr(web, "SNAPSHOT_S", 3600)
    monkeypatch.setattr(web, "spectrum_dbfs", made.append)
    route = web.routes(Vitals(status_of(noise(1)), samples=noise(1)))["/live.json"]
    assert len({route({}).body for _ in range(10)}) == len(made) == 1
