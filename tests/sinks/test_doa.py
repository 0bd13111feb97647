"""The polled forms, read as DF Aggregator and the Kraken's own software have them."""

from xml.etree.ElementTree import fromstring

import numpy as np
import pytest

from sensord.config.file import load_config
from sensord.config.settings import Config
from sensord.daemon.monitor import Monitor
from sensord.messages import ArrayStatus, BearingStatus, SiteStatus, SourceStatus, Status
from sensord.sinks import doa
from sensord.sinks.vitals import Vitals

NAME = "roof, <east> & é"
SITE = SiteStatus(latitude=53.35, longitude=-6.26)


def heard(center_hz, deg, time_ms, channel=None, age_s=0.0):
    place = "id", channel, center_hz, 12e3, time_ms * 10**6
    return BearingStatus(*place, -40.0, False, deg, deg and 0.5, None, (), age_s)


BEARINGS = (
    heard(433_920_340.0, 10.0, 2000),
    heard(434.1e6, 250.0, 3000, "voice"),
    heard(434.3e6, None, 4000),
    heard(434.5e6, 90.0, 1000, age_s=6),
)


def get(path, bearings=BEARINGS, site=SITE, healthy=True, **query):
    status = Status(1, NAME, 0, 0, healthy, "deaf", SourceStatus("sim", "streaming"), site=site)
    status.array = ArrayStatus("circular", 70.0, bearings)
    return doa.routes(Vitals(status), lambda: Config(NAME, "sim", {}))[path](query)


def aggregated(**options):
    data = fromstring(get("/doa.xml", **options).body)
    number = {
        tag: float(data.findtext(f".//{tag}")) for tag in ("HEADING", "DOA", "FREQUENCY", "PWR")
    }
    assert data.findtext("STATION_ID") == NAME
    assert [data.findtext(f"LOCATION/{tag}") for tag in ("LATITUDE", "LONGITUDE")] == [
        "53.35",
        "-6.26",
    ]
    bearing = (number["HEADING"] + 360 - number["DOA"]) % 360
    usable = int(data.findtext("CONF")) >= 10 and number["PWR"] >= 10
    return (bearing, number["FREQUENCY"], int(data.findtext("TIME"))) if usable else None


def test_df_aggregator_gets_the_newest_sure_bearing_or_the_one_asked_for():
    assert aggregated() == (250, 434.1, 3000)
    assert aggregated(frequency="433.92M") == (10, 433.92, 2000)
    assert aggregated(channel="voice") == (250, 434.1, 3000)


@pytest.mark.parametrize(
    "options",
    [{"bearings": ()}, {"healthy": False}, {"frequency": "434.3M"}, {"frequency": "434.5M"}],
)
def test_with_no_fresh_bearing_the_station_stays_on_and_is_not_crossed(options):
    assert aggregated(**options) is None
    assert get("/DOA_value.html", **options).body == b""


def test_mistakes_are_explained():
    assert b"[site]" in get("/doa.xml", site=None).body
    assert get("/doa.xml", frequency="north").status == 400


def test_the_app_gets_a_line_for_each_frequency():
    rows = [line.split(",") for line in get("/DOA_value.html").body.decode().splitlines()]
    for row, (hz, deg, time_ms) in zip(
        rows, [(433_920_000, 10, 2000), (434_100_000, 250, 3000)], strict=True
    ):
        assert len(row) == 17 + 360 and (int(row[0]), int(row[4])) == (time_ms, hz)
        assert [cell.strip() for cell in row[8:13]] == ["53.35", "-6.26", "70.0", "70.0", "GPS"]
        assert (float(row[1]) + 70) % 360 == deg and row[5].strip() == "UCA"
        spectrum = np.array(row[17:], float)
        assert spectrum.min() == 0 and (70 + 360 - spectrum.argmax()) % 360 == deg


def test_before_the_stream_is_known_the_station_stays_on(tmp_path):
    (path := tmp_path / "roof.toml").write_text(
        "[site]\nlatitude = 53.35\nlongitude = -6.26\n"
        '[array]\nlayout = "circular"\nradius_m = 0.25\nheading_deg = 70'
    )
    starting = Monitor("roof", "kraken", 1e-3).vitals
    routes = doa.routes(starting, lambda: load_config(path))
    answer = routes["/doa.xml"]({})
    assert answer.status == routes["/DOA_value.html"]({}).status == 200
    tags = "LATITUDE", "LONGITUDE", "HEADING", "CONF"
    values = [float(fromstring(answer.body).findtext(f".//{tag}")) for tag in tags]
    assert values == [53.35, -6.26, 70, 0]
    path.write_text('[source]\ndriver = "sim"')
    assert b"[array]" in routes["/doa.xml"]({}).body
