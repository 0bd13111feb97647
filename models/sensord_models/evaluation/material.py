"""IQ with its truth: a simulated scene, an annotated recording, or bursts added to real noise."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sensord.errors import InputError
from sensord.frames import Channel, Floats, IQBlock, State, StreamInfo
from sensord.recording import Annotation, Reader, Recording
from sensord.sim import Air, Burst, Emitter, Scene, Simulator, coverage
from sensord.sources.reading import read_blocks

log = logging.getLogger(__name__)

IDLE_LABELS = frozenset({"idle", "noise", "quiet"})
UNSCORED_LABELS = frozenset({"background", "ignore", "unknown"})

_NOISE_WINDOW = 1024

Span = tuple[int, int]
Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Truth:
    """Where the signals are. The rest is idle, unless ``idle`` lists the only parts that are."""

    occupied: Sequence[Annotation] = ()
    idle: Sequence[Annotation] | None = None
    unscored: Sequence[Annotation] = ()

    @classmethod
    def from_annotations(cls, annotations: Iterable[Annotation]) -> "Truth":
        """An annotation marks a signal unless it has one of the idle or the unscored labels."""
        occupied: list[Annotation] = []
        idle: list[Annotation] = []
        unscored: list[Annotation] = []
        kinds = dict.fromkeys(IDLE_LABELS, idle) | dict.fromkeys(UNSCORED_LABELS, unscored)
        for annotation in annotations:
            kinds.get(annotation.label.strip().lower(), occupied).append(annotation)
        return cls(occupied, idle or None, unscored)

    def bursts(self, channel: Channel) -> list[Span]:
        return _spans(self.occupied, channel)

    def states(self, channel: Channel, start: Indices, end: Indices) -> NDArray[np.uint8]:
        """The right answer for each window: unknown for one on an edge, or with no label."""
        on = coverage(self.bursts(channel), start, end)
        clear = on == 0
        if self.idle is not None:
            clear &= coverage(_spans(self.idle, channel), start, end) == 1
        states = np.select([on == 1, clear], [State.OCCUPIED, State.IDLE], State.UNKNOWN)
        states[coverage(_spans(self.unscored, channel), start, end) > 0] = State.UNKNOWN
        return states.astype(np.uint8)


def _spans(annotations: Iterable[Annotation], channel: Channel) -> list[Span]:
    """Those that reach into the channel. One that only touches its edge does not."""
    reach = channel.bandwidth_hz / 2 * (1 - 1e-6)
    low, high = channel.center_hz - reach, channel.center_hz + reach
    return [
        (note.start_sample, note.end_sample)
        for note in annotations
        if note.low_hz is None
        or note.high_hz is None
        or (note.low_hz < high and note.high_hz > low)
        or (note.low_hz == note.high_hz and abs(note.low_hz - channel.center_hz) < 1.001 * reach)
    ]


@dataclass(frozen=True)
class Material:
    info: StreamInfo
    truth: Truth
    blocks: Callable[[], Iterable[IQBlock]]
    """Each call gives the same blocks, from the start."""


def annotate(scene: Scene, burst: Burst) -> Annotation:
    emitter = burst.emitter
    center_hz, width_hz = scene.center_hz + burst.offset_hz, scene.bandwidth_hz(emitter)
    return Annotation(
        burst.start_sample,
        burst.end_sample,
        f"{emitter.name or emitter.waveform} burst",  # alone, "noise" would mean idle
        center_hz - width_hz / 2,
        center_hz + width_hz / 2,
        f"{emitter.waveform} from {burst.direction_deg:.1f} degrees, {emitter.snr_db:g} dB over "
        f"the noise in {emitter.noise_bandwidth_hz or scene.sample_rate_hz:.0f} Hz",
    )


def _scene_truth(scene: Scene, total_samples: int) -> Truth:
    """The quiet before the first burst is not scored: it would flatter a detector with memory."""
    bursts = [annotate(scene, burst) for burst in scene.bursts(total_samples)]
    return Truth(bursts, unscored=[Annotation(0, burst.start_sample) for burst in bursts[:1]])


def from_scene(scene: Scene, total_samples: int) -> Material:
    return Material(
        replace(scene.info, total_samples=total_samples),
        _scene_truth(scene, total_samples),
        lambda: Simulator(scene).blocks(total_samples, 1 << 17),
    )


def from_recording(recording: Recording) -> Material:
    """With no annotations, the whole recording is taken to be idle."""
    if detections := sum(note.is_detection for note in recording.annotations):
        log.warning(
            "%s: sensord's own detections, from --annotate, are taken as truth: %d of them",
            *(recording.path, detections),
        )
    truth = Truth.from_annotations(recording.annotations)
    return Material(Reader(recording).info, truth, lambda: read_blocks(Reader(recording)))


def noise_rms(noise: Material) -> Floats:
    """Per antenna: from the median power of the idle windows, each less its own mean."""
    band = Channel("band", noise.info.center_hz, noise.info.sample_rate_hz)
    powers, starts = [np.empty((noise.info.antennas, 0))], [np.empty(0, np.int64)]
    for block in noise.blocks():
        count = block.samples.shape[1] // _NOISE_WINDOW
        whole = block.samples[:, : count * _NOISE_WINDOW]
        with np.errstate(invalid="ignore", over="ignore"):
            powers.append(whole.reshape(len(whole), count, _NOISE_WINDOW).var(axis=2))
        starts.append(block.first_sample + _NOISE_WINDOW * np.arange(count))
    power, start = np.hstack(powers), np.hstack(starts)
    idle = noise.truth.states(band, start, start + _NOISE_WINDOW) == State.IDLE
    usable = idle & np.isfinite(power).all(axis=0) & (power > 0).any(axis=0)
    if not usable.any():
        raise InputError("it has no stretch of plain noise to add bursts to: record a quiet band")
    return np.asarray(np.sqrt(np.median(power[:, usable], axis=1)), np.float32)


def add_bursts(
    noise: Material, emitters: Sequence[Emitter], seed: int = 0, rms: Floats | None = None
) -> Material:
    """Add simulated signals to real noise, whose own signals are then left unscored.

    Each antenna's SNR is over its own noise: ``rms``, which by default is `noise_rms`.
    """
    info = noise.info
    scene = Scene(
        antennas=info.antennas,
        sample_rate_hz=info.sample_rate_hz,
        center_hz=info.center_hz,
        emitters=tuple(emitters),
        seed=seed,
    )
    scale = (noise_rms(noise) if rms is None else rms)[:, None]

    def blocks() -> Iterator[IQBlock]:
        air = Air(scene)
        for block in noise.blocks():
            signal = air.signal(block.first_sample, block.samples.shape[1])
            yield replace(block, samples=block.samples + scale * signal)

    own, added = noise.truth, _scene_truth(scene, info.total_samples or 0)
    unscored = [*own.occupied, *own.unscored, *added.unscored]
    if own.idle is not None:
        reached = 0
        for note in sorted(own.idle, key=lambda note: note.start_sample):
            unscored.append(Annotation(reached, max(reached, note.start_sample)))
            reached = max(reached, note.end_sample)
        unscored.append(Annotation(reached, max(reached, info.total_samples or 0)))
    return Material(info, Truth(added.occupied, own.idle, unscored), blocks)
