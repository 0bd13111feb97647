"""What every driver promises, whatever is behind it."""

import importlib.util
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing
from importlib.metadata import distribution
from itertools import pairwise

import numpy as np
import pytest

from sensord.errors import EndOfStream, InputError, SourceError
from sensord.plugins import DRIVERS, load_driver
from tests.support.daemon import wait_until
from tests.support.radios.base import CENTER_HZ
from tests.support.radios.catalog import RADIOS
from tests.support.radios.reading import assert_heard, opened, read_until, settings_for, take

DRIVERS = sorted(distribution("sensord").entry_points.select(group=DRIVERS).names)


@pytest.fixture(autouse=True)
def short_timeouts(monkeypatch):
    monkeypatch.setattr("sensord_drivers.pluto.LINK_TIMEOUT_S", 1.5)


@pytest.mark.parametrize("name", DRIVERS)
def test_blocks_are_well_formed_and_as_described(name, tmp_path):
    with ExitStack() as stack:
        radio = None
        if name == "sim":
            table = {"center_hz": CENTER_HZ, "sample_rate_hz": 250e3}
        elif name == "file":
            path = tmp_path / "noise_433.92M_250k.cu8"
            path.write_bytes(np.random.default_rng(0).bytes(1 << 22))
            table = {"path": str(path)}
        else:
            radio = stack.enter_context(RADIOS[name]()).become("working")
            table = radio.settings
        driver, settings = load_driver(name), settings_for(name, **table)
        source = stack.enter_context(closing(driver.open(settings)))
        blocks, copies = [], []
        while len(blocks) < 3 or blocks[-1].end_sample < source.info.sample_rate_hz:
            blocks += take(source, 1)
            copies.append(blocks[-1].samples.copy())
        source.close()

    info, described = source.info, driver.describe(settings)
    assert (info.antennas, info.center_hz) == (described.antennas, CENTER_HZ)
    foreseen_gain_db = None if name == "soapy" else info.gain_db  # Only the radio has its steps.
    assert (described.center_hz, described.gain_db) == (CENTER_HZ, foreseen_gain_db)
    assert info.sample_rate_hz == table.get("sample_rate_hz", 250e3)
    assert info.live == (name != "file")
    for block, copy in zip(blocks, copies, strict=True):
        assert block.samples.dtype == np.complex64 and block.samples.flags.c_contiguous
        assert block.samples.shape[0] == info.antennas
        assert 0 < np.abs(block.samples.view(np.float32)).max() <= 1
        np.testing.assert_array_equal(block.samples, copy, "a later read reused this block")
    assert blocks[0].unusable == blocks[0].first_sample
    assert all(b.first_sample >= a.end_sample + b.unusable for a, b in pairwise(blocks))
    if radio:
        assert_heard(radio, blocks)


@pytest.mark.parametrize("name", DRIVERS)
def test_a_misspelt_setting_is_refused(name):
    with pytest.raises(InputError, match="did you mean center_hz"):
        settings_for(name, centre_hz=CENTER_HZ)


def test_a_finite_source_ends():
    source = load_driver("sim").open(settings_for("sim", duration_s=0.01, paced=False))
    with closing(source), pytest.raises(EndOfStream):
        read_until(source, lambda block: False)


@pytest.mark.parametrize("name", RADIOS)
def test_a_failing_radio_is_a_source_error_or_a_timeout(name):
    with RADIOS[name]() as radio:
        threads = set(threading.enumerate())
        with pytest.raises(SourceError), opened(radio):
            pass

        with opened(radio.become("working")) as source:
            take(source, 1)
            radio.become("stalled")
            deadline = time.monotonic() + 30
            try:
                while source.read(0.2) is not None:
                    assert time.monotonic() < deadline
            except SourceError:
                assert name == "pluto"
            else:
                radio.become("working")
                assert_heard(radio, take(source, 2))
            radio.become("absent")
            with pytest.raises(SourceError):
                read_until(source, lambda block: False)

        with pytest.raises(SourceError), opened(radio.become("garbled")) as source:
            read_until(source, lambda block: False)
        radio.become("absent")
        wait_until(lambda: set(threading.enumerate()) <= threads)


@pytest.mark.parametrize(
    ("name", "table", "message"),
    [
        ("pluto", {"uri": ""}, "ip:HOST"),
        ("pluto", {"uri": "ip:"}, "ip:HOST"),
        ("pluto", {"uri": "127.0.0.1"}, "ip:HOST"),
        ("pluto", {"uri": "ip:127.0.0.1", "sample_rate_hz": 250e3}, "use 521 kHz to"),
        ("pluto", {"uri": "ip:127.0.0.1", "bandwidth_hz": "1k"}, "bandwidth_hz is 1 kHz"),
        ("pluto", {"uri": "ip:127.0.0.1", "antennas": 5}, "antennas = 5"),
        (
            "pluto",
            {"uri": "ip:127.0.0.1", "sample_rate_hz": 1e6, "buffer_samples": 1 << 20},
            "at most 500000",
        ),
        ("kraken", {"center_hz": 868}, "center_hz is 868 Hz; use 24 MHz to"),
        ("kraken", {"gain_db": 280}, "gain_db = 280"),
        ("rtlsdr", {"sample_rate_hz": "500k"}, "sample_rate_hz is 500 kHz"),
        ("rtlsdr", {"sample_rate_hz": 900_000}, "above 900 kHz"),
        ("rtlsdr", {"serial": "1", "index": 0}, "only one"),
        ("rtlsdr", {"buffer_samples": 10000}, "multiple of 8192"),
        ("rtlsdr", {"gain_db": "auto"}, "gain_db"),
        ("rtl_tcp", {"host": "127.0.0.1:1234"}, "no port"),
        ("rtl_tcp", {"port": 70000}, "port = 70000"),
        ("rtl_tcp", {"center_hz": "2.4G"}, "center_hz is 2.4 GHz"),
        ("soapy", {"device": "", "sample_rate_hz": 1e6}, "driver=hackrf"),
        ("soapy", {"device": "serial=1,driver=", "sample_rate_hz": 1e6}, "driver=hackrf"),
        ("soapy", {"device": "driver=standin", "sample_rate_hz": 10}, "sample_rate_hz is 10 Hz"),
        ("gnuradio", {"endpoint": "tcp://*:5555", "sample_rate_hz": 1e6}, "tcp://HOST:PORT"),
        ("gnuradio", {"endpoint": "tcp://127.0.0.1:5555"}, "sample_rate_hz"),
    ],
)
def test_settings_out_of_range_are_refused(name, table, message):
    with pytest.raises(InputError, match=message):
        settings_for(name, **{"center_hz": CENTER_HZ} | table)


@pytest.mark.parametrize("failure", ["ImportError", "OSError", "AttributeError"])
@pytest.mark.parametrize(
    ("name", "module", "table"),
    [("pluto", "adi", {"uri": "ip:127.0.0.1:1"}), ("rtlsdr", "rtlsdr", {})],
)
def test_a_missing_library_says_what_to_install(
    name, module, table, failure, tmp_path, monkeypatch
):
    (tmp_path / f"{module}.py").write_text(f"raise {failure}('no C library')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, module, raising=False)
    with pytest.raises(SourceError, match=rf'no C library.*pip install "\.\[{name}\]"'):
        load_driver(name).open(settings_for(name, center_hz=CENTER_HZ, **table))


@pytest.mark.parametrize(
    ("module", "fault", "outcome"),
    [
        ("rtlsdr", "", "loaded"),
        ("adi", "ctypes.util.find_library = lambda name: None", "REMEDY"),
        ("rtlsdr", "sys.modules['pyrtlsdrlib'] = None", "REMEDY"),
    ],
    ids=["the pinned wheels", "no libiio", "only the system's librtlsdr"],
)
def test_the_real_libraries_load_or_fail_as_expected(module, fault, outcome):
    if not importlib.util.find_spec(module):
        pytest.skip("needs the pluto and rtlsdr extras")
    script = f"""
import ctypes.util, sys
from sensord.errors import SourceError
from sensord_drivers.checks import import_vendor
{fault}
try:
    import_vendor({module!r}, "REMEDY")
    print("loaded")
except SourceError as error:
    print(error)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split()[-1] == outcome
