import io
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from sensord.errors import InputError
from sensord.scan.outputs.rtl_power import layout, write_sweep
from sensord.scan.outputs.sweeps import Sweep
from sensord.units import parse_hz
from tests.support.radios.base import Air
from tests.support.radios.dongle import Dongle

ROW = r"\d{4}-\d\d-\d\d, \d\d:\d\d:\d\d, (\d+, \d+, \d+\.\d\d), \d+((?:, -?\d+\.\d\d)+)"
RANGES = "118M:137M:10k", "863M:870.001M:25k", "433M:433.5M:1k", "100M:104M:1M", "433M:434.5M:900k"


def shape(text):
    rows = [re.fullmatch(ROW, line) for line in text.splitlines()]
    assert rows and all(rows)
    values = [row[2].split(", ")[1:] for row in rows]
    assert all(each[-1] == each[-2] for each in values)
    return [(row[1], len(each)) for row, each in zip(rows, values, strict=True)]


def written(text, between=(), densities=(1e-10,)):
    low, high, bin_hz = map(parse_hz, text.split(":"))
    sweep = Sweep(0, 0, np.array([low, *between, high]), np.array(densities), 1)
    write_sweep(file := io.StringIO(), layout([(low, high, bin_hz)]), 0.0, sweep)
    return file.getvalue()


def numbers(text):
    """Each row from its count of spectra on."""
    return np.array([line.split(", ")[5:] for line in text.splitlines()], float)


@pytest.fixture
def dongle():
    if not shutil.which("rtl_power"):
        pytest.skip("needs rtl_power, from Debian's rtl-sdr")
    with Dongle().become("working") as dongle:
        yield dongle


def debians(dongle, text):
    command = ["rtl_power", "-f", text, "-g", "30", "-i", "1", "-1", "-"]
    env, quiet = os.environ | dongle.env, subprocess.DEVNULL
    return subprocess.check_output(command, env=env, stderr=quiet, text=True, timeout=60)


def test_the_rows_and_bins_are_those_of_debians_rtl_power(dongle):
    for text in RANGES:
        assert shape(written(text)) == shape(debians(dongle, text))


def test_a_tone_is_in_the_bin_that_debians_rtl_power_has_it_in(dongle):
    """It lies three quarters of a step over the centre of bin 48."""
    text, tone_hz = "433M:435.048M:32k", 433e6 + 48.75 * 32e3
    dongle.air = Air(2_048_000)
    dongle.air.burst_hz, dongle.air.burst_start = tone_hz, 0
    ours = written(text, (tone_hz - 1, tone_hz + 1), (1e-10, 1, 1e-10))
    assert numbers(ours)[0, 1:].argmax() == numbers(debians(dongle, text))[0, 1:].argmax() == 49


def test_a_lone_bin_is_its_whole_row():
    rows = numbers(written("100M:102M:1M", [101e6], (1e-10, 1e-8)))
    assert rows[:, 1].tolist() == [-40, -20]


def test_what_was_not_heard_is_a_number_under_all_that_was():
    """heatmap.py puts 0 dB for the first value of a row, if that is not a finite number."""
    unheard, partly = numbers(written("100M:104.096M:1k", [103e6], (np.nan, 1e-10)))
    assert unheard[0] == 0 and set(unheard[1:]) == {-80}
    assert partly[0] == 1 and (partly[1], partly[-1]) == (-80, -70)


def test_a_value_is_the_power_in_its_bin():
    fields = written("100M:101.024M:1k").split(", ")
    assert (fields[4], fields[6]) == ("1000.00", "-70.00")


def test_too_many_bins_are_refused():
    with pytest.raises(InputError, match="800 Hz or wider"):
        layout([(24e6, 1.7e9, 10)])
