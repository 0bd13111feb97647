"""Drivers and detectors, ours and others', found through their entry points."""

from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, TypeVar

from sensord.errors import InputError
from sensord.interfaces import Detector, DetectorPlugin, Driver

DRIVERS = "sensord.drivers"
DETECTORS = "sensord.detectors"
DEFAULT_DETECTOR = "cm-lstm"

Plugin = TypeVar("Plugin")


def load_driver(name: str) -> Driver[Any]:
    return _load(DRIVERS, "driver", name, Driver)


def detector_names() -> list[str]:
    """All that are installed, the default first."""
    names = entry_points(group=DETECTORS).names
    return sorted(names, key=lambda name: (name != DEFAULT_DETECTOR, name))


def load_detector(
    name: str = DEFAULT_DETECTOR,
    false_alarm: float = 1e-3,
    *,
    average: int = 1,
    model: Path | None = None,
) -> Detector:
    """Raises InputError for an unknown name, a bad model, or a setting that does not apply."""
    plugin = detector_plugin(name)
    if model is not None and "model" not in plugin.settings:
        raise InputError(
            f"the detector {name} takes no model: remove it, or use {DEFAULT_DETECTOR}"
        )
    if average != 1 and "average" not in plugin.settings:
        raise InputError(
            f"average = {average} is for the classical detectors, and {name} takes none: "
            "remove it, or choose another detector"
        )
    settings = {"average": average, "model": model}
    return plugin.create(false_alarm=false_alarm, **{key: settings[key] for key in plugin.settings})


def detector_plugin(name: str) -> DetectorPlugin:
    return _load(DETECTORS, "detector", name, DetectorPlugin)


def _load(group: str, what: str, name: str, kind: type[Plugin]) -> Plugin:
    """Import the one that is asked for, so that a broken plug-in harms no other."""
    installed = entry_points(group=group)
    if name not in installed.names:
        known = ", ".join(sorted(installed.names))
        raise InputError(f"there is no {what} {name!r}: use one of {known}, or install its plug-in")
    entry = installed[name]
    try:
        plugin = entry.load()
    except Exception as error:
        raise InputError(
            f"{what} {name!r} ({entry.value}) cannot be loaded: {error}. Reinstall its package"
        ) from error
    if not isinstance(plugin, kind):
        raise InputError(
            f"{what} {name!r} ({entry.value}) must be a sensord.interfaces.{kind.__name__}"
        )
    return plugin
