"""``sensord calibrate``: measure the receiver's noise, or an array's phases and gains."""

import inspect
import logging
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sensord.cli import options, reading, targets, writing
from sensord.cli.aligning import Known, align
from sensord.cli.interrupts import stop_on_signal
from sensord.cli.printing import print_text
from sensord.config.options import warn_of_stray_ranges
from sensord.config.plans import window_samples
from sensord.errors import InputError
from sensord.frames import IQBlock, StreamInfo
from sensord.noise.calibration import MIN_WINDOWS, Calibration
from sensord.pipeline import check_size
from sensord.sources.reading import listen
from sensord.units import format_hz, format_seconds
from sensord_drivers import replay

log = logging.getLogger(__name__)

_LISTEN_S = 5.0
_LISTED_CHANNELS = 16
_SUSPECT_COHERENCE = 0.2
_ENOUGH = 0.9
"""Of the windows asked for. A stray burst may take the rest."""

Blocks = Generator[IQBlock, None, None]


def command(
    output: Annotated[Path, typer.Argument(metavar="FILE", help="Such as roof.calibration.")],
    recording: Annotated[
        Path | None,
        typer.Argument(metavar="RECORDING", help="Default: the [source] of --config."),
    ] = None,
    config: options.ConfigFile = None,
    bearing: Annotated[
        list[str] | None,
        typer.Option(
            metavar="DEGREES[@FREQUENCY]",
            help="Calibrate the array from a transmitter at this compass bearing. Repeatable.",
        ),
    ] = None,
    add: Annotated[
        bool, typer.Option("--add", help="Keep the transmitters that FILE has from --bearing.")
    ] = False,
    duration: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="For --bearing. Default: 5, or all of a recording."),
    ] = None,
    windows: Annotated[
        int, typer.Option(metavar="N", min=MIN_WINDOWS, max=100_000, help="For each channel.")
    ] = 2000,
    channels: options.Channels = None,
    raster: options.Raster = None,
    preset: options.Preset = None,
    window: options.Window = None,
    ignore: options.Ignore = None,
    sample_rate: options.SampleRate = None,
    center: options.Center = None,
    format: reading.Format = None,
    antennas: reading.Antennas = None,
    overwrite: targets.Overwrite = False,
) -> None:
    """Measure the background, with the antennas terminated or the band known to be quiet.

    Whatever is heard now counts as noise from then on. Any other steady signal is then found,
    however long it has been there. Select the file with calibration = "FILE" under [detector].

    With --bearing, measure each antenna's phase and gain instead, for [array].
    """
    known = [Known.parse(text) for text in bearing or ()]
    options.check_duration(duration)
    if not known and (add or duration):
        raise InputError("--add and --duration go with --bearing: for the noise, give --windows")
    if len(known) > 1 and any(each.center_hz is None for each in known):
        raise InputError("give each --bearing its frequency, like 40@433.9M, or --add one by one")
    if recording is None and config is None and not known:
        raise InputError("give a recording of noise, or --config to listen to a radio")
    settings = options.configure(
        config, channels=channels, raster=raster, preset=preset, ignore=ignore, window=window
    )
    if known and not settings.array:
        raise InputError("--bearing needs the antennas' layout: give a --config that has [array]")
    targets.check_new_tensor_file(output, "calibration", overwrite or add)
    stream = dict(sample_rate_hz=sample_rate, center_hz=center, format=format, antennas=antennas)
    if recording:
        source = replay.open_named(recording, settings, **stream)
        log.info("%s: %s", recording, replay.provenance(source))
    else:
        reading.refuse_without_file(**stream)
        settings = options.with_scene_channels(settings)
        source = settings.open_source()
    warn_of_stray_ranges(settings, source.info)
    if known:
        whole = recording and not (duration or source.info.piped)
        count = None if whole else round((duration or _LISTEN_S) * source.info.sample_rate_hz)
        with closing(source), stop_on_signal() as stop:
            lines = align(output, known, settings, source.info, listen(source, count, stop), add)
        print_text("".join(f"{line}\n" for line in lines))
        return
    with closing(source):
        info = source.info
        plan = settings.plan(info)
        check_size(info.antennas, plan)
        slowest = max(window_samples(c, info) for c in plan)
        total = int((windows + 1) * slowest)
        with stop_on_signal() as stop:
            blocks = _with_progress(listen(source, total, stop), total)
            calibration = Calibration.measure(info, plan, blocks, settings.detector.ignore)
            cause = _why_fewer(stop.is_set(), info, total, blocks)
            blocks.close()
    calibration.save(output)
    lengths = {(channel.center_hz, channel.bandwidth_hz): channel.window for channel in plan}
    used = (calibration.samples // [lengths[row] for row in calibration.setup.channels]).tolist()
    _show(calibration, used)
    if (fewest := min(used)) < _ENOUGH * windows:
        log.warning(
            "only %s of the %s windows asked for were used, so the background is less exact: %s",
            *(f"{fewest:,}", f"{windows:,}", cause),
        )
    print(f'Wrote {output}. To use it, set calibration = "{output}" under [detector].')


def _with_progress(blocks: Iterator[IQBlock], total: int) -> Blocks:
    with writing.progress_bar() as progress:
        task = progress.add_task("Listening", total=total)
        for block in blocks:
            yield block
            progress.advance(task, block.samples.shape[1])


def _why_fewer(stopped: bool, info: StreamInfo, total: int, blocks: Blocks) -> str:
    if stopped:
        return "it was interrupted"
    if inspect.getgeneratorstate(blocks) != inspect.GEN_CLOSED:
        return "no more fit in memory. A larger --window puts more samples in each"
    if info.total_samples is not None and info.total_samples < total:
        return f"the samples ran out. Give {format_seconds(total / info.sample_rate_hz)} of them"
    return "the others had gaps, bursts or a dead antenna"


def _show(calibration: Calibration, windows: list[int]) -> None:
    powers = np.diagonal(calibration.matrices, axis1=1, axis2=2).real
    coherence = abs(np.tril(calibration.matrices, -1)) / np.sqrt(
        powers[:, None] * powers[..., None]
    )
    largest = coherence.max(axis=(1, 2))
    headings = "Channel", "Windows", "Seconds", "Noise, dBFS", "Gain spread, dB", "Coherence"
    table = Table(*headings, box=None)
    for row, (center_hz, width_hz) in enumerate(calibration.setup.channels[:_LISTED_CHANNELS]):
        table.add_row(
            Text(format_hz(center_hz)),
            f"{windows[row]:,}",
            f"{calibration.samples[row] / width_hz:.3g}",
            f"{10 * np.log10(powers[row].mean()):.1f}",
            f"{np.ptp(10 * np.log10(powers[row])):.1f}",
            f"{largest[row]:.3f}",
        )
    if len(powers) > _LISTED_CHANNELS:
        table.add_row(f"and {len(powers) - _LISTED_CHANNELS} more")
    Console(highlight=False).print(table)
    if largest.max() > _SUSPECT_COHERENCE:
        log.warning(
            "the antennas share far more than a receiver's own noise at %s. If that is a signal, "
            "it now counts as noise: terminate the antennas and calibrate again",
            format_hz(calibration.setup.channels[largest.argmax()][0]),
        )
