"""Builds the daemon from a configuration, and takes it down again in order."""

import gc
import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

from sensord.config.options import warn_of_stray_ranges
from sensord.config.settings import Config
from sensord.daemon.engine import Engine
from sensord.daemon.monitor import Monitor
from sensord.daemon.reloading import Reloader
from sensord.dsp.buffers import share_one_heap
from sensord.history.run import settings_of
from sensord.history.sink import HistorySink
from sensord.interfaces import Source
from sensord.sinks import doa, metrics
from sensord.sinks.clips import ClipSink
from sensord.sinks.http import HttpServer
from sensord.sinks.mqtt.sink import MqttSink
from sensord.sinks.pmt import PmtPublisher
from sensord.sinks.status import StatusPage
from sensord.sinks.vitals import RecentEvents
from sensord.sinks.zmq import Publisher, load_keys
from sensord.sources.feed import Feed, Patience
from sensord.web import page
from sensord.web.journal import Journal

log = logging.getLogger(__name__)

SWITCH_INTERVAL_S = 0.0005
"""How long another thread may keep the interpreter from the processing thread."""


@contextmanager
def assemble(
    config: Config,
    open_source: Callable[[], Source] | None = None,
    patience: Patience | None = None,
    load: Callable[[], Config] | None = None,
) -> Iterator[Engine]:
    """Serve the ports, and load the kernels. The radio is not opened until the engine runs.

    ``open_source`` takes the place of the configured driver, and ``load`` gives the configuration
    for a reload. On leaving, it raises SensordError if the history could not store everything.
    """
    share_one_heap()
    with ExitStack() as stack:
        publisher = stack.enter_context(
            closing(Publisher(config.name, config.zmq.bind, *load_keys(config.zmq)))
        )
        server = stack.enter_context(closing(HttpServer(*config.http.address, config.http.hosts)))
        history = stack.enter_context(closing(_history(config))) if config.history.enabled else None
        pmt = mqtt = None
        if config.pmt:
            pmt = stack.enter_context(closing(PmtPublisher(config.name, config.pmt.bind)))
            log.info("pmt: publishing on %s", config.pmt.bind)
        if config.mqtt:
            mqtt = stack.enter_context(closing(MqttSink(config.name, config.mqtt)))
        clips = None
        if table := config.clips_in_force():
            clips = stack.enter_context(closing(ClipSink(table)))
        watches = [output.subscribers for output in (publisher, pmt) if output]
        monitor = Monitor(
            config.name,
            config.driver,
            config.detector.false_alarm,
            lambda: history.problem if history else "",
            {
                "file_handles": lambda: max(watch.shortage for watch in watches),
                "mqtt": lambda: mqtt.problem if mqtt else "",
                "clips": lambda: clips.problem if clips else "",
            },
            clips.counts if clips else None,
        )
        feed = Feed(config.opener(open_source), patience or Patience())
        vitals = monitor.vitals
        status_page, journal = StatusPage(vitals.status), Journal()
        outputs = clips, publisher, pmt, mqtt, status_page, journal, RecentEvents(vitals), history
        sinks = [sink for sink in outputs if sink]
        engine = Engine(config, feed, monitor, sinks, Reloader(config, load or (lambda: config)))
        if not open_source and (expected := config.describe_source()):
            warn_of_stray_ranges(config, expected)
            engine.expect(expected)

        collector = metrics.SensorCollector(vitals, monitor.latency, history, mqtt)
        server.routes = metrics.routes(vitals, collector) | status_page.routes
        kept = history.file if history else None, clips.has if clips else None
        server.routes |= page.routes(vitals, journal, *kept)
        server.routes |= doa.routes(vitals, lambda: engine.config) | (clips.routes if clips else {})
        server.start()
        log.info(
            "%s publishes on %s%s; its page and metrics are at http://%s/",
            config.name,
            config.zmq.bind,
            " with CURVE" if config.zmq.secret_key else "",
            config.http.listen,
        )
        stack.callback(gc.unfreeze)
        gc.freeze()  # A full collection over Numba's objects would stall detection for 50 ms.
        engine.compile()
        gc.collect()  # the cache warmers' buffers
        gc.freeze()
        stack.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(SWITCH_INTERVAL_S)
        yield engine
    if history:
        history.check_stored()


def _history(config: Config) -> HistorySink:
    history = config.history
    os.fsencode(history.path or config.name)  # fail now if the locale cannot name the file
    return HistorySink(
        history.path,
        sensor=config.name,
        former_name=config.name_as_written,
        driver=config.driver,
        settings=settings_of(config),
        retention_days=history.retention_days,
        max_size_mb=history.max_size_mb,
        resolution_s=history.resolution_s,
    )
