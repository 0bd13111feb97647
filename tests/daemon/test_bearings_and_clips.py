"""The default scene's bearings and clips, from a real daemon and in a real browser."""

import json

import pytest
from playwright.sync_api import expect

from sensord.client import Event, Status
from tests.support.browser import chromium, fits_the_screen, visit
from tests.support.daemon import running, wait_until

CONFIG = """
[source]
driver = "sim"
sample_rate_hz = 1.2e6
[site]
latitude = 53.35
longitude = -6.26
[clips]
folder = "clips"
channels = ["beacon"]
narrow = true
"""
DIRECTIONS = {"voice": 40, "data": 125, "beacon": 200, "faint": 310}


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bearings")
    with running(folder, f'{CONFIG}[history]\npath = "{folder}/history.sqlite"') as daemon:
        daemon.beacon = daemon.wait_for(lambda m: isinstance(m, Event) and m.clip)
        yield daemon
        assert daemon.stop() == 0 and "Traceback" not in daemon.log, daemon.log


def test_ends_and_the_status_have_the_scenes_bearings(daemon):
    assert daemon.beacon.bearing_deg == pytest.approx(200, abs=1)
    status = daemon.wait_for(
        lambda m: (
            isinstance(m, Status)
            and len(m.array.bearings) == 4
            and any(each.on_air for each in m.array.bearings)
        )
    )
    found = {each.channel: each.bearing_deg for each in status.array.bearings}
    assert found == pytest.approx(DIRECTIONS, abs=3)
    assert "<DOA>160." in (xml := daemon.get("/doa.xml?channel=beacon")[1]) or "<DOA>159." in xml
    wait_until(lambda: daemon.metric("sensord_clips_saved_total"))


def test_only_clips_are_served(daemon):
    name = daemon.beacon.clip
    wait_until(lambda: daemon.get(f"/clip?file={name}.sigmf-meta")[0] == 200)
    (note,) = json.loads(daemon.get(f"/clip?file={name}.sigmf-meta")[1])["annotations"]
    assert note["core:label"] == "beacon"
    for wrong in "", name, f"{name}.txt", "../history.sqlite", f"../clips/{name}.sigmf-meta":
        assert daemon.get(f"/clip?file={wrong}")[0] == 404


@pytest.mark.parametrize("width", [1280, 390])
def test_the_page_has_a_compass_and_links_to_clips(daemon, width):
    with chromium() as browser, visit(browser, daemon.url, width) as page:
        expect(page.locator("#bearings tr", has_text="beacon")).to_contain_text("° ± ")
        expect(page.locator("#compass .needle")).to_have_count(4)
        ends = page.locator("#compass .needle").evaluate_all(
            "all => all.map(n => n.getPointAtLength(80)).map(p => Math.atan2(p.x, -p.y))"
        )
        assert [end * 57.296 % 360 for end in ends] == pytest.approx([*DIRECTIONS.values()], abs=3)
        assert fits_the_screen(page)
        with page.expect_download() as download:
            page.locator("#clips a", has_text="data").last.click()
        assert download.value.suggested_filename.endswith("k.sigmf-data")
        assert download.value.path().stat().st_size > 100_000
