"""``sensord run``: the daemon."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from sensord.cli import options
from sensord.cli.main import in_journal
from sensord.daemon.service import assemble
from sensord.outputs.vitals import Vitals

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def command(
    config_file: Annotated[Path | None, typer.Argument(metavar="CONFIG")] = None,
    channels: options.Channels = None,
    detector: options.DetectorName = None,
    false_alarm: options.FalseAlarm = None,
    window: options.Window = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="Log changes of state only.")] = False,
) -> None:
    """Run the sensor until Ctrl-C or SIGTERM.

    With no CONFIG it listens to a simulated 5-antenna array. Decisions go out on
    tcp://127.0.0.1:5556, and the live page and metrics are at http://127.0.0.1:9556/.
    """
    for number in _SIGNALS:
        # Compiling cannot be interrupted, and until it ends there is nothing to save.
        signal.signal(number, lambda *_: os._exit(0))
    config = options.with_scene_channels(
        options.configure(
            config_file, channels=channels, name=detector, false_alarm=false_alarm, window=window
        )
    )
    with assemble(config) as engine:
        stop = threading.Event()
        for number in _SIGNALS:
            signal.signal(number, partial(_request_stop, stop))
        with contextlib.nullcontext() if quiet or in_journal(1) else _display(engine.vitals):
            engine.run(stop)


def _request_stop(stop: threading.Event, number: int, _: object) -> None:
    """A second signal ends the process at once."""
    stop.set()
    signal.signal(number, signal.SIG_DFL)


@contextlib.contextmanager
def _display(vitals: Vitals) -> Iterator[None]:
    """Show decisions from another thread, so that a slow terminal cannot slow detection."""
    from rich.console import Console, RenderableType
    from rich.live import Live

    from sensord.cli.view import SensorView, one_line

    console, view, done = Console(), SensorView(), threading.Event()

    def table() -> RenderableType:
        view.update(vitals.status)
        return view.render(vitals.status, vitals.events, console.height - 3)

    def print_lines() -> None:
        with contextlib.suppress(OSError):
            while not done.wait(1.0):
                os.write(1, f"{one_line(vitals.status)}\n".encode())

    if console.is_terminal and not console.is_dumb_terminal:
        with Live(console=console, get_renderable=table, refresh_per_second=2):
            yield
        return
    threading.Thread(target=print_lines, name="display", daemon=True).start()
    try:
        yield
    finally:
        done.set()
