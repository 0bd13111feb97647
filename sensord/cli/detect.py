"""``sensord detect``: a recording or a pipe through a sensor, as fast as it can be read."""

import logging
import sys
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from sensord.cli import options, reading, targets
from sensord.cli.analysing import ProgressBar, new_plot, saving_clips
from sensord.cli.interrupts import stop_on_signal
from sensord.cli.printing import print_text
from sensord.config.clips import ClipsConfig
from sensord.config.options import override
from sensord.config.settings import Config
from sensord.detection import analyse, start_sensor
from sensord.emitters.table import channels_toml
from sensord.errors import InputError
from sensord.files import replacing
from sensord.history import schema
from sensord.history.recording import RecordingHistory
from sensord.history.run import settings_of
from sensord.interfaces import Sink, Source
from sensord.recording import Pipe, Reader
from sensord.recording.annotating import AnnotatedFile
from sensord.scan.outputs.summary import summary_for
from sensord.sinks.annotations import Annotations
from sensord.sinks.cautions import Cautions
from sensord.sinks.jsonl import JsonLines
from sensord.sinks.ticker import Ticker
from sensord.sources.reading import read_blocks
from sensord_drivers import replay

log = logging.getLogger(__name__)


class Output(StrEnum):
    SUMMARY = "summary"
    DECISIONS = "decisions"
    EVENTS = "events"
    SIGNALS = "signals"


def command(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="SigMF, raw IQ, IQ WAV, SDRangel .sdriq, NumPy .npy, rtl_433 .data or Heimdall "
            "frames. Raw IQ, WAV, .sdriq and .npy may be in gzip, xz or bzip2. Raw IQ may also "
            "come from a FIFO, or with - from standard input.",
        ),
    ],
    output: Annotated[
        Output, typer.Option(case_sensitive=False, help="All but the summary are JSON Lines.")
    ] = Output.SUMMARY,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the spectrogram and decisions: PNG, SVG or PDF."),
    ] = None,
    annotate: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Write the signals as SigMF annotations: to the recording's own .sigmf-meta, "
            "or to a new one. Other annotations are kept.",
        ),
    ] = None,
    channels_out: options.ChannelsOut = None,
    clips: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Save each transmission there, as SigMF."),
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
    signals: Annotated[
        bool | None, options.signals_option("Default: on with no channel plan, or with [signals].")
    ] = None,
    ignore: options.Ignore = None,
    false_alarm: options.FalseAlarm = None,
    min_snr: options.MinSnr = None,
    min_level_dbfs: options.MinLevelDbfs = None,
    min_level_dbm: options.MinLevelDbm = None,
    full_scale_dbm: options.FullScale = None,
    window: options.Window = None,
    hop: options.Hop = None,
    detector: options.DetectorName = None,
    average: options.Average = None,
    model: options.Model = None,
    calibration: options.Calibration = None,
) -> None:
    """Analyse a recording: each transmission's time, frequency and level, and the channels in use.

    With no channel plan it finds signals anywhere in the band.
    The rate, frequency and format come from the file's metadata or name, unless they are given.
    From a pipe, transmissions are printed as they happen, until it ends or until Ctrl-C:

    \b
    rtl_sdr -f 433.92M -s 2.4M -g 30 - | sensord detect - --format cu8 --sample-rate 2.4M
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
        min_level_dbfs=min_level_dbfs,
        min_level_dbm=min_level_dbm,
        full_scale_dbm=full_scale_dbm,
        window=window,
        hop=hop,
        average=average,
        model=model,
        calibration=calibration,
    )
    if clips:
        table = msgspec.structs.replace(settings.clips or ClipsConfig(clips), folder=clips)
        settings = replace(settings, clips=table)
    needing = {
        "--output signals": output is Output.SIGNALS,
        "--annotate": annotate,
        "--channels-out": channels_out,
        'clips.of = "signals"': settings.clips and settings.clips.of == "signals",
    }
    shown = output is Output.SUMMARY or plot is not None
    stored = bool(history or settings.clips)
    settings = _choose_signals(settings, signals, needing, shown=shown, stored=stored)
    stream = dict(sample_rate_hz=sample_rate, center_hz=center, format=format, antennas=antennas)
    with ExitStack() as stack:
        source = stack.enter_context(closing(replay.open_named(file, settings, **stream)))
        also_read = config, settings.detector.model, settings.detector.calibration
        annotated = _annotated_file(annotate, source, overwrite) if annotate else None
        targets.check_apart(
            [
                *(plot, channels_out),
                *(schema.files_of(history) if history else ()),
                *(annotated.new_files if annotated else ()),
            ],
            [*replay.files_of(source, file), *also_read],
        )
        if channels_out:
            targets.check_new_file(channels_out, overwrite)
        if isinstance(source, Reader):  # a SigMF pair may have been named without its extension
            file = source.recording.path
        elif isinstance(source, Pipe):
            file = Path(source.name)
        info, untuned = source.info, f" ({file.name} states no frequency: give --center)"
        sensor = start_sensor(info, settings, untuned)
        picture = new_plot(plot, overwrite, sensor) if plot else None
        annotations = Annotations() if annotated else None
        sinks: list[Sink] = [*stack.enter_context(saving_clips(sensor))]
        sinks += [sink for sink in (picture, annotations) if sink]
        if history:
            used = settings_of(settings)
            database = RecordingHistory(history, reading.label(file), info, used)
            sinks.append(stack.enter_context(database))
        summary, cautions = summary_for(sensor), Cautions(info)
        provenance = replay.provenance(source)
        alone = not (sinks or channels_out)
        ticker = Ticker(events=not settings.signals_lead, alone=alone)
        if output is Output.SUMMARY:
            sinks += [summary, ticker] if info.piped else [summary]
        else:
            sinks += [summary] if channels_out else []
            sinks.append(JsonLines(settings.name, output.value, alone=alone))
        if info.piped or output is not Output.SUMMARY:
            log.info("%s: %s", reading.label(file), provenance)
        sinks.append(cautions)
        stop = None
        if info.piped:
            sensor.compile()  # later, a radio's samples would be lost meanwhile
            stop = stack.enter_context(stop_on_signal())
        else:
            bar = sys.stderr.isatty() and (output is Output.SUMMARY or not sys.stdout.isatty())
            sinks.append(stack.enter_context(closing(ProgressBar(info.total_samples or 1, bar))))
        try:
            judged = analyse(read_blocks(source, stop), sensor, sinks)
        except BrokenPipeError:
            return

    if annotated and annotations:
        annotated.write(annotations.kept)
    if channels_out:
        with replacing(channels_out) as draft:
            found, scanned = summary.emitters.result(), sensor.scanner is not None
            draft.write_text(channels_toml(found, info.tuning, scanned=scanned), "utf-8")
    if picture and plot:
        picture.save(plot, reading.label(file))
    if output is Output.SUMMARY:
        text = summary.text(file.name, provenance, cautions.sentences())
        print_text("\n" * ticker.printed + text)
    else:
        for sentence in cautions.sentences():
            log.warning("%s", sentence)
    if not judged and (sensor.end_sample or not info.piped):
        log.warning(
            "no window of %s could be judged. If it is short, give a smaller --window or fewer "
            "channels; otherwise check its format, and that its samples are not constant or NaN",
            file,
        )


def _choose_signals(
    settings: Config,
    asked: bool | None,
    needing: Mapping[str, object],
    *,
    shown: bool,
    stored: bool,
) -> Config:
    """Seek them only if an output takes them. ``needing`` has the options that require them."""
    if needed := [option for option, given in needing.items() if given]:
        if asked is False:
            raise InputError(f"{needed[0]} needs signals: leave out --no-signals")
        return override(settings, signals=True)
    if asked is None:
        asked = settings.signals is not None or (shown and not settings.channels)
    return override(settings, signals=asked and (shown or stored))


def _annotated_file(path: Path, source: Source, overwrite: bool) -> AnnotatedFile:
    if not isinstance(source, Reader):
        raise InputError(
            "--annotate needs a file that SigMF can describe, and a pipe or KrakenSDR frames are "
            "none: save the samples with `sensord record` first"
        )
    annotated = AnnotatedFile(source.recording, path, overwrite)
    targets.check_new_file(annotated.path, overwrite=True)
    return annotated
