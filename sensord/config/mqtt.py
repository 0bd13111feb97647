"""The ``[mqtt]`` table."""

import re
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

PLAIN_PORT, TLS_PORT = 1883, 8883


class MqttConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    username: str | None = None
    password_file: Path | None = None
    tls: bool | None = None
    ca_file: Path | None = None
    discovery: bool = True
    discovery_prefix: str = "homeassistant"
    occupancy_period_s: Annotated[float, Meta(ge=1, le=86400)] = 10

    def __post_init__(self) -> None:
        loopback = self._is_loopback()
        if self.username is not None and not (
            0 < len(self.username) <= 1000 and self.username.isprintable()
        ):
            raise ValueError("username must be 1 to 1000 printable characters")
        if self.password_file and not self.username:
            raise ValueError("password_file needs a username")
        if self.ca_file and not self.encrypted:
            raise ValueError("ca_file is for TLS: remove it, or remove tls = false")
        if self.password_file and self.tls is None and not (self.encrypted or loopback):
            raise ValueError(
                "the password would cross the network unencrypted: set tls = true, "
                "or tls = false on a network that you trust"
            )
        prefix = self.discovery_prefix
        if not re.fullmatch(r"[\w.-]+(/[\w.-]+)*", prefix) or len(prefix) > 200:
            raise ValueError(
                f"discovery_prefix = {prefix[:60]!r} must be a plain topic, like homeassistant"
            )

    def _is_loopback(self) -> bool:
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            if re.fullmatch(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?", self.host):
                return self.host.lower() == "localhost"
        # It is not shown, as a URL may hold a password.
        raise ValueError(
            'host must be a name or an address alone, like "broker.lan": '
            "port, tls and username have keys of their own"
        )

    @property
    def encrypted(self) -> bool:
        return bool(self.ca_file or self.port == TLS_PORT) if self.tls is None else self.tls

    @property
    def broker_port(self) -> int:
        return self.port or (TLS_PORT if self.encrypted else PLAIN_PORT)

    @property
    def address(self) -> str:
        return (
            f"[{self.host}]:{self.broker_port}"
            if ":" in self.host
            else f"{self.host}:{self.broker_port}"
        )
