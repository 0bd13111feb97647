"""The latest bearings in the two forms of the KrakenSDR's own software, which other programs poll.

Both give the array's heading and an angle from that. The Kraken's θ runs anticlockwise.
"""

import time
from collections.abc import Callable, Mapping
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from msgspec.structs import asdict, replace
from numpy.typing import NDArray

from sensord.config.settings import Config
from sensord.messages import ArrayStatus, BearingStatus, SiteStatus, Status
from sensord.sinks.http import Response, Route
from sensord.sinks.vitals import Vitals
from sensord.units import parse_hz

FRESH_S = 5.0
"""DF Aggregator crosses whatever it is given again on each poll, so what is older is withheld."""

_MOST_LINES = 16
_NARROWEST_DEG = 1.0
_DEPTH_DB = 30.0
_SLACK = 30e-6
"""Of a signal's frequency, by which two receivers may differ."""

Heard = list[tuple[BearingStatus, float]]
"""Each with the frequency that it is to be reported at, the newest first."""


def routes(vitals: Vitals, in_force: Callable[[], Config]) -> dict[str, Route]:
    def answer(query: Mapping[str, str], xml: bool) -> Response:
        status, config = vitals.status, in_force()
        if status.array is None:
            if config.array is None:
                return Response(b"there are no bearings without [array]\n", status=404)
            # A status has neither until the stream is known, and one 404 switches the station off.
            array = ArrayStatus(config.array.layout, config.array.heading_deg % 360)
            status = replace(status, array=array, site=SiteStatus(**asdict(config.site)))
        try:
            heard = [] if vitals.trouble() else _chosen(status, query)
        except ValueError as error:
            return Response(f"{error}\n".encode(), status=400)
        return _aggregator(status, heard) if xml else _kraken_app(status, heard)

    return {
        "/doa.xml": lambda query: answer(query, xml=True),
        "/DOA_value.html": lambda query: answer(query, xml=False),
    }


def _chosen(status: Status, query: Mapping[str, str]) -> Heard:
    """DF Aggregator crosses only equal frequencies, so one that was asked for is given back."""
    assert status.array
    wanted_hz = parse_hz(query["frequency"]) if "frequency" in query else None
    heard: dict[float, BearingStatus] = {}
    for each in sorted(status.array.bearings, key=lambda each: -each.time_ns):
        if each.bearing_deg is None or each.age_s > FRESH_S:
            continue
        if query.get("channel", each.channel) != each.channel:
            continue
        if wanted_hz is None:
            heard.setdefault(each.center_hz if each.channel else round(each.center_hz, -3), each)
        elif abs(each.center_hz - wanted_hz) <= each.bandwidth_hz / 2 + _SLACK * wanted_hz:
            heard.setdefault(wanted_hz, each)
    return [(each, frequency_hz) for frequency_hz, each in heard.items()]


def _aggregator(status: Status, heard: Heard) -> Response:
    """With no bearing, the confidence is 0: any other answer would switch the station off."""
    assert status.array
    if not status.site or status.site.latitude is None:
        return Response(b"give latitude and longitude under [site]\n", status=404)
    time_ms, frequency_hz, theta, power_db, confidence = time.time_ns() // 10**6, 0.0, 0.0, 0.0, 0.0
    if heard:
        each, frequency_hz = heard[0]
        time_ms, theta = each.time_ns // 10**6, _theta(status, each)
        power_db, confidence = _power_db(each) + 100, _confidence(_lobe(theta, each))
    data = Element("DATA")
    _fill(data, STATION_ID=status.sensor, TIME=time_ms, FREQUENCY=frequency_hz / 1e6)
    place = {"LATITUDE": status.site.latitude, "LONGITUDE": status.site.longitude}
    _fill(SubElement(data, "LOCATION"), **place, HEADING=status.array.heading_deg)
    _fill(data, DOA=f"{theta:.2f}", PWR=f"{power_db:.1f}", CONF=round(100 * confidence))
    return Response(tostring(data, "utf-8"), "application/xml; charset=utf-8")


def _kraken_app(status: Status, heard: Heard) -> Response:
    assert status.array
    site, heading = status.site, status.array.heading_deg
    place = (site.latitude or 0.0, site.longitude or 0.0) if site else (0.0, 0.0)
    layout = {"circular": "UCA", "linear": "ULA"}.get(status.array.layout or "", "Custom")
    station = layout, round(1000 * (status.latency_s or 0)), status.sensor.replace(",", " ")
    lines = []
    for each, frequency_hz in sorted(heard[:_MOST_LINES], key=lambda pair: pair[1]):
        lobe = _lobe(theta := _theta(status, each), each)
        row = (
            *(each.time_ns // 10**6, f"{-theta % 360:.2f}", f"{_confidence(lobe):.2f}"),
            *(f"{_power_db(each):.1f}", round(frequency_hz), *station, *place, heading, heading),
            *("GPS", "R", "R", "R", "R", *(f"{db:.2f}" for db in 10 * np.log10(lobe / lobe.min()))),
        )
        lines.append(", ".join(map(str, row)) + " \n")
    return Response("".join(lines).encode())


def _fill(parent: Element, **values: object) -> None:
    for tag, value in values.items():
        SubElement(parent, tag).text = str(value)


def _theta(status: Status, each: BearingStatus) -> float:
    assert status.array and each.bearing_deg is not None
    return round(status.array.heading_deg - each.bearing_deg, 2) % 360


def _power_db(each: BearingStatus) -> float:
    return max(-100.0 if each.level_dbfs is None else each.level_dbfs, -100.0)


def _lobe(theta: float, each: BearingStatus) -> NDArray[np.float64]:
    """For each degree of θ, how likely it is: what stands in for the Kraken's spatial spectrum."""
    away = (np.arange(360) - theta + 180) % 360 - 180
    sigma = max(each.bearing_error_deg or 0, _NARROWEST_DEG)
    return np.asarray(np.exp(-0.5 * (away / sigma) ** 2) + 10 ** (-_DEPTH_DB / 10))


def _confidence(lobe: NDArray[np.float64]) -> float:
    """As the Kraken's: the peak over the mean, in dB."""
    return float(10 * np.log10(lobe.max() / lobe.mean()))
