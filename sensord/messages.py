"""What goes on the wire: a topic, and one JSON object. ``docs/messages.md`` is the reference."""

import itertools
from collections import Counter
from typing import Literal

import msgspec
import numpy as np

from sensord import frames

VERSION = 1
DEFAULT_ENDPOINT = "tcp://127.0.0.1:5556"
STATUS_TOPIC = b"status/"
SIGNAL_TOPIC = b"signal/"

StateName = Literal["unknown", "idle", "occupied"]
STATE_NAMES: tuple[StateName, ...] = ("unknown", "idle", "occupied")
"""Indexed by ``frames.State``."""

SourceState = Literal["connecting", "streaming", "waiting", "lost", "stopped"]
ProblemKind = Literal[
    "overload", "source_loss", "low_rate", "high_rate", "repeated", "dead_antenna", "clipping",
    "history", "file_handles", "mqtt", "tuning", "clips", "compiling",
]  # fmt: skip
SkipReason = Literal["size", "rate", "backlog", "disk", "late"]


class _Envelope(msgspec.Struct, tag_field="type", tag=str.lower, gc=False):
    version: int
    sensor: str
    seq: int
    time_ns: int


class Decision(_Envelope, gc=False):
    """One window of one channel. ``time_ns`` is the time of its end."""

    channel: str
    center_hz: float
    bandwidth_hz: float
    start_sample: int
    end_sample: int
    state: StateName
    score: float | None
    snr_db: float | None
    detector: str


class Event(_Envelope, omit_defaults=True):
    """The start or the end of a transmission. ``time_ns`` is the time of that edge."""

    channel: str
    center_hz: float
    bandwidth_hz: float
    kind: Literal["start", "end"]
    start_sample: int
    end_sample: int | None = None
    duration_s: float | None = None
    snr_db: float | None = None
    cut_short: bool | None = None
    level_dbfs: float | None = None
    level_dbm: float | None = None
    away_s: float | None = None
    """The part of ``duration_s`` that a scan spent elsewhere."""
    bearing_deg: float | None = None
    bearing_error_deg: float | None = None
    bearing_reason: str | None = None
    bearing_candidates_deg: tuple[float, ...] = ()
    clip: str | None = None


class Signal(_Envelope, omit_defaults=True):
    """As an `Event`, for a transmission anywhere in the band.

    Its centre, width, SNR and level are measured: so far at its start, and over all at its end.
    """

    id: str
    center_hz: float
    bandwidth_hz: float
    kind: Literal["start", "end"]
    start_sample: int
    steady_line: bool
    end_sample: int | None = None
    duration_s: float | None = None
    snr_db: float | None = None
    cut_short: bool | None = None
    level_dbfs: float | None = None
    level_dbm: float | None = None
    away_s: float | None = None
    bearing_deg: float | None = None
    bearing_error_deg: float | None = None
    bearing_reason: str | None = None
    bearing_candidates_deg: tuple[float, ...] = ()
    clip: str | None = None


class SourceStatus(msgspec.Struct, frozen=True):
    driver: str
    state: SourceState
    reason: str = ""
    """Why the state is not ``streaming``."""
    hardware: str = ""
    simulated: bool = False
    center_hz: float | None = None
    sample_rate_hz: float | None = None
    measured_rate_hz: float | None = None
    gain_db: float | None = None
    failures: int = 0


class SiteStatus(msgspec.Struct, frozen=True):
    """The ``[site]`` table."""

    description: str = ""
    latitude: float | None = None
    longitude: float | None = None
    full_scale_dbm: float | None = None


class SampleCounts(msgspec.Struct):
    """Samples per antenna. Each sample index is classified, dropped or unusable."""

    read: int = 0
    classified: int = 0
    dropped: int = 0
    unusable: int = 0
    overload: int = 0
    """The part of ``dropped`` that was lost because processing fell behind."""


class AntennaStatus(msgspec.Struct, frozen=True):
    """Over about the last second."""

    power_dbfs: float | None
    clipped: float
    """The share of I and Q values at full scale."""
    dead: bool
    clipping: bool = False
    """Too much is clipped, or the radio itself says that the antenna is overdriven."""


class ChannelStatus(msgspec.Struct, frozen=True):
    name: str
    center_hz: float
    bandwidth_hz: float
    state: StateName
    occupancy: float | None = None
    """The occupied share of the time observed in about the last second."""
    snr_db: float | None = None
    """The mean over the occupied windows of about the last second."""
    observed_s: float = 0.0
    occupied_s: float = 0.0
    events: int = 0
    floor_dbfs: float | None = None
    """The noise power at one antenna, within the channel, over about the last second."""
    floor_dbm: float | None = None
    age_s: float | None = None
    """In a scan, the time since it was heard. The figures of the last second are from then."""
    interval: tuple[float, float] | None = None
    """In a scan, the 95% interval of the occupancy of all the time, heard or not."""


class OpenSignal(msgspec.Struct, frozen=True):
    """What the ``start`` message said of a signal that has not ended."""

    id: str
    center_hz: float
    bandwidth_hz: float
    start_sample: int
    steady_line: bool
    snr_db: float | None = None
    level_dbfs: float | None = None
    level_dbm: float | None = None

    @classmethod
    def of(cls, findings: frames.Findings, signal: frames.Transmission) -> "OpenSignal":
        strength = signal.snr_db, signal.level_dbfs, findings.dbm(signal.level_dbfs)
        rounded = (None if db is None else _decibels(db) for db in strength)
        return cls(signal.id, *_band(signal), signal.start_sample, signal.steady_line, *rounded)


class SignalStatus(msgspec.Struct, frozen=True):
    count: int = 0
    """Of those that began."""
    open: int | None = 0
    """None while the sensor is deaf, as it then does not know that nothing is on the air."""
    omitted: int = 0
    on_air: tuple[OpenSignal, ...] = ()
    """The oldest of those that are open, in order of frequency."""


class ScanStatus(msgspec.Struct, frozen=True):
    low_hz: float
    high_hz: float
    steps: int
    revisit_s: float
    """The planned length of a pass. It is 0 in a recording."""
    tuned_hz: float
    visits: int = 0
    passes: int = 0
    failing_tunings: int = 0


class BearingStatus(msgspec.Struct, frozen=True):
    """That of a transmission that has ended, or of the latest part of one that is on the air."""

    id: str
    channel: str | None
    center_hz: float
    bandwidth_hz: float
    time_ns: int
    level_dbfs: float | None
    on_air: bool
    bearing_deg: float | None
    bearing_error_deg: float | None
    bearing_reason: str | None
    bearing_candidates_deg: tuple[float, ...]
    age_s: float = 0.0

    @classmethod
    def of(
        cls, findings: frames.Findings, of: frames.Transmission, on_air: bool
    ) -> "BearingStatus":
        bearing = of.bearing
        assert bearing and of.end_sample is not None
        place = of.id, of.channel.name if of.channel else None, *_band(of)
        level_dbfs = None if of.level_dbfs is None else _decibels(of.level_dbfs)
        found = bearing.deg, bearing.error_deg, bearing.reason, bearing.candidates_deg
        return cls(*place, findings.time_ns(of.end_sample), level_dbfs, on_air, *found)


class ArrayStatus(msgspec.Struct, frozen=True):
    layout: str | None
    heading_deg: float
    bearings: tuple[BearingStatus, ...] = ()


class ClipStatus(msgspec.Struct, frozen=True):
    saved: int
    skipped: dict[str, int]
    """By `SkipReason`."""
    stored_bytes: int


class CompileStatus(msgspec.Struct, frozen=True):
    """How far the kernels are, at a start that did not find them in the cache."""

    parts: int
    """0 until it is known."""
    parts_done: int
    kernels_done: int


class Status(_Envelope):
    """The sensor as a whole. Totals count from the daemon's start."""

    healthy: bool
    """Fresh samples are being classified."""
    summary: str
    """What the sensor is doing, or why it is not healthy."""
    source: SourceStatus
    detector: str = ""
    false_alarm: float = 0.0
    problems: dict[str, str] = {}
    """By `ProblemKind`, or by a kind that a later release has added."""
    load: float = 0.0
    """The share of the time that the processing thread was busy."""
    latency_s: float | None = None
    samples: SampleCounts = msgspec.field(default_factory=SampleCounts)
    antennas: list[AntennaStatus] = []
    channels: list[ChannelStatus] = []
    lines: tuple[frames.SteadyLine, ...] = ()
    floor_rise_db: float = 0.0
    """Of the noise floor, since the start or the calibration."""
    signals: SignalStatus | None = None
    """None unless the sensor looks for them."""
    site: SiteStatus | None = None
    scan: ScanStatus | None = None
    array: ArrayStatus | None = None
    clips: ClipStatus | None = None
    compiling: CompileStatus | None = None


Message = Decision | Event | Signal | Status

encode = msgspec.json.Encoder().encode
"""A message as JSON. NaN becomes null."""

encode_lines = msgspec.json.Encoder().encode_lines
"""Messages as JSON Lines."""

decode = msgspec.json.Decoder(Message).decode


def topic(kind: str, channel: str) -> bytes:
    """Slashes in the name are escaped, so that one channel's topic never starts another's."""
    return f"{kind}/{channel.replace('%', '%25').replace('/', '%2F')}/".encode()


class Composer:
    """Turns findings into messages, and numbers them by topic."""

    def __init__(self, sensor: str) -> None:
        self._sensor = sensor
        self._decisions: Counter[str] = Counter()
        self._events: Counter[str] = Counter()
        self._signals = itertools.count()

    def skip(self, batch: frames.DecisionBatch) -> None:
        """Use up the numbers of decisions that nobody will read."""
        count, numbers = len(batch.state), self._decisions
        for channel in batch.channels:
            numbers[channel.name] += count

    def decisions(self, findings: frames.Findings, batch: frames.DecisionBatch) -> list[Decision]:
        """Those of one batch, in time order: every channel of one frame, then the next frame."""
        sensor, detector, rate_hz = self._sensor, findings.detector, findings.tuning.sample_rate_hz
        channels = [
            (self._decisions[c.name], c.name, c.center_hz, c.bandwidth_hz) for c in batch.channels
        ]
        self.skip(batch)
        times = frames.sample_time_ns(batch.end_sample, rate_hz, findings.origin_ns)
        spans = zip(times.tolist(), batch.start_sample.tolist(), batch.end_sample.tolist())  # noqa: B905
        cells = zip(batch.state.ravel().tolist(), _short(batch.score), _short(batch.snr_db))  # noqa: B905
        return [
            Decision(
                VERSION, sensor, seq + frame, time_ns, name, center_hz, bandwidth_hz,
                start, end, STATE_NAMES[state], score, snr_db, detector,
            )
            for frame, (time_ns, start, end) in enumerate(spans)
            for seq, name, center_hz, bandwidth_hz in channels
            for state, score, snr_db in [next(cells)]
        ]  # fmt: skip

    def decision(
        self, findings: frames.Findings, batch: frames.DecisionBatch, frame: int, column: int
    ) -> Decision:
        """One alone, numbered as the next of its channel."""
        channel, end = batch.channels[column], batch.end_sample.item(frame)
        seq = self._decisions[channel.name]
        self._decisions[channel.name] += 1
        score, snr_db = _short(np.array([batch.score[frame, column], batch.snr_db[frame, column]]))
        return Decision(
            VERSION, self._sensor, seq, findings.time_ns(end), channel.name, channel.center_hz,
            channel.bandwidth_hz, batch.start_sample.item(frame), end,
            STATE_NAMES[batch.state.item(frame, column)], score, snr_db, findings.detector,
        )  # fmt: skip

    def events(self, findings: frames.Findings) -> list[Event]:
        return [self._event(findings, event) for event in findings.events]

    def _event(self, findings: frames.Findings, event: frames.Transmission) -> Event:
        channel, end = event.channel, event.end_sample
        assert channel is not None
        # Through seconds, as version 1 has it: this can fall 1 ns short of `findings.time_ns`.
        edge_s = (event.start_sample if end is None else end) / findings.tuning.sample_rate_hz
        message = Event(
            VERSION,
            self._sensor,
            self._events[channel.name],
            findings.origin_ns + int(edge_s * 1e9),
            channel.name,
            event.center_hz,
            event.bandwidth_hz,
            event.kind,
            event.start_sample,
        )
        self._events[channel.name] += 1
        if end is not None:
            _fill_end(message, event)
            _fill_strength(message, findings, event)
        return message

    def signals(self, findings: frames.Findings) -> list[Signal]:
        return [self._signal(findings, signal) for signal in findings.signals]

    def _signal(self, findings: frames.Findings, signal: frames.Transmission) -> Signal:
        start, end = signal.start_sample, signal.end_sample
        message = Signal(
            VERSION,
            self._sensor,
            next(self._signals),
            findings.time_ns(start if end is None else end),
            signal.id,
            *_band(signal),
            signal.kind,
            start,
            signal.steady_line,
        )
        if end is not None:
            _fill_end(message, signal)
        _fill_strength(message, findings, signal)
        return message


def _fill_end(message: Event | Signal, of: frames.Transmission) -> None:
    message.end_sample, message.duration_s = of.end_sample, of.duration_s
    message.cut_short, message.clip = of.cut_short, of.clip
    if bearing := of.bearing:
        message.bearing_deg = np.nan if bearing.deg is None else bearing.deg
        message.bearing_error_deg = np.nan if bearing.error_deg is None else bearing.error_deg
        message.bearing_reason = bearing.reason
        message.bearing_candidates_deg = bearing.candidates_deg
    if of.away_share and of.duration_s:
        message.away_s = round(of.away_share * of.duration_s, 6)


def _fill_strength(
    message: Event | Signal, findings: frames.Findings, of: frames.Transmission
) -> None:
    """A field that is None is left out of the message, and one that is NaN is sent as null."""
    message.snr_db, message.level_dbfs = _decibels(of.snr_db), _decibels(of.level_dbfs)
    if findings.full_scale_dbm is not None:
        message.level_dbm = _decibels(findings.dbm(of.level_dbfs))


def _band(signal: frames.Transmission) -> tuple[float, float]:
    return round(float(signal.center_hz), 1), round(float(signal.bandwidth_hz), 1)


def _decibels(value: float | None) -> float:
    return np.nan if value is None else round(float(value), 2)


def _short(values: frames.Floats) -> list[float]:
    """Three decimals, which spares the wire the seventeen digits of a widened float32."""
    rounded: list[float] = (np.rint(np.multiply(values.ravel(), 1e3, dtype=float)) / 1e3).tolist()
    return rounded
