"""The report in a real browser, on a desktop, a phone and paper."""

import io
import re
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.image import imread

from sensord.frames import Bearing, Channel, IQBlock
from tests.support.browser import chromium, fits_the_screen, visit
from tests.support.command import exit_status
from tests.support.findings import event
from tests.support.history import MIDNIGHT_S, RATE, batch, found, heard, open_sink, write_minutes

HOSTILE = ("<img src=x onerror=alert(1)>", "$title </svg> &amp;")
SENSOR = "</title><script>alert(1)</script>"
HARBOUR = tuple(
    Channel(name, 156e6 + 25e3 * at, 25e3, 256, 256)
    for at, name in enumerate(["Harbour repeater input", "Harbour repeater output", "Tug", "Tug"])
)
A4_TEXT_PX = round((210 - 2 * 12) / 25.4 * 96)


def write_hostile(path):
    """Half an hour: the first channel is busy in the first third, and the last is not observed."""
    observed, occupied = np.zeros((2, 30, 2))
    observed[:20], occupied[:10, 0] = 60, 60
    channels = tuple(Channel(name, 1e6 + at, 1.0) for at, name in enumerate(HOSTILE))
    write_minutes(path, observed, occupied, channels=channels, sensor=SENSOR, site=HOSTILE[0])


def write_raster(path):
    observed, occupied = np.full((10, 512), 60), np.zeros((10, 512))
    occupied[:, 370], occupied[:, 40] = 50, 6
    channels = tuple(Channel(f"ch{n + 1}", 433e6 + 5e3 * n, 5e3) for n in range(512))
    write_minutes(path, observed, occupied, channels=channels)


def write_harbour(path):
    """Three runs, whose settings all say 1024: a new window in one channel, then a new plan."""
    plans = HARBOUR, (replace(HARBOUR[0], window=512, hop=512), *HARBOUR[1:]), HARBOUR[:3]
    for run, plan in enumerate(plans):
        seconds, start_s = np.full((5, len(plan)), 60), MIDNIGHT_S + 300 * run
        write_minutes(path, seconds, seconds / 8, start_s=start_s, channels=plan, window=1024)


def write_minutes_and_slivers(path):
    """It starts with 4 busy seconds, and so does a second run after a pause."""
    with open_sink(path) as sink:
        states = [[2, 2], [1, 1], [2, 1], [1, 1]]
        sink.write(found([batch(56 * RATE, RATE * np.array([4, 120, 30, 30]), states)]))
    with open_sink(path) as sink:
        sink.write(found([batch(356 * RATE, RATE * np.array([4, 120]), states[:2])]))


def write_scanned_week(path):
    observed, occupied = np.full((7 * 1440, 2), 5), np.full((7 * 1440, 2), 0.5)
    occupied[2 * 1440 + 840 :][:60] = 4
    write_minutes(path, observed, occupied, tunings=22)


def write_overdriven(path):
    """One transmitter clips for a second in ten, and splatters into the four channels beside it."""
    plan = tuple(Channel(f"ch{n + 1}", 1e6 + 80 * (n - 3), 80.0, 8, 8) for n in range(6))
    samples = np.random.default_rng(0).normal(0, 0.01, (1, 20 * RATE)).astype(np.float32)
    samples[:, : 2 * RATE] = 1
    with open_sink(path, settings={"signals": True}) as sink:
        for first in range(0, 120 * RATE, 10 * RATE):
            sink.samples(IQBlock(samples.view(np.complex64), first))
            states = [[2] * 5 + [1], [1] * 5 + [2], [1] * 6]
            events = [
                replace(
                    event(channel, first, first + RATE * (1 + 3 * (at == 5))),
                    level_dbfs=-20.0 * abs(at - 2),
                    bearing=Bearing(123.4),
                )
                for at, channel in enumerate(plan)
            ]
            decisions = batch(first, RATE * np.array([1, 4, 5]), states, plan)
            sink.write(found([decisions], events, signals=[heard(first, first + RATE)]))


@pytest.fixture(scope="module")
def open_report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    with chromium() as browser:

        @contextmanager
        def opened(write, width):
            html = folder / f"{write.__name__}.html"
            if not html.exists():
                write(history := html.with_suffix(".sqlite"))
                assert exit_status("report", history, "--timezone=UTC", "--html", html) == 0
            with visit(browser, html.as_uri(), width) as page:
                assert fits_the_screen(page)
                yield page

        yield opened


@pytest.fixture(params=[1280, 390], ids=["desktop", "phone"])
def report(open_report, request):
    return lambda write: open_report(write, request.param)


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def defined(page, selector):
    return dict(zip(texts(page, f"{selector} dt"), texts(page, f"{selector} dd"), strict=True))


def grey(page):
    """Of the heat map, less its border."""
    return imread(io.BytesIO(page.locator(".heat-map").screenshot()))[2:-2, 2:-2, :3].mean(axis=2)


def is_whole(page, selector):
    """Whether the text of each shows, within its box and the screen."""
    return page.eval_on_selector_all(
        selector,
        """all => all.length > 0 && all.every(element => {
            const text = document.createRange(), box = element.getBoundingClientRect();
            text.selectNodeContents(element);
            const {left, right, width} = text.getBoundingClientRect();
            return width && left >= box.left - 1 && right <= Math.min(box.right + 1, innerWidth);
        })""",
    )


def test_users_text_stays_text_and_time_not_observed_is_hatched(report):
    with report(write_hostile) as page:
        assert page.title() == page.inner_text("h1") == f"Spectrum occupancy: {SENSOR}"
        assert texts(page, ".labels b") == list(HOSTILE)
        assert defined(page, ".facts")["Site"] == HOSTILE[0]
        assert page.locator("img, script").count() == 0
        (busy, idle, unseen), (other, *_) = (
            [cell[4:-4, 4:-4] for cell in np.array_split(row, 3, axis=1)]
            for row in np.array_split(grey(page), 2)
        )
    assert busy.max() < 0.2 and idle.min() > 0.9 and other.min() > 0.9
    assert idle.std() < 0.01 and unseen.std() > 0.03


def test_the_busiest_of_512_comes_first_and_lies_at_its_frequency(report):
    with report(write_raster) as page:
        first = page.locator(".busiest tbody tr").first
        assert "ch371 434.85 MHz 83.33%" in " ".join(first.inner_text().split())
        assert first.bounding_box()["y"] < 800
        assert texts(page, ".channels td:first-child") == ["ch41", "ch371", "All channels"]
        assert texts(page, ".labels li") == ["ch41 433.2 MHz", "ch371 434.85 MHz"]

        darkness, box = 1 - grey(page).mean(axis=1), page.locator(".heat-map").bounding_box()
        ticks = page.locator(".over-time .down span").all()
        ys = [(b := tick.bounding_box())["y"] + b["height"] / 2 - box["y"] for tick in ticks]
        read_mhz = np.interp(darkness.argmax() + 3, ys, [float(t.inner_text()) for t in ticks])
        assert read_mhz == pytest.approx(434.85, abs=0.015)

        page.click("summary")
        assert page.locator(".others tbody tr").count() == 510 and fits_the_screen(page)


def test_names_frequencies_and_numbers_show_whole(report):
    with report(write_harbour) as page:
        expected = [f"{channel.name} {channel.center_hz / 1e6:g} MHz" for channel in HARBOUR]
        assert texts(page, ".labels li") == expected
        names, centres = (
            texts(page, f".channels [data-name={n}] > span:not(.unit)")
            for n in ("Channel", "Centre")
        )
        assert [*map("{} {}".format, names, centres)] == expected
        assert is_whole(page, ".labels li, .over-time .down span, td:not(.blank)")


def test_the_settings_have_the_windows_in_use_and_each_change_of_plan(report):
    with report(write_harbour) as page:
        first, second, third = texts(page, ".settings dd")
    assert "window = 256" in first and "1024" not in first + second + third
    assert "window = 256 in 3 channels and 512 in 1 channel" in second
    assert second.endswith("another window or hop in Harbour repeater input")
    assert "channels = 3" in third and "removed Tug (156.075 MHz)" in third


def test_minutes_have_a_busiest_period_and_seconds_are_not_drawn_as_a_minute(report):
    with report(write_minutes_and_slivers) as page:
        facts, dark = defined(page, ".facts"), (grey(page)[-5] < 0.3).mean()
        assert "00:04:00 to 00:05:56" in defined(page, ".cautions")["Gaps"]
    assert facts["Busiest 1 min"].startswith("Mon 2026-03-02 00:03 to 00:04, with 12.50%")
    assert facts["Period"].startswith("Mon 2026-03-02 00:00:56 UTC")
    assert dark == pytest.approx(4 / (480 - 56), abs=0.008)


def test_a_week_of_scanning_has_a_busy_hour(report):
    with report(write_scanned_week) as page:
        facts = defined(page, ".facts")
        days = texts(page, ".over-time .across span:visible")
    assert facts["Busy hour"].startswith("Wed 2026-03-04 14:00 to 15:00, with 80.00%")
    assert "heard a typical channel for 8.33%" in facts["Coverage"]
    assert len(days) > 1 and all(re.fullmatch(r"00:00 \w+ 0\d Mar", day) for day in days)


def test_clipping_is_said_first_and_marks_the_channels_that_it_may_have_made_busy(report):
    with report(write_overdriven) as page:
        text = defined(page, ".cautions")["Clipping"]
        assert (
            re.search(r"overdriven for 12\.\d s", text) and "in ch3, ch2, ch4, ch1 and ch5" in text
        )
        marked = page.locator(".channels tr", has_text="clipping").locator("td:first-child")
        assert marked.all_inner_texts() == ["ch1", "ch2", "ch3", "ch4", "ch5"]
        assert page.locator(".strip.clipping").is_visible() and is_whole(page, "td:not(.blank)")
        assert texts(page, "h2")[:6] == [
            *("Busiest channels", "What weakens these figures", "Spectrum"),
            *("Occupancy by channel", "Emitters", "Occupancy over time"),
        ]


def test_a_table_with_every_column_prints_within_a4(open_report):
    with open_report(write_overdriven, A4_TEXT_PX) as page:
        page.emulate_media(media="print")
        assert {"Bearing", "Note"} < set(texts(page, ".channels th")) and fits_the_screen(page)
        pdf = page.pdf(prefer_css_page_size=True)
    sizes = np.array(re.findall(rb"/MediaBox \[0 0 ([\d.]+) ([\d.]+)\]", pdf), float)
    assert 2 <= len(sizes) <= 4 and np.allclose(sizes, [595, 842], atol=1)
