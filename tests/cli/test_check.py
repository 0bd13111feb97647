import re
from pathlib import Path

import pytest

from sensord.cli.main import COMMANDS
from tests.support.command import exit_status

ROOT = Path(__file__).parents[2]
DONGLE = '[source]\ndriver = "rtl_tcp"\ncenter_hz = "433.92M"\nsample_rate_hz = "1.024M"\n'


@pytest.fixture
def sensord(capsys):
    return lambda *arguments: (exit_status(*arguments), *capsys.readouterr())


@pytest.mark.parametrize("path", sorted(ROOT.glob("systemd/examples/*")), ids=lambda p: p.name)
def test_the_example_configurations_hold(sensord, path):
    status, out, _ = sensord("check", path)
    assert (status, out.splitlines()[0]) == (0, f"{path}: ok")


def test_the_reference_configuration_holds(sensord, tmp_path):
    text = re.search(r"```toml\n(.*?)```", (ROOT / "docs/configuration.md").read_text(), re.S)[1]
    (tmp_path / "roof.toml").write_text(text)
    status, out, _ = sensord("check", tmp_path / "roof.toml")
    assert status == 0
    assert "ism: 434.2 MHz, 100 kHz wide, window 1024, hop 1024" in out


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (DONGLE + '[[channels]]\npreset = "pmr446"', "A centre frequency of 446.1 MHz"),
        (DONGLE + '[detector]\nname = "lstm"', "cm-lstm"),
        (DONGLE + '[detector]\nmodel = "absent.safetensors"', "absent.safetensors"),
        (DONGLE + '[detector]\ncalibration = "absent.cal"', "absent.cal"),
        (DONGLE + '[zmq]\nsecret_key = "a"\nallowed_keys = ["b"]', "`sensord keys` makes one"),
        ('[source]\ndriver = "file"\npath = "absent.cu8"', "absent.cu8"),
        ('[source]\ndriver = "sim"\nantennas = 40\n[detector]\nwindow = 1048576', "limit is 1 GiB"),
    ],
    ids=["band", "detector", "model", "calibration", "key", "recording", "memory"],
)
def test_what_run_would_refuse_is_found_without_a_radio(sensord, tmp_path, text, advice):
    (tmp_path / "roof.toml").write_text(text)
    status, out, error = sensord("check", tmp_path / "roof.toml")
    assert (status, out) == (2, "")
    assert error.startswith(f"sensord: {tmp_path}/roof.toml: ")
    assert advice in error


def test_help_lists_every_command_and_a_misspelt_one_is_refused(sensord):
    assert all(re.search(rf"^  {name} ", sensord("--help")[1], re.M) for name in COMMANDS)
    assert sensord("chekc")[0] == 2


def test_an_ignored_range_outside_the_band_is_pointed_out(sensord, tmp_path, caplog):
    (tmp_path / "roof.toml").write_text(DONGLE + "[detector]\nignore = [[433.9, 434.0]]")
    assert sensord("check", tmp_path / "roof.toml")[0] == 0
    assert "433.9 Hz to 434 Hz is outside the band" in caplog.text


def test_so_is_a_range_for_clips(sensord, tmp_path, caplog):
    clips = '[clips]\nfolder = "clips"\nranges_hz = ["433.9:434M", "868:869M"]'
    (tmp_path / "roof.toml").write_text(DONGLE + clips)
    assert sensord("check", tmp_path / "roof.toml")[0] == 0
    assert caplog.messages == ["the clips' range 868 MHz to 869 MHz is outside the band"]
