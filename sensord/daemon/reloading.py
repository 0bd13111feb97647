"""Reading the configuration again, on a thread of its own, while detection goes on."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import NamedTuple

from sensord.config.options import warn_of_stray_ranges
from sensord.config.settings import Config
from sensord.daemon.kernels import load_kernels
from sensord.errors import InputError
from sensord.frames import StreamInfo
from sensord.sensor import Sensor
from sensord.sinks.zmq import load_keys

log = logging.getLogger(__name__)

_FIXED = ("name", "zmq", "http", "history", "mqtt", "pmt", "clips")
"""Subscribers, Prometheus and reports know the sensor by these, so they hold until a restart."""


class Reloaded(NamedTuple):
    config: Config
    expected: StreamInfo | None
    """The stream that it asks for, if the driver can tell."""


class Reloader:
    """``load`` reads the file, and puts the command's options over it."""

    def __init__(self, first: Config, load: Callable[[], Config]) -> None:
        self._load, self._keys = load, load_keys(first.zmq)
        self._asked = False
        self._outcome: Future[Reloaded] | None = None

    @property
    def busy(self) -> bool:
        return self._outcome is not None

    def ask(self) -> None:
        """Safe in a signal handler."""
        self._asked = True

    def poll(self, running: Config, stream: StreamInfo | None) -> Reloaded | None:
        """Return a configuration that has been checked, once. Raise InputError for a bad one."""
        if self._outcome and self._outcome.done():
            outcome, self._outcome = self._outcome, None
            return outcome.result()
        if self._asked and not self._outcome:
            self._asked, self._outcome = False, Future()
            arguments = self._outcome, running, stream
            threading.Thread(target=self._work, args=arguments, name="reload", daemon=True).start()
        return None

    def _work(self, outcome: Future[Reloaded], running: Config, stream: StreamInfo | None) -> None:
        try:
            outcome.set_result(self._check(self._load(), running, stream))
        except Exception as error:  # even a plug-in's bug must leave the sensor running
            outcome.set_exception(InputError(str(error) or repr(error)))

    def _check(self, config: Config, running: Config, stream: StreamInfo | None) -> Reloaded:
        if config.driver != running.driver:
            raise InputError(f'source.driver = "{config.driver}" takes a restart')
        expected = stream
        if config.radio != running.radio:
            expected = config.describe_source()
            if any(info and not info.live for info in (stream, expected)):
                raise InputError(
                    "a change to [source] or [scan] takes a restart, unless it is a live radio"
                )
        # So that the processing thread finds them.
        load_kernels(config, Sensor(expected, config) if expected else None)
        ignored = [key for key in _FIXED if getattr(config, key) != getattr(running, key)]
        if load_keys(config.zmq) != self._keys:
            ignored.append("the CURVE keys")
        if ignored:
            log.warning("restart sensord for the changes to %s", ", ".join(ignored))
        config = replace(config, **{key: getattr(running, key) for key in _FIXED})
        if expected:
            warn_of_stray_ranges(config, expected)
        return Reloaded(config, expected)
