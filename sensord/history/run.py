"""A run, and the settings that are kept with it."""

import hashlib
import json
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Literal

import msgspec

from sensord.config.settings import Config
from sensord.frames import StreamInfo
from sensord.scan.tuning.stream import ScanInfo
from sensord.sources.clock import origin_by_file

SECOND_NS = 1_000_000_000

Kind = Literal["radio", "recording", "simulated"]


def settings_of(config: Config) -> dict[str, object]:
    """What a run keeps of a configuration, under the names that a report lists them by."""
    site = msgspec.structs.asdict(config.site)
    site["site"] = site.pop("description") or None
    return {
        **config.detector.for_history(),
        **({"signals": True, **msgspec.structs.asdict(config.signals)} if config.signals else {}),
        **{key: value for key, value in site.items() if value is not None},
        **(config.scan.for_history() if config.scan else {}),
        **(config.array.for_history() if config.array else {}),
        **({"clips": str(config.clips.folder.absolute())} if config.clips else {}),
        "plan": config.channels,
    }


def on_record(settings: Mapping[str, object]) -> dict[str, object]:
    """Settings as they are kept: with the version, and a digest of each file that they name."""
    digests = {
        f"{key}_sha256": hashlib.sha256(value.read_bytes()).hexdigest()[:16]
        for key, value in settings.items()
        if isinstance(value, Path) and value.is_file()
    }
    return {**settings, **digests, "sensord": version("sensord")}


@dataclass(frozen=True, eq=False)
class Run:
    """A stretch of listening with one set of settings and an unbroken clock."""

    sensor: str
    kind: Kind
    info: StreamInfo
    settings: str
    resolution_s: int
    seeks_signals: bool = False
    plan: object = None
    """Only compared, so that a new plan starts a new run. Its channels are stored as they come."""
    replayed: bool = False
    """It reads a file or a pipe, whose samples may be on record. They may be simulated ones."""
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def describe(
        cls,
        sensor: str,
        driver: str,
        info: StreamInfo,
        settings: Mapping[str, object],
        resolution_s: int,
    ) -> "Run":
        kind: Kind = "simulated" if info.simulated else "recording" if driver == "file" else "radio"
        source = {"driver": driver, "hardware": info.hardware, "antennas": info.antennas}
        in_force = {**source, "gain_db": info.gain_db, **settings}
        plan = in_force.pop("plan", None)
        if isinstance(info, ScanInfo):
            in_force["tunings"] = len(info.tunings)
        if origin_by_file(info) is not None:
            in_force["time_from"] = "file modification time"
        text = json.dumps(in_force, default=str)
        seeks_signals = bool(settings.get("signals"))
        return cls(sensor, kind, info, text, resolution_s, seeks_signals, plan, driver == "file")

    def slot_s(self, time_ns: int) -> int:
        """The start of the slot that this time lies in."""
        return time_ns // SECOND_NS // self.resolution_s * self.resolution_s
