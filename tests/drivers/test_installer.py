"""What install.sh asks of the running system. Its PATH has only stand-ins, so nothing is done."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

INSTALLER = Path(__file__).parents[2] / "systemd" / "install.sh"
COMMANDS = dict.fromkeys(
    ["find", "install", "mkdir", "modprobe", "nice", "systemctl", "systemd-sysusers", "udevadm"], ""
) | {"id": "echo 0", "getconf": "echo 64"}


@pytest.fixture
def install(tmp_path):
    def run(*arguments, **behaviour):
        """Return the result, and the commands in the order of their calls."""
        (calls := tmp_path / "calls").touch()
        for name, script in (COMMANDS | behaviour).items():
            (tmp_path / name).write_text(f'#!/bin/sh\necho "{name} $*" >>"{calls}"\n{script}\n')
            (tmp_path / name).chmod(0o755)
        for harmless in ("basename", "dirname", "realpath"):
            (tmp_path / harmless).symlink_to(shutil.which(harmless))
        command, env = [INSTALLER, "--no-package", *arguments], {"PATH": str(tmp_path)}
        result = subprocess.run(command, env=env, capture_output=True, text=True)
        return result, calls.read_text().splitlines()

    return run


def test_the_tv_driver_is_unloaded_once_blacklisted_and_before_the_service_restarts(install):
    result, calls = install("--extras", "pluto,rtlsdr,mqtt")
    assert (result.returncode, result.stderr) == (0, "")
    [blacklist] = [call for call in calls if call.endswith("/etc/modprobe.d/sensord.conf")]
    unload = calls.index("modprobe --remove rtl2832_sdr dvb_usb_rtl28xxu")
    assert calls.index(blacklist) < unload < calls.index("systemctl try-restart sensord@*")


@pytest.mark.parametrize(
    "arguments", [["--extras", "pluto"], ["--extras", "rtlsdr", "--root", "x"]]
)
def test_the_tv_driver_stays_for_another_radio_or_another_root(install, arguments):
    result, calls = install(*arguments)
    assert result.returncode == 0 and not any(call.startswith("modprobe") for call in calls)


def test_a_tv_driver_that_is_in_use_does_not_stop_the_installation(install):
    result, _ = install("--extras", "rtlsdr", modprobe="exit 1")
    assert result.returncode == 0 and "reboot" in result.stderr


TWO_SENSORS = "echo /etc/sensord/roof.toml; echo /etc/sensord/mast.toml"


def test_each_cache_is_filled_as_the_unit_would_before_any_sensor_restarts(install):
    result, calls = install(find=TWO_SENSORS)
    assert (result.returncode, result.stderr) == (0, "")
    unit = INSTALLER.with_name("sensord@.service").read_text().replace("%C", "/var/cache")
    path, cache = re.findall(r"^Environment=((?:PATH|NUMBA_CACHE_DIR)=.*)", unit, re.M)
    for name in ("roof", "mast"):
        as_user = f"nice -n 19 runuser -u sensord -- env {cache.replace('%i', name)} {path}"
        filled = calls.index(f"{as_user} sensord compile /etc/sensord/{name}.toml")
        assert calls[filled - 1] == f"install -d -o sensord -g sensord /var/cache/sensord/{name}"
        assert filled < calls.index("systemctl try-restart sensord@*")


def test_a_cache_that_cannot_be_filled_does_not_stop_the_upgrade(install):
    result, calls = install(find=TWO_SENSORS, nice="exit 1")
    assert result.returncode == 0 and result.stderr.count("compiled when it starts") == 2
    assert "systemctl try-restart sensord@*" in calls


def test_a_32_bit_system_is_refused_before_anything_is_installed(install):
    result, calls = install(getconf="echo 32")
    assert result.returncode == 2 and "install a 64-bit one" in result.stderr
    assert calls == ["id -u", "getconf LONG_BIT"]


def test_a_host_that_does_not_wait_for_its_clock_is_told_how_to(install):
    result, calls = install(systemctl='[ "$1" != is-enabled ]')
    assert result.returncode == 0 and "systemctl enable systemd-time-wait-sync" in result.stderr
    assert not any(call.startswith("systemctl enable") for call in calls)
