"""``sensord.detect`` and ``sensord.Sensor``, as a newcomer calls them."""

import json
import subprocess
import sys

import numpy as np
import pytest
from matplotlib import pyplot

import sensord
from sensord import InputError, State, messages
from sensord.channels.detectors.energy import EnergyDetector
from sensord.frames import IQBlock, StreamInfo
from sensord.recording import Writer
from tests.support.command import exit_status
from tests.support.scenes import WINDOW, burst, samples_of

RATE = {"sample_rate_hz": 1e6}
MIXED = [{"count": 4, "window": 256}, {"name": "narrow", "center_hz": "120k", "bandwidth_hz": 5e4}]


@pytest.fixture(scope="module")
def iq():
    narrow = burst(200, 260, 0, offset_hz=120e3, bandwidth_hz=30e3)
    return samples_of(2, 300, burst(60, 80), burst(120, 150, -3), narrow)


@pytest.fixture(scope="module")
def result(iq):
    return sensord.detect(iq, **RATE)


def spans(events):
    return [(e.start_sample // WINDOW, e.end_sample // WINDOW) for e in events]


def test_the_result_is_the_scene(result):
    assert spans(result.events) == [(60, 80), (120, 150), (200, 260)]
    assert result.state.shape == result.score.shape == (300, 1)
    assert result.start_sample.tolist() == list(range(0, 300 * WINDOW, WINDOW))
    assert (result.state[60:80] == State.OCCUPIED).all()
    assert result.score[60:80].min() > result.score[20:59].max()
    judged = result.state[result.state != State.UNKNOWN]
    assert result.occupancy == {"band": pytest.approx(np.mean(judged == State.OCCUPIED))}


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--channels 4 --window 256 --hop 128", {"channels": 4, "window": 256, "hop": 128}),
        (
            "--channels 2 --raster 100.1M:50k:2 --window 128",
            {"channels": 2, "raster": "100.1M:50k:2", "window": 128},
        ),
        (
            "--detector energy --average 2 --false-alarm 0.01 --min-snr -2",
            {"detector": "energy", "average": 2, "false_alarm": 0.01, "min_snr_db": -2},
        ),
        ("--ignore 100.1M:100.14M", {"ignore": "100.1M:100.14M"}),
    ],
)
def test_an_array_a_path_and_the_command_agree(iq, tmp_path, capfd, flags, options):
    start_ns = 1_772_409_600 * 10**9
    with Writer(tmp_path / "a", StreamInfo(2, 1e6, 100e6, start_time_ns=start_ns)) as writer:
        writer.write(IQBlock(iq, 0))

    def printed(output):
        assert exit_status("detect", writer.meta_path, "--output", output, *flags.split()) == 0
        return [json.loads(line) for line in capfd.readouterr().out.splitlines()]

    ends, decisions = [e for e in printed("events") if e["kind"] == "end"], printed("decisions")
    for result in (
        sensord.detect(iq, **RATE, center_hz="100M", start_time_ns=start_ns, **options),
        sensord.detect(writer.meta_path, **options),
        sensord.detect(str(tmp_path / "a"), **options),
    ):
        assert [json.loads(messages.encode(event)) for event in result.events] == ends != []
        for name, windows in result.windows.items():
            own = [d for d in decisions if d["channel"] == name]
            assert [State(s).name.lower() for s in windows.state] == [d["state"] for d in own]
            scores = np.array([d["score"] for d in own], float)
            np.testing.assert_allclose(windows.score, scores, atol=6e-4)


def read_only(iq):
    return np.frombuffer(iq.tobytes(), iq.dtype).reshape(iq.shape)


FORMS = {
    "complex128": lambda iq: iq.astype(complex),
    "big-endian": lambda iq: iq.astype(">c8"),
    "fortran": np.asfortranarray,
    "strided": lambda iq: np.repeat(iq, 2, axis=1)[:, ::2],
    "read-only": read_only,
    "rows": list,
    "lists": np.ndarray.tolist,
    "integer scale": lambda iq: iq * 2**15,
    "huge": lambda iq: iq * 2.0**31,
    "tiny": lambda iq: iq * 2.0**-30,
}


@pytest.mark.parametrize("form", FORMS)
def test_any_complex_array_gives_the_same(iq, result, form):
    np.testing.assert_array_equal(sensord.detect(FORMS[form](iq), **RATE).state, result.state)


def test_one_antenna_needs_no_second_axis(iq):
    flat, row = (sensord.detect(samples, **RATE) for samples in (read_only(iq)[0], iq[:1]))
    assert flat.events == row.events != []


@pytest.mark.parametrize("value", [np.nan, 1e300, 0, np.ma.masked])
def test_a_bad_stretch_is_unknown_and_the_array_is_left_alone(iq, value):
    samples = np.ma.array(iq, complex)
    samples[:, 90 * WINDOW : 100 * WINDOW] = value
    before = samples.data.copy()
    result = sensord.detect(samples, **RATE)
    assert (result.state[91:100] == State.UNKNOWN).all()
    assert len(result.events) == 3
    np.testing.assert_array_equal(samples.data, before)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (np.transpose, r"looks like \(sample, antenna\)"),
        (lambda iq: iq[0, :, None], r"iq\.T"),
        (np.real, "float32, and IQ is complex"),
        (lambda iq: np.zeros(5000, np.uint8), "uint8, and IQ is complex"),
        (lambda iq: iq[None], r"shape \(1, 2, 307200\)"),
        (lambda iq: iq.reshape(600, -1), "600 antennas"),
        (lambda iq: [], "no samples"),
        (lambda iq: iq[:, :0], "no samples"),
        (lambda iq: None, "type NoneType"),
        (lambda iq: [iq[0], iq[1, 1:]], "not an array of numbers"),
        (lambda iq: iq[:, :500], "500 samples are too few"),
        (lambda iq: iq * np.nan, "not finite"),
        (np.zeros_like, "constant"),
        (lambda iq: iq * 1e30, "full scale"),
        (lambda iq: "absent.cu8", "absent.cu8: no such file"),
    ],
)
def test_bad_samples_are_explained(iq, change, cause):
    with pytest.raises(InputError, match=cause):
        sensord.detect(change(iq), **RATE)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sample_rate_hz": None}, "give sample_rate_hz"),
        ({"sample_rate_hz": 0}, "sample_rate_hz = 0"),
        ({"sample_rate_hz": np.nan}, "finite"),
        ({"sample_rate": 1e6}, "did you mean sample_rate_hz"),
        ({"channels": 0}, "channels = 0: .* 1 to 512"),
        ({"channels": 2.5}, "channels = 2.5: expected a whole number or a list"),
        ({"channels": [{"center_hz": 1e3}]}, "give center_hz and bandwidth_hz"),
        ({"false_alarm": 5}, "false_alarm = 5 must be a share"),
        ({"window": "long"}, "window = .*whole number"),
        ({"window": object()}, "window cannot be of type object"),
        ({"detector": "lstm"}, "no detector 'lstm'"),
        ({"preset": "pmr446"}, "outside the tuned band.*give center_hz"),
        ({"raster": "1:2"}, "FIRST:SPACING:COUNT"),
        ({"ignore": (2, 1)}, "lower edge first"),
        ({"antennas": 3}, "antennas = 3, but"),
        ({"format": "cu8"}, "only to a recording"),
        ({"config": "absent.toml"}, "absent.toml"),
        ({"model": "absent.safetensors"}, "absent.safetensors"),
    ],
)
def test_a_bad_option_is_explained(iq, options, cause):
    with pytest.raises(InputError, match=cause):
        sensord.detect(iq, **RATE | options)


def test_options_go_over_a_configuration_and_may_be_numpy_numbers(iq, tmp_path):
    config = tmp_path / "roof.toml"
    config.write_text('name = "roof"\n[detector]\nwindow = 128\n[[channels]]\ncount = 2')
    result = sensord.detect(iq, sample_rate_hz=np.float32(1e6), config=config, window=np.int64(256))
    assert [channel.window for channel in result.channels] == [256, 256]
    assert result.events[0].sensor == "roof"


def test_a_detector_may_be_an_object(iq):
    given = sensord.detect(iq, **RATE, detector=EnergyDetector(0.01))
    named = sensord.detect(iq, **RATE, detector="energy", false_alarm=0.01)
    np.testing.assert_array_equal(given.state, named.state)


def test_channels_of_different_widths_have_their_own_arrays(iq):
    result = sensord.detect(iq, **RATE, channels=MIXED, window=128)
    assert len(result.windows["ch1"].state) > 2 * len(result.windows["narrow"].state) > 0
    with pytest.raises(InputError, match=r"windows\[NAME\]"):
        _ = result.state


def test_the_plot_shows_each_event(result, tmp_path):
    figure = result.plot()
    assert pyplot.fignum_exists(figure.number)
    pyplot.close(figure)
    boxes = [box.vertices[:, 0] for box in figure.axes[0].collections[-1].get_paths()]
    edges = np.array([(box.min(), box.max()) for box in boxes]) * 1e6 / WINDOW
    np.testing.assert_allclose(edges, spans(result.events), atol=0.5)
    result.plot(str(tmp_path / "a.svg"))
    assert "<svg" in (tmp_path / "a.svg").read_text()
    with pytest.raises(InputError, match=r"end the name with \.png"):
        result.plot(tmp_path / "a.doc")


def streamed(iq, size, **options):
    """Through one buffer, as a radio's library hands samples over."""
    sensor, buffer = sensord.Sensor(**RATE, antennas=2, **options), np.empty((2, size), "c8")
    findings = []
    for first in range(0, iq.shape[1], size):
        buffer[:] = iq[:, first : first + size]
        findings.append(sensor.push(buffer))
    return [event for part in (*findings, sensor.pause()) for event in part.events]


def test_a_stream_gives_the_same_transmissions_however_it_is_cut(iq):
    options = {"channels": MIXED, "window": 128}
    small, large = ({(e.id, e.kind): e for e in streamed(iq, n, **options)} for n in (600, 307_200))
    assert small == large
    ends = [e for e in small.values() if e.kind == "end"]
    assert len(small) == 2 * len(ends)
    whole = sensord.detect(iq, **RATE, **options).events
    assert {(e.channel.name, e.start_sample, e.end_sample) for e in ends} == {
        (e.channel, e.start_sample, e.end_sample) for e in whole
    }


def test_a_transmission_has_the_covariance_of_its_samples(iq):
    end = streamed(iq, 1200)[1]
    windows = np.split(iq[:, 60 * WINDOW : 80 * WINDOW], 20, axis=1)
    expected = sum(np.cov(window, bias=True) for window in windows)
    np.testing.assert_allclose(end.covariance, expected, rtol=1e-4)
    assert (end.windows, end.tuning.sample_rate_hz, end.bandwidth_hz) == (20, 1e6, 1e6)


def test_a_gap_is_unknown_and_keeps_the_time(iq):
    sensor = sensord.Sensor(**RATE, antennas=2, start_time_ns=10**18)
    sensor.push(iq[:, : 70 * WINDOW])
    findings = sensor.push(iq[:, 100 * WINDOW :], first_sample=100 * WINDOW)
    findings.extend(sensor.pause())
    (gap,) = (batch for batch in findings.decisions if not batch.state.any())
    _, cut, start, *_ = findings.events
    assert (gap.state.item(), gap.new_samples.item()) == (State.UNKNOWN, 30 * WINDOW)
    assert (cut.end_sample, cut.cut_short) == (70 * WINDOW, True)
    assert findings.time_ns(start.start_sample) == 10**18 + 120 * WINDOW * 1000
    for wrong in (0, 1e9):
        with pytest.raises(InputError, match="an integer, and 307200 or more"):
            sensor.push(iq, first_sample=wrong)


def test_a_block_of_the_wrong_shape_is_explained_and_an_empty_one_is_harmless(iq):
    sensor = sensord.Sensor(**RATE)
    with pytest.raises(InputError, match="give antennas=2"):
        sensor.push(iq)
    assert not sensor.push([]).decisions
    with pytest.raises(InputError, match="takes keywords"):
        sensord.Sensor(1e6)


def test_a_subscriber_does_not_load_the_kernels():
    code = "import sys, sensord.client; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"False\n"
