"""``sensord simulate``: a scene, written with its truth."""

from typing import Annotated, Any

import msgspec
import typer

from sensord.cli import options, targets, writing
from sensord.config.file import load_config
from sensord.errors import InputError
from sensord.recording.writer import pair_paths
from sensord.sim import Emitter, Simulator, Traffic
from sensord_drivers.sim import SimSettings
from sensord_models.evaluation.material import annotate

_QUIET_SAMPLES = 100 * 1024


def command(
    output: writing.Output,
    config: options.ConfigFile = None,
    duration: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Default: 1.", show_default=False)
    ] = None,
    antennas: Annotated[int | None, typer.Option(metavar="M", help="Default: 5.")] = None,
    snr: Annotated[
        float | None,
        typer.Option(
            metavar="DB", help="Replace the emitters by band-wide QPSK bursts this strong."
        ),
    ] = None,
    sample_rate: options.SampleRate = None,
    center: options.Center = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Default: 0.")] = None,
    format: writing.SampleFormat = writing.Format.cf32,
    overwrite: targets.Overwrite = False,
) -> None:
    """Write a simulated scene as SigMF, with an annotation for each burst.

    The scene is the default one of `sensord run`, or the [source] table of --config.
    """
    options.check_duration(duration)
    targets.check_apart(pair_paths(output, overwrite), [config])
    settings = load_config(config).source
    if not isinstance(settings, SimSettings):
        raise InputError(f'{config}: a scene needs driver = "sim"; for a radio, use sensord record')
    changes: dict[str, Any] = {"sample_rate_hz": sample_rate, "center_hz": center}
    if snr is not None:
        if not abs(snr) <= 150:
            raise InputError(f"--snr is {snr:g}: give decibels, from -150 to 150")
        changes["emitters"] = (Emitter(snr_db=snr, start_sample=_QUIET_SAMPLES, traffic=Traffic()),)
    scene = writing.changed_scene(settings, changes | {"antennas": antennas, "seed": seed})

    total = max(1, round((duration or settings.duration_s or 1) * scene.sample_rate_hz))
    description = f"Simulated scene: {msgspec.json.encode(scene).decode()}"
    with (
        writing.open_writer(output, scene.info, total, format, overwrite, description) as writer,
        writing.progress_bar() as progress,
    ):
        task = progress.add_task("Simulating", total=total)
        try:
            for block in Simulator(scene).blocks(total):
                writer.write(block)
                progress.update(task, completed=block.end_sample)
        finally:  # a file cut short by Ctrl-C must not pass for one with no bursts
            bursts = scene.bursts(writer.samples)
            writer.annotate(annotate(scene, burst) for burst in bursts)
    writing.print_summary(writer, scene.info, f"{len(bursts)} burst{'s' * (len(bursts) != 1)}")
