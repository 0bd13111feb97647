import re
import socket
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensord.cli.options import configure
from sensord.config.file import load_config
from sensord.errors import InputError

ROOF = """\
name = "roof"
[source]
driver = "rtl_tcp"
host = "127.0.0.1"
port = 1234
center_hz = 433.92e6
sample_rate_hz = 2.4e6
[detector]
false_alarm = 1e-2
window = 512
[[channels]]
name = "ism"
center_hz = 434.2e6
bandwidth_hz = 100e3
[zmq]
bind = "tcp://127.0.0.1:6000"
[http]
listen = "127.0.0.1:6001"
[history]
path = "roof.sqlite"
"""


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "roof.toml"

    def load(text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(path)

    load.path = path
    return load


def test_defaults_are_a_simulator_on_loopback():
    config = load_config(None)
    assert (config.name, config.driver) == (socket.gethostname(), "sim")
    assert (config.detector.name, config.detector.false_alarm) == ("cm-lstm", 1e-3)
    assert config.zmq.bind == "tcp://127.0.0.1:5556"
    assert config.http.address == ("127.0.0.1", 9556)


def test_every_table_is_read(load):
    config = load(ROOF)
    assert (config.name, config.driver, config.source.center_hz) == ("roof", "rtl_tcp", 433.92e6)
    assert (config.detector.false_alarm, config.detector.window) == (0.01, 512)
    assert [(c.name, c.center_hz, c.bandwidth_hz) for c in config.channels] == [
        ("ism", 434.2e6, 1e5)
    ]
    assert config.http.address == ("127.0.0.1", 6001)


def test_paths_start_from_the_files_folder(load):
    config = load(ROOF.replace("tcp://127.0.0.1:6000", "ipc://roof.sock"))
    assert config.history.path == load.path.parent / "roof.sqlite"
    assert config.zmq.bind == f"ipc://{load.path.parent}/roof.sock"
    assert load(ROOF.replace('"roof.sq', '"~/roof.sq')).history.path == Path.home() / "roof.sqlite"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + ROOF,
        ROOF.replace("\n", "\r\n"),
        ROOF.replace(" = ", "\t=\t").rstrip(),
        ROOF.replace("433.92e6", '"433.92M"').replace("100e3", '"100 kHz"'),
        ROOF.replace("2.4e6", '"2.4 MS/s"').replace("434.2e6", "434_200_000"),
        ROOF.replace("512", "512.0"),
    ],
    ids=["bom", "crlf", "tabs", "units", "rate units", "whole float"],
)
def test_a_file_as_people_save_it_means_the_same(load, text):
    assert load(text) == load(ROOF)


def test_ranges_to_ignore_are_text_or_pairs(load):
    config = load('[detector]\nignore = ["433.9M:434M", ["1k", 2e3]]')
    assert config.detector.ignore == ((433.9e6, 434e6), (1e3, 2e3))


@pytest.mark.parametrize(
    "form", ['"118:137M"', '"118M:137M"', '["118", "137 MHz"]', '[118, "137M"]', "[118e6, 137e6]"]
)
def test_every_key_that_takes_a_range_takes_the_same_forms(load, form):
    config = load(
        f'[source]\ndriver = "sim"\nband_hz = {form}\n[detector]\nignore = [{form}]\n'
        f'[clips]\nfolder = "clips"\nranges_hz = [{form}]\n'
        f"[scan]\nranges = [{form}, {{range = {form}}}]"
    )
    (scanned,) = config.scan.spans()
    ranges = {config.source.band_hz, *config.detector.ignore, *config.clips.ranges_hz, scanned[:2]}
    assert ranges == {(118e6, 137e6)}


@pytest.mark.parametrize("key", ["center_hz", "sample_rate_hz"])
def test_megahertz_without_their_unit_are_not_read_as_hertz(load, key):
    source = f'[source]\ndriver = "file"\npath = "take.cu8"\n{key} = '
    for value in ("433.92", '"433.92"'):
        with pytest.raises(InputError, match=rf'source\.{key} = 433\.92 .* like "433\.92M"'):
            load(source + value)
    assert getattr(load(source + '"375 Hz"').source, key) == 375


def test_a_position_may_be_in_degrees_and_minutes(load):
    site = load('[site]\nlatitude = "53°21\'N"\nlongitude = "6°15.6\'W"').site
    assert (site.latitude, site.longitude) == (53.35, -6.26)
    with pytest.raises(InputError, match=r"site\.latitude: .* one of N, S"):
        load('[site]\nlongitude = 53\nlatitude = "6°15.6\'W"')


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        (
            "false_alarm",
            "false_alram",
            "unknown key detector.false_alram: did you mean false_alarm",
        ),
        ("[http]", "[htp]", "unknown key htp: did you mean http"),
        ("port =", "Port =", "unknown key source.Port: did you mean port"),
        ("bandwidth_hz", "bandwidth", "channels[0].bandwidth: did you mean bandwidth_hz"),
        ('"rtl_tcp"', '"rtltcp"', "no driver 'rtltcp': use one of"),
        ('driver = "rtl_tcp"', "", "source.driver must name a driver"),
        ("1e-2", "1", "false_alarm = 1 must be a share above 0 and below 0.5"),
        ("1e-2", "0", "false_alarm = 0 must be"),
        ("1e-2", "nan", "detector.false_alarm = nan: expected a finite number"),
        ("1e-2", '"1%"', 'detector.false_alarm = "1%": expected a number'),
        ("512", "10_000_000_000", "window = 10000000000 must be from 64 to 1048576"),
        ("512", "512.5", "detector.window = 512.5: expected a whole number"),
        ("512", "512\nhop = 513", "hop = 513 must be from 32 to the window, 512"),
        ("512", '512\nignore = ["2M:1M"]', "swap them"),
        ("1234", "70000", "source.port = 70000"),
        ("433.92e6", '"433,92M"', "source.center_hz: '433,92M' has a comma"),
        ("433.92e6", "433.92M", "center_hz = 433.92M"),
        ('"roof"', "\u201croof\u201d", "straight quotes"),
        ('"roof"', '""', "must be 1 to 100 printable characters"),
        ("[[channels]]", "[channels]", "start each entry with [[channels]]"),
        ("tcp://127.0.0.1:6000", "127.0.0.1:6000", "must be like tcp://127.0.0.1:5556"),
        ("127.0.0.1:6001", "6001", "needs a host and a port from 1 to 65535"),
        ("[history]", 'hosts = ["https://roof.example"]\n[history]', "give each name alone"),
        ("[http]", 'secret_key = "a"\n[http]', "set both secret_key and allowed_keys"),
        ('"roof.sqlite"', r'"logs\roof.sqlite"', "with / between its folders"),
        ('"roof.sqlite"', '" /srv/roof.sqlite"', "no space before it"),
        ('"roof.sqlite"', '""', "expected a path in quotes"),
        ('"roof.sqlite"', '"a"\nresolution_s = 7', "resolution_s = 7 must divide 60"),
    ],
)
def test_a_mistake_names_the_file_the_setting_and_the_fix(load, old, new, advice):
    with pytest.raises(InputError, match=f"roof.toml: .*{re.escape(advice)}"):
        load(ROOF.replace(old, new))


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"", "is empty"),
        (ROOF.encode("utf-16"), "save the configuration as UTF-8"),
        (b"#" * (2 << 20), "over 1 MiB"),
        (b"a = " + b"[" * 5000, "not valid TOML"),
        (b"[source]\ndriver = 'sim'\nantennas = 41", "40"),
    ],
    ids=["empty", "utf-16", "huge", "nested", "antennas"],
)
def test_a_file_that_cannot_serve_is_refused(load, content, advice):
    with pytest.raises(InputError, match=advice):
        load(content)


@pytest.mark.parametrize("name", ["absent.toml", "."])
def test_a_path_that_is_no_file_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="give the path of a TOML configuration"):
        load_config(tmp_path / name)


ODD_VALUES = ["-1", "0", "1e308", "9" * 30, "true", '"x"', '"~nobody-here/"', "[]", "[[1]]", "{}"]


@given(st.lists(st.sampled_from([*ODD_VALUES, "1979-05-27", "{a=1}"]), min_size=1, max_size=3))
def test_any_value_is_accepted_or_explained(load, values):
    lines = ROOF.splitlines()
    for at, line in enumerate(lines):
        key, equals, _ = line.partition("=")
        changed = f"{key}= {values[at % len(values)]}" if equals else line
        try:
            load("\n".join([*lines[:at], changed, *lines[at + 1 :]]))
        except InputError as error:
            assert str(error).startswith(f"{load.path}: ")
            assert "\n" not in str(error)


def test_options_override_the_file_and_are_named_when_wrong(load):
    load(ROOF)
    config = configure(load.path, channels=4, false_alarm=0.1, window=None)
    assert (config.detector.false_alarm, config.detector.window) == (0.1, 512)
    assert [spec.count for spec in config.channels] == [4]
    with pytest.raises(InputError, match=r"^--false-alarm 5 must be"):
        configure(load.path, false_alarm=5.0)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('[detector]\nignore = "433.9M:434M"', "expected a list"),
        ('[source]\ndriver = "sim"\nemitters = [{ waveform = "QPSK" }]', "use one of .*qpsk"),
    ],
)
def test_a_near_miss_is_told_what_is_expected(load, text, advice):
    with pytest.raises(InputError, match=advice):
        load(text)
