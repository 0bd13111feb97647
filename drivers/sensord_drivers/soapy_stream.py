"""A SoapySDR stream as blocks, with its overflows as gaps."""

import math
import time

import numpy as np

from sensord.frames import IQBlock, StreamInfo
from sensord_drivers.backlog import Backlog
from sensord_drivers.libsoapy import CORRUPTION, OVERFLOW, TIMEOUT, Device, StreamRead

BLOCK_S = 0.01
SETTLE_S = 0.05
"""For the synthesiser, the DC correction, and whatever the radio held from before."""

_START_DELAY_S = 0.1
_DRAIN_S = 0.25
_STAMP_SLACK_S = 1.0
_STANDING_S = 0.03
"""Short, so that a queue which a retune empties is written off while the radio settles."""
_HIDDEN_TRANSFERS = 4
"""libiio's queue. A module that never times out never shows that its queue is empty."""


class SoapyStream:
    """The radio's time stamps measure a gap where it has them, and else the host's clock does.

    Some modules with no stamps drop samples and report nothing. The sign of that is a backlog which
    stands although the module's queue is empty.
    """

    def __init__(self, device: Device, info: StreamInfo, *, false_stamps: bool) -> None:
        self._device, self._rate_hz = device, info.sample_rate_hz
        self._false_stamps = false_stamps
        self._transfer = transfer = max(1, device.open_stream(info.antennas))
        size = transfer * math.ceil(BLOCK_S * self._rate_hz / transfer)
        self._buffer = np.empty((info.antennas, size), np.complex64)
        self._first = self._filled = self._unusable = 0
        """The buffer's first index, its samples so far, and the samples set aside before it."""
        self._fresh_from = SETTLE_S * self._rate_hz
        self._previous: StreamRead | None = None
        self._overflowed = self._waited = self._times_out = False
        self._backlog = Backlog(self._rate_hz)
        # A USRP refuses to start several receivers "now", which would not align them.
        device.start(_START_DELAY_S if info.antennas > 1 and device.has_clock else None)

    def read(self, timeout_s: float) -> IQBlock | None:
        """Modules give as little as one packet at a time, so a block takes several reads."""
        deadline = time.monotonic() + timeout_s
        while True:
            if self._filled == self._buffer.shape[1] and (block := self._cut(self._filled, 0)):
                return block  # One piece filled it, just after a gap.
            piece = self._next_piece(timeout_s)
            if piece.result in (OVERFLOW, CORRUPTION):
                self._overflowed = True
                if self._unstamped:
                    self._drain()
            elif piece.result > 0 and (block := self._add(piece)):
                return block
            if piece.result == TIMEOUT or time.monotonic() > deadline:
                return None

    def pass_over_queued(self) -> None:
        """Set aside what the radio has taken so far, with the transfer that it is filling."""
        taken = self._first + self._filled + self._backlog.owed
        hidden = _HIDDEN_TRANSFERS if self._unstamped and not self._times_out else 0
        self._fresh_from = max(self._fresh_from, taken + (1 + hidden) * self._transfer)

    @property
    def _unstamped(self) -> bool:
        return self._previous is not None and self._previous.time_ns is None

    def _next_piece(self, timeout_s: float) -> StreamRead:
        """With no stamps, first ask without waiting, to learn whether the queue is empty."""
        space = self._buffer[:, self._filled :]
        if self._unstamped:
            asked_s = time.monotonic()
            piece = self._device.read(space, 0)
            if piece.result == TIMEOUT:
                self._waited = self._times_out = True
                piece = self._device.read(space, timeout_s)
            elif not self._times_out:  # SoapyPlutoSDR waits whatever the timeout.
                self._waited = (time.monotonic() - asked_s) * self._rate_hz > self._transfer / 2
        else:
            piece = self._device.read(space, timeout_s)
        return piece._replace(time_ns=None) if self._false_stamps else piece

    def _drain(self) -> None:
        """Nothing says where the hole lies among the module's queued samples, so they go too."""
        scrap, deadline = np.empty_like(self._buffer), time.monotonic() + _DRAIN_S
        while self._device.read(scrap, 0).result not in (TIMEOUT, 0):
            if time.monotonic() > deadline:
                break

    def _add(self, piece: StreamRead) -> IQBlock | None:
        start, self._filled = self._filled, self._filled + piece.result
        if gap := self._gap_before(piece):
            return self._cut(start, gap)
        return self._cut(self._filled, 0) if self._filled == self._buffer.shape[1] else None

    def _gap_before(self, piece: StreamRead) -> int:
        previous, self._previous = self._previous, piece
        overflowed, self._overflowed = self._overflowed, False
        if previous is None:
            self._backlog = Backlog(self._rate_hz)
            return 0
        vanished = self._write_off()
        owed = self._backlog.update(piece.result)
        gap = max(1, owed) if overflowed else 0
        if piece.time_ns is not None and previous.time_ns is not None:
            # Stamps may show a loss that no code reports. They may also stand still, or be reset.
            step = round((piece.time_ns - previous.time_ns) * self._rate_hz / 1e9)
            if 0 < step - previous.result <= owed + _STAMP_SLACK_S * self._rate_hz:
                gap = step - previous.result
        self._backlog.update(gap)
        return gap + vanished

    def _write_off(self) -> int:
        """Less than a block may be no more than the transfer that is being filled."""
        waited, self._waited = self._waited, False
        if not waited:
            return 0
        lost = self._backlog.write_off_standing(self._buffer.shape[1], _STANDING_S)
        if self._first < self._fresh_from:  # Should they be on their way after all, they are stale.
            self._fresh_from += lost
        return lost

    def _cut(self, count: int, gap: int) -> IQBlock | None:
        """Give up the first ``count`` samples. The rest begin a new buffer, ``gap`` later."""
        old, first = self._buffer, self._first
        self._buffer, self._first = np.empty_like(old), first + count + gap
        self._filled -= count
        self._buffer[:, : self._filled] = old[:, count : count + self._filled]
        if first < self._fresh_from:
            self._unusable += count + gap
            return None
        if not count:
            return None
        unusable, self._unusable = self._unusable, 0
        return IQBlock(np.ascontiguousarray(old[:, :count]), first, unusable)
