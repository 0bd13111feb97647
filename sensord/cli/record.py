"""``sensord record``: any source to SigMF."""

import logging
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import Annotated

import typer

from sensord.cli import options, reading, targets, writing
from sensord.cli.interrupts import stop_on_signal
from sensord.config.file import load_config
from sensord.errors import SourceError
from sensord.frames import IQBlock
from sensord.recording import Writer
from sensord.recording.writer import pair_paths
from sensord.sources.reading import listen

log = logging.getLogger(__name__)

_BACKLOG_BYTES = 128 << 20


def command(
    output: writing.Output,
    config: options.ConfigFile = None,
    duration: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Of samples, gaps aside. Default: until Ctrl-C."),
    ] = None,
    format: writing.SampleFormat = writing.Format.cf32,
    overwrite: targets.Overwrite = False,
) -> None:
    """Record the [source] of a configuration to SigMF.

    Each gap in the stream starts a new capture, and so does each retune of a [scan]. Ctrl-C ends
    the recording and leaves it valid.
    """
    options.check_duration(duration)
    settings = load_config(config)
    pair = pair_paths(output, overwrite)
    if config is None:
        log.warning("recording the simulated array: give --config to record a radio")
    with closing(settings.open_source()) as source:
        targets.check_apart(pair, [config, *reading.source_files(source, settings)])
        info = source.info
        total = None if duration is None else max(1, round(duration * info.sample_rate_hz))
        expected = min(filter(None, (total, info.total_samples)), default=None)
        if expected is None:
            log.info("recording until Ctrl-C")
        writer = writing.open_writer(output, info, expected, format, overwrite)
        try:
            with stop_on_signal() as stop, writer:
                _copy(listen(source, total, stop), writer, expected, live=info.live)
        finally:
            if writer.samples and writer.data_path.exists():
                writing.print_summary(writer, info)
    if not writer.samples:
        raise SourceError("no samples arrived, so nothing was written")


def _copy(blocks: Iterator[IQBlock], writer: Writer, total: int | None, *, live: bool) -> None:
    """Write on another thread, so that a pause of the disk does not overflow the radio."""
    backlog: deque[tuple[Future[None], int]] = deque()
    backlog_bytes = 0
    with ThreadPoolExecutor(1) as disk, writing.progress_bar() as progress:
        task = progress.add_task("Recording", total=total)
        for block in blocks:
            size, received_ns = block.samples.nbytes, time.time_ns() if live else None
            backlog.append((disk.submit(writer.write, block, received_ns), size))
            backlog_bytes += size
            while backlog and (backlog[0][0].done() or backlog_bytes > _BACKLOG_BYTES):
                written, size = backlog.popleft()
                written.result()
                backlog_bytes -= size
            progress.update(task, completed=writer.samples)
    for written, _ in backlog:
        written.result()
