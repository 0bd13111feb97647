"""From a configuration to the pipeline that it describes."""

from collections.abc import Sequence

from sensord.analysis.pipeline import Pipeline
from sensord.config.plans import plan_channels
from sensord.config.settings import Config
from sensord.dsp.calibration import Calibration
from sensord.frames import Channel, StreamInfo
from sensord.interfaces import Detector
from sensord_models.catalog import load_detector


def configured_channels(config: Config, info: StreamInfo) -> tuple[Channel, ...]:
    settings = config.detector
    return tuple(plan_channels(info, config.channels, window=settings.window, hop=settings.hop))


def build_pipeline(
    config: Config,
    info: StreamInfo,
    channels: Sequence[Channel] = (),
    detector: Detector | None = None,
) -> Pipeline:
    """Raises InputError if the settings do not suit this stream.

    ``channels`` and ``detector`` take the place of the configuration's.
    """
    settings = config.detector
    return Pipeline(
        info,
        channels or configured_channels(config, info),
        detector
        or load_detector(
            settings.name, settings.false_alarm, average=settings.average, model=settings.model
        ),
        ignore=settings.ignore,
        min_snr_db=settings.min_snr_db,
        calibration=Calibration.load(settings.calibration) if settings.calibration else None,
    )
