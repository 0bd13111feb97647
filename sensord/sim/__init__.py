"""A simulated antenna array and receiver that knows its own truth.

>>> scene = Scene(antennas=5, emitters=(Emitter(snr_db=-10, traffic=Traffic()),))
>>> samples = Simulator(scene).read(100_000)
>>> bursts = scene.bursts(100_000)
"""

from sensord.sim.emitters import Burst, Emitter, Traffic, coverage
from sensord.sim.impairments import RECEIVERS, TEST_RECEIVER, NoiseStep, Receiver, Spur
from sensord.sim.scene import Air, Scene, Simulator
from sensord.sim.shaping import Hump

__all__ = [
    "RECEIVERS",
    "TEST_RECEIVER",
    "Air",
    "Burst",
    "Emitter",
    "Hump",
    "NoiseStep",
    "Receiver",
    "Scene",
    "Simulator",
    "Spur",
    "Traffic",
    "coverage",
]
