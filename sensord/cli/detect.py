"""``sensord detect``: a recording through the pipeline, as fast as it can be read."""

import logging
import os
import sys
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.progress import Progress

from sensord.analysis.pipeline import Pipeline
from sensord.cli import options, reading, targets
from sensord.cli.assembly import build_pipeline
from sensord.cli.detect_summary import Summary
from sensord.config.plans import OutsideBand
from sensord.config.settings import Config
from sensord.errors import EndOfStream, InputError, SensordError
from sensord.frames import Findings, IQBlock, StreamInfo
from sensord.interfaces import Source
from sensord.messages import Composer, Message, encode_lines
from sensord.outputs.history.recording import RecordingHistory
from sensord.recording import Reader
from sensord_drivers import replay

if TYPE_CHECKING:
    from sensord.cli.detect_plot import Plot

log = logging.getLogger(__name__)

_BAR_AFTER_S = 1.0
_LOG_EVERY_S = 10.0


class Output(StrEnum):
    SUMMARY = "summary"
    DECISIONS = "decisions"
    EVENTS = "events"


def command(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="SigMF, raw IQ, IQ WAV or Heimdall frames.")
    ],
    output: Annotated[
        Output, typer.Option(case_sensitive=False, help="Decisions and events are JSON Lines.")
    ] = Output.SUMMARY,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the spectrogram and decisions: PNG, SVG or PDF."),
    ] = None,
    overwrite: targets.Overwrite = False,
    history: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Add to a database for `sensord report`.")
    ] = None,
    sample_rate: options.SampleRate = None,
    center: options.Center = None,
    format: reading.Format = None,
    antennas: reading.Antennas = None,
    config: options.ConfigFile = None,
    channels: options.Channels = None,
    raster: options.Raster = None,
    preset: options.Preset = None,
    ignore: options.Ignore = None,
    false_alarm: options.FalseAlarm = None,
    min_snr: options.MinSnr = None,
    window: options.Window = None,
    hop: options.Hop = None,
    detector: options.DetectorName = None,
    average: options.Average = None,
    model: options.Model = None,
    calibration: options.Calibration = None,
) -> None:
    """Analyse a recording: which channels are in use, and when each transmission starts and ends.

    The rate, frequency and format come from the file's metadata or name, unless they are given.
    """
    settings = options.configure(
        config,
        channels=channels,
        raster=raster,
        preset=preset,
        ignore=ignore,
        name=detector,
        false_alarm=false_alarm,
        min_snr_db=min_snr,
        window=window,
        hop=hop,
        average=average,
        model=model,
        calibration=calibration,
    )
    replayed = reading.replay_settings(
        file,
        settings,
        sample_rate_hz=sample_rate,
        center_hz=center,
        format=format,
        antennas=antennas,
    )
    with ExitStack() as stack:
        source = stack.enter_context(closing(replay.open_file(replayed)))
        if isinstance(source, Reader):  # a SigMF pair may have been named without its extension
            file = source.recording.path
        pipeline = _build(settings, source.info, file)
        picture = _new_plot(plot, overwrite, pipeline) if plot else None
        writers: list[Callable[[Findings], None]] = [picture.add_findings] if picture else []
        if history:
            used = settings.detector.for_history()
            database = RecordingHistory(history, file, reading.label(file), source.info, used)
            writers.append(stack.enter_context(database).write)
        summary = Summary(pipeline)
        lines = _Lines(output, settings.name, pipeline)
        only_printing = not writers
        writers.append(summary.add if output is Output.SUMMARY else lines.write)
        bar = sys.stderr.isatty() and (output is Output.SUMMARY or not sys.stdout.isatty())
        judged = False
        for block in stack.enter_context(closing(_blocks(source, bar))):
            findings = pipeline.process(block) if block else pipeline.interrupt()
            judged = judged or any(batch.state.any() for batch in findings.decisions)
            for write in writers:
                write(findings)
            if picture and block:
                picture.add_samples(block)
            if lines.unread and only_printing:
                return

    if picture:
        picture.save(reading.label(file))
    if output is Output.SUMMARY:
        _print(os.fsencode(summary.text(file.name)))
    if not judged:
        log.warning(
            "no window of %s could be judged. If it is short, give a smaller --window or fewer "
            "channels; otherwise check its format, and that its samples are not constant or NaN",
            file,
        )
    if pipeline.dead_antennas:
        dead = ", ".join(map(str, pipeline.dead_antennas))
        log.warning("constant or not finite at the end of the file: antenna %s", dead)


def _build(config: Config, info: StreamInfo, file: Path) -> Pipeline:
    untuned = f" ({file.name} states no frequency: give --center)" if info.center_hz == 0 else ""
    options.warn_of_stray_ranges(config, info, untuned)
    try:
        return build_pipeline(config, info)
    except OutsideBand as error:
        raise InputError(f"{error}{untuned}") from None


def _new_plot(path: Path, overwrite: bool, pipeline: Pipeline) -> "Plot":
    try:
        from sensord.cli.detect_plot import Plot
    except ModuleNotFoundError as error:
        raise InputError(
            f'--plot needs {error.name}: in sensord\'s folder, run pip install ".[plot]"'
        ) from None
    targets.check_new_file(path, overwrite)
    return Plot(path, pipeline.info, pipeline.channels)


def _blocks(source: Source, bar: bool) -> Generator[IQBlock | None, None, None]:
    """Every block and then None, with progress on standard error if that takes a while."""
    total = source.info.total_samples or 1
    progress = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = progress.add_task("Analysing", total=total)
    due = time.monotonic() + (_BAR_AFTER_S if bar else _LOG_EVERY_S)
    try:
        while True:
            if (block := source.read(1.0)) is None:
                continue
            yield block
            if time.monotonic() < due:
                continue
            if bar:
                progress.update(task, completed=block.end_sample)
                progress.start()
            else:
                log.info("%.0f%% analysed", 100 * block.end_sample / total)
            due = time.monotonic() + (0.1 if bar else _LOG_EVERY_S)
    except EndOfStream:
        yield None
    finally:
        if progress.live.is_started:
            progress.stop()


class _Lines:
    """Decisions or events as JSON Lines on standard output."""

    def __init__(self, output: Output, sensor: str, pipeline: Pipeline) -> None:
        self._output = output
        self._composer = Composer(sensor, pipeline.detector.name, pipeline.info.sample_rate_hz)
        self._origin_ns = pipeline.info.start_time_ns or 0
        self.unread = False
        """The reader has gone, as `head` does."""

    def write(self, findings: Findings) -> None:
        if self._output is Output.DECISIONS:
            for batch in findings.decisions:
                self._print(self._composer.decisions(batch, self._origin_ns))
        elif findings.events:
            self._print([self._composer.event(event, self._origin_ns) for event in findings.events])

    def _print(self, messages: Sequence[Message]) -> None:
        self.unread |= not _print(encode_lines(messages))


def _print(text: bytes) -> bool:
    """Write to standard output. False if its reader has just gone."""
    try:
        sys.stdout.buffer.write(text)
        sys.stdout.buffer.flush()
    except OSError as error:
        # Python flushes again as it exits, and would then print the same error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise SensordError(f"cannot write the output: {error.strerror}") from None
        return False
    return True
