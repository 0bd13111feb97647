"""``sensord train``: the default model from scratch, or a model for one receiver."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

from sensord.analysis.pipeline import Pipeline
from sensord.cli import options, reading, targets, writing
from sensord.cli.assembly import build_pipeline, configured_channels
from sensord.config.plans import window_samples
from sensord.config.settings import Config
from sensord.errors import InputError
from sensord.frames import StreamInfo
from sensord.interfaces import Detector
from sensord.recording import open_recording
from sensord.recording.metadata import DATA, META
from sensord.sim import Emitter, Traffic
from sensord_models.detector import CmLstm, Model
from sensord_models.evaluation.material import Material, add_bursts, from_recording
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


def command(
    output: Annotated[Path, typer.Argument(metavar="FILE", help="Such as roof.safetensors.")],
    recordings: Annotated[
        list[Path] | None,
        typer.Argument(metavar="RECORDING", help="Two or more: noise, or annotated SigMF."),
    ] = None,
    seed: Annotated[
        int, typer.Option(metavar="N", min=0, max=2**32 - 1, help="Of data and training.")
    ] = 0,
    quick: Annotated[bool, typer.Option("--quick", help="A trial run, for a poor model.")] = False,
    config: options.ConfigFile = None,
    channels: options.Channels = None,
    raster: options.Raster = None,
    preset: options.Preset = None,
    window: options.Window = None,
    ignore: options.Ignore = None,
    sample_rate: options.SampleRate = None,
    center: options.Center = None,
    format: reading.Format = None,
    antennas: reading.Antennas = None,
    overwrite: targets.Overwrite = False,
) -> None:
    """Train a CM-LSTM. Select it with model = "FILE" under [detector].

    With no recordings, this makes the default model from simulation. With recordings, it fits the
    default model to that receiver, and holds some of the recordings out to set the thresholds.
    """
    settings = options.configure(
        config, channels=channels, raster=raster, preset=preset, ignore=ignore, window=window
    )
    targets.check_new_tensor_file(output, "model", overwrite)
    stream: dict[str, Any] = dict(
        sample_rate_hz=sample_rate, center_hz=center, format=format, antennas=antennas
    )
    if not recordings:
        reading.refuse_without_file(
            **stream,
            channels=channels,
            raster=raster,
            preset=preset,
            window=window,
            ignore=ignore or None,
        )
    files = {path: open_recording(path, **stream) for path in recordings or ()}
    # Either file of a SigMF pair may be named, and must not land on both sides of the split.
    unique = {
        str(recording.path.resolve()).removesuffix(DATA).removesuffix(META): path
        for path, recording in files.items()
    }
    materials = {path: from_recording(files[path]) for path in unique.values()}
    shape = _check(materials, settings) if materials else None
    if find_spec("torch") is None:
        raise InputError('training needs PyTorch: in sensord\'s folder, run pip install ".[train]"')
    from sensord_models.training import recipe

    with writing.progress_bar() as progress:

        def stage(name: str, steps: int) -> Callable[[], None]:
            return partial(progress.advance, progress.add_task(name, total=steps))

        if shape:
            model, summary = _tune(materials, settings, shape, quick, seed, stage)
        else:
            effort = recipe.QUICK if quick else recipe.FULL
            model, summary = recipe.train_general(effort, seed, stage), []
    model.save(output)
    print(
        *summary, f'Wrote {output}. To use it, set model = "{output}" under [detector].', sep="\n"
    )


def _check(materials: dict[Path, Material], settings: Config) -> tuple[int, int]:
    """Return the antennas and the window that all the recordings share."""
    if len(materials) < 2:
        raise InputError(
            "give two recordings or more: a model is trained on some and checked on the others"
        )
    shapes, windows = set(), 0.0
    for material in materials.values():
        info = material.info
        seconds = (info.total_samples or 0) / info.sample_rate_hz
        for channel in configured_channels(settings, info):
            shapes.add((info.antennas, channel.window))
            windows += seconds * channel.bandwidth_hz / channel.hop
    if len(shapes) > 1:
        listed = "; ".join(f"antennas = {m}, window = {n}" for m, n in sorted(shapes))
        raise InputError(f"a model holds for one array and one window, but these have: {listed}")
    if windows * (1 + len(_DEFLECTIONS)) > MAX_WINDOWS:
        limit = MAX_WINDOWS // (1 + len(_DEFLECTIONS))
        raise InputError(f"the recordings hold {windows:,.0f} windows: give at most {limit:,}")
    return shapes.pop()


def _tune(
    materials: dict[Path, Material],
    settings: Config,
    shape: tuple[int, int],
    quick: bool,
    seed: int,
    stage: "Stage",
) -> tuple[Model, list[str]]:
    from sensord_models.training import recipe

    def build(info: StreamInfo, detector: Detector) -> Pipeline:
        plan = [replace(c, hop=c.window) for c in configured_channels(settings, info)]
        return build_pipeline(settings, info, plan, detector)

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
    channel = min(configured_channels(settings, info), key=lambda c: c.bandwidth_hz)
    mean = round(_BURST_WINDOWS * window_samples(channel, info))
    traffic = Traffic(on_samples=mean, off_samples=mean)
    snrs_db = 10 * np.log10(np.divide(_DEFLECTIONS, info.antennas * channel.window**0.5))
    emitters = (Emitter(snr_db=snr, start_sample=mean, traffic=traffic) for snr in snrs_db.tolist())
    return [add_bursts(material, [e], len(snrs_db) * seed + n) for n, e in enumerate(emitters)]


def _names(paths: Sequence[Path]) -> str:
    return ", ".join(path.name for path in paths)
