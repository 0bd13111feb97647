"""``sensord run``: the daemon."""

import contextlib
import math
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from sensord.cli import options, streams
from sensord.cli.main import in_journal
from sensord.cli.terminal import Terminal
from sensord.config.settings import Config
from sensord.daemon.engine import Engine
from sensord.daemon.service import assemble
from sensord.jit.compiling import kill_workers
from sensord.sinks.subscribers import raise_handle_limit
from sensord.sinks.vitals import Vitals

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def command(
    config_file: Annotated[Path | None, typer.Argument(metavar="CONFIG")] = None,
    channels: options.Channels = None,
    detector: options.DetectorName = None,
    false_alarm: options.FalseAlarm = None,
    window: options.Window = None,
    signals: Annotated[
        bool | None, options.signals_option("Default: on with [signals], or with no CONFIG.")
    ] = None,
    duration: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            help="Stop this long after it is ready, or this far into a recording.",
        ),
    ] = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="Log changes of state only.")] = False,
) -> None:
    """Run the sensor until Ctrl-C or SIGTERM, or for --duration.

    With no CONFIG it listens to a simulated 5-antenna array. Decisions go out on
    tcp://127.0.0.1:5556, and the live page and metrics are at http://127.0.0.1:9556/.
    SIGHUP reloads CONFIG.
    """
    options.check_duration(duration)
    for number in _SIGNALS:
        signal.signal(number, _leave)
    stop, early_hangups = threading.Event(), []
    signal.signal(signal.SIGHUP, lambda number, _: early_hangups.append(number))
    terminal = Terminal()

    def load() -> Config:
        given = dict(channels=channels, name=detector, false_alarm=false_alarm, window=window)
        wanted = True if signals is None and config_file is None else signals
        return options.with_scene_channels(options.configure(config_file, signals=wanted, **given))

    config = load()
    output = streams.unblock()
    raise_handle_limit()
    with assemble(config, load=load) as engine:
        for number in _SIGNALS:
            signal.signal(number, partial(_request_stop, stop))
        signal.signal(signal.SIGHUP, partial(_on_hangup, engine, stop, terminal))
        if early_hangups:
            signal.raise_signal(signal.SIGHUP)
        shown = not (quiet or in_journal(1))
        with _display(engine.vitals, output) if shown else contextlib.nullcontext():
            engine.run(stop, duration or math.inf)


def _leave(*_: object) -> None:
    """Compiling cannot be interrupted, and until it ends there is nothing to save."""
    kill_workers()
    os._exit(0)


def _on_hangup(engine: Engine, stop: threading.Event, terminal: Terminal, *_: object) -> None:
    """Closing the terminal also sends SIGHUP, and must not leave the radio in use."""
    if terminal.just_closed:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # the shell sends one too
        stop.set()
    else:
        engine.reload()


def _request_stop(stop: threading.Event, number: int, _: object) -> None:
    """A second signal ends the process at once."""
    stop.set()
    signal.signal(number, signal.SIG_DFL)


@contextlib.contextmanager
def _display(vitals: Vitals, output: streams.Unblocked) -> Iterator[None]:
    """Show decisions from another thread. While ``output`` is not read, nothing is added to it."""
    from rich.console import Console, RenderableType
    from rich.live import Live

    from sensord.cli.view import SensorView, one_line

    console, view, done = Console(), SensorView(), threading.Event()

    def table() -> RenderableType:
        view.update(vitals.status)
        return view.render(vitals.status, vitals.events + vitals.signals, console.height - 3)

    def print_line() -> None:
        output.write(f"{one_line(vitals.status)}\n")

    def repeat(show: Callable[[], None], period_s: float) -> None:
        while not done.wait(period_s):
            if not output.behind:
                show()

    with contextlib.ExitStack() as stack:
        show, period_s = print_line, 1.0
        if console.is_terminal and not console.is_dumb_terminal:
            live = Live(
                console=console,
                get_renderable=table,
                auto_refresh=False,
                redirect_stderr=sys.stderr.isatty(),
            )
            show, period_s = stack.enter_context(live).refresh, 0.5
        thread = threading.Thread(target=repeat, args=[show, period_s], name="display")
        thread.start()
        stack.callback(thread.join)
        stack.callback(done.set)
        yield
