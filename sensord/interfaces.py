"""What a driver, a detector, an analyser and an output must provide."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, Literal, Protocol, TypeVar, runtime_checkable

import msgspec

from sensord.frames import Findings, Floats, IQBlock, StreamInfo, Tuning, WhitenedFrames
from sensord.messages import Status

EVENT_FALSE_ALARM = 2e-7


class Source(Protocol):
    """An open radio or recording. One thread reads and closes it."""

    info: StreamInfo

    def read(self, timeout_s: float) -> IQBlock | None:
        """Return the next block, or None on timeout. Raise EndOfStream or SourceError."""

    def close(self) -> None:
        """Release the device. Safe to call twice, and after an error."""


@runtime_checkable
class Tunable(Protocol):
    """A source that can scan. The thread that reads it also tunes it."""

    def tune(self, tuning: Tuning) -> None:
        """Go to this centre and gain. The sample rate is always the source's own.

        No sample that `read` gives afterwards may have been taken before the radio was told. The
        index goes on counting time. Raise TuneError, here or from `read`, if the radio did not get
        there but still works.
        """


@dataclass(frozen=True)
class Retuning:
    """A radio's timing in a scan. ``[scan]`` may set the last two."""

    tune_s: float = 0.02
    """About how much of the stream `Tunable.tune` gives up. It serves only for estimates."""
    settle_s: float = 0.05
    """So much more is passed over, for whatever the driver cannot confirm."""
    dwell_s: float = 0.6


class DriverSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Base of a driver's ``[source]`` table, less its ``driver`` key.

    Fields whose names end in ``_hz`` also accept text such as ``"433.92M"``. Raise ValueError
    from ``__post_init__`` to refuse a combination of values.
    """


SettingsT = TypeVar("SettingsT", bound=DriverSettings)


@dataclass(frozen=True)
class Driver(Generic[SettingsT]):
    """What an entry point in the group ``sensord.drivers`` names."""

    settings: type[SettingsT]
    open: Callable[[SettingsT], Source]
    """Raises SourceError if trying again may help, InputError if the settings must change."""
    describe: Callable[[SettingsT], StreamInfo | None] = lambda settings: None
    """The stream that the settings ask for, if it can be told without opening a radio."""
    retuning: Callable[[SettingsT], Retuning] = lambda settings: Retuning()
    scan_defaults: Callable[[float, float], Mapping[str, Any]] | None = None
    """Keys of ``[source]`` for a scan between two frequencies. By default, ``center_hz``."""
    compile: Callable[[SettingsT], object] = lambda settings: None
    """Calls the kernels that `Source.read` will, without a radio, before the daemon is ready."""


class Scorer(Protocol):
    """A detector at work on the non-overlapping windows of some channels."""

    def score(self, frames: WhitenedFrames) -> Floats:
        """Return ``(frame, channel)`` scores, higher for a signal.

        Where ``fit["antennas"]`` is 0 the inputs mean nothing: the score is ignored, and any
        memory of that channel starts afresh.
        """

    def threshold(self, false_alarm: float, antennas: int) -> float:
        """The score that at most this share of idle windows exceed, with so many live antennas."""

    def event_threshold(self, antennas: int) -> float:
        """The score that may start an event: noise alone all but never reaches it."""
        return self.threshold(EVENT_FALSE_ALARM, antennas)

    def reset(self) -> None:
        """Forget the windows so far."""


@runtime_checkable
class Detector(Protocol):
    """A way of deciding, and the false-alarm rate that the user chose."""

    @property
    def name(self) -> str: ...

    @property
    def false_alarm(self) -> float: ...

    def start(self, channels: int, antennas: int, window: int) -> Scorer:
        """Raises InputError if the detector does not hold for these settings."""


@dataclass(frozen=True)
class DetectorPlugin:
    """What an entry point in the group ``sensord.detectors`` names."""

    create: Callable[..., Detector]
    """Called with ``false_alarm`` and with each of ``settings``, all by keyword."""
    settings: tuple[Literal["average", "model"], ...] = ()
    """The further keys of ``[detector]`` that it takes. A user who sets another is told so."""


class Analyser(Protocol):
    """Turns the blocks of one tuning into findings, which do not depend on how they are cut."""

    def push(self, block: IQBlock) -> Findings:
        """Take the next block. Nothing of it is read after the call."""

    def pause(self) -> Findings:
        """The stream has ended or broken off: settle what is open, and keep what was learnt."""


class Sink:
    """An output. A subclass overrides the methods that it has a use for.

    In the daemon they run on the processing thread, where they must never wait and never raise.
    """

    @property
    def behind(self) -> bool:
        """While this is True, the daemon takes no block from a source that can wait."""
        return False

    def configure(self, settings: Mapping[str, object]) -> None:
        """The settings were reloaded. They hold from the next `begin`."""

    def begin(self, info: StreamInfo) -> None:
        """A source has opened. Sample indices keep rising from one source to the next."""

    def samples(self, block: IQBlock) -> None:
        """Take a block, before the findings that it settles."""

    def write(self, findings: Findings) -> None:
        """Take findings, which are shared with the other sinks."""

    def status(self, status: Status) -> None:
        """Take the daemon's status: each second, and whenever its health changes."""

    def close(self) -> None:
        """Nothing more will come."""
