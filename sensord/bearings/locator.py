"""Gives a stream's transmissions their bearings."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sensord.bearings.alignment import Alignment, Reference, Unfit
from sensord.bearings.array import AntennaArray
from sensord.bearings.estimator import estimate
from sensord.frames import Bearing, Findings, Snapshots, Transmission
from sensord.units import format_hz

log = logging.getLogger(__name__)

UPDATE_S = 1.0
"""What is on the air is reported so often."""
REALIGN_S = 0.25

_BEACON_SLACK = 30e-6
"""Of its frequency: the error of its crystal and the receiver's."""
_WIDEST_BEACON = 1 / 4
"""Of the band. An event in a wider channel could be anybody's."""


class Beacon(NamedTuple):
    """A transmitter at a known bearing, which calibrates the array whenever it is heard."""

    center_hz: float
    bearing_deg: float

    def is_within(self, heard: Transmission) -> bool:
        reach_hz = heard.bandwidth_hz / 2 + _BEACON_SLACK * self.center_hz
        return abs(heard.center_hz - self.center_hz) <= reach_hz

    def sent(self, heard: Transmission) -> bool:
        narrow = heard.bandwidth_hz <= _WIDEST_BEACON * heard.tuning.sample_rate_hz
        return narrow and self.is_within(heard)


class Locator:
    """Beacons count only from the next `realign`, so that bearings do not depend on the blocks.

    Parameters
    ----------
    references
        From a calibration. With these or with ``beacons``, other frequencies get no bearing.
    phase_repeats
        False if the phases between the inputs change whenever the radio is tuned or started.
    """

    def __init__(
        self,
        array: AntennaArray,
        references: Sequence[Reference] = (),
        beacons: Sequence[Beacon] = (),
        *,
        phase_repeats: bool = True,
    ) -> None:
        self.array, self.beacons, self._phase_repeats = array, beacons, phase_repeats
        self._references = references if phase_repeats else ()
        self._from_beacons: dict[Beacon, Reference] = {}
        self._beacons_heard: dict[Beacon, tuple[tuple[int, str], Snapshots]] = {}
        self._alignments: dict[tuple[Reference, ...], Alignment] = {}
        in_phase = phase_repeats and not (references or beacons)
        self._as_built = Alignment(np.ones(len(array.positions_m), complex)) if in_phase else None
        self._updated: dict[str, Snapshots] = {}

    def finish(self, findings: Findings) -> None:
        """Give a bearing to all that have ended or go on, and have none yet.

        One that goes on has that of what it has sent since its last update, so a movement shows.
        What was too weak is summed for longer.
        """
        for index, report in enumerate(findings.ongoing):
            if report.snapshots and not report.bearing:
                before = self._updated.get(report.id)
                recent = report.snapshots - before if before else report.snapshots
                bearing = self._locate(report, recent if recent.count else report.snapshots)
                findings.ongoing[index] = replace(report, bearing=bearing)
                if bearing.reason != "weak":
                    self._updated[report.id] = report.snapshots
        for reports in findings.events, findings.signals:
            for index, report in enumerate(reports):
                if report.snapshots and not report.bearing:
                    reports[index] = replace(report, bearing=self._locate(report, report.snapshots))
                    self._updated.pop(report.id, None)

    def realign(self) -> None:
        """Take up the beacons that have been heard. Call it at fixed places in the stream."""
        heard, self._beacons_heard = self._beacons_heard, {}
        for beacon, (_, snapshots) in heard.items():
            place = beacon.center_hz, beacon.bearing_deg - self.array.heading_deg
            try:
                reference = Reference.measure(snapshots, *place)
            except Unfit:
                continue
            if beacon not in self._from_beacons:
                log.info("calibrated from the beacon at %s", format_hz(beacon.center_hz))
            self._from_beacons[beacon], self._alignments = reference, {}

    def restart(self) -> None:
        """The radio has stopped, and may have been tuned again by the time that it goes on."""
        if not self._phase_repeats:
            self._from_beacons, self._beacons_heard, self._alignments = {}, {}, {}

    def compile(self) -> None:
        positions = self.array.positions(1e6)
        ones, noise = np.ones(len(positions), complex), np.eye(len(positions), dtype=complex)
        estimate(heard := Snapshots(noise + 1, 1e6, noise, 1e6), positions, ones)
        if self.beacons:
            Reference.measure(heard, 1e6, 0.0)

    def _locate(self, report: Transmission, heard: Snapshots) -> Bearing:
        for beacon in self.beacons:
            rank = report.end_sample or 0, report.id
            if beacon.sent(report) and rank >= self._beacons_heard.get(beacon, (rank,))[0]:
                self._beacons_heard[beacon] = rank, heard
        if not ((center_hz := report.center_hz) > 0 and (alignment := self._alignment(center_hz))):
            return Bearing(reason="uncalibrated")
        array, spread = self.array, report.bandwidth_hz / 2 / center_hz
        return estimate(heard, array.positions(center_hz), *alignment, spread, array.facing_deg)

    def _alignment(self, frequency_hz: float) -> Alignment | None:
        """A beacon goes before the file, as it is newer."""
        if self._as_built:
            return self._as_built
        near = tuple(each for each in self._from_beacons.values() if each.reaches(frequency_hz))
        near = near or tuple(each for each in self._references if each.reaches(frequency_hz))
        if near and near not in self._alignments:
            self._alignments[near] = Alignment.of(near, self.array)
        return self._alignments.get(near)
