"""A surveyor's questions, put to the page in a real browser, on a desktop and on a phone."""

import contextlib
import re
from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs
from playwright.sync_api import expect

from sensord.frames import Bearing, Channel, Findings, IQBlock, Tuning
from sensord.messages import AntennaStatus, SampleCounts, ScanStatus, SignalStatus, SourceStatus
from tests.support.browser import visit
from tests.support.daemon import wait_until
from tests.support.findings import event, signal
from tests.support.history import (
    CHANNELS,
    ORIGIN_NS,
    RADIO,
    RATE,
    heard,
    open_sink,
    quiet,
    write_minutes,
)
from tests.web.stage import LEFT, NOISE, Stage, column, idle, nothing_is_cut_off, waterfall

PHONE = 390
AIR = Tuning(127e6, 2.4e6)


@pytest.fixture(params=[1280, PHONE])
def show(request, browser):
    """Opens a stage's page. The phone has a touch screen and is dark."""
    phone = {"has_touch": True, "color_scheme": "dark"} if request.param == PHONE else {}
    with contextlib.ExitStack() as stack:

        def show(stage):
            url = stack.enter_context(stage.served())
            opened = visit(browser, url, request.param, timezone_id="UTC", **phone)
            return stack.enter_context(opened)

        yield show


def scan_of(count, low_hz=118e6, high_hz=137e6, **status):
    """``ch371`` is the busiest, and the only one that is occupied now."""
    width = (high_hz - low_hz) / count
    channels = [
        idle(Channel(f"ch{n}", low_hz + (n - 0.5) * width, width), n % 7 / 100)
        for n in range(1, count + 1)
    ]
    channels[370] = structs.replace(channels[370], state="occupied", occupied_s=90.0)
    scan = ScanStatus(low_hz, high_hz, 11, 7.0, AIR.center_hz)
    stage = Stage(channels, tuning=AIR, scan=scan, **status)
    stage.vitals.panorama = lambda: np.full(8192, -60.0)
    return stage


def shown_mhz(page):
    """Once the next frame has been drawn."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return [float(mhz) for mhz in re.findall(r"[\d.]+", page.locator("#range").text_content())]


def spot(page, across, down=0.5, canvas="#spectrum"):
    box = page.locator(canvas).bounding_box()
    return box["x"] + LEFT + across * (box["width"] - LEFT), box["y"] + down * box["height"]


def test_among_thousands_of_channels_the_busiest_comes_first_and_any_can_be_found(show):
    page = show(scan_of(2280))
    names, tally = page.locator("#channels .name"), page.locator("#channels .tally")
    expect(names.first).to_have_text("ch371")
    expect(tally).to_have_text("1 to 12 of 2,280 channels")
    expect(page.locator("#channels [aria-current]")).to_contain_text("occupied")

    for title, first in ("Name", "ch1"), ("Name", "ch2280"), ("Frequency", "ch1"):
        page.locator("#channels").get_by_role("button", name=title).press("Enter")
        expect(names.first).to_have_text(first)
    page.get_by_role("button", name="Next").click()
    expect(names.first).to_have_text("ch13")

    searches = {
        "CH228": ["ch228", "ch2280"],
        "121.09": ["ch371", "ch372"],
        "118010 kHz": ["ch2"],
        "136.98-137": ["ch2278", "ch2279", "ch2280"],
        "(": [],
    }
    for text, found in searches.items():
        page.get_by_label("Search the channels").fill(text)
        expect(names).to_have_text(found)

    page.get_by_label("Search the channels").fill("")
    page.get_by_role("button", name="Zoom to it").click()
    page.locator("#channels").get_by_label("in view only").check()
    expect(tally).to_have_text(re.compile("^(9|10|11) found among 2,280"))
    expect(names).to_contain_text(["ch371"])


def test_a_click_on_the_spectrum_finds_the_busy_channel_though_it_is_under_a_pixel(show):
    page = show(scan_of(512))
    page.get_by_role("button", name="ch6", exact=True).click()
    expect(page.locator("#chosen-name")).to_have_text("ch6")
    page.locator("#plots").scroll_into_view_if_needed()
    x, y = spot(page, 370.5 / 512)
    page.mouse.click(x + 2, y)
    expect(page.locator("#chosen-name")).to_have_text("ch371")
    expect(page.locator("#readout")).to_contain_text("ch371 · occupied now · 90.0%")


def test_the_view_zooms_and_pans_over_a_scan_and_gains_detail(show):
    """Two carriers 50 kHz apart share a column of the overview."""
    stage, levels = scan_of(400, 100e6, 1100e6), np.full(200_000, -60.0)
    levels[[100_000, 100_010]], stage.vitals.panorama = [-20, -30], lambda: levels
    page = show(stage)
    expect(page.locator("#range")).to_contain_text("1100.0000")

    page.mouse.move(*spot(page, 0.25))
    page.mouse.wheel(0, -250)
    wait_until(lambda: shown_mhz(page) == pytest.approx([225, 725], abs=4))
    page.mouse.down()
    page.mouse.move(*spot(page, 0.05), steps=2)
    page.mouse.up()
    assert shown_mhz(page) == pytest.approx([325, 825], abs=4)
    for key, after in ("0", [100, 1100]), ("+", [350, 850]), ("ArrowRight", [400, 900]):
        page.keyboard.press(key)
        assert shown_mhz(page) == after

    touches = page.context.new_cdp_session(page)
    for kind, places in ("Start", [0.4, 0.6]), ("Move", [0.3, 0.7]), ("End", []):
        points = [dict(zip("xy", spot(page, place), strict=True)) for place in places]
        touches.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    assert shown_mhz(page) == pytest.approx([525, 775], abs=4)

    for key in "0" + 12 * "+":
        page.keyboard.press(key)
    low, high = shown_mhz(page)
    for mhz, level in (600.0025, "20.0"), (600.0275, "60.0"), (600.0525, "30.0"):
        page.mouse.move(*spot(page, (mhz - low) / (high - low)))
        expect(page.locator("#readout")).to_contain_text(f"\u2212{level} dBFS")
    expect(page.locator("#readout")).to_contain_text("600.05")


def test_a_signal_is_a_box_on_the_waterfall_that_leads_to_its_emitter(show):
    stage = Stage([idle(Channel("band", 127e6, 2.4e6))], tuning=AIR, signals=SignalStatus())
    page = show(stage)
    expect(page.locator("#emitters")).to_contain_text("The history is off")
    burst = signal(0, 24_000_000, 127.6e6, 240e3, AIR, level_dbfs=-41, bearing=Bearing(40, 1))
    stage.journal.samples(IQBlock(NOISE[:, :0], 24_000_000))
    stage.journal.write(Findings(AIR, signals=[burst]))

    def pink():
        red, green, blue = waterfall(page)
        return (np.argwhere((red > 240) & (green < 130) & (blue > 150)) / red.shape).tolist()

    down, across = np.transpose(wait_until(pink))
    assert [min(across), max(across), np.ptp(down)] == pytest.approx([0.7, 0.8, 10 / 30], abs=0.03)

    page.mouse.click(*spot(page, 0.75, max(down), "#waterfall"))
    expect(page.locator("#readout")).to_contain_text("10 s · \u221241.0 dBFS · 40.0° ± 1.0°")
    expect(page.locator("#chosen-name")).to_have_text("Emitter at 127.6000 MHz")
    expect(column(page, "transmissions", 2)).to_have_text(["10 s"])


@pytest.mark.parametrize("kept", [True, False], ids=["history", "no history"])
def test_a_channels_last_transmission_outlasts_thousands_of_others(show, tmp_path, kept):
    rare = replace(
        event(CHANNELS[0], 5 * RATE, 7 * RATE, 12, RADIO.tuning),
        level_dbfs=-40,
        bearing=Bearing(215, 2),
    )
    others = [event(CHANNELS[1], 8 * RATE + 2 * n, 8 * RATE + 2 * n + 1) for n in range(4200)]
    findings = quiet(0, 20, events=[replace(rare, clip="removed"), *others])
    with open_sink(path := tmp_path / "history.sqlite") as sink:
        sink.write(findings)
    channels = [idle(CHANNELS[0], 0.1), idle(CHANNELS[1], 0.2)]
    stage = Stage(channels, path if kept else None)
    stage.change(time_ns=ORIGIN_NS + 3607 * 10**9)
    if not kept:
        stage.journal.write(findings)
    page = show(stage)
    expect(column(page, "transmissions", 1)).to_have_count(50)
    page.get_by_role("button", name="low").click()
    cells = ["00:00:052 Mar 2026", "2 s", "\u221240.0 dBFSSNR 12.0 dB", "215.0° ± 2.0°", "no file"]
    expect(page.locator("#transmissions td")).to_have_text(cells)
    if kept:
        expect(page.locator("#day-figures")).to_contain_text("of 20 s observed")
    else:
        expect(page.locator("#past-notice")).to_contain_text("The history is off")
        expect(page.locator("#channels [aria-current]")).to_contain_text("60 min ago")
        expect(column(page, "events", 1).first).to_contain_text("2 Mar 2026")
    assert nothing_is_cut_off(page)


def test_emitters_are_sorted_searched_and_chosen(show, tmp_path):
    often = [heard(n * RATE, n * RATE + 100, 1e6 - 300, level_dbfs=-50) for n in range(60)]
    strong = replace(heard(0, 1500, 1e6 + 300, level_dbfs=-20), clip="a clip")
    with open_sink(path := tmp_path / "history.sqlite", settings={"signals": True}) as sink:
        sink.write(quiet(0, 60, signals=[*often, strong]))
    page = show(Stage([idle(CHANNELS[0])], path, {"a clip"}, signals=SignalStatus()))
    expect(column(page, "emitters", 2)).to_have_text(["10.0%", "2.5%"])
    page.locator("#emitters .name").first.click()
    page.get_by_role("button", name="Older").click()
    expect(column(page, "transmissions", 2)).to_have_text(["100 ms"] * 10)
    page.locator("#day").press("ArrowLeft")
    expect(page.locator("#day-figures")).to_contain_text("00:00 to 00:01: 10.0% of 1 min")

    page.locator("#emitters").get_by_role("button", name="Level").click()
    expect(column(page, "emitters", 2)).to_have_text(["2.5%", "10.0%"])
    page.get_by_label("Search the emitters").fill("1.0003")
    page.locator("#emitters .name").click()
    link = page.locator("#transmissions").get_by_role("link", name="data")
    expect(link).to_have_attribute("href", "clip?file=a+clip.sigmf-data")
    assert nothing_is_cut_off(page)


def test_whole_names_and_frequencies_are_shown_and_namesakes_told_apart(show, tmp_path):
    names = "Harbour repeater input", "Harbour repeater output", "W" * 64
    plan = [Channel(name, 156.1e6 + 25e3 * n, 25e3) for n, name in enumerate(names)]
    before = replace(plan[0], center_hz=160.7e6)
    write_minutes(path := tmp_path / "history.sqlite", [[60]], [[15]], channels=(before,))
    stage = Stage([idle(channel) for channel in plan], path, tuning=Tuning(156e6, 1e6))
    ends = [event(channel, 0, 1000, 9) for channel in (before, *plan)]
    stage.journal.write(Findings(ends[0].tuning, events=ends))
    page = show(stage)
    for table in "channels", "events":
        for channel in plan:
            row = page.locator(f"#{table} tr", has_text=channel.name).first
            expect(row).to_contain_text(f"{channel.center_hz / 1e6:.4f} MHz", use_inner_text=True)
    expect(page.locator("#events tr").last).to_contain_text(f"{names[0]}160.7000 MHz")
    expect(page.locator("#day-figures")).to_contain_text("not observed")
    assert nothing_is_cut_off(page)

    page.locator("#namesakes").get_by_role("button", name="160.7000").click()
    expect(page.locator("#chosen-now")).to_contain_text("not in the present plan")
    expect(page.locator("#day-figures")).to_contain_text("25.0% of 1 min")


def test_the_banner_stays_amber_between_bursts_that_clip(show):
    """The burst was 9 s before the page was opened."""
    stage = Stage([idle(CHANNELS[0])])
    quiet_antennas = stage.vitals.status.antennas
    stage.change(antennas=[AntennaStatus(-3.0, 0.2, False, True)], problems={"clipping": "hot"})
    stage.change(antennas=quiet_antennas, problems={})
    stage.journal.clipped_s[0] -= 9
    page = show(stage)
    expect(page.locator("#advice")).to_have_text(re.compile(r"too high.*seen (9|\d\d)\ss ago.$"))
    expect(page.locator("#banner")).to_contain_text("needs attention")


def test_a_start_shows_its_progress_and_then_since_when_the_figures_count(show):
    running = Stage([idle(CHANNELS[0])]).vitals.status
    reason = "compiling kernels (12 so far)"
    stage = Stage(
        [],
        source=SourceStatus("rtlsdr", "connecting", reason),
        healthy=False,
        summary=f"connecting: {reason}",
        antennas=[],
        samples=SampleCounts(),
    )
    stage.vitals.samples = None
    page = show(stage)
    expect(page.locator("#banner")).to_have_text(f"Starting C{reason[1:]}.")
    expect(page.locator("section:visible h2")).to_have_text(["Source"])
    expect(page.locator("#advice li")).to_have_count(0)

    stage.vitals.status, stage.vitals.samples = running, NOISE
    stage.change()
    expect(page.locator("#counted")).to_have_text("Counted since 2 Mar 2026, 00:00:00")
    expect(page.locator("#channels .name")).to_have_text(["low"])
    fresh = structs.replace(idle(CHANNELS[1]), observed_s=0.1)
    stage.change(channels=[fresh], time_ns=ORIGIN_NS + 90 * 10**9)
    expect(page.locator("#counted")).to_have_text("Counted since 2 Mar 2026, 00:01:30")
    expect(page.locator("#channels .name")).to_have_text(["high"])
