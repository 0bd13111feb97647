"""Fitting the default model to one receiver, from its recordings."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from sensord.config.plans import window_samples
from sensord.config.settings import Config
from sensord.errors import InputError
from sensord.frames import StreamInfo
from sensord.interfaces import Detector
from sensord.sensor import Sensor
from sensord.sim import Emitter, Traffic
from sensord_models.detector import CmLstm, Model
from sensord_models.evaluation.material import Material, add_bursts
from sensord_models.evaluation.measures import measure
from sensord_models.evaluation.runner import run
from sensord_models.training.recorded import MAX_WINDOWS, recorded_streams, split
from sensord_models.weights import DEFAULT_MODEL, ModelFile

if TYPE_CHECKING:
    from sensord_models.training.recipe import Stage

_LEAST_IDLE_WINDOWS = 200
_BURST_WINDOWS = 20
_DEFLECTIONS = (3.0, 5.0, 12.0)
"""Of the bursts added to recordings: the standard deviations by which they move one window."""


def check_recordings(materials: dict[Path, Material], settings: Config) -> tuple[int, int]:
    """Return the antennas and the window that all the recordings share."""
    if len(materials) < 2:
        raise InputError(
            "give two recordings or more: a model is trained on some and checked on the others"
        )
    shapes, windows = set(), 0.0
    for material in materials.values():
        info = material.info
        seconds = (info.total_samples or 0) / info.sample_rate_hz
        for channel in settings.plan(info):
            shapes.add((info.antennas, channel.window))
            windows += seconds * channel.bandwidth_hz / channel.hop
    if len(shapes) > 1:
        listed = "; ".join(f"antennas = {m}, window = {n}" for m, n in sorted(shapes))
        raise InputError(f"a model holds for one array and one window, but these have: {listed}")
    if windows * (1 + len(_DEFLECTIONS)) > MAX_WINDOWS:
        limit = MAX_WINDOWS // (1 + len(_DEFLECTIONS))
        raise InputError(f"the recordings hold {windows:,.0f} windows: give at most {limit:,}")
    return shapes.pop()


def tune_to_recordings(
    materials: dict[Path, Material],
    settings: Config,
    shape: tuple[int, int],
    quick: bool,
    seed: int,
    stage: "Stage",
) -> tuple[Model, list[str]]:
    """Return the model, and lines that compare it with the default on recordings held out."""
    from sensord_models.training import recipe  # it needs PyTorch

    without_overlap = replace(
        settings,
        detector=msgspec.structs.replace(settings.detector, hop=None),
        channels=tuple(msgspec.structs.replace(spec, hop=None) for spec in settings.channels),
    )

    def build(info: StreamInfo, detector: Detector) -> Sensor:
        return Sensor(info, without_overlap, detector=detector)

    advance, scenes, streams = stage("Reading", len(materials)), {}, {}
    for index, (path, material) in enumerate(materials.items()):
        try:
            scenes[path] = [material, *_with_bursts(material, settings, seed + index)]
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        streams[path] = [recorded_streams(scene, build) for scene in scenes[path]]
        advance()
    training, held_out = split(list(materials), seed)
    used, checked = (
        [stream for path in paths for scene in streams[path] for stream in scene]
        for paths in (training, held_out)
    )
    for paths, group in (training, used), (held_out, checked):
        idle = sum(int((stream.weight * (1 - stream.occupied)).sum()) for stream in group)
        if idle < _LEAST_IDLE_WINDOWS:
            raise InputError(f"{_names(paths)}: only {idle} idle windows: record for longer")

    base = Model.read(ModelFile.load(DEFAULT_MODEL), DEFAULT_MODEL)
    effort = recipe.QUICK if quick else recipe.TUNING
    model = recipe.tune(base, used, checked, shape, effort, seed, stage)
    rate = settings.detector.false_alarm
    contestants = {
        name: partial(build, detector=CmLstm(candidate, rate))
        for name, candidate in (("default", base), ("new", model))
    }
    traces = run([scene for path in held_out for scene in scenes[path]], contestants)
    summary = [
        f"Trained on {_names(training)}.",
        f"Held out {_names(held_out)}. There, with faint bursts added and false_alarm = {rate:g}:",
    ]
    for name, own in traces.items():
        result = measure(own, rate)
        summary.append(
            f"  {name:7} model: {result.detection.share:.1%} of occupied windows found, "
            f"{result.false_alarms.share:.2%} of idle ones wrong"
        )
    return model, summary


def _with_bursts(material: Material, settings: Config, seed: int) -> list[Material]:
    """Noise alone would teach that nothing is ever there."""
    info = material.info
    channel = min(settings.plan(info), key=lambda c: c.bandwidth_hz)
    mean = round(_BURST_WINDOWS * window_samples(channel, info))
    traffic = Traffic(on_samples=mean, off_samples=mean)
    snrs_db = 10 * np.log10(np.divide(_DEFLECTIONS, info.antennas * channel.window**0.5))
    emitters = (Emitter(snr_db=snr, start_sample=mean, traffic=traffic) for snr in snrs_db.tolist())
    return [add_bursts(material, [e], len(snrs_db) * seed + n) for n, e in enumerate(emitters)]


def _names(paths: Sequence[Path]) -> str:
    return ", ".join(path.name for path in paths)
