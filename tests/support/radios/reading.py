"""Opening a driver on its stand-in, and checking what comes out."""

import time
from contextlib import closing

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sensord.config.tables import read_table
from sensord.plugins import load_driver

DEADLINE_S = 30


def settings_for(driver, **table):
    return read_table(table, load_driver(driver).settings, "source")


def opened(radio, **changes):
    settings = settings_for(radio.driver, **radio.settings | changes)
    return closing(load_driver(radio.driver).open(settings))


def read_until(source, done):
    """Return the blocks, empty ones too, up to the first for which ``done`` is true."""
    blocks, deadline = [], time.monotonic() + DEADLINE_S
    while not (blocks and done(blocks[-1])):
        assert time.monotonic() < deadline, "the driver never gave the block that was awaited"
        if block := source.read(0.05):
            blocks.append(block)
    return blocks


def take(source, count):
    """Return the next ``count`` blocks that hold samples."""
    return [read_until(source, lambda block: block.samples.size)[-1] for _ in range(count)]


def assert_heard(radio, blocks):
    """Each block has the air's samples at its index: scale, antenna order, I and Q, and tuning."""
    assert blocks
    for block in blocks:
        antennas, count = block.samples.shape
        sent = radio.air.hear(antennas, radio.origin + block.first_sample, count)
        np.testing.assert_allclose(block.samples, sent, rtol=0, atol=0.71 * radio.step + 1e-6)


def find_origin(radio, block, reach):
    """How far from its index the block lies in the air, after a gap that a clock measured."""
    nearby = radio.air.hear(len(block.samples), block.first_sample - reach, 2 * reach)[0]
    misfit = np.abs(sliding_window_view(nearby, 16) - block.samples[0, :16]).max(axis=1)
    return int(misfit.argmin()) - reach
