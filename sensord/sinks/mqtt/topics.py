"""Topic names. A user's name is always one level, and two names never give the same topic."""

import re


def escape(name: str) -> str:
    """Percent-encode the separator, the wildcards, and characters that a broker may refuse."""
    return "".join(
        char if char.isprintable() and char not in "%/+#" else _hex(char, "%") for char in name
    )


def identifier(name: str) -> str:
    """Home Assistant's ids have only ASCII letters, digits, ``-`` and ``_``, which escapes."""
    return re.sub(r"[^A-Za-z0-9-]", lambda match: _hex(match[0], "_"), name)


def _hex(char: str, mark: str) -> str:
    return "".join(f"{mark}{byte:02X}" for byte in char.encode(errors="surrogatepass"))


class Topics:
    def __init__(self, sensor: str) -> None:
        self.sensor = sensor
        self.node = f"sensord_{identifier(sensor)}"
        """The sensor's id, to the broker and to Home Assistant."""
        self.base = f"sensord/{escape(sensor)}"
        self.availability = f"{self.base}/availability"
        self.signal, self.signal_counts = f"{self.base}/signal", f"{self.base}/signal_counts"
        self.retained_filters = [
            f"{self.base}/state/+",
            f"{self.base}/occupancy/+",
            self.signal_counts,
        ]

    def state(self, channel: str) -> str:
        return f"{self.base}/state/{escape(channel)}"

    def occupancy(self, channel: str) -> str:
        return f"{self.base}/occupancy/{escape(channel)}"

    def event(self, channel: str) -> str:
        return f"{self.base}/event/{escape(channel)}"
