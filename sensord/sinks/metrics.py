"""Prometheus metrics. They are rendered from the vitals on each scrape, off the real-time path."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from itertools import accumulate
from typing import Any, get_args

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from sensord.history.sink import HistorySink
from sensord.messages import (
    STATE_NAMES,
    ClipStatus,
    ProblemKind,
    ScanStatus,
    SignalStatus,
    SkipReason,
    Status,
)
from sensord.sinks.http import Response, Route
from sensord.sinks.mqtt.sink import MqttSink
from sensord.sinks.vitals import Vitals

LATENCY_BUCKETS_S = (1e-4, 2.5e-4, 5e-4, 1e-3, 2e-3, 5e-3, 0.01, 0.025, 0.1, 0.25, 0.5, 1, 2.5)


class LatencyHistogram:
    """Takes a whole batch of decisions in one step, which the library's histogram cannot."""

    def __init__(self) -> None:
        self.counts = [0] * (len(LATENCY_BUCKETS_S) + 1)
        self.sum_s = 0.0

    def observe(self, latency_s: float, decisions: int) -> None:
        self.counts[bisect_left(LATENCY_BUCKETS_S, latency_s)] += decisions
        self.sum_s += latency_s * decisions


class SensorCollector(Collector):
    def __init__(
        self,
        vitals: Vitals,
        latency: LatencyHistogram,
        history: HistorySink | None = None,
        mqtt: MqttSink | None = None,
    ) -> None:
        self._vitals, self._latency, self._history, self._mqtt = vitals, latency, history, mqtt
        self._version = version("sensord")

    def collect(self) -> Iterator[Metric]:
        status = self._vitals.status
        identity = (status.sensor, status.source.driver, status.detector, self._version)
        yield _metric(
            "info", "The sensor.", {identity: 1}, "sensor", "driver", "detector", "version"
        )
        healthy = not self._vitals.trouble()
        yield _metric("healthy", "1 while fresh samples are being classified.", healthy)
        problems = {(kind,): kind in status.problems for kind in get_args(ProblemKind)}
        yield _metric("problem", "1 while the sensor has this problem.", problems, "kind")
        yield _metric("compiled_ratio", "Share of the kernels that is ready.", _compiled(status))
        refused = self._vitals.config_refused
        yield _metric("config_refused", "1 if the last reload was refused.", refused)
        yield _metric("processing_load", "Share of the time spent processing.", status.load)
        bounds = [*map(str, map(float, LATENCY_BUCKETS_S)), "+Inf"]
        yield HistogramMetricFamily(
            "sensord_decision_latency_seconds",
            "From a window's last sample reaching the process to its publication.",
            buckets=list(zip(bounds, accumulate(self._latency.counts.copy()), strict=True)),
            sum_value=self._latency.sum_s,
        )
        yield from _input_metrics(status)
        yield from _channel_metrics(status, self._vitals.decisions)
        if status.signals:
            yield from _signal_metrics(status.signals)
        if status.scan:
            yield from _scan_metrics(status, status.scan)
        if status.clips:
            yield from _clip_metrics(status.clips)
        if self._history:
            yield from _history_metrics(self._history)
        if self._mqtt:
            yield from _mqtt_metrics(self._mqtt)


def routes(vitals: Vitals, collector: SensorCollector) -> dict[str, Route]:
    registry = CollectorRegistry()
    registry.register(collector)
    ProcessCollector(registry=registry)

    def metrics(_: Mapping[str, str]) -> Response:
        return Response(generate_latest(registry), "text/plain; version=0.0.4; charset=utf-8")

    def health(_: Mapping[str, str]) -> Response:
        trouble = vitals.trouble()
        return Response(f"{trouble or 'ok'}\n".encode(), status=503 if trouble else 200)

    return {"/metrics": metrics, "/healthz": health}


def _metric(
    name: str,
    help: str,
    values: float | Mapping[Any, float | None] | None,
    *labels: str,
) -> Metric:
    """A counter if the name ends in ``_total``, else a gauge. None is exported as NaN.

    A mapping's keys are tuples of label values.
    """
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"sensord_{name}", help, labels=labels)
    for key, value in (values if isinstance(values, Mapping) else {(): values}).items():
        family.add_metric(key, math.nan if value is None else float(value))
    return family


def _compiled(status: Status) -> float:
    """Loading them counts as a last part, so that 1 means ready."""
    progress = status.compiling
    return progress.parts_done / (progress.parts + 1) if progress else 1.0


def _input_metrics(status: Status) -> Iterator[Metric]:
    source, samples = status.source, status.samples
    for name, help, value in [
        ("source_up", "1 while the radio is connected.", source.state in ("streaming", "waiting")),
        ("source_failures_total", "Lost connections and failed attempts.", source.failures),
        ("source_center_hertz", "The tuned frequency.", source.center_hz),
        ("source_sample_rate_hertz", "The sample rate promised.", source.sample_rate_hz),
        ("source_measured_rate_hertz", "The sample rate measured.", source.measured_rate_hz),
        ("input_samples_total", "Samples read, per antenna.", samples.read),
        ("input_classified_samples_total", "Samples called idle or occupied.", samples.classified),
        ("input_dropped_samples_total", "Samples lost, by the radio or here.", samples.dropped),
        ("input_overload_samples_total", "Samples dropped because of load.", samples.overload),
        ("input_unusable_samples_total", "Samples of outages and unknown time.", samples.unusable),
    ]:
        yield _metric(name, help, value)
    antennas = {(str(index),): antenna for index, antenna in enumerate(status.antennas)}
    for name, help, field in [
        ("antenna_power_dbfs", "Mean power over the last second.", "power_dbfs"),
        ("antenna_clipped_ratio", "Share of I and Q values at full scale.", "clipped"),
        ("antenna_clipping", "1 while the antenna is overdriven.", "clipping"),
        ("antenna_dead", "1 while the antenna is constant or not finite.", "dead"),
    ]:
        yield _metric(name, help, {k: getattr(a, field) for k, a in antennas.items()}, "antenna")


def _channel_metrics(status: Status, decisions: Mapping[str, list[int]]) -> Iterator[Metric]:
    counts = {
        (channel, state): count
        for channel, row in decisions.items()
        for state, count in zip(STATE_NAMES, row, strict=True)
    }
    yield _metric("decisions_total", "Decisions made.", counts, "channel", "state")
    for name, help, field in [
        ("observed_seconds_total", "Time called idle or occupied.", "observed_s"),
        ("occupied_seconds_total", "Time called occupied.", "occupied_s"),
        ("events_total", "Transmissions that began.", "events"),
        ("channel_snr_db", "Mean SNR while occupied, over the last second.", "snr_db"),
        ("channel_center_hertz", "The channel's centre.", "center_hz"),
        ("channel_floor_dbfs", "Noise power at one antenna, over the last second.", "floor_dbfs"),
    ]:
        yield _metric(
            name, help, {(c.name,): getattr(c, field) for c in status.channels}, "channel"
        )
    if status.site and status.site.full_scale_dbm is not None:
        floors = {(channel.name,): channel.floor_dbm for channel in status.channels}
        yield _metric("channel_floor_dbm", "The same, at the antenna socket.", floors, "channel")


def _signal_metrics(signals: SignalStatus) -> Iterator[Metric]:
    """With no labels, as a measured frequency would make a series for every signal."""
    yield _metric("signals_total", "Signals that began.", signals.count)
    yield _metric("signals_open", "Signals on the air now.", signals.open)
    yield _metric("signals_omitted_total", "Signals left out of a flood.", signals.omitted)


def _scan_metrics(status: Status, scan: ScanStatus) -> Iterator[Metric]:
    for name, help, value in [
        ("scan_steps", "Steps in a pass.", scan.steps),
        ("scan_revisit_seconds", "The planned length of a pass.", scan.revisit_s),
        ("scan_visits_total", "Visits that gave samples.", scan.visits),
        ("scan_failing_tunings", "Tunings that the radio last failed at.", scan.failing_tunings),
    ]:
        yield _metric(name, help, value)
    ages = {(channel.name,): channel.age_s for channel in status.channels}
    yield _metric("channel_age_seconds", "Time since the channel was heard.", ages, "channel")


def _clip_metrics(clips: ClipStatus) -> Iterator[Metric]:
    skipped = {(reason,): clips.skipped.get(reason, 0) for reason in get_args(SkipReason)}
    yield _metric("clips_saved_total", "Clips written.", clips.saved)
    yield _metric("clips_skipped_total", "Clips that were not.", skipped, "reason")
    yield _metric("clips_stored_bytes", "The size of the clips in the folder.", clips.stored_bytes)


def _history_metrics(history: HistorySink) -> Iterator[Metric]:
    failures = {(cause,): count for cause, count in history.failures.items()}
    yield _metric("history_failures_total", "Failed writes and clock steps.", failures, "cause")
    yield _metric("history_size_bytes", "Size of the database.", history.size_bytes)
    capped = {(table,): rows for table, rows in history.capped.items()}
    yield _metric("history_capped_rows_total", "Rows that max_size_mb removed.", capped, "table")


def _mqtt_metrics(mqtt: MqttSink) -> Iterator[Metric]:
    link, outbox = mqtt.link, mqtt.outbox
    for name, help, value in [
        ("mqtt_connected", "1 while the broker is connected.", link.connected),
        ("mqtt_published_total", "Messages that the broker has confirmed.", link.published),
        ("mqtt_queued_messages", "Event messages that wait for the broker.", outbox.queued),
        ("mqtt_dropped_total", "Event messages that the full queue lost.", outbox.dropped),
    ]:
        yield _metric(name, help, value)
