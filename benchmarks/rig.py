"""The daemon in a process of its own, on a radio that plays from memory."""

import contextlib
import multiprocessing
import re
import signal
import tempfile
import threading
from pathlib import Path

from sensord.config.file import load_config
from sensord.daemon.service import assemble
from tests.support.daemon import Client

PROCESSES = multiprocessing.get_context("spawn")


class Rig(Client):
    def start(self, config, make_radio, patience):
        self._reports, sender = PROCESSES.Pipe(duplex=False)
        self.process = PROCESSES.Process(target=_serve, args=[config, make_radio, patience, sender])
        self.process.start()
        sender.close()

    def alive(self):
        return self.process.is_alive()

    def stop(self):
        """Return the radio's ``report``."""
        self.process.terminate()
        return self._reports.recv()


@contextlib.contextmanager
def rig(make_radio, settings="", patience=None, **subscription):
    """History is on, and by default the subscriber takes every message. ``settings`` is TOML."""
    daemon = Rig(**subscription)
    with tempfile.TemporaryDirectory() as folder, daemon.subscriber:
        config = daemon.write_config(Path(folder), f'{settings}\n[history]\npath = "history.db"')
        daemon.history = Path(folder, "history.db")
        daemon.start(config, make_radio, patience)
        try:
            yield daemon
        finally:
            daemon.process.kill()
            daemon.process.join()


def process_figure(pid, name):
    """A number from /proc/PID/status. Sizes are in MB."""
    text = Path(f"/proc/{pid}/status").read_text()
    value, unit = re.search(rf"^{name}:\s+(\d+)( kB)?", text, re.M).groups()
    return int(value) * (1024 / 1e6 if unit else 1)


def _serve(path, make_radio, patience, reports):
    radio, config, stop = make_radio(), load_config(path), threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    with assemble(config, radio.open, patience) as engine:
        engine.run(stop)
    reports.send(radio.report)
