"""The unit and its installer, as far as they can be tried without booting."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

from tests.support.broker import Broker
from tests.support.daemon import running, wait_until
from tests.support.radios.soapy import SoapyRadio
from tests.support.systemd import CONFINED, SYSTEMD, allowed_system_calls, needs_systemd

pytestmark = needs_systemd


def run(*command):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PATH": path})


def install(root, config):
    return run(SYSTEMD / "install.sh", "--no-package", "--root", root, config)


def test_systemd_accepts_the_unit():
    result = run("systemd-analyze", "verify", "--recursive-errors=no", SYSTEMD / "sensord@.service")
    assert result.returncode == 0, result.stderr


def test_reloading_the_unit_signals_the_daemon():
    line = re.findall(r"^ExecReload=(.*)", (SYSTEMD / "sensord@.service").read_text(), re.M)[-1]
    heed = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)  # nohup would have it ignored
    with subprocess.Popen(["sleep", "60"], preexec_fn=heed) as daemon:
        run(*shlex.split(line.replace("${MAINPID}", str(daemon.pid))))
        assert daemon.wait() == -signal.SIGHUP


def test_the_exposure_is_3_or_less():
    options = ["--offline=true", "--threshold=30"]
    result = run("systemd-analyze", "security", *options, SYSTEMD / "sensord@.service")
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_daemon_works_within_the_units_system_call_filter(tmp_path):
    config, env = '[history]\npath = "h.db"', {"ALLOWED": " ".join(allowed_system_calls())}
    with running(tmp_path, config, env=env, program=["-c", CONFINED], kinds="status") as daemon:
        daemon.wait_for(lambda status: status.healthy)
        assert daemon.get("/healthz")[0] == 200
        assert daemon.stop() == 0
    assert "error" not in daemon.log
    assert (tmp_path / "h.db").stat().st_size


def test_soapysdr_works_within_the_units_system_call_filter(tmp_path):
    env = {"ALLOWED": " ".join(allowed_system_calls())}
    with SoapyRadio().become("working") as radio:
        keys = "".join(f"{key} = {json.dumps(value)}\n" for key, value in radio.settings.items())
        config = f'[source]\ndriver = "soapy"\ngains_db = {{ LNA = 8 }}\n{keys}'
        with running(tmp_path, config, env=env, program=["-c", CONFINED], kinds="status") as daemon:
            assert daemon.wait_for(lambda status: status.healthy).source.gain_db == 24
            assert daemon.stop() == 0
    assert "error" not in daemon.log


def test_mqtt_over_tls_and_pmt_work_within_the_units_system_call_filter(tmp_path):
    env = {"ALLOWED": " ".join(allowed_system_calls())}
    with Broker(tmp_path, secure=True) as broker, broker.listener() as listener:
        config = f"name = 'roof'\n[pmt]\nbind = 'ipc://pmt'\n{broker.table}"
        with running(tmp_path, config, env=env, program=["-c", CONFINED], kinds="status") as daemon:
            daemon.wait_for(lambda status: status.healthy)
            wait_until(lambda: listener.latest("sensord/roof/availability") == "online")
            assert (tmp_path / "pmt").is_socket()
            assert daemon.stop() == 0
    assert "error" not in daemon.log


def test_the_installer_adds_the_unit_and_user_and_keeps_an_edited_configuration(tmp_path):
    result = install(tmp_path, SYSTEMD / "examples/sim.toml")
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "etc/systemd/system/sensord@.service").is_file()
    assert (tmp_path / "etc/udev/rules.d/60-sensord.rules").is_file()
    assert (tmp_path / "etc/passwd").read_text().startswith("sensord:")

    installed = tmp_path / "etc/sensord/sim.toml"
    installed.write_text("name = 'edited'")
    result = install(tmp_path, SYSTEMD / "examples/sim.toml")
    assert (result.returncode, installed.read_text()) == (2, "name = 'edited'")


def test_the_installer_refuses_a_bad_configuration(tmp_path):
    (tmp_path / "roof.toml").write_text("nmae = 'roof'")
    result = install(tmp_path / "root", tmp_path / "roof.toml")
    assert result.returncode == 2
    assert "did you mean name?" in result.stderr
    assert not (tmp_path / "root/etc/sensord/roof.toml").exists()
