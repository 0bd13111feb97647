"""What the commands say about their own results."""

import logging
import re
from pathlib import Path

import numpy as np
import pytest

from sensord.noise import calibration
from sensord.plugins import detector_names
from sensord.sim import Emitter, Receiver
from tests.support.command import sensord
from tests.support.scenes import WINDOW, samples_of


@pytest.fixture
def say(capsys, caplog, tmp_path, monkeypatch):
    """Returns the standard output, and the errors with the log."""
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO)

    def run(line, status=0):
        caplog.clear()
        assert sensord(line) == status
        out, error = capsys.readouterr()
        return out, error + caplog.text

    return run


@pytest.mark.parametrize(("rms", "clips"), [(60, True), (10, False)])
def test_detect_says_how_much_is_clipped(say, rms, clips):
    values = np.random.default_rng(0).normal(127.5, rms, 600_000).round().clip(0, 255)
    values.astype(np.uint8).tofile("a_1000k.cu8")
    sentence = f"lipping: {np.isin(values, [0, 255]).mean():.2%} of the I and Q values"
    summary, log = say("detect a_1000k.cu8")[0], say("detect a_1000k.cu8 --output events")[1]
    for text in (summary, log):
        assert sentence in text if clips else "lipping" not in text


@pytest.mark.parametrize(("rms_steps", "starved"), [(0.16, True), (3, False)])
def test_detect_advises_more_gain_where_the_noise_is_under_one_step(say, rms_steps, starved):
    burst = Emitter(
        waveform="fsk", offset_hz=2e5, bandwidth_hz=5e4, snr_db=25, bursts=((200_000, 250_000),)
    )
    values = samples_of(1, 400, burst, receiver=Receiver(noise_dbfs=0)).view(np.float32)
    (rms_steps * 2**0.5 * values).round().astype(np.int8).tofile("a_1000k.cs8")
    assert ("Record with more gain" in say("detect a_1000k.cs8")[0]) == starved


def test_a_real_recording_at_too_low_a_gain_gets_that_advice(say, recordings):
    path = recordings / "field" / "rccar.complex16s"
    assert "Record with more gain" in say(f"detect {path} --sample-rate 2M")[0]


def test_floats_on_another_scale_are_not_clipped(say):
    np.random.default_rng(0).standard_normal(600_000, np.float32).tofile("a_1000k.cf32")
    assert "lipping" not in say("detect a_1000k.cf32")[0]


def test_detect_gives_the_window_in_time_and_says_when_events_are_no_longer(say):
    bursts = tuple((start, start + 2000) for start in range(400_000, 1_000_000, 100_000))
    samples_of(1, 1000, Emitter(snr_db=10, bursts=bursts)).tofile("a_1000k.cf32")
    summary = say("detect a_1000k.cf32 --window 8192")[0]
    assert "windows of 8.19 ms" in summary
    assert "Most events in band last only a window or two, of 8.19 ms" in summary
    assert "a window or two" in say("detect a_1000k.cf32 --window 8192 --output events")[1]
    assert "a window or two" not in say("detect a_1000k.cf32 --window 256")[0]
    mixed = say("detect a_1000k.cf32 --channels 1 --raster 0:250k:1")[0]
    assert re.search(r"^band .* 1\.02 ms\nr1 .* 4\.1 ms$", mixed, re.M)


def test_where_the_rate_centre_and_start_came_from_is_said_once(say):
    samples_of(1, 300).tofile(name := "gqrx_20240131_120000_144800000_1000000_fc.raw")
    Path("a.toml").write_text(f'[source]\ndriver = "file"\npath = "{name}"\ncenter_hz = "7M"')
    said = (
        "ate 1 MHz from the Gqrx name; centre 7 MHz as given; "
        "start 2024-01-31 12:00:00 UTC from the name\n"
    )
    for line, stream in [
        (f"detect {name} --center 7M", 0),
        (f"detect {name} --center 7M --output events", 1),
        (f"calibrate c {name} --center 7M", 1),
        (f"evaluate {name} --center 7M --detector energy", 1),
        ("check a.toml", 0),
        ("record copy --config a.toml", 1),
    ]:
        printed = say(line)
        assert (printed[stream].count(said), printed[1 - stream].count(said)) == (1, 0), line
    Path(name).rename("a_1000k.cf32")
    assert "; centre not stated; start not stated\n" in say("detect a_1000k.cf32")[0]


def check(say, span_hz, center_hz="433M", rate_hz="250k", status=2):
    Path("a.toml").write_text(
        f'[source]\ndriver = "rtl_tcp"\ncenter_hz = "{center_hz}"\nsample_rate_hz = "{rate_hz}"\n'
        f"[[channels]]\nfirst_center_hz = 440e6\nspacing_hz = {span_hz / 10}\ncount = 10"
    )
    return "".join(say("check a.toml", status))


@pytest.mark.parametrize("span_hz", [0.2e6, 0.28e6, 0.5e6, 2e6, 3.1e6])
def test_check_accepts_the_tuning_that_it_advises(say, span_hz):
    advice = re.search(r"frequency of (.*) and a sample rate of (.*) would", check(say, span_hz))
    accepted = check(say, span_hz, *advice.groups(), status=0)
    assert f"a window lasts {1e3 * WINDOW / (span_hz / 10):.3g} ms" in accepted


def test_check_advises_no_rate_where_the_radio_has_none(say):
    error = check(say, 7e6)
    assert "would fit" not in error
    assert "span 7 MHz" in error and "up to 3.2 MHz" in error and "several sensors" in error


def test_calibrate_says_how_many_windows_it_used_and_why(say, monkeypatch):
    samples_of(1, 146).tofile("a_1000k.cf32")
    out, log = say("calibrate a a_1000k.cf32")
    assert re.search(r"Windows.*\n *0 Hz +146 ", out)
    assert "only 146 of the 2,000 windows" in log and "ran out. Give 2.05 s" in log
    assert "only" not in say("calibrate b a_1000k.cf32 --windows 140")[1]
    monkeypatch.setattr(calibration, "_MAX_BYTES", 1)
    assert "no more fit in memory" in say("calibrate c a_1000k.cf32")[1]


@pytest.mark.parametrize("command", ["run", "detect", "evaluate"])
def test_help_lists_the_detectors(say, command):
    words = re.sub(r"-\n +", "-", say(f"{command} --help")[0])
    assert all(name in words for name in detector_names())
