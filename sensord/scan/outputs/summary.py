"""The summary of a scan: its emitters, and the channels that were in use."""

import numpy as np
from rich.console import RenderableType

from sensord.emitters.table import emitter_notes, emitter_table
from sensord.scan.analysis import Scanner
from sensord.scan.outputs.plan import describe_timing
from sensord.sensor import Sensor
from sensord.sinks.summary import Summary, new_table
from sensord.units import format_hz, format_interval, format_seconds, format_share

_LISTED = 100


def summary_for(sensor: Sensor) -> Summary:
    return ScanSummary(sensor, sensor.scanner) if sensor.scanner else Summary(sensor)


class ScanSummary(Summary):
    def __init__(self, sensor: Sensor, scanner: Scanner) -> None:
        super().__init__(sensor)
        self._scanner = scanner

    def _describe_band(self) -> str:
        return f"a scan at {self._sensor.info.sample_rate_hz / 1e6:g} MS/s"

    def _parts(self) -> list[RenderableType]:
        """With no plan the channels are whole steps, which say little beside the emitters."""
        scanner, settings = self._scanner, self._sensor.settings
        judged = format_share(scanner.judged_samples / max(self._length, 1))
        parts: list[RenderableType] = [
            describe_timing(scanner.plan),
            f"{scanner.visits:,} visits, in which {judged} of the samples were judged",
        ]
        if unheard := int(np.count_nonzero(scanner.sampling.last_heard == 0)):
            parts.append(f"Never heard, and so unknown: {unheard:,} of the channels.")
        if not settings.signals_lead:
            parts += self._channel_part()
        return [*parts, *self._signal_part()]

    def _signal_part(self) -> list[RenderableType]:
        if not self._signals:
            return super()._signal_part()
        found = self.emitters.result()
        table = emitter_table(found, self._full_scale_dbm, _LISTED)
        return ["", table, *emitter_notes(found, _LISTED)]

    def _channel_part(self) -> list[RenderableType]:
        """The busiest of those that had an event."""
        channels, observed = self._sensor.channels, self._occupancy.sums()[0]
        share, low, high = self._scanner.sampling.intervals().tolist()
        used = [row for row, totals in enumerate(self._totals) if totals.count]
        shown = sorted(used, key=lambda row: -share[row])[:_LISTED]
        table = new_table("Centre", "Occupancy", "95% interval", "Heard for", "Events", "SNR")
        for row in sorted(shown, key=lambda row: channels[row].center_hz):
            table.add_row(
                channels[row].name,
                format_hz(round(channels[row].center_hz, -1)),
                f"{share[row]:.1%}",
                format_interval(low[row], high[row]),
                format_seconds(observed[row] / self._sensor.info.sample_rate_hz),
                f"{self._totals[row].count:,}",
                self._totals[row].snr(),
            )
        part: list[RenderableType] = ["", table] if shown else [""]
        if more := len(used) - len(shown):
            part.append(f"Less busy channels, not listed: {more:,}.")
        if quiet := np.count_nonzero(observed) - len(used):
            part.append(f"Channels that were heard, and had no event: {quiet:,}.")
        return part
