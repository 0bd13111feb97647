"""``sensord scan``: a survey of a range that is wider than the radio, with no ports opened."""

import logging
import math
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from sensord.cli import options, targets
from sensord.cli.analysing import ProgressBar, new_plot, saving_clips
from sensord.cli.interrupts import stop_on_signal
from sensord.cli.printing import print_text
from sensord.config.file import load_config
from sensord.config.options import override
from sensord.config.scan import Range
from sensord.daemon.duration import Duration
from sensord.daemon.monitor import OVERLOAD
from sensord.detection import analyse, start_sensor
from sensord.emitters.table import channels_toml
from sensord.errors import EndOfStream, InputError, SourceError
from sensord.files import replacing
from sensord.frames import IQBlock, StreamInfo
from sensord.interfaces import Sink
from sensord.scan.outputs import rtl_power
from sensord.scan.outputs.plan import describe_timing
from sensord.scan.outputs.summary import summary_for
from sensord.scan.outputs.sweeps import Sweeps
from sensord.scan.tuning.steps import ScanPlan
from sensord.scan.tuning.stream import LOOKS, TunedBlock
from sensord.sensor import Sensor
from sensord.sinks.cautions import Cautions
from sensord.sources.connection import Arrival
from sensord.sources.feed import Feed, Lost, Patience
from sensord.units import format_seconds, parse_hz

log = logging.getLogger(__name__)

_USUAL_PASSES, _SHORTEST_S = 2, 10.0
_POLL_S = 0.2
_LOGGED_FAILURES = 5


def command(
    ranges: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="LOW:HIGH",
            help="Such as 118M:137M. As for rtl_power, 118M:137M:25k also gives the CSV's widest "
            "bin, which is otherwise 10 kHz. Default: what --preset or --config covers.",
        ),
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Its [source] is the radio.")
    ] = None,
    preset: options.Preset = None,
    duration: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Default: two passes, or 10 s.")
    ] = None,
    dwell: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="At each step. Default: the driver's.")
    ] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each pass as rtl_power does.")
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the spectrum and occupancy: PNG, SVG or PDF."),
    ] = None,
    channels_out: options.ChannelsOut = None,
    overwrite: targets.Overwrite = False,
    ignore: options.Ignore = None,
    min_snr: options.MinSnr = None,
    window: options.Window = None,
) -> None:
    """Retune across wide ranges, and list the emitters in them. Ctrl-C ends the scan early.

    With no --config it scans a simulated band, as fast as that can be made.

    \b
    sensord scan 118M:137M --config radio.toml --duration 60 --plot air.png --csv air.csv
    """
    options.check_duration(duration)
    asked = [_split_range(text) for text in ranges or ()]
    amend = partial(_amend, [text for text, _ in asked], preset, dwell)
    given: dict[str, Any] = dict(ignore=ignore, min_snr_db=min_snr, window=window)
    settings = override(load_config(config, amend), spell=options.flag, signals=True, **given)
    if settings.driver == "file":
        raise InputError(f"{config} names a recording, and not a radio: use `sensord detect`")
    targets.check_apart([csv, plot, channels_out], [config, settings.detector.model])
    for path in filter(None, (csv, plot, channels_out)):
        targets.check_new_file(path, overwrite)
    if config is None:
        log.warning("scanning a simulated band: give --config to scan with a radio")
    if expected := settings.describe_source():  # an open radio's samples would pile up meanwhile
        Sensor(expected, settings).compile()

    with ExitStack() as stack:
        feed = stack.enter_context(closing(Feed(settings.opener(), Patience())))
        info = _open(feed)
        sensor = start_sensor(info, settings, "")
        assert sensor.scanner is not None
        plan = sensor.scanner.plan
        total = round(_duration_s(duration, plan) * info.sample_rate_hz)
        summary, cautions = summary_for(sensor), Cautions(info)
        picture = new_plot(plot, overwrite, sensor) if plot else None
        clips = stack.enter_context(saving_clips(sensor))
        sinks: list[Sink] = [*clips, summary, cautions, *([picture] if picture else [])]
        if csv:
            bins = [(*Range(text).span()[:2], bin_hz) for text, bin_hz in asked]
            rows = rtl_power.layout(bins or rtl_power.ranges_of(plan))
            file = stack.enter_context(csv.open("w"))
            write = partial(rtl_power.write_sweep, file, rows, settings.site.full_scale_dbm or 0)
            bin_hz = min(row.step_hz for row in rows)
            sinks.append(stack.enter_context(closing(Sweeps(sensor.scanner, bin_hz, write))))
        sensor.compile()
        sensor.origin_ns = time.time_ns()
        progress = ProgressBar(total, sys.stderr.isatty(), "Scanning")
        sinks.append(stack.enter_context(closing(progress)))
        stop = stack.enter_context(stop_on_signal())
        judged = analyse(_listen(feed, info, total, stop), sensor, sinks)

    if not judged:
        raise SourceError("no window could be judged, so nothing is known")
    if channels_out:
        with replacing(channels_out) as draft:
            text = channels_toml(summary.emitters.result(), info.tuning, scanned=True)
            draft.write_text(text, "utf-8")
    name = info.hardware or settings.driver
    if picture and plot:
        picture.save(plot, f"{plan.describe()}: {name}")
    print_text(summary.text(name, "", cautions.sentences()))


def _split_range(text: str) -> tuple[str, float]:
    """``LOW:HIGH``, and the width of a bin."""
    ends, _, size = text.rpartition(":") if text.count(":") == 2 else (text, "", "")
    try:
        Range(ends).span()
        bin_hz = parse_hz(size) if size else rtl_power.DEFAULT_BIN_HZ
    except ValueError as error:
        raise InputError(str(error)) from None
    if bin_hz < rtl_power.NARROWEST_BIN_HZ:
        raise InputError(f"the bins of {text!r} must be {rtl_power.NARROWEST_BIN_HZ} Hz or wider")
    return ends, bin_hz


def _amend(
    ranges: list[str], preset: str | None, dwell_s: float | None, tables: dict[str, Any]
) -> dict[str, Any]:
    """What the command line asks for takes the place of the file's ranges and channels."""
    scan = tables.setdefault("scan", {})
    if not isinstance(scan, dict):
        return tables  # the reader says what is wrong with it
    tables.setdefault("source", {"driver": "sim", "paced": False})
    if ranges or preset:
        scan["ranges"], tables["channels"] = ranges, [{"preset": preset}] if preset else []
    elif not (scan.get("ranges") or tables.get("channels")):
        raise InputError("there is nothing to scan: give a range, such as 118M:137M, or --preset")
    if dwell_s is not None:
        scan["dwell_s"] = dwell_s
    return tables


def _duration_s(asked_s: float | None, plan: ScanPlan) -> float:
    opening_s = LOOKS * (plan.retune_s + 0.15)
    duration_s = asked_s or math.ceil(max(opening_s + _USUAL_PASSES * plan.revisit_s, _SHORTEST_S))
    log.info("scanning for %s: %s", format_seconds(duration_s), describe_timing(plan))
    if duration_s < opening_s + plan.revisit_s:
        log.warning("that is less than one pass: raise --duration, or lower --dwell")
    return duration_s


def _open(feed: Feed) -> StreamInfo:
    while not isinstance(item := feed.next(_POLL_S), StreamInfo):
        if isinstance(item, Lost):
            raise SourceError(item.reason)
    return item


def _listen(feed: Feed, info: StreamInfo, total: int, stop: threading.Event) -> Iterator[IQBlock]:
    """A radio that is lost is waited for, as long as the scan would have lasted."""
    told: set[str] = set()
    duration = Duration(total / info.sample_rate_hz)
    while not (stop.is_set() or duration.is_over(info)):
        try:
            item = feed.next(_POLL_S)
        except EndOfStream:
            return
        trouble = f"{item.reason.rstrip('.')}. Trying again" if isinstance(item, Lost) else ""
        if isinstance(item, Arrival):
            block = duration.trim(item.block, info)
            trouble = block.note if isinstance(block, TunedBlock) else ""
            trouble = OVERLOAD if item.shed else trouble
            yield block
        if trouble and trouble not in told and len(told) < _LOGGED_FAILURES:
            told.add(trouble)
            log.warning("%s", trouble)
