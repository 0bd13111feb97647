"""``sensord calibrate --bearing``: each antenna's phase and gain, from known transmitters."""

import functools
import operator
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from sensord.bearings import AntennaArray
from sensord.bearings.alignment import (
    REACH,
    Alignment,
    Reference,
    Unfit,
    load_references,
    save_references,
)
from sensord.bearings.cabling import check_cabling, describe_order
from sensord.bearings.locator import Beacon
from sensord.config.options import override
from sensord.config.settings import Config
from sensord.detection import analyse, start_sensor
from sensord.errors import InputError
from sensord.frames import Findings, IQBlock, StreamInfo, Transmission
from sensord.interfaces import Sink
from sensord.signals.analyser import MOST_ANTENNAS
from sensord.units import format_hz, parse_hz


class Known(NamedTuple):
    bearing_deg: float
    center_hz: float | None
    """None for the strongest transmitter, wherever it is."""

    @classmethod
    def parse(cls, text: str) -> "Known":
        degrees, at, frequency = text.partition("@")
        try:
            if not -360 <= float(degrees) <= 360:
                raise ValueError
            return cls(float(degrees), parse_hz(frequency) if at else None)
        except ValueError:
            raise InputError(
                f"--bearing {text}: give degrees clockwise from north, like 40 or 40@433.9M"
            ) from None


class _Ends(Sink):
    def __init__(self) -> None:
        self.heard: list[Transmission] = []

    def write(self, findings: Findings) -> None:
        self.heard += (each for each in (*findings.events, *findings.signals) if each.snapshots)


def align(
    output: Path,
    known: Sequence[Known],
    settings: Config,
    info: StreamInfo,
    blocks: Iterable[IQBlock],
    add: bool,
) -> list[str]:
    """Write the calibration, and return the lines to print."""
    assert settings.array
    if not settings.phase_repeats(info):
        raise InputError(
            f"the phases between the inputs of this {info.hardware or 'radio'} change with each "
            "start and tuning, so no file can hold them: name the transmitter in [[array.beacons]]"
        )
    references = load_references(output, info.antennas) if add else []
    bare = msgspec.structs.replace(settings.array, calibration=None, beacons=())
    by_signal = info.antennas <= MOST_ANTENNAS
    settings = override(replace(settings, array=bare, clips=None), signals=by_signal)
    sensor, ends = start_sensor(info, settings, " (no frequency is stated: give --center)"), _Ends()
    analyse(blocks, sensor, [ends])
    assert sensor.locator
    array, lines = sensor.locator.array, []
    heard = [each for each in ends.heard if (each.channel is None) == by_signal]
    for each in known:
        references.append(reference := _measure(each, heard, array))
        lines.append(
            f"Heard {format_hz(round(reference.center_hz, -2))} from {each.bearing_deg:g}°."
        )
    center_hz = references[-1].center_hz
    near = [reference for reference in references if reference.reaches(center_hz)]
    lines += [_verdict(near, array), "", "Antenna  Phase, °  Gain, dB"]
    for antenna, gain in enumerate(Alignment.of(near, array).gains):
        lines.append(
            f"{antenna:7}{np.angle(gain, deg=True):z10.1f}{20 * np.log10(abs(gain)):z10.1f}"
        )
    save_references(output, references)
    low, high = (format_hz(float(f"{center_hz * (1 + side * REACH):.3g}")) for side in (-1, 1))
    use = f'To use it, set calibration = "{output}" under [array].'
    return [*lines, "", f"Wrote {output}, which holds from {low} to {high}. {use}"]


def _measure(known: Known, heard: list[Transmission], array: AntennaArray) -> Reference:
    """All the bursts in the band of the strongest are summed."""
    if known.center_hz is not None:
        heard = list(filter(Beacon(known.center_hz, known.bearing_deg).is_within, heard))
    if not heard:
        where = "" if known.center_hz is None else f" at {format_hz(known.center_hz)}"
        raise InputError(
            f"no transmitter was heard{where}: switch it on, bring it nearer, and keep it off the "
            "radio's centre frequency. `sensord detect` lists what a recording holds"
        )
    strongest = max(heard, key=lambda x: (x.duration_s or 0) * 10 ** ((x.level_dbfs or -300) / 10))
    same = filter(Beacon(strongest.center_hz, known.bearing_deg).is_within, heard)
    total = functools.reduce(operator.add, (each.snapshots for each in same if each.snapshots))
    try:
        return Reference.measure(total, strongest.center_hz, known.bearing_deg - array.heading_deg)
    except Unfit as why:
        raise InputError(
            f"the transmitter at {format_hz(round(strongest.center_hz, -2))} {why}, so it cannot "
            "calibrate the array: check it and the antennas, or name another with @FREQUENCY"
        ) from None


def _verdict(references: list[Reference], array: AntennaArray) -> str:
    if len(references) == 1:
        return "To check the order of the antennas, --add a transmitter at another bearing."
    right, others = check_cabling(references, array)
    if right and others:
        return (
            "The antennas seem to be in the right order, but these bearings would also fit if "
            f"{describe_order(others[0])}. To be sure, --add a transmitter at another bearing."
        )
    if right:
        return "The antennas are cabled in the right order."
    if not others:
        raise InputError(
            "the transmitters disagree, whatever the antennas' order, so nothing was written: "
            "check their bearings, and the size and heading_deg under [array], and keep clear of "
            "what reflects"
        )
    raise InputError(
        f"the antennas are cabled in the wrong order: it seems that {describe_order(others[0])}"
        + f" ({len(others)} orders fit, and a further bearing would narrow them)"
        * (len(others) > 1)
        + ". Nothing was written: change the cables, and calibrate afresh"
    )
