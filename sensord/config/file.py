"""The configuration file, checked in full before anything is opened."""

import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from sensord.config.settings import Config, PmtConfig, SignalsConfig, Tables, ZmqConfig
from sensord.config.tables import read_table
from sensord.errors import InputError
from sensord.plugins import load_driver
from sensord.units import LEAST_TUNING_HZ

MAX_FILE_BYTES = 1 << 20

Bound = TypeVar("Bound", ZmqConfig, PmtConfig)
Amend = Callable[[dict[str, Any]], dict[str, Any]]


def load_config(path: Path | None, amend: Amend = lambda tables: tables) -> Config:
    """Read a configuration file. With none, every setting has its default.

    ``amend`` changes its tables before they are checked.
    """
    if path is None:
        return _parse(amend({}), Path())
    try:
        return _parse(amend(_read_toml(path)), path.absolute().parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
        if len(text) > MAX_FILE_BYTES:
            raise InputError("is over 1 MiB, too large for a configuration")
        tables = tomllib.loads(text)
    except OSError as error:
        raise InputError(f"{error.strerror}: give the path of a TOML configuration") from None
    except UnicodeDecodeError:
        raise InputError("is not UTF-8 text: save the configuration as UTF-8") from None
    except RecursionError:
        raise InputError("is not valid TOML: its brackets are nested too deeply") from None
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        shown = (
            text.split("\n")[int(line[1]) - 1].strip()
            if line
            else text.rstrip().rpartition("\n")[2]
        )
        # A password does not belong in this file, but one that was put there must not be logged.
        shown = re.sub(r"(?i)(passw(?:or)?d(?!_file)|://(?=.*@)).*", r"\1...", shown)[:80]
        raise InputError(
            f"is not valid TOML: {error}, in {shown!r}. "
            'Write each key once, and put text and units in straight quotes, like "433.92M"'
        ) from None
    if not tables:
        raise InputError('is empty: add at least a [source] table, with driver = "sim" to try it')
    return tables


def _parse(tables: dict[str, Any], folder: Path) -> Config:
    file = read_table(tables, Tables, folder=folder)
    settings = dict(file.source)
    driver = settings.pop("driver", None)
    if not isinstance(driver, str):
        raise InputError('source.driver must name a driver, such as driver = "rtlsdr"')
    signals = file.signals
    if file.scan:
        settings = _scan_defaults(driver, *file.scan.edges_hz(file.channels)) | settings
        signals = signals or (SignalsConfig() if file.scan.ranges else None)
    source = read_table(settings, load_driver(driver).settings, "source", folder)
    _check_units(file.source)
    zmq, pmt = _anchor(file.zmq, folder), _anchor(file.pmt, folder) if file.pmt else None
    rest = file.detector, file.channels, zmq, file.http, file.history, file.mqtt, pmt
    more = signals, file.site, file.scan, file.array, file.clips, tables.get("name", "")
    return Config(file.name, driver, source, *rest, *more)


def _check_units(source: dict[str, Any]) -> None:
    """A driver with no limits of its own would take megahertz without their unit as hertz."""
    for key in ("center_hz", "sample_rate_hz"):
        text = str(source.get(key, ""))
        if re.fullmatch(r" *\d+\.?\d* *", text) and 0 < (hz := float(text)) < LEAST_TUNING_HZ:
            raise InputError(
                f'source.{key} = {hz:g} is very low: add its unit, like "{hz:g}M" or "{hz:g} Hz"'
            )


def _scan_defaults(name: str, low_hz: float, high_hz: float) -> dict[str, Any]:
    """The radio opens in the middle of the scan, unless ``[source]`` says where."""
    driver = load_driver(name)
    if driver.scan_defaults:
        return dict(driver.scan_defaults(low_hz, high_hz))
    tuned = "center_hz" in driver.settings.__struct_fields__
    return {"center_hz": round((low_hz + high_hz) / 2)} if tuned else {}


def _anchor(table: Bound, folder: Path) -> Bound:
    """A relative ``ipc://`` path starts from the file's folder."""
    if not table.bind.startswith("ipc://") or table.bind.startswith("ipc://@"):
        return table
    return msgspec.structs.replace(table, bind=f"ipc://{folder / table.bind[len('ipc://') :]}")
