"""The page in a real browser, against a real daemon."""

import json
import re
import signal
import socket
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from sensord.messages import Decision, Status, topic
from tests.support.browser import chromium, fits_the_screen, visit
from tests.support.daemon import running, wait_until
from tests.support.history import query
from tests.support.steered import steered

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

PLACE_OF_THE_SIGNAL = """canvas => {
  const { data, width } = canvas.getContext("2d").getImageData(42, 0, canvas.width - 42, 12);
  const yellow = [...Array(data.length / 4).keys()].filter(n => data[4 * n] - data[4 * n + 2] > 60);
  return yellow.length && yellow.reduce((sum, n) => sum + n % width, 0) / yellow.length / width;
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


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


def column(page, table, number):
    return page.locator(f"#{table} td:nth-child({number})")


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
        expect(column(page, "channels", 3)).to_have_text(["idle", state])
    expect(column(page, "events", 3).first).to_have_text(re.compile(r"^(9\d\d ms|1(\.\d+)? s)$"))
    expect(column(page, "antennas", 3)).to_have_text([re.compile(r"^\u2212(19|2\d|30)\.\d$")] * 3)
    expect(column(page, "antennas", 5)).to_have_text(["good"] * 3)
    expect(page.locator("#health")).to_contain_text(re.compile(r"streaming\s*Decision latency\d"))
    place = wait_until(lambda: page.locator("#waterfall").evaluate(PLACE_OF_THE_SIGNAL))
    assert place == pytest.approx(0.75, abs=0.02)


def test_the_matrix_is_that_of_the_chosen_channel(page):
    def coherence():
        with page.expect_response(re.compile("live.json")) as answer:
            pass
        return answer.value.json()["covariance"][0][1]

    assert coherence() < 0.2
    page.select_option("#channel", index=1)
    wait_until(lambda: coherence() > 0.8)


def test_names_stay_text(page, daemon, folder):
    expect(page.locator("#sensor")).to_have_text(SENSOR)
    expect(column(page, "channels", 1)).to_have_text(["quiet", BUSY])
    expect(column(page, "events", 2).first).to_have_text(BUSY)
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
        expect(column(page, "events", 2).first).to_be_visible()
        assert fits_the_screen(page)
        assert page.locator("section:visible").count() == 6
        assert page.evaluate(
            "[...document.querySelectorAll('.scroll')].every(e => e.scrollWidth <= e.clientWidth)"
        )


def test_faults_of_gain_and_antennas_are_put_in_words(page, daemon):
    daemon.steer(gains=[0, 50, 0.2], bits=8)
    expect(column(page, "antennas", 5)).to_have_text(["dead", "clipping", "too low"])
    for words in ("antenna 0: the input is dead", "too high on antenna 1", "too low on antenna 2"):
        expect(page.locator("#advice")).to_contain_text(words)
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
    expect(column(page, "antennas", 5)).to_have_text(["unknown"] * 3)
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
            expect(column(page, "channels", 6).nth(7)).to_contain_text("to 100%")
            place = wait_until(lambda: page.locator("#waterfall").evaluate(PLACE_OF_THE_SIGNAL))
            assert place == pytest.approx(0.75, abs=0.05)
