"""Each driver on its stand-in, in real time, with 25 kHz channels over four steps."""

from functools import partial

from benchmarks.detection.bench import Figure
from benchmarks.scan import daemons
from tests.support.radios.catalog import RADIOS
from tests.support.radios.dongle import Dongle, ServerWithoutTestMode
from tests.support.scan import CENTER_HZ

SECONDS = 30
SPACING_HZ = 25e3
STAND_INS = {name: RADIOS[name] for name in ("rtl_tcp", "pluto", "soapy", "kraken")}
STAND_INS |= {
    "rtlsdr": Dongle,
    "rtl_tcp, no test mode": partial(ServerWithoutTestMode, daemons.RATE_HZ),
}


def judged(name, bench):
    radio = STAND_INS[name]()
    if radio.driver.startswith("rtl"):
        radio.settings["sample_rate_hz"] = daemons.RATE_HZ
    rate_hz = radio.settings.get("sample_rate_hz", radio.rate_hz)
    channels = daemons.raster(CENTER_HZ, SPACING_HZ, round(2.5 * rate_hz / SPACING_HZ))
    with daemons.in_real_time(daemons.on_stand_in(radio, channels), radio) as daemon:
        first = daemons.status_when(daemon, lambda status: status.scan and status.scan.visits > 3)
        visits = max(bench.size * SECONDS * first.scan.steps / first.scan.revisit_s, 2)
        unhealthy = []

        def done(status):
            unhealthy.append(not status.healthy)
            return status.scan.visits >= first.scan.visits + visits

        last = daemons.status_when(daemon, done)
    classified, unusable, dropped = (
        getattr(last.samples, key) - getattr(first.samples, key)
        for key in ("classified", "unusable", "dropped")
    )
    share, target = classified / (classified + unusable + dropped), 0.6 if "tcp" in name else 0.8
    detail = f"{dropped} dropped, {sum(unhealthy)} of {len(unhealthy)} statuses unhealthy"
    return [Figure(f"{name}, {rate_hz / 1e6:g} MS/s", share, "%", "at least", target, detail)]


CASES = [partial(judged, name) for name in STAND_INS]
