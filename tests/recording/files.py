"""Building small recordings, and reading them back."""

import struct

import numpy as np

from sensord.recording import Reader, open_recording

FORMAT = struct.pack("<HHIIHH", 1, 2, 48000, 192_000, 4, 16)
NOON_NS = 1_772_452_800 * 10**9
"""2026-03-02 12:00 UTC."""


def samples(path, block_samples=None, **settings):
    blocks = Reader(open_recording(path, **settings), block_samples)
    return np.hstack([block.samples for block in blocks])


def noise(count):
    """As 16-bit bytes, and as the row of samples that those stand for."""
    levels = np.random.default_rng(count).integers(-32768, 32768, (count, 2), dtype="<i2")
    return levels.tobytes(), (levels / 32768 @ [1, 1j])[None]


def chunk(name, body, size=None):
    return (
        name + struct.pack("<I", len(body) if size is None else size) + body + bytes(len(body) % 2)
    )


def riff(*chunks, kind=b"RIFF"):
    return chunk(kind, b"WAVE" + b"".join(chunks))
