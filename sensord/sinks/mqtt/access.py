"""What it takes to reach the broker: the library, the password and the certificates."""

import importlib.util
import ssl
from pathlib import Path

from sensord.config.mqtt import MqttConfig
from sensord.errors import InputError

_MAX_PASSWORD = 16_000
"""Characters. MQTT allows 65,535 bytes."""


def check_access(settings: MqttConfig) -> None:
    """Raises InputError. Nothing is connected to."""
    if not (importlib.util.find_spec("paho") and importlib.util.find_spec("paho.mqtt.enums")):
        raise InputError(
            '[mqtt] needs paho-mqtt 2: in sensord\'s folder, run pip install ".[mqtt]", '
            "or add mqtt to install.sh's --extras"
        )
    read_password(settings.password_file)
    tls_context(settings)


def read_password(path: Path | None) -> str | None:
    """The file's one line, less the white space around it. No error shows any of it."""
    if path is None:
        return None
    try:
        with path.open(encoding="utf-8-sig") as file:
            password = file.read(_MAX_PASSWORD + 1)
    except OSError as error:
        problem = f"{error.strerror}: name a file that the daemon's user can read"
    except UnicodeDecodeError:
        problem = "it is not UTF-8 text: save it as UTF-8"
    else:
        if "\0" in password:
            problem = "it is not UTF-8 text: save it as UTF-8"
        elif len(password) > _MAX_PASSWORD or len(password.strip().splitlines()) != 1:
            problem = "it must hold the password alone, on one line"
        else:
            return password.strip()
    raise InputError(f"mqtt.password_file: {path}: {problem}")


def tls_context(settings: MqttConfig) -> ssl.SSLContext | None:
    """It checks the broker's certificate and its name."""
    if not settings.encrypted:
        return None
    try:
        return ssl.create_default_context(cafile=settings.ca_file)
    except ssl.SSLError:
        problem = "it holds no PEM certificate: give that of the broker's authority"
    except OSError as error:
        problem = f"{error.strerror}: name a file that the daemon's user can read"
    raise InputError(f"mqtt.ca_file: {settings.ca_file}: {problem}")
