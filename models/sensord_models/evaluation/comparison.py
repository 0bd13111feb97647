"""Which detectors take part in an evaluation, and their figures on each material."""

import logging
from collections.abc import Callable
from dataclasses import replace

import msgspec

from sensord.config.settings import Config
from sensord.errors import InputError
from sensord.frames import StreamInfo
from sensord.plugins import DEFAULT_DETECTOR, detector_names, detector_plugin
from sensord.sensor import Sensor
from sensord_models.evaluation.material import Material
from sensord_models.evaluation.measures import measure
from sensord_models.evaluation.results import ByDetector, Results
from sensord_models.evaluation.runner import Contestants, run

log = logging.getLogger(__name__)


def choose_contestants(settings: Config, asked: list[str], given: list[Material]) -> Contestants:
    """Those asked for, as ``NAME`` or ``NAME:AVERAGE``, or else every one that can run.

    Every sensor is built once now, so that a refusal comes before the long wait.
    """
    contestants: dict[str, Callable[[StreamInfo], Sensor]] = {}
    for label in asked or detector_names():
        try:
            build = _builder(settings, label, named=bool(asked))
            for stream in given:
                build(stream.info)
        except InputError as error:
            if asked or not contestants:
                raise
            log.info("leaving out %s: %s", label, error)
        else:
            contestants[label] = build
    return contestants


def _builder(settings: Config, label: str, named: bool) -> Callable[[StreamInfo], Sensor]:
    """The model goes to the default detector, and to another that is named and takes one."""
    name, colon, average = label.partition(":")
    if colon and not (average.isdecimal() and int(average) > 0):
        raise InputError(f"--detector {label}: give the windows to average, like {name}:8")
    takes_model = name == DEFAULT_DETECTOR or (named and "model" in detector_plugin(name).settings)
    model = settings.detector.model if takes_model else None
    table = msgspec.structs.replace(
        settings.detector, name=name, average=int(average or 1), model=model
    )
    return lambda info: Sensor(info, replace(settings, detector=table))


def compare(
    contestants: Contestants,
    false_alarm: float,
    given: list[Material],
    swept: dict[float, list[Material]],
    advance: Callable[[int], None],
) -> Results:
    """``advance`` is told of the samples as they are done."""

    def measured(materials: list[Material]) -> ByDetector:
        traces = run(materials, contestants, advance)
        return {name: measure(traces[name], false_alarm) for name in traces}

    return Results(false_alarm, measured(given), {snr: measured(swept[snr]) for snr in swept})
