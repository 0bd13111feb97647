"""The read loop: a source as a run of blocks."""

import logging
import math
import threading
import time
from collections.abc import Iterator
from dataclasses import replace

from sensord.errors import EndOfStream, SourceError
from sensord.frames import IQBlock
from sensord.interfaces import Source

log = logging.getLogger(__name__)

_READ_TIMEOUT_S = 0.2
_SILENCE_S = 5.0


def read_blocks(
    source: Source, stop: threading.Event | None = None, silence_s: float = math.inf
) -> Iterator[IQBlock]:
    """Every block, until the stream ends or ``stop`` is set. The caller closes the source.

    Raises SourceError if no block comes for ``silence_s``.
    """
    heard_s = time.monotonic()
    while not (stop and stop.is_set()):
        try:
            block = source.read(_READ_TIMEOUT_S)
        except EndOfStream:
            return
        if block is not None:
            yield block
            heard_s = time.monotonic()
        elif time.monotonic() - heard_s > silence_s:
            raise SourceError(f"the radio has sent nothing for {silence_s:g} s: check its link")


def listen(source: Source, total: int | None, stop: threading.Event) -> Iterator[IQBlock]:
    """With no reconnection, until ``total`` samples have come, gaps aside."""
    note = ""
    for block in read_blocks(source, stop, _SILENCE_S):
        if block.note and block.note != note:
            log.info("waiting: %s", block.note)
        note = block.note
        if total is not None:
            block = replace(block, samples=block.samples[:, :total])
            total -= block.samples.shape[1]
        yield block
        if total == 0:
            return
