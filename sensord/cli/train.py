"""``sensord train``: the default model from scratch, or a model for one receiver."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from sensord.cli import options, reading, targets, writing
from sensord.config.options import warn_of_stray_ranges
from sensord.errors import InputError
from sensord_models.evaluation.material import from_recording
from sensord_models.training.tuning import check_recordings, tune_to_recordings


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
        config,
        channels=channels,
        raster=raster,
        preset=preset,
        ignore=ignore,
        window=window,
        signals=False,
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
    files = {path: reading.open_and_log(path, **stream) for path in recordings or ()}
    read = [file for recording in files.values() for file in recording.files]
    targets.check_apart([output], [config, settings.detector.calibration, *read])
    # Either file of a SigMF pair may be named, and must not land on both sides of the split.
    unique = {recording.files[0].resolve(): path for path, recording in files.items()}
    materials = {path: from_recording(files[path]) for path in unique.values()}
    for info in {part.info.tuning: part.info for part in materials.values()}.values():
        warn_of_stray_ranges(settings, info)
    shape = check_recordings(materials, settings) if materials else None
    if find_spec("torch") is None:
        raise InputError('training needs PyTorch: in sensord\'s folder, run pip install ".[train]"')
    from sensord_models.training import recipe

    with writing.progress_bar() as progress:

        def stage(name: str, steps: int) -> Callable[[], None]:
            return partial(progress.advance, progress.add_task(name, total=steps))

        if shape:
            model, summary = tune_to_recordings(materials, settings, shape, quick, seed, stage)
        else:
            effort = recipe.QUICK if quick else recipe.FULL
            model, summary = recipe.train_general(effort, seed, stage), []
    model.save(output)
    print(
        *summary, f'Wrote {output}. To use it, set model = "{output}" under [detector].', sep="\n"
    )
