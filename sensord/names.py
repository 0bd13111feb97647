"""Names that look the same are the same, whichever editor saved them."""

import unicodedata


def normalised_name(name: str) -> str:
    """With accents composed, as macOS leaves them apart, and no-break spaces as plain ones."""
    composed = unicodedata.normalize("NFC", name)
    return "".join(" " if unicodedata.category(char) == "Zs" else char for char in composed)
