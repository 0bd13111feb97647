"""What ``detect`` and ``scan`` share: the plot, and the sign of progress."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import Progress

from sensord.cli import targets
from sensord.errors import InputError
from sensord.frames import IQBlock
from sensord.interfaces import Sink
from sensord.sensor import Sensor
from sensord.sinks.clips import ClipSink

if TYPE_CHECKING:
    from sensord.sinks.plot import Picture

log = logging.getLogger(__name__)

_BAR_AFTER_S = 1.0
_LOG_EVERY_S = 10.0


def new_plot(path: Path, overwrite: bool, sensor: Sensor) -> "Picture":
    if sensor.info.piped:
        raise InputError("--plot needs to know the length: save the pipe's samples to a file first")
    try:
        from sensord.scan.outputs.plot import picture_for
        from sensord.sinks.plot import check_name
    except ModuleNotFoundError as error:
        raise InputError(
            f'--plot needs {error.name}: in sensord\'s folder, run pip install ".[plot]"'
        ) from None
    targets.check_new_file(path, overwrite)
    check_name(path)
    return picture_for(sensor)


class ProgressBar(Sink):
    """On standard error, once the analysis has taken a while: a bar, or lines in a log."""

    def __init__(self, total_samples: int, bar: bool, label: str = "Analysing") -> None:
        self._total, self._bar = total_samples, bar
        self._display = Progress(
            console=Console(stderr=True), transient=True, redirect_stdout=False
        )
        self._task = self._display.add_task(label, total=total_samples)
        self._due_s = time.monotonic() + (_BAR_AFTER_S if bar else _LOG_EVERY_S)

    def samples(self, block: IQBlock) -> None:
        if time.monotonic() < self._due_s:
            return
        if self._bar:
            self._display.update(self._task, completed=block.end_sample)
            self._display.start()
        else:
            log.info("%.0f%% analysed", 100 * min(block.end_sample / self._total, 1))
        self._due_s = time.monotonic() + (0.1 if self._bar else _LOG_EVERY_S)

    def close(self) -> None:
        if self._display.live.is_started:
            self._display.stop()


@contextmanager
def saving_clips(sensor: Sensor) -> Iterator[list[Sink]]:
    """The sink for clips, if they are wanted. At the end it says what became of them."""
    if (table := sensor.settings.clips_in_force()) is None:
        yield []
        return
    with closing(ClipSink(table, wait=not (sensor.info.live or sensor.info.piped))) as clips:
        yield [clips]
    skipped = "".join(f"; {count:,} skipped ({why})" for why, count in clips.skipped.items())
    text = f"{clips.saved:,} clip{'s' * (clips.saved != 1)} saved in {table.folder}{skipped}"
    if clips.problem:
        log.warning("%s", clips.problem)
    log.log(logging.WARNING if skipped else logging.INFO, "%s", text)
