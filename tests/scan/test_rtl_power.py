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
from tests.support.radios.dongle import Dongle

ROW = r"\d{4}-\d\d-\d\d, \d\d:\d\d:\d\d, (\d+, \d+, \d+\.\d\d), \d+((?:, -?\d+\.\d\d)+)"
RANGES = "118M:137M:10k", "863M:870.001M:25k", "433M:433.5M:1k", "100M:104M:1M", "433M:434.5M:900k"


def shape(text):
    rows = [re.fullmatch(ROW, line) for line in text.splitlines()]
    assert rows and all(rows)
    values = [row[2].split(", ")[1:] for row in rows]
    assert all(each[-1] == each[-2] for each in values)
    return [(row[1], len(each)) for row, each in zip(rows, values, strict=True)]


def written(text, density=1e-10):
    low, high, bin_hz = map(parse_hz, text.split(":"))
    sweep = Sweep(0, 0, np.array([low, high]), np.array([density]), 1)
    write_sweep(file := io.StringIO(), layout([(low, high, bin_hz)]), 0.0, sweep)
    return file.getvalue()


def test_the_rows_and_bins_are_those_of_debians_rtl_power():
    if not shutil.which("rtl_power"):
        pytest.skip("needs rtl_power, from Debian's rtl-sdr")
    with Dongle().become("working") as dongle:
        env, quiet = os.environ | dongle.env, subprocess.DEVNULL
        for text in RANGES:
            command = ["rtl_power", "-f", text, "-g", "30", "-i", "1", "-1", "-"]
            theirs = subprocess.check_output(command, env=env, stderr=quiet, text=True, timeout=60)
            assert shape(written(text)) == shape(theirs)


def test_a_value_is_the_power_in_its_bin():
    fields = written("100M:101.024M:1k").split(", ")
    assert (fields[4], fields[6]) == ("1000.00", "-70.00")


def test_too_many_bins_are_refused():
    with pytest.raises(InputError, match="800 Hz or wider"):
        layout([(24e6, 1.7e9, 10)])
