"""What `sensord.detect` returns: a whole stream's findings, as lists, arrays and a picture."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from sensord.channels.occupancy import Occupancy
from sensord.channels.rises import revised
from sensord.emitters.grouping import Emitters, HeardEmitter
from sensord.errors import InputError
from sensord.frames import ChannelGroup, DecisionBatch, Findings, Floats, IQBlock, join_batches
from sensord.interfaces import Sink
from sensord.messages import Event, Signal
from sensord.sensor import Sensor
from sensord.sinks.composer import Composer

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Collector(Sink):
    """Keeps all findings in memory."""

    def __init__(self) -> None:
        self.findings: list[Findings] = []

    def write(self, findings: Findings) -> None:
        self.findings.append(findings)


@dataclass(frozen=True)
class Windows:
    """The windows of one channel. Every array is ``(window,)``."""

    start_sample: NDArray[np.int64]
    end_sample: NDArray[np.int64]
    state: NDArray[np.uint8]
    """As `State`: 0 is unknown, 1 idle and 2 occupied."""
    score: Floats
    """Higher for a signal; NaN where the state is unknown."""
    snr_db: Floats
    """NaN unless the state is occupied."""


class Result:
    """The findings of a whole stream.

    Attributes
    ----------
    info
        The stream: ``antennas``, ``sample_rate_hz``, ``center_hz`` and ``total_samples``.
    channels
        The plan: each has a ``name``, ``center_hz`` and ``bandwidth_hz``.
    events
        The ``end`` message of each transmission, in the order in which ``sensord detect`` prints.
    signals
        Likewise, for the transmissions anywhere in the band. It is empty without ``signals=True``.
    omitted_signals
        How many more were left out, as there were too many.
    occupancy
        By channel name, the occupied share of the time observed; NaN if none was.
    windows
        By channel name, its `Windows`.
    lines
        The steady lines in the last survey of the band: ``center_hz``, ``level_dbfs``, ``snr_db``.
    """

    def __init__(
        self,
        sensor: Sensor,
        findings: list[Findings],
        blocks: Callable[[], Iterable[IQBlock]],
        title: str,
    ) -> None:
        self.info, self.channels, self.lines = sensor.info, sensor.channels, sensor.lines
        findings = revised(findings)
        self._findings, self._blocks, self._title = findings, blocks, title
        composer = Composer(sensor.settings.name)
        messages = (event for part in findings for event in composer.events(part))
        self.events: list[Event] = [event for event in messages if event.kind == "end"]
        signals = (signal for part in findings for signal in composer.signals(part))
        self.signals: list[Signal] = [signal for signal in signals if signal.kind == "end"]
        ends: list[Event | Signal] = [*self.events, *self.signals]
        for message in ends:
            if message.bearing_reason:  # as a subscriber would decode it
                message.bearing_deg = message.bearing_error_deg = None
        self.omitted_signals = sum(part.omitted_signals for part in findings)
        self._sensor = sensor
        self._batches = join_batches(batch for part in findings for batch in part.decisions)

        nothing = DecisionBatch.unknown(ChannelGroup.of(self.channels), 0, sensor.end_sample)
        occupancy = Occupancy(len(self.channels))
        self.windows: dict[str, Windows] = {}
        for batch in (nothing, *self._batches):  # a channel may be too slow for even one window
            occupancy.add(batch)
            for column, channel in enumerate(batch.channels):
                values = batch.state[:, column], batch.score[:, column], batch.snr_db[:, column]
                self.windows[channel.name] = Windows(batch.start_sample, batch.end_sample, *values)
        shares = zip(self.channels, occupancy.shares().tolist(), strict=True)
        self.occupancy: dict[str, float] = {channel.name: share for channel, share in shares}

    @cached_property
    def emitters(self) -> list[HeardEmitter]:
        """The signals, grouped by frequency and width, the most active first."""
        emitters = Emitters()
        for findings in self._findings:
            emitters.add(findings)
        return emitters.result().emitters

    @property
    def state(self) -> NDArray[np.uint8]:
        """``(window, channel)``, as `State`: 0 is unknown, 1 idle and 2 occupied."""
        return self._only_batch().state

    @property
    def score(self) -> Floats:
        """``(window, channel)``: higher for a signal; NaN where the state is unknown."""
        return self._only_batch().score

    @property
    def start_sample(self) -> NDArray[np.int64]:
        """``(window,)``."""
        return self._only_batch().start_sample

    @property
    def end_sample(self) -> NDArray[np.int64]:
        """``(window,)``, exclusive."""
        return self._only_batch().end_sample

    def plot(self, path: str | os.PathLike[str] | None = None) -> "Figure":
        """Draw the spectrogram with boxes on it, over the decisions. The samples are read again.

        With a ``path`` that ends in .png, .svg or .pdf, the figure is saved there. Without one it
        is pyplot's, for a notebook or ``matplotlib.pyplot.show()``.
        """
        try:
            from sensord.scan.outputs.plot import picture_for
        except ModuleNotFoundError as error:
            raise InputError(f"plot() needs {error.name}: run pip install matplotlib") from None

        picture = picture_for(self._sensor)
        for block in self._blocks():
            picture.samples(block)
        for findings in self._findings:
            picture.write(findings)
        if path is not None:
            return picture.save(Path(path), self._title)
        from matplotlib import pyplot

        return picture.draw(self._title, pyplot.figure)

    def __repr__(self) -> str:
        seconds = (self.info.total_samples or 0) / self.info.sample_rate_hz
        signals = f", signals={len(self.signals)}" if self._sensor.settings.signals else ""
        counts = f"channels={len(self.channels)}, events={len(self.events)}{signals}"
        return f"<Result of {seconds:.3g} s: {counts}>"

    def _only_batch(self) -> DecisionBatch:
        if len(self._batches[0].channels) < len(self.channels):
            raise InputError(
                "the channels differ in width, window or hop, so their windows make no one array: "
                "use result.windows[NAME]"
            )
        return self._batches[0]
