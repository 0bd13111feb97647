"""What goes on the wire: a topic, and one JSON object. ``docs/messages.md`` is the reference."""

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
    "history", "file_handles", "mqtt", "tuning", "clips",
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
        rounded = (None if db is None else rounded_db(db) for db in strength)
        return cls(
            signal.id, *rounded_band(signal), signal.start_sample, signal.steady_line, *rounded
        )


class SignalStatus(msgspec.Struct, frozen=True):
    count: int = 0
    """Of those that began."""
    open: int | None = 0
    """None while the sensor is unhealthy, as it then does not know that nothing is on the air."""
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
        place = of.id, of.channel.name if of.channel else None, *rounded_band(of)
        level_dbfs = None if of.level_dbfs is None else rounded_db(of.level_dbfs)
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


def rounded_band(signal: frames.Transmission) -> tuple[float, float]:
    return round(float(signal.center_hz), 1), round(float(signal.bandwidth_hz), 1)


def rounded_db(value: float | None) -> float:
    return np.nan if value is None else round(float(value), 2)
