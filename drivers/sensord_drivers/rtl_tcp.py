"""An RTL-SDR dongle on another host, through the ``rtl_tcp`` server."""

import functools
import logging
import struct
import time
from dataclasses import replace

import numpy as np

from sensord.errors import SourceError
from sensord.frames import IQBlock, Tuning
from sensord.interfaces import Driver, Retuning
from sensord_drivers import rtl
from sensord_drivers.backlog import Backlog
from sensord_drivers.checks import Port, check_host
from sensord_drivers.tcp import Link

log = logging.getLogger(__name__)

BLOCK_SAMPLES = 16384
GREETING_TIMEOUT_S = 3.0
MAX_BACKLOG_S = 5.0
UNMARKED_SETTLE_S = 2.0
"""For a server that has no test mode, such as one for another make of radio."""
TUNING_TIMEOUT_S = 20.0
RETUNE_SETTLE_S = 0.15

_SERVER_BUFFER_SAMPLES = 131072
_COUNTER_RUN = 64
_FREQUENCY, _RATE, _MANUAL_GAIN, _GAIN, _PPM = 1, 2, 3, 4, 5
_TEST_MODE, _DIGITAL_AGC, _DIRECT_SAMPLING, _BIAS_TEE = 7, 8, 9, 14


class RtlTcpSettings(rtl.DongleSettings, frozen=True, kw_only=True):
    host: str = "127.0.0.1"
    port: Port = 1234

    def __post_init__(self) -> None:
        super().__post_init__()
        check_host(self.host)


class RtlTcp:
    def __init__(self, settings: RtlTcpSettings) -> None:
        _compile(settings)  # later, it would leave a backlog
        advice = "Start rtl_tcp there, with -a ADDRESS if that is another host"
        self._link = Link("rtl_tcp", settings.host, settings.port, advice)
        try:
            self._configure(settings)
        except BaseException:
            self.close()
            raise
        self._settling = _Settling(self._link.name, self.info.sample_rate_hz)
        self._record = bytearray(2 * BLOCK_SAMPLES)
        self._received = self._delivered = self._fresh_from = 0
        self._wanted: Tuning | None = None
        self._backlog = Backlog(self.info.sample_rate_hz)

    def _configure(self, settings: RtlTcpSettings) -> None:
        greeting = bytearray(12)
        if not self._link.fill(greeting, time.monotonic() + GREETING_TIMEOUT_S):
            raise SourceError(
                f"{self._link.name} sends no greeting. It serves one client at a time: "
                "stop any other"
            )
        magic, tuner_type, gain_steps = struct.unpack(">4sII", greeting)
        if magic != b"RTL0":
            raise SourceError(f"{self._link.name} does not greet as rtl_tcp does. Check the port")
        tuner = rtl.check_tuner(tuner_type, settings.center_hz)
        if tuner_type == rtl.R828D:
            _warn_of_old_builds(self._link.name)
        self._tuner_type, self._known_steps = tuner_type, gain_steps == len(rtl.R82XX_GAINS)
        self._gain = gain = self._gain_step(settings.gain_db)
        self.info = replace(
            rtl.describe(settings), gain_db=gain / 10, hardware=f"RTL-SDR ({tuner}) over rtl_tcp"
        )
        commands = [
            (_TEST_MODE, 1),
            (_DIRECT_SAMPLING, 0),  # The last client's choice stays. This resets the tuner.
            (_RATE, round(settings.sample_rate_hz)),
            (_PPM, settings.ppm),
            (_FREQUENCY, round(settings.center_hz)),
            (_MANUAL_GAIN, 1),
            (_GAIN, gain),
            (_BIAS_TEE, settings.bias_tee),
            (_DIGITAL_AGC, 0),  # It shares a register with the test mode, and so ends that too.
            (_TEST_MODE, 0),
        ]
        self._send(commands)

    def _gain_step(self, gain_db: float) -> int:
        return rtl.nearest_gain(gain_db) if self._known_steps else round(10 * gain_db)

    def _send(self, commands: list[tuple[int, int]]) -> None:
        self._link.send(b"".join(struct.pack(">BI", code, x % 2**32) for code, x in commands))

    def tune(self, tuning: Tuning) -> None:
        """The commands wait for those before, whose mark could otherwise be taken for theirs."""
        rtl.check_retune(self._tuner_type, tuning.center_hz)
        self._wanted = tuning

    def _retune(self, tuning: Tuning) -> None:
        """What is on its way is older, and so is the buffer that the server is filling."""
        commands = [(_FREQUENCY, round(tuning.center_hz))]
        if tuning.gain_db is not None and (gain := self._gain_step(tuning.gain_db)) != self._gain:
            commands, self._gain = [*commands, (_GAIN, gain)], gain
        if self._settling.marked:
            commands = [(_TEST_MODE, 1), *commands, (_TEST_MODE, 0)]
            self._settling = _Settling(self._link.name, self.info.sample_rate_hz, self._received)
        self._send(commands)
        queued = max(self._backlog.owed, self._link.waiting_bytes // 2 + BLOCK_SAMPLES)
        self._fresh_from, self._wanted = self._received + queued + _SERVER_BUFFER_SAMPLES, None

    def read(self, timeout_s: float) -> IQBlock | None:
        if self._wanted and self._settling.over:
            self._retune(self._wanted)
        if not self._link.fill(self._record, time.monotonic() + timeout_s):
            return None
        self._check_backlog()
        first, self._received = self._received, self._received + BLOCK_SAMPLES
        was_settled = self._settling.over
        settled = self._settling.is_over(self._record, first)
        if settled and not was_settled and self._settling.marked:
            # These samples are younger than the commands, so whatever else is owed was lost.
            lost = self._backlog.write_off_beyond(self._settling.waited_s)
            first, self._received = first + lost, self._received + lost
        if not settled or self._wanted or first < self._fresh_from:
            return IQBlock(np.empty((1, 0), np.complex64), 0, note="the dongle is tuning")
        unusable, self._delivered = first - self._delivered, self._received
        return IQBlock(rtl.to_samples(self._record), first, unusable)

    def _check_backlog(self) -> None:
        """The server queues half a minute for a slow link, then drops samples without a word."""
        late_s = self._backlog.update(BLOCK_SAMPLES) / self.info.sample_rate_hz
        if late_s > MAX_BACKLOG_S:
            raise SourceError(
                f"samples from {self._link.name} are {late_s:.0f} s late: they arrive "
                "slower than the sample rate. Lower sample_rate_hz, or use a faster link"
            )

    def close(self) -> None:
        self._link.close()


class _Settling:
    """Finds where a batch of commands has taken effect, which the server never says.

    It streams with its old settings meanwhile, and carries out commands in order. So the batch
    begins by switching the dongle to its test mode, in which a byte counter replaces the samples,
    and ends by switching back. What follows the counter has the new settings.
    """

    def __init__(self, server: str, sample_rate_hz: float, sent_sample: int = 0) -> None:
        self._server = server
        self._sent_s = time.monotonic()
        unmarked = _SERVER_BUFFER_SAMPLES + UNMARKED_SETTLE_S * sample_rate_hz
        self._unmarked_end = sent_sample + unmarked
        self.marked = self.over = False

    @property
    def waited_s(self) -> float:
        return time.monotonic() - self._sent_s

    def is_over(self, record: bytearray, first_sample: int) -> bool:
        """Take each record in turn."""
        if self.over:
            return True
        waited_s = self.waited_s
        if _holds_counter(record):
            self.marked = True
            if waited_s > TUNING_TIMEOUT_S:
                raise SourceError(
                    f"{self._server} has not tuned the dongle after {TUNING_TIMEOUT_S:g} s. "
                    "Restart it"
                )
        elif len(set(record)) > 1:  # A new rate resets the demodulator, which may halt the counter.
            # Both, as the old rate may be faster than ours, and a slow link holds samples back.
            outwaited = waited_s >= UNMARKED_SETTLE_S and first_sample >= self._unmarked_end
            self.over = self.marked or outwaited
        return self.over


def _holds_counter(record: bytearray) -> bool:
    counts_up = np.diff(np.frombuffer(record, np.uint8)) == 1
    return b"\1" * _COUNTER_RUN in counts_up.tobytes()


@functools.cache
def _warn_of_old_builds(server: str) -> None:
    """Once for each server. Its greeting tells neither the model of dongle nor its own version."""
    log.warning(
        "%s has an R828D tuner. If that is an RTL-SDR Blog V4, the server must print "
        '"RTL-SDR Blog V4 Detected" as it starts. Otherwise it tunes 1.8 times too high, as '
        "Debian 12's does: use Osmocom's rtl-sdr 2.0 or later",
        server,
    )


def _retuning(settings: RtlTcpSettings) -> Retuning:
    tune_s = (_SERVER_BUFFER_SAMPLES + 2 * BLOCK_SAMPLES) / settings.sample_rate_hz
    return Retuning(tune_s, RETUNE_SETTLE_S, max(0.75, 3 * (tune_s + RETUNE_SETTLE_S)))


def _compile(_: RtlTcpSettings) -> None:
    rtl.to_samples(bytearray())


DRIVER = Driver(RtlTcpSettings, RtlTcp, rtl.describe, _retuning, compile=_compile)
