"""Tells a recording that is already on record from another one with the same date.

A fingerprint is a list of digests, each of the stream from its start up to some sample. Two
streams are one recording if they agree at the last sample for which both have a digest. So one that
was stored only in part is known again too.
"""

import hashlib
import uuid
from typing import NamedTuple

import numpy as np

from sensord.frames import IQBlock, StreamInfo

_STRIDE = 31
"""Every so many samples are read. A transmission that can be detected is longer."""
_FIRST_SAMPLES = 1024
_GROWTH = 16
"""Each digest covers one part in so many more than the last, so a stream has only hundreds."""
_DIGEST = np.dtype([("samples", "<i8"), ("digest", "V8")])


class Fingerprint(NamedTuple):
    stream: str
    """Names this one reading of the recording, which may take several runs."""
    origin_ns: int
    """The time of the stream's first sample."""
    digests: bytes

    @property
    def head(self) -> bytes:
        """The first digest, by which others are looked up."""
        return self.digests[: _DIGEST.itemsize]

    def matches(self, other: "Fingerprint") -> bool:
        own, others = (dict(np.frombuffer(f.digests, _DIGEST).tolist()) for f in (self, other))
        last = max(own.keys() & others.keys(), default=None)
        return last is not None and own[last] == others[last]


class Digester:
    """The result does not depend on the sizes of the blocks. A stated time is part of it."""

    def __init__(self, info: StreamInfo) -> None:
        stream = [info.antennas, info.sample_rate_hz, info.center_hz]
        stated = np.array(stream, "<f8").tobytes() + str(info.start_time_ns).encode()
        self._hash = hashlib.blake2b(stated, digest_size=8)
        self._digests = b""
        self._count, self._next = 0, _FIRST_SAMPLES
        self.stream, self.first_sample = uuid.uuid4().hex, 0

    def push(self, block: IQBlock) -> None:
        samples = block.samples
        if not self._count:
            self.first_sample = block.first_sample
        while samples.size:
            part, samples = np.hsplit(samples, [self._next - self._count])
            self._hash.update(part.T[-self._count % _STRIDE :: _STRIDE].tobytes())
            self._count += part.shape[1]
            if self._count == self._next:
                self._digests += self._digest()
                self._next += max(self._next // _GROWTH, _FIRST_SAMPLES)

    def digests(self) -> bytes:
        """The last is of all the samples so far."""
        return self._digests + self._digest() if self._count else b""

    def _digest(self) -> bytes:
        return self._count.to_bytes(8, "little") + self._hash.digest()
