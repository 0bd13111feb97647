"""Findings as messages."""

import itertools
from collections import Counter

import numpy as np

from sensord import frames
from sensord.messages import STATE_NAMES, VERSION, Decision, Event, Signal, rounded_band, rounded_db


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
        cells = zip(batch.state.ravel().tolist(), *_short(batch.score, batch.snr_db))  # noqa: B905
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
        (score,), (snr_db,) = _short(batch.score[frame, column], batch.snr_db[frame, column])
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
            *rounded_band(signal),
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
    message.snr_db, message.level_dbfs = rounded_db(of.snr_db), rounded_db(of.level_dbfs)
    if findings.full_scale_dbm is not None:
        message.level_dbm = rounded_db(findings.dbm(of.level_dbfs))


def _short(*arrays: frames.Floats) -> list[list[float]]:
    """Each one flat, to three decimals, which spares the wire a widened float32's seventeen."""
    values = np.array(arrays, float).reshape(len(arrays), -1)
    rounded: list[list[float]] = (np.rint(values * 1e3) / 1e3).tolist()
    return rounded
