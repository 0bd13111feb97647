"""``sensord evaluate``: detectors side by side."""

import logging
from enum import StrEnum
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, cast, get_args

import numpy as np
import typer
from rich.console import Console

from sensord.cli import options, reading, targets, writing
from sensord.config.options import warn_of_stray_ranges
from sensord.config.settings import Config
from sensord.errors import InputError
from sensord.frames import MAX_ANTENNAS
from sensord.recording import Recording
from sensord.sim import Scene
from sensord.sim.waveforms import Waveform
from sensord_drivers.sim import SimSettings
from sensord_models.evaluation import material
from sensord_models.evaluation.comparison import choose_contestants, compare
from sensord_models.evaluation.material import Material
from sensord_models.evaluation.results import Results
from sensord_models.evaluation.sweeps import Bursts, Sweep, over_noise, simulated

log = logging.getLogger(__name__)

MAX_SNR_DB = 150
MAX_SNRS = 100
_FILES = "results.csv", "roc.csv", "evaluation.png"

WaveformName = StrEnum("WaveformName", {name: name for name in get_args(Waveform)})  # type: ignore[misc]


def _option(metavar: str, help: str, **settings: Any) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False, **settings)


def command(
    recordings: Annotated[
        list[Path] | None,
        typer.Argument(metavar="RECORDING", help="Annotated SigMF, or noise in any format."),
    ] = None,
    detector: Annotated[
        list[str] | None,
        _option(
            "NAME[:N]", f"{options.DETECTORS}. N windows are averaged. Repeatable. Default: all."
        ),
    ] = None,
    add_bursts: Annotated[
        bool, typer.Option("--add-bursts", help="Sweep simulated bursts over the recordings.")
    ] = False,
    snr: Annotated[
        str | None, _option("LOW:HIGH:STEP", "In dB per antenna, or one value. Default: -22:-4:2.")
    ] = None,
    burst: Annotated[
        int, _option("N", "Mean windows in a burst and in a gap. Default: 20.", min=1, max=100_000)
    ] = 20,
    waveform: Annotated[
        WaveformName, _option("NAME", f"Of the bursts: {', '.join(get_args(Waveform))}.")
    ] = WaveformName["qpsk"],
    antennas: Annotated[
        int | None,
        _option("M", "Simulated (default: 5), or in a raw file.", min=1, max=MAX_ANTENNAS),
    ] = None,
    windows: Annotated[
        int, _option("N", "To simulate at each SNR. Default: 5000.", min=100)
    ] = 5000,
    seed: Annotated[int | None, _option("N", "Default: 0.", min=0)] = None,
    out: Annotated[Path | None, _option("FOLDER", f"Write {', '.join(_FILES)} here.")] = None,
    overwrite: targets.Overwrite = False,
    config: options.ConfigFile = None,
    false_alarm: options.FalseAlarm = None,
    window: options.Window = None,
    hop: options.Hop = None,
    channels: options.Channels = None,
    raster: options.Raster = None,
    preset: options.Preset = None,
    ignore: options.Ignore = None,
    model: options.Model = None,
    calibration: options.Calibration = None,
    sample_rate: options.SampleRate = None,
    center: options.Center = None,
    format: reading.Format = None,
) -> None:
    """Measure detectors side by side, through the sensor that the daemon runs.

    With no recording, simulated bursts are swept over a range of SNRs, or else the emitters of
    --config are scored as they are. A recording is scored against its annotations.
    """
    settings = options.configure(
        config,
        signals=False,
        channels=channels,
        raster=raster,
        preset=preset,
        ignore=ignore,
        false_alarm=false_alarm,
        window=window,
        hop=hop,
        model=model,
        calibration=calibration,
    )
    if snr and recordings and not add_bursts:
        raise InputError("--snr sets the strength of simulated bursts: add --add-bursts")
    if add_bursts and not recordings:
        raise InputError("--add-bursts needs a recording of noise: sensord record makes one")
    snrs = _snr_range(snr or "-22:-4:2")
    bursts = Bursts(settings, burst, cast(Waveform, waveform.value))
    stream = {"antennas": antennas, "sample_rate_hz": sample_rate, "center_hz": center}

    sweep: Sweep | None
    inputs = [config, settings.detector.model, settings.detector.calibration]
    if recordings:
        opened = {path: reading.open_and_log(path, format=format, **stream) for path in recordings}
        inputs += [file for recording in opened.values() for file in recording.files]
        files = {path: _material(path, recording) for path, recording in opened.items()}
        title, given = ", ".join(map(reading.label, files))[:200], list(files.values())
        sweep = over_noise(files, bursts, seed or 0) if add_bursts else None
    else:
        reading.refuse_without_file(format=format)
        scene = _scene(settings, stream | {"seed": seed})
        title = f"{scene.antennas} simulated antenna{'s' * (scene.antennas > 1)}"
        given, sweep = simulated(scene, bursts, windows, as_it_is=bool(scene.emitters) and not snr)
    if sweep:
        title += f", {waveform.value} bursts of {burst} windows on average"

    for info in {part.info.tuning: part.info for part in given}.values():
        warn_of_stray_ranges(settings, info)
    contestants = choose_contestants(settings, detector or [], given)
    if out is not None:
        targets.check_apart([out / name for name in _FILES], inputs)
        _prepare_folder(out, overwrite)
    swept = {snr_db: sweep(snr_db) for snr_db in snrs} if sweep else {}
    total = sum(part.info.total_samples or 0 for part in given) * (1 + len(swept))
    with writing.progress_bar() as progress:
        advance = partial(progress.advance, progress.add_task("Evaluating", total=total))
        results = compare(contestants, settings.detector.false_alarm, given, swept, advance)
    _report(results, title, out)


def _material(path: Path, recording: Recording) -> Material:
    if not recording.annotations:
        log.warning("%s has no annotations, so any signal in it counts as a false alarm", path)
    return material.from_recording(recording)


def _scene(settings: Config, changes: dict[str, Any]) -> Scene:
    """The configuration's scene, with only the emitters that it lists itself."""
    source = settings.source
    if not isinstance(source, SimSettings):
        raise InputError(
            f"the driver {settings.driver} gives no truth to score against: name a recording, "
            "which sensord record makes"
        )
    return writing.changed_scene(source, changes | {"emitters": source.emitters or ()})


def _report(results: Results, title: str, folder: Path | None) -> None:
    console = Console(highlight=False)
    console.print(title, markup=False)
    for table in results.tables():
        console.print("", table)
    if folder is None:
        return
    results_path, roc_path, plot_path = (folder / name for name in _FILES)
    results.write_csv(results_path, roc_path)
    print("", results_path, roc_path, sep="\n")
    if find_spec("matplotlib") is None:
        log.warning('no plot is drawn: in sensord\'s folder, run pip install ".[plot]"')
        return
    from sensord_models.evaluation.plots import draw

    draw(results, title, plot_path)
    print(plot_path)


def _prepare_folder(folder: Path, overwrite: bool) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write in {folder}: {error.strerror}: choose another") from None
    for name in _FILES:
        targets.check_new_file(folder / name, overwrite)


def _snr_range(text: str) -> list[float]:
    try:
        numbers = [float(word) for word in text.split(":")]
        low, high, step = numbers if len(numbers) > 1 else (numbers[0], numbers[0], 1)
    except ValueError:
        raise InputError(f"--snr {text}: give decibels, like -15 or -22:-4:2") from None
    if not (-MAX_SNR_DB <= low <= high <= MAX_SNR_DB and 0 < step < np.inf):
        raise InputError(
            f"--snr {text}: go upwards, within ±{MAX_SNR_DB} dB, in steps above 0, like -22:-4:2"
        )
    if high - low >= MAX_SNRS * step:
        raise InputError(f"--snr {text} has over {MAX_SNRS} values: take larger steps")
    return [round(low + n * step, 6) for n in range(int((high - low) / step + 1e-9) + 1)]
