"""``sensord check``: everything that can be validated without a radio."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from sensord.cli import options
from sensord.cli.printing import print_text
from sensord.config.clips import ClipsConfig
from sensord.config.file import load_config
from sensord.config.mqtt import MqttConfig
from sensord.config.options import warn_of_stray_ranges
from sensord.config.settings import Config
from sensord.errors import InputError
from sensord.frames import StreamInfo
from sensord.scan.outputs.plan import describe_plan
from sensord.sensor import Sensor
from sensord.sinks.bearings import describe_ambiguity
from sensord.sinks.mqtt.access import check_access
from sensord.sinks.mqtt.topics import Topics
from sensord.sinks.zmq import load_keys
from sensord.units import format_hz, format_seconds, format_share
from sensord_drivers import replay

_LISTED_CHANNELS = 16


def command(config_file: Annotated[Path, typer.Argument(metavar="CONFIG")]) -> None:
    """Validate a configuration and show what it means. No radio, port or broker is opened."""
    config = options.with_scene_channels(load_config(config_file))
    try:
        load_keys(config.zmq)
        if config.mqtt:
            check_access(config.mqtt)
        stream, clips = _describe_stream(config), config.clips_in_force()
    except InputError as error:
        raise InputError(f"{config_file}: {error}") from None
    detector, history, allowed = config.detector, config.history, load_keys(config.zmq)[1]
    rows = [
        ("name", config.name),
        ("detector", f"{detector.name}, false alarms at most {detector.false_alarm:g}"),
        *stream,
        *_describe_signals_and_site(config),
        ("zmq", config.zmq.bind + f", CURVE, allowed keys: {len(allowed)}" * bool(allowed)),
        ("http", f"http://{config.http.listen}/"),
        ("history", (history.path or "in the state directory") if history.enabled else "off"),
    ]
    if clips:
        rows.append(("clips", _describe_clips(clips)))
    if config.mqtt:
        rows.append(("mqtt", _describe_broker(config.name, config.mqtt)))
    if config.pmt:
        rows.append(("pmt", config.pmt.bind))
    lines = [f"{config_file}: ok", *(f"  {label:9} {text}" for label, text in rows)]
    print_text("".join(f"{line}\n" for line in lines))


def _describe_signals_and_site(config: Config) -> list[tuple[str, str]]:
    site, least_dbfs, place = config.site, config.min_level_dbfs, []
    if site.description:
        place.append(site.description)
    if site.latitude is not None:
        place.append(f"latitude {site.latitude}, longitude {site.longitude}")
    if site.full_scale_dbm is not None:
        place.append(f"0 dBFS is {site.full_scale_dbm:g} dBm")
    rows = [("site", "; ".join(place))] if place else []
    if config.signals:
        rows.insert(0, ("signals", f"on, at most {config.signals.max_per_s:g} a second"))
    if least_dbfs is not None:
        rows.append(("level", f"transmissions under {least_dbfs:g} dBFS are left out"))
    return rows


def _describe_clips(clips: ClipsConfig) -> str:
    limits = f"{clips.max_length_s:g} s each, {clips.max_per_minute:g} a minute"
    then = "the oldest are replaced" if clips.replace_oldest else "saving stops"
    return f"in {clips.folder}: at most {limits} and {clips.max_size_mb:g} MB, when {then}"


def _describe_array(sensor: Sensor, band_hz: tuple[float, float]) -> list[tuple[str, str]]:
    table = sensor.settings.array
    if not (table and sensor.locator):
        return []
    sources = [f"the beacon at {format_hz(beacon.center_hz)}" for beacon in table.beacons]
    if table.calibration and sensor.settings.phase_repeats(sensor.info):
        sources.append(str(table.calibration))
    calibrated = f"calibrated from {', '.join(sources)}" if sources else "not calibrated"
    first = f"{table.layout or 'by positions'}, heading {table.heading_deg:g}°, {calibrated}"
    lines = describe_ambiguity(sensor.locator.array, band_hz)
    return [("array", first), *(("", line) for line in lines)]


def _describe_broker(sensor: str, mqtt: MqttConfig) -> str:
    parts = [
        f"{Topics(sensor).base}/ at {mqtt.address}",
        "TLS" if mqtt.encrypted else "no TLS",
        f"as {mqtt.username}" if mqtt.username else "no login",
        f"discovery under {mqtt.discovery_prefix}/" if mqtt.discovery else "no discovery",
    ]
    return ", ".join(parts)


def _describe_stream(config: Config) -> list[tuple[str, str]]:
    info: StreamInfo | None
    if isinstance(config.source, replay.ReplaySettings):
        with closing(replay.open_file(config.source)) as file:
            info, origin = file.info, [("", replay.provenance(file))]
    else:
        info, origin = config.describe_source(), []
    if info is None:
        config.detector.load()
        return [("source", f"{config.driver}; channels and calibration are checked once it opens")]
    warn_of_stray_ranges(config, info)
    sensor = Sensor(info, config)
    channels, plan = sensor.channels, sensor.scanner and sensor.scanner.plan
    source = f"{config.driver}, {info.antennas} x {info.sample_rate_hz / 1e6:g} MS/s"
    rows = [("source", source + f" at {format_hz(info.center_hz)}" * (not plan)), *origin]
    rows += describe_plan(plan) if plan else []
    heard = plan.heard() if plan and plan.revisit_s else {}
    for c in channels[:_LISTED_CHANNELS]:
        place = f"{format_hz(c.center_hz)}, {format_hz(c.bandwidth_hz)} wide"
        timing = f"window {c.window}, hop {c.hop}; a window lasts {format_seconds(c.window_s)}"
        timing += f"; heard {format_share(heard[c])} of the time" if heard else ""
        rows.append(("channel", f"{c.name}: {place}, {timing}"))
    if len(channels) > _LISTED_CHANNELS:
        rows.append(("", f"and {len(channels) - _LISTED_CHANNELS} more"))
    return rows + _describe_array(sensor, plan.edges_hz if plan else info.tuning.band_hz)
