"""One connection to a source: the thread that reads it, and the bounded queue that it fills."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from sensord.errors import EndOfStream
from sensord.frames import IQBlock, StreamInfo
from sensord.interfaces import Source
from sensord.scan.tuning.hopper import Hopper
from sensord.sources.reading import read_blocks

log = logging.getLogger(__name__)

MAX_BACKLOG_S = 1.0
SCAN_BEHIND_S, MAX_SCAN_BACKLOG_S = 0.3, 5.0
"""A scan is judged in spurts, and waits between visits once it is behind."""
MAX_BACKLOG_BYTES = 256 << 20
HANDOVER_S = 5.0


class Arrival(NamedTuple):
    block: IQBlock
    arrived_s: float
    """On the monotonic clock."""
    shed: int = 0
    """Samples just before this block that were read, then dropped for lack of time."""


class Connection:
    """Opens, reads and closes a source on a thread of its own, which may hang without harm.

    ``get`` gives the stream's info, then its blocks, and last the exception that ended it.
    """

    def __init__(
        self, open_source: Callable[[], Source], after: "Connection | None" = None
    ) -> None:
        self._changed = threading.Condition()
        self._blocks: deque[Arrival] = deque()
        self._bytes = 0
        self._backlog_s = MAX_BACKLOG_S
        self._news: StreamInfo | Exception | None = None
        self._asked, self._cancelled = False, threading.Event()
        arguments = [open_source, after.thread if after else None]
        self.thread: threading.Thread = threading.Thread(
            target=self._run, args=arguments, name="reader", daemon=True
        )
        self.thread.start()

    def get(self, timeout_s: float) -> StreamInfo | Arrival | Exception | None:
        with self._changed:
            if not self._blocks and self._news is None:
                self._asked = True
                self._changed.notify()
                self._changed.wait(timeout_s)
            if self._blocks:
                arrival = self._blocks.popleft()
                self._bytes -= arrival.block.samples.nbytes
                self._changed.notify()
                return arrival
            news, self._news, self._asked = self._news, None, False
            return news

    def cancel(self) -> None:
        """Stop as soon as the driver returns."""
        with self._changed:
            self._cancelled.set()
            self._blocks.clear()
            self._changed.notify()

    def _run(self, open_source: Callable[[], Source], previous: threading.Thread | None) -> None:
        if previous:
            previous.join(HANDOVER_S)  # Most radios serve one client: let the last one leave.
        source = None
        try:
            source = open_source()
            if isinstance(source, Hopper) and source.info.live:
                source.is_behind, self._backlog_s = self._is_behind, MAX_SCAN_BACKLOG_S
            self._announce(source.info)
            for block in read_blocks(source, self._cancelled):
                self._put(Arrival(block, time.monotonic()), source.info.live)
            raise EndOfStream
        except Exception as error:
            with self._changed:
                self._news = error
                self._changed.notify()
        try:
            if source is not None:
                source.close()
        except Exception:
            log.debug("the source did not close cleanly", exc_info=True)

    def _is_behind(self) -> bool:
        with self._changed:
            oldest_s = self._blocks[0].arrived_s if self._blocks else math.inf
        return time.monotonic() - oldest_s > SCAN_BEHIND_S

    def _announce(self, info: StreamInfo) -> None:
        """Hold off reading until the pipeline is built, so that the wait is not an overload."""
        with self._changed:
            self._news = info
            self._changed.notify()
            self._changed.wait_for(
                lambda: self._cancelled.is_set() or (self._asked and not self._news)
            )

    def _put(self, arrival: Arrival, live: bool) -> None:
        blocks = self._blocks
        with self._changed:
            if not live:
                self._changed.wait_for(lambda: len(blocks) < 2)
            elif blocks and (
                arrival.arrived_s - blocks[0].arrived_s > self._backlog_s
                or self._bytes > MAX_BACKLOG_BYTES
            ):
                # Shedding all at once leaves long unbroken runs. Shedding a block at a time
                # would put a gap in every window, and nothing would be classified.
                shed = sum(old.shed + old.block.samples.shape[1] for old in blocks)
                unusable = sum(new.block.unusable for new in (*blocks, arrival))
                block = replace(arrival.block, unusable=unusable)
                arrival = Arrival(block, arrival.arrived_s, shed)
                blocks.clear()
                self._bytes = 0
            blocks.append(arrival)
            self._bytes += arrival.block.samples.nbytes
            self._changed.notify()
