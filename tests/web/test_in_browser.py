"""The page in a real browser, against a real daemon."""

import base64
import json
import re
import signal
import socket
from contextlib import ExitStack

import numpy as np
import pytest
from playwright.sync_api import expect

from sensord.messages import Decision, Status, topic
from tests.support.browser import visit
from tests.support.daemon import running, wait_until
from tests.support.history import query
from tests.support.steered import steered
from tests.web.stage import column, nothing_is_cut_off, waterfall

SENSOR = "</title><img src=x onerror=alert(1)> '\"; --"
BUSY = '<script>alert(1)</script>/ "a\\b" &#39;%2F'
CONFIG = f"""
name = {json.dumps(SENSOR)}
[source]
driver = "sim"
antennas = 3
sample_rate_hz = 100e3
center_hz = 446e6
receiver = "ideal"
block_samples = 2048
[[source.emitters]]
snr_db = 10
waveform = "qpsk-rrc"
offset_hz = 25e3
bandwidth_hz = 10e3
start_sample = 100_000
traffic = {{on_samples = 100_000, off_samples = 100_000, law = "periodic"}}
[[channels]]
name = "quiet"
center_hz = 445.975e6
bandwidth_hz = 25e3
[[channels]]
name = {json.dumps(BUSY)}
center_hz = 446.025e6
bandwidth_hz = 25e3
[history]
path = "history.sqlite"
"""


def place_of_the_signal(page):
    """From 0 to 1 across the waterfall's newest rows."""

    def yellow():
        red, _, blue = waterfall(page)[:, :12]
        return np.nonzero(red - blue > 60)[1].tolist()

    return np.mean(wait_until(yellow)) / waterfall(page).shape[2]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("page")


@pytest.fixture(scope="module")
def daemon(folder):
    with steered(folder, CONFIG) as daemon:
        yield daemon


@pytest.fixture
def page(browser, daemon):
    with visit(browser, daemon.url) as page:
        expect(page.locator("#headline")).to_have_text("Live")
        yield page
    daemon.steer()


def test_ten_pages_and_stalled_clients_cost_no_samples(browser, daemon):
    with ExitStack() as stack:
        for request in (b"", b"GET /live.js", b"GET /live.json HTTP/1.0\r\n\r\n"):
            stalled = stack.enter_context(socket.create_connection(("127.0.0.1", daemon.ports[1])))
            stalled.sendall(request)
        context = stack.enter_context(browser.new_context(viewport={"width": 400, "height": 600}))
        pages = [context.new_page() for _ in range(10)]
        for page in pages:
            page.goto(daemon.url, timeout=0)
        read = daemon.metric("sensord_input_samples_total")
        for page in pages:
            expect(page.locator("#headline")).to_have_text("Live")
        wait_until(lambda: daemon.metric("sensord_input_samples_total") > read + 300_000)
    assert daemon.metric("sensord_input_dropped_samples_total") == 0


def test_the_page_shows_what_is_on_the_air(page):
    expect(page.locator("#banner")).to_have_text("Live hearing properly")
    expect(page.locator("#tuning")).to_contain_text("3 antennas · 446 MHz · 100 kS/s")
    for state in ("occupied", "idle"):
        expect(column(page, "channels", 3)).to_have_text([state, "idle"])
    expect(column(page, "events", 3).first).to_have_text(re.compile(r"^(9\d\d ms|1(\.\d+)? s)$"))
    expect(column(page, "antennas", 2)).to_have_text([re.compile(r"^\u2212(19|2\d|30)\.\d$")] * 3)
    expect(column(page, "antennas", 4)).to_have_text(["good"] * 3)
    expect(page.locator("#health")).to_contain_text(re.compile(r"streaming.*Decision latency\d"))
    assert place_of_the_signal(page) == pytest.approx(0.75, abs=0.02)


def test_the_matrix_is_that_of_the_chosen_channel(page):
    def coherence():
        with page.expect_response(re.compile("live.json")) as answer:
            pass
        matrix = answer.value.json()["covariance"]
        return matrix and matrix[0][1]

    wait_until(lambda: (coherence() or 0) > 0.8)
    page.get_by_role("button", name="quiet").click()
    expect(page.locator("#watched")).to_have_text("quiet")
    coherence()  # it may have been asked for before the click
    assert coherence() < 0.2


def test_names_stay_text(page, daemon, folder):
    expect(page.locator("#sensor")).to_have_text(SENSOR)
    expect(page.locator("#channels .name")).to_have_text([BUSY, "quiet"])
    page.locator("#events .name").first.click()
    page.reload()
    expect(page.locator("#chosen-name")).to_have_text(BUSY)
    expect(page.locator("#transmissions")).to_contain_text("dBFS")
    assert page.locator("img, body script").count() == 0

    assert daemon.metric("sensord_info", sensor=SENSOR) == 1
    assert daemon.metric("sensord_events_total", channel=BUSY) > 0
    assert topic("decision", BUSY).count(b"/") == 2
    decision = daemon.wait_for(lambda m: isinstance(m, Decision) and m.channel != "quiet")
    assert (decision.sensor, decision.channel) == (SENSOR, BUSY)
    stored = "SELECT DISTINCT sensor, name FROM runs, channels WHERE name != 'quiet'"
    assert wait_until(lambda: query(folder / "history.sqlite", stored)) == [(SENSOR, BUSY)]


def test_a_phone_shows_every_panel_without_sideways_scrolling(browser, daemon):
    with visit(browser, daemon.url, width=360) as page:
        for table in "events", "transmissions":
            expect(column(page, table, 2).first).to_be_visible()
        assert page.locator("section:visible").count() == 7
        assert nothing_is_cut_off(page)


def test_faults_of_gain_and_antennas_are_put_in_words(page, daemon):
    daemon.steer(gains=[0, 50, 0.2], bits=8)
    expect(column(page, "antennas", 4)).to_have_text(["dead", "clipping", "too low"])
    for words in ("antenna 0: the input is dead", "too high on antenna 1", "too low on antenna 2"):
        expect(page.locator("#advice")).to_contain_text(words)
    daemon.steer()
    expect(page.locator("#advice li", has_text="too high")).to_contain_text("Last seen")
    expect(page.locator("#banner")).to_contain_text("needs attention")


def test_a_silent_radio_shows_as_stale_and_no_channel_as_idle(page, daemon):
    daemon.steer(silent=True)
    expect(page.locator("#banner")).to_contain_text(re.compile("No fresh data .*(samples|silent)"))
    expect(column(page, "channels", 3)).to_have_text(["unknown"] * 2)
    daemon.steer()
    expect(page.locator("#headline")).to_have_text("Live")


def test_a_frozen_or_dead_daemon_shows_as_gone(page, daemon):
    """This one comes last, as it ends the daemon."""
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        expect(page.locator("#headline")).to_have_text("Daemon not answering")
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    expect(page.locator("#headline")).to_have_text("Live")

    daemon.stop(signal.SIGKILL)
    expect(page.locator("#headline")).to_have_text("Daemon not answering")
    expect(column(page, "channels", 3)).to_have_text(["unknown"] * 2)
    expect(column(page, "antennas", 4)).to_have_text(["unknown"] * 3)
    assert "not answering" in page.title()


def test_a_scan_is_shown_over_its_whole_range(browser, tmp_path):
    """The steady emitter lies three quarters of the way up."""
    config = (
        '[source]\ndriver = "sim"\nsample_rate_hz = "250k"\n'
        '[[source.emitters]]\noffset_hz = "250k"\nbandwidth_hz = "20k"\nwaveform = "qpsk-rrc"\n'
        'snr_db = 10\n[scan]\ndwell_s = 0.15\n[[channels]]\nfirst_center_hz = "445.55M"\n'
        'spacing_hz = "100k"\ncount = 10\n'
    )
    with running(tmp_path, config) as daemon:
        daemon.wait_for(lambda message: isinstance(message, Status) and message.scan.passes)
        with visit(browser, daemon.url) as page:
            expect(page.locator("#tuning")).to_contain_text(re.compile(r"445.5\sMHz to 446.5\sMHz"))
            expect(column(page, "channels", 3).first).to_contain_text("away")
            expect(column(page, "channels", 4).first).to_contain_text("to 100%")
            assert place_of_the_signal(page) == pytest.approx(0.75, abs=0.05)
        levels = json.loads(daemon.get("/live.json")[1])["sensor"]["spectrum"]["levels"]
        assert len(base64.b64decode(levels)) / 2 == 4 * 1024  # as fine as one tuning's
