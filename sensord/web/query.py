"""The numbers in a request."""

from collections.abc import Mapping

from sensord.errors import InputError

_LARGEST = 1e18


def number(query: Mapping[str, str], name: str, default: float | None = None) -> float:
    """Raise InputError unless it is a finite number, or is absent and has a default."""
    if name not in query and default is not None:
        return default
    try:
        if abs(value := float(query.get(name, ""))) < _LARGEST:
            return value
    except ValueError:
        pass
    raise InputError(f"{name} must be a number")
