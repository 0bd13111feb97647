"""The tables of a configuration, each of which checks its own values."""

import re
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from sensord.config.array import ArrayConfig
from sensord.config.clips import ClipsConfig
from sensord.config.mqtt import MqttConfig
from sensord.config.plans import ChannelSpec, plan_channels
from sensord.config.scan import ScanConfig, fill_empty_steps, plan_recorded
from sensord.errors import InputError
from sensord.frames import MAX_OVERLAP, MAX_WINDOW, MIN_WINDOW, Channel, StreamInfo
from sensord.interfaces import Detector, DriverSettings, Retuning, Source, Tunable
from sensord.messages import DEFAULT_ENDPOINT
from sensord.plugins import DEFAULT_DETECTOR, load_detector, load_driver
from sensord.scan.tuning.hopper import Hopper, Whereabouts, cannot_tune
from sensord.scan.tuning.steps import ScanPlan
from sensord.scan.tuning.stream import ScanInfo

MIN_FALSE_ALARM = 1e-9
PMT_ENDPOINT = "tcp://127.0.0.1:5557"


def split_address(address: str, setting: str, example: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:\[([\w:.%]+)\]|([\w.*-]+)):(\d{1,5})", address, re.ASCII)
    if not match or not 0 < int(match[3]) < 65536:
        raise ValueError(f"{setting} needs a host and a port from 1 to 65535, like {example}")
    return match[1] or match[2], int(match[3])


def _check_endpoint(bind: str, example: str) -> None:
    scheme, _, address = bind.partition("://")
    if scheme == "tcp":
        split_address(address, f'bind = "{bind}"', example)
    elif scheme != "ipc" or not address:
        raise ValueError(f'bind = "{bind}" must be like {example} or ipc://PATH')


class _Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class DetectorConfig(_Table, frozen=True):
    name: str = DEFAULT_DETECTOR
    false_alarm: float = 1e-3
    window: int = 1024
    hop: int | None = None
    average: int = 1
    model: Path | None = None
    calibration: Path | None = None
    min_snr_db: float | None = None
    min_level_dbfs: float | None = None
    min_level_dbm: float | None = None
    ignore: tuple[tuple[float, float], ...] = ()

    def __post_init__(self) -> None:
        if not 0 < self.false_alarm < 0.5:
            raise ValueError(
                f"false_alarm = {self.false_alarm:g} must be a share above 0 and below 0.5, "
                "such as 0.001 for 0.1%"
            )
        if self.false_alarm < MIN_FALSE_ALARM:
            raise ValueError(
                f"false_alarm = {self.false_alarm:g} must be {MIN_FALSE_ALARM:g} or more: a "
                "threshold for less would hide even strong signals"
            )
        if not MIN_WINDOW <= self.window <= MAX_WINDOW:
            raise ValueError(f"window = {self.window} must be from {MIN_WINDOW} to {MAX_WINDOW}")
        least = -(-self.window // MAX_OVERLAP)
        if self.hop is not None and not least <= self.hop <= self.window:
            raise ValueError(f"hop = {self.hop} must be from {least} to the window, {self.window}")
        if self.average < 1:
            raise ValueError(f"average = {self.average} must be 1 or more")
        if self.min_snr_db is not None and not -100 <= self.min_snr_db <= 100:
            raise ValueError(f"min_snr_db = {self.min_snr_db:g} must be from -100 to 100 dB")
        if self.min_level_dbfs is not None and not -200 <= self.min_level_dbfs <= 0:
            raise ValueError(
                f"min_level_dbfs = {self.min_level_dbfs:g} must be from -200 to 0 dBFS, such as -60"
            )
        if self.min_level_dbm is not None and not -300 <= self.min_level_dbm <= 100:
            raise ValueError(f"min_level_dbm = {self.min_level_dbm:g} must be from -300 to 100 dBm")
        if self.min_level_dbm is not None and self.min_level_dbfs is not None:
            raise ValueError("give the least level in dBFS or in dBm, not both")
        for low, high in self.ignore:
            if low > high:
                raise ValueError(f"ignore has [{low:.10g}, {high:.10g}]: put the lower edge first")

    def load(self) -> Detector:
        return load_detector(self.name, self.false_alarm, average=self.average, model=self.model)

    def for_history(self) -> dict[str, Any]:
        """The settings, under the names that a report lists them by."""
        settings = msgspec.structs.asdict(self)
        settings["detector"] = settings.pop("name")
        return settings


class SignalsConfig(_Table, frozen=True):
    max_per_s: Annotated[float, Meta(ge=1, le=10_000)] = 100


class SiteConfig(_Table, frozen=True):
    description: str = ""
    latitude: Annotated[float, Meta(ge=-90, le=90)] | None = None
    longitude: Annotated[float, Meta(ge=-180, le=180)] | None = None
    full_scale_dbm: float | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[^\x00-\x1f\x7f-\x9f]{0,500}", self.description):
            raise ValueError("description must be one line of at most 500 printable characters")
        if (self.latitude is None) != (self.longitude is None):
            raise ValueError("give both latitude and longitude, in degrees north and east")
        if self.full_scale_dbm is not None and not -200 <= self.full_scale_dbm <= 100:
            raise ValueError(
                f"full_scale_dbm = {self.full_scale_dbm:g} must be from -200 to 100 dBm"
            )


class ZmqConfig(_Table, frozen=True):
    bind: str = DEFAULT_ENDPOINT
    secret_key: Path | None = None
    allowed_keys: tuple[Path, ...] = ()

    def __post_init__(self) -> None:
        _check_endpoint(self.bind, DEFAULT_ENDPOINT)
        if bool(self.secret_key) != bool(self.allowed_keys):
            raise ValueError("set both secret_key and allowed_keys; `sensord keys` makes the files")


class PmtConfig(_Table, frozen=True):
    bind: str = PMT_ENDPOINT

    def __post_init__(self) -> None:
        _check_endpoint(self.bind, PMT_ENDPOINT)


class HttpConfig(_Table, frozen=True):
    listen: str = "127.0.0.1:9556"
    hosts: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _ = self.address
        for host in self.hosts:
            if not re.fullmatch(r"([\w-]+\.)*[\w-]+\.?", host, re.ASCII):
                raise ValueError(
                    f"hosts has {host[:80]!r}: give each name alone and in ASCII, like "
                    '"roof.example", with no scheme, port or wildcard'
                )

    @property
    def address(self) -> tuple[str, int]:
        return split_address(self.listen, f'listen = "{self.listen}"', "127.0.0.1:9556")


class HistoryConfig(_Table, frozen=True):
    enabled: bool = True
    path: Path | None = None
    retention_days: Annotated[float, Meta(gt=0, le=36500)] = 400
    max_size_mb: Annotated[float, Meta(ge=1, le=1e7)] | None = None
    resolution_s: int = 60

    def __post_init__(self) -> None:
        if self.resolution_s < 1 or 60 % self.resolution_s:
            raise ValueError(f"resolution_s = {self.resolution_s} must divide 60, like 1, 10 or 60")


class Tables(_Table, frozen=True):
    """A whole file, before its ``[source]`` is checked by the driver that it names."""

    name: str = msgspec.field(default_factory=socket.gethostname)
    source: dict[str, Any] = msgspec.field(default_factory=lambda: {"driver": "sim"})
    detector: DetectorConfig = DetectorConfig()
    channels: tuple[ChannelSpec, ...] = ()
    zmq: ZmqConfig = ZmqConfig()
    http: HttpConfig = HttpConfig()
    history: HistoryConfig = HistoryConfig()
    mqtt: MqttConfig | None = None
    pmt: PmtConfig | None = None
    signals: SignalsConfig | None = None
    site: SiteConfig = SiteConfig()
    scan: ScanConfig | None = None
    array: ArrayConfig | None = None
    clips: ClipsConfig | None = None

    def __post_init__(self) -> None:
        if self.pmt and self.pmt.bind == self.zmq.bind:
            raise ValueError(f"pmt.bind and zmq.bind are both {self.pmt.bind}: give each its own")
        if not (self.name.strip() and re.fullmatch(r"[^\x00-\x1f\x7f-\x9f]{1,100}", self.name)):
            raise ValueError(f"name = {self.name[:100]!r} must be 1 to 100 printable characters")


@dataclass(frozen=True)
class Config:
    name: str
    driver: str
    source: DriverSettings
    detector: DetectorConfig = field(default_factory=DetectorConfig)
    channels: tuple[ChannelSpec, ...] = ()
    zmq: ZmqConfig = field(default_factory=ZmqConfig)
    http: HttpConfig = field(default_factory=HttpConfig)
    history: HistoryConfig = field(default_factory=HistoryConfig)
    mqtt: MqttConfig | None = None
    pmt: PmtConfig | None = None
    signals: SignalsConfig | None = None
    site: SiteConfig = field(default_factory=SiteConfig)
    scan: ScanConfig | None = None
    array: ArrayConfig | None = None
    clips: ClipsConfig | None = None
    name_as_written: str = field(default="", compare=False, repr=False)
    """Release 0.1.0 named the default history file after this."""

    def __post_init__(self) -> None:
        least_dbm, full_scale_dbm = self.detector.min_level_dbm, self.site.full_scale_dbm
        if least_dbm is None:
            return
        if full_scale_dbm is None:
            raise InputError(
                f"a least level of {least_dbm:g} dBm needs full_scale_dbm under [site]: "
                "set that, or give the level in dBFS"
            )
        if least_dbm > full_scale_dbm:
            raise InputError(
                f"a least level of {least_dbm:g} dBm is over the full scale, {full_scale_dbm:g} "
                "dBm, so nothing would be found: lower it"
            )

    @property
    def signals_lead(self) -> bool:
        """With no plan, the one channel is the whole band, whose events say little beside them."""
        return self.signals is not None and not self.channels

    def phase_repeats(self, info: StreamInfo) -> bool:
        """Whether those between the inputs do. The radio's name also comes with its recordings."""
        if self.array and self.array.phase_repeats is not None:
            return self.array.phase_repeats
        return not re.search("AD936|Pluto|Soapy", info.hardware, re.IGNORECASE)

    def check_clipped_channels(self, channels: Sequence[Channel]) -> None:
        names = {channel.name for channel in channels}
        for name in self.clips.channel_names if self.clips else ():
            if name not in names:
                raise InputError(
                    f"clips.channels has {name!r}, and no channel has that name: "
                    f"give names such as {channels[0].name!r}"
                )

    def clips_in_force(self) -> ClipsConfig | None:
        """With ``of`` settled."""
        if (clips := self.clips) is None:
            return None
        if clips.of == "signals" and not self.signals:
            raise InputError('clips.of = "signals" needs signals: add [signals]')
        lead = self.signals_lead and not clips.channels
        return msgspec.structs.replace(clips, of=clips.of or ("signals" if lead else "both"))

    @property
    def min_level_dbfs(self) -> float | None:
        """The least level, in whichever unit it was given."""
        least_dbm, full_scale_dbm = self.detector.min_level_dbm, self.site.full_scale_dbm
        if least_dbm is None or full_scale_dbm is None:
            return self.detector.min_level_dbfs
        return least_dbm - full_scale_dbm

    def plan(self, info: StreamInfo) -> tuple[Channel, ...]:
        """The channels on this stream. Raises InputError if they do not fit it."""
        if isinstance(info, ScanInfo):
            raise InputError(
                "this takes one tuning, and the stream is a scan: remove [scan], or for a "
                "recording give --center"
            )
        window, hop = self.detector.window, self.detector.hop
        objection = self._objection if info.live else lambda center_hz, sample_rate_hz: ""
        return plan_channels(info, self.channels, window=window, hop=hop, objection=objection)

    def _objection(self, center_hz: float, sample_rate_hz: float) -> str:
        """What the driver's own settings have against this tuning."""
        settings = msgspec.structs.asdict(self.source)
        tuning = {"center_hz": center_hz, "sample_rate_hz": sample_rate_hz}
        try:
            type(self.source)(**{key: tuning.get(key, value) for key, value in settings.items()})
        except ValueError as error:
            return str(error)
        return ""

    def scan_plan(self, info: StreamInfo) -> ScanPlan:
        """For a radio or a recording. The tunings of a recording hold, whoever chose them."""
        table, window, hop = self.scan, self.detector.window, self.detector.hop
        if self.detector.calibration:
            raise InputError(
                "a calibration holds for one tuning, and a scan learns its own background: "
                "leave the calibration out"
            )
        if table and info.modified_ns is None:
            return table.plan(info, self._retuning, self.channels, window, hop)
        if not isinstance(info, ScanInfo):
            raise InputError("the recording has one tuning, so it cannot be scanned")
        with suppress(InputError):  # the table may be for another radio than the recording's
            plan = table.plan(info, self._retuning, self.channels, window, hop) if table else None
            if plan and set(info.tunings) <= set(plan.tunings):
                return plan
        plan = plan_recorded(info, info.tunings, self.channels, window, hop)
        return fill_empty_steps(plan, window, hop) if self.signals else plan

    @property
    def _retuning(self) -> Retuning:
        return load_driver(self.driver).retuning(self.source)

    @property
    def radio(self) -> object:
        """All that decides what the radio does. If it changes, the source is opened again."""
        window = self.detector.window, self.detector.hop
        return self.source, self.scan and (self.scan, self.channels, window)

    def open_source(self) -> Source:
        return self.opener()()

    def opener(self, open_radio: Callable[[], Source] | None = None) -> Callable[[], Source]:
        """Each call opens the source anew, and a scan goes on from the step that it had reached."""
        open_radio = open_radio or partial(load_driver(self.driver).open, self.source)
        return (
            partial(self._scan, open_radio, self.scan, Whereabouts()) if self.scan else open_radio
        )

    def _scan(self, open_radio: Callable[[], Source], table: ScanConfig, at: Whereabouts) -> Source:
        radio = open_radio()
        if isinstance(radio.info, ScanInfo):
            return radio
        try:
            if not isinstance(radio, Tunable):
                raise cannot_tune(self.driver)
            return Hopper(radio, self.scan_plan(radio.info), table.settle(self._retuning), at)
        except InputError:
            radio.close()
            raise

    def describe_source(self) -> StreamInfo | None:
        """The stream that is asked for, if the driver can tell without opening a radio."""
        driver = load_driver(self.driver)
        info = driver.describe(self.source)
        if not self.scan or isinstance(info, ScanInfo):
            return info
        if isinstance(driver.open, type) and not issubclass(driver.open, Tunable):
            raise cannot_tune(self.driver)
        return info and ScanInfo.over(info, self.scan_plan(info).tunings)
