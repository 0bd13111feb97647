import threading

import numpy as np

from sensord.frames import IQBlock, StreamInfo
from sensord.sources.connection import Arrival
from sensord.sources.feed import Feed, Patience
from tests.support.memory import resident_mb

BLOCKS, BLOCK = 2500, 8192


class Flood:
    """160 MB at once. Small things that outlive the blocks lie between them in the heap."""

    info = StreamInfo(1, 1e6, simulated=True)

    def __init__(self):
        self.kept, self.sent = [], threading.Event()

    def read(self, timeout_s):
        if len(self.kept) == BLOCKS:
            self.sent.set()
            return threading.Event().wait(timeout_s) or None
        self.kept.append(bytes(2000))
        return IQBlock(np.ones((1, BLOCK), np.complex64), len(self.kept) * BLOCK)

    def close(self):
        pass


def test_a_backlog_gives_its_memory_back(monkeypatch):
    monkeypatch.setattr("sensord.sources.feed._TRIM_S", 0)
    flood, before_mb = Flood(), resident_mb()
    feed = Feed(lambda: flood, Patience(silence_s=600))
    assert [feed.next(60), feed.next(60)] == [None, flood.info]
    assert isinstance(feed.next(60), Arrival)
    assert flood.sent.wait(60)
    while isinstance(feed.next(0), Arrival):
        pass
    assert resident_mb() - before_mb < 60
    feed.close()
