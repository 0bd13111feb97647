"""``sensord watch``: a live view of one sensor or several."""

import contextlib
import math
import time
from collections import deque
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from sensord.cli.view import SensorView, one_line, printable
from sensord.client import Subscriber
from sensord.errors import InputError, SensordError
from sensord.messages import DEFAULT_ENDPOINT, Event, Signal, Status

SILENT_S = 3.0
_REFRESH_S = 0.25


class _Watched:
    """It takes no decisions, only messages that stay few however fast the radio is."""

    def __init__(self, subscriber: Subscriber) -> None:
        self._subscriber = subscriber
        self._view = SensorView()
        self._status: Status | None = None
        self._ended: deque[Event | Signal] = deque(maxlen=5)
        self._heard_s = time.monotonic()
        self._error = ""

    def catch_up(self) -> None:
        deadline_s = time.monotonic() + _REFRESH_S
        try:
            while time.monotonic() < deadline_s and (message := self._subscriber.receive(0)):
                if isinstance(message, Status):
                    self._status, self._heard_s, self._error = message, time.monotonic(), ""
                    self._view.update(message)
                elif isinstance(message, Event | Signal) and message.kind == "end":
                    self._ended.append(message)
        except SensordError as error:
            self._error = str(error)

    def render(self, rows: int) -> RenderableType:
        if self._status is None:
            return printable(self.line(), "red" if self._silence() else "dim")
        return self._view.render(self._status, self._ended, rows, self._silence())

    def line(self) -> str:
        if self._status:
            return one_line(self._status, self._silence())
        if self._silence():
            return f"SILENT {self._silence()}. Is the sensor running, and does it need keys?"
        return f"connecting to {self._subscriber.endpoint}"

    def _silence(self) -> str:
        age_s = time.monotonic() - self._heard_s
        silence = f"nothing from {self._subscriber.endpoint} for {age_s:.0f} s"
        return self._error or (silence if age_s > SILENT_S else "")


def command(
    endpoints: Annotated[list[str] | None, typer.Argument(metavar="ENDPOINT")] = None,
    server_key: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A sensor's .key: one for all, or one for each in turn."),
    ] = None,
    secret_key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your own .key_secret.")
    ] = None,
    duration: Annotated[
        float | None, typer.Option(metavar="SECONDS", min=0, help="Stop after this long.")
    ] = None,
) -> None:
    """Show sensors live, by channel, until Ctrl-C.

    An ENDPOINT is tcp://HOST:PORT, HOST:PORT, HOST or ipc://PATH. Default: tcp://127.0.0.1:5556.
    """
    endpoints = [_complete(endpoint) for endpoint in endpoints or [DEFAULT_ENDPOINT]]
    keys: list[Path | None] = [*server_key] if server_key else [None]
    if len(keys) not in (1, len(endpoints)):
        raise InputError(f"give --server-key once, or once for each of {len(endpoints)} endpoints")
    end_s = time.monotonic() + (math.inf if duration is None else duration)
    with contextlib.ExitStack() as stack, contextlib.suppress(KeyboardInterrupt):
        sensors = []
        for index, endpoint in enumerate(endpoints):
            key = keys[index % len(keys)]
            subscriber = Subscriber(
                endpoint, kinds=["status", "event", "signal"], server_key=key, secret_key=secret_key
            )
            sensors.append(_Watched(stack.enter_context(subscriber)))
        _show(sensors, end_s)


def _show(sensors: list[_Watched], end_s: float) -> None:
    console = Console()
    drawn = console.is_terminal and not console.is_dumb_terminal
    with Live(console=console, auto_refresh=False) if drawn else contextlib.nullcontext() as live:
        while time.monotonic() < end_s:
            time.sleep(_REFRESH_S if live else 1.0)
            for sensor in sensors:
                sensor.catch_up()
            rows = console.height // len(sensors) - 1
            if live is None:
                print("\n".join(sensor.line() for sensor in sensors), flush=True)
            elif rows < 6:
                live.update(Group(*(printable(sensor.line()) for sensor in sensors)), refresh=True)
            else:
                parts = (Group(sensor.render(rows), Text()) for sensor in sensors)
                live.update(Group(*parts), refresh=True)


def _complete(endpoint: str) -> str:
    if "://" in endpoint:
        return endpoint
    has_port = ":" in endpoint.rpartition("]")[2]
    return f"tcp://{endpoint}" + ("" if has_port else ":" + DEFAULT_ENDPOINT.rpartition(":")[2])
