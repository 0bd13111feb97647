"""The data that the stages hand to each other."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from typing import Literal, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

MAX_ANTENNAS = 40
MAX_CHANNELS = 512
MAX_SCAN_CHANNELS = 4096
"""Over all the tunings of a scan."""
MIN_WINDOW = 64
MAX_WINDOW = 1 << 20
MAX_OVERLAP = 16
"""The hop is at least the window divided by this, and at most the window."""

LAGS = 7
BANDS = 16
"""A window's spectrum is summed up by ``BANDS`` sub-band powers, taken from ``LAGS`` time lags."""

_SEAM, _SEAM_HZ = 0.1, 200.0
"""A centre may lie outside a band by this share of the signal's width, and this much more."""

Samples = NDArray[np.complex64]
Floats = NDArray[np.float32]
Reals = NDArray[np.float64]
Mask = NDArray[np.bool_]


class Sought(NamedTuple):
    """Where a tuning looks for signals: a band, less what lies wholly in a hole around DC."""

    low_hz: float
    high_hz: float
    hole_low_hz: float = 0.0
    hole_high_hz: float = 0.0

    def holds(self, center_hz: float, width_hz: float) -> bool:
        """Two bands that meet both hold what is on their seam, however its centre scatters."""
        margin_hz, half_hz = _SEAM * width_hz + _SEAM_HZ, width_hz / 2
        inside = (self.low_hz - margin_hz <= center_hz) & (center_hz <= self.high_hz + margin_hz)
        shows = (center_hz - half_hz <= self.hole_low_hz) | (
            self.hole_high_hz <= center_hz + half_hz
        )
        return inside & shows


@dataclass(frozen=True)
class Tuning:
    """What a radio is set to. What was learnt of the noise holds for one tuning."""

    center_hz: float
    sample_rate_hz: float
    gain_db: float | None = None

    @property
    def band_hz(self) -> tuple[float, float]:
        return self.center_hz - self.sample_rate_hz / 2, self.center_hz + self.sample_rate_hz / 2


@dataclass(frozen=True)
class StreamInfo:
    """What a source settled on, which may differ from what was asked."""

    antennas: int
    sample_rate_hz: float
    center_hz: float = 0.0
    live: bool = True
    """A live source cannot wait, so its samples are dropped when processing falls behind."""
    simulated: bool = False
    total_samples: int | None = None
    start_time_ns: int | None = None
    """UTC time of sample 0, where a recording states it."""
    gain_db: float | None = None
    hardware: str = ""
    modified_ns: int | None = field(default=None, compare=False)
    """When a recording's file was last written. Any other source has None."""
    piped: bool = False
    """It comes through a pipe: it can wait, like a recording, but is dated as it arrives."""

    @property
    def tuning(self) -> Tuning:
        return Tuning(self.center_hz, self.sample_rate_hz, self.gain_db)


@dataclass(frozen=True)
class IQBlock:
    """A run of IQ: C-contiguous ``(antenna, sample)``, full scale 1.0, owned by the receiver.

    A jump in ``first_sample`` is a gap. A block with no samples is a sign of life from a radio
    that has nothing usable to give, for the reason in ``note``.
    """

    samples: Samples
    first_sample: int
    unusable: int = 0
    """How much of the gap before this block the driver set aside on purpose; the rest was lost."""
    note: str = ""
    clipping: tuple[int, ...] = ()
    """Antennas that the radio itself says were overdriven, where the samples cannot show it."""

    @property
    def end_sample(self) -> int:
        return self.first_sample + int(self.samples.shape[1])


@dataclass(frozen=True)
class Channel:
    """A slice of spectrum. ``window`` and ``hop`` count the channel's own samples."""

    name: str
    center_hz: float
    bandwidth_hz: float
    window: int = 1024
    hop: int = 1024

    @property
    def window_s(self) -> float:
        return self.window / self.bandwidth_hz


@dataclass(frozen=True, eq=False)
class ChannelGroup:
    """The channels of one filter bank, which share their timing, in the order of the plan.

    A group equals only itself and is cheap to hash, so it is the key to whatever is kept by bank.
    """

    channels: tuple[Channel, ...]
    rows: NDArray[np.int64]
    """Each channel's index in the plan."""

    @classmethod
    def of(cls, channels: Sequence[Channel], plan: Sequence[Channel] = ()) -> "ChannelGroup":
        """With no ``plan``, these channels are all of it."""
        row = {channel: index for index, channel in enumerate(plan or channels)}
        return cls(tuple(channels), np.array([row[channel] for channel in channels], np.int64))


@dataclass(frozen=True)
class CovarianceFrames:
    """The second-order statistics of consecutive windows."""

    matrices: Samples
    """``(frame, channel, antenna, antenna)``: X Xᴴ / N, less the DC offset."""
    bands: Floats
    """``(frame, channel, BANDS)``: sub-band powers with a mean of 1, from the centre upwards."""


FIT = np.dtype(
    [
        ("antennas", np.int32),  # how many are live; 0 where the window cannot be judged
        ("rise", np.float32),  # natural log of the power over the noise floor
        ("power", np.float32),  # the rise in standard deviations of noise alone
        ("unsteadiness", np.float32),  # variance of the log power over Gaussian noise's, from 1
        ("floor_share", np.float32),  # of the variance of `power`, that is the floor's own error
        ("coherence_scale", np.float32),  # gives noise coherences a mean square of 1
        ("shape_unsteadiness", np.float32),  # as `unsteadiness`, for coherence and sub-bands
        ("shape_error", np.float32),  # variance of the learnt shape, relative to one window's
        ("band_power", np.float32),  # as `power`, for the level that several channels share
        ("shared", np.float32),  # how far the floor follows the other channels in this window
        ("jump", np.float32),  # 1 where the floor has jumped to that level
        ("assigned", np.float32),  # 1 while a signal has hidden the noise from the start
        ("noise", np.float32),  # its power at one live antenna; NaN if `antennas` is 0
        ("signal", np.float32),  # the window's power there, less that noise. Full scale is 1
    ]
)


@dataclass(frozen=True)
class WhitenedFrames:
    """Windows measured against the receiver's own noise: what every detector is given."""

    matrices: Samples
    """``(frame, channel, antenna, antenna)``, the identity for noise alone. Live antennas lead."""
    bands: Floats
    """``(frame, channel, BANDS)``: each sub-band's excess, in standard deviations."""
    fit: NDArray[np.void]
    """``(frame, channel)`` of ``FIT``."""


@dataclass(frozen=True)
class SteadyLine:
    """An unmodulated carrier that is on throughout a survey of the band."""

    center_hz: float
    level_dbfs: float
    snr_db: float
    """Over the noise of the whole band."""


class State(IntEnum):
    UNKNOWN = 0
    IDLE = 1
    OCCUPIED = 2


@dataclass(frozen=True)
class DecisionBatch:
    """Consecutive windows of channels that share their timing. Arrays are ``(frame, channel)``.

    ``start_sample`` and ``end_sample`` are ``(frame,)``, in input samples with the filter's delay
    taken out, end exclusive. A gap is one ``UNKNOWN`` frame that spans it.
    """

    group: ChannelGroup
    start_sample: NDArray[np.int64]
    end_sample: NDArray[np.int64]
    new_samples: NDArray[np.int64]
    """``(frame,)``: input samples that no earlier frame covered. Sum these to count time."""
    state: NDArray[np.uint8]
    score: Floats
    """The detector's statistic, higher for a signal; NaN where the state is unknown."""
    snr_db: Floats
    """Per antenna, within the channel; NaN unless the state is occupied."""
    certain: NDArray[np.bool_]
    """Over a second, higher threshold than that of ``false_alarm``: enough to start an event."""
    floor_dbfs: Floats
    """The noise power at one antenna, within the channel; NaN where it is unknown."""

    @property
    def channels(self) -> tuple[Channel, ...]:
        return self.group.channels

    @classmethod
    def unknown(cls, group: ChannelGroup, start_sample: int, end_sample: int) -> "DecisionBatch":
        """One ``UNKNOWN`` frame. If it spans no samples, it only withdraws the last state."""
        start, end = np.array([[start_sample], [end_sample]], np.int64)
        shape = 1, len(group.channels)
        state, certain = np.zeros(shape, np.uint8), np.zeros(shape, np.bool_)
        score, snr_db, floor_dbfs = np.full((3, *shape), np.nan, np.float32)
        return cls(group, start, end, end - start, state, score, snr_db, certain, floor_dbfs)


def join_batches(batches: Iterable[DecisionBatch]) -> list[DecisionBatch]:
    """One batch for each group, with all of its frames."""
    groups: dict[ChannelGroup, list[DecisionBatch]] = defaultdict(list)
    for batch in batches:
        groups[batch.group].append(batch)
    names = [array.name for array in fields(DecisionBatch) if array.name != "group"]
    return [
        DecisionBatch(group, *(np.concatenate([getattr(b, name) for b in parts]) for name in names))
        for group, parts in groups.items()
    ]


@dataclass(frozen=True, eq=False)
class Snapshots:
    """What an array heard of one transmission. A dead antenna has no finite, positive power."""

    total: NDArray[np.complex128]
    """``(antenna, antenna)``: the sum of x xᴴ over ``count`` samples, on any fixed scale."""
    count: float
    noise: NDArray[np.complex128]
    """The covariance of the noise, on any scale, as learnt from ``noise_count`` samples."""
    noise_count: float
    colour: float = 1.0
    """So many of either kind of sample are worth one that is independent."""

    @property
    def independent(self) -> tuple[NDArray[np.complex128], float, NDArray[np.complex128], float]:
        """The first four fields, with the counts of independent samples."""
        return self.total, self.count / self.colour, self.noise, self.noise_count / self.colour

    def __add__(self, later: "Snapshots") -> "Snapshots":
        return replace(later, total=self.total + later.total, count=self.count + later.count)

    def __sub__(self, earlier: "Snapshots") -> "Snapshots":
        return replace(self, total=self.total - earlier.total, count=self.count - earlier.count)


NoBearing = Literal["poor_fit", "weak", "too_few_antennas", "ambiguous", "uncalibrated"]


@dataclass(frozen=True)
class Bearing:
    """Clockwise from north, towards the transmitter. It has either ``deg`` or a ``reason``."""

    deg: float | None = None
    error_deg: float | None = None
    """The standard error."""
    reason: NoBearing | None = None
    candidates_deg: tuple[float, ...] = ()
    """If it is ambiguous, the bearings that fit, in rising order."""


Ending = Literal["idle", "unknown", "pause"]
"""What ended a transmission: idle windows, one that could not be judged, or the stream's break."""


@dataclass(frozen=True)
class Transmission:
    """One transmission, as far as it is known. It is reported at its start, and again at its end.

    The fields from ``end_sample`` on are set at the end.
    """

    id: str
    """The same in both reports, and unique within a stream."""
    tuning: Tuning
    center_hz: float
    bandwidth_hz: float
    start_sample: int
    channel: Channel | None = None
    """The planned channel that it was found in, which makes it an *event*. A *signal* has none,
    and its centre and width are measured: so far at its start, and over all of it at its end."""
    end_sample: int | None = None
    ended_by: Ending | None = None
    snr_db: float | None = None
    windows: int = 0
    """How many occupied windows it has."""
    covariance: NDArray[np.complex128] | None = field(default=None, compare=False, repr=False)
    """``(antenna, antenna)``: the sum of those windows' matrices, noise included, unwhitened."""
    level_dbfs: float | None = None
    """Its mean power at one antenna, with the noise taken out."""
    steady_line: bool = False
    """It is a signal with no modulation, as far as is known in this report."""
    away_share: float = 0.0
    """The part of its time that a scan spends at other steps: at its start, that of the plan."""
    snapshots: Snapshots | None = field(default=None, compare=False, repr=False)
    bearing: Bearing | None = None
    """With an array, these two are set at its end."""
    clip: str | None = None
    """The name of its SigMF pair, if it is being saved."""

    @property
    def kind(self) -> Literal["start", "end"]:
        return "start" if self.end_sample is None else "end"

    @property
    def cut_short(self) -> bool:
        """Whether it may have gone on unobserved."""
        return self.ended_by in ("unknown", "pause")

    @property
    def duration_s(self) -> float | None:
        if self.end_sample is None:
            return None
        return (self.end_sample - self.start_sample) / self.tuning.sample_rate_hz


@dataclass(frozen=True)
class FloorRise:
    """What was reported as traffic between these samples has proved to be the noise floor."""

    start_sample: int
    end_sample: int
    rise_db: float
    channels: tuple[Channel, ...] = ()
    """Their decisions of that time, and the events that those made, are void."""
    signal_ids: tuple[str, ...] = ()
    """So are these signals. Each one's end comes in the same findings."""


@dataclass(slots=True)
class Findings:
    """All that one block of IQ settled, which may lie before that block.

    The batches of one group come in time order, and so do the events of one channel.
    """

    tuning: Tuning
    decisions: list[DecisionBatch] = field(default_factory=list)
    events: list[Transmission] = field(default_factory=list)
    """Each has a ``channel``."""
    detector: str = ""
    origin_ns: int = 0
    """The time of sample 0: UTC, or 0 for a stream with no date."""
    signals: list[Transmission] = field(default_factory=list)
    """None has a ``channel``. Each one's start comes before its end; they have no other order."""
    omitted_signals: int = 0
    """How many more were found, and left out because there were too many."""
    full_scale_dbm: float | None = None
    """What 0 dBFS is at the antenna socket, if the user has said."""
    sought: Sought | None = None
    """In a scan, the part of the tuned band that this tuning answers for."""
    spurs_hz: Sequence[float] = ()
    """In a scan, where the receiver's own lines lie at this tuning."""
    ongoing: list[Transmission] = field(default_factory=list)
    """With an array, now and then: what is on the air, as if it ended here, and its bearing."""
    peak: float | None = None
    """No I or Q value of a live antenna in the block was larger. A scan does not say."""
    floor: Reals | None = None
    """The noise's density at one antenna over the tuned band, if it has just been surveyed."""
    floor_rises: list[FloorRise] = field(default_factory=list)
    """Each comes with or after the last decision that it voids."""

    def extend(self, other: "Findings") -> None:
        self.decisions += other.decisions
        self.events += other.events
        self.signals += other.signals
        self.ongoing += other.ongoing
        self.floor = self.floor if other.floor is None else other.floor
        self.floor_rises += other.floor_rises
        self.omitted_signals += other.omitted_signals

    def dbm(self, level_dbfs: float | None) -> float | None:
        """A level at the antenna socket, if both it and the full scale are known."""
        if level_dbfs is None or self.full_scale_dbm is None:
            return None
        return level_dbfs + self.full_scale_dbm

    def time_ns(self, sample: int) -> int:
        return sample_time_ns(sample, self.tuning.sample_rate_hz, self.origin_ns)


@overload
def sample_time_ns(sample: int, sample_rate_hz: float, origin_ns: int) -> int: ...
@overload
def sample_time_ns(
    sample: NDArray[np.int64], sample_rate_hz: float, origin_ns: int
) -> NDArray[np.int64]: ...
def sample_time_ns(
    sample: int | NDArray[np.int64], sample_rate_hz: float, origin_ns: int
) -> int | NDArray[np.int64]:
    """The time of a sample, or of each. A float could not hold the origin to the nanosecond."""
    since_ns = sample * (1e9 / sample_rate_hz)
    if isinstance(since_ns, np.ndarray):
        return since_ns.astype(np.int64) + origin_ns
    return int(since_ns) + origin_ns
