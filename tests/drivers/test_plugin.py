"""A third party's driver, built and installed by pip."""

from pathlib import Path

import pytest

from sensord.client import Event
from sensord.errors import InputError
from tests.support.daemon import running
from tests.support.packages import install
from tests.support.radios.reading import settings_for

PLUGIN = Path(__file__).with_name("plugin")
CONFIG = '[source]\ndriver = "beacon"\ncenter_hz = "868.3M"'


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return install(PLUGIN, tmp_path_factory.mktemp("plugin"))


def test_its_bursts_are_published(site, tmp_path):
    with running(tmp_path, CONFIG, env={"PYTHONPATH": str(site)}) as daemon:
        event = daemon.wait_for(lambda m: isinstance(m, Event) and m.kind == "end")
    assert event.center_hz == 868.3e6
    assert event.start_sample % 100_000 == pytest.approx(90_000, abs=1024)
    assert event.duration_s == pytest.approx(0.1, abs=0.03)


def test_its_settings_are_checked_like_any_others(site, monkeypatch):
    with pytest.raises(InputError, match="install its plug-in"):
        settings_for("beacon", center_hz=1e6)
    monkeypatch.syspath_prepend(site)
    with pytest.raises(InputError, match=r"level is 2\.0; use 0 to 1"):
        settings_for("beacon", center_hz=1e6, level=2)
    with pytest.raises(InputError, match="did you mean level"):
        settings_for("beacon", center_hz=1e6, levle=0.5)


def test_the_manual_shows_this_very_code():
    page = (PLUGIN.parents[2] / "docs" / "plugins.md").read_text()
    assert (PLUGIN / "sensord_beacon.py").read_text() in page
    assert (PLUGIN / "pyproject.toml").read_text() in page
