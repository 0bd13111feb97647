"""Heimdall, the KrakenSDR's server, with the habits that have been observed in the real one."""

import queue
import struct
import threading
import time
from collections import deque
from contextlib import suppress

import numpy as np

from tests.support.daemon import free_port
from tests.support.radios.base import CENTER_HZ, Pace, Server, StandIn, has_left

DATA, DUMMY, CAL = 0, 1, 3
VALID_GAINS = {0, 9, 14, 27, 37, 77, 87, 125, 144, 157, 166, 197, 207, 229, 254, 280, 297, 328}
VALID_GAINS |= {338, 364, 372, 386, 402, 421, 434, 439, 445, 480, 496}
BLOCK = 8192
BLOCKS_PER_FRAME = 3


def frame(samples, kind=DATA, index=0, block=None, *, center_hz=CENTER_HZ, gain=280, **changes):
    """The bytes of one frame. ``changes`` overrides any other field of its header."""
    fields = {
        "sync_word": 0x2BF7B95A, "kind": kind, "hardware": b"kraken5", "unit": 0,
        "antennas": len(samples), "ioo": 0, "center_hz": center_hz, "adc_hz": 250_000,
        "rate_hz": 250_000, "length": samples.shape[1], "time_ms": 1_700_000_000_000,
        "block": index if block is None else block, "index": index, "integration": 0,
        "data_type": 3, "bits": 32, "overdrive": 0, "gains": struct.pack("<32I", *[gain] * 32),
        "delay_sync": 1, "iq_sync": 1, "state": 6, "noise": int(kind == CAL), "version": 7,
    } | changes  # fmt: skip
    header = struct.pack("<II16sIII4xQQQI4xQIIQIII128sIIII768xI", *fields.values())
    return header + samples.astype("<c8").tobytes()


class Heimdall(StandIn):
    driver = "kraken"
    antennas = 5

    def __init__(self, center_hz=700_000_000, gain=0, frame_blocks=BLOCKS_PER_FRAME):
        super().__init__()
        self.frame_blocks, self.adc_hz = frame_blocks, self.rate_hz
        self.automatic_gain = False
        """It makes the samples louder, and no header shows it."""
        self.center_hz, self.gain = center_hz, gain
        self.port, self.control_port = free_port(), free_port()
        self.settings = {
            "host": "127.0.0.1",
            "port": self.port,
            "control_port": self.control_port,
            "center_hz": CENTER_HZ,
        }
        self.commands = []
        self.dropped = self.overdrive = 0
        self.obeys = True
        self.garbage = b"\xa5" * 5000
        self.died = False
        """A client left with a request outstanding, which kills the real IQ server."""
        self._script = deque()
        self._client = threading.Lock()

    def plug_in(self):
        self._held = queue.Queue(2)
        self._off = threading.Event()
        threading.Thread(target=self._acquire, args=[self._held, self._off], daemon=True).start()
        self.iq_server = Server(self.port, self._serve_one_client)
        self._control = Server(self.control_port, self._serve_commands, one_at_a_time=True)

    def unplug(self):
        self._off.set()
        self.iq_server.stop()
        self._control.stop()

    def calibrate(self, seconds=0.07):
        self._script.extend([DUMMY, *[CAL] * round(seconds * self.rate_hz / BLOCK), DUMMY])

    def _acquire(self, held, off):
        """Make frames whether or not a client takes them. Two are held and the rest dropped."""
        pace, block, index = Pace(self.rate_hz), 0, 0
        while not off.is_set():
            step = self._script.popleft() if self._script else DATA
            kind = DATA if step == "unsynchronised" else step
            blocks = self.frame_blocks if kind == DATA else 1
            start, block, index = block * BLOCK, block + blocks, index + 1
            fields = {"center_hz": self.center_hz, "gain": self.gain, "overdrive": self.overdrive}
            fields["adc_hz"], level = self.adc_hz, 3 if self.automatic_gain else 1
            pace.wait(blocks * BLOCK)
            self.dropped += held.full()
            if self.state == "stalled" or held.full():
                continue
            samples = self.air.hear(self.antennas, start, blocks * BLOCK, fields["center_hz"])
            samples *= level
            if kind == CAL:  # It has both flags, a length, rate and gain of its own, common noise.
                samples = np.tile(5 * samples[0, :2048], (self.antennas, 1))
                fields |= {"gain": 254, "rate_hz": 2_400_000}
            elif step != DATA:
                samples = samples[:, : 0 if kind == DUMMY else None] * 5
                fields |= {"delay_sync": 0, "iq_sync": 0}
            held.put((kind, start, frame(samples, kind, index, block, **fields)))

    def _serve_one_client(self, connection):
        """Any other client gets nothing, and is cut off when the first leaves."""
        if not self._client.acquire(blocking=False):
            with self._client:
                return
        try:
            self._serve_frames(connection)
        finally:
            self._client.release()

    def _serve_frames(self, connection):
        held, off, expected, served, fresh = self._held, self._off, b"streaming", 0, False
        while connection.recv(1024) == expected:
            data = None
            while data is None and not off.is_set():
                with suppress(queue.Empty):
                    kind, start, data = held.get(timeout=0.05)
            if off.is_set():
                return
            expected, served = b"IQDownload", served + 1
            if served > 2 and kind == DATA and not fresh:
                self.origin, fresh = start, True
            data = self.garbage if self.state == "garbled" else data
            try:
                if has_left(connection):
                    raise BrokenPipeError
                connection.sendall(data[:1027])  # TCP may cut a frame anywhere, even in a sample.
                time.sleep(0.002)
                connection.sendall(data[1027:])
            except OSError:
                self.died = not off.is_set()
                self.iq_server.stop()

    def _serve_commands(self, connection):
        while len(message := connection.recv(128)) == 128 and message[:4] != b"EXIT":
            self.commands.append(name := message[:4].decode())
            if name == "FREQ" and self.obeys:
                self._script.extend([DUMMY, "unsynchronised", DUMMY, CAL, DUMMY])
                (self.center_hz,) = struct.unpack_from("<Q", message, 4)
            elif name == "GAIN" and self.obeys:
                gains = set(struct.unpack_from(f"<{self.antennas}I", message, 4))
                if len(gains) == 1 and gains <= VALID_GAINS:
                    self._script.append(DUMMY)
                    (self.gain,) = gains
                    self.automatic_gain &= CAL in self._script  # A calibration restores it.
            if name in ("INIT", "FREQ", "GAIN"):
                connection.sendall(b"FNSD" + bytes(124))
