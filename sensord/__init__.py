"""Real-time spectrum occupancy from multichannel IQ.

`detect` analyses an array or a recording, and a `Sensor` a stream. They are imported on first
use, so that a subscriber or a command does not wait for Numba to load.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sensord.detection import detect
    from sensord.errors import InputError
    from sensord.frames import State
    from sensord.result import Result
    from sensord.sensor import Sensor

__all__ = ["InputError", "Result", "Sensor", "State", "detect"]

_MODULES = {
    "InputError": "errors",
    "Result": "result",
    "Sensor": "sensor",
    "State": "frames",
    "detect": "detection",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'sensord' has no attribute {name!r}")
    return getattr(import_module(f"sensord.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
